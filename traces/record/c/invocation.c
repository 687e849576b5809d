/* The procedure that a thread is in, recorded or not, so that a death in it can name it and its arguments. */

enum { MOST_ARGUMENTS = 13 };

/* procedures.go says which procedure is of which class. */
enum class { MODELLED, BY_NAME, LOCAL, ALWAYS_AVAILABLE, OPENS_SESSION, MAKES_GROUP, MAKES_OP };

struct procedure {
    const char *name;
    const char *parameters; /* each is a letter for its type, its name, and a space */
    enum class class;
    int made, flag;     /* one more than the place of an argument that returns a handle, or a poll's success */
    void *next[2];      /* where it is passed on to, by its MPI_ and its PMPI_ name */
};

#include "procedures.h" /* written by procedures.go from mpi.h: procedure_Send and WORDS_Send, and so on */

static THREAD_LOCAL struct {
    const struct procedure *procedure;
    const intptr_t *words;
    void *caller;
    void *frame; /* NULL outside MPI */
} invoked;

enum phase { BEFORE_INIT, RECORDING, AFTER_FINALIZE, UNRECORDED };
enum cause { ALIVE, BY_EXIT, BY_SIGNAL, BY_LIBRARY, BY_ABORT, FROM_OUTSIDE };

static struct {
    enum phase phase;
    enum phase world; /* of the world model alone, which sessions may precede and outlive */
    enum cause cause; /* of the end that has been written down */
    pthread_t thread; /* that met it */
    int64_t at;
    bool may_recover; /* it is a signal, which the program may yet handle */
    pid_t parent;
} life;

static void on_unusual_call(void);

/* invoke reports whether the call is the thread's outermost. One that was left by longjmp gives way to the next that is no deeper. */
static inline bool invoke(const struct procedure *procedure, const intptr_t *words, void *caller, void *frame) {
    if (KEY(frame) < KEY(invoked.frame)) return false;
    invoked.procedure = procedure, invoked.words = words, invoked.caller = caller, invoked.frame = frame;
    if (__builtin_expect(LOAD(life.phase) != RECORDING || LOAD(life.cause), 0)) on_unusual_call();
    return true;
}

static inline intptr_t dismiss(bool outermost, intptr_t result) {
    if (outermost) invoked.frame = NULL;
    return result;
}

#define INVOKE(name, words) invoke(&PASTE(procedure_, name), words, __builtin_return_address(0), __builtin_frame_address(0))
