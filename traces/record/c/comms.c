/* Communicators. A new one is recorded with its members as world ranks; the merge tells which are the same. */

struct comm {
    int id; /* NULL_ID once it has been freed */
    int rank, size, peers;
    bool inter, overtaking, spans_jobs;
    uint64_t identity, children; /* what its members all call it; how many constructors it has been given to */
    unsigned generation; /* how often its handle has been given out */
    struct origins *origins; /* of a window */
    struct watch *buffers;   /* of a window's or a file's operations that have no request */
    struct watch *exposed;   /* a window's own memory */
    int locks;               /* how many a rerun holds on it */
};

static struct table comms;
static struct pool comm_ids;

static MPI_Group world_group; /* set while a session is open, which may outlive MPI_COMM_WORLD */

/* The processes that this one knows the ranks of in the trace: its world, which begins at `first`, and then its parents and children. */
static struct {
    MPI_Group group; /* unset while it is the world's */
    int first, in_world, *others;
} known;

static void bind_in(struct table *table, uintptr_t key, struct comm value) {
    struct comm *comm = table_get(table, key);
    if (!comm) table_set(table, key, comm = zeroed(1, sizeof *comm));
    value.generation = comm->generation + 1, value.origins = comm->origins, value.buffers = value.exposed = NULL;
    *comm = value;
}

static void bind_comm(MPI_Comm handle, struct comm value) { bind_in(&comms, KEY(handle), value); }

/* adopt_comm takes a communicator that an unmodelled call made. */
APART static void adopt_comm(MPI_Comm handle) {
    if (handle != MPI_COMM_NULL) bind_comm(handle, (struct comm){.id = UNKNOWN_ID});
}

static void start_comms(int rank, int size) {
    bind_comm(MPI_COMM_NULL, (struct comm){.id = NULL_ID});
    bind_comm(MPI_COMM_WORLD, (struct comm){.id = take_number(&comm_ids), .rank = rank, .size = size, .peers = size});
    bind_comm(MPI_COMM_SELF, (struct comm){.id = take_number(&comm_ids), .size = 1, .peers = 1, .identity = 1});
}

static void find_comm(struct call *c, MPI_Comm handle) {
    static struct comm stranger = {.id = NULL_ID};
    c->comm = table_get(&comms, KEY(handle)), c->comm_handle = handle;
    if ((c->strange_comm = !c->comm)) c->comm = &stranger;
    c->degrees[SEND_SIDE] = c->degrees[RECV_SIDE] = c->comm->peers;
}

static void put_comm(struct call *c) {
    if (c->comm->id) put(c->draft, F_COMM, c->comm->id);
}

static void describe_on(struct call *c, int name, MPI_Comm handle) { describe(c, name), find_comm(c, handle), put_comm(c); }

static uint64_t mix(uint64_t a, uint64_t b) {
    uint64_t h = (a + 1) * UINT64_C(0x9e3779b97f4a7c15) + b;
    h = (h ^ h >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    h = (h ^ h >> 27) * UINT64_C(0x94d049bb133111eb);
    return h ^ h >> 31;
}

/* ranks_in_trace frees the group. It sets size to 0 if that has a process which the trace does not. */
static int *ranks_in_trace(MPI_Group group, int *size) {
    MPI_Group all = known.group ? known.group : world_group, own = all;
    MPI(Group_size)(group, size);
    int *members = zeroed(2 * (size_t)*size + 1, sizeof *members), *ranks = members + *size;
    for (int i = 0; i < *size; i++) ranks[i] = i;
    if (!all) MPI(Comm_group)(MPI_COMM_WORLD, &own);
    MPI(Group_translate_ranks)(group, *size, ranks, own, members);
    if (!all) MPI(Group_free)(&own);
    MPI(Group_free)(&group);
    for (int i = 0; i < *size; i++) {
        if (members[i] == MPI_UNDEFINED) *size = 0;
        else members[i] = members[i] < known.in_world ? known.first + members[i] : known.others[members[i] - known.in_world];
    }
    return members;
}

static int put_members(struct draft *d, enum field key, MPI_Group group, struct comm *comm) {
    int size = 0, *members = ranks_in_trace(group, &size);
    for (int i = 0; i < size; i++) {
        put(d, key, members[i]), comm->identity += mix(i, members[i]);
        comm->spans_jobs |= members[i] < known.first || members[i] >= known.first + known.in_world;
    }
    free(members);
    return size;
}

static struct comm ask_about(struct draft *d, MPI_Comm handle) {
    struct comm comm = {0};
    MPI_Group group;
    int inter = 0;
    MPI(Comm_test_inter)(handle, &inter);
    MPI(Comm_rank)(handle, &comm.rank);
    MPI(Comm_group)(handle, &group);
    comm.peers = comm.size = put_members(d, F_MEMBER, group, &comm);
    if ((comm.inter = inter)) {
        MPI(Comm_remote_group)(handle, &group);
        comm.peers = put_members(d, F_REMOTE_MEMBER, group, &comm);
    }
    return comm;
}

static bool allows_overtaking(MPI_Info info) {
    char value[16] = "";
    int found = 0;
    if (info != MPI_INFO_NULL) MPI(Info_get)(info, "mpi_assert_allow_overtaking", sizeof value - 1, value, &found);
    return found && !strstr(value, "false") && strcmp(value, "0");
}

/* Constructors are collective, so all members count them alike: by parent or, where not all of a parent take part, by group and tag. */
static uint64_t identify_comm(const struct call *c, uint64_t members) {
    static struct table counts;
    if (!is_over_new_comm(c->name)) return mix(c->comm->identity, c->comm->children);
    uint64_t kind = c->name == CALL_Comm_create_group ? mix(mix(c->comm->identity, c->envelopes[0][1]), members) : members;
    uintptr_t count = KEY(table_get(&counts, kind)) + 1;
    table_set(&counts, kind, (void *)count);
    return mix(kind, count);
}

/* A duplicate is not asked about, since one from MPI_Comm_idup may not be used yet. It may inherit hints. */
static void put_new_comm(struct call *c, const MPI_Comm *handle, MPI_Info info, bool duplicate) {
    if (!is_over_new_comm(c->name)) c->comm->children++;
    if (c->rc != MPI_SUCCESS || *handle == MPI_COMM_NULL) return;
    struct comm comm = duplicate ? *c->comm : ask_about(c->draft, *handle);
    /* Where groups of different jobs meet, one side may not know the other's ranks. */
    bool is_doubtful = comm.spans_jobs && is_over_new_comm(c->name) && c->name != CALL_Comm_create_group && !c->joins_jobs;
    comm.id = comm.size && comm.peers && (!c->comm || c->comm->id >= 0) && !is_doubtful ? take_number(&comm_ids) : UNKNOWN_ID;
    comm.overtaking = (c->comm && c->comm->overtaking) || allows_overtaking(info);
    comm.identity = identify_comm(c, comm.identity), comm.children = 0;
    bind_comm(*handle, comm);
    put(c->draft, F_NEW_COMM, comm.id);
    put(c->draft, F_IDENTITY, comm.identity);
    if (comm.overtaking) put(c->draft, F_OVERTAKING, 1);
}

static void forget_comm(struct comm *comm) {
    if (comm->id > 1) return_number(&comm_ids, comm->id);
    comm->id = NULL_ID;
}
