/* Reading the program's memory without crashing: a pointer may be wild, or a device's. */

/* The kernel is asked about each page once. That holds even if the program takes SIGSEGV for itself. */
static bool page_readable(uintptr_t address) {
    static uintptr_t known[1 << 14];
    uintptr_t page = address >> 12, *slot = &known[page % (sizeof known / sizeof *known)];
    if (page == 0) return false;
    if (*slot == page) return true;
    char byte;
    struct iovec to = {&byte, 1}, from = {(void *)address, 1};
    int program_errno = errno;
    bool faults = process_vm_readv(journal.header->pid, &to, 1, &from, 1, 0) < 0 && errno == EFAULT;
    errno = program_errno;
    if (!faults) *slot = page;
    return !faults;
}

static bool readable(const void *items, int64_t count, size_t width) {
    return count > 0 && page_readable(KEY(items)) && page_readable(KEY(items) + count * width - 1);
}

/* A hole within a buffer, or a page unmapped since, is caught as a fault. */
static THREAD_LOCAL sigjmp_buf *volatile on_fault;
static struct sigaction earlier_segv, earlier_bus;

static void handle_fault(int number, siginfo_t *info, void *context) {
    const struct sigaction *earlier = number == SIGSEGV ? &earlier_segv : &earlier_bus;
    if (on_fault) siglongjmp(*on_fault, 1);
    if ((earlier->sa_flags & (SA_SIGINFO | SA_RESETHAND)) == SA_SIGINFO) {
        earlier->sa_sigaction(number, info, context);
        return;
    }
    sigaction(number, earlier, NULL); /* the fault happens again, and is its to handle */
    if (info->si_code <= 0) raise(number);
}

static void catch_faults(void) {
    struct sigaction action = {.sa_sigaction = handle_fault, .sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK};
    sigaction(SIGSEGV, &action, &earlier_segv);
    sigaction(SIGBUS, &action, &earlier_bus);
}
