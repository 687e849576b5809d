/* A rerun's locks and atomics take turns, through two files in the folder.
 *
 * Those of the plan go in the order of their tickets: the size of one file counts the tickets that have been used.
 * The rest wait until all of those are, and then go as they come. A library may put a lock off until its first
 * access, so the recorder holds a like lock on bytes of the other file. The calls' times then show their order. */

static struct {
    int64_t planned, used;
    int counter, locks;
    bool on;
} turns;

static void start_turns(void) {
    const char *planned = getenv("RNDV_TURNS");
    if (!planned) return;
    turns.planned = atoll(planned);
    turns.counter = open_in_dir(O_WRONLY | O_CREAT | O_APPEND, "turn", 0), turns.locks = open_in_dir(O_RDWR | O_CREAT, "turn", 1);
    turns.on = turns.counter >= 0 && turns.locks >= 0;
}

/* MPI_ANY_SOURCE stands for every target. */
static void want_turn(struct call *c, enum turn turn, int target, MPI_Win win) {
    if (turn != TURN_UNLOCK) follow(c, 0);
    if (turns.on) c->turn = turn, c->turn_target = target, c->turn_win = win;
}

static bool is_atomic_turn(const struct call *c) { return c->turn == TURN_ATOMIC || c->turn == TURN_ARMCI_ATOMIC; }

/* All atomics share the first byte. A window has a byte for each target. */
static bool set_lock(const struct call *c, short type) {
    enum { TARGETS = 1 << 22 };
    struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_len = 1};
    if (!is_atomic_turn(c)) {
        bool all = c->turn_target == MPI_ANY_SOURCE;
        if (c->turn == TURN_ARMCI_LOCK || (c->turn_target < 0 && !all)) return true;
        range.l_start = ((c->comm->identity >> 25) + 1) * TARGETS + (all ? 0 : c->turn_target), range.l_len = all ? TARGETS : 1;
    }
    return !fcntl(turns.locks, F_SETLK, &range) || (errno != EACCES && errno != EAGAIN);
}

static bool has_come(int64_t ticket) {
    struct stat file;
    if (turns.used < ticket && !fstat(turns.counter, &file)) turns.used = file.st_size;
    return turns.used >= ticket;
}

APART static void take_turn(struct call *c) {
    if (c->turn == TURN_UNLOCK) return;
    const struct pin *pin = pin_at(c, 0);
    int64_t ticket = pin ? pin->source : c->step ? 0 : turns.planned, next_look = 0;
    int program_errno = errno;
    while (!has_come(ticket) || !set_lock(c, c->turn == TURN_SHARED ? F_RDLCK : F_WRLCK)) {
        drive_library();
        if (!stalled(&next_look)) continue;
        if (!has_come(ticket)) release(c), turns.used = INT64_MAX;
        break;
    }
    errno = program_errno;
}

/* end_turn returns the time at which the call is to have ended. */
APART static int64_t end_turn(struct call *c, int rc) {
    int program_errno = errno;
    bool locks = c->turn == TURN_SHARED || c->turn == TURN_EXCLUSIVE;
    if (rc == MPI_SUCCESS && c->turn_target != MPI_PROC_NULL) {
        if (locks || c->turn == TURN_UNLOCK) __atomic_add_fetch(&c->comm->locks, locks ? 1 : -1, __ATOMIC_RELAXED);
        if (c->turn == TURN_ATOMIC && c->comm->locks > 0) MPI(Win_flush)(c->turn_target, c->turn_win);
    }
    int64_t end = now();
    if (!locks || rc != MPI_SUCCESS) set_lock(c, F_UNLCK);
    if (pin_at(c, 0) && write(turns.counter, "", 1) != 1) turns.on = false;
    errno = program_errno;
    return end;
}
