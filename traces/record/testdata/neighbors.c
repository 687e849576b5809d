/* Four ranks gather their neighbors' ranks on each kind of topology, and print what they got.
 * With "short", rank 2 sends too little. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    int world, one[] = {1, 1, 1};
    MPI_Comm comms[5];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &world);
    int next = (world + 1) % 4, others[] = {1, 2, 3}, hub = 0;
    MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){4, 1}, (int[]){0, 1}, 1, &comms[0]);
    MPI_Graph_create(MPI_COMM_WORLD, 4, (int[]){2, 3, 5, 6}, (int[]){2, 1, 0, 3, 0, 2}, 0, &comms[1]);
    MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &world, one, &next, one, MPI_INFO_NULL, 0, &comms[2]);
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, world ? 0 : 3, others, one, world ? 1 : 0, &hub, one, MPI_INFO_NULL, 0, &comms[3]);
    MPI_Comm_dup(comms[0], &comms[4]);
    for (int i = 0; i < 5; i++) {
        int me, got[4] = {-1, -1, -1, -1}, wrong = world == 2 && i == 2;
        MPI_Request request;
        MPI_Comm_rank(comms[i], &me);
        if (i % 2) {
            MPI_Ineighbor_allgather(&me, 1, MPI_INT, got, 1, MPI_INT, comms[i], &request);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        } else {
            MPI_Neighbor_allgather(&me, wrong && !strcmp(mode, "short") ? 2 : 4, MPI_CHAR, got, 4, MPI_CHAR, comms[i]);
        }
        char line[80];
        int length = snprintf(line, sizeof line, "%d %d [%d %d %d %d]\n", world, i, got[0], got[1], got[2], got[3]);
        fwrite(line, 1, length, stdout), fflush(stdout);
    }
    for (int i = 0; i < 5; i++) MPI_Comm_free(&comms[i]);
    return MPI_Finalize();
}
