/* An allocator that never gives memory back. It is linked into a program, or built as a library. */
#include <string.h>

static _Alignas(64) char arena[1 << 29];
static size_t used;

void *memalign(size_t alignment, size_t size) {
    size_t step = alignment < 16 ? 16 : alignment;
    char *start = arena + __atomic_fetch_add(&used, (size + 2 * step + 15) / 16 * 16, __ATOMIC_RELAXED) + step;
    start += -(size_t)start % step;
    return ((size_t *)start)[-1] = size, start;
}

void *malloc(size_t size) { return memalign(16, size); }
void *calloc(size_t count, size_t size) { return memalign(16, count * size); }
void *aligned_alloc(size_t alignment, size_t size) { return memalign(alignment, size); }
int posix_memalign(void **start, size_t alignment, size_t size) { return *start = memalign(alignment, size), 0; }
size_t malloc_usable_size(void *start) { return start ? ((size_t *)start)[-1] : 0; }
void free(void *start) { (void)start; }

void *realloc(void *old, size_t size) {
    size_t had = malloc_usable_size(old);
    return memcpy(memalign(16, size), old ? old : arena, had < size ? had : size);
}
