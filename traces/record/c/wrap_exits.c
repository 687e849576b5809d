/* The ways in which a process ends, besides signals. None of them is changed, only written down. */

static void on_normal_exit(int status, void *unused) {
    (void)unused;
    post_exit(status, __builtin_return_address(0));
}

static void (*next_exit)(int);

/* It is called after vfork and in signal handlers, where the next one could not be looked up. */
LINKAGE void _exit(int status) {
    post_exit(status, __builtin_return_address(0));
    if (next_exit) next_exit(status);
    for (;;) syscall(SYS_exit_group, status);
}

LINKAGE void _Exit(int status) __attribute__((alias("_exit")));

/* A library that meets a fatal error has the launcher kill every rank, this one too, so it may never exit.
 * An error handler would learn of it, but would change which handler the program inherits and what the
 * library prints. So the error is taken from the last thing that each library does before it aborts. */
__attribute__((unused)) static void post_library_error(int code, const char *message, void *from) {
    if (invoked.frame) post_end(getppid() == life.parent ? BY_LIBRARY : FROM_OUTSIDE, error_class(code), message, from), copy_now();
}

#if defined(OPEN_MPI) && !defined(RNDV_LINKED) /* a static library's own could not be called */
int ompi_mpi_abort(MPI_Comm comm, int code) {
    char message[MPI_MAX_ERROR_STRING] = "";
    int length;
    if (LOAD(life.phase) == RECORDING && journal.header && code > 0 && code <= MPI_ERR_LASTCODE) {
        ((__typeof__(PMPI_Error_string) *)library_symbol("PMPI_Error_string"))(code, message, &length);
        post_library_error(code, message, __builtin_return_address(0));
    }
    return ((__typeof__(ompi_mpi_abort) *)library_symbol("ompi_mpi_abort"))(comm, code);
}
#elif !defined(OPEN_MPI)
LINKAGE int fputs(const char *text, FILE *stream) {
    int code = MPI_ERR_OTHER;
    if (invoked.frame && stream == stderr && LOAD(life.phase) == RECORDING && strstr(text, "Fatal error in ")) {
        sscanf(text, "Abort(%d)", &code);
        post_library_error(code, text, __builtin_return_address(0));
    }
    return !*text || fwrite(text, strlen(text), 1, stream) ? 1 : EOF;
}
#endif

/* Exit handlers run last to first, so this one comes after any that calls MPI_Finalize. */
__attribute__((constructor)) static void watch_for_exit(void) {
#ifndef RNDV_LINKED
    next_exit = (void (*)(int))dlsym(RTLD_NEXT, "_exit");
#endif
    if (getenv("RNDV_RECORD_DIR")) on_exit(on_normal_exit, NULL);
}
