/* Windows and files, which a trace has as duplicates of their communicators; and groups and operators, which it only counts. */

static struct table windows, files, groups, operators;

static void describe_object(struct call *c, int name, struct table *table, uintptr_t key, bool is_null) {
    static struct comm null = {.id = NULL_ID};
    describe(c, name);
    if (!(c->comm = table_get(table, key))) c->comm = &null, c->strange_object = !is_null;
    put(c->draft, F_COMM, c->comm->id);
}

static void describe_win(struct call *c, int name, MPI_Win win) { describe_object(c, name, &windows, KEY(win), win == MPI_WIN_NULL); }
static void describe_file(struct call *c, int name, MPI_File file) { describe_object(c, name, &files, KEY(file), file == MPI_FILE_NULL); }

static void put_new_object(struct call *c, struct table *table, uintptr_t key) {
    struct comm made = *c->comm;
    made.id = made.id >= 0 ? take_number(&comm_ids) : UNKNOWN_ID;
    made.identity = identify_comm(c, 0), made.children = 0, made.overtaking = false;
    bind_in(table, key, made);
    put(c->draft, F_NEW_COMM, made.id), put(c->draft, F_IDENTITY, made.identity);
}

struct mode {
    int library, trace;
};

static void put_modes(struct call *c, int given, const struct mode *known) {
    int modes = 0;
    for (; known->trace; known++)
        if (given & known->library) modes |= known->trace, given &= ~known->library;
    put(c->draft, F_MODES, modes | (given ? MODE_other : 0));
}

static const struct mode assertions[] = {
    {MPI_MODE_NOCHECK, MODE_nocheck}, {MPI_MODE_NOSTORE, MODE_nostore}, {MPI_MODE_NOPUT, MODE_noput},
    {MPI_MODE_NOPRECEDE, MODE_noprecede}, {MPI_MODE_NOSUCCEED, MODE_nosucceed}, {0, 0},
};

static const struct mode access_modes[] = {
    {MPI_MODE_RDONLY, MODE_rdonly}, {MPI_MODE_RDWR, MODE_rdwr}, {MPI_MODE_WRONLY, MODE_wronly}, {MPI_MODE_CREATE, MODE_create},
    {MPI_MODE_EXCL, MODE_excl}, {MPI_MODE_DELETE_ON_CLOSE, MODE_delete_on_close}, {MPI_MODE_UNIQUE_OPEN, MODE_unique_open},
    {MPI_MODE_SEQUENTIAL, MODE_sequential}, {MPI_MODE_APPEND, MODE_append}, {0, 0},
};

static void put_type(struct call *c, enum field key, MPI_Datatype handle) {
    const struct type_handle *h = find_type(handle);
    put(c->draft, key, h ? type_id(h->type) : NULL_ID);
    if (h && h->type && !h->committed) put(c->draft, F_MODES, MODE_uncommitted);
}

static void put_path(struct call *c, const char *path) {
    if (readable(path, 1, 1)) put_text(c->draft, F_PATH, path);
}

/* Ranks that open one file separately may name it differently. */
static void put_real_path(struct call *c, const char *path) {
    char real[PATH_MAX];
    int program_errno = errno;
    if (realpath(path, real)) put_text(c->draft, F_PATH, real);
    errno = program_errno;
}

static void put_position(struct call *c, MPI_File file) {
    MPI_Offset offset = -1;
    if (c->comm->id >= 0 && MPI(File_get_position)(file, &offset) != MPI_SUCCESS) offset = -1;
    put(c->draft, F_DISP, offset);
}

/* A group that is null or freed is recorded as one with a rank outside the window. */
static void put_group(struct call *c, MPI_Group group, MPI_Win win) {
    MPI_Group whole;
    int size = 0;
    if (c->comm->id < 0 || group == MPI_GROUP_EMPTY) return;
    if (group == MPI_GROUP_NULL || MPI(Group_size)(group, &size) != MPI_SUCCESS) return put(c->draft, F_ITEM, -1);
    int *ranks = zeroed(2 * (size_t)size + 1, sizeof *ranks);
    for (int i = 0; i < size; i++) ranks[i] = i;
    MPI(Win_get_group)(win, &whole), MPI(Group_translate_ranks)(group, size, ranks, whole, ranks + size), MPI(Group_free)(&whole);
    for (int i = 0; i < size; i++) put(c->draft, F_ITEM, ranks[size + i] == MPI_UNDEFINED ? -1 : ranks[size + i]);
    free(ranks);
}

/* The origin buffers of a window's puts and accumulates that no call has completed yet. */
struct origins {
    int64_t issued;
    size_t count, room;
    struct origin {
        struct buffer buffer;
        int64_t number;
        uint32_t digest;
        int target;
    } *items;
};

static void note_access(struct call *c, int target, bool lacks_request) {
    if (c->comm->id < 0) return;
    struct origins *o = c->comm->origins = c->comm->origins ? c->comm->origins : zeroed(1, sizeof *o);
    const struct buffer *b = &c->sides[SEND_SIDE];
    if (lacks_request && target != MPI_PROC_NULL) watch_sides(&c->comm->buffers, c->sides, target);
    int64_t number = o->issued++, value = lacks_request && target != MPI_PROC_NULL && b->count > 0 ? digest(b, capacity(b), NULL) : -1;
    if (value < 0) return;
    if (o->count == o->room) o->items = resize(o->items, o->room = 2 * o->room + 16, sizeof *o->items);
    retain_type(b->type), o->items[o->count++] = (struct origin){*b, number, value, target};
}

/* MPI_ANY_SOURCE stands for every target. The digests are taken before the library can let the program go on. */
static void complete_origins(struct call *c, int target, bool judges) {
    struct origins *o = c->comm->origins;
    size_t kept = 0;
    for (size_t i = 0; o && i < o->count; i++) {
        struct origin *x = &o->items[i];
        if (target != MPI_ANY_SOURCE && x->target != target) {
            o->items[kept++] = *x;
            continue;
        }
        int64_t now = judges ? digest(&x->buffer, capacity(&x->buffer), NULL) : -1;
        if (now >= 0 && now != x->digest) put(c->draft, F_ITEM, x->number);
        release_type(x->buffer.type);
    }
    if (o) o->count = kept;
}

/* Only a program that is instrumented needs to say where it sees the other members' memory. */
static void put_segments(struct call *c, MPI_Win win, struct comm *made) {
    for (int rank = 0; rank < made->size && is_instrumented(); rank++) {
        MPI_Aint size = 0;
        int unit;
        void *base = NULL;
        MPI(Win_shared_query)(win, rank, &size, &unit, &base);
        put(c->draft, F_SEGMENT, KEY(base));
        if (made->exposed && made->exposed->high == KEY(base)) mark(made->exposed, false), made->exposed->high += size, mark(made->exposed, true);
        else watch_range(&made->exposed, KEY(base), KEY(base) + size, true, 0);
    }
}

static void watch_window(struct call *c, MPI_Win win, const void *base, int64_t size) {
    struct comm *made = table_get(&windows, KEY(win));
    int *model, found = 0;
    MPI(Win_get_attr)(win, MPI_WIN_MODEL, &model, &found);
    if (found && *model == MPI_WIN_SEPARATE) put(c->draft, F_SEPARATE, 1);
    if (made->id < 0) return;
    if (c->name == CALL_Win_allocate_shared) put_segments(c, win, made);
    else watch_range(&made->exposed, KEY(base), KEY(base) + size, true, 0);
}

/* leave_ending ends some of the watches of the call's window or file. */
static int leave_ending(struct call *c, int rc, struct watch **chain, intptr_t key) {
    if (returned(c, rc)) end_watches(chain, key);
    return leave(c);
}

static int leave_freeing(struct call *c, int rc, unsigned generation) {
    /* Another thread may have been given the handle since. */
    if (returned(c, rc) && c->comm->id >= 0 && c->comm->generation == generation) {
        complete_origins(c, MPI_ANY_SOURCE, false);
        end_watches(&c->comm->buffers, MPI_ANY_SOURCE), end_watches(&c->comm->exposed, MPI_ANY_SOURCE);
        if (c->comm->origins) c->comm->origins->issued = 0;
        forget_comm(c->comm);
    }
    return leave(c);
}

/* A library may give one handle for several equal groups. */
struct counted {
    int id, copies;
};

static struct pool counted_ids;

static void put_counted(struct call *c, struct table *table, uintptr_t key) {
    struct counted *k = table_get(table, key);
    if (!k) table_set(table, key, k = zeroed(1, sizeof *k)), k->id = take_number(&counted_ids);
    k->copies++;
    put(c->draft, F_VALUE, k->id);
}

/* The handle is given up before the call, since another thread may get it as soon as the library has it back. */
static void enter_uncounting(struct call *c, int name, struct table *table, uintptr_t key) {
    describe(c, name);
    struct counted *k = table_get(table, key);
    put(c->draft, F_VALUE, k ? k->id : NULL_ID);
    if (k && !--k->copies) table_remove(table, key), return_number(&counted_ids, k->id), free(k);
    enter(c);
}

WRAP(Group_free, (MPI_Group *group), (group)) {
    enter_uncounting(c, CALL_Group_free, &groups, KEY(group ? *group : MPI_GROUP_NULL));
    return leave_with(c, real(group));
}

WRAP(Op_free, (MPI_Op *op), (op)) {
    enter_uncounting(c, CALL_Op_free, &operators, KEY(op ? *op : MPI_OP_NULL));
    return leave_with(c, real(op));
}
