/* The memory that MPI may be using between calls: the buffers of operations under way, and windows.
 * This only decides which frees, loads and stores are worth recording. It errs on the side of more, and the checker judges. */

struct watch {
    uintptr_t low, high;
    bool written; /* by MPI, so that loads matter too */
    bool marked;  /* its pages are, for the hooks */
    intptr_t key; /* by which its owner ends it: a target, or an attachment's address */
    struct heap_block *block;
    struct watch *next;           /* of its owner */
    struct watch *older, *newer; /* among the marked ones */
};

static struct {
    struct hooks hooks;
    bool instrumented;
    struct watch *marked, *spare;
    int64_t marked_count;
} watches;

static bool is_instrumented(void) { return LOAD(watches.instrumented); }

static void mark(struct watch *w, bool marked) {
    enum { WIDEST_ACCESS = 16 }; /* a hook looks only at the page of the first byte */
    if (w->marked == marked || !is_instrumented()) return;
    int change = (w->marked = marked) ? 1 : -1;
    uintptr_t first = (w->low - WIDEST_ACCESS) >> HOOK_PAGE_BITS, pages = ((w->high - 1) >> HOOK_PAGE_BITS) - first + 1;
    for (uintptr_t i = 0; i < pages && i < HOOK_PAGES; i++) {
        watches.hooks.pages[TOUCH_STORES][(first + i) % HOOK_PAGES] += change;
        watches.hooks.pages[TOUCH_LOADS][(first + i) % HOOK_PAGES] += change * w->written;
    }
    watches.marked_count += change;
    if (marked) w->newer = NULL, w->older = watches.marked, watches.marked = w;
    else *(w->newer ? &w->newer->older : &watches.marked) = w->older;
    if (w->older) w->older->newer = marked ? w : w->newer;
}

static void mark_all(struct watch *chain, bool marked) {
    for (; chain; chain = chain->next) mark(chain, marked);
}

static void watch_range(struct watch **chain, uintptr_t low, uintptr_t high, bool written, intptr_t key) {
    struct watch *w = *chain;
    if (low >= high || (w && w->key == key && w->written >= written && w->low <= low && high <= w->high)) return;
    struct heap_block *block = NULL;
    if (heap.on) {
        lock_heap();
        block = block_at((void *)low);
        if (w && w->key == key && w->block == block && !is_instrumented()) block = NULL;
        if (block) block->uses++;
        unlock_heap();
    }
    if (!block && !is_instrumented()) return;
    w = watches.spare ? watches.spare : resize(NULL, 1, sizeof *w);
    if (watches.spare) watches.spare = w->next;
    *w = (struct watch){low, high, written, .key = key, .block = block, .next = *chain};
    mark(*chain = w, true);
}

static void watch_buffer(struct watch **chain, const struct buffer *b, bool written, intptr_t key) {
    if (capacity(b) <= 0 || b->address == MPI_IN_PLACE) return;
    int64_t first = scaled(KEY(b->address), 1, b->type->true_lb), last = scaled(first, b->count - 1, b->type->extent);
    watch_range(chain, first < last ? first : last, scaled(first < last ? last : first, 1, b->type->true_extent), written, key);
}

APART static void watch_sides(struct watch **chain, const struct buffer sides[2], intptr_t key) {
    watch_buffer(chain, &sides[SEND_SIDE], false, key), watch_buffer(chain, &sides[RECV_SIDE], true, key);
}

static void watch_region(struct watch **chain, const struct region *r, bool written) {
    for (int i = 0; i < r->count; i++) watch_buffer(chain, &r->blocks[i], written, 0);
}

static void stop_using(struct heap_block *b) {
    lock_heap();
    void *held_back = !--b->uses && b->state == HELD_BACK ? (void *)b->start : NULL;
    if (!b->uses && b->state != ALLOCATED) recycle_block(b);
    unlock_heap();
    free(held_back);
}

/* MPI_ANY_SOURCE stands for every key. */
static void end_watches(struct watch **link, intptr_t key) {
    for (struct watch *w; (w = *link);) {
        if (key != MPI_ANY_SOURCE && w->key != key) {
            link = &w->next;
            continue;
        }
        mark(w, false);
        if (w->block) stop_using(w->block);
        *link = w->next, w->next = watches.spare, watches.spare = w;
    }
}

/* With many watches, the pages have to do. */
static bool is_watched(uintptr_t low, uintptr_t high, bool stores) {
    const struct watch *w = watches.marked;
    if (watches.marked_count > 64) return true;
    while (w && (high <= w->low || low >= w->high || !(stores || w->written))) w = w->older;
    return w;
}
