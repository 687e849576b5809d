/* Starting and ending: the rank's file is made when MPI_Init returns, since only then is the rank known. */

static bool initializing, own_threads;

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
static void refuse_other_library(void) {
    bool is_open_mpi = library_symbol("ompi_mpi_comm_world");
#ifdef OPEN_MPI
    if (is_open_mpi) return;
#else
    if (!is_open_mpi) return;
#endif
    const char *text = is_open_mpi ? "the program uses Open MPI, and the recorder was built for another library"
                                   : "the program does not use Open MPI, and the recorder was built for it";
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

static void fill_header(struct header *h, int rank, int ranks) {
    static char version[MPI_MAX_LIBRARY_VERSION_STRING + sizeof h->library];
    const char *payload = getenv("RNDV_PAYLOAD");
    int *tag_ub, found = 0, level = 0, length;
    *h = (struct header){.version = FILE_VERSION, .rank = rank, .ranks = ranks, .pid = getpid(), .used = HEADER_SIZE};
    h->epoch = read_clock(CLOCK_REALTIME) - now();
    h->payload = !payload ? PAYLOAD_DIGEST : !strcmp(payload, "none") ? PAYLOAD_NONE : !strcmp(payload, "full") ? PAYLOAD_FULL : PAYLOAD_DIGEST;
    MPI(Comm_get_attr)(MPI_COMM_WORLD, MPI_TAG_UB, &tag_ub, &found);
    if (found) h->tag_ub = *tag_ub;
    MPI(Query_thread)(&level);
    h->flags = (level == MPI_THREAD_MULTIPLE ? THREAD_MULTIPLE : 0) | (LOAD(own_threads) ? OWN_THREADS : 0);
    gethostname(h->host, sizeof h->host - 1);
    fill_tuning(h->tuning, sizeof h->tuning);
    MPI(Get_library_version)(version, &length);
    memcpy(h->library, version, sizeof h->library - 1);
    __atomic_thread_fence(__ATOMIC_RELEASE);
    memcpy(h->magic, FILE_MAGIC, sizeof h->magic);
}

static bool start_recording(void) {
    MPI_Comm parent;
    int rank, ranks;
    MPI(Comm_get_parent)(&parent);
    if (parent != MPI_COMM_NULL) return note_unrecorded("spawned processes are not recorded"), false;
    MPI(Comm_rank)(MPI_COMM_WORLD, &rank), MPI(Comm_size)(MPI_COMM_WORLD, &ranks);
    journal.fd = open_in_dir(O_RDWR | O_CREAT | O_EXCL, "rank", rank);
    if (journal.fd < 0 && errno == EEXIST) return note_unrecorded("the command starts more than one MPI job, and only the first is recorded; without replay, give each job a folder of its own"), false;
    if (journal.fd < 0 || !move_to_local_storage() || !(journal.header = map_part(0, HEADER_SIZE))) return note("a rank cannot write in %s: %s", journal.dir, strerror(errno)), false;
    fill_header(journal.header, rank, ranks);
    start_crc(), start_types(), start_comms(rank, ranks), start_plan(rank);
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
    if (!find_folder()) return false;
    unsetenv("RNDV_RECORD_DIR");
    STORE(life.phase, RECORDING);
    refuse_other_library();
    start_clock();
    STORE(initializing, true);
    return true;
}

/* name_call gives the event a procedure's own name, where several procedures are one call of the event model. */
static void name_call(struct call *c, const char *name) { put_text(c->draft, F_NAME, name); }

static int finish_init(const struct procedure *procedure, int rc, void *caller, void *frame) {
    struct call c;
    STORE(initializing, false);
    if (rc != MPI_SUCCESS || !start_recording()) STORE(life.phase, UNRECORDED);
    if (!begin(&c, caller, frame, false)) return rc;
    describe(&c, CALL_Init);
    if (procedure != &procedure_Init) name_call(&c, procedure->name);
    c.start = 1;
    enter(&c);
    return finish(&c, leave_with(&c, rc));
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

static int record_finalize(int (*real)(void), void *caller, void *frame, bool profiled) {
    struct call c;
    if (!begin(&c, caller, frame, profiled)) return real();
    describe(&c, CALL_Finalize);
    enter(&c);
    c.runs_callbacks = true; /* those that delete the attributes of MPI_COMM_SELF */
    int rc = real();
    leave_with(&c, MPI_SUCCESS); /* the library can no longer be asked for an error's class */
    lock();
    follow(&c, 0); /* last, as in the trace */
    if (journal.on && (journal.half || !ftruncate(journal.fd, journal.header->used))) set_flag(FINALIZED);
    STORE(journal.on, false);
    unlock();
    copy_now();
    return finish(&c, rc);
}

static int finalize(int (*real)(void), void *caller, void *frame, bool profiled) {
    bool outermost = invoke(&procedure_Finalize, NULL, caller, frame);
    if (was_told_to_stop()) post_end(FROM_OUTSIDE, 0, NULL, caller);
    int rc = record_finalize(real, caller, frame, profiled);
    if (!self.call && LOAD(life.phase) == RECORDING) STORE(life.phase, AFTER_FINALIZE), catch_faults(true);
    return dismiss(outermost, rc);
}

int MPI_Finalize(void) { return finalize(NEXT(Finalize, false), __builtin_return_address(0), __builtin_frame_address(0), false); }
PROFILED(int PMPI_Finalize(void) { return finalize(NEXT(Finalize, true), __builtin_return_address(0), __builtin_frame_address(0), true); })

/* An abort from an error handler or a signal's is within another call, and so has only its notice. */
static int abort_job(int (*real)(MPI_Comm, int), MPI_Comm comm, int code, void *caller, void *frame, bool profiled) {
    struct call c;
    const intptr_t words[] = WORDS_Abort(comm, code);
    bool outermost = invoke(&procedure_Abort, words, caller, frame), recorded = begin(&c, caller, frame, profiled);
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
