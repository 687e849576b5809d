/* The C library's allocator, which C++ and Fortran use too. A program with another one is left alone.
 *
 * To note every block would slow a program that allocates much. So of each kind of allocation, by place
 * and size, only the first few are noted, and then more each time that one of them has been a buffer. */

enum { FEW = 16, ALWAYS_NOTED = 256 << 10, NEVER_MAPPED = 64 << 10, UNWOUND = 1024 };

#define ALLOCATORS(X) X(malloc) X(calloc) X(realloc) X(free) X(posix_memalign) X(aligned_alloc) X(memalign) X(valloc) X(malloc_usable_size)
#define DECLARE(name) __typeof__(name) *name;
#define FIND(name) allocator.name = dlsym(RTLD_NEXT, #name);

static struct {
    ALLOCATORS(DECLARE)
    uintptr_t operator_new;
    bool finding;
} allocator;

/* Older loaders allocate within dlsym, and make do without. */
APART static bool find_allocator(void) {
    if (allocator.finding) return false;
    allocator.finding = true;
    ALLOCATORS(FIND)
    allocator.finding = false;
    return true;
}

#define HAS(name) (__builtin_expect(allocator.name != NULL, 1) || find_allocator())

static inline int kind_of(const void *caller, size_t size) { return (KEY(caller) + size * 0x9e3779b1) % KINDS; }

static inline bool goes_unnoted(const void *caller, size_t size) {
    return __builtin_expect(heap.made[kind_of(caller, size)] >= FEW && size < ALWAYS_NOTED && !heap.stale_count, 1);
}

static bool is_programs_own(void) { return !invoked.frame && !self.call && !locking && !LOAD(initializing); }

/* The caller of operator new may be a container's allocator, so the first of those are unwound. */
static void take_callers(struct heap_block *b, void *caller) {
    static int unwound[2];
    struct unwound u;
    int *count = &unwound[b->size >= 4096];
    b->callers[0] = caller;
    if (KEY(caller) - allocator.operator_new > 256 || __atomic_fetch_add(count, 1, __ATOMIC_RELAXED) > UNWOUND) return;
    in_heap = true, unwind(&u, caller, ALLOCATION_FRAMES), in_heap = false;
    for (int i = 1; i < u.count; i++) b->callers[i - 1] = u.frames[i].return_address;
}

static void *note_block(void *start, size_t size, void *caller) {
    if (heap.stale_count && !locking) STORE(heap.stale_count, 0); /* what the recorder takes, the program cannot get */
    if (!start || !size || in_heap) return start;
    struct heap_block b = {KEY(start), size, .kind = kind_of(caller, size)};
    bool is_due = heap.made[b.kind] < FEW || size >= ALWAYS_NOTED;
    if (heap.on && !is_programs_own()) return start;
    if (heap.made[b.kind] < FEW && !is_instrumented()) heap.made[b.kind]++;
    if (heap.on && is_due) take_callers(&b, caller), add_heap_block(&b);
    return start;
}

/* A loop that fills the list has said all that it has to. */
static void note_release_in_use(const struct heap_block *b, void *caller) {
    if (heap.in_use_count == sizeof heap.in_use / sizeof *heap.in_use) return;
    heap.in_use[heap.in_use_count] = (struct release){b->start, b->size, caller, b->frames};
    STORE(heap.in_use_count, heap.in_use_count + 1);
}

/* end_block reports whether MPI is using the block. `caller` is NULL where the program is not to blame. */
APART static bool end_block(void *start, void *caller, bool holds_back) {
    if (!heap.on || in_heap) return false;
    lock_heap();
    struct heap_block **link = link_to(KEY(start), KEY(start) + 1), *b = *link && (*link)->start == KEY(start) ? unlink_block(link) : NULL;
    bool in_use = b && b->uses && caller;
    if (in_use) note_release_in_use(b, caller);
    if (in_use && holds_back) b->state = HELD_BACK;
    /* Another thread could be given it unseen, and a large one's addresses go back to the kernel. */
    if (b && caller && holds_back && !in_use && !LOAD(own_threads) && b->size < NEVER_MAPPED) {
        memmove(heap.stale + 1, heap.stale, sizeof heap.stale - sizeof *heap.stale);
        heap.stale[0] = (struct release){b->start, b->size, caller, 0};
        STORE(heap.stale_count, heap.stale_count + (heap.stale_count < (int)(sizeof heap.stale / sizeof *heap.stale)));
    }
    unlock_heap();
    return in_use;
}

#define CALLER __builtin_return_address(0)

APART static void *noted_malloc(size_t size, void *caller) {
    return HAS(malloc) ? note_block(allocator.malloc(size), size, caller) : NULL;
}

/* Nothing goes unnoted before something has been noted, so the allocator has been found by then. */
void *malloc(size_t size) { return goes_unnoted(CALLER, size) ? allocator.malloc(size) : noted_malloc(size, CALLER); }

void *calloc(size_t count, size_t size) {
    if (goes_unnoted(CALLER, count * size)) return allocator.calloc(count, size);
    return HAS(calloc) ? note_block(allocator.calloc(count, size), count * size, CALLER) : NULL;
}

/* The library may yet write to a block that is in use. It is kept from the allocator until then, so that the finding is not lost in a crash. */
APART static void noted_free(void *start, void *caller) {
    if (start && !end_block(start, is_programs_own() ? caller : NULL, true) && HAS(free)) allocator.free(start);
}

void free(void *start) {
    if (__builtin_expect(!*starts_at(KEY(start)) && allocator.free, 1)) allocator.free(start);
    else noted_free(start, CALLER);
}

APART static void *realloc_known(void *old, size_t size, void *caller) {
    /* Once it has moved, another thread may be given the old block, and must find the heap locked. */
    lock_heap();
    void *start = allocator.realloc(old, size);
    struct heap_block **link = link_to(KEY(old), KEY(old) + 1), *b = *link && (*link)->start == KEY(old) && (start || !size) ? unlink_block(link) : NULL;
    if (b && b->uses && start != old && is_programs_own()) note_release_in_use(b, caller);
    unlock_heap();
    return note_block(start, size, caller);
}

void *realloc(void *old, size_t size) {
    if (*starts_at(KEY(old)) && heap.on && !in_heap) return realloc_known(old, size, CALLER);
    if (goes_unnoted(CALLER, size)) return allocator.realloc(old, size);
    return HAS(realloc) ? note_block(allocator.realloc(old, size), size, CALLER) : NULL;
}

int posix_memalign(void **start, size_t alignment, size_t size) {
    int error = HAS(posix_memalign) ? allocator.posix_memalign(start, alignment, size) : ENOMEM;
    if (!error) note_block(*start, size, CALLER);
    return error;
}

void *aligned_alloc(size_t alignment, size_t size) { return HAS(aligned_alloc) ? note_block(allocator.aligned_alloc(alignment, size), size, CALLER) : NULL; }
void *memalign(size_t alignment, size_t size) { return HAS(memalign) ? note_block(allocator.memalign(alignment, size), size, CALLER) : NULL; }
void *valloc(size_t size) { return HAS(valloc) ? note_block(allocator.valloc(size), size, CALLER) : NULL; }

/* A program that asks may use more than it allocated. */
size_t malloc_usable_size(void *start) {
    size_t size = HAS(malloc_usable_size) ? allocator.malloc_usable_size(start) : 0;
    if (*starts_at(KEY(start)) && heap.on && !in_heap) {
        lock_heap();
        struct heap_block *b = block_at(start);
        if (b && b->start == KEY(start) && size > b->size) b->size = size;
        unlock_heap();
    }
    return size;
}

WRAP(Alloc_mem, (MPI_Aint size, MPI_Info info, void *start), (size, info, start)) {
    int rc = real(size, info, start);
    if (rc == MPI_SUCCESS && size > 0 && heap.on && !c->outer) add_heap_block(&(struct heap_block){KEY(*(void **)start), size, .callers = {c->caller}});
    return rc;
}

/* This is wrapped for as long as the process lives, or a block could outlast its memory. */
#define FREE_MEM(symbol, profiled) \
    int symbol(void *start) { \
        const intptr_t words[] = WORDS_Free_mem(start); \
        bool outermost = INVOKE(Free_mem, words); \
        end_block(start, outermost ? CALLER : NULL, false); \
        return dismiss(outermost, NEXT(Free_mem, profiled)(start)); \
    }

FREE_MEM(MPI_Free_mem, false) FREE_MEM(PMPI_Free_mem, true)

static void stop_heap_in_child(void) { heap.on = false; }

/* The program's own definitions come before the recorder's, so a trial shows whether all of its calls get here. */
static bool sees_every_call(void) {
    void *(*volatile allocate)(size_t) = dlsym(RTLD_DEFAULT, "malloc"), *(*volatile grow)(void *, size_t) = dlsym(RTLD_DEFAULT, "realloc");
    void (*volatile release)(void *) = dlsym(RTLD_DEFAULT, "free");
    void *start = allocate(8);
    bool seen = heap.root && (start = grow(start, 16)) && heap.root->size == 16;
    release(start);
    return seen && !heap.root;
}

__attribute__((constructor)) static void watch_heap(void) {
    if (!getenv("RNDV_RECORD_DIR") || !HAS(malloc) || module_of(allocator.malloc) != module_of(dlsym(RTLD_NEXT, "gnu_get_libc_version"))) return;
    allocator.operator_new = KEY(dlsym(RTLD_DEFAULT, "_Znwm"));
    (void)dlerror();
    pthread_atfork(NULL, NULL, stop_heap_in_child);
    memset(heap.made, 0, sizeof heap.made);
    heap.on = true;
    heap.on = sees_every_call(), heap.stale_count = 0;
}
