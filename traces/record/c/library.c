/* Finding the MPI library. The preload reaches launchers and shells too, and Python loads MPI
 * late, so nothing here is bound by the linker: every name is looked up on first use. */

#define PASTE(a, b) PASTE_(a, b)
#define PASTE_(a, b) a##b
#define TEXT(a) TEXT_(a)
#define TEXT_(a) #a
#define SPREAD(...) __VA_ARGS__
#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define ONCE(lookup) \
    ({ \
        static void *cached_; \
        void *found_ = LOAD(cached_); \
        if (!found_) STORE(cached_, found_ = (lookup)); \
        found_; \
    })

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#ifdef RNDV_LINKED

/* Linked into the program, the recorder is an ordinary user of the profiling interface. */
#define NEXT(name, profiled) PASTE(PMPI_, name)
static bool is_beneath(void *address) { return (void)address, true; }
static bool has_library(void) { return true; }

#else

#define NEXT(name, profiled) ((__typeof__(PASTE(PMPI_, name)) *)ONCE(next_function("PMPI_" TEXT(name), profiled)))

static void *module_of(void *address) {
    Dl_info info;
    return address && dladdr(address, &info) ? info.dli_fbase : NULL;
}

struct nth_module {
    int n;
    const char *name;
};

static int take_nth_module(struct dl_phdr_info *info, size_t size, void *data) {
    struct nth_module *wanted = data;
    (void)size;
    wanted->name = info->dlpi_name;
    return wanted->n-- == 0;
}

/* The library is what defines a function that no tool has reason to wrap. */
static void *open_library(void) {
    for (int n = 0;; n++) {
        struct nth_module module = {n, NULL};
        if (!dl_iterate_phdr(take_nth_module, &module)) return NULL;
        void *handle = dlopen(*module.name ? module.name : NULL, RTLD_LAZY | RTLD_NOLOAD);
        Dl_info info;
        void *probe = handle ? dlsym(handle, "PMPI_Get_version") : NULL;
        if (probe && dladdr(probe, &info)) return dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    }
}

static void *library_symbol(const char *name) {
    void *library = ONCE(open_library());
    return library ? dlsym(library, name) : NULL;
}

/* A serial program may have stubs with MPI's names. */
static bool has_library(void) { return library_symbol("PMPI_Initialized"); }

#ifdef OPEN_MPI
/* The program's own copy of a variable comes first, as it does for the library. */
static void *global_symbol(const char *name) {
    void *found = dlsym(RTLD_DEFAULT, name);
    return found ? found : library_symbol(name);
}

#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, global) ((type)ONCE(global_symbol(#global)))
#endif

/* The modules that calls are passed on to: the library, and tools preloaded after the recorder. */
static void *beneath[16];

static void note_beneath(void *module) {
    for (size_t i = 0; i < sizeof beneath / sizeof *beneath; i++) {
        void *there = NULL;
        if (__atomic_compare_exchange_n(&beneath[i], &there, module, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE) || there == module) return;
    }
}

static bool lies_beneath(void *address) {
    Dl_info info;
    if (!dladdr(address, &info)) return false;
    for (size_t i = 0; i < sizeof beneath / sizeof *beneath; i++)
        if (LOAD(beneath[i]) == info.dli_fbase) return true;
    return info.dli_fbase == module_of(beneath) || strstr(info.dli_fname, "mca_");
}

/* ROMIO makes many calls within each of its own, so the answers are kept. */
static bool is_beneath(void *address) {
    static void *known[256];
    void **slot = &known[(uintptr_t)address % 251];
    if (LOAD(*slot) == address) return true;
    if (!lies_beneath(address)) return false;
    STORE(*slot, address);
    return true;
}

/* A call goes on to the next tool that wraps its MPI_ name, if it came by that name, and
 * otherwise to whatever is next for its PMPI_ name. */
APART static void *next_function(const char *pmpi_name, bool profiled) {
    void *own = library_symbol(pmpi_name + 1);
    void *next = profiled ? NULL : dlsym(RTLD_NEXT, pmpi_name + 1);
    if (!next || next == own) next = dlsym(RTLD_NEXT, pmpi_name);
    if (!next) next = library_symbol(pmpi_name);
    if (!next) next = own;
    if (!next) {
        fprintf(stderr, "rndv: the program calls %s, and no MPI library that it has loaded defines it\n", pmpi_name + 1);
        _exit(127);
    }
    note_beneath(module_of(next));
    return next;
}

#endif

/* MPI(Comm_rank)(comm, &rank) is a call of the recorder's own. */
#define MPI(name) NEXT(name, false)

/* Handles are integers in some libraries and pointers in others. */
#define KEY(handle) ((uintptr_t)(handle))

/* A list of integers of either width, as a call and its large-count twin pass them. */
struct list {
    const void *items;
    size_t width;
};

#define LIST(array) ((struct list){array, sizeof *(array)})
#define NO_LIST ((struct list){NULL, 0})

static int64_t item(struct list list, int64_t i) {
    return list.width == sizeof(int) ? ((const int *)list.items)[i] : ((const int64_t *)list.items)[i];
}
