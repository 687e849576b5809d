/* A rerun: following an earlier trace call by call, and making the choices that it made. */

static struct {
    bool synchronous;        /* standard sends wait for their receives */
    bool relaxed;            /* see relaxed.c */
    const char *next, *end;  /* the steps still to come; next is NULL once the rank runs free */
    int64_t misses;          /* how many polls have failed since the last step */
    int64_t last_index, next_look;
    int64_t pause_at;        /* a search slows one step down, to see what of the output is a time; 0 for none */
} plan;

static void start_plan(int rank) {
    struct stat file;
    plan.synchronous = getenv("RNDV_NO_BUFFERING");
    char *pause = getenv("RNDV_PAUSE"); /* a rank and an index */
    if (pause && strtol(pause, &pause, 10) == rank) plan.pause_at = atoll(pause);
    int fd = open_in_dir(O_RDONLY, "plan", rank);
    if (fd < 0) return;
    const char *steps = fstat(fd, &file) ? MAP_FAILED : mmap(NULL, file.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (steps != MAP_FAILED) plan.next = steps, plan.end = steps + file.st_size;
    close(fd);
}

APART static void run_free(int why, int64_t index) {
    if (!plan.next) return;
    plan.next = NULL;
    journal.header->left_at = index;
    STORE(journal.header->left, why);
}

APART static bool is_step(const struct step *s, const struct call *c, int requests) {
    return s->call == c->name && s->requests == requests &&
           s->send_peer == c->envelopes[SEND_SIDE][0] && s->send_tag == c->envelopes[SEND_SIDE][1] &&
           s->recv_peer == c->envelopes[RECV_SIDE][0] && s->recv_tag == c->envelopes[RECV_SIDE][1];
}

/* stalled is asked while a call waits for the trace's choice. The launcher
 * sees all ranks, and makes a file when none of them can move. */
APART static bool stalled(int64_t *next_look) {
    enum { PATIENCE = 100 * 1000 * 1000 };
    int64_t time = now();
    sched_yield();
    if (!*next_look) *next_look = time + PATIENCE;
    if (time < *next_look) return false;
    *next_look = time + PATIENCE;
    int fd = open_in_dir(O_RDONLY, "stall", 0);
    return fd >= 0 && !close(fd);
}

APART static void pause_a_second(void) {
    for (int tenths = 0; tenths < 11; tenths++) usleep(100 * 1000), journal.header->progress = now();
    plan.pause_at = 0;
}

/* follow_plan gives a described call its step. It returns false for a poll that is to fail. Timing decides
 * how many polls a program makes, so one that the trace does not have fails too, until the job stalls on that. */
APART static bool follow_plan(struct call *c, int requests) {
    const struct step *s = (const struct step *)plan.next;
    if (plan.pause_at && plan.next != plan.end && s->index >= plan.pause_at) pause_a_second();
    if (plan.next == plan.end) {
        if (c->name != CALL_Finalize && !c->polls) run_free(LEFT_AT_END, plan.last_index);
    } else if (c->polls && plan.misses < s->misses) {
        plan.misses++, journal.header->progress = now();
        return false;
    } else if (s->call == NO_CALL) {
        run_free(LEFT_AT_END, s->index);
    } else if (is_step(s, c, requests)) {
        plan.next = (const char *)&s->pins[s->pin_count], plan.misses = 0, plan.last_index = s->index;
        c->step = s;
    } else if (c->polls && !stalled(&plan.next_look)) {
        return false;
    } else {
        run_free(LEFT_FOR_OTHER_CALL, s->index);
    }
    return true;
}

static inline bool follow(struct call *c, int requests) { return !plan.next || follow_plan(c, requests); }

static const struct pin *pin_at(const struct call *c, int index) {
    for (int64_t i = 0; c->step && i < c->step->pin_count; i++)
        if (c->step->pins[i].index == index) return &c->step->pins[i];
    return NULL;
}

/* A poll that is made to fail still lets the library make progress. */
static void drive_library(void) {
    int found;
    MPI(Iprobe)(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
}

APART static void release(struct call *c) {
    lock();
    run_free(LEFT_AT_STALL, c->step ? c->step->index : plan.last_index);
    unlock();
}

static bool has_message(int source, int tag, MPI_Comm comm) {
    int found = 0;
    return MPI(Iprobe)(source, tag, comm, &found, MPI_STATUS_IGNORE) != MPI_SUCCESS || found;
}

/* await_pinned waits for the message that the trace took, and narrows the envelope to it. If the job
 * stalls and the call has another outcome, it leaves the envelope as it is. */
static void await_pinned(struct call *c, int *source, int *tag, MPI_Comm comm) {
    const struct pin *pin = pin_at(c, 0);
    if (!pin) return;
    for (int64_t next_look = 0; !has_message(pin->source, pin->tag, comm);) {
        if (stalled(&next_look) && (c->polls || has_message(*source, *tag, comm))) {
            release(c);
            return;
        }
    }
    *source = pin->source, *tag = pin->tag;
}
