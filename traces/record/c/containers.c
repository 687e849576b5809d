/* A hash table from handles and addresses to pointers, and a pool of small numbers. */

struct table {
    struct cell {
        uintptr_t key;
        void *value; /* NULL in a free cell */
    } *cells;
    size_t mask, count;
};

static inline size_t home_of(const struct table *t, uintptr_t key) { return (key * UINT64_C(0x9e3779b97f4a7c15) >> 32) & t->mask; }

static inline struct cell *cell_of(const struct table *t, uintptr_t key) {
    size_t i = home_of(t, key);
    while (t->cells[i].value && t->cells[i].key != key) i = (i + 1) & t->mask;
    return &t->cells[i];
}

static inline void *table_get(const struct table *t, uintptr_t key) { return t->cells ? cell_of(t, key)->value : NULL; }

APART static void table_set(struct table *t, uintptr_t key, void *value) {
    if (t->count * 2 >= t->mask) {
        struct table old = *t;
        t->mask = old.cells ? old.mask * 2 + 1 : 63;
        t->cells = zeroed(t->mask + 1, sizeof *t->cells);
        for (size_t i = 0; old.cells && i <= old.mask; i++)
            if (old.cells[i].value) *cell_of(t, old.cells[i].key) = old.cells[i];
        free(old.cells);
    }
    struct cell *cell = cell_of(t, key);
    t->count += !cell->value;
    *cell = (struct cell){key, value};
}

static void table_remove(struct table *t, uintptr_t key) {
    if (!table_get(t, key)) return;
    size_t hole = cell_of(t, key) - t->cells;
    /* Move back each later cell whose search would have passed the hole. */
    for (size_t i = (hole + 1) & t->mask; t->cells[i].value; i = (i + 1) & t->mask) {
        if (((i - home_of(t, t->cells[i].key)) & t->mask) >= ((i - hole) & t->mask)) {
            t->cells[hole] = t->cells[i];
            hole = i;
        }
    }
    t->cells[hole].value = NULL;
    t->count--;
}

/* A pool gives the lowest free number, so that each round of a loop makes the same records. */
struct pool {
    uint64_t *taken;
    size_t words, first_free;
};

static int take_number(struct pool *p) {
    while (p->first_free < p->words && p->taken[p->first_free] == UINT64_MAX) p->first_free++;
    if (p->first_free == p->words) {
        p->taken = resize(p->taken, ++p->words, sizeof *p->taken);
        p->taken[p->first_free] = 0;
    }
    int bit = __builtin_ctzll(~p->taken[p->first_free]);
    p->taken[p->first_free] |= UINT64_C(1) << bit;
    return p->first_free * 64 + bit;
}

static void return_number(struct pool *p, int number) {
    size_t word = number / 64;
    p->taken[word] &= ~(UINT64_C(1) << number % 64);
    if (word < p->first_free) p->first_free = word;
}
