/* The datatype calls. Included once for each width of count. */

#ifndef LARGE_COUNTS
static void put_new_type(struct call *c, struct type *t, MPI_Datatype handle, bool committed) {
    define_type(measure(t), handle);
    bind_type(handle, (struct type_handle){.type = t, .constructed = true, .committed = committed});
    put(c->draft, F_DATATYPE, t->id);
}

static void enter_constructor(struct call *c, const char *name) {
    describe(c, CALL_Type_create);
    name_call(c, name);
    put(c->draft, F_DATATYPE, NULL_ID);
    enter(c);
}

static void enter_type_call(struct call *c, int name, int id) {
    describe(c, name);
    put(c->draft, F_DATATYPE, id);
    enter(c);
}

/* The arguments are read only once the library has accepted them. */
#define TYPE_CONSTRUCTOR(name, parameters, arguments, layout) \
    WRAP(name, (SPREAD parameters, MPI_Datatype *made), (SPREAD arguments, made)) { \
        enter_constructor(c, TEXT(name)); \
        if (returned(c, real(SPREAD arguments, made))) put_new_type(c, layout, *made, false); \
        return leave(c); \
    }

static struct type *resized_type(struct type *old, int64_t lb, int64_t extent) {
    struct type *t = repeated_type("resized", 1, old);
    put(&definition, F_NUMBER, lb), put(&definition, F_NUMBER, extent);
    return t;
}

WRAP(Type_dup, (MPI_Datatype old, MPI_Datatype *made), (old, made)) {
    enter_constructor(c, "Type_dup");
    if (returned(c, real(old, made))) {
        const struct type_handle *h = adopt_type(old, NULL);
        put_new_type(c, repeated_type("dup", 1, h->type), *made, h->committed);
    }
    return leave(c);
}

static struct type_handle *find_type_in(const MPI_Datatype *variable) {
    lock();
    struct type_handle *h = find_type(variable ? *variable : MPI_DATATYPE_NULL);
    unlock();
    return h;
}

WRAP(Type_commit, (MPI_Datatype *type), (type)) {
    struct type_handle *h = find_type_in(type);
    if (!h) return real(type);
    enter_type_call(c, CALL_Type_commit, type_id(h->type));
    if (returned(c, real(type))) h->committed = true;
    return leave(c);
}

/* The handle is given up before the call, since another thread may get it as soon as the library has it back. */
WRAP(Type_free, (MPI_Datatype *type), (type)) {
    struct type_handle *h = find_type_in(type);
    if (!h) return real(type);
    lock();
    struct type *t = retain_type(h->type);
    bool quietly = t && !h->predefined && (h->copies || !h->constructed);
    if (h->copies) h->copies--;
    else h->constructed = false;
    if (!h->copies && !h->constructed && !h->predefined) bind_type(*type, (struct type_handle){0});
    if (quietly) release_type(t);
    unlock();
    if (quietly) return real(type);
    c->sides[SEND_SIDE].type = t, c->runs_callbacks = true;
    enter_type_call(c, CALL_Type_free, type_id(t));
    return leave_with(c, real(type));
}

/* Calls that hand out types which the program did not construct. */

static void take_copy(MPI_Datatype handle, struct type *layout) {
    struct type_handle *h = adopt_type(handle, layout);
    h->copies += !h->predefined;
}

static void take_contents(MPI_Datatype handle, const MPI_Datatype *olds) {
    lock();
    struct type *t = valid_type(handle), *old = t->old;
    while (old && old->id == NULL_ID) old = old->old; /* past the dimensions of an array */
    for (int64_t i = 0; t->olds && i < t->blocks; i++) take_copy(olds[i], t->olds[i]);
    if (old) take_copy(olds[0], old);
    unlock();
}

#define TYPE_GETTER(name, parameters, arguments, take) \
    WRAP(name, parameters, arguments) { \
        int rc = real arguments; \
        (void)c; \
        if (rc == MPI_SUCCESS) lock(), take, unlock(); \
        return rc; \
    }

TYPE_GETTER(Type_create_f90_integer, (int range, MPI_Datatype *made), (range, made), valid_type(*made))
TYPE_GETTER(Type_create_f90_real, (int digits, int range, MPI_Datatype *made), (digits, range, made), valid_type(*made))
TYPE_GETTER(Type_create_f90_complex, (int digits, int range, MPI_Datatype *made), (digits, range, made), valid_type(*made))
TYPE_GETTER(File_get_view, (MPI_File file, MPI_Offset *start, MPI_Datatype *unit, MPI_Datatype *view, char *format), (file, start, unit, view, format),
            (take_copy(*unit, NULL), take_copy(*view, NULL)))

WRAP(Type_get_contents, (MPI_Datatype type, int most_ints, int most_addresses, int most_types, int ints[], MPI_Aint addresses[], MPI_Datatype types[]),
     (type, most_ints, most_addresses, most_types, ints, addresses, types)) {
    int rc = ((void)c, real(type, most_ints, most_addresses, most_types, ints, addresses, types));
    if (rc == MPI_SUCCESS && most_types > 0) take_contents(type, types);
    return rc;
}

#ifdef MPICH /* MPI-1's names, which Open MPI passes on to their successors */
TYPE_CONSTRUCTOR(Type_hvector, (int count, int length, MPI_Aint stride, MPI_Datatype old), (count, length, stride, old),
                 strided_type("hvector", count, length, stride, true, valid_type(old)))
TYPE_CONSTRUCTOR(Type_hindexed, (int count, int lengths[], MPI_Aint offsets[], MPI_Datatype old), (count, lengths, offsets, old),
                 indexed_type("hindexed", count, LIST(lengths), 0, LIST(offsets), true, valid_type(old)))
TYPE_CONSTRUCTOR(Type_struct, (int count, int lengths[], MPI_Aint offsets[], MPI_Datatype olds[]), (count, lengths, offsets, olds),
                 struct_type(count, LIST(lengths), LIST(offsets), olds))
#endif

#else
WRAP(Type_get_contents_c,
     (MPI_Datatype type, MPI_Count most_ints, MPI_Count most_addresses, MPI_Count most_counts, MPI_Count most_types, int ints[], MPI_Aint addresses[],
      MPI_Count counts[], MPI_Datatype types[]),
     (type, most_ints, most_addresses, most_counts, most_types, ints, addresses, counts, types)) {
    int rc = ((void)c, real(type, most_ints, most_addresses, most_counts, most_types, ints, addresses, counts, types));
    if (rc == MPI_SUCCESS && most_types > 0) take_contents(type, types);
    return rc;
}
#endif

TYPE_CONSTRUCTOR(SIZED(Type_contiguous), (COUNT count, MPI_Datatype old), (count, old), repeated_type("contiguous", count, valid_type(old)))

TYPE_CONSTRUCTOR(SIZED(Type_vector), (COUNT count, COUNT length, COUNT stride, MPI_Datatype old), (count, length, stride, old),
                 strided_type("vector", count, length, stride, false, valid_type(old)))

TYPE_CONSTRUCTOR(SIZED(Type_create_hvector), (COUNT count, COUNT length, BYTES stride, MPI_Datatype old), (count, length, stride, old),
                 strided_type("hvector", count, length, stride, true, valid_type(old)))

TYPE_CONSTRUCTOR(SIZED(Type_indexed), (COUNT count, const COUNT lengths[], const COUNT offsets[], MPI_Datatype old), (count, lengths, offsets, old),
                 indexed_type("indexed", count, LIST(lengths), 0, LIST(offsets), false, valid_type(old)))

TYPE_CONSTRUCTOR(SIZED(Type_create_hindexed), (COUNT count, const COUNT lengths[], const BYTES offsets[], MPI_Datatype old), (count, lengths, offsets, old),
                 indexed_type("hindexed", count, LIST(lengths), 0, LIST(offsets), true, valid_type(old)))

TYPE_CONSTRUCTOR(SIZED(Type_create_indexed_block), (COUNT count, COUNT length, const COUNT offsets[], MPI_Datatype old), (count, length, offsets, old),
                 indexed_type("indexed_block", count, NO_LIST, length, LIST(offsets), false, valid_type(old)))

TYPE_CONSTRUCTOR(SIZED(Type_create_hindexed_block), (COUNT count, COUNT length, const BYTES offsets[], MPI_Datatype old), (count, length, offsets, old),
                 indexed_type("hindexed_block", count, NO_LIST, length, LIST(offsets), true, valid_type(old)))

TYPE_CONSTRUCTOR(SIZED(Type_create_struct), (COUNT count, const COUNT lengths[], const BYTES offsets[], const MPI_Datatype olds[]),
                 (count, lengths, offsets, olds), struct_type(count, LIST(lengths), LIST(offsets), olds))

TYPE_CONSTRUCTOR(SIZED(Type_create_subarray), (int dims, const COUNT sizes[], const COUNT subsizes[], const COUNT starts[], int order, MPI_Datatype old),
                 (dims, sizes, subsizes, starts, order, old), subarray_type(dims, LIST(sizes), LIST(subsizes), LIST(starts), order, valid_type(old)))

TYPE_CONSTRUCTOR(SIZED(Type_create_darray),
                 (int size, int rank, int dims, const COUNT sizes[], const int distribs[], const int dargs[], const int grid[], int order, MPI_Datatype old),
                 (size, rank, dims, sizes, distribs, dargs, grid, order, old),
                 darray_type(size, rank, dims, LIST(sizes), distribs, dargs, grid, order, valid_type(old)))

TYPE_CONSTRUCTOR(SIZED(Type_create_resized), (MPI_Datatype old, BYTES lb, BYTES extent), (old, lb, extent), resized_type(valid_type(old), lb, extent))
