/* The loads and stores that the hooks pass on. Each thread folds its own into runs, and every call
 * that is not a failed poll first writes down those of all threads. What a call itself does is left out. */

enum { OPEN_RUNS = 1 << 10, MOST_RUNS = 1 << 18 };

/* A run is `count` stretches of `length` bytes, `stride` apart, that one instruction has touched. */
struct run {
    void *caller;
    uintptr_t start, length, count, stride;
    int kind;
};

/* An open run takes the accesses that follow each other at its stride, which may be negative. */
struct open_run {
    void *caller; /* NULL once it has been closed */
    uintptr_t next, stride, start;
    uint32_t size, kind;
    size_t earlier; /* one more than the place of the slot's last closed run */
    bool listed;
} __attribute__((aligned(64)));

struct runs {
    struct open_run open[OPEN_RUNS];
    bool locked, ended;
    uint16_t listed[OPEN_RUNS];
    size_t listed_count, count, room;
    struct run *closed;
    struct runs *next;
};

static struct runs *every_threads_runs;
static pthread_key_t runs_end;
static THREAD_LOCAL struct runs *own_runs;
static THREAD_LOCAL bool in_runs;

static uintptr_t end_of(const struct run *r) { return r->start + (r->count - 1) * r->stride + r->length; }

/* fold adds `next` to `r` if the two make one run. Only with `strides` does it make a run that has gaps. */
static bool fold(struct run *r, const struct run *next, bool strides) {
    if (r->caller != next->caller || r->kind != next->kind || next->start < r->start) return false;
    uintptr_t gap = next->start - r->start;
    if (r->count == next->count && (r->count == 1 || r->stride == next->stride) && gap <= r->length) {
        if (gap + next->length > r->length) r->length = gap + next->length;
        if (r->count > 1 && r->length >= r->stride) r->length = end_of(r) - r->start, r->count = 1, r->stride = 0;
        return true;
    }
    if (r->count == 1 && end_of(next) <= end_of(r)) return true;
    if (!strides || next->count > 1 || next->length != r->length || (r->count > 1 && gap != r->count * r->stride)) return false;
    r->stride = gap / r->count++;
    return true;
}

static int by_place(const void *a, const void *b) {
    const struct run *x = a, *y = b;
    if (x->caller != y->caller) return x->caller < y->caller ? -1 : 1;
    return x->kind != y->kind ? x->kind - y->kind : (x->start > y->start) - (x->start < y->start);
}

static void fold_all(struct runs *t, bool strides) {
    size_t kept = 0;
    for (size_t i = 0; i < t->count; i++)
        if (!kept || !fold(&t->closed[kept - 1], &t->closed[i], strides)) t->closed[kept++] = t->closed[i];
    t->count = kept;
}

static void compact(struct runs *t) {
    if (t->count > 1) qsort(t->closed, t->count, sizeof *t->closed, by_place), fold_all(t, false);
}

static void add_run(struct runs *t, struct open_run *slot, struct run r) {
    /* Rows are likely to keep their distance. Single elements may yet be joined by their neighbors. */
    if (slot->earlier && slot->earlier <= t->count && fold(&t->closed[slot->earlier - 1], &r, r.length > 16)) return;
    if (t->count == t->room) {
        compact(t);
        if (t->count > MOST_RUNS) set_flag(TOUCHES_CUT), t->count = MOST_RUNS;
        if (t->count >= t->room / 2) t->closed = resize(t->closed, t->room = 2 * t->count + 64, sizeof r);
    }
    t->closed[t->count++] = r, slot->earlier = t->count;
}

static void close_run(struct runs *t, struct open_run *o) {
    intptr_t stride = o->stride;
    struct run r = {o->caller, o->start, o->size, (intptr_t)(LOAD(o->next) - o->start) / stride, stride < 0 ? -stride : stride, o->kind};
    if (!o->caller) return;
    STORE(o->caller, NULL);
    if (stride < 0) r.start -= (r.count - 1) * r.stride;
    if (r.stride <= r.length) r.length = end_of(&r) - r.start, r.count = 1;
    /* Any two accesses have a stride. */
    if (r.count == 2) r.count = 1, add_run(t, o, (struct run){r.caller, r.start + r.stride, r.length, 1, 0, r.kind});
    if (r.count == 1) r.stride = 0;
    add_run(t, o, r);
}

static void end_runs(void *runs) { own_runs = NULL, STORE(((struct runs *)runs)->ended, true); }

/* A thread takes over the runs of one that has ended. The list only grows, so it needs no lock. */
static struct runs *adopt_runs(void) {
    struct runs *t = LOAD(every_threads_runs);
    while (t && !__atomic_exchange_n(&t->ended, false, __ATOMIC_ACQ_REL)) t = t->next;
    if (!t && (t = mmap(NULL, sizeof *t, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) == MAP_FAILED) return set_flag(TOUCHES_CUT), NULL;
    if (!t->room) {
        t->closed = resize(NULL, t->room = 64, sizeof *t->closed);
        while (!__atomic_compare_exchange_n(&every_threads_runs, &t->next, t, true, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) continue;
    }
    pthread_setspecific(runs_end, t);
    return t;
}

static inline size_t slot_of(const void *caller) { return KEY(caller) / 4 % OPEN_RUNS; }

static struct runs *lock_own_runs(void) {
    if (in_runs || locking || self.call || !LOAD(journal.on)) return NULL;
    in_runs = true;
    if (!own_runs) own_runs = adopt_runs();
    if (own_runs) spin_on(&own_runs->locked);
    else in_runs = false;
    return own_runs;
}

static void unlock_own_runs(void) { __atomic_clear(&own_runs->locked, __ATOMIC_RELEASE), in_runs = false; }

APART static void break_run(uintptr_t address, size_t size, int kind, void *caller) {
    struct runs *t = lock_own_runs();
    if (!t) return;
    struct open_run *o = &t->open[slot_of(caller)];
    if (o->caller == caller && o->next - o->stride == o->start && address != o->start) {
        o->stride = address - o->start, o->next = address + o->stride;
    } else {
        if (o->listed) close_run(t, o);
        else t->listed[t->listed_count++] = slot_of(caller);
        *o = (struct open_run){caller, address + size, size, address, size, kind, o->earlier, true};
    }
    unlock_own_runs();
}

/* This takes no lock. An access that races with another thread's call may be lost, and no more. */
static void note_touch(uintptr_t address, size_t size, int kind, void *caller) {
    if (invoked.frame) return;
    struct open_run *o = own_runs ? &own_runs->open[slot_of(caller)] : NULL;
    if (!o || __atomic_load_n(&o->caller, __ATOMIC_RELAXED) != caller) break_run(address, size, kind, caller);
    else if (address == o->next) __atomic_store_n(&o->next, address + o->stride, __ATOMIC_RELAXED);
    else if (address + o->stride == o->next) o->kind |= kind == TOUCH_LOADS && size <= 8 ? TOUCH_POLLS : 0;
    else break_run(address, size, kind, caller);
}

static void note_range(uintptr_t address, size_t size, int kind, void *caller) {
    const uint32_t *pages = watches.hooks.pages[kind & TOUCH_STORES];
    uintptr_t page = address >> HOOK_PAGE_BITS, last = (address + size - 1) >> HOOK_PAGE_BITS;
    if (!size || invoked.frame || size >> 48) return;
    while (page <= last && !pages[page % HOOK_PAGES]) page++;
    struct runs *t = page <= last ? lock_own_runs() : NULL;
    if (!t) return;
    add_run(t, &t->open[(slot_of(caller) + (kind & TOUCH_STORES)) % OPEN_RUNS], (struct run){caller, address, size, 1, 0, kind});
    unlock_own_runs();
}

const struct hooks *rndv_hooks_1(void) {
    if (!__atomic_exchange_n(&watches.instrumented, true, __ATOMIC_ACQ_REL)) {
        pthread_key_create(&runs_end, end_runs);
        watches.hooks.access = note_touch, watches.hooks.range = note_range;
        if (LOAD(journal.on)) set_flag(INSTRUMENTED);
    }
    return &watches.hooks;
}

APART static void record_runs(struct runs *t) {
    static struct draft touches;
    enum { RECORD_SIZE = 1024 };
    spin_on(&t->locked);
    while (t->listed_count) {
        struct open_run *o = &t->open[t->listed[--t->listed_count]];
        close_run(t, o), o->listed = false;
    }
    compact(t), fold_all(t, true);
    for (const struct run *r = t->closed, *end = r + t->count; r < end; r++) {
        if (is_watched(r->start, end_of(r), r->kind & TOUCH_STORES)) {
            put(&touches, F_TOUCH, r->kind), put(&touches, F_SITE, site_at(r->caller)->id);
            put(&touches, F_ADDRESS, r->start), put(&touches, F_BYTES, r->length);
            if (r->count > 1) put(&touches, F_COUNT, r->count), put(&touches, F_LOCAL_STRIDE, r->stride);
        }
        if (touches.size > RECORD_SIZE || (touches.size && r + 1 == end)) end_record(start_record(R_TOUCHES, journal.clock, 0, &touches)), touches.size = 0;
    }
    t->count = 0;
    __atomic_clear(&t->locked, __ATOMIC_RELEASE);
}

static inline void record_touches(void) {
    for (struct runs *t = LOAD(every_threads_runs); t; t = t->next)
        if (LOAD(t->listed_count) || LOAD(t->count)) record_runs(t);
    if (LOAD(heap.in_use_count)) record_releases();
}
