/* Prints the one-way time of a 4-byte message in nanoseconds, from the fastest of ten batches, or of as many as the argument says. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    enum { MESSAGES = 20000 };
    int rank, x = 0, batches = argc > 1 ? atoi(argv[1]) : 10;
    double best = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int batch = 0; batch < batches; batch++) {
        double start = MPI_Wtime();
        for (int i = 0; i < MESSAGES; i++) {
            if (i % 2 == rank) MPI_Send(&x, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
            else MPI_Recv(&x, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
        double time = MPI_Wtime() - start;
        if (batch == 0 || time < best) best = time;
    }
    if (rank == 0) printf("one way %f\n", best * 1e9 / MESSAGES);
    return MPI_Finalize();
}
