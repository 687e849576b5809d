/* Rank 0 adds up each step's results. Nothing keeps a fast worker's next result out of this step's sum. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 2) usleep(200 * 1000);
  for (int step = 1; step <= 2; step++) {
    int result = 10 * step + rank, sum = 0;
    if (rank > 0) MPI_Send(&result, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    if (rank > 0 && step == 1) usleep(400 * 1000);
    for (int i = 0; rank == 0 && i < 2; i++, sum += result)
      MPI_Recv(&result, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 0) printf("step %d: %d\n", step, sum);
  }
  MPI_Finalize();
  return 0;
}
