/* Legal programs on two ranks, each with something that SimGrid's traces do not keep. */
#include <mpi.h>
#include <string.h>

int main(int argc, char **argv) {
    int me, small = 0, other = 0;
    double large[4] = {0};
    MPI_Comm copy;
    MPI_Request r;
    MPI_Win win;
    MPI_Init(&argc, &argv);
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Comm_rank(world, &me);
    MPI_Comm_dup(world, &copy);
    if (!strcmp(argv[1], "sendrecv")) {
        if (me) MPI_Sendrecv(large, 4, MPI_DOUBLE, 0, 8, &small, 1, MPI_INT, 0, 9, world, MPI_STATUS_IGNORE);
        else MPI_Send(&small, 1, MPI_INT, 1, 9, world), MPI_Recv(large, 4, MPI_DOUBLE, 1, 8, world, MPI_STATUS_IGNORE);
    } else if (!strcmp(argv[1], "communicators")) {
        if (me) MPI_Irecv(&small, 1, MPI_INT, 0, 0, copy, &r), MPI_Recv(large, 4, MPI_DOUBLE, 0, 0, world, MPI_STATUS_IGNORE), MPI_Wait(&r, MPI_STATUS_IGNORE);
        else MPI_Send(large, 4, MPI_DOUBLE, 1, 0, world), MPI_Send(&small, 1, MPI_INT, 1, 0, copy);
    } else if (!strcmp(argv[1], "reply") && me) { /* on one communicator, the first receive would take the first message */
        MPI_Irecv(&small, 1, MPI_INT, 0, 0, copy, &r), MPI_Recv(&other, 1, MPI_INT, 0, 0, world, MPI_STATUS_IGNORE);
        MPI_Send(&other, 1, MPI_INT, 0, 1, world), MPI_Wait(&r, MPI_STATUS_IGNORE);
    } else if (!strcmp(argv[1], "reply")) {
        MPI_Send(&small, 1, MPI_INT, 1, 0, world), MPI_Recv(&other, 1, MPI_INT, 1, 1, world, MPI_STATUS_IGNORE), MPI_Send(&small, 1, MPI_INT, 1, 0, copy);
    } else if (!strcmp(argv[1], "cancel")) {
        if (me) MPI_Irecv(&small, 1, MPI_INT, 0, 0, world, &r), MPI_Cancel(&r), MPI_Wait(&r, MPI_STATUS_IGNORE);
        MPI_Barrier(world);
        if (me) MPI_Recv(large, 4, MPI_DOUBLE, 0, 0, world, MPI_STATUS_IGNORE);
        else MPI_Send(large, 4, MPI_DOUBLE, 1, 0, world);
    } else if (!strcmp(argv[1], "window")) {
        MPI_Win_create(large, sizeof large, 8, MPI_INFO_NULL, world, &win), MPI_Win_fence(0, win);
        MPI_Put(&small, 1, MPI_INT, 1 - me, 0, 1, MPI_INT, win), MPI_Get(&other, 1, MPI_INT, 1 - me, 1, 1, MPI_INT, win);
        MPI_Accumulate(&small, 1, MPI_INT, 0, 2, 1, MPI_INT, MPI_SUM, win), MPI_Win_fence(0, win), MPI_Win_free(&win);
    } else if (me) {
        MPI_Send_init(&small, 1, MPI_INT, 0, 0, world, &r), MPI_Start(&r), MPI_Wait(&r, MPI_STATUS_IGNORE), MPI_Request_free(&r);
    } else {
        MPI_Recv(&small, 1, MPI_INT, 1, 0, world, MPI_STATUS_IGNORE);
    }
    MPI_Comm_free(&copy);
    return MPI_Finalize();
}
