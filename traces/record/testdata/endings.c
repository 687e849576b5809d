/* Two ranks that exchange messages, until rank 1 ends in the way that the argument names. */
#define _GNU_SOURCE
#include <assert.h>
#include <mpi.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *way;
static int me;
static volatile int zero;
static int *volatile nowhere;

static int is(const char *name) { return !strcmp(way, name); }

/* The larger messages are read straight from the sender's memory, so a dead peer is an error in the library. */
static void exchange(int step) {
    static char out[1 << 19], in[1 << 19];
    int size = step % 2 ? sizeof out : 8, sum;
    for (int i = 0; i < 100 && is("endless-digests"); i++) MPI_Send(out, sizeof out, MPI_CHAR, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
    MPI_Sendrecv(out, size, MPI_CHAR, 1 - me, 0, in, size, MPI_CHAR, 1 - me, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Allreduce(&step, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

static int descend(int depth) {
    volatile char frame[1024];
    frame[0] = depth;
    return depth < 0 ? 0 : descend(depth + 1) + frame[0];
}

static void give_up(MPI_Comm *comm, int *code, ...) { (void)code, MPI_Abort(*comm, 1); /* handler */ }
static void exit_on_signal(int number) { exit(number); }
static volatile sig_atomic_t stopped;
static void note_signal(int number) { stopped = number; }
static void abort_on_signal(int number) { MPI_Abort(MPI_COMM_WORLD, number); }

static sigjmp_buf recovery;
static char *guarded;
static void jump_out(int number) { siglongjmp(recovery, number); }
static void unguard(int number, siginfo_t *info, void *context) { (void)number, (void)info, (void)context, mprotect(guarded, 1, PROT_WRITE); }
static void finalize(void) { MPI_Finalize(); }

static int sleep_a_while(MPI_Comm comm, int key, void *value, void *state) {
    (void)comm, (void)key, (void)value, (void)state;
    if (usleep(1500000)) puts("the sleep was cut short");
    return MPI_SUCCESS;
}

static void abort_on_fault(int number) { MPI_Abort(MPI_COMM_WORLD, number); /* own interrupts */ }
static void communicate_on_fault(int number) { (void)number, MPI_Barrier(MPI_COMM_SELF), mprotect(guarded, 1, PROT_READ); }

/* The recorder is the first to read the buffer, so the handler runs in the middle of its work. */
static void interrupt_recorder(void (*handler)(int)) {
    long page = sysconf(_SC_PAGESIZE);
    char *buffer = mmap(NULL, 3 * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(guarded = buffer + page, 1, PROT_NONE);
    signal(SIGSEGV, handler);
    MPI_Sendrecv(buffer, 3 * page, MPI_CHAR, 0, 0, malloc(3 * page), 3 * page, MPI_CHAR, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
}

static void end_badly(void) {
    int n;
    MPI_Datatype type;
    MPI_Errhandler handler;
    if (is("segv")) *nowhere = 1;                                    /* own segv */
    if (is("trap")) __builtin_trap();                                /* own trap */
    if (is("assert")) assert(zero);                                  /* own assert */
    if (is("overflow")) descend(0);
    if (is("abort")) MPI_Abort(MPI_COMM_WORLD, 7);                   /* own abort */
    if (is("exit")) exit(0);                                         /* own exit */
    if (is("_exit")) _exit(3);                                       /* own _exit */
    if (is("query")) MPI_Comm_size(MPI_COMM_NULL, &n);               /* own query */
    if (is("wild")) MPI_Comm_get_name(MPI_COMM_WORLD, (char *)8, &n); /* own wild */
    if (is("constructor")) MPI_Type_contiguous(-3, MPI_INT, &type);  /* own constructor */
    if (is("again")) MPI_Init(NULL, NULL);                           /* own again */
    if (is("interrupts")) interrupt_recorder(abort_on_fault);
    if (is("handler")) {
        MPI_Comm_create_errhandler(give_up, &handler);
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
        MPI_Comm_call_errhandler(MPI_COMM_WORLD, MPI_ERR_OTHER);
    }
}

static void do_legal_things(void) {
    int key;
    if (is("jumps") && !sigsetjmp(recovery, 1)) *nowhere = 1;
    if (is("unguards")) *(guarded = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) = 1;
    if (is("intrudes")) interrupt_recorder(communicate_on_fault);
    if (is("forks") && !fork()) exit(0);
    if (is("forks")) wait(NULL);
    if (is("sleeps")) MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, sleep_a_while, &key, NULL), MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
}

static void ask_what_is_always_allowed(void) {
    char text[MPI_MAX_LIBRARY_VERSION_STRING];
    int a, b;
    MPI_Initialized(&a), MPI_Finalized(&a), MPI_Get_version(&a, &b), MPI_Get_library_version(text, &a);
#if MPI_VERSION >= 4
    MPI_Info info;
    MPI_Info_create(&info), MPI_Info_set(info, "a", "b"), MPI_Info_free(&info), MPI_Error_string(MPI_ERR_TAG, text, &a);
#endif
}

static void wait_in_a_window(void) {
    MPI_Win win;
    MPI_Group world;
    int done = 0, *cell;
    MPI_Win_allocate(sizeof *cell, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &cell, &win);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    if (me == 1) MPI_Win_post(world, 0, win);
    while (me == 1 && !done) MPI_Win_test(win, &done); /* polls for ever */
}

int main(int argc, char **argv) {
    way = argv[argc - 1];
    if (is("early")) MPI_Comm_rank(MPI_COMM_WORLD, &me); /* own early */
    if (is("asks")) ask_what_is_always_allowed();
    if (is("atexit")) atexit(finalize);
    if (is("jumps")) signal(SIGSEGV, jump_out);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    if (is("unguards")) sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = unguard, .sa_flags = SA_SIGINFO}, NULL);
    if (is("endless-exits")) signal(SIGTERM, exit_on_signal);
    if (is("endless-finalizes") && me == 1) signal(SIGTERM, note_signal);
    if (is("endless-finalizes") && me == 0) signal(SIGTERM, SIG_IGN);
    if (is("endless-aborts")) signal(SIGTERM, abort_on_signal);
    for (int step = 0; step < 4 || !strncmp(way, "endless", 7); step++) {
        if (stopped) return MPI_Finalize();
        exchange(step);
    }
    if (me == 1) end_badly(), do_legal_things();
    if (is("polls")) wait_in_a_window();
    exchange(0);
    if (!is("atexit")) MPI_Finalize();
    if (is("asks")) ask_what_is_always_allowed();
    if (is("late") && me == 1) MPI_Barrier(MPI_COMM_WORLD); /* own late */
    if (is("afterwards") && me == 1) *nowhere = 2;          /* own afterwards */
    return is("fails") && me == 1;
}
