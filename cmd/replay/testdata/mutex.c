/* mutex lock|swap wrong|right: ranks 1 and 2 change a cell of rank 0 through ARMCI, in ways that commute or not. */
#include <armci.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, old, wrong = !strcmp(argv[2], "wrong");
    void *cells[3];
    MPI_Init(&argc, &argv), ARMCI_Init();
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    ARMCI_Malloc(cells, sizeof(int)), ARMCI_Create_mutexes(1);
    if (rank == 0) ARMCI_PutValueInt(0, cells[0], 0);
    ARMCI_Barrier();
    if (rank == 2) usleep(100 * 1000);
    if (rank && !strcmp(argv[1], "lock")) {
        ARMCI_Lock(0, 0);
        old = ARMCI_GetValueInt(cells[0], 0);
        ARMCI_PutValueInt(rank + (wrong ? 10 * old : old), cells[0], 0), ARMCI_Fence(0);
        ARMCI_Unlock(0, 0);
    } else if (rank) {
        old = rank, ARMCI_Rmw(wrong ? ARMCI_SWAP : ARMCI_FETCH_AND_ADD, &old, cells[0], rank, 0);
    }
    ARMCI_Barrier();
    if (rank == 0) printf("%d\n", ARMCI_GetValueInt(cells[0], 0));
    ARMCI_Destroy_mutexes(), ARMCI_Free(cells[rank]), ARMCI_Finalize();
    return MPI_Finalize();
}
