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

static void stop_in_child(void) { journal.on = false; }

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
    if (parent != MPI_COMM_NULL) return note("spawned processes are not recorded"), false;
    MPI(Comm_rank)(MPI_COMM_WORLD, &rank), MPI(Comm_size)(MPI_COMM_WORLD, &ranks);
    journal.fd = open_in_dir(O_RDWR | O_CREAT | O_EXCL, "rank", rank);
    if (journal.fd < 0 && errno == EEXIST) return note("the command starts more than one MPI job, and only the first is recorded; without replay, give each job a folder of its own"), false;
    if (journal.fd < 0 || !move_to_local_storage() || !(journal.header = map_part(0, HEADER_SIZE))) return note("a rank cannot write in %s: %s", journal.dir, strerror(errno)), false;
    fill_header(journal.header, rank, ranks);
    start_crc(), start_types(), start_comms(rank, ranks), start_plan(rank);
    if (journal.header->payload != PAYLOAD_NONE) catch_faults();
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
    const char *dir = getenv("RNDV_RECORD_DIR");
    if (!dir) return false;
    snprintf(journal.dir, sizeof journal.dir, "%s", dir);
    unsetenv("RNDV_RECORD_DIR");
    mkdir(journal.dir, 0777);
    refuse_other_library();
    start_clock();
    STORE(initializing, true);
    return true;
}

static int finish_init(int rc, void *caller, void *frame) {
    struct call c;
    STORE(initializing, false);
    if (rc != MPI_SUCCESS || !start_recording() || !begin(&c, caller, frame, false)) return rc;
    describe(&c, CALL_Init);
    c.start = 1;
    enter(&c);
    return finish(&c, leave_with(&c, rc));
}

#define INIT(symbol, name, profiled, parameters, arguments) \
    int symbol parameters { \
        if (!begin_init()) return NEXT(name, profiled) arguments; \
        return finish_init(NEXT(name, profiled) arguments, __builtin_return_address(0), __builtin_frame_address(0)); \
    }

INIT(MPI_Init, Init, false, (int *argc, char ***argv), (argc, argv))
INIT(MPI_Init_thread, Init_thread, false, (int *argc, char ***argv, int wanted, int *granted), (argc, argv, wanted, granted))
PROFILED(INIT(PMPI_Init, Init, true, (int *argc, char ***argv), (argc, argv)))
PROFILED(INIT(PMPI_Init_thread, Init_thread, true, (int *argc, char ***argv, int wanted, int *granted), (argc, argv, wanted, granted)))

static int finalize(int (*real)(void), void *caller, void *frame, bool profiled) {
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

int MPI_Finalize(void) { return finalize(NEXT(Finalize, false), __builtin_return_address(0), __builtin_frame_address(0), false); }
PROFILED(int PMPI_Finalize(void) { return finalize(NEXT(Finalize, true), __builtin_return_address(0), __builtin_frame_address(0), true); })

WRAP(Abort, (MPI_Comm comm, int code), (comm, code)) {
    describe_on(c, CALL_Abort, comm);
    put(c->draft, F_VALUE, code);
    enter(c);
    copy_now();
    return leave_with(c, real(comm, code));
}
