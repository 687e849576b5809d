/* findings CASE wrong|legal: for each kind of finding, a program that earns it and its nearest legal twin. Two ranks. */
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

static int rank, other, wrong;
static int a[1 << 16], b[1 << 16];

static void deadlock(void) {
    if (rank == 0 && !wrong) MPI_Send(a, 1, MPI_INT, other, 0, WORLD);
    MPI_Recv(b, 1, MPI_INT, other, 0, WORLD, IGNORE); /* hangs here */
    if (rank == 1 || wrong) MPI_Send(a, 1, MPI_INT, other, 0, WORLD);
}

static void unsafe_send(void) {
    if (!wrong) {
        MPI_Sendrecv(a, 4, MPI_INT, other, 0, b, 4, MPI_INT, other, 0, WORLD, IGNORE);
        return;
    }
    MPI_Send(a, 4, MPI_INT, other, 0, WORLD);
    MPI_Recv(b, 4, MPI_INT, other, 0, WORLD, IGNORE);
}

static void collective_mismatch(void) { MPI_Allreduce(a, b, 4, MPI_INT, rank && wrong ? MPI_MAX : MPI_SUM, WORLD); }

static void type_mismatch(void) {
    if (rank == 0) MPI_Send(a, 4, MPI_INT, 1, 0, WORLD);
    else MPI_Recv((char *)b, 8, wrong ? MPI_FLOAT : MPI_INT, 0, 0, WORLD, IGNORE);
}

static void truncation(void) {
    if (rank == 0) MPI_Send(a, 4, MPI_INT, 1, 0, WORLD);
    else MPI_Recv(b, wrong ? 3 : 5, MPI_INT, 0, 0, WORLD, IGNORE);
}

static void buffer_modified(void) {
    MPI_Datatype evens;
    MPI_Request request;
    MPI_Type_vector(4, 1, 2, MPI_INT, &evens);
    MPI_Type_commit(&evens);
    MPI_Isend(a, 1, evens, other, 0, WORLD, &request);
    MPI_Type_free(&evens);
    MPI_Recv(b, 4, MPI_INT, other, 0, WORLD, IGNORE);
    MPI_Barrier(WORLD);
    a[wrong ? 2 : 1]++;
    MPI_Wait(&request, IGNORE);
}

static void buffer_overlap(void) {
    MPI_Request requests[2];
    for (int i = 0; i < 2; i++) MPI_Irecv(b + i * (wrong ? 3 : 4), 4, MPI_INT, other, i, WORLD, &requests[i]);
    for (int i = 0; i < 2; i++) MPI_Send(a, 4, MPI_INT, other, i, WORLD);
    for (int i = 0; i < 2; i++) MPI_Wait(&requests[i], IGNORE);
}

static void request_leak(void) {
    MPI_Request request;
    MPI_Isend(a, 1, MPI_INT, other, 0, WORLD, &request);
    MPI_Recv(b, 1, MPI_INT, other, 0, WORLD, IGNORE);
    if (!wrong) MPI_Request_free(&request);
    MPI_Barrier(WORLD);
}

static void unmatched_send(void) {
    if (rank == 0) MPI_Send(a, 1, MPI_INT, wrong ? 1 : MPI_PROC_NULL, 0, WORLD);
}

static void ready_send(void) {
    MPI_Request request;
    if (rank == 0) {
        if (!wrong) MPI_Barrier(WORLD);
        MPI_Irsend(a, 1, MPI_INT, 1, 0, WORLD, &request);
        if (wrong) MPI_Barrier(WORLD);
    } else {
        if (wrong) MPI_Barrier(WORLD);
        MPI_Irecv(b, 1, MPI_INT, 0, 0, WORLD, &request);
        if (!wrong) MPI_Barrier(WORLD);
    }
    MPI_Wait(&request, IGNORE);
}

static void invalid_argument(void) { MPI_Sendrecv(a, 1, MPI_INT, wrong ? 2 : other, 0, b, 1, MPI_INT, other, 0, WORLD, IGNORE); }

static void handle_leak(void) {
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    if (!wrong) MPI_Comm_free(&copy);
}

/* A correct program, for a faulty library to get wrong. */
static void traffic(void) {
    MPI_Datatype column;
    MPI_Type_vector(3, 1, 4, MPI_INT, &column);
    MPI_Type_free(&column);
    if (rank == 0) {
        MPI_Send(a, 4, MPI_INT, 1, 1, WORLD);
        MPI_Send(a + 4, 4, MPI_INT, 1, 1, WORLD);
        MPI_Ssend(a, 4, MPI_INT, 1, 2, WORLD);
        MPI_Send(a, 4, MPI_INT, 1, 3, WORLD);
    } else {
        MPI_Request request;
        for (int i = 0; i < 2; i++) MPI_Recv(b, 8, MPI_INT, 0, 1, WORLD, IGNORE);
        if (!wrong) MPI_Irecv(b + 8, 4, MPI_INT, 0, 2, WORLD, &request);
        MPI_Recv(b, 4, MPI_INT, 0, 3, WORLD, IGNORE); /* if `wrong`, only a faulty Ssend lets this end */
        if (!wrong) MPI_Wait(&request, IGNORE);
        else MPI_Recv(b, 4, MPI_INT, 0, 2, WORLD, IGNORE);
    }
    MPI_Barrier(WORLD);
}

/* Rank 1 waits while rank 0 dies. */
static void die(void) {
    if (rank == 1) MPI_Sendrecv(a, 1, MPI_INT, 0, 0, b, 1, MPI_INT, 0, 0, WORLD, IGNORE); /* survivor */
    MPI_Recv(b, 1, MPI_INT, 1, 0, WORLD, IGNORE); /* last words */
    if (wrong) raise(SIGKILL);
    MPI_Abort(WORLD, 7); /* aborts */
}

/* A healthy job that never ends. */
static void endless(void) {
    for (int i = 0;; i++) {
        MPI_Request requests[2];
        int count = 1 << i % 16, done = 0, which;
        a[0] = i;
        MPI_Irecv(b, count, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[0]);
        MPI_Isend(a, count, MPI_INT, other, i % 5, WORLD, &requests[1]);
        MPI_Waitany(2, requests, &which, IGNORE);
        while (!done) MPI_Test(&requests[1 - which], &done, IGNORE);
        if (rank == 0) MPI_Ssend(a, count, MPI_INT, 1, 9, WORLD);
        else MPI_Recv(b, count, MPI_INT, MPI_ANY_SOURCE, 9, WORLD, IGNORE);
        MPI_Allreduce(a, b, 2, MPI_INT, MPI_MAX, WORLD);
        if (i % 8 == rank) usleep(500);
    }
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        {"deadlock", deadlock}, {"unsafe-send", unsafe_send}, {"collective-mismatch", collective_mismatch},
        {"type-mismatch", type_mismatch}, {"truncation", truncation}, {"buffer-modified", buffer_modified},
        {"buffer-overlap", buffer_overlap}, {"request-leak", request_leak}, {"unmatched-send", unmatched_send},
        {"ready-send", ready_send}, {"invalid-argument", invalid_argument}, {"handle-leak", handle_leak},
        {"traffic", traffic}, {"die", die}, {"endless", endless},
    };
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    other = 1 - rank, wrong = argc > 2 && !strcmp(argv[2], "wrong");
    for (int i = 0; i < 1 << 16; i++) a[i] = i;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(argv[1], cases[i].name)) continue;
        cases[i].run();
        return MPI_Finalize();
    }
    return 2;
}
