/* The life of one wrapped call.
 *
 *     describe(c, …)   takes the lock; the wrapper puts the arguments
 *     enter(c)         appends them and drops the lock; the wrapper calls the library
 *     returned(c, rc)  takes the lock; the wrapper puts the results
 *     leave(c)         appends them and drops the lock */

struct call {
    struct call *outer; /* the call whose callback made this one */
    struct thread *suspended; /* as the outer call left it */
    void *caller, *frame;
    struct draft *draft;
    int name, rc;
    bool polls, joins_jobs, edits_list;
    bool runs_callbacks; /* the library calls the program here, and does not call its own MPI_ names */
    int64_t start, end;
    struct comm *comm;
    int degrees[2];          /* how many blocks a collective's sides have */
    struct carried *carried; /* what a collective sends and receives */
    struct buffer sides[2];
    int envelopes[2][2]; /* each side's peer and tag, as the trace has them */
    const struct step *step;
    enum turn { NO_TURN, TURN_SHARED, TURN_EXCLUSIVE, TURN_UNLOCK, TURN_ATOMIC, TURN_ARMCI_LOCK, TURN_ARMCI_ATOMIC } turn;
    int turn_target;
    MPI_Win turn_win;
    /* Handles never seen before are recorded as null, and put right if the library accepts them. */
    bool strange_comm, strange_object, strange_types[2];
    MPI_Comm comm_handle;
    MPI_Datatype type_handles[2];
    struct miss *miss;
    uint64_t poll_run;
};

static THREAD_LOCAL struct thread {
    struct call *call;
    void *frame; /* that call's */
    int id;      /* one more than its number in the trace */
    struct draft draft;
    struct claim *claims;
    MPI_Status *statuses;
    size_t capacity; /* of both */
} self;

/* A callback's calls get scratch space of their own, since the call that runs it is still using the thread's. */
APART static void set_scratch_aside(struct call *c) {
    *(c->suspended = resize(NULL, 1, sizeof self)) = self;
    self = (struct thread){.id = self.id};
}

APART static void take_scratch_back(struct call *c) {
    free(self.draft.bytes), free(self.claims), free(self.statuses);
    self = *c->suspended;
    free(c->suspended);
}

static pthread_key_t thread_end;
static int thread_count;

static void forget_thread(void *unused) {
    (void)unused;
    free(self.draft.bytes), free(self.claims), free(self.statuses);
    self = (struct thread){.id = self.id};
}

/* Calls within a call are the library's own, or a tool's, unless they come from a callback. */
static bool is_callback(void *caller, void *frame, bool profiled) {
    if (KEY(frame) >= KEY(self.frame)) {
        end_recording("an error handler left an MPI call by longjmp or an exception");
        return false;
    }
    /* A callback that ends in a call seems to have made it from the library. */
    return (self.call->runs_callbacks && !profiled) || !is_beneath(caller);
}

APART static bool begin(struct call *c, void *caller, void *frame, bool profiled) {
    if (!LOAD(journal.on) || (self.call && !is_callback(caller, frame, profiled))) return false;
    /* Libraries build their file calls, even those that are only passed on, out of other calls. */
    if (KEY(frame) < KEY(invoked.frame) && !self.call && !strncmp(invoked.procedure->name, "File_", 5) && is_beneath(caller)) return false;
    if (locking) return end_recording("a signal handler called MPI while another call was being recorded"), false;
    explicit_bzero(c, sizeof *c); /* the library's, since compilers inline a slower one */
    c->outer = self.call, c->caller = caller, c->frame = frame, c->draft = &self.draft;
    if (c->outer) set_scratch_aside(c);
    self.call = c, self.frame = frame;
    return true;
}

static inline int finish(struct call *c, int rc) {
    if (c->outer) take_scratch_back(c);
    else self.call = NULL, self.frame = NULL;
    return rc;
}

/* WRAP(Name, (parameters), (arguments)) { body } defines MPI_Name, and PMPI_Name too, which most
 * Fortran bindings call. The body has the call as `c`, and the function to pass it on to as `real`. */
#define WRAP(name, parameters, arguments) WRAP_WITH((noinline), name, parameters, arguments)

/* For the few calls whose latency people measure, all is inlined that is not kept APART. */
#define WRAP_BUSY(name, parameters, arguments) WRAP_WITH((noinline, flatten), name, parameters, arguments)

#define WRAP_WITH(attributes, name, parameters, arguments) \
    __attribute__(attributes) static int PASTE(on_, name)(struct call *, __typeof__(PASTE(PMPI_, name)) *, SPREAD parameters); \
    ENTRY(PASTE(MPI_, name), name, false, parameters, arguments) \
    PROFILED(ENTRY(PASTE(PMPI_, name), name, true, parameters, arguments)) \
    static int PASTE(on_, name)(struct call *c, __typeof__(PASTE(PMPI_, name)) *real, SPREAD parameters)

#define ENTRY(symbol, name, profiled, parameters, arguments) \
    int symbol parameters { \
        __typeof__(PASTE(PMPI_, name)) *real = NEXT(name, profiled); \
        const intptr_t words[] = PASTE(WORDS_, name) arguments; \
        bool outermost = INVOKE(name, words); \
        struct call c; \
        if (!begin(&c, __builtin_return_address(0), __builtin_frame_address(0), profiled)) return dismiss(outermost, real arguments); \
        return dismiss(outermost, finish(&c, PASTE(on_, name)(&c, real, SPREAD arguments))); \
    }

#ifdef RNDV_LINKED
#define PROFILED(...)
#else
#define PROFILED(...) __VA_ARGS__
#endif

static inline void record_touches(void);

static struct stack begin_describing(struct call *c, int name) {
    lock();
    if (!self.id && (self.id = ++thread_count) == 1) journal.caller = pthread_self(), journal.caller_id = syscall(SYS_gettid);
    if (!self.draft.bytes) pthread_setspecific(thread_end, &self);
    c->name = name;
    c->draft->size = 0;
    return stack_at(c->caller, c->frame);
}

static void put_call(struct call *c, struct stack stack) {
    put(c->draft, F_CALL, c->name);
    put(c->draft, F_SITE, stack.site), put(c->draft, F_FRAMES, stack.id);
    if (stack.scripted) unlock(), put_script(c->draft, stack.from_mpi4py), lock();
}

static void describe(struct call *c, int name) { put_call(c, begin_describing(c, name)); }

/* name_call gives the event a procedure's own name, where several procedures are one call of the event model. */
static void name_call(struct call *c, const char *name) { put_text(c->draft, F_NAME, name); }

/* A failed poll that repeats an earlier one, with only failed polls between, adds to that one's count. */
static struct miss {
    uint64_t run;
    const unsigned char *fields; /* in the file */
    size_t size;
    int64_t *counters;
} misses[1024];

APART static struct miss *find_miss(const struct draft *d) {
    size_t count = sizeof misses / sizeof *misses, first = crc_update(0, d->bytes, d->size);
    for (size_t i = 0; i < 8; i++) {
        struct miss *m = &misses[(first + i) % count];
        if (m->run != journal.poll_run) return m;
        if (m->size == d->size && !memcmp(m->fields, d->bytes, d->size)) return m;
    }
    misses[first % count].run = 0;
    return &misses[first % count];
}

static void append_entry(struct call *c) {
    unsigned char *end = start_record(R_ENTER, c->start, self.id - 1, c->draft);
    end_record(end);
    if (c->miss && end) *c->miss = (struct miss){journal.poll_run, end - c->draft->size, c->draft->size, NULL};
    c->poll_run = journal.poll_run;
    c->draft->size = 0;
}

static void mark_progress(int64_t time) {
    journal.poll_run++;
    journal.header->progress = time;
}

static void take_turn(struct call *);
static int64_t end_turn(struct call *, int rc);

static void enter(struct call *c) {
    if (!c->start) c->start = now();
    if (c->polls) c->miss = find_miss(c->draft), c->poll_run = journal.poll_run;
    else record_touches(), mark_progress(c->start);
    if (!c->miss || c->miss->run != journal.poll_run || !c->miss->counters) append_entry(c);
    journal.header->inside++;
    unlock();
    if (c->turn) take_turn(c);
}

static int error_class(int code) {
    int class = MPI_ERR_OTHER;
    if (code == MPI_SUCCESS) return ERR_success;
    MPI(Error_class)(code, &class);
    switch (class) {
    case MPI_ERR_TRUNCATE: return ERR_truncate;
    case MPI_ERR_IN_STATUS: return ERR_in_status;
    case MPI_ERR_BUFFER: return ERR_buffer;
    case MPI_ERR_COUNT: return ERR_count;
    case MPI_ERR_TYPE: return ERR_type;
    case MPI_ERR_TAG: return ERR_tag;
    case MPI_ERR_COMM: return ERR_comm;
    case MPI_ERR_RANK: return ERR_rank;
    case MPI_ERR_REQUEST: return ERR_request;
    case MPI_ERR_ROOT: return ERR_root;
    case MPI_ERR_OP: return ERR_op;
    case MPI_ERR_ARG: return ERR_arg;
    default: return ERR_other;
    }
}

static void adopt_comm(MPI_Comm handle);

static void accept_strangers(struct call *c) {
    if (c->strange_comm) adopt_comm(c->comm_handle);
    if (c->strange_comm || c->strange_object) put(c->draft, F_COMM, UNKNOWN_ID);
    for (int side = SEND_SIDE; side <= RECV_SIDE; side++) {
        if (!c->strange_types[side]) continue;
        int id = valid_type(c->type_handles[side])->id;
        put(c->draft, F_SIDE, side), put(c->draft, F_TYPE, id);
    }
}

static void retake(struct call *c, int rc) {
    c->end = c->turn ? end_turn(c, rc) : now(), c->rc = rc;
    lock();
    journal.header->inside--;
}

/* returned reports whether the call succeeded. */
static bool returned(struct call *c, int rc) {
    retake(c, rc);
    if (c->polls) record_touches();
    if (c->polls && c->draft->size) c->miss = NULL, append_entry(c);
    if (rc != MPI_SUCCESS) put(c->draft, F_ERROR, error_class(rc));
    else accept_strangers(c);
    return rc == MPI_SUCCESS;
}

static void release_carried(struct carried *);

static int leave(struct call *c) {
    if (c->carried) release_carried(c->carried);
    end_record(start_record(R_LEAVE, c->end, self.id - 1, c->draft));
    mark_progress(c->end);
    c->draft->size = 0;
    release_type(c->sides[SEND_SIDE].type), release_type(c->sides[RECV_SIDE].type);
    unlock();
    return c->rc;
}

static int leave_with(struct call *c, int rc) {
    returned(c, rc);
    return leave(c);
}

/* missed takes the place of returned for a poll that failed, and leave_miss that of leave. */
static void missed(struct call *c) {
    retake(c, MPI_SUCCESS);
    journal.header->polled = c->end;
    if (c->draft->size && c->poll_run == journal.poll_run && c->miss->counters) {
        c->miss->counters[0]++, c->miss->counters[1] = c->end;
        return;
    }
    if (c->draft->size) append_entry(c);
    accept_strangers(c);
    unsigned char *at = start_record(R_LEAVE, c->end, self.id - 1, c->draft);
    if (!at) return;
    size_t padding = -(KEY(at) + 2) % 8;
    *at = F_MISSES;
    int64_t *counters = (int64_t *)(put_varint(at + 1, padding) + padding);
    counters[0] = 1, counters[1] = c->end;
    if (c->poll_run == journal.poll_run) c->miss->counters = counters;
    end_record((unsigned char *)(counters + 2));
}

static int leave_miss(void) {
    unlock();
    return MPI_SUCCESS;
}

static int trace_rank(int rank) { return rank == MPI_ANY_SOURCE ? ANY : rank == MPI_PROC_NULL ? PROC_NULL : rank; }
static int trace_tag(int tag) { return tag == MPI_ANY_TAG ? ANY : tag; }

static void put_address(struct call *c, const void *address, const struct type *type) {
    if (address == MPI_IN_PLACE) put(c->draft, F_IN_PLACE, 1);
    else if (!type || !type->opaque) put(c->draft, F_ADDRESS, KEY(address)), put_block(c->draft, address);
}

static void put_buffer(struct call *c, int side, const void *address, int64_t count, MPI_Datatype handle) {
    const struct type_handle *h = find_type(handle);
    struct type *type = h ? h->type : NULL;
    c->sides[side] = (struct buffer){address, count, retain_type(type)};
    c->strange_types[side] = !h && count > 0, c->type_handles[side] = handle;
    put(c->draft, F_SIDE, side);
    put(c->draft, F_COUNT, count);
    put(c->draft, F_TYPE, type_id(type));
    if (h) put_address(c, address, type);
    if (type && !h->committed) put(c->draft, F_UNCOMMITTED, 1);
}

static void put_envelope(struct call *c, int side, int peer, int tag) {
    put(c->draft, F_PEER, c->envelopes[side][0] = trace_rank(peer));
    put(c->draft, F_TAG, c->envelopes[side][1] = trace_tag(tag));
}
