/* Appending to the rank's file. It is mapped, so what was appended outlives any death of the process. */

enum { WINDOW = 1 << 20 };

static struct {
    bool on;
    char dir[PATH_MAX];
    int fd;
    struct header *header;
    unsigned char *window; /* the mapped part of the file */
    int64_t window_start, window_end;
    int64_t clock;         /* the time of the last record */
    uint64_t poll_run;     /* changes when failed polls can no longer join earlier ones */
    int64_t half;          /* the size of each half, if only the latest calls are kept */
    pthread_t caller;      /* the thread that made the first call, and its id */
    pid_t caller_id;
    bool locked;
} journal;

static THREAD_LOCAL volatile bool locking; /* if a call begins now, a signal's handler has made it */

static inline void spin_on(bool *locked) {
    while (__atomic_test_and_set(locked, __ATOMIC_ACQUIRE)) sched_yield();
}

/* One lock guards all of the recorder's state. It is never held while a wrapped call runs. */
static void lock(void) {
    locking = true;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    spin_on(&journal.locked);
}

static void unlock(void) {
    __atomic_clear(&journal.locked, __ATOMIC_RELEASE);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    locking = false;
}

static char *path_in_dir(char path[PATH_MAX + 64], const char *prefix, int number) {
    snprintf(path, PATH_MAX + 64, "%s/%s-%d", journal.dir, prefix, number);
    return path;
}

static int open_in_dir(int flags, const char *prefix, int number) {
    char path[PATH_MAX + 64];
    return open(path_in_dir(path, prefix, number), flags | O_CLOEXEC, 0666);
}

/* note leaves a message for `replay`, or failing that for the user. */
APART __attribute__((format(printf, 1, 2))) static void note(const char *format, ...) {
    char text[PATH_MAX + 512];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    int fd = open_in_dir(O_WRONLY | O_CREAT | O_APPEND, "note", getpid());
    if (fd < 0 || dprintf(fd, "%s\n", text) < 0) fprintf(stderr, "rndv: %s\n", text);
    if (fd >= 0) close(fd);
}

/* note_unrecorded is for a part of the job that no rank's file has, so that the trace does not pass for all of it. */
static void note_unrecorded(const char *text) {
    int fd = open_in_dir(O_WRONLY | O_CREAT, "unrecorded", 0);
    if (fd >= 0) close(fd);
    note("%s", text);
}

static void set_flag(int flag) { __atomic_fetch_or(&journal.header->flags, flag, __ATOMIC_RELEASE); }

/* end_recording lets the program go on unrecorded. */
APART static void end_recording(const char *why) {
    if (!LOAD(journal.on)) return;
    STORE(journal.on, false);
    set_flag(INCOMPLETE);
    note("the recording ends before the program does: %s", why);
}

/* The recorder's tables are small beside the program's memory. Without them it cannot go on. */
APART static void *resize(void *old, size_t count, size_t size) {
    size_t bytes;
    void *memory = __builtin_mul_overflow(count, size, &bytes) ? NULL : realloc(old, bytes ? bytes : 1);
    if (!memory) {
        note("the recorder is out of memory");
        abort();
    }
    return memory;
}

static void *zeroed(size_t count, size_t size) { return memset(resize(NULL, count, size), 0, count * size); }

/* Blocks are allocated before they are mapped, so that a full disk is an error and not a SIGBUS. */
static void *map_part(int64_t start, int64_t size) {
    struct rlimit limit;
    bool too_large = !getrlimit(RLIMIT_FSIZE, &limit) && (rlim_t)(start + size) > limit.rlim_cur;
    if ((errno = too_large ? EFBIG : posix_fallocate(journal.fd, start, size))) return NULL;
    void *part = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, journal.fd, start);
    return part == MAP_FAILED ? NULL : part;
}

static bool turn_over(size_t room);

APART static bool move_window(size_t room) {
    if (journal.half) return turn_over(room);
    int64_t page = sysconf(_SC_PAGESIZE), start = journal.header->used / page * page;
    int64_t size = (room / page + 2) * page + (start < WINDOW ? start : WINDOW);
    int program_errno = errno;
    unsigned char *window = map_part(start, size);
    if (window) {
        if (journal.window) munmap(journal.window, journal.window_end - journal.window_start);
        journal.window = window, journal.window_start = start, journal.window_end = start + size;
        journal.poll_run++;
#ifdef MADV_POPULATE_WRITE
        madvise(window, size, MADV_POPULATE_WRITE); /* cheaper than a fault for each page */
#endif
    } else {
        end_recording(strerror(errno));
    }
    errno = program_errno;
    return window;
}

/* A draft is the fields of a record that has not been appended yet. */
struct draft {
    unsigned char *bytes;
    size_t size, capacity;
};

static inline unsigned char *room_in(struct draft *d, size_t more) {
    if (__builtin_expect(d->size + more > d->capacity, 0)) d->bytes = resize(d->bytes, d->capacity = d->size * 2 + more + 256, 1);
    return d->bytes + d->size;
}

/* seven_to_a_byte spreads up to 56 bits as a varint has them. */
static inline uint64_t seven_to_a_byte(uint64_t bits) {
    bits = (bits & 0xfffffff) | (bits >> 28) << 32;
    bits = (bits & UINT64_C(0x00003fff00003fff)) | (bits & UINT64_C(0x0fffc0000fffc000)) << 2;
    return (bits & UINT64_C(0x007f007f007f007f)) | (bits & UINT64_C(0x3f803f803f803f80)) << 1;
}

/* put_varint may write up to ten bytes, whatever the number's length. */
static inline unsigned char *put_varint(unsigned char *at, int64_t value) {
    uint64_t bits = (uint64_t)value << 1 ^ (uint64_t)(value >> 63);
    if (bits < 0x80) return *at = bits, at + 1;
    if (bits < 0x4000) return at[0] = bits | 0x80, at[1] = bits >> 7, at + 2;
    if (__builtin_expect(bits >> 56, 0)) {
        for (; bits >= 0x80; bits >>= 7) *at++ = bits | 0x80;
        return *at = bits, at + 1;
    }
    bits = seven_to_a_byte(bits);
    int marked = (63 - __builtin_clzll(bits)) / 8; /* all bytes but the last */
    bits = htole64(bits | UINT64_C(0x8080808080808080) >> (64 - 8 * marked));
    memcpy(at, &bits, sizeof bits);
    return at + marked + 1;
}

APART static void put_long(struct draft *d, enum field key, int64_t value) {
    unsigned char *at = room_in(d, 11);
    *at = key;
    d->size = put_varint(at + 1, value) - d->bytes;
}

static inline void put(struct draft *d, enum field key, int64_t value) {
    size_t size = d->size;
    if ((uint64_t)value >= 64 || size + 2 > d->capacity) {
        put_long(d, key, value);
        return;
    }
    uint16_t both = htole16(key | value << 9); /* from an array of two bytes, the copy would stall */
    memcpy(d->bytes + size, &both, sizeof both);
    d->size = size + 2;
}

static void put_bytes(struct draft *d, enum field key, const void *bytes, size_t size) {
    put(d, key, size);
    memcpy(room_in(d, size), bytes, size);
    d->size += size;
}

static void put_text(struct draft *d, enum field key, const char *text) { put_bytes(d, key, text, strlen(text)); }

/* start_record writes all of a record but its end. It returns where that goes, or NULL once the recording has ended. */
static inline unsigned char *start_record(enum record kind, int64_t time, int thread, const struct draft *d) {
    size_t room = d->size + 64;
    if (!journal.on || (journal.header->used + (int64_t)room > journal.window_end && !move_window(room))) return NULL;
    unsigned char *at = journal.window + (journal.header->used - journal.window_start);
    *at = kind;
    at = put_varint(put_varint(at + 1, time - journal.clock), thread);
    journal.clock = time;
    enum { SHORT = 16 }; /* a copy of a known size needs no call, and both ends have this much room */
    if (d->size > SHORT) memcpy(at, d->bytes, d->size);
    else if (d->size) memcpy(at, d->bytes, SHORT);
    return at + d->size;
}

static void end_record(unsigned char *at) {
    if (!at) return;
    *at++ = F_END;
    STORE(journal.header->used, journal.window_start + (at - journal.window));
}

/* Definitions have a draft of their own, since they come up while a call is being described. */
static struct draft definition;

static void append_definition(enum record kind) {
    end_record(start_record(kind, journal.clock, 0, &definition));
    definition.size = 0;
}
