/* The program's heap blocks, so that a buffer has a size and a life. wrap_heap.c feeds this.
 *
 * The blocks have a lock and a store of their own: the allocator is called under the recorder's lock, and
 * a program that overruns a block must not find the recorder's notes behind it. */

enum { MOST_BLOCKS_KNOWN = 1 << 16, ALLOCATION_FRAMES = 8, START_SLOTS = 1 << 18, KINDS = 1 << 14 };

struct heap_block {
    uintptr_t start, size;
    struct heap_block *left, *right; /* in a treap, by address */
    void *callers[ALLOCATION_FRAMES];
    int frames; /* the callers' definition, once they have one */
    int kind;   /* of allocation: a hash of its place and size */
    int uses;   /* by operations under way, windows and persistent requests */
    enum { ALLOCATED, GONE, HELD_BACK } state;
};

/* A release is the end of a block. */
struct release {
    uintptr_t start, size;
    void *caller;
    int frames;
};

static struct {
    bool on, locked;
    int stale_count; /* of `stale` */
    uint64_t changes;
    struct heap_block *root, *spare;
    int taken;
    struct release stale[4];    /* the latest, for as long as nothing has been allocated since */
    struct release in_use[256]; /* that the file does not have yet */
    int in_use_count;
    unsigned char made[KINDS];         /* allocations of each kind since one was last a buffer */
    unsigned char starts[START_SLOTS]; /* how many known blocks begin at an address with this slot */
    struct heap_block blocks[MOST_BLOCKS_KNOWN];
} heap;

static THREAD_LOCAL bool in_heap; /* a signal's handler may allocate, and so may the unwinder */

static void lock_heap(void) { in_heap = true, spin_on(&heap.locked); }
static void unlock_heap(void) { __atomic_clear(&heap.locked, __ATOMIC_RELEASE), in_heap = false; }

static inline unsigned char *starts_at(uintptr_t start) { return &heap.starts[start / 16 % START_SLOTS]; }

static uint64_t priority_of(const struct heap_block *b) {
    uint64_t h = b->start * UINT64_C(0x9e3779b97f4a7c15);
    return (h ^ h >> 32) * UINT64_C(0xd6e8feb86659fd93);
}

/* link_to returns the link to a block that meets a range, or a null one. */
static struct heap_block **link_to(uintptr_t low, uintptr_t high) {
    struct heap_block **link = &heap.root;
    while (*link && (high <= (*link)->start || low >= (*link)->start + (*link)->size)) link = low < (*link)->start ? &(*link)->left : &(*link)->right;
    return link;
}

static void recycle_block(struct heap_block *b) { b->left = heap.spare, heap.spare = b; }

static struct heap_block *unlink_block(struct heap_block **link) {
    struct heap_block *b = *link, *left = b->left, *right = b->right;
    while (left && right) {
        if (priority_of(left) > priority_of(right)) *link = left, link = &left->right, left = *link;
        else *link = right, link = &right->left, right = *link;
    }
    *link = left ? left : right;
    *starts_at(b->start) -= *starts_at(b->start) < UCHAR_MAX;
    b->state = GONE, STORE(heap.changes, heap.changes + 1);
    if (!b->uses) recycle_block(b);
    return b;
}

static void link_block(struct heap_block *b) {
    struct heap_block **link = &heap.root, **left = &b->left, **right = &b->right;
    while (*link && priority_of(*link) > priority_of(b)) link = b->start < (*link)->start ? &(*link)->left : &(*link)->right;
    for (struct heap_block *rest = *link; rest;) {
        if (rest->start < b->start) *left = rest, left = &rest->right, rest = *left;
        else *right = rest, right = &rest->left, rest = *right;
    }
    *left = *right = NULL, *link = b;
    *starts_at(b->start) += *starts_at(b->start) < UCHAR_MAX;
    STORE(heap.changes, heap.changes + 1);
}

__attribute__((unused)) static void add_heap_block(const struct heap_block *made) {
    lock_heap();
    for (struct heap_block **link; *(link = link_to(made->start, made->start + made->size));) unlink_block(link); /* freed unseen */
    struct heap_block *b = heap.spare ? heap.spare : heap.taken < MOST_BLOCKS_KNOWN ? &heap.blocks[heap.taken++] : NULL;
    if (b && b == heap.spare) heap.spare = b->left;
    if (b) *b = *made, link_block(b);
    unlock_heap();
}

/* block_at needs the heap's lock. */
static struct heap_block *block_at(const void *address) { return *link_to(KEY(address), KEY(address) + 1); }

static int define_callers(void *const *callers) {
    static struct table defined;
    uintptr_t key = 0;
    for (int i = 0; i < ALLOCATION_FRAMES && callers[i]; i++) key = (key ^ KEY(callers[i])) * UINT64_C(0x9e3779b97f4a7c15) + 1;
    intptr_t id = (intptr_t)table_get(&defined, key);
    if (id || !has_room_for_frames()) return id;
    int ids[ALLOCATION_FRAMES], count = 0;
    for (; count < ALLOCATION_FRAMES && callers[count]; count++) ids[count] = site_at(callers[count])->id;
    for (int i = 0; i < count; i++) put(&definition, F_SITE, ids[i]);
    table_set(&defined, key, (void *)(id = define_frames()));
    return id;
}

/* A whereabouts says which block an address lay in, if any, when the heap had seen so many changes. */
struct whereabouts {
    const void *address;
    uint64_t changes;
    uintptr_t start, size;
    int frames, kind;
};

/* Defining a block's callers takes the loader's lock, so the heap's is let go for that. */
APART static struct whereabouts whereabouts_of(const void *address) {
    lock_heap();
    struct heap_block *b = block_at(address);
    if (b && !b->frames) {
        struct heap_block copy = *b;
        unlock_heap();
        int frames = define_callers(copy.callers);
        lock_heap();
        if ((b = block_at(address))) b->frames = frames;
    }
    struct whereabouts w = {.address = address, .changes = heap.changes};
    if (b) w.start = b->start, w.size = b->size, w.frames = b->frames, w.kind = b->kind;
    unlock_heap();
    return w;
}

APART static void put_freed_block(struct draft *d, const void *address) {
    struct release found = {.size = 0};
    lock_heap();
    for (const struct release *r = heap.stale; !found.size && r < heap.stale + LOAD(heap.stale_count); r++)
        if (KEY(address) - r->start < r->size) found = *r;
    unlock_heap();
    if (!found.size) return;
    put(d, F_FREED_BLOCK, define_callers((void *[ALLOCATION_FRAMES]){found.caller}));
    put(d, F_BLOCK_OFFSET, KEY(address) - found.start), put(d, F_BLOCK_SIZE, found.size);
}

/* A loop asks for the same few buffers, so the answers are kept, under the recorder's lock. */
static const struct whereabouts *find_block(const void *address) {
    static struct whereabouts answers[64], nowhere;
    if (!heap.on) return &nowhere;
    struct whereabouts *w = &answers[KEY(address) * UINT64_C(0x9e3779b97f4a7c15) >> 58];
    if (w->address != address || w->changes != LOAD(heap.changes)) *w = whereabouts_of(address);
    if (w->size) heap.made[w->kind] = 0;
    return w;
}

static void put_block(struct draft *d, const void *address) {
    const struct whereabouts *w = find_block(address);
    if (w->size) put(d, F_BLOCK, w->frames), put(d, F_BLOCK_OFFSET, KEY(address) - w->start), put(d, F_BLOCK_SIZE, w->size);
    else if (heap.on && LOAD(heap.stale_count)) put_freed_block(d, address);
}

APART static void record_releases(void) {
    static struct release taken[sizeof heap.in_use / sizeof *heap.in_use];
    lock_heap();
    int count = heap.in_use_count;
    memcpy(taken, heap.in_use, count * sizeof *taken), STORE(heap.in_use_count, 0);
    unlock_heap();
    for (const struct release *r = taken; r < taken + count; r++) {
        int site = site_at(r->caller)->id;
        put(&definition, F_TOUCH, TOUCH_FREES), put(&definition, F_SITE, site), put(&definition, F_BLOCK, r->frames);
        put(&definition, F_ADDRESS, r->start), put(&definition, F_BYTES, r->size);
        append_definition(R_TOUCHES);
    }
}
