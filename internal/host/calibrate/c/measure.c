/* Measures an MPI library between rank 0 and one rank of its node, and one of another.
 * Rank 0 prints lines that begin with "rndv": the library, the ranks on its node, and for each path the eager
 * limit and the nanoseconds of each size. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { LARGEST = 8 << 20, LARGEST_EAGER = 4 << 20, MOST_SIZES = 64, PASSES = 15 };
enum { DATA, NOTICE };

static char *buffer;
static MPI_Comm pair;
static int leads, other;

static int agree(int value) { return MPI_Bcast(&value, 1, MPI_INT, 0, pair), value; }

/* is_eager reports whether a send completes while its receiver is inside MPI, and has posted nothing. */
static int is_eager(int size, double patience) {
    int done = 0;
    MPI_Barrier(pair);
    if (leads) {
        MPI_Request send;
        MPI_Isend(buffer, size, MPI_BYTE, other, DATA, pair, &send);
        for (double end = MPI_Wtime() + patience; !done && MPI_Wtime() < end;) MPI_Test(&send, &done, MPI_STATUS_IGNORE);
        if (!done) MPI_Test(&send, &done, MPI_STATUS_IGNORE); /* the rank may have slept through its patience */
        MPI_Send(NULL, 0, MPI_BYTE, other, NOTICE, pair);
        MPI_Wait(&send, MPI_STATUS_IGNORE);
    } else {
        MPI_Recv(NULL, 0, MPI_BYTE, other, NOTICE, pair, MPI_STATUS_IGNORE);
        MPI_Recv(buffer, size, MPI_BYTE, other, DATA, pair, MPI_STATUS_IGNORE);
    }
    return agree(done);
}

/* A busy machine can make an eager send seem to wait, so the first size that does is tried again for longer. */
static int eager_limit(void) {
    int eager = 0;
    for (;;) {
        for (int waits = LARGEST_EAGER + 1; waits - eager > 1;) {
            int size = waits > 2 * eager + 64 ? 2 * eager + 64 : (eager + waits) / 2;
            if (is_eager(size, 0.02)) eager = size;
            else waits = size;
        }
        if (eager == LARGEST_EAGER || !is_eager(eager + 1, 0.5)) return eager;
        eager++;
    }
}

/* ping_pong returns the one-way time. If asked, it also clocks each start of a send, which slows it. */
static double ping_pong(int size, int rounds, double *overhead) {
    double start = MPI_Wtime(), sending = 0;
    for (int i = 0; i < rounds; i++) {
        if (!leads) MPI_Recv(buffer, size, MPI_BYTE, other, DATA, pair, MPI_STATUS_IGNORE);
        if (overhead) {
            MPI_Request send;
            double idle = MPI_Wtime(), before = MPI_Wtime();
            MPI_Isend(buffer, size, MPI_BYTE, other, DATA, pair, &send);
            sending += MPI_Wtime() - before - (before - idle);
            MPI_Wait(&send, MPI_STATUS_IGNORE);
        } else MPI_Send(buffer, size, MPI_BYTE, other, DATA, pair);
        if (leads) MPI_Recv(buffer, size, MPI_BYTE, other, DATA, pair, MPI_STATUS_IGNORE);
    }
    if (overhead) *overhead = sending / rounds;
    return (MPI_Wtime() - start) / rounds / 2;
}

static int by_value(const void *a, const void *b) { return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b); }
static double median(double *times) { return qsort(times, PASSES, sizeof *times, by_value), times[PASSES / 2]; }

/* The passes go over all sizes in turn, so that a slow spell of the machine bends no one part of the curve. */
static void measure(const char *path) {
    static double one_way[MOST_SIZES][PASSES], overhead[MOST_SIZES][PASSES];
    ping_pong(0, 20, NULL), ping_pong(LARGEST, 1, NULL); /* connections are made on first use */
    int limit = eager_limit(), sizes[MOST_SIZES] = {0, limit, limit + 1}, count = 3;
    for (int size = 2; size <= LARGEST; size *= 2) {
        sizes[count++] = size;
        if (size < LARGEST) sizes[count++] = size + size / 2;
    }
    int passes = 0;
    for (double end = MPI_Wtime() + 15; passes < PASSES && agree(!passes || MPI_Wtime() < end); passes++) {
        for (int i = 0; i < count; i++) {
            int rounds = agree(1 + (int)(0.002 / (ping_pong(sizes[i], 2, NULL) + 1e-7)));
            one_way[i][passes] = ping_pong(sizes[i], rounds, NULL);
            ping_pong(sizes[i], 1 + rounds / 4, &overhead[i][passes]);
        }
    }
    if (leads) printf("rndv %s limit %d\n", path, limit);
    for (int i = 0; leads && i < count; i++) {
        for (int missed = passes; missed < PASSES; missed++) one_way[i][missed] = one_way[i][missed % passes], overhead[i][missed] = overhead[i][missed % passes];
        printf("rndv %s size %d %.0f %.0f\n", path, sizes[i], median(one_way[i]) * 1e9, median(overhead[i]) * 1e9);
    }
}

/* The ranks that take no part sleep, and so leave the processors to those that do. */
static void measure_with(const char *path, int rank, int is_candidate) {
    int size, candidate, peer, done = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    candidate = is_candidate ? rank : size;
    MPI_Allreduce(&candidate, &peer, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    if (peer == size) return;
    MPI_Comm_split(MPI_COMM_WORLD, rank == 0 || rank == peer ? 0 : MPI_UNDEFINED, rank, &pair);
    leads = rank == 0, other = leads;
    if (pair != MPI_COMM_NULL) measure(path), MPI_Comm_free(&pair);
    MPI_Request all;
    MPI_Ibarrier(MPI_COMM_WORLD, &all);
    while (MPI_Test(&all, &done, MPI_STATUS_IGNORE), !done) nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
}

int main(int argc, char **argv) {
    static char library[MPI_MAX_LIBRARY_VERSION_STRING];
    int rank, first, neighbors, length;
    MPI_Comm node;
    MPI_Init(&argc, &argv);
    if (!(buffer = malloc(LARGEST))) MPI_Abort(MPI_COMM_WORLD, 1);
    memset(buffer, 1, LARGEST);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &neighbors);
    MPI_Allreduce(&rank, &first, 1, MPI_INT, MPI_MIN, node);
    MPI_Get_library_version(library, &length);
    if (rank == 0) printf("rndv node %d\nrndv library %.*s\n", neighbors, (int)strcspn(library, ",\n"), library);
    measure_with("within", rank, first == 0 && rank > 0);
    measure_with("between", rank, first > 0);
    if (rank == 0) printf("rndv end\n");
    MPI_Comm_free(&node);
    free(buffer);
    return MPI_Finalize();
}
