/* Datatypes: the layouts that the constructors' arguments give, and the handles that name them. */

/* A type is a row of blocks, each some items of an older type. Where a list is
 * missing, every block has `length` items of `old`, and they lie `stride` apart. */
struct type {
    int id; /* NULL_ID for a dimension of an array type, which has no definition */
    int references;
    bool dense;  /* its bytes are one run, from `start` */
    bool opaque; /* its layout is not known */
    int64_t size, extent, start, true_lb, true_extent;
    int64_t blocks, length, offset, stride;
    int64_t *lengths, *offsets;
    struct type *old, **olds;
};

struct type_handle {
    struct type *type;     /* NULL once it has been freed, and for a predefined type until its first use */
    const char *predefined;
    int copies;            /* handed out by calls that are no constructors, and freed as quietly */
    bool constructed, committed;
};

static struct table type_handles;
static struct pool type_ids;

static struct type *retain_type(struct type *t) {
    if (t) t->references++;
    return t;
}

static void free_type(struct type *t);

static inline void release_type(struct type *t) {
    if (t && !--t->references) free_type(t);
}

APART static void free_type(struct type *t) {
    for (int64_t i = 0; t->olds && i < t->blocks; i++) release_type(t->olds[i]);
    release_type(t->old);
    if (t->id >= 0) return_number(&type_ids, t->id);
    free(t->lengths), free(t->offsets), free(t->olds), free(t);
}

static int type_id(const struct type *t) { return t ? t->id : NULL_ID; }

/* Wrong programs pass wild numbers, so addresses wrap rather than overflow. */
static inline int64_t scaled(int64_t base, int64_t n, int64_t step) { return (uint64_t)base + (uint64_t)n * step; }

static inline int64_t length_at(const struct type *t, int64_t i) { return t->lengths ? t->lengths[i] : t->length; }
static inline int64_t offset_at(const struct type *t, int64_t i) { return t->offsets ? t->offsets[i] : scaled(t->offset, i, t->stride); }
static inline struct type *old_at(const struct type *t, int64_t i) { return t->olds ? t->olds[i] : t->old; }
static inline bool is_run(const struct type *t, int64_t count) { return t->dense && (count == 1 || t->extent == t->size); }

static struct type *new_type(int64_t blocks, int64_t length, int64_t stride, struct type *old) {
    struct type *t = zeroed(1, sizeof *t);
    *t = (struct type){.id = NULL_ID, .references = 1, .blocks = blocks, .length = length, .stride = stride, .old = retain_type(old)};
    return t;
}

static struct type *new_run(int64_t size) {
    struct type *t = new_type(0, 0, 0, NULL);
    t->dense = true, t->size = t->extent = size;
    return t;
}

/* measure finds the size of a type whose blocks are set, and whether they join into one run. */
static struct type *measure(struct type *t) {
    bool regular = !t->lengths && !t->offsets && !t->olds;
    t->dense = true;
    for (int64_t i = 0; i < (regular && t->blocks > 2 ? 2 : t->blocks); i++) {
        const struct type *old = old_at(t, i);
        int64_t bytes = scaled(0, length_at(t, i), old->size), start = scaled(offset_at(t, i), 1, old->start);
        if (!bytes) continue;
        if (!t->size) t->start = start;
        t->dense &= is_run(old, length_at(t, i)) && start == scaled(t->start, 1, t->size);
        t->opaque |= old->opaque;
        t->size = scaled(t->size, 1, bytes);
    }
    if (regular && t->blocks > 2) t->size = scaled(0, t->blocks, t->size / 2);
    return t;
}

/* define_type ends the definition that has been drafted. Items step by the library's extent, right or wrong. */
static struct type *define_type(struct type *t, MPI_Datatype handle) {
    MPI_Count size = 0;
    MPI_Aint lb = 0, extent = 0, true_lb = 0, true_extent = 0;
    MPI(Type_size_x)(handle, &size);
    MPI(Type_get_extent)(handle, &lb, &extent);
    MPI(Type_get_true_extent)(handle, &true_lb, &true_extent);
    int64_t bounds[] = {size, lb, extent, true_lb, true_extent};
    for (int i = 0; i < 5; i++) put(&definition, F_BOUND, bounds[i]);
    put(&definition, F_SLOT, t->id = take_number(&type_ids));
    append_definition(R_TYPE);
    t->extent = extent, t->true_lb = true_lb, t->true_extent = true_extent;
    return t;
}

APART static struct type *define_leaf(const char *name, MPI_Datatype handle) {
    MPI_Count size = 0;
    MPI(Type_size_x)(handle, &size);
    struct type *t = new_run(size);
    if (!strcmp(name, "short_int")) { /* the one predefined type with a gap inside */
        struct type *half = t;
        half->size = half->extent = sizeof(short);
        t = new_type(2, 0, sizeof(int), half);
        t->lengths = zeroed(2, sizeof *t->lengths);
        t->lengths[0] = 1, t->lengths[1] = sizeof(int) / sizeof(short);
        release_type(half);
        measure(t);
    }
    put_text(&definition, F_NAME, name);
    return define_type(t, handle);
}

static struct type_handle *bind_type(MPI_Datatype handle, struct type_handle value) {
    struct type_handle *h = table_get(&type_handles, KEY(handle));
    if (!h) table_set(&type_handles, KEY(handle), h = zeroed(1, sizeof *h));
    release_type(h->type);
    *h = value;
    return h;
}

static void predefine(MPI_Datatype handle, const char *name) {
    if (handle && !table_get(&type_handles, KEY(handle))) bind_type(handle, (struct type_handle){.predefined = name, .committed = true});
}

static void start_types(void) {
    bind_type(MPI_DATATYPE_NULL, (struct type_handle){0});
#include "predefined.h" /* written by build.go: predefine(MPI_INT, "int"), and so on */
}

/* find_type returns NULL for a handle never seen. Only the library can tell if that is garbage. */
static struct type_handle *find_type(MPI_Datatype handle) {
    struct type_handle *h = table_get(&type_handles, KEY(handle));
    if (h && h->predefined && !h->type) h->type = define_leaf(h->predefined, handle);
    return h;
}

/* adopt_type takes a handle that is valid, though no constructor was seen to make it. */
static struct type_handle *adopt_type(MPI_Datatype handle, struct type *layout) {
    struct type_handle *h = find_type(handle);
    if (h && h->type) return h;
    if (!retain_type(layout)) {
        layout = define_leaf("opaque", handle);
        layout->opaque = layout->true_lb != 0 || layout->extent != layout->size || layout->size > 32;
    }
    return bind_type(handle, (struct type_handle){.type = layout, .committed = true});
}

/* valid_type is for a handle that the library has just accepted. */
APART static struct type *valid_type(MPI_Datatype handle) { return adopt_type(handle, NULL)->type; }

/* Drafting a constructor's arguments, in MPI's order. */

static void put_list(struct list list, int64_t count) {
    put(&definition, F_OPEN_LIST, 0);
    for (int64_t i = 0; i < count; i++) put(&definition, F_NUMBER, item(list, i));
    put(&definition, F_CLOSE_LIST, 0);
}

static int64_t *copy_list(struct list list, int64_t count, int64_t unit) {
    int64_t *copy = zeroed(count, sizeof *copy);
    for (int64_t i = 0; i < count; i++) copy[i] = scaled(0, item(list, i), unit);
    put_list(list, count);
    return copy;
}

static struct type *strided_type(const char *name, int64_t count, int64_t length, int64_t stride, bool in_bytes, struct type *old) {
    put_text(&definition, F_NAME, name);
    put(&definition, F_NUMBER, count), put(&definition, F_NUMBER, length), put(&definition, F_NUMBER, stride);
    put(&definition, F_OLD_TYPE, old->id);
    return new_type(count, length, scaled(0, stride, in_bytes ? 1 : old->extent), old);
}

/* Without `lengths`, every block has `length` items. */
static struct type *indexed_type(const char *name, int64_t count, struct list lengths, int64_t length, struct list offsets, bool in_bytes, struct type *old) {
    struct type *t = new_type(count, length, 0, old);
    put_text(&definition, F_NAME, name);
    if (lengths.width) t->lengths = copy_list(lengths, count, 1);
    else put(&definition, F_NUMBER, length);
    t->offsets = copy_list(offsets, count, in_bytes ? 1 : old->extent);
    put(&definition, F_OLD_TYPE, old->id);
    return t;
}

static struct type *struct_type(int64_t count, struct list lengths, struct list offsets, const MPI_Datatype *olds) {
    struct type *t = new_type(count, 0, 0, NULL);
    t->olds = zeroed(count, sizeof *t->olds);
    for (int64_t i = 0; i < count; i++) /* a library may let an empty block have no type */
        t->olds[i] = retain_type(valid_type(olds[i] == MPI_DATATYPE_NULL ? MPI_BYTE : olds[i]));
    put_text(&definition, F_NAME, "struct");
    t->lengths = copy_list(lengths, count, 1);
    t->offsets = copy_list(offsets, count, 1);
    put(&definition, F_OPEN_LIST, 0);
    for (int64_t i = 0; i < count; i++) put(&definition, F_OLD_TYPE, t->olds[i]->id);
    put(&definition, F_CLOSE_LIST, 0);
    return t;
}

/* repeated_type is for contiguous, dup and resized, which differ only in their bounds. */
static struct type *repeated_type(const char *name, int64_t count, struct type *old) {
    put_text(&definition, F_NAME, name);
    if (!strcmp(name, "contiguous")) put(&definition, F_NUMBER, count);
    put(&definition, F_OLD_TYPE, old->id);
    return new_type(1, count, 0, old);
}

/* add_dimension wraps `inner` in a dimension of `size` items, of which it takes
 * `length` at `first` and again at every `period`. It takes over the caller's reference. */
static struct type *add_dimension(struct type *inner, int64_t size, int64_t first, int64_t length, int64_t period) {
    int64_t blocks = first < size && period > 0 ? (size - first + period - 1) / period : 0;
    struct type *t = new_type(blocks, length, scaled(0, period, inner->extent), inner);
    t->offset = scaled(0, first, inner->extent), t->extent = scaled(0, size, inner->extent);
    int64_t last = size - first - (blocks - 1) * period;
    if (blocks && last < length) {
        t->lengths = zeroed(blocks, sizeof *t->lengths);
        for (int64_t i = 0; i < blocks; i++) t->lengths[i] = i < blocks - 1 ? length : last;
    }
    release_type(inner);
    return measure(t);
}

static struct type *finish_array(struct type *dimensions, int order, const struct type *old) {
    struct type *t = new_type(1, 1, 0, dimensions);
    release_type(dimensions);
    put_text(&definition, F_WORD, order == MPI_ORDER_C ? "c" : "fortran");
    put(&definition, F_OLD_TYPE, old->id);
    return t;
}

static struct type *subarray_type(int dims, struct list sizes, struct list subsizes, struct list starts, int order, struct type *old) {
    struct type *t = retain_type(old);
    for (int i = 0; i < dims; i++) {
        int d = order == MPI_ORDER_C ? dims - 1 - i : i;
        t = add_dimension(t, item(sizes, d), item(starts, d), item(subsizes, d), item(sizes, d));
    }
    put_text(&definition, F_NAME, "subarray");
    put_list(sizes, dims), put_list(subsizes, dims), put_list(starts, dims);
    return finish_array(t, order, old);
}

static struct type *darray_type(int size, int rank, int dims, struct list sizes, const int *distribs, const int *dargs, const int *grid, int order, struct type *old) {
    struct type *t = retain_type(old);
    for (int i = 0; i < dims; i++) {
        int d = order == MPI_ORDER_C ? dims - 1 - i : i, place = rank;
        for (int later = d + 1; later < dims; later++) place /= grid[later] > 0 ? grid[later] : 1; /* the grid is always row-major */
        int64_t n = item(sizes, d), ranks = grid[d] > 0 ? grid[d] : 1, length = dargs[d];
        if (distribs[d] == MPI_DISTRIBUTE_NONE) length = n;
        else if (length == MPI_DISTRIBUTE_DFLT_DARG) length = distribs[d] == MPI_DISTRIBUTE_BLOCK ? (n + ranks - 1) / ranks : 1;
        t = add_dimension(t, n, place % ranks * length, length, ranks * length);
        t->opaque |= distribs[d] == MPI_DISTRIBUTE_NONE && ranks > 1; /* libraries read this differently */
    }
    put_text(&definition, F_NAME, "darray");
    put(&definition, F_NUMBER, size), put(&definition, F_NUMBER, rank);
    put_list(sizes, dims);
    put(&definition, F_OPEN_LIST, 0);
    for (int d = 0; d < dims; d++)
        put_text(&definition, F_WORD, distribs[d] == MPI_DISTRIBUTE_NONE ? "none" : distribs[d] == MPI_DISTRIBUTE_BLOCK ? "block" : "cyclic");
    put(&definition, F_CLOSE_LIST, 0), put(&definition, F_OPEN_LIST, 0);
    for (int d = 0; d < dims; d++) {
        if (dargs[d] == MPI_DISTRIBUTE_DFLT_DARG || distribs[d] == MPI_DISTRIBUTE_NONE) put_text(&definition, F_WORD, "default");
        else put(&definition, F_NUMBER, dargs[d]);
    }
    put(&definition, F_CLOSE_LIST, 0);
    put_list(LIST(grid), dims);
    return finish_array(t, order, old);
}
