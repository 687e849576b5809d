/* Loads and stores against operations under way and windows, marked as in objects.c. It is built with --compile-flags. */
#include <mpi.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define CASE __attribute__((noinline)) static void
#define W MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

enum { N = 64 };

static int me;
static volatile double sink;
static double grid[N][N], out[N], in[N];
static MPI_Request requests[2];

CASE post(void) {
    MPI_Irecv(in, N, MPI_DOUBLE, !me, 0, W, &requests[0]);
    MPI_Isend(out, N, MPI_DOUBLE, !me, 0, W, &requests[1]);
}

CASE complete(void) { MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); }

CASE messages(void) {
    double copy[N];
    post();
    sink = out[3];
    sink = in[3]; /* error buffer-overlap: loads from */
    out[N - 1] = 0; /* error buffer-modified: out */
    memcpy(copy, in, sizeof in); /* error buffer-overlap: loads from */
    memset(in + 1, 0, 16); /* error buffer-overlap: stores into */
    complete();
    sink = in[3] + copy[me], out[0] = 1;
}

/* An optimizer would like to load in[0] before the loop. */
CASE guarded(const int *wanted) {
    double sum = 0;
    for (int i = 0; i < N; i++)
        if (wanted[i]) sum += in[0];
    sink = sum;
}

CASE columns(void) {
    MPI_Datatype column;
    MPI_Type_vector(N, 1, N, MPI_DOUBLE, &column), MPI_Type_commit(&column);
    MPI_Recv_init(grid, 1, column, !me, 0, W, &requests[0]);
    MPI_Send_init(&grid[0][1], 1, column, !me, 0, W, &requests[1]);
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < N; i++) grid[i][1] = grid[i][0] + 1;
        MPI_Startall(2, requests);
        for (int j = N - 1; j > 1; j--)
            for (int i = 0; i < N; i++) grid[i][j] = grid[i][j - 1];
        for (int i = N - 1; i > 0 && round == 2; i--) sink = grid[i][i == 7 ? 0 : 2]; /* error buffer-overlap: grid */
        complete();
    }
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]), MPI_Type_free(&column);
}

static void add(void *from, void *to, int *count, MPI_Datatype *type) {
    (void)type;
    for (int i = 0; i < *count; i++) ((double *)to)[i] += ((double *)from)[i];
}

CASE collectives(void) {
    MPI_Op op;
    int done = 0;
    MPI_Op_create(add, 1, &op);
    MPI_Iallreduce(out, in, N, MPI_DOUBLE, op, W, requests);
    for (; !done; sink = out[1]) MPI_Test(requests, &done, IGNORE);
    sink = in[0];
    MPI_Iallgather(out, 2, MPI_DOUBLE, in, 2, MPI_DOUBLE, W, requests);
    sink = in[4];
    sink = in[3]; /* error buffer-overlap: loads from */
    MPI_Wait(requests, IGNORE), MPI_Op_free(&op);
}

static void *peek(void *unused) {
    sink = in[9]; /* error buffer-overlap: loads from */
    return unused;
}

static void *look(void *unused) { return sink = in[9], unused; }

CASE threads(void) {
    pthread_t thread;
    post();
    pthread_create(&thread, NULL, peek, NULL), pthread_join(thread, NULL);
    complete();
    pthread_create(&thread, NULL, look, NULL), pthread_join(thread, NULL);
}

CASE fences(void) {
    static int cells[8];
    static int got, sent;
    MPI_Win win;
    MPI_Win_create(cells, sizeof cells, sizeof *cells, MPI_INFO_NULL, W, &win);
    cells[0] = cells[1] = cells[2] = 1;
    MPI_Win_fence(0, win);
    MPI_Put(&sent, 1, MPI_INT, !me, 0, 1, MPI_INT, win);
    MPI_Get(&got, 1, MPI_INT, !me, 1, 1, MPI_INT, win);
    cells[2] = cells[1] + sent;
    MPI_Win_fence(0, win);
    cells[1] = cells[0] + got, sent = 2;
    MPI_Win_fence(0, win);
    if (me == 0) {
        MPI_Put(&sent, 1, MPI_INT, 1, 0, 1, MPI_INT, win);
        MPI_Put(&sent, 1, MPI_INT, 1, 4, 1, MPI_INT, win);
        MPI_Get(&got, 1, MPI_INT, 1, 1, 1, MPI_INT, win);
        sink = got; /* error rma-race: result buffer */
        sent = 3; /* error buffer-modified: origin */
    } else {
        sink = cells[0]; /* warning rma-race: byte 0 */
        cells[1] = 2; /* warning rma-race: byte 4 */
        cells[4] = 2; /* error rma-race: byte 16 */
    }
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
}

CASE exposures(void) {
    int *cells;
    MPI_Group world, other;
    MPI_Win win;
    MPI_Comm_group(W, &world), MPI_Group_incl(world, 1, (int[]){!me}, &other);
    MPI_Win_allocate(8, 4, MPI_INFO_NULL, W, &cells, &win);
    cells[0] = 0;
    MPI_Win_post(other, 0, win), MPI_Win_start(other, 0, win);
    MPI_Put(&me, 1, MPI_INT, !me, 0, 1, MPI_INT, win);
    MPI_Win_complete(win);
    sink = cells[0]; /* warning rma-race: loads from */
    MPI_Win_wait(win);
    sink = cells[0];
    MPI_Win_free(&win), MPI_Group_free(&world), MPI_Group_free(&other);
}

CASE locks(void) {
    int *cells, one = 1, seen;
    MPI_Win win;
    MPI_Win_allocate(16, 4, MPI_INFO_NULL, W, &cells, &win);
    memset(cells, 0, 16), MPI_Barrier(W);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
    if (me == 0) MPI_Put(&one, 1, MPI_INT, 1, 0, 1, MPI_INT, win);
    else cells[0] += 2;
    MPI_Win_unlock(1, win), MPI_Barrier(W);

    MPI_Win_lock_all(0, win);
    if (me == 0) MPI_Put(&one, 1, MPI_INT, 1, 1, 1, MPI_INT, win), MPI_Win_flush(1, win);
    while (me == 1 && !cells[1]) MPI_Iprobe(0, 0, W, &seen, IGNORE), MPI_Win_sync(win);
    MPI_Win_unlock_all(win), MPI_Barrier(W);

    if (me == 0) {
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win), MPI_Put(&one, 1, MPI_INT, 1, 2, 1, MPI_INT, win), MPI_Win_unlock(1, win);
    } else {
        sink = cells[2]; /* warning rma-race: byte 8 */
    }
    MPI_Barrier(W);
    sink = cells[2];
    MPI_Win_free(&win);
}

static MPI_Win share(int **own, int **theirs) {
    MPI_Aint size;
    MPI_Win win;
    int unit;
    MPI_Win_allocate_shared(16, 4, MPI_INFO_NULL, W, own, &win);
    MPI_Win_shared_query(win, !me, &size, &unit, theirs);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
    memset(*own, 0, 16);
    MPI_Win_sync(win), MPI_Barrier(W), MPI_Win_sync(win);
    return win;
}

CASE shared_memory(void) {
    int *own, *theirs;
    MPI_Win win = share(&own, &theirs);
    own[0] = 1;
    MPI_Win_sync(win), MPI_Barrier(W), MPI_Win_sync(win);
    sink = theirs[0];
    own[1] = 1;
    MPI_Win_sync(win), MPI_Win_sync(win);
    sink = theirs[1]; /* warning rma-race: byte 4 */
    MPI_Barrier(W);
    (me ? own : theirs)[2] = me; /* error rma-race: byte 8 */
    MPI_Win_unlock_all(win), MPI_Win_free(&win);
}

/* What the flags order cannot be proved, and is no finding. */
CASE flags(void) {
    int *own, *theirs, seen;
    MPI_Win win = share(&own, &theirs);
    own[0] = 1;
    atomic_store((atomic_int *)&own[1], 1);
    for (seen = 0; !seen; seen = atomic_load((atomic_int *)&theirs[1])) continue;
    sink = theirs[0];
    MPI_Barrier(W);
    own[2] = 1, MPI_Win_sync(win), own[3] = 1;
    do {
        MPI_Win_sync(win);
        seen = theirs[3];
    } while (!seen);
    MPI_Win_sync(win);
    sink = theirs[2];
    MPI_Win_unlock_all(win), MPI_Win_free(&win);
}

int main(int argc, char **argv) {
    static int nothing[N];
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level), MPI_Comm_rank(W, &me);
    nothing[0] = argc > 9;
    post(), guarded(nothing), complete();
    messages(), columns(), collectives(), threads();
    fences(), exposures(), locks(), shared_memory(), flags();
    return MPI_Finalize();
}
