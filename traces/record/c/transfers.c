/* What the point-to-point wrappers share. */

static void put_send(struct call *c, const void *address, int64_t count, MPI_Datatype type, int dest, int tag) {
    put_buffer(c, SEND_SIDE, address, count, type);
    put_envelope(c, SEND_SIDE, dest, tag);
    if (dest == MPI_PROC_NULL) c->sides[SEND_SIDE].count = -1; /* its buffer is never read */
}

static void put_sent_payload(struct call *c) { put_payload(c->draft, &c->sides[SEND_SIDE], capacity(&c->sides[SEND_SIDE])); }

static void put_receive(struct call *c, void *address, int64_t count, MPI_Datatype type, int source, int tag) {
    put_buffer(c, RECV_SIDE, address, count, type);
    put_envelope(c, RECV_SIDE, source, tag);
}

static void follow_and_enter(struct call *c) {
    follow(c, 0);
    enter(c);
}

static void put_only_result(struct call *c, const MPI_Status *own, MPI_Status *theirs, const struct buffer *buffer) {
    int error = error_class(c->rc);
    if (!error || error == ERR_truncate) {
        put_result(c->draft, 0, error);
        put_status(c->draft, own, error, buffer);
        if (c->envelopes[RECV_SIDE][0] == ANY && is_ignored(theirs)) put(c->draft, F_IGNORED, 1);
    }
    return_statuses(own, theirs, 1);
}

static int leave_receive(struct call *c, int rc, const MPI_Status *own, MPI_Status *theirs) {
    returned(c, rc);
    put_only_result(c, own, theirs, &c->sides[RECV_SIDE]);
    return leave(c);
}

/* A nonblocking receive cannot wait to see if its pin holds, so the launcher is told that one is posted. */
static void narrow_to_pin(const struct pin *pin, int *source, int *tag, MPI_Comm *comm) {
    static MPI_Comm silent; /* on which nothing is ever sent */
    if (!pin) return;
    *source = pin->source, *tag = pin->tag;
    if (pin->source == NOBODY && (silent || MPI(Comm_dup)(MPI_COMM_SELF, &silent) == MPI_SUCCESS)) *source = *tag = 0, *comm = silent;
}

static int leave_posted_receive(struct call *c, int rc, const MPI_Request *variable) {
    returned(c, rc);
    struct request *r = put_new_request(c, variable, RECEIVING);
    if (r) r->exchange = c->name != CALL_Irecv;
    if (r && pin_at(c, 0)) set_pinned(r, c->step), r->doomed = pin_at(c, 0)->source == NOBODY;
    return leave(c);
}

static int leave_persistent(struct call *c, int rc, const MPI_Request *variable, enum request_kind kind) {
    returned(c, rc);
    struct request *r = put_new_request(c, variable, kind);
    if (r) r->persistent = true, r->active = false, r->type_handle = c->type_handles[RECV_SIDE], r->comm_handle = c->comm_handle;
    if (r) mark_all(r->watches, false);
    return leave(c);
}

/* A rerun takes a send-receive apart, to make its send synchronous or buffered, or to wait for its pin. */
static bool must_split(const struct call *c) { return plan.synchronous || plan.relaxed || pin_at(c, 0); }

static int finish_split(int rc, MPI_Request *send) {
    return rc == MPI_SUCCESS ? MPI(Wait)(send, MPI_STATUS_IGNORE) : (MPI(Request_free)(send), rc);
}

/* Messages that matched probes have taken, each with its number plus one. */
static struct table messages;
static struct pool message_ids;

static void put_new_message(struct call *c, const MPI_Message *handle) {
    if (c->rc != MPI_SUCCESS || *handle == MPI_MESSAGE_NO_PROC || *handle == MPI_MESSAGE_NULL) return;
    intptr_t id = take_number(&message_ids);
    table_set(&messages, KEY(*handle), (void *)(id + 1));
    put(c->draft, F_MESSAGE, id);
}

/* put_message returns the number, which stays taken until the receive returns. */
static int put_message(struct call *c, const MPI_Message *handle) {
    int id = readable(handle, 1, sizeof *handle) ? (intptr_t)table_get(&messages, KEY(*handle)) - 1 : NULL_ID;
    if (id >= 0) table_remove(&messages, KEY(*handle));
    put(c->draft, F_MESSAGE, id);
    return id;
}

static void forget_message(int id) {
    if (id >= 0) return_number(&message_ids, id);
}

static bool is_automatic(const void *buffer) {
#ifdef MPI_BUFFER_AUTOMATIC
    return buffer == MPI_BUFFER_AUTOMATIC;
#else
    return (void)buffer, false;
#endif
}
