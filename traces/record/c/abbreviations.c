/* What a loop repeats is written once. A file that keeps only its latest calls has no abbreviations. */

/* A shape is all that describes a send or a receive but its payload. */
struct shape {
    int64_t count;
    const void *address;
    uintptr_t block, block_size;
    int name, site, stack, comm, type, peer, tag, block_frames;
};

static struct shape shapes[64];

APART static void describe_in_full(struct call *c, struct stack stack, int side, const void *address, int64_t count, MPI_Datatype type, int peer, int tag) {
    put_call(c, stack), put_comm(c);
    if (side == SEND_SIDE) put_send(c, address, count, type, peer, tag);
    else put_receive(c, (void *)address, count, type, peer, tag);
}

/* describe_one_side describes a call with one side. */
static void describe_one_side(struct call *c, int name, MPI_Comm comm, int side, const void *address, int64_t count, MPI_Datatype type, int peer, int tag) {
    struct stack stack = begin_describing(c, name);
    const struct type_handle *h = find_type(type);
    find_comm(c, comm);
    if (journal.half || stack.scripted || !h || !h->type || !h->committed || h->type->opaque || address == MPI_IN_PLACE || peer == MPI_PROC_NULL)
        return describe_in_full(c, stack, side, address, count, type, peer, tag);
    const struct whereabouts *w = find_block(address);
    int slot = (KEY(address) + (unsigned)stack.id * 0x9e37 + (unsigned)peer * 0x79b9 + (unsigned)tag * 0x7f4a) * UINT64_C(0x9e3779b97f4a7c15) >> 58;
    struct shape *s = &shapes[slot];
    if (s->name != name || s->count != count || s->address != address || s->site != stack.site || s->stack != stack.id || s->comm != c->comm->id ||
        s->type != h->type->id || s->peer != peer || s->tag != tag || s->block != w->start || s->block_size != w->size || s->block_frames != w->frames) {
        *s = (struct shape){count, address, w->start, w->size, name, stack.site, stack.id, c->comm->id, h->type->id, peer, tag, w->frames};
        describe_in_full(c, stack, side, address, count, type, peer, tag);
        put(c->draft, F_NEW_SHAPE, slot);
        return;
    }
    c->sides[side] = (struct buffer){address, count, retain_type(h->type)}, c->type_handles[side] = type;
    c->envelopes[side][0] = trace_rank(peer), c->envelopes[side][1] = trace_tag(tag);
    put(c->draft, F_SHAPE, slot);
    if (!w->size && heap.on && LOAD(heap.stale_count)) put_freed_block(c->draft, address);
}
