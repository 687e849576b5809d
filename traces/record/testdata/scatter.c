/* Touches a window in seeded patterns, and prints for each round which of its words it stored into. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WORDS = 4096 };

static int *cells;
static char stored[WORDS + 1];

static void store(int i) {
    if (i >= 0 && i < WORDS) cells[i] = i, stored[i] = '1';
}

int main(int argc, char **argv) {
    MPI_Win win;
    MPI_Init(&argc, &argv);
    MPI_Win_allocate(WORDS * sizeof *cells, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &cells, &win);
    for (int round = 0; round < 300; round++) {
        memset(stored, '0', WORDS);
        for (int pattern = rand() % 6; pattern >= 0; pattern--) {
            int first = rand() % WORDS, rows = 1 + rand() % 12, columns = 1 + rand() % 12, down = rand() % 41 - 20, across = rand() % 7 - 3;
            for (int i = 0; i < rows * columns; i++) store(round % 5 ? first + i / columns * down + i % columns * across : rand() % 200);
        }
        MPI_Win_fence(0, win);
        puts(stored);
    }
    MPI_Win_free(&win);
    return MPI_Finalize();
}
