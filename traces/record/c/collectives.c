/* The arguments of collectives. One that is not significant on this rank may be garbage, and is never read. */

/* A side is one buffer of a collective: with a count, or with a count for each peer. */
struct side {
    const void *address;
    int64_t count;
    MPI_Datatype type;
    struct list counts, displs;
    const MPI_Datatype *types;
};

static void put_each(struct draft *d, enum field key, struct list list, int count) {
    if (!readable(list.items, count, list.width)) return;
    for (int i = 0; i < count; i++) put(d, key, item(list, i));
}

static void put_side(struct call *c, int which, const struct side *s, int peers) {
    put_buffer(c, which, s->address, s->count, s->type);
    put_each(c->draft, F_EACH_COUNT, s->counts, peers);
    put_each(c->draft, F_EACH_DISPL, s->displs, peers);
    if (!readable(s->types, peers, sizeof *s->types)) return;
    for (int i = 0; i < peers; i++) {
        const struct type_handle *h = find_type(s->types[i]);
        put(c->draft, F_EACH_TYPE, h ? type_id(h->type) : NULL_ID);
    }
}

/* With MPI_IN_PLACE, the side's other arguments are ignored. */
static void put_block_side(struct call *c, int which, const struct side *s) {
    if (s->address == MPI_IN_PLACE) put(c->draft, F_SIDE, which), put(c->draft, F_IN_PLACE, 1);
    else put_side(c, which, s, c->degrees[which]);
}

struct role {
    bool root, leaf; /* the root of an intra-communicator is both */
};

static struct role put_root(struct call *c, int root) {
    put(c->draft, F_ROOT, root == MPI_ROOT ? ROOT_HERE : trace_rank(root));
    if (c->comm->id < 0) return (struct role){false, false};
    if (c->comm->inter) return (struct role){root == MPI_ROOT, root != MPI_ROOT && root != MPI_PROC_NULL};
    return (struct role){root == c->comm->rank, true};
}

static void put_op(struct call *c, MPI_Op op) {
    put(c->draft, F_OP,
        op == MPI_SUM ? OP_sum : op == MPI_MAX ? OP_max : op == MPI_MIN ? OP_min : op == MPI_PROD ? OP_prod :
        op == MPI_LAND ? OP_land : op == MPI_LOR ? OP_lor : op == MPI_LXOR ? OP_lxor :
        op == MPI_BAND ? OP_band : op == MPI_BOR ? OP_bor : op == MPI_BXOR ? OP_bxor :
        op == MPI_MAXLOC ? OP_maxloc : op == MPI_MINLOC ? OP_minloc : op == MPI_OP_NULL ? OP_null :
        op == MPI_REPLACE ? OP_replace : op == MPI_NO_OP ? OP_no_op : OP_user);
}

static const struct role everyone = {true, true};

/* The library is asked for the neighbors, so that reordering, duplicates and MPI_Dist_graph_create need no following.
 * The caller frees the list that it returns: the sources, and then the destinations. */
static int *put_neighbors(struct call *c, MPI_Comm comm) {
    int kind = MPI_UNDEFINED, in = 0, out = 0, weighted;
    if (c->comm->id >= 0) MPI(Topo_test)(comm, &kind);
    c->degrees[SEND_SIDE] = c->degrees[RECV_SIDE] = 0;
    if (kind == MPI_UNDEFINED) return NULL;
    if (kind == MPI_CART) MPI(Cartdim_get)(comm, &in), out = in *= 2;
    else if (kind == MPI_GRAPH) MPI(Graph_neighbors_count)(comm, c->comm->rank, &in), out = in;
    else MPI(Dist_graph_neighbors_count)(comm, &in, &out, &weighted);
    int *sources = zeroed(2 * ((size_t)in + out) + 1, sizeof(int)), *dests = sources, *weights = sources + in + out;
    if (kind == MPI_CART)
        for (int i = 0; i < in; i += 2) MPI(Cart_shift)(comm, i / 2, 1, &sources[i], &sources[i + 1]);
    else if (kind == MPI_GRAPH) MPI(Graph_neighbors)(comm, c->comm->rank, in, sources);
    else MPI(Dist_graph_neighbors)(comm, in, sources, weights, out, dests = sources + in, weights + in);
    put(c->draft, F_TOPOLOGY, kind == MPI_CART ? 2 : 1);
    for (int i = 0; i < in; i++) put(c->draft, F_IN_NEIGHBOR, trace_rank(sources[i]));
    for (int i = 0; i < out; i++) put(c->draft, F_OUT_NEIGHBOR, trace_rank(dests[i]));
    c->degrees[SEND_SIDE] = out, c->degrees[RECV_SIDE] = in;
    if (dests == sources) memcpy(sources + in, sources, in * sizeof *sources);
    return sources;
}

static void put_edges(struct call *c, int in, const int *sources, int out, const int *destinations) {
    put(c->draft, F_TOPOLOGY, 1);
    put_each(c->draft, F_IN_NEIGHBOR, LIST(sources), in), put_each(c->draft, F_OUT_NEIGHBOR, LIST(destinations), out);
}

/* Payloads. `neighbors`, if not NULL, says which blocks belong to MPI_PROC_NULL and are left out. */

static struct type *type_of(MPI_Datatype handle) {
    const struct type_handle *h = find_type(handle);
    return h && h->committed ? h->type : NULL;
}

static void add_blocks(struct region *r, const struct side *s, int first, int end, const int *neighbors) {
    struct type *type = type_of(s->type);
    bool varies = s->counts.width, has_displs = s->displs.width;
    int64_t extent = type ? type->extent : 0, next = varies ? 0 : scaled(0, first, s->count);
    if (!varies && !neighbors) return add_block(r, (struct buffer){(void *)scaled(KEY(s->address), next, extent), scaled(0, end - first, s->count), type});
    if (varies && end && (!readable(s->counts.items, end, s->counts.width) || (has_displs && !readable(s->displs.items, end, s->displs.width)))) return;
    if (s->types && !readable(s->types, end, sizeof *s->types)) return;
    for (int i = varies && !has_displs ? 0 : first; i < end; i++) {
        int64_t count = varies ? item(s->counts, i) : s->count, at = has_displs ? item(s->displs, i) : next;
        next += count;
        if (i < first || (neighbors && neighbors[i] == MPI_PROC_NULL)) continue;
        add_block(r, (struct buffer){(void *)scaled(KEY(s->address), at, s->types ? 1 : extent), count, s->types ? type_of(s->types[i]) : type});
    }
}

/* add_each_block gives every peer a block of its own, if only an empty one. */
static void add_each_block(struct region *r, const struct side *s, int peers, const int *neighbors) {
    for (int i = 0; i < peers; i++) {
        add_blocks(r, s, i, i + 1, neighbors);
        if (r->count == i) add_block(r, (struct buffer){.count = neighbors && neighbors[i] == MPI_PROC_NULL ? 0 : -1});
    }
}

/* layout says how a collective's row cuts its buffers. */
struct layout {
    bool send_blocks, recv_blocks, scatters, skips_first;
};

static void carry(struct call *c, const struct side *send, const struct side *recv, struct layout l, const int *neighbors) {
    if ((journal.header->payload == PAYLOAD_NONE && !makes_request(c->name)) || c->comm->id < 0) return;
    struct carried *k = c->carried = zeroed(1, sizeof *k);
    int me = c->comm->rank, outs = l.send_blocks ? c->degrees[SEND_SIDE] : 1, ins = l.recv_blocks ? c->degrees[RECV_SIDE] : 1;
    k->in_place = send && send->address == MPI_IN_PLACE;
    if (l.scatters) {
        struct side whole = *recv;
        if (!k->in_place) whole.address = send->address;
        add_blocks(&k->out, &whole, 0, c->comm->size, NULL);
        if (recv->counts.width && !readable(recv->counts.items, c->comm->size, recv->counts.width)) return;
        add_block(&k->in, (struct buffer){recv->address, recv->counts.width ? item(recv->counts, me) : recv->count, type_of(recv->type)});
        return;
    }
    k->apart = l.send_blocks && send && outs <= MOST_BLOCKS;
    const struct side *source = k->in_place ? recv : send;
    if (k->apart && source) add_each_block(&k->out, source, outs, neighbors ? neighbors + ins : NULL);
    else if (k->in_place && recv && l.recv_blocks && !l.send_blocks) add_blocks(&k->out, recv, me, me + 1, NULL);
    else if (k->in_place && recv) add_blocks(&k->out, recv, 0, ins, NULL);
    else if (send && !k->in_place) add_blocks(&k->out, send, 0, outs, neighbors && l.send_blocks ? neighbors + ins : NULL);
    if (recv && recv->address == MPI_IN_PLACE && send) add_blocks(&k->in, send, me, me + 1, NULL);
    else if (recv && !(l.skips_first && me == 0)) add_blocks(&k->in, recv, 0, ins, neighbors);
}

static void put_sent(struct call *c) {
    struct carried *k = journal.header->payload == PAYLOAD_NONE ? NULL : c->carried;
    if (k && k->apart) k->sent = digest_blocks(&k->out, c->draft);
    else if (k && (k->sent = digest_region(&k->out)) >= 0) put(c->draft, F_SIDE, SEND_SIDE), put_digest(c->draft, k->sent);
}

static int leave_collective(struct call *c, int rc) {
    if (returned(c, rc) && c->carried && c->carried->in.count) put_result(c->draft, 0, 0), put_delivery(c->draft, c->carried, true);
    return leave(c);
}
