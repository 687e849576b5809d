/* The frames above a call, which give its callers and lead to the variables on its stack.
 *
 * Unwinding takes microseconds, so each stack is unwound once. From then on it is known by the words that
 * decided the unwinding: the return addresses, and the saved frame pointers of frames whose size may vary.
 * Those form a tree, in which each node says which word to read next. */

enum { MOST_CALLERS = 48, MOST_NODES = 1 << 17 };

#ifdef __x86_64__
enum { FRAME_POINTER = 6 }; /* as DWARF numbers the registers */
#else
enum { FRAME_POINTER = 29 };
#endif

struct unwound {
    int count, most;
    void *from;    /* the return address of the first frame that is wanted */
    bool cut;
    struct frame {
        void *return_address;
        uintptr_t stack_pointer, frame_pointer; /* at its call */
    } frames[MOST_CALLERS + 1];
};

static _Unwind_Reason_Code take_frame(struct _Unwind_Context *context, void *data) {
    struct unwound *u = data;
    void *return_address = (void *)_Unwind_GetIP(context);
    if (!return_address || (!u->count && return_address != u->from)) return _URC_NO_REASON;
    u->frames[u->count++] = (struct frame){return_address, _Unwind_GetCFA(context), _Unwind_GetGR(context, FRAME_POINTER)};
    return (u->cut = u->count > u->most) ? _URC_END_OF_STACK : _URC_NO_REASON;
}

/* A message may have overrun a buffer on the stack, and left a wild return address. */
static void unwind(struct unwound *u, void *from, int most) {
    sigjmp_buf escape, *outer = on_fault;
    u->count = 0, u->most = most, u->from = from, u->cut = false;
    if (sigsetjmp(escape, 0)) u->cut = true;
    else on_fault = &escape, _Unwind_Backtrace(take_frame, u);
    on_fault = outer;
}

struct stack {
    int id;        /* 0 if its frames are not in the file */
    int site;      /* of its first frame outside the language bindings */
    bool scripted; /* a Python interpreter is among its callers */
    bool from_mpi4py;
};

static struct {
    struct node {
        const uintptr_t *next; /* NULL where the stack is known */
        const struct node *parent;
        uintptr_t word;
        struct node *last_child;
        struct stack stack;
    } nodes[MOST_NODES];
    struct table children;
    int count, defined;
} stacks;

static uintptr_t child_key(const struct node *parent, uintptr_t word) { return KEY(parent) * UINT64_C(0xd6e8feb86659fd93) + word; }

static inline struct node *find_child(struct node *parent, uintptr_t word) {
    if (parent->last_child && parent->last_child->word == word) return parent->last_child;
    struct node *child = table_get(&stacks.children, child_key(parent, word));
    return child && child->parent == parent && child->word == word ? parent->last_child = child : NULL;
}

static struct node *make_child(struct node *parent, uintptr_t word) {
    struct node *child = find_child(parent, word);
    if (child) return child;
    *(child = &stacks.nodes[++stacks.count]) = (struct node){.parent = parent, .word = word};
    table_set(&stacks.children, child_key(parent, word), child);
    return child;
}

/* word_below returns the highest place on the stack, under `limit`, that holds a value. */
__attribute__((no_sanitize_address)) static const uintptr_t *word_below(uintptr_t limit, uintptr_t value, const void *floor) {
    enum { REACH = 1 << 12 };
    const uintptr_t *at = (const uintptr_t *)limit;
    for (int i = 0; i < REACH && (const void *)--at >= floor; i++)
        if (*at == value) return at;
    return NULL;
}

/* extend adds a word to a path. Where the tree goes on already, it has the word that it chose before. */
__attribute__((no_sanitize_address)) static struct node *extend(struct node *node, const uintptr_t *word) {
    if (!node->next) node->next = word;
    return make_child(node, *node->next);
}

static int define_frames(void) {
    put(&definition, F_SLOT, ++stacks.defined);
    defined_bytes += definition.size;
    append_definition(R_FRAMES);
    return stacks.defined;
}

/* With --keep, every summary repeats the definitions. */
static bool has_room_for_frames(void) { return !journal.half || defined_bytes < journal.half / 8; }

static struct stack define_stack(const struct unwound *u, int count, struct stack stack) {
    for (int i = count - 1; i >= 0; i--) {
        int site = site_at(u->frames[i].return_address)->id; /* which defines it, ahead of the stack */
        if (site) stack.site = site;
    }
    if (!has_room_for_frames()) return stack;
    for (const struct frame *f = u->frames; f < u->frames + count; f++) {
        int site = site_at(f->return_address)->id;
        if (!site) continue;
        put(&definition, F_SITE, site), put(&definition, F_STACK_POINTER, f->stack_pointer), put(&definition, F_FRAME_POINTER, f->frame_pointer);
        if (f + 1 < u->frames + u->count) put(&definition, F_FRAME_END, f[1].stack_pointer);
    }
    if (count == u->count && !u->cut) put(&definition, F_OUTERMOST, 1);
    stack.id = define_frames();
    return stack;
}

APART static struct stack learn_stack(void *caller, void *frame) {
    static struct unwound u;
    struct stack stack = {.site = site_at(caller)->id, .from_mpi4py = site_at(caller)->in_mpi4py};
    if (stacks.count > MOST_NODES - 4 * MOST_CALLERS) {
        free(stacks.children.cells);
        stacks.children = (struct table){0}, stacks.count = 0, stacks.nodes[0].last_child = NULL;
    }
    struct node *node = make_child(make_child(stacks.nodes, KEY(caller)), KEY(frame));
    unwind(&u, caller, MOST_CALLERS);
    int count = u.count > 0;
    for (; count < u.count - u.cut; count++) {
        const struct frame *inner = &u.frames[count - 1], *f = inner + 1;
        if (!has_room_for_frames() && site_at(inner->return_address)->id) break;
        bool has_pointer = inner->frame_pointer + 2 * sizeof(void *) == f->stack_pointer;
        const uintptr_t *saved = has_pointer ? word_below(inner->stack_pointer, inner->frame_pointer, frame) : NULL;
        const uintptr_t *slot = word_below(f->stack_pointer, KEY(f->return_address), (void *)inner->stack_pointer);
        if (f->stack_pointer <= inner->stack_pointer || !slot) break; /* another stack, as a signal's handler has */
        node = extend(saved ? extend(node, saved) : node, slot);
        if ((stack.scripted = site_at(f->return_address)->in_python)) break;
    }
    stack.scripted |= stack.from_mpi4py;
    while (node->next) node = extend(node, NULL);
    return node->stack = define_stack(&u, count, stack);
}

__attribute__((no_sanitize_address)) static inline struct stack stack_at(void *caller, void *frame) {
    struct node *node = find_child(stacks.nodes, KEY(caller));
    if (node) node = find_child(node, KEY(frame));
    while (node && node->next) node = find_child(node, *node->next);
    return node ? node->stack : learn_stack(caller, frame);
}
