/* What a rank's own file cannot hold: how the rank ends ("end-N", "raised-N"), and its first call before MPI_Init
 * ("early-N") or after MPI_Finalize ("late-N"). Each is a few lines of text, which notices.go reads.
 * They are written in signal handlers, so nothing here allocates or takes the lock. */

struct notice {
    char text[8192];
    size_t size;
};

__attribute__((format(printf, 2, 3))) static void add_text(struct notice *n, const char *format, ...) {
    va_list args;
    va_start(args, format);
    int size = vsnprintf(n->text + n->size, sizeof n->text - n->size, format, args);
    va_end(args);
    if (size > 0 && n->size + size < sizeof n->text) n->size += size;
}

static void add_line(struct notice *n, const char *key, const char *text) {
    size_t from = n->size;
    add_text(n, "%s %.2000s\n", key, text);
    for (; from + 1 < n->size; from++)
        if (n->text[from] == '\n') n->text[from] = '\t';
}

static struct named_handle {
    char type;
    uint32_t bits;
    const char *name;
} named_handles[12];

static void name_handles(void) {
#define NAMED(type, handle) {type, KEY(handle), #handle}
    struct named_handle all[] = {
        NAMED('c', MPI_COMM_WORLD), NAMED('c', MPI_COMM_SELF),  NAMED('c', MPI_COMM_NULL),    NAMED('t', MPI_DATATYPE_NULL),
        NAMED('g', MPI_GROUP_NULL), NAMED('g', MPI_GROUP_EMPTY), NAMED('w', MPI_WIN_NULL),     NAMED('f', MPI_FILE_NULL),
        NAMED('o', MPI_OP_NULL),    NAMED('n', MPI_INFO_NULL),  NAMED('r', MPI_REQUEST_NULL), NAMED('e', MPI_ERRHANDLER_NULL),
    };
    memcpy(named_handles, all, sizeof all);
}

static void add_argument(struct notice *n, char type, intptr_t word) {
    for (size_t i = 0; i < sizeof named_handles / sizeof *named_handles; i++)
        if (named_handles[i].type == type && named_handles[i].bits == (uint32_t)word) return add_text(n, "%s", named_handles[i].name);
    const struct type_handle *h = type == 't' ? table_get(&type_handles, KEY((MPI_Datatype)word)) : NULL;
    if (h && h->predefined) {
        add_text(n, "MPI_");
        for (const char *c = h->predefined; *c; c++) add_text(n, "%c", *c >= 'a' ? *c - 'a' + 'A' : *c);
    } else if (type == 'i' || type == 'l') {
        add_text(n, "%lld", type == 'i' ? (int)word : (long long)word);
    } else if (type == 'p' || type == 'f') {
        add_text(n, word ? "%#llx" : "NULL", (long long)word);
    } else {
        add_text(n, "%#llx", sizeof(MPI_Comm) == sizeof(int) ? (uint32_t)word : (long long)word);
    }
}

static void add_call(struct notice *n) {
    const intptr_t *word = invoked.words;
    add_text(n, "call %s ", invoked.procedure->name);
    for (const char *at = invoked.procedure->parameters, *end; (end = strchr(at, ' ')); at = end + 1) {
        add_text(n, "%.*s=", (int)(end - at - 1), at + 1);
        add_argument(n, *at, *word++);
        if (end[1]) add_text(n, ", ");
    }
    add_text(n, "\n");
}

static void add_frame(struct notice *n, const struct place *place) {
    char path[PATH_MAX];
    add_text(n, "frame %llx ", (long long)place->offset);
    for (size_t i = 0; i < place->build_id_size; i++) add_text(n, "%02x", place->build_id[i]);
    add_line(n, "", path_of(place, path));
}

/* add_stack lists the frames from the one above `from`, and the call among them. It reports whether there is one.
 * A signal's first frame is an instruction, and every other a return address. */
static bool add_stack(struct notice *n, void *from, bool signalled) {
    void *frames[MOST_FRAMES];
    int count = backtrace(frames, MOST_FRAMES), first = 0, caller = 0;
    while (first < count && frames[first] != from) first++;
    while (caller < count && (!invoked.frame || frames[caller] != invoked.caller)) caller++;
    struct place own = locate((void *)add_stack);
    for (int i = first + signalled, shown = 0; i < count && shown < 3 * SHOWN_FRAMES; i++) {
        struct place place = locate((char *)frames[i] - !(signalled && i == first + 1));
        bool in_call = caller < count && i < caller;
        if (i == caller) add_call(n);
        if (!place.module || is_binding(place.module) || (in_call && (place.module == own.module || shown >= 2 * SHOWN_FRAMES))) continue;
        add_frame(n, &place), shown++;
    }
    return caller < count;
}

/* post_notice writes the text from `from` on, and leaves what is before it. */
static void post_notice(const struct notice *n, size_t from, const char *prefix, int rank) {
    struct rlimit limit;
    if (!getrlimit(RLIMIT_FSIZE, &limit) && n->size > limit.rlim_cur) return; /* the write would raise a signal */
    int fd = open_in_dir(O_WRONLY | O_CREAT | (from ? O_APPEND : O_TRUNC), prefix, rank);
    if (fd >= 0) (void)!write(fd, n->text + from, n->size - from), close(fd);
}

static int number_from_launcher(const char *const *names, int absent) {
    for (; *names; names++)
        if (getenv(*names)) return atoi(getenv(*names));
    return absent;
}

/* Before MPI_Init only the launcher knows the rank. */
static void post_misplaced_call(const char *prefix) {
    static const char *const rank_names[] = {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID", NULL};
    static const char *const size_names[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_NTASKS", NULL};
    struct notice n = {.size = 0};
    int rank = journal.header ? journal.header->rank : number_from_launcher(rank_names, 0);
    add_text(&n, "pid %d\nranks %d\nat %lld\n", getpid(), number_from_launcher(size_names, rank + 1), (long long)read_clock(CLOCK_REALTIME));
    if (add_stack(&n, invoked.caller, false)) post_notice(&n, 0, prefix, rank);
}

static bool is_own_process(void) { return life.phase != UNRECORDED && journal.header && journal.header->pid == getpid(); }

/* A library may die of a peer that was killed, before the launcher has stopped the rest. Only this node's processes can be seen. */
static bool has_dead_peer(void) {
    enum { REACH = 256 };
    const struct header *own = journal.header;
    struct header peer;
    for (int rank = own->rank > REACH ? own->rank - REACH : 0; rank < own->ranks && rank <= own->rank + REACH; rank++) {
        int fd = open_in_dir(O_RDONLY, "rank", rank);
        if (fd < 0) continue;
        bool is_near = read(fd, &peer, sizeof peer) == sizeof peer && !strcmp(peer.host, own->host);
        close(fd);
        struct iovec nothing = {&peer, 1};
        if (is_near && !(peer.flags & FINALIZED) && process_vm_readv(peer.pid, &nothing, 1, &nothing, 1, 0) < 0 && errno == ESRCH) return true;
    }
    return false;
}

/* A handler runs with its signal blocked, so this is how a rank looks that has been told to stop. */
static bool was_told_to_stop(void) {
    static const int requests[] = {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGXCPU};
    struct sigaction action;
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    for (size_t i = 0; i < sizeof requests / sizeof *requests; i++)
        if (sigismember(&blocked, requests[i]) && !sigaction(requests[i], NULL, &action) && action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN) return true;
    return false;
}

static enum cause unless_stopped(enum cause own) { return was_told_to_stop() || getppid() != life.parent ? FROM_OUTSIDE : own; }

/* post_end writes down the first sign of the rank's end. `number` is a signal, a status or an error class. */
static void post_end(enum cause cause, int number, const char *message, void *from) {
    static const char *const causes[] = {[BY_EXIT] = "exit", [BY_SIGNAL] = "signal", [BY_LIBRARY] = "library", [BY_ABORT] = "abort", [FROM_OUTSIDE] = "outside"};
    static struct notice n;
    enum cause alive = ALIVE;
    int program_errno = errno;
    if (!is_own_process() || !__atomic_compare_exchange_n(&life.cause, &alive, cause, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) return;
    life.thread = pthread_self(), life.at = now(), n.size = 0;
    add_text(&n, "pid %d\nat %lld\ncause %s\nnumber %d\n", getpid(), (long long)(journal.header->epoch + life.at), causes[cause], number);
    if (life.phase == AFTER_FINALIZE) add_text(&n, "finalized\n");
    if (message) add_line(&n, "message", message);
    if (invoked.frame) add_call(&n);
    if (invoked.frame && has_dead_peer()) add_text(&n, "bereaved\n"); /* never later than the death that it excuses */
    post_notice(&n, 0, "end", journal.header->rank); /* at once, since a broken stack or the launcher may end the process here */
    size_t posted = n.size;
    if (!add_stack(&n, from, cause == BY_SIGNAL)) add_text(&n, "call\n"); /* the program has jumped out of it */
    post_notice(&n, posted, "end", journal.header->rank);
    errno = program_errno;
}

/* This one is no signal's, and holds the interpreter's lock. A traceback has the outermost frame first. */
static void post_exception(object type, object value, object traceback) {
    static struct notice n;
    static struct code_names names;
    char name[128], text[1024], line[32];
    if (!is_own_process()) return;
    PYTHON(void, Py_IncRef, object)(value), PYTHON(void, Py_IncRef, object)(traceback);
    take_text(attribute(type, "__name__"), name, sizeof name), take_text(value, text, sizeof text);
    add_text(&n, "pid %d\nexception %s\n", getpid(), name), add_line(&n, "message", text);
    post_notice(&n, 0, "raised", journal.header->rank);
    for (object frame; (frame = attribute(traceback, "tb_frame"));) {
        object code = attribute(frame, "f_code"), inner = attribute(traceback, "tb_next");
        name_code(&names, code), take_text(attribute(traceback, "tb_lineno"), line, sizeof line);
        n.size = 1, add_text(&n, "line %s %s", line, names.function), add_line(&n, "", names.file);
        post_notice(&n, 1, "raised", journal.header->rank);
        drop_object(code), drop_object(frame), drop_object(traceback), traceback = inner;
    }
    drop_object(traceback);
    PYTHON(void, PyErr_Clear, void)();
}

/* The program has handled the signal, and lives on. */
static void retract_end(void) {
    char path[PATH_MAX + 64];
    unlink(path_in_dir(path, "end", journal.header->rank));
    STORE(life.may_recover, false), STORE(life.cause, ALIVE);
}

static void retract_outlived_end(void) {
    const int64_t longest_death = INT64_C(5000000000);
    if (LOAD(life.may_recover) && now() - life.at > longest_death) retract_end();
}

static struct sigaction earlier_actions[NSIG];

static void handle_fault(int number, siginfo_t *info, void *context) {
    static bool handled_by_program[NSIG]; /* as by a garbage collector, which may do it all the time */
    const struct sigaction *earlier = &earlier_actions[number];
    struct sigaction current;
    bool is_sent = info->si_code <= 0, is_first = !LOAD(life.cause) && !handled_by_program[number];
    if (on_fault && !is_sent && (number == SIGSEGV || number == SIGBUS)) siglongjmp(*on_fault, 1);
    if (is_first) post_end(is_sent && info->si_pid != getpid() ? FROM_OUTSIDE : BY_SIGNAL, number, NULL, __builtin_return_address(0));
    if (is_first && LOAD(life.cause)) STORE(life.may_recover, true), copy_now();
    if ((earlier->sa_flags & (SA_SIGINFO | SA_RESETHAND)) != SA_SIGINFO) {
        sigaction(number, earlier, NULL); /* the fault happens again, and is its to handle */
        if (is_sent) raise(number);
        return;
    }
    earlier->sa_sigaction(number, info, context);
    sigaction(number, NULL, &current);
    if (is_first && current.sa_sigaction == handle_fault && number != SIGABRT && is_own_process()) handled_by_program[number] = true, retract_end();
}

/* `again` is for after MPI_Finalize, which may have taken away the library's handlers and the recorder's with them. */
static void catch_faults(bool again) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
    struct sigaction action = {.sa_sigaction = handle_fault, .sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK}, current;
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        sigaction(faults[i], NULL, &current);
        if (current.sa_handler != SIG_IGN && (!again || current.sa_handler == SIG_DFL)) sigaction(faults[i], &action, &earlier_actions[faults[i]]);
    }
}

static void watch_for_end(void) {
    enum { SPARE_STACK = 1 << 20 }; /* for when the program's has overflowed */
    stack_t stack;
    life.parent = getppid();
    name_handles();
    if (!sigaltstack(NULL, &stack) && stack.ss_flags == SS_DISABLE) sigaltstack(&(stack_t){.ss_sp = resize(NULL, SPARE_STACK, 1), .ss_size = SPARE_STACK}, NULL);
    catch_faults(false);
}

/* A call may have gone around the recorder, as some Fortran bindings' do when it is linked in. So the library has the last word. */
static bool library_says(int (*query)(int *)) {
    int answer = 0;
    return query(&answer) == MPI_SUCCESS && answer;
}

static void post_exit(int status, void *from) {
    if (!is_own_process()) return;
#ifdef RNDV_LINKED
    if (life.phase == RECORDING && library_says(PMPI_Finalized)) return;
#endif
    if (life.phase == AFTER_FINALIZE && status == 0) {
        if (LOAD(life.cause) == BY_SIGNAL) retract_end();
        return;
    }
    post_end(unless_stopped(BY_EXIT), status & 0xff, NULL, from);
}

/* find_folder reports whether the process is to be recorded. */
static bool find_folder(void) {
    const char *dir = getenv("RNDV_RECORD_DIR");
    if (dir) snprintf(journal.dir, sizeof journal.dir, "%s", dir), mkdir(journal.dir, 0777);
    return dir;
}

static void on_unusual_call(void) {
    static bool in_session, posted[UNRECORDED];
    enum phase phase = LOAD(life.phase);
    enum class class = invoked.procedure->class;
    int program_errno = errno;
    if (LOAD(life.cause) == BY_SIGNAL && pthread_equal(life.thread, pthread_self()) && invoked.procedure != &procedure_Abort) retract_end();
    if (phase == RECORDING || phase == UNRECORDED || class == ALWAYS_AVAILABLE || self.call || LOAD(in_session) || LOAD(posted[phase])) return;
    if (phase == BEFORE_INIT && (!has_library() || !find_folder() || library_says(MPI(Initialized)))) {
        STORE(posted[phase], true);
    } else if (class == OPENS_SESSION || (phase == AFTER_FINALIZE && life.world == BEFORE_INIT && !strncmp(invoked.procedure->name, "Init", 4))) {
        STORE(in_session, true);
        note_unrecorded("MPI is initialized anew after all of it was finalized, and those calls are not recorded");
    } else if (!__atomic_exchange_n(&posted[phase], true, __ATOMIC_ACQ_REL)) {
        post_misplaced_call(phase == BEFORE_INIT ? "early" : "late");
    }
    errno = program_errno;
}
