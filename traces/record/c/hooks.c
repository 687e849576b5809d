/* What --compile-flags links into a program, in place of the thread sanitizer's runtime. The compiler calls these
 * before each load and store. Without the recorder they do nothing. Each module has its own copy. */
#include <stddef.h>
#include <stdint.h>

#include "hooks.h"

#pragma weak rndv_hooks_1

/* Weak, since a build may give its flags twice. */
#define HOOK __attribute__((weak, visibility("hidden")))
#define CALLER __builtin_return_address(0)

static struct hooks idle;
static const struct hooks *hooks = &idle;

HOOK void __tsan_init(void) {
    if (rndv_hooks_1) hooks = rndv_hooks_1();
}

#define NOTE(address, size, kind) \
    do { \
        uintptr_t at_ = (uintptr_t)(address); \
        if (hooks->pages[(kind) & TOUCH_STORES][(at_ >> HOOK_PAGE_BITS) % HOOK_PAGES]) hooks->access(at_, size, kind, CALLER); \
    } while (0)

#define NOTE_RANGE(address, size, kind) (hooks->range ? hooks->range((uintptr_t)(address), size, kind, CALLER) : (void)0)

#define PLAIN(prefix, size, flags) \
    HOOK void __tsan_##prefix##read##size(void *address) { NOTE(address, size, TOUCH_LOADS | flags); } \
    HOOK void __tsan_##prefix##write##size(void *address) { NOTE(address, size, TOUCH_STORES | flags); }

#define ACCESSES(size) PLAIN(, size, 0) PLAIN(unaligned_, size, 0) PLAIN(volatile_, size, TOUCH_POLLS) PLAIN(unaligned_volatile_, size, TOUCH_POLLS)

ACCESSES(1) ACCESSES(2) ACCESSES(4) ACCESSES(8) ACCESSES(16)

HOOK void __tsan_read_range(void *address, size_t size) { NOTE_RANGE(address, size, TOUCH_LOADS); }
HOOK void __tsan_write_range(void *address, size_t size) { NOTE_RANGE(address, size, TOUCH_STORES); }

#define NOTHING(name) \
    HOOK void __tsan_##name(void) {}

NOTHING(func_entry) NOTHING(func_exit) NOTHING(vptr_read) NOTHING(vptr_update) NOTHING(acquire) NOTHING(release)
NOTHING(ignore_thread_begin) NOTHING(ignore_thread_end)

/* Atomics are the runtime's to carry out. The strongest order serves for any. */

#define ORDER __ATOMIC_SEQ_CST
#define ATOMIC_LOAD (TOUCH_LOADS | TOUCH_POLLS | TOUCH_ATOMIC)
#define ATOMIC_STORE (TOUCH_STORES | TOUCH_POLLS | TOUCH_ATOMIC)

#ifdef __x86_64__
#define WIDE __attribute__((target("cx16")))
#else
#define WIDE
#endif

#define UPDATE(bits, T, name, updated) \
    HOOK WIDE T __tsan_atomic##bits##_##name(volatile T *at, T value) { \
        NOTE(at, sizeof(T), ATOMIC_STORE); \
        for (T old = *at, seen;; old = seen) \
            if ((seen = __sync_val_compare_and_swap(at, old, (T)(updated))) == old) return old; \
    }

#define SWAP_IF(bits, T, name) \
    HOOK WIDE int __tsan_atomic##bits##_compare_exchange_##name(volatile T *at, T *expected, T value) { \
        NOTE(at, sizeof(T), ATOMIC_STORE); \
        T old = *expected, seen = __sync_val_compare_and_swap(at, old, value); \
        if (seen != old) *expected = seen; \
        return seen == old; \
    }

#define ATOMICS(bits, T, load) \
    UPDATE(bits, T, store, value) UPDATE(bits, T, exchange, value) \
    UPDATE(bits, T, fetch_add, old + value) UPDATE(bits, T, fetch_sub, old - value) UPDATE(bits, T, fetch_and, old & value) \
    UPDATE(bits, T, fetch_or, old | value) UPDATE(bits, T, fetch_xor, old ^ value) UPDATE(bits, T, fetch_nand, ~(old & value)) \
    SWAP_IF(bits, T, strong) SWAP_IF(bits, T, weak) \
    HOOK WIDE T __tsan_atomic##bits##_compare_exchange_val(volatile T *at, T expected, T value) { \
        NOTE(at, sizeof(T), ATOMIC_STORE); \
        return __sync_val_compare_and_swap(at, expected, value); \
    } \
    HOOK WIDE T __tsan_atomic##bits##_load(volatile T *at) { \
        NOTE(at, sizeof(T), ATOMIC_LOAD); \
        return load; \
    }

ATOMICS(8, uint8_t, __atomic_load_n(at, ORDER))
ATOMICS(16, uint16_t, __atomic_load_n(at, ORDER))
ATOMICS(32, uint32_t, __atomic_load_n(at, ORDER))
ATOMICS(64, uint64_t, __atomic_load_n(at, ORDER))
ATOMICS(128, __uint128_t, __sync_val_compare_and_swap(at, 0, 0))

HOOK void __tsan_atomic_thread_fence(void) { __atomic_thread_fence(ORDER); }
HOOK void __tsan_atomic_signal_fence(void) { __atomic_signal_fence(ORDER); }

/* The linker sends the module's calls of these here (--wrap); instrument.go reads their names from the lines that begin with WRAP. */

#define WRAP(name, result, parameters, arguments, notes) \
    result __real_##name parameters; \
    HOOK result __wrap_##name parameters { \
        notes; \
        return __real_##name arguments; \
    }

size_t strlen(const char *), strnlen(const char *, size_t);

#define COPIES(size) NOTE_RANGE(from, size, TOUCH_LOADS), NOTE_RANGE(to, size, TOUCH_STORES)
#define WRAP_COPY(name) WRAP(name, void *, (void *to, const void *from, size_t size), (to, from, size), COPIES(size))
#define WRAP_CHECKED_COPY(name) WRAP(name, void *, (void *to, const void *from, size_t size, size_t room), (to, from, size, room), COPIES(size))

WRAP_COPY(memcpy)
WRAP_COPY(memmove)
WRAP_COPY(mempcpy)
WRAP_CHECKED_COPY(__memcpy_chk)
WRAP_CHECKED_COPY(__memmove_chk)
WRAP(memset, void *, (void *to, int byte, size_t size), (to, byte, size), NOTE_RANGE(to, size, TOUCH_STORES))
WRAP(__memset_chk, void *, (void *to, int byte, size_t size, size_t room), (to, byte, size, room), NOTE_RANGE(to, size, TOUCH_STORES))
WRAP(memcmp, int, (const void *a, const void *b, size_t size), (a, b, size), (NOTE_RANGE(a, size, TOUCH_LOADS), NOTE_RANGE(b, size, TOUCH_LOADS)))
WRAP(strcpy, char *, (char *to, const char *from), (to, from), if (hooks->range) (COPIES(strlen(from) + 1)))
WRAP(strncpy, char *, (char *to, const char *from, size_t size), (to, from, size), (NOTE_RANGE(from, strnlen(from, size), TOUCH_LOADS), NOTE_RANGE(to, size, TOUCH_STORES)))

/* Newer clangs name these instead. */
HOOK void *__tsan_memcpy(void *, const void *, size_t) __attribute__((alias("__wrap_memcpy")));
HOOK void *__tsan_memmove(void *, const void *, size_t) __attribute__((alias("__wrap_memmove")));
HOOK void *__tsan_memset(void *, int, size_t) __attribute__((alias("__wrap_memset")));

/* A lock in a shared window orders its ranks, as an atomic may. */
#define WRAP_LOCK(name) WRAP(name, int, (void *lock), (lock), NOTE_RANGE(lock, 1, ATOMIC_STORE))

WRAP_LOCK(pthread_mutex_lock)
WRAP_LOCK(pthread_mutex_trylock)
WRAP_LOCK(pthread_mutex_unlock)
WRAP_LOCK(pthread_spin_lock)
WRAP_LOCK(pthread_spin_trylock)
WRAP_LOCK(pthread_spin_unlock)
WRAP_LOCK(pthread_rwlock_rdlock)
WRAP_LOCK(pthread_rwlock_wrlock)
WRAP_LOCK(pthread_rwlock_unlock)
WRAP_LOCK(pthread_barrier_wait)
WRAP_LOCK(sem_wait)
WRAP_LOCK(sem_trywait)
WRAP_LOCK(sem_post)
