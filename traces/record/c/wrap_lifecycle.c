/* Starting and ending: the rank's file is made when MPI_Init returns, since only then is the rank known. */

static bool initializing, own_threads;
static int sessions; /* that are open */

#ifndef RNDV_LINKED
/* A thread that the program starts might call MPI later, so its rank is not stuck while it lives. */
int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument) {
    __typeof__(pthread_create) *real = ONCE(dlsym(RTLD_NEXT, "pthread_create"));
    if (!self.call && !LOAD(initializing)) {
        STORE(own_threads, true);
        if (LOAD(journal.on)) set_flag(OWN_THREADS);
    }
    return real(thread, attributes, run, argument);
}

/* Handles differ in width between the two families, so not even passing calls on would be safe. */
static const char *mismatch(void) {
    int (*abi_version)(int *, int *) = library_symbol("PMPI_Abi_get_version"), major = -1, minor;
    bool is_open_mpi = library_symbol("ompi_mpi_comm_world"), is_standard = abi_version && !abi_version(&major, &minor) && major > 0;
#if defined(MPI_ABI_VERSION) && MPI_ABI_VERSION > 0
    (void)is_open_mpi;
    return is_standard ? NULL : "the program does not use the standard ABI, and the recorder was built for it";
#elif defined(OPEN_MPI)
    return is_open_mpi && !is_standard ? NULL : "the program does not use Open MPI, and the recorder was built for it";
#else
    if (is_standard) return "the program uses the standard ABI, and the recorder was built for its library's own";
    return is_open_mpi ? "the program uses Open MPI, and the recorder was built for another library" : NULL;
#endif
}

static void refuse_other_library(void) {
    const char *text = mismatch();
    if (!text) return;
    note("%s; name the program's own compiler wrapper with --mpicc", text);
    fprintf(stderr, "rndv: %s\n", text);
    _exit(1);
}
#else
static void refuse_other_library(void) { own_threads = true; /* they cannot be seen */ }
#endif

static void stop_in_child(void) { journal.on = false, life.phase = UNRECORDED; }

/* Only the libraries' own settings are kept, and of those not what a launcher adds to find its processes. */
static void fill_tuning(char *lines, size_t room) {
    static const char *const kept[] = {"OMPI_MCA_", "MPIR_CVAR_", "MPICH_", "MV2_", "MVP_", "I_MPI_", "UCX_", "FI_", "PSM2_", "PSM3_"};
    static const char *const left_out[] = {"_orte_", "_ess", "_pmix", "_initial_wdir", "_num_procs", "_cpu_type", "_RUNTIME_QUERY", "_HOSTNAME", "_HYDRA_", "_env_list", "key", "secret", "token"};
    for (char **entry = environ; *entry; entry++) {
        char name[128];
        bool wanted = false;
        snprintf(name, sizeof name, "%.*s", (int)strcspn(*entry, "="), *entry);
        for (size_t i = 0; i < sizeof kept / sizeof *kept; i++) wanted |= !strncmp(name, kept[i], strlen(kept[i]));
        for (size_t i = 0; i < sizeof left_out / sizeof *left_out; i++) wanted &= !strcasestr(name, left_out[i]);
        if (wanted && strlen(lines) + strlen(*entry) + 2 < room) strcat(strcat(lines, *entry), "\n");
    }
}

static void describe_world(struct header *h) {
    int *tag_ub, found = 0, level = 0;
    MPI(Comm_get_attr)(MPI_COMM_WORLD, MPI_TAG_UB, &tag_ub, &found);
    if (found) h->tag_ub = *tag_ub;
    MPI(Query_thread)(&level);
    h->flags |= level == MPI_THREAD_MULTIPLE ? THREAD_MULTIPLE : level == MPI_THREAD_SERIALIZED ? THREAD_SERIALIZED :
                level == MPI_THREAD_FUNNELED ? THREAD_FUNNELED : THREAD_SINGLE;
}

static void fill_header(struct header *h, int rank, int ranks) {
    static char version[MPI_MAX_LIBRARY_VERSION_STRING + sizeof h->library];
    const char *payload = getenv("RNDV_PAYLOAD");
    int length;
    *h = (struct header){.version = FILE_VERSION, .rank = rank, .ranks = ranks, .pid = getpid(), .used = HEADER_SIZE, .first = known.first};
    h->epoch = read_clock(CLOCK_REALTIME) - now();
    h->payload = !payload ? PAYLOAD_DIGEST : !strcmp(payload, "none") ? PAYLOAD_NONE : !strcmp(payload, "full") ? PAYLOAD_FULL : PAYLOAD_DIGEST;
    h->flags = (LOAD(own_threads) ? OWN_THREADS : 0) | (heap.on ? SEES_HEAP : 0) | (is_instrumented() ? INSTRUMENTED : 0);
    if (sessions) h->flags |= THREAD_MULTIPLE;
    else describe_world(h);
    gethostname(h->host, sizeof h->host - 1);
    fill_tuning(h->tuning, sizeof h->tuning);
    MPI(Get_library_version)(version, &length);
    memcpy(h->library, version, sizeof h->library - 1);
    __atomic_thread_fence(__ATOMIC_RELEASE);
    memcpy(h->magic, FILE_MAGIC, sizeof h->magic);
}

static bool start_recording(void) {
    MPI_Comm parent = MPI_COMM_NULL;
    int rank, ranks;
    if (!sessions) MPI(Comm_get_parent)(&parent);
    if (sessions) MPI(Group_rank)(world_group, &rank), MPI(Group_size)(world_group, &ranks);
    else MPI(Comm_rank)(MPI_COMM_WORLD, &rank), MPI(Comm_size)(MPI_COMM_WORLD, &ranks);
    if (parent != MPI_COMM_NULL && !takes_offer(parent, ranks)) return note_unrecorded("spawned processes are not recorded"), false;
    known.first = parent == MPI_COMM_NULL ? 0 : offered->first, known.in_world = ranks;
    journal.fd = open_in_dir(O_RDWR | O_CREAT | O_EXCL, "rank", known.first + rank);
    if (journal.fd < 0 && errno == EEXIST) return note_unrecorded("the command starts more than one MPI job, and only the first is recorded; without replay, give each job a folder of its own"), false;
    if (journal.fd < 0 || !move_to_local_storage() || !(journal.header = map_part(0, HEADER_SIZE))) return note("a rank cannot write in %s: %s", journal.dir, strerror(errno)), false;
    fill_header(journal.header, known.first + rank, known.first + ranks);
    start_crc(), start_types(), start_comms(rank, ranks), start_plan(known.first + rank);
    start_turns(), start_relaxed(!sessions && parent == MPI_COMM_NULL);
    watch_for_end();
    pthread_key_create(&thread_end, forget_thread);
    pthread_atfork(NULL, NULL, stop_in_child);
    journal.poll_run = 1;
    STORE(journal.on, true);
    start_history(getenv("RNDV_KEEP"));
    STORE(initializing, true); /* the watcher is not one of the program's threads */
    start_watcher();
    STORE(initializing, false);
    return true;
}

/* The folder is taken out of the environment, so that neither a second copy
 * of the recorder nor a program that this one starts writes there too. */
static bool begin_init(void) {
    if (life.world == BEFORE_INIT && sessions && !LOAD(initializing)) return STORE(initializing, true), true;
    if (!find_folder()) return false;
    unsetenv("RNDV_RECORD_DIR");
    if (!folder_has("unrecorded")) offered = read_offer("offer", 0);
    STORE(life.phase, RECORDING);
    refuse_other_library();
    start_clock();
    STORE(initializing, true);
    return true;
}

static int finish_init(const struct procedure *procedure, int rc, void *caller, void *frame) {
    struct call c;
    STORE(initializing, false);
    bool is_first = !journal.header, opens_session = procedure->class == OPENS_SESSION;
    if (!opens_session) life.world = RECORDING;
    if (is_first && (rc != MPI_SUCCESS || !start_recording())) STORE(life.phase, UNRECORDED);
    if (!begin(&c, caller, frame, false)) return rc;
    describe(&c, opens_session ? CALL_Session_init : CALL_Init);
    if (procedure != &procedure_Init && !opens_session) name_call(&c, procedure->name);
    if (is_first) c.start = 1;
    enter(&c);
    finish(&c, leave_with(&c, rc));
    if (is_first) meet_parents(caller, frame);
    return rc;
}

/* A second MPI_Init is a call like any that is only passed on. */
#define INIT(symbol, name, profiled, parameters, arguments) \
    int symbol parameters { \
        if (begin_init()) return finish_init(&procedure_##name, NEXT(name, profiled) arguments, __builtin_return_address(0), __builtin_frame_address(0)); \
        const intptr_t words[] = WORDS_##name arguments; \
        bool outermost = !LOAD(initializing) && LOAD(life.phase) != BEFORE_INIT && INVOKE(name, words); \
        return dismiss(outermost, NEXT(name, profiled) arguments); \
    }

INIT(MPI_Init, Init, false, (int *argc, char ***argv), (argc, argv))
INIT(MPI_Init_thread, Init_thread, false, (int *argc, char ***argv, int wanted, int *granted), (argc, argv, wanted, granted))
PROFILED(INIT(PMPI_Init, Init, true, (int *argc, char ***argv), (argc, argv)))
PROFILED(INIT(PMPI_Init_thread, Init_thread, true, (int *argc, char ***argv, int wanted, int *granted), (argc, argv, wanted, granted)))

/* The file ends with the last of the world model and the sessions. */
static void close_file(void) {
    if (journal.on && (journal.half || !ftruncate(journal.fd, journal.header->used))) set_flag(FINALIZED);
    STORE(journal.on, false);
}

static int record_finalize(int (*real)(void), void *caller, void *frame, bool profiled) {
    struct call c;
    if (!begin(&c, caller, frame, profiled)) return real();
    describe(&c, CALL_Finalize);
    enter(&c);
    end_relaxed();
    c.runs_callbacks = true; /* those that delete the attributes of MPI_COMM_SELF */
    int rc = real();
    leave_with(&c, MPI_SUCCESS); /* the library can no longer be asked for an error's class */
    lock();
    follow(&c, 0); /* last, as in the trace */
    if (!sessions) close_file();
    unlock();
    copy_now();
    return finish(&c, rc);
}

static int finalize(int (*real)(void), void *caller, void *frame, bool profiled) {
    bool outermost = invoke(&procedure_Finalize, NULL, caller, frame);
    if (was_told_to_stop()) post_end(FROM_OUTSIDE, 0, NULL, caller);
    int rc = record_finalize(real, caller, frame, profiled);
    life.world = AFTER_FINALIZE;
    if (!sessions && !self.call && LOAD(life.phase) == RECORDING) STORE(life.phase, AFTER_FINALIZE), catch_faults(true);
    return dismiss(outermost, rc);
}

int MPI_Finalize(void) { return finalize(NEXT(Finalize, false), __builtin_return_address(0), __builtin_frame_address(0), false); }
PROFILED(int PMPI_Finalize(void) { return finalize(NEXT(Finalize, true), __builtin_return_address(0), __builtin_frame_address(0), true); })

#ifdef DECLARES_Session_init
static void open_session(MPI_Session session) {
    if (!sessions++) MPI(Group_from_session_pset)(session, "mpi://WORLD", &world_group);
}

/* A session's level of threads is its own, so the world's no longer binds the process. */
static int init_session(__typeof__(PMPI_Session_init) *real, MPI_Info info, MPI_Errhandler handler, MPI_Session *session, void *caller, void *frame) {
    struct call c;
    if (LOAD(life.phase) == BEFORE_INIT && !LOAD(initializing) && begin_init()) {
        int rc = real(info, handler, session);
        if (rc == MPI_SUCCESS) open_session(*session);
        return finish_init(&procedure_Session_init, rc, caller, frame);
    }
    const intptr_t words[] = WORDS_Session_init(info, handler, session);
    bool outermost = !LOAD(initializing) && invoke(&procedure_Session_init, words, caller, frame);
    if (LOAD(initializing) || !begin(&c, caller, frame, false)) return dismiss(outermost, real(info, handler, session));
    describe(&c, CALL_Session_init);
    enter(&c);
    if (returned(&c, real(info, handler, session))) open_session(*session), set_flag(THREAD_MULTIPLE);
    return dismiss(outermost, finish(&c, leave(&c)));
}

#define SESSION_INIT(symbol, profiled) \
    int symbol(MPI_Info info, MPI_Errhandler handler, MPI_Session *session) { \
        return init_session(NEXT(Session_init, profiled), info, handler, session, __builtin_return_address(0), __builtin_frame_address(0)); \
    }

SESSION_INIT(MPI_Session_init, false) PROFILED(SESSION_INIT(PMPI_Session_init, true))

WRAP(Session_finalize, (MPI_Session *session), (session)) {
    describe(c, CALL_Session_finalize);
    bool is_last = sessions == 1 && session && *session != MPI_SESSION_NULL;
    if (is_last) MPI(Group_free)(&world_group), world_group = 0;
    enter(c);
    int rc = real(session);
    returned(c, MPI_SUCCESS); /* the library may no longer be asked for an error's class */
    sessions -= rc == MPI_SUCCESS && sessions;
    leave(c);
    if (sessions || life.world == RECORDING) return rc;
    lock(), close_file(), unlock();
    copy_now();
    STORE(life.phase, AFTER_FINALIZE), catch_faults(true);
    return rc;
}
#endif

/* An abort from an error handler or a signal's is within another call, and so has only its notice. */
static int abort_job(int (*real)(MPI_Comm, int), MPI_Comm comm, int code, void *caller, void *frame, bool profiled) {
    struct call c;
    const intptr_t words[] = WORDS_Abort(comm, code);
    bool outermost = invoke(&procedure_Abort, words, caller, frame), recorded = !self.call && begin(&c, caller, frame, profiled);
    if (recorded) {
        describe_on(&c, CALL_Abort, comm);
        put(c.draft, F_VALUE, code);
        enter(&c);
    }
    post_end(unless_stopped(BY_ABORT), code, NULL, caller);
    copy_now();
    int rc = real(comm, code);
    return dismiss(outermost, recorded ? finish(&c, leave_with(&c, rc)) : rc);
}

#define ABORT(symbol, profiled) \
    int symbol(MPI_Comm comm, int code) { return abort_job(NEXT(Abort, profiled), comm, code, __builtin_return_address(0), __builtin_frame_address(0), profiled); }

ABORT(MPI_Abort, false) PROFILED(ABORT(PMPI_Abort, true))
