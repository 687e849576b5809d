/* A relaxed rerun is the most lenient library that the standard allows: a standard send never waits for its
 * receive (3.4), and a collective only for the ranks whose data it needs (6.1). Some legal orders take one. */

struct copy {
    struct copy *next;
    MPI_Request request;
    char bytes[];
};

static struct {
    MPI_Comm comm; /* a duplicate of the world, for the collectives' messages */
    bool has_comm;
    struct copy *first, *last; /* the sends under way */
    pthread_mutex_t mutex;
} relaxed = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static void start_relaxed(bool is_whole_job) {
    plan.relaxed = getenv("RNDV_RELAXED");
    relaxed.has_comm = plan.relaxed && is_whole_job && MPI(Comm_dup)(MPI_COMM_WORLD, &relaxed.comm) == MPI_SUCCESS;
}

static void keep_copy(struct copy *latest) {
    pthread_mutex_lock(&relaxed.mutex);
    for (int done = true; relaxed.first && done;) {
        struct copy *oldest = relaxed.first;
        MPI(Test)(&oldest->request, &done, MPI_STATUS_IGNORE);
        if (done) relaxed.first = oldest->next, free(oldest);
    }
    *(relaxed.first ? &relaxed.last->next : &relaxed.first) = latest, relaxed.last = latest;
    pthread_mutex_unlock(&relaxed.mutex);
}

/* The library has until MPI_Finalize returns to deliver what is left. */
static void end_relaxed(void) {
    for (struct copy *k = relaxed.first; k; k = k->next) MPI(Request_free)(&k->request);
    if (relaxed.has_comm) MPI(Comm_free)(&relaxed.comm);
    relaxed.first = NULL, relaxed.has_comm = false;
}

static struct copy *pack(const void *buffer, int count, MPI_Datatype type, MPI_Comm comm, int *size) {
    int room = *size = 0;
    MPI(Pack_size)(count, type, comm, &room);
    struct copy *k = zeroed(1, sizeof *k + room);
    MPI(Pack)(buffer, count, type, k->bytes, room, size, comm);
    return k;
}

static bool is_packable(const struct call *c) { return c->sides[SEND_SIDE].count > 0 && capacity(&c->sides[SEND_SIDE]) < INT_MAX / 2; }
static bool relaxes_send(const struct call *c) { return plan.relaxed && is_packable(c); }

static int relaxed_Send(const void *buffer, int count, MPI_Datatype type, int dest, int tag, MPI_Comm comm) {
    int size;
    struct copy *k = pack(buffer, count, type, comm, &size);
    int rc = MPI(Isend)(k->bytes, size, MPI_PACKED, dest, tag, comm, &k->request);
    return rc == MPI_SUCCESS ? keep_copy(k) : free(k), rc;
}

static int relaxed_Isend(const void *buffer, int count, MPI_Datatype type, int dest, int tag, MPI_Comm comm, MPI_Request *request) {
    int rc = relaxed_Send(buffer, count, type, dest, tag, comm);
    return rc == MPI_SUCCESS ? MPI(Isend)(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, comm, request) : rc;
}

/* The collectives. Every rank must decide alike whether one is relaxed, so that rests on what all of them pass alike. */

static bool relaxes_collective(const struct call *c, int64_t count, MPI_Datatype type) {
    int size = 0;
    if (!relaxed.has_comm || c->comm->id < 0 || c->comm->inter || c->comm->spans_jobs || known.group) return false;
    return MPI(Type_size)(type, &size) == MPI_SUCCESS && count >= 0 && count < INT_MAX && count * size < INT_MAX / 2;
}

struct block {
    int count;
    MPI_Datatype type;
    MPI_Comm comm;
    const struct comm *members;
};

static struct block block_of(int count, MPI_Datatype type, MPI_Comm comm) { return (struct block){count, type, comm, self.call->comm}; }
static int tag_of(const struct block *b) { return b->members->identity % 32768; }

static int in_world(const struct block *b, int rank) {
    MPI_Group members, world;
    int found = MPI_PROC_NULL;
    MPI(Comm_group)(b->comm, &members), MPI(Comm_group)(relaxed.comm, &world);
    MPI(Group_translate_ranks)(members, 1, &rank, world, &found);
    MPI(Group_free)(&members), MPI(Group_free)(&world);
    return found;
}

static void give(const struct block *b, const void *buffer, int rank) {
    if (b->count && rank < b->members->size) relaxed_Send(buffer, b->count, b->type, in_world(b, rank), tag_of(b), relaxed.comm);
}

static void take(const struct block *b, void *buffer, int rank) {
    if (b->count) MPI(Recv)(buffer, b->count, b->type, in_world(b, rank), tag_of(b), relaxed.comm, MPI_STATUS_IGNORE);
}

static void copy_block(const struct block *b, const void *from, void *to) {
    int size, at = 0;
    struct copy *k = pack(from, b->count, b->type, b->comm, &size);
    MPI(Unpack)(k->bytes, size, &at, to, b->count, b->type, b->comm);
    free(k);
}

/* new_block returns a buffer for a block, and in `memory` what to free. */
static void *new_block(const struct block *b, void **memory) {
    MPI_Aint lb, extent, true_lb, true_extent;
    MPI(Type_get_extent)(b->type, &lb, &extent), MPI(Type_get_true_extent)(b->type, &true_lb, &true_extent);
    *memory = zeroed(1, true_extent + b->count * labs(extent) + 1);
    return (char *)*memory - true_lb - (extent < 0 ? b->count * extent : 0);
}

static int relaxed_Bcast(void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm) {
    struct block b = block_of(count, type, comm);
    if (b.members->rank != root) take(&b, buffer, root);
    for (int rank = 0; b.members->rank == root && rank < b.members->size; rank++)
        if (rank != root) give(&b, buffer, rank);
    return MPI_SUCCESS;
}

static int relaxed_Reduce(const void *send, void *result, int count, MPI_Datatype type, MPI_Op op, int root, MPI_Comm comm) {
    struct block b = block_of(count, type, comm);
    give(&b, send == MPI_IN_PLACE ? result : send, root);
    if (b.members->rank != root) return MPI_SUCCESS;
    void *memory, *operand = new_block(&b, &memory);
    take(&b, result, b.members->size - 1);
    for (int rank = b.members->size - 2; rank >= 0; rank--) take(&b, operand, rank), MPI(Reduce_local)(operand, result, count, type, op);
    return free(memory), MPI_SUCCESS;
}

static int scan_in_a_row(const struct block *b, const void *send, void *result, MPI_Op op, bool is_exclusive) {
    void *memory[2], *before = new_block(b, &memory[0]), *through = new_block(b, &memory[1]);
    int me = b->members->rank;
    copy_block(b, send == MPI_IN_PLACE ? result : send, through);
    if (me) take(b, before, me - 1), MPI(Reduce_local)(before, through, b->count, b->type, op);
    give(b, through, me + 1);
    if (me || !is_exclusive) copy_block(b, is_exclusive ? before : through, result);
    return free(memory[0]), free(memory[1]), MPI_SUCCESS;
}

static int relaxed_Scan(const void *send, void *result, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
    struct block b = block_of(count, type, comm);
    return scan_in_a_row(&b, send, result, op, false);
}

static int relaxed_Exscan(const void *send, void *result, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
    struct block b = block_of(count, type, comm);
    return scan_in_a_row(&b, send, result, op, true);
}
