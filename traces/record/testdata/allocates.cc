// Spends its time making and dropping small objects, as a mesh's bookkeeping does. With "bare" it does nothing else.
#include <mpi.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

static void *volatile kept;

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int me;
    long total = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    double start = MPI_Wtime();
    for (int round = 0; round < 400; round++) {
        std::map<int, std::vector<std::string>> cells;
        for (int i = 0; i < 5000 && argc == 1; i++) cells[i * 7919 % 2003].emplace_back(16 + i % 50, 'x');
        for (int i = 0; i < 50000 && argc > 1; i++) free(kept = malloc(16 + i % 50));
        long size = cells.size();
        MPI_Allreduce(&size, &total, 1, MPI_LONG, MPI_SUM, MPI_COMM_SELF);
    }
    if (me == 0) printf("seconds %f\n", MPI_Wtime() - start);
    return MPI_Finalize();
}
