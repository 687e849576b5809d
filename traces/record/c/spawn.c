/* Spawned processes take the next free ranks of the trace. No message can tell them which, since they may not be
 * recorded, so the folder does: the root of a spawn leaves an offer there, which its children read before
 * MPI_Init lets the spawn return. Only one offer stands at a time. */

struct offer {
    int first, count; /* the children's ranks */
    int parents;      /* how many ranks follow */
    int ranks[];
};

static bool folder_has(const char *prefix) {
    char path[PATH_MAX + 64];
    return !access(path_in_dir(path, prefix, 0), F_OK);
}

static void remove_from_folder(const char *prefix, int number) {
    char path[PATH_MAX + 64];
    unlink(path_in_dir(path, prefix, number));
}

static bool write_and_close(int fd, const void *bytes, size_t size) {
    bool whole = fd >= 0 && write(fd, bytes, size) == (ssize_t)size;
    return fd >= 0 && !close(fd) && whole;
}

/* read_offer returns NULL if there is no whole one. The caller frees it. */
static struct offer *read_offer(const char *prefix, int number) {
    struct stat file;
    int fd = open_in_dir(O_RDONLY, prefix, number);
    if (fd < 0) return NULL;
    size_t size = fstat(fd, &file) ? 0 : file.st_size;
    struct offer *o = zeroed(1, size + sizeof *o);
    if (read(fd, o, size) != (ssize_t)size || size != sizeof *o + o->parents * sizeof(int)) free(o), o = NULL;
    close(fd);
    return o;
}

/* learn_processes adds those of an inter-communicator's other side, whose ranks in the trace are listed or count on from first. */
static void learn_processes(MPI_Comm comm, int first, const int *ranks) {
    MPI_Group before = known.group, remote;
    int old_size, size;
    if (!before) MPI(Comm_group)(MPI_COMM_WORLD, &before);
    MPI(Comm_remote_group)(comm, &remote), MPI(Group_union)(before, remote, &known.group);
    MPI(Group_size)(before, &old_size), MPI(Group_size)(known.group, &size);
    MPI(Group_free)(&before), MPI(Group_free)(&remote);
    known.others = resize(known.others, size - known.in_world, sizeof *known.others);
    for (int i = 0; i < size - old_size; i++) known.others[old_size - known.in_world + i] = ranks ? ranks[i] : first + i;
}

/* The parents. */

struct spawn {
    int key;    /* names the file in which the root tells the other parents */
    int first;  /* negative unless this is a root that has made an offer */
};

static int take_turn_to_spawn(void) {
    for (int64_t end = now() + INT64_C(20000000000); now() < end && !folder_has("unrecorded"); usleep(1000)) {
        int fd = open_in_dir(O_WRONLY | O_CREAT | O_EXCL, "offer", 0);
        if (fd >= 0 || errno != EEXIST) return fd;
    }
    return -1;
}

static void set_total(int ranks) {
    write_and_close(open_in_dir(O_WRONLY | O_CREAT, "total", 0), &(struct offer){.first = ranks}, sizeof(struct offer));
}

static struct spawn make_offer(struct call *c, MPI_Comm comm, int root, int programs, const int *counts) {
    struct spawn s = {.first = -1};
    MPI_Group group;
    int size = 0, program_errno = errno, *parents = NULL;
    lock();
    if (c->comm->id >= 0 && !c->comm->inter && !journal.half) MPI(Comm_group)(comm, &group), parents = ranks_in_trace(group, &size);
    if (size) s.key = mix(mix(c->comm->identity, c->comm->children++), parents[0]) >> 33 | 1;
    unlock();
    if (c->comm->rank == root && readable(counts, programs, sizeof *counts)) {
        int fd = size ? take_turn_to_spawn() : -1;
        struct offer *total = read_offer("total", 0), *o = zeroed(1, sizeof *o + size * sizeof(int));
        *o = (struct offer){total ? total->first : known.in_world, 0, size};
        for (int i = 0; i < programs; i++) o->count += counts[i] > 0 && counts[i] < 1 << 20 ? counts[i] : 0;
        if (size) memcpy(o->ranks, parents, size * sizeof(int));
        if (write_and_close(fd, o, sizeof *o + size * sizeof(int))) {
            set_total((s.first = o->first) + o->count);
            write_and_close(open_in_dir(O_WRONLY | O_CREAT | O_TRUNC, "spawn", s.key), o, sizeof *o + size * sizeof(int));
        } else {
            note_unrecorded("spawned processes are not recorded"); /* which also withdraws any other root's offer */
        }
        free(total), free(o);
    }
    free(parents), errno = program_errno;
    return s;
}

static int leave_spawn(struct call *c, int rc, struct spawn s, const MPI_Comm *made) {
    int program_errno = errno;
    if (s.first >= 0 && rc != MPI_SUCCESS) set_total(s.first);
    if (s.first >= 0) remove_from_folder("offer", 0);
    struct offer *o = s.key ? read_offer("spawn", s.key) : NULL;
    if (returned(c, rc) && o && *made != MPI_COMM_NULL) learn_processes(*made, o->first, NULL), c->joins_jobs = true;
    put_new_comm(c, made, MPI_INFO_NULL, false);
    free(o), errno = program_errno;
    return leave(c);
}

/* The children. */

static struct offer *offered; /* as it stood before MPI_Init */

static bool takes_offer(MPI_Comm parent, int ranks) {
    int parents = 0;
    MPI(Comm_remote_size)(parent, &parents);
    return offered && parents == offered->parents && ranks <= offered->count;
}

/* A child's part in the spawn follows its MPI_Init. */
static void meet_parents(void *caller, void *frame) {
    struct call c;
    MPI_Comm parent = MPI_COMM_NULL;
    if (!known.first || !begin(&c, caller, frame, false)) return;
    MPI(Comm_get_parent)(&parent);
    describe_on(&c, CALL_Comm_spawn, MPI_COMM_WORLD), name_call(&c, "Comm_get_parent");
    enter(&c);
    returned(&c, MPI_SUCCESS);
    learn_processes(parent, 0, offered->ranks), c.joins_jobs = true;
    put_new_comm(&c, &parent, MPI_INFO_NULL, false);
    finish(&c, leave(&c));
}
