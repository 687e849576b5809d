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
    else put_side(c, which, s, c->comm->peers);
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
        op == MPI_MAXLOC ? OP_maxloc : op == MPI_MINLOC ? OP_minloc : op == MPI_OP_NULL ? OP_null : OP_user);
}

static const struct role everyone = {true, true};

/* The library is asked for the neighbors, so that reordering, duplicates and MPI_Dist_graph_create need no following. */
__attribute__((unused)) static void put_neighbors(struct call *c, MPI_Comm comm) {
    int kind = MPI_UNDEFINED, in = 0, out = 0, weighted;
    if (c->comm->id >= 0) MPI(Topo_test)(comm, &kind);
    if (kind == MPI_UNDEFINED) return;
    if (kind == MPI_CART) MPI(Cartdim_get)(comm, &in), out = in *= 2;
    else if (kind == MPI_GRAPH) MPI(Graph_neighbors_count)(comm, c->comm->rank, &in), out = in;
    else MPI(Dist_graph_neighbors_count)(comm, &in, &out, &weighted);
    int *sources = zeroed(2 * ((size_t)in + out) + 1, sizeof(int)), *dests = sources, *weights = sources + in + out;
    if (kind == MPI_CART)
        for (int i = 0; i < in; i += 2) MPI(Cart_shift)(comm, i / 2, 1, &sources[i], &sources[i + 1]);
    else if (kind == MPI_GRAPH) MPI(Graph_neighbors)(comm, c->comm->rank, in, sources);
    else MPI(Dist_graph_neighbors)(comm, in, sources, weights, out, dests = sources + in, weights + in);
    put(c->draft, F_TOPOLOGY, 1);
    for (int i = 0; i < in; i++) put(c->draft, F_IN_NEIGHBOR, trace_rank(sources[i]));
    for (int i = 0; i < out; i++) put(c->draft, F_OUT_NEIGHBOR, trace_rank(dests[i]));
    free(sources);
}
