/* orders CASE wrong|right [N]: programs that work in the order that timing gives them, each with its corrected twin. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE
#define ANY MPI_ANY_SOURCE

static int rank, ranks, wrong, amount, status;

static void late(int slow) {
    if (rank == slow) usleep(100 * 1000);
}

/* The server answers rank i, whoever asked. */
static void reply(void) {
    MPI_Status asked;
    for (int i = 1; rank == 0 && i < ranks; i++) {
        MPI_Recv(NULL, 0, MPI_INT, ANY, 0, WORLD, &asked);
        MPI_Sendrecv(NULL, 0, MPI_INT, wrong ? i : asked.MPI_SOURCE, 1, NULL, 0, MPI_INT, wrong ? i : asked.MPI_SOURCE, 2, WORLD, IGNORE);
    }
    if (rank == 0) return;
    late(2);
    MPI_Ssend(NULL, 0, MPI_INT, 0, 0, WORLD), MPI_Recv(NULL, 0, MPI_INT, 0, 1, WORLD, IGNORE), MPI_Send(NULL, 0, MPI_INT, 0, 2, WORLD);
}

/* The second round's messages are longer. */
static void rounds(void) {
    int words[2] = {0};
    for (int round = 0; round < 2; round++) {
        if (rank && round) late(rank);
        if (rank) MPI_Send(words, 1 + round, MPI_INT, 0, round, WORLD);
        for (int i = 1; rank == 0 && i < ranks; i++) MPI_Recv(words, 1 + round, MPI_INT, ANY, wrong ? MPI_ANY_TAG : round, WORLD, IGNORE);
    }
}

/* The same with requests: the wait that a truncation aborts gives no status. */
static void posted_rounds(void) {
    int words[2][2] = {{0}};
    MPI_Request requests[2];
    MPI_Status statuses[2];
    for (int round = 0; round < 2; round++) {
        if (rank && round) late(rank);
        if (rank) MPI_Send(words, 1 + round, MPI_INT, 0, round, WORLD);
        for (int i = 0; rank == 0 && i < 2; i++) MPI_Irecv(words[i], 1 + round, MPI_INT, ANY, wrong ? MPI_ANY_TAG : round, WORLD, &requests[i]);
        if (rank == 0) MPI_Waitall(2, requests, statuses);
    }
}

/* A broadcast does not hold its root back. */
static void broadcast(void) {
    int word = 0;
    late(0);
    if (rank == 1) MPI_Send(&word, 1, MPI_INT, 2, 0, WORLD);
    if (rank == 2) MPI_Recv(&word, 1, MPI_INT, ANY, 0, WORLD, IGNORE);
    wrong ? MPI_Bcast(&word, 1, MPI_INT, 0, WORLD) : MPI_Barrier(WORLD);
    if (rank == 0) MPI_Send(&word, 1, MPI_INT, 2, 0, WORLD);
    if (rank == 2) MPI_Recv(&word, 1, MPI_INT, 0, 0, WORLD, IGNORE);
}

/* The master adds its tasks' results as they come, or at the end. */
static void farm(void) {
    struct { double value; int task; } result;
    double sum = 0, *values = calloc(amount, sizeof *values);
    int task = rank - 1;
    for (int done = 0; rank == 0 && done < amount; done++) {
        MPI_Status from;
        MPI_Recv(&result, 1, MPI_DOUBLE_INT, ANY, 0, WORLD, &from);
        values[wrong ? done : result.task] = result.value, task = done + ranks - 1;
        MPI_Send(&task, 1, MPI_INT, from.MPI_SOURCE, 0, WORLD);
    }
    while (rank > 0 && task < amount) {
        result.value = task % 3 == 1 ? 1 : task % 3 ? -1e16 : 1e16, result.task = task;
        MPI_Sendrecv(&result, 1, MPI_DOUBLE_INT, 0, 0, &task, 1, MPI_INT, 0, 0, WORLD, IGNORE);
    }
    for (int i = 0; i < amount; i++) sum += values[i];
    if (rank == 0) printf("sum %.17g\n", sum);
    free(values);
}

static int first_to_arrive(void) {
    int first = rank, second;
    late(2);
    if (rank) return MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD), 1;
    MPI_Recv(&first, 1, MPI_INT, ANY, 0, WORLD, IGNORE), MPI_Recv(&second, 1, MPI_INT, ANY, 0, WORLD, IGNORE);
    return wrong ? first : 1;
}

static void exit_status(void) { status = first_to_arrive() - 1; }

static void noise(void) {
    double start = MPI_Wtime();
    time_t clock = time(NULL);
    int first = first_to_arrive();
    printf("rank %d is process %d, with a stack at %p, on %s", rank, getpid(), (void *)&first, ctime(&clock));
    printf("it took %.1f s, or %8.3e\n", MPI_Wtime() - start, MPI_Wtime() - start);
    if (rank == 0) printf("after %f s the answer is %d\n", MPI_Wtime() - start, first);
}

/* What it prints depends on the order either way. Its answer is the last word of a line, and in a file. */
static void chatter(void) {
    int was_wrong = wrong, first = (wrong = 1, first_to_arrive());
    FILE *out = rank ? NULL : fopen("answer", "w");
    if (out) printf("rank %d won: answer %d\n", first, was_wrong ? first : 1), fprintf(out, "%d\n", was_wrong ? first : 1), fclose(out);
}

/* Rank 0 gives its late peer one chance. */
static void test_once(void) {
    int word = 7, got = 0, done;
    MPI_Request request;
    if (rank == 1) MPI_Send(&word, 1, MPI_INT, 0, 0, WORLD);
    if (rank) return;
    MPI_Irecv(&got, 1, MPI_INT, 1, 0, WORLD, &request), late(0);
    for (int tries = done = 0; !done && (!wrong || tries < 3); tries++) MPI_Test(&request, &done, IGNORE);
    MPI_Wait(&request, IGNORE);
    printf("%s\n", done ? "in time" : "gave up");
}

static void cancel(void) {
    int word = 7, got = 0, cancelled;
    MPI_Request request;
    MPI_Status outcome;
    late(1);
    if (rank == 1) MPI_Send(&word, 1, MPI_INT, 0, 0, WORLD);
    if (rank) return;
    MPI_Irecv(&got, 1, MPI_INT, 1, 0, WORLD, &request), MPI_Cancel(&request), MPI_Wait(&request, &outcome);
    MPI_Test_cancelled(&outcome, &cancelled);
    if (wrong || cancelled) MPI_Recv(&got, 1, MPI_INT, 1, 0, WORLD, IGNORE);
}

static void wait_any(void) {
    int words[2], first, second;
    MPI_Request requests[2];
    late(2);
    if (rank) return (void)MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD);
    for (int i = 0; i < 2; i++) MPI_Irecv(&words[i], 1, MPI_INT, i + 1, 0, WORLD, &requests[i]);
    MPI_Waitany(2, requests, &first, IGNORE), MPI_Waitany(2, requests, &second, IGNORE);
    printf("%d\n", wrong ? words[first] - words[second] : words[first] + words[second]);
}

/* Ranks 1 and 2 change a cell of rank 0's window, in ways that commute or not. */
static void update(int atomically) {
    long *cell, old, new = rank;
    MPI_Win win;
    MPI_Win_allocate(2 * sizeof *cell, sizeof *cell, MPI_INFO_NULL, WORLD, &cell, &win);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, win), *cell = 0, MPI_Win_unlock(rank, win), MPI_Barrier(WORLD), late(2);
    if (rank) MPI_Win_lock(atomically ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, 0, 0, win);
    if (rank && atomically) MPI_Fetch_and_op(&new, &old, MPI_LONG, 0, 0, wrong ? MPI_REPLACE : MPI_SUM, win);
    if (rank && !atomically) {
        MPI_Get(&old, 1, MPI_LONG, 0, 0, 1, MPI_LONG, win), MPI_Win_flush(0, win);
        new += wrong ? 10 * old : old, MPI_Put(&new, 1, MPI_LONG, 0, 0, 1, MPI_LONG, win);
    }
    if (rank) MPI_Win_unlock(0, win);
    MPI_Barrier(WORLD);
    if (rank == 0) MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win), printf("%ld\n", *cell), MPI_Win_unlock(0, win);
    MPI_Win_free(&win);
}

static void lock(void) { update(0); }
static void atomic(void) { update(1); }

int main(int argc, char **argv) {
    static const struct { const char *name; void (*run)(void); } cases[] = {
        {"reply", reply}, {"rounds", rounds}, {"broadcast", broadcast}, {"farm", farm}, {"exit", exit_status}, {"noise", noise},
        {"chatter", chatter}, {"test", test_once}, {"cancel", cancel}, {"waitany", wait_any}, {"lock", lock}, {"atomic", atomic},
        {"posted", posted_rounds},
    };
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank), MPI_Comm_size(WORLD, &ranks);
    wrong = !strcmp(argv[2], "wrong"), amount = argc > 3 ? atoi(argv[3]) : 3;
    MPI_Barrier(WORLD);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        if (!strcmp(argv[1], cases[i].name)) cases[i].run();
    MPI_Finalize();
    return status;
}
