/* The time of a record: nanoseconds since recording began, on the monotonic clock. */

static struct {
    int64_t time;
    uint64_t ticks;
} origin;

static int64_t read_clock(clockid_t clock) {
    struct timespec t;
    clock_gettime(clock, &t);
    return t.tv_sec * INT64_C(1000000000) + t.tv_nsec;
}

static inline uint64_t read_ticks(void) {
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
}

static void start_clock(void) { origin.time = read_clock(CLOCK_MONOTONIC) - 1, origin.ticks = read_ticks(); }

/* The cycle counter is cheaper than the clock, but only the clock can be trusted. So the counter
 * bridges about a tenth of a millisecond after each reading, at the rate that it has had so far. */
static int64_t now(void) {
    enum { BRIDGE_TICKS = 1 << 18, SETTLED = 4096, UNDISTURBED = 512 };
    static THREAD_LOCAL struct {
        uint64_t ticks, bridge;
        uint64_t rate; /* nanoseconds in BRIDGE_TICKS; floating point would raise the program's flags */
        int64_t time, latest;
    } last;
    uint64_t ticks = read_ticks();
    int64_t time;
    if (ticks - last.ticks < last.bridge) {
        time = last.time + (int64_t)((ticks - last.ticks) * last.rate / BRIDGE_TICKS);
    } else {
        time = last.time = read_clock(CLOCK_MONOTONIC) - origin.time;
        uint64_t taken = read_ticks() - ticks;
        last.ticks = ticks + taken / 2;
        uint64_t sixteenths = (ticks - origin.ticks) / (BRIDGE_TICKS / 16);
        last.rate = sixteenths >= SETTLED ? (uint64_t)time * 16 / sixteenths : 0;
        last.bridge = taken < UNDISTURBED && last.rate > BRIDGE_TICKS / 10 && last.rate < BRIDGE_TICKS * 2 ? BRIDGE_TICKS : 0;
    }
    return last.latest = time > last.latest ? time : last.latest;
}
