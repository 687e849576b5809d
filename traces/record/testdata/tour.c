/* A legal program that makes every modelled call, with the habits that mislead a recorder. Two ranks. */
#include <assert.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE
#define WILD ((void *)8)

static int rank, other;
static int a[1 << 14], b[1 << 14];
static MPI_Status statuses[8];

static void modes(void) {
    static char space[4096];
    MPI_Request r[8];
    void *detached;
    int size, done, which[8];
    MPI_Buffer_attach(space, sizeof space);
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < 4; i++) MPI_Irecv(b + 8 * i, 8, MPI_INT, MPI_ANY_SOURCE, i, WORLD, &r[i]);
        MPI_Barrier(WORLD);
        if (round == 0) {
            MPI_Send(a, 1, MPI_INT, other, 0, WORLD), MPI_Bsend(a, 2, MPI_INT, other, 1, WORLD);
            MPI_Ssend(a, 3, MPI_INT, other, 2, WORLD), MPI_Rsend(a, 4, MPI_INT, other, 3, WORLD);
            for (int left = 4; left; left -= done) MPI_Waitsome(4, r, &done, which, statuses);
        } else if (round == 1) {
            MPI_Isend(a, 1, MPI_INT, other, 0, WORLD, &r[4]), MPI_Ibsend(a, 2, MPI_INT, other, 1, WORLD, &r[5]);
            MPI_Issend(a, 3, MPI_INT, other, 2, WORLD, &r[6]), MPI_Irsend(a, 4, MPI_INT, other, 3, WORLD, &r[7]);
            do MPI_Testsome(8, r, &done, which, statuses);
            while (done != MPI_UNDEFINED);
        } else {
            MPI_Send_init(a, 1, MPI_INT, other, 0, WORLD, &r[4]), MPI_Bsend_init(a, 2, MPI_INT, other, 1, WORLD, &r[5]);
            MPI_Ssend_init(a, 3, MPI_INT, other, 2, WORLD, &r[6]), MPI_Rsend_init(a, 4, MPI_INT, other, 3, WORLD, &r[7]);
            MPI_Startall(4, r + 4);
            for (done = 0; !done;) MPI_Testall(8, r, &done, statuses);
            assert(statuses[3].MPI_SOURCE == other && statuses[3].MPI_TAG == 3);
            for (int i = 4; i < 8; i++) MPI_Request_free(&r[i]);
        }
    }
    MPI_Buffer_detach(&detached, &size);
    MPI_Recv_init(b, 5000, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &r[0]);
    MPI_Send_init(a, 5000, MPI_INT, other, 4, WORLD, &r[1]);
    for (int i = 0; i < 3; i++) a[0]++, MPI_Start(&r[0]), MPI_Start(&r[1]), MPI_Waitall(2, r, statuses);
    MPI_Waitall(2, r, statuses);
    MPI_Request_free(&r[0]), MPI_Request_free(&r[1]);
    MPI_Sendrecv_replace(b, 9, MPI_INT, other, 0, MPI_ANY_SOURCE, 0, WORLD, IGNORE);
    MPI_Sendrecv(a, 9, MPI_INT, MPI_PROC_NULL, 0, b, 9, MPI_INT, MPI_PROC_NULL, 0, WORLD, IGNORE);
#if MPI_VERSION >= 4
    MPI_Isend_c(a, 6, MPI_INT, other, 0, WORLD, &r[0]), MPI_Recv_c(b, 6, MPI_INT, other, 0, WORLD, IGNORE), MPI_Wait(&r[0], IGNORE);
    MPI_Isendrecv(a, 6, MPI_INT, other, 5, b, 6, MPI_INT, other, 5, WORLD, &r[0]), MPI_Wait(&r[0], IGNORE);
    MPI_Isendrecv_replace(b, 6, MPI_INT, other, 5, other, 5, WORLD, &r[0]), MPI_Wait(&r[0], IGNORE);
#endif
}

static void probes(void) {
    MPI_Request r[5];
    MPI_Message message;
    int found = 0, which;
    for (int i = 0; i < 4; i++) MPI_Isend(a + i, 4, MPI_INT, other, i, WORLD, &r[i]);
    MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, IGNORE);
    while (!found) MPI_Iprobe(other, 1, WORLD, &found, IGNORE);
    MPI_Mprobe(MPI_ANY_SOURCE, 3, WORLD, &message, IGNORE), MPI_Mrecv(b, 4, MPI_INT, &message, IGNORE);
    for (found = 0; !found;) MPI_Improbe(other, 2, WORLD, &found, &message, IGNORE);
    MPI_Imrecv(b, 4, MPI_INT, &message, &r[4]);
    for (found = 0; !found;) MPI_Request_get_status(r[4], &found, IGNORE);
    b[0]++; /* the program's again */
    MPI_Wait(&r[4], IGNORE);
    MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &message, IGNORE), MPI_Mrecv(b, 4, MPI_INT, &message, IGNORE);
    for (int i = 0; i < 2; i++) MPI_Recv(b, 4, MPI_INT, other, MPI_ANY_TAG, WORLD, IGNORE);
    do MPI_Testany(4, r, &which, &found, IGNORE);
    while (!found || which != MPI_UNDEFINED);
    MPI_Irecv(b, 1, MPI_INT, MPI_ANY_SOURCE, 77, WORLD, &r[0]);
    for (int i = 0; i < 100000; i++) MPI_Test(&r[0], &found, IGNORE), MPI_Iprobe(other, 78, WORLD, &found, IGNORE);
    MPI_Cancel(&r[0]), MPI_Wait(&r[0], IGNORE);
}

/* Small sends share one handle, and these are copied and swapped. */
static void shared_handles(void) {
    MPI_Request r[3], scratch;
    for (int i = 0; i < 3; i++) MPI_Isend(a + i, 1, MPI_INT, other, i, WORLD, &scratch), r[i] = scratch;
    for (int i = 0; i < 3; i++) MPI_Recv(b, 1, MPI_INT, other, i, WORLD, IGNORE);
    for (int i = 2; i >= 0; i--) MPI_Wait(&r[i], IGNORE), a[i]++;
    for (int i = 0; i < 2; i++) MPI_Isend(a + i, 1, MPI_INT, other, i, WORLD, &r[i]);
    for (int i = 0; i < 2; i++) MPI_Recv(b, 1, MPI_INT, other, i, WORLD, IGNORE);
    scratch = r[0], r[0] = r[1], r[1] = scratch;
    for (int i = 0; i < 2; i++) MPI_Wait(&r[i], IGNORE), a[1 - i]++;
}

/* Each type is received as packed bytes, so the two digests agree only if the recorder walks it as the library does. */
static void types(void) {
    enum { N = 14 };
    MPI_Datatype t[N], old;
    int lengths[] = {2, 0, 3}, offsets[] = {9, 1, 4}, sizes[] = {7, 9}, sub[] = {3, 4}, starts[] = {2, 1}, grid[] = {1, 2}, ints[3], size;
    int cyclic[] = {MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_CYCLIC}, blocks[] = {MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_BLOCK};
    int twos[] = {MPI_DISTRIBUTE_DFLT_DARG, 2}, defaults[] = {3, MPI_DISTRIBUTE_DFLT_DARG};
    MPI_Aint bytes[] = {128, 0, 16}, none[1];
    MPI_Type_vector(3, 2, -5, MPI_INT, &t[0]);
    MPI_Type_create_hvector(3, 1, 100, t[0], &t[1]);
    MPI_Type_indexed(3, lengths, offsets, MPI_DOUBLE, &t[2]);
    MPI_Type_create_hindexed(3, lengths, bytes, MPI_SHORT_INT, &t[3]);
    MPI_Type_create_indexed_block(3, 2, offsets, MPI_DOUBLE_INT, &t[4]);
    MPI_Type_create_hindexed_block(3, 2, bytes, MPI_CHAR, &t[5]);
    MPI_Type_create_struct(3, (int[]){1, 2, 1}, bytes, (MPI_Datatype[]){t[2], MPI_FLOAT, MPI_CHAR}, &t[6]);
    MPI_Type_create_subarray(2, sizes, sub, starts, MPI_ORDER_C, MPI_INT, &t[7]);
    MPI_Type_create_subarray(2, sizes, sub, starts, MPI_ORDER_FORTRAN, t[0], &t[8]);
    MPI_Type_create_darray(2, rank, 2, sizes, cyclic, twos, grid, MPI_ORDER_C, MPI_INT, &t[9]);
    MPI_Type_create_darray(2, rank, 2, sizes, blocks, defaults, grid, MPI_ORDER_FORTRAN, MPI_INT, &t[10]);
    MPI_Type_create_resized(t[0], -4, 200, &t[11]);
    MPI_Type_contiguous(3, t[11], &t[12]);
    MPI_Type_dup(t[7], &t[13]);
    MPI_Type_get_contents(t[12], 3, 1, 1, ints, none, &old), MPI_Type_free(&old);
    for (int i = 0; i < N; i++) {
        MPI_Type_commit(&t[i]), MPI_Type_size(t[i], &size);
        MPI_Sendrecv((char *)a + 4000, 2, t[i], 0, 0, b, 2 * size, MPI_PACKED, 0, 0, MPI_COMM_SELF, IGNORE);
        MPI_Sendrecv(a, size, MPI_PACKED, 0, 0, (char *)b + 4000, 2, t[i], 0, 0, MPI_COMM_SELF, IGNORE);
    }
    for (int i = 0; i < N; i++) MPI_Type_free(&t[i]);
    MPI_Type_create_f90_real(6, 30, &old);
    MPI_Sendrecv(a, 2, old, other, 0, b, 2, old, other, 0, WORLD, IGNORE);
}

#define BOTH(name, nonblocking, ...) MPI_##name(__VA_ARGS__), MPI_##nonblocking(__VA_ARGS__, &r), MPI_Wait(&r, IGNORE)

static void collectives(MPI_Comm comm, int root, int is_root) {
    MPI_Request r;
    int counts[] = {2, 2}, displs[] = {4, 0}, bytes[] = {16, 0}, inter;
    int *root_counts = is_root ? counts : WILD;
    MPI_Datatype each[] = {MPI_INT, MPI_INT}, root_type = is_root ? MPI_INT : MPI_DATATYPE_NULL;
    BOTH(Barrier, Ibarrier, comm);
    BOTH(Bcast, Ibcast, b, 2, MPI_INT, root, comm);
    BOTH(Gather, Igather, a, 2, MPI_INT, b, 2, root_type, root, comm);
    BOTH(Gatherv, Igatherv, a, 2, MPI_INT, b, root_counts, displs, MPI_INT, root, comm);
    BOTH(Scatter, Iscatter, a, 2, root_type, b, 2, MPI_INT, root, comm);
    BOTH(Scatterv, Iscatterv, a, root_counts, displs, MPI_INT, b, 2, MPI_INT, root, comm);
    BOTH(Allgather, Iallgather, a, 2, MPI_INT, b, 2, MPI_INT, comm);
    BOTH(Allgatherv, Iallgatherv, a, 2, MPI_INT, b, counts, displs, MPI_INT, comm);
    BOTH(Alltoall, Ialltoall, a, 2, MPI_INT, b, 2, MPI_INT, comm);
    BOTH(Alltoallv, Ialltoallv, a, counts, displs, MPI_INT, b, counts, displs, MPI_INT, comm);
    BOTH(Alltoallw, Ialltoallw, a, counts, bytes, each, b, counts, bytes, each, comm);
    BOTH(Reduce, Ireduce, a, b, 2, MPI_INT, MPI_SUM, root, comm);
    BOTH(Allreduce, Iallreduce, a, b, 2, MPI_INT, MPI_BXOR, comm);
    BOTH(Reduce_scatter, Ireduce_scatter, a, b, counts, MPI_INT, MPI_MIN, comm);
    BOTH(Reduce_scatter_block, Ireduce_scatter_block, a, b, 2, MPI_INT, MPI_SUM, comm);
    MPI_Comm_test_inter(comm, &inter);
    if (inter) return;
    BOTH(Scan, Iscan, a, b, 2, MPI_INT, MPI_SUM, comm);
    BOTH(Exscan, Iexscan, a, b, 2, MPI_INT, MPI_SUM, comm);
    MPI_Allreduce(MPI_IN_PLACE, b, 2, MPI_INT, MPI_MAX, comm);
    MPI_Alltoallv(MPI_IN_PLACE, WILD, WILD, MPI_DATATYPE_NULL, b, counts, displs, MPI_INT, comm);
    MPI_Gather(is_root ? MPI_IN_PLACE : a, is_root ? -1 : 2, MPI_INT, b, 2, MPI_INT, root, comm);
}

static void communicators(void) {
    MPI_Comm c[18];
    MPI_Group group;
    MPI_Request r;
    MPI_Info info;
    int n = 0, two = 2, one = 1;
    MPI_Comm_group(WORLD, &group);
    MPI_Info_create(&info), MPI_Info_set(info, "mpi_assert_allow_overtaking", "true");
    MPI_Comm_split(WORLD, 0, other, &c[n++]);
    MPI_Comm_split(WORLD, rank, 0, &c[n++]);
    MPI_Intercomm_create(c[1], 0, WORLD, other, 5, &c[n++]);
    MPI_Intercomm_merge(c[2], other, &c[n++]);
    MPI_Comm_dup(c[2], &c[n++]);
    MPI_Comm_dup_with_info(WORLD, info, &c[n++]);
    MPI_Comm_idup(c[0], &c[n++], &r), MPI_Wait(&r, IGNORE);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &c[n++]);
    MPI_Comm_create(WORLD, group, &c[n++]);
    MPI_Comm_create_group(WORLD, group, 3, &c[n++]);
    MPI_Cart_create(WORLD, 1, &two, &one, 0, &c[n++]);
    MPI_Cart_sub(c[10], &one, &c[n++]);
    MPI_Graph_create(WORLD, 2, (int[]){1, 2}, (int[]){1, 0}, 0, &c[n++]);
    MPI_Dist_graph_create(WORLD, 1, &rank, &one, &other, &one, MPI_INFO_NULL, 0, &c[n++]);
    MPI_Dist_graph_create_adjacent(WORLD, 1, &other, &one, 1, &other, &one, MPI_INFO_NULL, 0, &c[n++]);
    MPI_Comm_dup(MPI_COMM_SELF, &c[n++]);
#if MPI_VERSION >= 4
    MPI_Comm_idup_with_info(WORLD, info, &c[n++], &r), MPI_Wait(&r, IGNORE);
    MPI_Comm_create_from_group(group, "tour", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &c[n++]);
#endif
    MPI_Comm_set_info(c[8], info);
    collectives(c[0], 1, rank == 0);
    collectives(c[4], rank ? 0 : MPI_ROOT, rank == 0);
    MPI_Neighbor_allgather(a, 1, MPI_INT, b, 1, MPI_INT, c[14]);
    MPI_Ineighbor_alltoall(a, 1, MPI_INT, b, 1, MPI_INT, c[14], &r), MPI_Wait(&r, IGNORE);
    MPI_Ineighbor_allgather(a, 1, MPI_INT, b, 1, MPI_INT, c[14], &r), MPI_Wait(&r, IGNORE);
    for (int i = 0; i < n; i++) {
        int me, size;
        MPI_Comm_rank(c[i], &me), MPI_Comm_size(c[i], &size);
        MPI_Sendrecv(a + i, 1, MPI_INT, (me + 1) % size, 0, b, 1, MPI_INT, MPI_ANY_SOURCE, 0, c[i], IGNORE);
        MPI_Comm_free(&c[i]);
    }
    MPI_Info_free(&info), MPI_Group_free(&group);
}

static void window_and_file(const char *path) {
    MPI_Win window;
    MPI_File file;
    int *base;
    MPI_Win_allocate(64, 4, MPI_INFO_NULL, WORLD, &base, &window);
    MPI_Win_fence(0, window), MPI_Put(&rank, 1, MPI_INT, other, 0, 1, MPI_INT, window), MPI_Win_fence(0, window);
    assert(*base == other);
    MPI_Win_free(&window);
    MPI_File_open(WORLD, path, MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, rank * 16, a, 4, MPI_INT, IGNORE);
    MPI_File_close(&file);
}

/* The library refuses these sends without reading their buffers, and the recorder must survive them too. */
static void unreadable(void) {
    char *pages = mmap(NULL, 3 * 65536, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + 65536, 65536, PROT_NONE);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    assert(MPI_Send(pages, 3 * 65536, MPI_BYTE, 9, 0, WORLD) != MPI_SUCCESS);
    assert(MPI_Send(pages + 65536, 8, MPI_BYTE, 9, 0, WORLD) != MPI_SUCCESS);
    assert(MPI_Send(WILD, 8, MPI_BYTE, 9, 0, WORLD) != MPI_SUCCESS);
    assert(MPI_Send(a, -1, MPI_INT, other, 0, WORLD) != MPI_SUCCESS);
    assert(MPI_Send(a, 1, MPI_DATATYPE_NULL, other, 0, WORLD) != MPI_SUCCESS);
    assert(MPI_Send(a, 1, MPI_INT, other, 0, MPI_COMM_NULL) != MPI_SUCCESS);
}

static void *converse(void *argument) {
    int tag = (char *)argument - (char *)a, in, done;
    for (int i = 0; i < 100; i++) {
        MPI_Request r[2];
        MPI_Irecv(&in, 1, MPI_INT, other, tag, WORLD, &r[0]), MPI_Isend(&i, 1, MPI_INT, other, tag, WORLD, &r[1]);
        for (done = 0; !done; sched_yield()) MPI_Testall(2, r, &done, (MPI_Status[2]){0});
        assert(in == i);
    }
    return NULL;
}

static void threads(void) {
    pthread_t ids[3];
    for (int i = 0; i < 3; i++) pthread_create(&ids[i], NULL, converse, (char *)a + i);
    for (int i = 0; i < 3; i++) pthread_join(ids[i], NULL);
}

static int at_finalize(MPI_Comm self, int key, void *comm, void *extra) {
    (void)self, (void)key, (void)extra;
    MPI_Sendrecv(a, 1, MPI_INT, other, 0, b, 1, MPI_INT, other, 0, *(MPI_Comm *)comm, IGNORE);
    return MPI_Comm_free(comm);
}

int main(int argc, char **argv) {
    static MPI_Comm private;
    int granted, key;
    MPI_Init_thread(&argc, &argv, strcmp(argv[1], "threads") ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE, &granted);
    MPI_Comm_rank(WORLD, &rank);
    other = 1 - rank;
    for (int i = 0; i < 1 << 14; i++) a[i] = i * 7919 + rank;
    if (!strcmp(argv[1], "threads")) {
        threads();
    } else if (!strcmp(argv[1], "unreadable")) {
        unreadable();
    } else {
        MPI_Comm_dup(WORLD, &private);
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, at_finalize, &key, NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, key, &private);
        modes(), probes(), shared_handles(), types(), communicators(), window_and_file(argv[1]);
    }
    return MPI_Finalize();
}
