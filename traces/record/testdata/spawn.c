/* The job spawns two children, and the second of them a grandchild. Each sends its parent as many ints as the argument says, with room for one. */
#include <mpi.h>
#include <stdlib.h>

static void spawn(char **argv, int count, MPI_Comm parents, char *last) {
    MPI_Comm children, all;
    int me, value;
    MPI_Comm_rank(parents, &me);
    MPI_Comm_spawn(argv[0], (char *[]){argv[1], last, NULL}, count, MPI_INFO_NULL, 0, parents, &children, MPI_ERRCODES_IGNORE);
    MPI_Comm_set_errhandler(children, MPI_ERRORS_RETURN);
    for (int i = 0; i < count && !me; i++) MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, children, MPI_STATUS_IGNORE);
    MPI_Intercomm_merge(children, 0, &all), MPI_Barrier(all), MPI_Comm_free(&all), MPI_Comm_disconnect(&children);
}

int main(int argc, char **argv) {
    MPI_Comm parent, all;
    int me, values[2] = {0};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me), MPI_Comm_get_parent(&parent), MPI_Barrier(MPI_COMM_WORLD);
    if (parent == MPI_COMM_NULL) {
        spawn(argv, 2, MPI_COMM_WORLD, NULL);
    } else {
        MPI_Send(values, atoi(argv[1]), MPI_INT, 0, 0, parent);
        if (me == 1 && argc == 2) spawn(argv, 1, MPI_COMM_SELF, "last");
        MPI_Intercomm_merge(parent, 1, &all), MPI_Barrier(all), MPI_Comm_free(&all), MPI_Comm_disconnect(&parent);
    }
    return MPI_Finalize();
}
