/* A thread that wakes now and then, so that the calls themselves pay nothing. It shows that the rank
 * is alive, takes the stack of a call that stays blocked, and copies a node-local file to the shared folder. */

enum { MOST_FRAMES = 96, SHOWN_FRAMES = 12 };
#define LOOK_EVERY INT64_C(200000000)
#define BLOCKED_AFTER INT64_C(400000000)
#define STACK_SIGNAL (SIGRTMIN + 9)

static struct {
    sem_t wake, answered;
    pid_t pid;
    int shared; /* the file in the shared folder, if the rank writes to a local one */
    int64_t copy_every, copied_at, copied_to, sampled;
    int copies; /* how many have been finished */
    bool asked, takes_stacks;
    void *frames[MOST_FRAMES];
    int first_frame, frame_count, thread;
    struct sigaction earlier_term;
} watch = {.shared = -1};

static bool wait_on(sem_t *semaphore, int64_t patience) {
    int64_t until = read_clock(CLOCK_REALTIME) + patience;
    return !sem_timedwait(semaphore, &(struct timespec){until / 1000000000, until % 1000000000});
}

static void sample_stack(int number) {
    int program_errno = errno, first = 0, count = self.call ? backtrace(watch.frames, MOST_FRAMES) : 0;
    (void)number;
    while (first < count && watch.frames[first] != self.call->caller) first++;
    watch.first_frame = first, watch.frame_count = count, watch.thread = self.id - 1;
    sem_post(&watch.answered);
    errno = program_errno;
}

/* A signal would cut short a sleep of the thread, as in a callback. So it is sent by a timer on the thread's
 * own processor time, which runs out only while the thread runs. */
static bool start_stack_timer(timer_t *timer) {
    clockid_t clock;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = STACK_SIGNAL};
    event._sigev_un._tid = journal.caller_id;
    if (pthread_getcpuclockid(journal.caller, &clock) || timer_create(clock, &event, timer)) return false;
    while (!sem_trywait(&watch.answered)) continue; /* late answers to an earlier timer */
    timer_settime(*timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1000000}, NULL);
    return true;
}

static void record_stack(void) {
    static struct draft stack;
    struct sigaction current;
    timer_t timer;
    sigaction(STACK_SIGNAL, NULL, &current);
    lock();
    int64_t since = journal.header->progress;
    /* A rank that polls is in and out of the library. */
    bool blocked = journal.on && journal.header->inside == 1 && since != watch.sampled && journal.header->polled <= since && now() - since > BLOCKED_AFTER;
    blocked = blocked && thread_count == 1 && current.sa_handler == sample_stack && start_stack_timer(&timer);
    unlock();
    if (!blocked) return;
    bool answered = wait_on(&watch.answered, LOOK_EVERY);
    timer_delete(timer);
    if (!answered) return;
    watch.sampled = since;
    lock();
    stack.size = 0;
    for (int i = watch.first_frame, shown = 0; journal.header->progress == since && i < watch.frame_count && shown <= SHOWN_FRAMES; i++) {
        int id = site_at(watch.frames[i])->id;
        if (id && shown++) put(&stack, F_SITE, id); /* the first is the call's own site */
    }
    if (stack.size) end_record(start_record(R_STACK, journal.clock, watch.thread, &stack));
    unlock();
}

static bool copy_range(int64_t from, int64_t to) {
    static char block[1 << 16];
    for (ssize_t size; from < to; from += size) {
        size = pread(journal.fd, block, to - from < (int64_t)sizeof block ? (size_t)(to - from) : sizeof block, from);
        if (size <= 0 || (size = pwrite(watch.shared, block, size, from)) <= 0) return false;
    }
    return true;
}

static bool write_header(const struct header *h) { return pwrite(watch.shared, h, sizeof *h, 0) == sizeof *h; }

/* The header goes last, so that it never points at what is not there. Where the halves have changed
 * places, the copy is marked as unreadable until it is whole again. */
static bool copy_once(bool *torn) {
    static struct header h;
    int64_t turns = h.turns;
    if (LOAD(journal.header->turns) != turns) {
        h.turns |= 1;
        if (h.copied && !write_header(&h)) return false;
    }
    int64_t at = now();
    h = *journal.header, h.copied = at;
    bool turned = h.turns != turns || *torn;
    /* The counts of failed polls change in place. */
    int64_t from = journal.half ? (turned ? HEADER_SIZE : h.summary) : watch.copied_to - WINDOW < HEADER_SIZE ? HEADER_SIZE : watch.copied_to - WINDOW;
    if (!copy_range(from, turned && h.past_end > h.used ? h.past_end : h.used)) return false;
    if ((*torn = h.turns % 2 || LOAD(journal.header->turns) != h.turns)) return true;
    watch.copied_to = h.used, watch.copied_at = at;
    return write_header(&h) && !fdatasync(watch.shared);
}

static void copy_to_shared(void) {
    static bool torn;
    bool copied = copy_once(&torn);
    if (torn && copied) { /* the program writes faster than this copies, so it has to wait once */
        lock();
        copied = copy_once(&torn);
        unlock();
    }
    if (copied) return;
    char why[256];
    snprintf(why, sizeof why, "a rank's file could not be copied to the shared folder: %s", strerror(errno));
    lock();
    end_recording(why);
    unlock();
    int32_t flags = journal.header->flags | INCOMPLETE;
    (void)!pwrite(watch.shared, &flags, sizeof flags, offsetof(struct header, flags));
    STORE(watch.shared, -1);
}

static void retract_outlived_end(void);

static void *run_watcher(void *unused) {
    for (bool on = true; on;) {
        wait_on(&watch.wake, LOOK_EVERY);
        on = LOAD(journal.on);
        STORE(journal.header->alive, now());
        retract_outlived_end();
        if (on && watch.takes_stacks) record_stack();
        bool asked = __atomic_exchange_n(&watch.asked, false, __ATOMIC_SEQ_CST);
        if (watch.shared >= 0 && (asked || !on || now() - watch.copied_at >= watch.copy_every)) copy_to_shared();
        if (asked) __atomic_add_fetch(&watch.copies, 1, __ATOMIC_SEQ_CST);
    }
    STORE(watch.shared, -1);
    return unused;
}

/* copy_now is safe in a signal handler. It gives up after a few seconds, so as never to hold the program. */
static void copy_now(void) {
    int before = LOAD(watch.copies);
    if (LOAD(watch.shared) < 0 || getpid() != watch.pid) return;
    STORE(watch.asked, true);
    sem_post(&watch.wake);
    for (int i = 0; i < 5000 && LOAD(watch.copies) == before && LOAD(watch.shared) >= 0; i++) nanosleep(&(struct timespec){0, 1000000}, NULL);
}

static void copy_on_term(int number, siginfo_t *info, void *context) {
    int program_errno = errno;
    copy_now();
    errno = program_errno;
    if (watch.earlier_term.sa_flags & SA_SIGINFO) watch.earlier_term.sa_sigaction(number, info, context);
    else if (watch.earlier_term.sa_handler == SIG_DFL) signal(number, SIG_DFL), raise(number);
    else if (watch.earlier_term.sa_handler != SIG_IGN) watch.earlier_term.sa_handler(number);
}

/* Shared file systems do not keep a mapped file current for other nodes, so with RNDV_LOCAL_DIR the rank maps a local one. */
static bool move_to_local_storage(void) {
    const char *dir = getenv("RNDV_LOCAL_DIR"), *every = getenv("RNDV_COPY_MS");
    char path[PATH_MAX];
    if (!dir || !*dir) return true;
    snprintf(path, sizeof path, "%s/rndv-XXXXXX", dir);
    watch.shared = journal.fd, watch.copy_every = (every ? atoll(every) : 10000) * 1000000, watch.asked = true;
    if ((journal.fd = mkostemp(path, O_CLOEXEC)) >= 0) return !unlink(path);
    note("a rank cannot make its local file in %s", dir);
    return watch.shared = -1, false;
}

static void start_watcher(void) {
    struct sigaction earlier;
    sigset_t all, before;
    pthread_t thread;
    sem_init(&watch.wake, 0, 0), sem_init(&watch.answered, 0, 0);
    watch.pid = getpid();
    backtrace(watch.frames, 1); /* its first use loads a library, which a handler must not */
    sigaction(STACK_SIGNAL, NULL, &earlier);
    if ((watch.takes_stacks = earlier.sa_handler == SIG_DFL)) sigaction(STACK_SIGNAL, &(struct sigaction){.sa_handler = sample_stack, .sa_flags = SA_RESTART}, NULL);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = !pthread_create(&thread, NULL, run_watcher, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started) pthread_detach(thread);
    if (watch.shared < 0) return;
    if (!started) end_recording("there is no thread to copy the rank's file"), watch.shared = -1;
    sigaction(SIGTERM, &(struct sigaction){.sa_sigaction = copy_on_term, .sa_flags = SA_SIGINFO | SA_RESTART}, &watch.earlier_term);
    atexit(copy_now);
}
