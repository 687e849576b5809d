/* Reading the program's memory without crashing: a pointer may be wild, or a device's. */

APART static bool is_page_readable(uintptr_t address) {
    char byte;
    struct iovec to = {&byte, 1}, from = {(void *)address, 1};
    int program_errno = errno;
    bool faults = process_vm_readv(journal.header->pid, &to, 1, &from, 1, 0) < 0 && errno == EFAULT;
    errno = program_errno;
    return !faults;
}

/* The kernel is asked about each page once. That holds even if the program takes SIGSEGV for itself. */
static inline bool page_readable(uintptr_t address) {
    static uintptr_t known[1 << 14];
    uintptr_t page = address >> 12, *slot = &known[page % (sizeof known / sizeof *known)];
    return page && (*slot == page || (is_page_readable(address) && (*slot = page)));
}

static bool readable(const void *items, int64_t count, size_t width) {
    return count > 0 && page_readable(KEY(items)) && page_readable(KEY(items) + count * width - 1);
}

/* A hole within a buffer, or a page unmapped since, is caught as a fault, by ending.c's handler. */
static THREAD_LOCAL sigjmp_buf *volatile on_fault;
