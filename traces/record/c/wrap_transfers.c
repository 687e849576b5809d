/* The transfers that a rerun takes apart, and those with a message. Included once for each width of count. */

#ifndef LARGE_COUNTS
#define TRANSFER COUNT count, MPI_Datatype type, int peer, int tag, MPI_Comm comm
#define TRANSFER_ARGS buffer, count, type, peer, tag, comm

#define EXCHANGE const void *send, COUNT send_count, MPI_Datatype send_type, int dest, int send_tag, void *buffer, TRANSFER
#define EXCHANGE_ARGS send, send_count, send_type, dest, send_tag, TRANSFER_ARGS
#define REPLACE void *buffer, COUNT count, MPI_Datatype type, int dest, int send_tag, int peer, int tag, MPI_Comm comm
#define REPLACE_ARGS buffer, count, type, dest, send_tag, peer, tag, comm
#define DESCRIBE_EXCHANGE(name, send, send_count, send_type) \
    describe_on(c, name, comm); \
    put_send(c, send, send_count, send_type, dest, send_tag), put_sent_payload(c); \
    put_receive(c, buffer, count, type, peer, tag); \
    follow_and_enter(c)
#endif

static int SIZED(split_exchange)(struct call *c, EXCHANGE, MPI_Status *status) {
    MPI_Request request;
    int rc = relaxes_send(c) ? relaxed_Isend(send, send_count, send_type, dest, send_tag, comm, &request)
                             : (plan.synchronous ? MPI(SIZED(Issend)) : MPI(SIZED(Isend)))(send, send_count, send_type, dest, send_tag, comm, &request);
    if (rc != MPI_SUCCESS) return rc;
    await_pinned(c, &peer, &tag, comm);
    return finish_split(MPI(SIZED(Recv))(TRANSFER_ARGS, status), &request);
}

WRAP(SIZED(Sendrecv), (EXCHANGE, MPI_Status *status), (EXCHANGE_ARGS, status)) {
    MPI_Status storage, *own = lend_statuses(&storage, status, 1);
    DESCRIBE_EXCHANGE(CALL_Sendrecv, send, send_count, send_type);
    return leave_receive(c, must_split(c) ? SIZED(split_exchange)(c, EXCHANGE_ARGS, own) : real(EXCHANGE_ARGS, own), own, status);
}

static int SIZED(split_replace)(struct call *c, REPLACE, MPI_Status *status) {
    COUNT size = 0, packed = 0;
    int rc = MPI(SIZED(Pack_size))(count, type, comm, &size);
    void *copy = resize(NULL, size, 1);
    if (rc == MPI_SUCCESS && dest != MPI_PROC_NULL) rc = MPI(SIZED(Pack))(buffer, count, type, copy, size, &packed, comm);
    if (rc == MPI_SUCCESS) rc = SIZED(split_exchange)(c, copy, packed, MPI_PACKED, dest, send_tag, TRANSFER_ARGS, status);
    if (rc == MPI_SUCCESS) free(copy); /* otherwise its send may still be under way */
    return rc;
}

WRAP(SIZED(Sendrecv_replace), (REPLACE, MPI_Status *status), (REPLACE_ARGS, status)) {
    MPI_Status storage, *own = lend_statuses(&storage, status, 1);
    DESCRIBE_EXCHANGE(CALL_Sendrecv_replace, buffer, count, type);
    return leave_receive(c, must_split(c) ? SIZED(split_replace)(c, REPLACE_ARGS, own) : real(REPLACE_ARGS, own), own, status);
}

WRAP(SIZED(Mrecv), (void *buffer, COUNT count, MPI_Datatype type, MPI_Message *message, MPI_Status *status), (buffer, count, type, message, status)) {
    MPI_Status storage, *own = lend_statuses(&storage, status, 1);
    describe(c, CALL_Mrecv);
    int id = put_message(c, message);
    put_buffer(c, RECV_SIDE, buffer, count, type);
    follow_and_enter(c);
    returned(c, real(buffer, count, type, message, own));
    put_only_result(c, own, status, &c->sides[RECV_SIDE]);
    forget_message(id);
    return leave(c);
}

WRAP(SIZED(Imrecv), (void *buffer, COUNT count, MPI_Datatype type, MPI_Message *message, MPI_Request *request), (buffer, count, type, message, request)) {
    describe(c, CALL_Imrecv);
    int id = put_message(c, message);
    put_buffer(c, RECV_SIDE, buffer, count, type);
    follow_and_enter(c);
    returned(c, real(buffer, count, type, message, request));
    put_new_request(c, request, RECEIVING);
    forget_message(id);
    return leave(c);
}
