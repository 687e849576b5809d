/* Loops whose calls are recorded in short. Each prints what it passes, for the trace to be held against. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { SLOTS = 150, STEPS = 900 };

static void transfers(void) {
    static int on_hand[8], in[8];
    MPI_Comm comms[2] = {MPI_COMM_WORLD, MPI_COMM_SELF};
    for (int i = 0; i < STEPS; i++) {
        int *out = rand() % 8 ? on_hand : on_hand + 1, count = 1 + !(rand() % 8), tag = !(rand() % 8), self = !(rand() % 8), real = !(rand() % 8);
        MPI_Request request;
        MPI_Isend(out, count, real ? MPI_FLOAT : MPI_INT, 0, tag, comms[self], &request);
        MPI_Recv(in, 4, real ? MPI_FLOAT : MPI_INT, 0, MPI_ANY_TAG, comms[self], MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        printf("isend %p %d %s %d %d\n", (void *)out, count, real ? "float" : "int", tag, self);
    }
}

static void completions(void) {
    static int in[SLOTS];
    MPI_Request requests[SLOTS];
    int tags[SLOTS], index, done;
    for (int i = 0; i < SLOTS; i++) requests[i] = MPI_REQUEST_NULL;
    for (int step = 0; step < STEPS + SLOTS; step++) {
        int slot = step < STEPS ? rand() % SLOTS : step - STEPS, count = slot < 100 && step % 7 == 0 ? 100 : SLOTS;
        if (requests[slot] == MPI_REQUEST_NULL) {
            if (step < STEPS) MPI_Irecv(&in[slot], 1, MPI_INT, 0, tags[slot] = step, MPI_COMM_WORLD, &requests[slot]);
            continue;
        }
        for (int i = 0; i < step % 3; i++) MPI_Testany(count, requests, &index, &done, MPI_STATUS_IGNORE);
        MPI_Send(&step, 1, MPI_INT, 0, tags[slot], MPI_COMM_WORLD);
        printf("waitany");
        for (int i = 0; i < count; i++) printf(" %d", requests[i] == MPI_REQUEST_NULL ? -1 : tags[i]);
        printf("\n");
        MPI_Waitany(count, requests, &index, MPI_STATUS_IGNORE);
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    transfers();
    completions();
    return MPI_Finalize();
}
