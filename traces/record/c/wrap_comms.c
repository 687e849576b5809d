/* The calls that make, change and free communicators. */

static int leave_with_comm(struct call *c, int rc, const MPI_Comm *made, MPI_Info info, bool duplicate, const MPI_Request *request) {
    returned(c, rc);
    put_new_comm(c, made, info, duplicate);
    if (request) put_new_request(c, request, OTHER);
    return leave(c);
}

/* A duplicate runs the copy callbacks of its parent's attributes. */
#define DUPLICATOR(name, parameters, arguments, info, request) \
    WRAP(name, parameters, arguments) { \
        describe_on(c, CALL_##name, comm); \
        enter(c); \
        c->runs_callbacks = true; \
        return leave_with_comm(c, real arguments, made, info, true, request); \
    }

#define CONSTRUCTOR(name, parameters, arguments, info) \
    WRAP(name, (MPI_Comm comm, SPREAD parameters, MPI_Comm *made), (comm, SPREAD arguments, made)) { \
        describe_on(c, CALL_##name, comm); \
        enter(c); \
        return leave_with_comm(c, real(comm, SPREAD arguments, made), made, info, false, NULL); \
    }

#define NO_INFO MPI_INFO_NULL

DUPLICATOR(Comm_dup, (MPI_Comm comm, MPI_Comm *made), (comm, made), NO_INFO, NULL)
DUPLICATOR(Comm_dup_with_info, (MPI_Comm comm, MPI_Info info, MPI_Comm *made), (comm, info, made), info, NULL)
DUPLICATOR(Comm_idup, (MPI_Comm comm, MPI_Comm *made, MPI_Request *request), (comm, made, request), NO_INFO, request)

CONSTRUCTOR(Comm_split, (int color, int key), (color, key), NO_INFO)
CONSTRUCTOR(Comm_split_type, (int kind, int key, MPI_Info info), (kind, key, info), info)
CONSTRUCTOR(Comm_create, (MPI_Group group), (group), NO_INFO)
CONSTRUCTOR(Cart_create, (int count, const int dims[], const int periods[], int reorder), (count, dims, periods, reorder), NO_INFO)
CONSTRUCTOR(Cart_sub, (const int remain[]), (remain), NO_INFO)
CONSTRUCTOR(Graph_create, (int nodes, const int index[], const int edges[], int reorder), (nodes, index, edges, reorder), NO_INFO)
CONSTRUCTOR(Dist_graph_create, (int count, const int sources[], const int degrees[], const int dests[], const int weights[], MPI_Info info, int reorder),
            (count, sources, degrees, dests, weights, info, reorder), info)
CONSTRUCTOR(Dist_graph_create_adjacent,
            (int in, const int sources[], const int in_weights[], int out, const int dests[], const int out_weights[], MPI_Info info, int reorder),
            (in, sources, in_weights, out, dests, out_weights, info, reorder), info)
CONSTRUCTOR(Intercomm_create, (int leader, MPI_Comm bridge, int remote_leader, int tag), (leader, bridge, remote_leader, tag), NO_INFO)
CONSTRUCTOR(Intercomm_merge, (int high), (high), NO_INFO)

WRAP(Comm_create_group, (MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *made), (comm, group, tag, made)) {
    describe_on(c, CALL_Comm_create_group, comm);
    c->envelopes[0][1] = tag;
    enter(c);
    return leave_with_comm(c, real(comm, group, tag, made), made, NO_INFO, false, NULL);
}

#if MPI_VERSION >= 4
DUPLICATOR(Comm_idup_with_info, (MPI_Comm comm, MPI_Info info, MPI_Comm *made, MPI_Request *request), (comm, info, made, request), info, request)

#define FROM_GROUPS(name, parameters, arguments) \
    WRAP(name, (SPREAD parameters, const char *tag, MPI_Info info, MPI_Errhandler handler, MPI_Comm *made), (SPREAD arguments, tag, info, handler, made)) { \
        describe(c, CALL_##name); \
        enter(c); \
        return leave_with_comm(c, real(SPREAD arguments, tag, info, handler, made), made, info, false, NULL); \
    }

FROM_GROUPS(Comm_create_from_group, (MPI_Group group), (group))
FROM_GROUPS(Intercomm_create_from_groups, (MPI_Group local, int leader, MPI_Group remote, int remote_leader), (local, leader, remote, remote_leader))
#endif

WRAP(Comm_set_info, (MPI_Comm comm, MPI_Info info), (comm, info)) {
    describe_on(c, CALL_Comm_set_info, comm);
    enter(c);
    if (returned(c, real(comm, info)) && c->comm->id >= 0 && allows_overtaking(info)) put(c->draft, F_OVERTAKING, c->comm->overtaking = true);
    return leave(c);
}

static int free_comm(struct call *c, int (*real)(MPI_Comm *), MPI_Comm *handle, const char *name) {
    describe_on(c, CALL_Comm_free, handle ? *handle : MPI_COMM_NULL);
    if (name) name_call(c, name);
    unsigned generation = c->comm->generation;
    enter(c);
    c->runs_callbacks = true;
    /* Another thread may have been given the handle since. */
    if (returned(c, real(handle)) && !c->strange_comm && c->comm->generation == generation) forget_comm(c->comm);
    return leave(c);
}

WRAP(Comm_free, (MPI_Comm *comm), (comm)) { return free_comm(c, real, comm, NULL); }
WRAP(Comm_disconnect, (MPI_Comm *comm), (comm)) { return free_comm(c, real, comm, "Comm_disconnect"); }
