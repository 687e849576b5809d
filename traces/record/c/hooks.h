/* What a program that was built with --compile-flags shares with the recorder. Such programs outlive
 * a release, so a change here needs a new name for rndv_hooks_1. */

enum { HOOK_PAGE_BITS = 12, HOOK_PAGES = 1 << 15 };

/* The kinds are those of traces.TouchKind. */
enum { TOUCH_LOADS, TOUCH_STORES, TOUCH_FREES, TOUCH_POLLS = 4, TOUCH_ATOMIC = 8 };

struct hooks {
    /* An access is passed on only if its page's count, for loads or for stores, is not 0. */
    uint32_t pages[2][HOOK_PAGES];
    void (*access)(uintptr_t address, size_t size, int kind, void *caller); /* of one size for each caller */
    void (*range)(uintptr_t address, size_t size, int kind, void *caller);
};

const struct hooks *rndv_hooks_1(void);
