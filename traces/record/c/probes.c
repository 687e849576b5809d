/* What the four probes share. */

/* enter_probe returns false if a rerun makes the poll fail. */
static bool enter_probe(struct call *c, int name, int *source, int *tag, MPI_Comm comm) {
    describe_on(c, name, comm);
    c->polls = is_poll(name);
    put(c->draft, F_SIDE, RECV_SIDE);
    put_envelope(c, RECV_SIDE, *source, *tag);
    bool may_succeed = follow(c, 0);
    enter(c);
    if (may_succeed) await_pinned(c, source, tag, comm);
    else drive_library();
    return may_succeed;
}

static int leave_probe(struct call *c, int rc, const int *found, const MPI_Message *message, const MPI_Status *own, MPI_Status *theirs) {
    if (c->polls && rc == MPI_SUCCESS && !*found) {
        missed(c);
        return leave_miss();
    }
    returned(c, rc);
    if (message) put_new_message(c, message);
    put_only_result(c, own, theirs, NULL);
    return leave(c);
}
