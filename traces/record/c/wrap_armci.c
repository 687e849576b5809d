/* ARMCI. Its libraries are static, so the linker sends each call here (--wrap), and the MPI calls
 * made beneath it are not recorded. The real functions are weak: a program need not have them.
 * The groups and armci_msg_* are left alone, and show as the MPI calls that they stand for. */

/* These are ARMCI-MPI's, which spares the recorder its header. */
struct armci_group {
    MPI_Comm comm;
    void *rest[8];
};

struct armci_vector {
    void **sources, **destinations;
    int bytes, count;
};

enum { MAX_LEVELS = 32, FETCH_AND_ADD_LONG = 1, SWAP = 2, SWAP_LONG = 3, DOUBLE_COMPLEX = 5 };

__attribute__((weak)) void ARMCI_Group_get_world(struct armci_group *group);

static MPI_Comm armci_world;
static int armci_depth; /* ARMCI_Init may be nested, and only the outermost does anything */

/* This wraps ARMCI_Name; armci.go reads the names from the lines that use it and its kin.
 * The description puts the arguments; then `after` may put results. Both have the call as `c`. */
#define ARMCI_WITH(type, name, parameters, arguments, description, after) \
    __attribute__((weak)) type __real_ARMCI_##name parameters; \
    type __wrap_ARMCI_##name parameters { \
        struct call call, *c = &call; \
        if (!begin(c, __builtin_return_address(0), __builtin_frame_address(0), false)) return __real_ARMCI_##name arguments; \
        description; \
        enter(c); \
        type rc = __real_ARMCI_##name arguments; \
        returned(c, MPI_SUCCESS); \
        after; \
        finish(c, leave(c)); \
        return rc; \
    }

/* A function that returns nothing is passed on as if it returned an int, which its caller ignores. */
#define ARMCI(name, parameters, arguments, description) ARMCI_WITH(int, name, parameters, arguments, description, )

static void describe_at(struct call *c, int name, int peer) {
    describe(c, name);
    put(c->draft, F_TARGET, peer);
}

/* Starting and ending. */

static void after_init(struct call *c, MPI_Comm comm) {
    struct armci_group world;
    if (comm != MPI_COMM_WORLD) return end_recording("ARMCI runs on a communicator other than MPI_COMM_WORLD");
    ARMCI_Group_get_world(&world);
    put_new_comm(c, &world.comm, MPI_INFO_NULL, true);
    armci_world = world.comm;
}

static void describe_init(struct call *c) {
    if (armci_depth++) describe(c, CALL_compute);
    else describe_on(c, CALL_armci_init, MPI_COMM_WORLD);
}

static void describe_finalize(struct call *c) {
    if (--armci_depth) describe(c, CALL_compute);
    else describe_on(c, CALL_armci_finalize, armci_world);
}

#define ARMCI_INIT(name, parameters, arguments, comm) \
    ARMCI_WITH(int, name, parameters, arguments, describe_init(c), if (armci_depth == 1) after_init(c, comm))

ARMCI_INIT(Init, (void), (), MPI_COMM_WORLD)
ARMCI_INIT(Init_args, (int *argc, char ***argv), (argc, argv), MPI_COMM_WORLD)
ARMCI_INIT(Init_thread, (int level), (level), MPI_COMM_WORLD)
ARMCI_INIT(Init_thread_comm, (int level, MPI_Comm comm), (level, comm), comm)
ARMCI(Finalize, (void), (), describe_finalize(c))

/* Memory and mutexes. */

static void describe_with(struct call *c, int name, MPI_Comm comm, enum field key, int64_t value) {
    describe_on(c, name, comm);
    put(c->draft, key, value);
}

static void put_base(struct call *c, void **bases) {
    int rank = 0;
    MPI(Comm_rank)(c->comm_handle, &rank);
    put(c->draft, F_LOCAL, KEY(bases[rank]));
}

#define ARMCI_MALLOC(name, parameters, arguments, comm) \
    ARMCI_WITH(int, name, parameters, arguments, describe_with(c, CALL_armci_malloc, comm, F_VALUE, size), put_base(c, bases))

ARMCI_MALLOC(Malloc, (void **bases, long size), (bases, size), armci_world)
ARMCI_MALLOC(Malloc_memdev, (void **bases, long size, const char *device), (bases, size, device), armci_world)
ARMCI_MALLOC(Malloc_group, (void **bases, long size, struct armci_group *group), (bases, size, group), group->comm)
ARMCI_MALLOC(Malloc_group_memdev, (void **bases, long size, struct armci_group *group, const char *device), (bases, size, group, device), group->comm)
ARMCI(Free, (void *base), (base), describe_with(c, CALL_armci_free, armci_world, F_LOCAL, KEY(base)))
ARMCI(Free_memdev, (void *base), (base), describe_with(c, CALL_armci_free, armci_world, F_LOCAL, KEY(base)))
ARMCI(Free_group, (void *base, struct armci_group *group), (base, group), describe_with(c, CALL_armci_free, group->comm, F_LOCAL, KEY(base)))
ARMCI(Create_mutexes, (int count), (count), describe_with(c, CALL_armci_create_mutexes, armci_world, F_VALUE, count))
ARMCI(Destroy_mutexes, (void), (), describe_on(c, CALL_armci_destroy_mutexes, armci_world))
ARMCI(Lock, (int mutex, int peer), (mutex, peer),
      (describe_at(c, CALL_armci_lock, peer), put(c->draft, F_VALUE, mutex), want_turn(c, TURN_ARMCI_LOCK, peer, MPI_WIN_NULL)))
ARMCI(Unlock, (int mutex, int peer), (mutex, peer), (describe_at(c, CALL_armci_unlock, peer), put(c->draft, F_VALUE, mutex)))

/* Handles, known by their address. One keeps the source of its last put or accumulate, to be read again at the wait. */

struct box {
    const char *address;
    int levels, counts[MAX_LEVELS + 1], strides[MAX_LEVELS];
};

struct armci_handle {
    int id;
    struct box source;
};

static struct table armci_handles;
static struct pool armci_handle_ids;

static void take_box(struct walk *w, const struct box *b, const char *at, int level) {
    if (level == 0) take_run(w, KEY(at), b->counts[0] > 0 ? b->counts[0] : 0);
    for (int64_t i = 0; level > 0 && i < b->counts[level]; i++) take_box(w, b, at + i * b->strides[level - 1], level - 1);
}

static int64_t digest_box(const struct box *b) {
    sigjmp_buf escape;
    if (journal.header->payload == PAYLOAD_NONE || !page_readable(KEY(b->address))) return -1;
    if (sigsetjmp(escape, 0)) return on_fault = NULL, -1;
    struct walk w = {INT64_MAX, UINT32_MAX, NULL};
    on_fault = &escape;
    take_box(&w, b, b->address, b->levels);
    on_fault = NULL;
    return (uint32_t)~w.crc;
}

static void put_handle(struct call *c, const void *address, const struct box *source) {
    struct armci_handle *h = address ? table_get(&armci_handles, KEY(address)) : NULL;
    if (address && !h) {
        table_set(&armci_handles, KEY(address), h = zeroed(1, sizeof *h));
        h->id = take_number(&armci_handle_ids);
    }
    put(c->draft, F_NEW_REQUEST, h ? h->id : NULL_ID);
    if (h) h->source.address = NULL;
    if (!h || !source) return;
    h->source = *source;
    put(c->draft, F_SIDE, SEND_SIDE), put_digest(c->draft, digest_box(source));
}

static void describe_wait(struct call *c, int name, const void *address) {
    const struct armci_handle *h = address ? table_get(&armci_handles, KEY(address)) : NULL;
    describe(c, name);
    put(c->draft, F_NEW_REQUEST, h ? h->id : UNKNOWN_ID);
}

static void end_handle(struct call *c, const void *address) {
    struct armci_handle *h = address ? table_get(&armci_handles, KEY(address)) : NULL;
    if (!h) return;
    if (h->source.address) put(c->draft, F_RESULT, 0), put_digest(c->draft, digest_box(&h->source));
    table_remove(&armci_handles, KEY(address)), return_number(&armci_handle_ids, h->id), free(h);
}

ARMCI_WITH(int, Wait, (void *handle), (handle), describe_wait(c, CALL_armci_wait, handle), end_handle(c, handle))
ARMCI_WITH(int, Test, (void *handle), (handle), describe_wait(c, CALL_armci_test, handle), if (rc) put(c->draft, F_NOT_YET, 1); else end_handle(c, handle))
ARMCI(WaitProc, (int peer), (peer), describe_at(c, CALL_armci_waitproc, peer))
ARMCI(WaitAll, (void), (), describe(c, CALL_armci_waitall))
ARMCI(Fence, (int peer), (peer), describe_at(c, CALL_armci_fence, peer))
ARMCI(AllFence, (void), (), describe(c, CALL_armci_allfence))
ARMCI(Barrier, (void), (), describe_on(c, CALL_armci_barrier, armci_world))

/* Transfers. */

struct transfer {
    int name, peer;
    const char *source, *destination;
    const int *source_strides, *destination_strides, *counts;
    int levels;
    const struct armci_vector *sets;
    int set_count, element;
    const void *scale, *handle, *flag;
    int value;
    bool by_value; /* the local side is no buffer of the program's */
};

static void put_ends(struct call *c, const struct transfer *t, const void *source, const void *destination) {
    bool gets = t->name == CALL_armci_get || t->name == CALL_armci_nbget;
    if (!t->by_value) put(c->draft, F_LOCAL, KEY(gets ? destination : source));
    put(c->draft, F_REMOTE, KEY(gets ? source : destination));
}

static void put_sets(struct call *c, const struct transfer *t) {
    put(c->draft, F_VECTOR, 1);
    if (!readable(t->sets, t->set_count, sizeof *t->sets)) return;
    for (const struct armci_vector *s = t->sets; s < t->sets + t->set_count; s++) {
        if (!readable(s->sources, s->count, sizeof(void *)) || !readable(s->destinations, s->count, sizeof(void *))) continue;
        for (int i = 0; i < s->count; i++) put(c->draft, F_REPEAT, s->bytes), put_ends(c, t, s->sources[i], s->destinations[i]);
    }
}

/* put_box reports whether the descriptor could be read. One that cannot is recorded with a count of -1. */
static bool put_box(struct call *c, const struct transfer *t, struct box *source) {
    bool gets = t->name == CALL_armci_get || t->name == CALL_armci_nbget;
    put_ends(c, t, t->source, t->destination);
    if (t->levels < 0 || t->levels > MAX_LEVELS || !readable(t->counts, t->levels + 1, sizeof(int)) ||
        (t->levels && (!readable(t->source_strides, t->levels, sizeof(int)) || !readable(t->destination_strides, t->levels, sizeof(int)))))
        return put(c->draft, F_REPEAT, -1), false;
    source->address = t->source, source->levels = t->levels;
    for (int i = 0; i <= t->levels; i++) put(c->draft, F_REPEAT, source->counts[i] = t->counts[i]);
    for (int i = 0; i < t->levels; i++) {
        put(c->draft, gets ? F_REMOTE_STRIDE : F_LOCAL_STRIDE, source->strides[i] = t->source_strides[i]);
        put(c->draft, gets ? F_LOCAL_STRIDE : F_REMOTE_STRIDE, t->destination_strides[i]);
    }
    return !gets && !t->by_value;
}

static void describe_transfer(struct call *c, struct transfer t) {
    static const int sizes[] = {4, 8, 4, 8, 8, 16};
    struct box source = {0};
    bool has_source = false;
    describe_at(c, t.name, t.peer);
    if (t.counts) has_source = put_box(c, &t, &source);
    else put_sets(c, &t);
    if (t.element >= 0 && t.element <= DOUBLE_COMPLEX && readable(t.scale, 1, sizes[t.element]))
        put(c->draft, F_ELEMENT, t.element), put_bytes(c->draft, F_SCALE, t.scale, sizes[t.element]);
    if (t.flag) put(c->draft, F_FLAG, KEY(t.flag)), put(c->draft, F_VALUE, t.value);
    if (takes_handle(t.name)) put_handle(c, t.handle, has_source ? &source : NULL);
}

#define DESCRIBE(call, ...) describe_transfer(c, (struct transfer){.name = CALL_armci_##call, .peer = peer, __VA_ARGS__})

/* Each layout is its parameters, their names, and their places in a struct transfer. */
#define RUN_P void *from, void *to, int bytes
#define RUN_A from, to, bytes
#define RUN_T .source = from, .destination = to, .counts = &bytes
#define BOX_P void *from, int *from_strides, void *to, int *to_strides, int *counts, int levels
#define BOX_A from, from_strides, to, to_strides, counts, levels
#define BOX_T .source = from, .source_strides = from_strides, .destination = to, .destination_strides = to_strides, .counts = counts, .levels = levels
#define SETS_P struct armci_vector *sets, int count
#define SETS_A sets, count
#define SETS_T .sets = sets, .set_count = count

/* These wrap ARMCI_Name and ARMCI_NbName. */
#define ARMCI_COPIES(name, call, L) \
    ARMCI(name, (L##_P, int peer), (L##_A, peer), DESCRIBE(call, L##_T)) \
    ARMCI(Nb##name, (L##_P, int peer, void *handle), (L##_A, peer, handle), DESCRIBE(nb##call, L##_T, .handle = handle))
#define ARMCI_SUMS(name, L) \
    ARMCI(name, (int type, void *scale, L##_P, int peer), (type, scale, L##_A, peer), DESCRIBE(acc, L##_T, .element = type, .scale = scale)) \
    ARMCI(Nb##name, (int type, void *scale, L##_P, int peer, void *handle), (type, scale, L##_A, peer, handle), \
          DESCRIBE(nbacc, L##_T, .element = type, .scale = scale, .handle = handle))
#define ARMCI_VALUES(name, type) \
    ARMCI(name, (type value, void *to, int peer), (value, to, peer), DESCRIBE(put, .destination = to, .counts = &(int){sizeof value}, .by_value = true)) \
    ARMCI(Nb##name, (type value, void *to, int peer, void *handle), (value, to, peer, handle), \
          DESCRIBE(nbput, .destination = to, .counts = &(int){sizeof value}, .by_value = true, .handle = handle))

#define ARMCI_GET_VALUE(name, type) \
    ARMCI_WITH(type, name, (void *from, int peer), (from, peer), DESCRIBE(get, .source = from, .counts = &(int){sizeof(type)}, .by_value = true), )

ARMCI_COPIES(Put, put, RUN)
ARMCI_COPIES(PutS, put, BOX)
ARMCI_COPIES(PutV, put, SETS)
ARMCI_COPIES(Get, get, RUN)
ARMCI_COPIES(GetS, get, BOX)
ARMCI_COPIES(GetV, get, SETS)
ARMCI_SUMS(Acc, RUN)
ARMCI_SUMS(AccS, BOX)
ARMCI_SUMS(AccV, SETS)
ARMCI_VALUES(PutValueInt, int)
ARMCI_VALUES(PutValueLong, long)
ARMCI_VALUES(PutValueFloat, float)
ARMCI_VALUES(PutValueDouble, double)
ARMCI_GET_VALUE(GetValueInt, int)
ARMCI_GET_VALUE(GetValueLong, long)
ARMCI_GET_VALUE(GetValueFloat, float)
ARMCI_GET_VALUE(GetValueDouble, double)
ARMCI(Put_flag, (RUN_P, int *flag, int value, int peer), (RUN_A, flag, value, peer), DESCRIBE(put, RUN_T, .flag = flag, .value = value))
ARMCI(PutS_flag, (BOX_P, int *flag, int value, int peer), (BOX_A, flag, value, peer), DESCRIBE(put, BOX_T, .flag = flag, .value = value))

/* Atomics. A swap takes its operand from where the old value goes. */

static bool is_long(int op) { return op == FETCH_AND_ADD_LONG || op == SWAP_LONG; }

static int64_t integer_at(const void *address, int op) {
    if (!readable(address, 1, is_long(op) ? sizeof(long) : sizeof(int))) return 0;
    return is_long(op) ? *(const long *)address : *(const int *)address;
}

static void describe_atomic(struct call *c, int op, const void *local, const void *remote, int value, int peer) {
    describe_at(c, op >= SWAP ? CALL_armci_swap : CALL_armci_fetch_add, peer);
    put(c->draft, F_REMOTE, KEY(remote)), put(c->draft, F_ELEMENT, is_long(op));
    put(c->draft, F_VALUE, op >= SWAP ? integer_at(local, op) : value);
    want_turn(c, TURN_ARMCI_ATOMIC, peer, MPI_WIN_NULL);
}

ARMCI_WITH(int, Rmw, (int op, void *local, void *remote, int value, int peer), (op, local, remote, value, peer),
           describe_atomic(c, op, local, remote, value, peer), put(c->draft, F_OLD, integer_at(local, op)))
