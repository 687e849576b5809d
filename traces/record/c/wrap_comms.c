/* The calls that change and free communicators, and the end of those that make one. */

static int leave_with_comm(struct call *c, int rc, const MPI_Comm *made, MPI_Info info, bool duplicate, const MPI_Request *request) {
    returned(c, rc);
    put_new_comm(c, made, info, duplicate);
    if (request) put_new_request(c, request, OTHER);
    return leave(c);
}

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
