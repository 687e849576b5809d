/* Buffers and the variables and heap blocks that they lie in. A line that must be found says as what, and under which
 * builds if not under all; every other line is legal. No mistake here harms the run. */
#include <complex.h>
#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define CASE __attribute__((noinline)) static void
#define W MPI_COMM_WORLD
#define NOBODY 0, MPI_COMM_SELF
#define SHARE_FLOATS(buffer) MPI_Bcast(buffer, 1, MPI_FLOAT, 0, W)
#define IGNORE MPI_STATUS_IGNORE

static int me;
static MPI_Request request;
static void *volatile escaped;

struct particle {
    int id;
    double position[3];
    char kind;
};

static MPI_Datatype particle_type(MPI_Aint position_at, MPI_Datatype coordinate, MPI_Aint extent) {
    MPI_Datatype plain, made;
    MPI_Type_create_struct(3, (int[]){1, 3, 1}, (MPI_Aint[]){0, position_at, offsetof(struct particle, kind)}, (MPI_Datatype[]){MPI_INT, coordinate, MPI_CHAR}, &plain);
    MPI_Type_create_resized(plain, 0, extent, &made);
    MPI_Type_commit(&made), MPI_Type_free(&plain);
    return made;
}

/* Types. */

static long totals[6];

CASE variables(void) {
    double values[4] = {0};
    int count = 0;
    unsigned mask = 0;
    MPI_Bcast(values, 4, MPI_FLOAT, 0, W); /* error buffer-type: values double[4] */
    MPI_Bcast(&values[1], 1, MPI_LONG, 0, W); /* error buffer-type: values */
    MPI_Allreduce(MPI_IN_PLACE, totals, 6, MPI_INT, MPI_SUM, W); /* error buffer-type: totals long */
    MPI_Bcast(&count, 1, MPI_FLOAT, 0, W); /* error buffer-type: count */
    MPI_Bcast(&mask, 1, MPI_INT, 0, W); /* warning buffer-type: mask */
    MPI_Bcast(values, 8, MPI_FLOAT, 0, W); /* warning buffer-type: values */
    MPI_Bcast(values, 4, MPI_CHAR, 0, W); /* warning buffer-type: values */
    MPI_Bcast(values, 4, MPI_DOUBLE, 0, W);
    MPI_Bcast(values, sizeof values, MPI_BYTE, 0, W);
    MPI_Bcast(values, sizeof values, MPI_CHAR, 0, W);
    MPI_Bcast(values, 2, MPI_C_DOUBLE_COMPLEX, 0, W);
    MPI_Bcast(totals, 6, MPI_INT64_T, 0, W);
    MPI_Bcast(values, 0, MPI_INT, 0, W);
    MPI_Send(values, 400, MPI_INT, MPI_PROC_NULL, 0, W);
}

CASE share(void *buffer, int count, MPI_Datatype type) {
    MPI_Bcast(buffer, count, type, 0, W); /* error buffer-type: from_above */
    escaped = buffer;
}

CASE share_any(double *buffer, int count, MPI_Datatype type) {
    MPI_Bcast(buffer, count, type, 0, W);
    escaped = buffer;
}

CASE pointers(void) {
    double *heap = calloc(8, sizeof *heap), from_above[5] = {0};
    struct { float *cells; } grid = {calloc(4, sizeof(float))}, *handle = &grid;
    MPI_Bcast(heap + 1, 4, MPI_INT, 0, W); /* warning buffer-type: heap+1 double */
    MPI_Bcast(&handle->cells[1], 1, /* warning buffer-type: handle->cells */
              MPI_INT, 0, W);
    share(from_above, 5, MPI_INT);
    MPI_Bcast((int *)heap, 4, MPI_INT, 0, W);
    SHARE_FLOATS(grid.cells), MPI_Bcast(heap, 1, MPI_DOUBLE, 0, W);
    share_any(heap, 4, MPI_INT);
    free(heap), free(grid.cells);
}

CASE structs(void) {
    struct particle all[3] = {{0}}, *some = all;
    MPI_Datatype right = particle_type(8, MPI_DOUBLE, sizeof *all), packed = particle_type(4, MPI_DOUBLE, sizeof *all);
    MPI_Datatype narrow = particle_type(8, MPI_FLOAT, sizeof *all), short_step = particle_type(8, MPI_DOUBLE, 36);
    MPI_Bcast(all, 3, right, 0, W);
    MPI_Bcast(some, 3, right, 0, W);
    MPI_Bcast(&all[1].id, 1, right, 0, W);
    MPI_Bcast(all[2].position, 3, MPI_DOUBLE, 0, W);
    MPI_Bcast(all, 3, packed, 0, W); /* error buffer-type: padding */
    MPI_Bcast(all, 3, narrow, 0, W); /* error buffer-type: position */
    MPI_Bcast(all, 3, short_step, 0, W); /* error buffer-type: padding */
    MPI_Bcast(all, sizeof all / 8, MPI_DOUBLE, 0, W); /* warning buffer-type: id */
    MPI_Type_free(&right), MPI_Type_free(&packed), MPI_Type_free(&narrow), MPI_Type_free(&short_step);
}

static max_align_t arena[64];
static double work[64];

CASE legal_overlays(void) {
    _Alignas(8) char bytes[32] = {0};
    union { double real; int words[2]; } either = {0};
    double complex wave[2] = {0};
    struct { double value; int index; } best = {me, me};
    struct { double x, y, z; } point = {0};
    struct { unsigned low : 3, high : 29; int rest; } flags = {0};
    enum { RED } color = RED;
    bool done = false;
    size_t size = 0;
    float *cut = (float *)(work + 8);
    void *raw = arena;
    MPI_Bcast(bytes, 4, MPI_DOUBLE, 0, W);
    MPI_Bcast(&either, 2, MPI_INT, 0, W);
    MPI_Bcast(wave, 4, MPI_DOUBLE, 0, W);
    MPI_Allreduce(MPI_IN_PLACE, &best, 1, MPI_DOUBLE_INT, MPI_MAXLOC, W);
    MPI_Bcast(&point.x, 3, MPI_DOUBLE, 0, W);
    MPI_Bcast(&flags, 2, MPI_INT, 0, W);
    MPI_Bcast(&color, 1, MPI_INT, 0, W);
    MPI_Bcast(&done, 1, MPI_C_BOOL, 0, W);
    MPI_Bcast(&size, 1, MPI_UNSIGNED_LONG, 0, W);
    MPI_Bcast(cut, 4, MPI_FLOAT, 0, W);
    MPI_Bcast((int *)work, 10, MPI_INT, 0, W);
    MPI_Bcast(raw, 10, MPI_INT, 0, W);
}

/* An optimizer gives the two one place, and may make one call of the two. */
CASE shared_slot(int which) {
    if (which) {
        float low[4] = {0};
        MPI_Bcast(low, 4, MPI_FLOAT, NOBODY);
    } else {
        int high[4] = {0};
        MPI_Bcast(high, 4, MPI_INT, NOBODY);
    }
}

CASE merged_calls(int which, double *reals, int *integers) {
    if (which) MPI_Bcast(reals, 1, MPI_DOUBLE, NOBODY);
    else MPI_Bcast(integers, 1, MPI_INT, NOBODY);
    escaped = reals;
}

CASE several_variables(void) {
    float a = 0, b = 0;
    int n = 0;
    MPI_Aint at[3];
    MPI_Datatype absolute, relative, types[] = {MPI_FLOAT, MPI_FLOAT, MPI_INT};
    MPI_Get_address(&a, at), MPI_Get_address(&b, at + 1), MPI_Get_address(&n, at + 2);
    MPI_Type_create_struct(3, (int[]){1, 1, 1}, at, types, &absolute), MPI_Type_commit(&absolute);
    MPI_Type_create_struct(3, (int[]){1, 1, 1}, (MPI_Aint[]){0, at[1] - at[0], at[2] - at[0]}, types, &relative), MPI_Type_commit(&relative);
    MPI_Bcast(MPI_BOTTOM, 1, absolute, 0, W);
    MPI_Bcast(&a, 1, relative, 0, W);
    MPI_Type_free(&absolute), MPI_Type_free(&relative);
}

/* Sizes. malloc rounds a request up to 24 bytes, so the bytes past these small blocks are nobody's. */

CASE sizes(void) {
    static int table[4];
    int few[2] = {0}, enough[64] = {0}, *block = calloc(3, sizeof(int)), *grown = realloc(malloc(4), 16), *given;
    struct { int all[1], mine; } pair = {{0}, me};
    MPI_Alloc_mem(16, MPI_INFO_NULL, &given);
    if (me == 0) {
        MPI_Send(table + 2, 3, MPI_INT, 1, 0, W); /* error buffer-size: table */
        MPI_Send(enough, 2, MPI_INT, 1, 1, W);
        MPI_Send(enough, 4, MPI_INT, 1, 2, W);
        MPI_Send(given, 5, MPI_INT, 1, 3, W); /* error buffer-size: 16 */
    } else {
        MPI_Recv(enough, 64, MPI_INT, 0, 0, W, IGNORE);
        MPI_Recv(few, 3, MPI_INT, 0, 1, W, IGNORE); /* -O0 warning buffer-size: few */
        MPI_Recv(block, 4, MPI_INT, 0, 2, W, IGNORE); /* error buffer-size: 12 */
        MPI_Recv(enough, 64, MPI_INT, 0, 3, W, IGNORE);
    }
    MPI_Allgather(enough, 2, MPI_INT, grown, 2, MPI_INT, W);
    MPI_Allgather(enough, 2, MPI_INT, block, 2, MPI_INT, W); /* error buffer-size: allocated at objects.c */
    MPI_Allgatherv(enough, 1, MPI_INT, grown, (int[]){1, 1}, (int[]){0, 4}, MPI_INT, W); /* error buffer-size: 16 */
    MPI_Reduce_scatter_block(block, enough, 2, MPI_INT, MPI_SUM, W); /* error buffer-size: 12 */
    MPI_Gather(&pair.mine, 1, MPI_INT, pair.all, 1, MPI_INT, 0, W); /* error buffer-size: member all */
    free(block), free(grown), MPI_Free_mem(given);
}

CASE windows(void) {
    static int cells[4];
    int *block = calloc(3, sizeof(int));
    double value = 0;
    MPI_Win typed, sized;
    MPI_Win_create(cells, sizeof cells, sizeof *cells, MPI_INFO_NULL, W, &typed);
    MPI_Win_create(block, 16, 4, MPI_INFO_NULL, W, &sized); /* warning buffer-size: 12 */
    MPI_Win_fence(0, typed), MPI_Win_fence(0, sized);
    MPI_Put(&value, 1, MPI_DOUBLE, !me, 0, 1, MPI_DOUBLE, typed); /* error buffer-type: cells */
    MPI_Put(&me, 1, MPI_INT, !me, 2, 1, MPI_INT, typed);
    MPI_Put(&me, 1, MPI_INT, !me, 2, 1, MPI_INT, sized);
    MPI_Put(&me, 1, MPI_INT, !me, 3, 1, MPI_INT, sized); /* error buffer-size: beyond */
    MPI_Win_fence(0, typed), MPI_Win_fence(0, sized);
    free(block); /* warning buffer-freed: window */
    MPI_Win_free(&typed), MPI_Win_free(&sized);
}

/* Lives. */

CASE post_from_stack(void) {
    int local[2] = {0};
    MPI_Isend(local, 2, MPI_INT, !me, 0, W, &request); /* error buffer-freed: scope */
}

CASE post_from_caller(int *buffer) { MPI_Isend(buffer, 2, MPI_INT, !me, 0, W, &request), escaped = buffer; }

CASE complete(void) {
    int got[2];
    MPI_Recv(got, 2, MPI_INT, !me, 0, W, IGNORE), MPI_Wait(&request, IGNORE);
}

CASE lives(void) {
    int own[2] = {0}, *block = calloc(2, sizeof(int));
    post_from_stack(), complete();
    post_from_caller(own), complete();
    {
        int inner[2] = {0};
        MPI_Isend(inner, 2, MPI_INT, !me, 0, W, &request); /* -O0 error buffer-freed: inner */
    }
    complete();
    for (int i = 0; i < 2; i++) {
        int each[2] = {0};
        MPI_Isend(each, 2, MPI_INT, !me, 0, W, &request), complete();
    }
    MPI_Irecv(block, 2, MPI_INT, !me, 0, W, &request);
    free(block); /* error buffer-freed: 8 bytes */
    MPI_Send(own, 2, MPI_INT, !me, 0, W), MPI_Wait(&request, IGNORE);

    MPI_Send_init(block = calloc(2, sizeof(int)), 2, MPI_INT, !me, 0, W, &request);
    MPI_Start(&request), complete();
    free(block), MPI_Request_free(&request);

    MPI_Send_init(block = calloc(2, sizeof(int)), 2, MPI_INT, !me, 0, W, &request);
    free(block); /* error buffer-freed: persistent */
    MPI_Start(&request), complete(), MPI_Request_free(&request);

    MPI_Isend(block = calloc(2, sizeof(int)), 2, MPI_INT, !me, 0, W, &request), complete(), free(block);

    escaped = block = calloc(20, sizeof(int)), free(block);
    MPI_Isend(escaped, 2, MPI_INT, !me, 0, W, &request), complete(); /* error buffer-freed: freed at objects.c */
}

/* Of many blocks from one place only some are noted, and a later one must not be taken for an earlier. */
CASE churn(void) {
    for (int i = 1; i < 400; i++) {
        int count = 1 + i % 5, *block = calloc(count, sizeof(int));
        if (i % 100 == 0) MPI_Bcast(block, count, MPI_INT, 0, W);
        free(escaped = block);
    }
}

int main(int argc, char **argv) {
    int *early = calloc(3, sizeof(int));
    MPI_Init(&argc, &argv), MPI_Comm_rank(W, &me);
    MPI_Bcast(early, 4, MPI_INT, 0, W); /* error buffer-size: 12 */
    variables(), pointers(), structs(), legal_overlays(), several_variables();
    shared_slot(me), merged_calls(me, work, early);
    sizes(), windows(), lives(), churn();
    return MPI_Finalize();
}
