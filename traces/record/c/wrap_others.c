/* Every other procedure of mpi.h. Those that may communicate are recorded by name, and the rest only passed on.
 *
 * Every argument of theirs is an integer or a pointer. So one signature passes
 * them all on, and an assembler name spares it the clash with mpi.h. */

typedef intptr_t word;
typedef word any_function(word, word, word, word, word, word, word, word, word, word, word, word, word);

static inline word call_with(void *real, const word *a) {
    return ((any_function *)real)(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12]);
}

static int record_by_name(struct call *c, const struct procedure *p, void *real, const word *words) {
    describe(c, CALL_Unmodelled);
    put_text(c->draft, F_NAME, p->name);
    c->polls = p->flag;
    enter(c);
    int rc = call_with(real, words);
    if (rc == MPI_SUCCESS && p->flag && !*(int *)words[p->flag - 1]) return missed(c), leave_miss();
    if (returned(c, rc) && p->made) adopt_comm(*(MPI_Comm *)words[p->made - 1]);
    return leave(c);
}

static int record_new_handle(struct call *c, const struct procedure *p, void *real, const word *words) {
    describe(c, p->class == MAKES_GROUP ? CALL_Group_create : CALL_Op_create);
    if (p->class == MAKES_GROUP) name_call(c, p->name);
    put(c->draft, F_VALUE, NULL_ID);
    if ((!strcmp(p->name, "Group_incl") || !strcmp(p->name, "Group_excl")) && readable((void *)words[2], (int)words[1], sizeof(int)))
        for (int i = 0; i < (int)words[1]; i++) put(c->draft, F_ITEM, ((const int *)words[2])[i]);
    enter(c);
    if (!returned(c, call_with(real, words))) return leave(c);
    const void *made = (void *)words[p->made - 1];
    if (p->class == MAKES_OP) put_counted(c, &operators, KEY(*(MPI_Op *)made));
    else if (*(MPI_Group *)made != MPI_GROUP_EMPTY && *(MPI_Group *)made != MPI_GROUP_NULL) put_counted(c, &groups, KEY(*(MPI_Group *)made));
    return leave(c);
}

#ifdef RNDV_LINKED
#define LINKAGE __attribute__((weak)) /* the program may have wrappers of its own */
#define KNOWN_NEXT(name) (void *)PMPI_##name
#else
#define LINKAGE
#define KNOWN_NEXT(name) NULL
#endif

APART static word pass_on(struct procedure *p, void *real, bool profiled, const word *words, void *caller, void *frame) {
#ifndef RNDV_LINKED
    if (!(real = LOAD(p->next[profiled]))) {
        char symbol[80];
        snprintf(symbol, sizeof symbol, "PMPI_%s", p->name);
        STORE(p->next[profiled], real = next_function(symbol, profiled));
    }
#endif
    struct call c;
    bool outermost = invoke(p, words, caller, frame);
    if (p->class == BY_NAME || !strcmp(p->name, "Grequest_start")) STORE(has_foreign_requests, true);
    bool counts = p->class == MAKES_GROUP || p->class == MAKES_OP;
    if ((p->class != BY_NAME && !counts) || !begin(&c, caller, frame, profiled)) return dismiss(outermost, call_with(real, words));
    return dismiss(outermost, finish(&c, (counts ? record_new_handle : record_by_name)(&c, p, real, words)));
}

#define PASSER(prefix, name, profiled, parameters, arguments) \
    LINKAGE word rndv_##prefix##name parameters __asm__(#prefix #name); \
    word rndv_##prefix##name parameters { \
        word words[MOST_ARGUMENTS] = {SPREAD arguments}; \
        return pass_on(&procedure_##name, KNOWN_NEXT(name), profiled, words, __builtin_return_address(0), __builtin_frame_address(0)); \
    }

#define PASS_ON(name, parameters, arguments) PASSER(MPI_, name, false, parameters, arguments) PROFILED(PASSER(PMPI_, name, true, parameters, arguments))

#include "others.h" /* written by procedures.go */

#define TIMER(symbol, name, profiled) \
    LINKAGE double symbol(void) { \
        bool outermost = INVOKE(name, NULL); \
        double seconds = NEXT(name, profiled)(); \
        return dismiss(outermost, 0), seconds; \
    }

TIMER(MPI_Wtime, Wtime, false) PROFILED(TIMER(PMPI_Wtime, Wtime, true))
TIMER(MPI_Wtick, Wtick, false) PROFILED(TIMER(PMPI_Wtick, Wtick, true))
