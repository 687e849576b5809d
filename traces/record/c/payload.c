/* Payloads: a buffer's bytes in type-map order. The walk is the recorder's own, since the library's MPI_Pack is under test. */

enum { LARGEST_KEPT = 1 << 30 }; /* a larger message has only its digest, even with full payloads */

struct buffer {
    const void *address;
    int64_t count;
    struct type *type;
};

struct walk {
    int64_t left;
    uint32_t crc;
    unsigned char *copy;
};

static void take_run(struct walk *w, int64_t address, int64_t size) {
    if (size > w->left || size < 0) size = w->left;
    w->crc = crc_update(w->crc, (const unsigned char *)address, size);
    if (w->copy) w->copy = mempcpy(w->copy, (const void *)address, size);
    w->left -= size;
}

APART static void take_items(struct walk *w, const struct type *t, int64_t address, int64_t count) {
    if (!t->size || count <= 0) return;
    if (is_run(t, count)) {
        take_run(w, scaled(address, 1, t->start), scaled(0, count, t->size));
        return;
    }
    for (; count > 0 && w->left; count--, address = scaled(address, 1, t->extent)) {
        if (t->dense) take_run(w, scaled(address, 1, t->start), t->size);
        for (int64_t i = 0; !t->dense && i < t->blocks && w->left; i++)
            take_items(w, old_at(t, i), scaled(address, 1, offset_at(t, i)), length_at(t, i));
    }
}

/* capacity returns how many bytes a buffer holds, or -1 if that is no size. */
static int64_t capacity(const struct buffer *b) {
    int64_t bytes;
    return !b->type || b->count < 0 || __builtin_mul_overflow(b->count, b->type->size, &bytes) ? -1 : bytes;
}

/* digest_on continues a digest over a buffer's first bytes. It returns -1 if they cannot be read. */
static int64_t digest_on(uint32_t so_far, const struct buffer *b, int64_t bytes, unsigned char *copy) {
    if (journal.header->payload == PAYLOAD_NONE || bytes < 0 || bytes > capacity(b) || b->type->opaque) return -1;
    if (bytes == 0) return so_far;
    if (!page_readable(scaled(KEY(b->address), 1, b->type->start))) return -1;
    sigjmp_buf escape;
    if (sigsetjmp(escape, 0)) {
        on_fault = NULL;
        return -1;
    }
    struct walk w = {bytes, ~so_far, copy};
    on_fault = &escape;
    __atomic_signal_fence(__ATOMIC_SEQ_CST); /* no load of the buffer may move out of the guard */
    if (!copy && is_run(b->type, b->count)) w.crc = crc_update(w.crc, (const unsigned char *)scaled(KEY(b->address), 1, b->type->start), bytes);
    else take_items(&w, b->type, KEY(b->address), b->count);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    on_fault = NULL;
    return (uint32_t)~w.crc;
}

static int64_t digest(const struct buffer *b, int64_t bytes, unsigned char *copy) { return digest_on(0, b, bytes, copy); }

/* Nearly every digest takes five bytes as a varint, so all are given five. */
static void put_digest(struct draft *d, int64_t value) {
    if (value < 0) return;
    uint64_t bits = htole64((seven_to_a_byte(value << 1) | 0x80808080) << 8 | F_DIGEST);
    memcpy(room_in(d, sizeof bits), &bits, sizeof bits);
    d->size += 1 + 5;
}

APART static void put_kept_payload(struct draft *d, const struct buffer *b, int64_t bytes) {
    unsigned char *copy = bytes > 0 && bytes <= LARGEST_KEPT ? malloc(bytes) : NULL;
    int64_t value = digest(b, bytes, copy);
    put_digest(d, value);
    if (copy && value >= 0) put_bytes(d, F_DATA, copy, bytes);
    free(copy);
}

static void put_payload(struct draft *d, const struct buffer *b, int64_t bytes) {
    if (journal.header->payload == PAYLOAD_FULL) put_kept_payload(d, b, bytes);
    else put_digest(d, digest(b, bytes, NULL));
}

/* A region is the blocks of one side of a collective, in the order of its peers. */
struct region {
    int count;
    struct buffer *blocks;
};

/* carried is what a collective or a file write sends and receives, kept until it completes. */
struct carried {
    struct region out, in;
    bool in_place; /* so that what it sends may change */
    bool apart;    /* each block of `out` goes to another peer, and has a digest of its own */
    int64_t sent;  /* the digest of `out` at the start */
};

static void add_block(struct region *r, struct buffer block) {
    if (!(r->count & (r->count - 1))) r->blocks = resize(r->blocks, r->count ? 2 * r->count : 1, sizeof block);
    retain_type(block.type), r->blocks[r->count++] = block;
}

static int64_t digest_region(const struct region *r) {
    int64_t value = r->count ? 0 : -1;
    for (const struct buffer *b = r->blocks; b < r->blocks + r->count && value >= 0; b++)
        if (b->count) value = digest_on(value, b, capacity(b), NULL);
    return value;
}

enum { MOST_BLOCKS = 256 };

/* digest_blocks puts each block's digest, given a draft, and returns a digest of those. */
static int64_t digest_blocks(const struct region *r, struct draft *d) {
    int64_t all = 0;
    for (int i = 0; i < r->count; i++) {
        int64_t value = r->blocks[i].count ? digest(&r->blocks[i], capacity(&r->blocks[i]), NULL) : 0;
        if (d) put(d, F_STARTED, i), put_digest(d, value);
        all = all < 0 || value < 0 ? -1 : (int64_t)crc_update(all, (const unsigned char *)&value, sizeof value);
    }
    return all;
}

APART static void release_carried(struct carried *k) {
    for (int i = 0; i < k->out.count; i++) release_type(k->out.blocks[i].type);
    for (int i = 0; i < k->in.count; i++) release_type(k->in.blocks[i].type);
    free(k->out.blocks), free(k->in.blocks), free(k);
}

/* put_delivery adds to a result. A blocking call has given the program no time to change what it sends. */
static void put_delivery(struct draft *d, const struct carried *k, bool blocking) {
    if (!blocking && !k->in_place && k->sent >= 0) {
        int64_t now = k->apart ? digest_blocks(&k->out, NULL) : digest_region(&k->out);
        if (now >= 0 && now != k->sent) put(d, F_MODIFIED, 1);
    }
    put_digest(d, digest_region(&k->in));
}
