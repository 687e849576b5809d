/* The calls on requests: the wait and test families, start, cancel and free. */

struct completion {
    int count; /* of the requests that could be read */
    MPI_Request *array;
    MPI_Status *own, *theirs;
    int status_count;
    bool altered; /* a rerun has changed the array, and must put it back */
};

static bool is_complete(MPI_Request handle) {
    int done = 0;
    return MPI(Request_get_status)(handle, &done, MPI_STATUS_IGNORE) != MPI_SUCCESS || done;
}

static bool any_complete(const struct completion *w) {
    for (int i = 0; i < w->count; i++) {
        const struct claim *k = &self.claims[i];
        if ((k->unknown || (k->request && k->request->active)) && is_complete(w->array[i])) return true;
    }
    return false;
}

/* await_chosen waits for the requests that the trace's call reported, and hides the others from the library. */
static void await_chosen(struct call *c, struct completion *w) {
    bool picks = chooses(c->name);
    if (!c->step || !c->step->pin_count || (!picks && !c->polls)) return;
    const struct pin *pins = c->step->pins, *end = pins + c->step->pin_count;
    int64_t next_look = 0;
    for (const struct pin *pin = pins; pin < end; pin++) {
        bool is_null = picks && w->array[pin->index] == MPI_REQUEST_NULL;
        while (is_null || !is_complete(w->array[pin->index])) {
            if (is_null || (stalled(&next_look) && (c->polls || any_complete(w)))) {
                release(c);
                return;
            }
        }
    }
    for (int i = 0; picks && i < w->count; i++) { /* pins are in order */
        if (pins < end && pins->index == i) pins++;
        else w->array[i] = MPI_REQUEST_NULL, w->altered = self.claims[i].hidden = true;
    }
}

static void swap_in_stand_ins(struct completion *w) {
    for (int i = 0; i < w->count; i++) {
        const struct request *r = self.claims[i].request;
        if (r && r->stand_in) w->array[i] = r->stand_in, w->altered = self.claims[i].hidden = true;
    }
}

static void restore_array(const struct completion *w) {
    for (int i = 0; w->altered && i < w->count; i++)
        if (self.claims[i].hidden) w->array[i] = self.claims[i].handle;
}

/* enter_completion returns false if a rerun makes the poll fail. */
static bool enter_completion(struct call *c, struct completion *w, int name, bool polls) {
    describe(c, name);
    c->polls = polls;
    w->count = put_requests(c, w->count, w->array);
    bool may_succeed = follow(c, w->count);
    enter(c);
    if (w->status_count > w->count + 1) w->status_count = 0;
    w->own = lend_statuses(self.statuses, w->theirs, w->status_count);
    swap_in_stand_ins(w);
    if (may_succeed) await_chosen(c, w);
    else drive_library();
    return may_succeed;
}

static const MPI_Status *status_at(const struct completion *w, int i) { return w->own == self.statuses ? &w->own[i] : NULL; }

static int leave_missed(struct call *c, const struct completion *w) {
    missed(c);
    restore_array(w);
    drop_claims(w->count);
    return leave_miss();
}

static int leave_completion(struct call *c, const struct completion *w, int statuses) {
    return_statuses(w->own, w->theirs, statuses);
    if (c->edits_list) keep_list(w->count);
    restore_array(w);
    drop_claims(w->count);
    return leave(c);
}

/* A call that fails has still ended its request, unless it was refused. */
static int leave_one(struct call *c, const struct completion *w, int rc, int index) {
    returned(c, rc);
    if (index >= 0 && index < w->count && error_class(rc) != ERR_request && error_class(rc) != ERR_arg) put_completion(c, index, status_at(w, 0), !is_ignored(w->theirs), rc);
    return leave_completion(c, w, 1);
}

/* `indexes` is NULL where the call reports every request. */
static int leave_several(struct call *c, const struct completion *w, int rc, const int *count, const int *indexes) {
    bool in_status = !returned(c, rc) && error_class(rc) == ERR_in_status && status_at(w, 0);
    int reported = (rc == MPI_SUCCESS || in_status) && *count > 0 && *count <= w->count ? *count : 0;
    for (int i = 0; i < reported; i++) {
        int code = in_status ? w->own[i].MPI_ERROR : MPI_SUCCESS, index = indexes ? indexes[i] : i;
        if (code != MPI_ERR_PENDING && index >= 0 && index < w->count) put_completion(c, index, status_at(w, i), !is_ignored(w->theirs), code);
    }
    return leave_completion(c, w, reported);
}

#define COMPLETION(count_, array_, statuses, status_count_) {.count = count_, .array = array_, .theirs = statuses, .status_count = status_count_}

WRAP(Wait, (MPI_Request *request, MPI_Status *status), (request, status)) {
    struct completion w = COMPLETION(1, request, status, 1);
    enter_completion(c, &w, CALL_Wait, false);
    return leave_one(c, &w, real(request, w.own), 0);
}

WRAP(Waitall, (int count, MPI_Request requests[], MPI_Status statuses[]), (count, requests, statuses)) {
    struct completion w = COMPLETION(count, requests, statuses, count);
    enter_completion(c, &w, CALL_Waitall, false);
    return leave_several(c, &w, real(count, requests, w.own), &count, NULL);
}

WRAP(Waitany, (int count, MPI_Request requests[], int *index, MPI_Status *status), (count, requests, index, status)) {
    struct completion w = COMPLETION(count, requests, status, 1);
    enter_completion(c, &w, CALL_Waitany, false);
    int rc = real(count, requests, index, w.own);
    return leave_one(c, &w, rc, index ? *index : -1);
}

WRAP(Waitsome, (int count, MPI_Request requests[], int *done, int indexes[], MPI_Status statuses[]), (count, requests, done, indexes, statuses)) {
    struct completion w = COMPLETION(count, requests, statuses, count);
    enter_completion(c, &w, CALL_Waitsome, false);
    return leave_several(c, &w, real(count, requests, done, indexes, w.own), done, indexes);
}

WRAP(Test, (MPI_Request *request, int *done, MPI_Status *status), (request, done, status)) {
    struct completion w = COMPLETION(1, request, status, 1);
    int rc = enter_completion(c, &w, CALL_Test, true) ? real(request, done, w.own) : (*done = false, MPI_SUCCESS);
    return rc == MPI_SUCCESS && !*done ? leave_missed(c, &w) : leave_one(c, &w, rc, 0);
}

WRAP(Request_get_status, (MPI_Request request, int *done, MPI_Status *status), (request, done, status)) {
    struct completion w = COMPLETION(1, &request, status, 1);
    int rc = enter_completion(c, &w, CALL_Request_get_status, true) ? real(request, done, w.own) : (*done = false, MPI_SUCCESS);
    return rc == MPI_SUCCESS && !*done ? leave_missed(c, &w) : leave_one(c, &w, rc, 0);
}

WRAP(Testall, (int count, MPI_Request requests[], int *done, MPI_Status statuses[]), (count, requests, done, statuses)) {
    struct completion w = COMPLETION(count, requests, statuses, count);
    int rc = enter_completion(c, &w, CALL_Testall, true) ? real(count, requests, done, w.own) : (*done = false, MPI_SUCCESS);
    return rc == MPI_SUCCESS && !*done ? leave_missed(c, &w) : leave_several(c, &w, rc, &count, NULL);
}

WRAP(Testany, (int count, MPI_Request requests[], int *index, int *done, MPI_Status *status), (count, requests, index, done, status)) {
    struct completion w = COMPLETION(count, requests, status, 1);
    int rc = enter_completion(c, &w, CALL_Testany, true) ? real(count, requests, index, done, w.own) : (*done = false, *index = MPI_UNDEFINED, MPI_SUCCESS);
    return rc == MPI_SUCCESS && !*done ? leave_missed(c, &w) : leave_one(c, &w, rc, index ? *index : -1);
}

WRAP(Testsome, (int count, MPI_Request requests[], int *done, int indexes[], MPI_Status statuses[]), (count, requests, done, indexes, statuses)) {
    struct completion w = COMPLETION(count, requests, statuses, count);
    int rc = enter_completion(c, &w, CALL_Testsome, true) ? real(count, requests, done, indexes, w.own) : (*done = 0, MPI_SUCCESS);
    return rc == MPI_SUCCESS && !*done ? leave_missed(c, &w) : leave_several(c, &w, rc, done, indexes);
}

#ifdef DECLARES_Request_get_status_all /* the array is changed only in a rerun, and put back */
WRAP(Request_get_status_all, (int count, const MPI_Request requests[], int *done, MPI_Status statuses[]), (count, requests, done, statuses)) {
    struct completion w = COMPLETION(count, (MPI_Request *)requests, statuses, count);
    int rc = enter_completion(c, &w, CALL_Request_get_status_all, true) ? real(count, requests, done, w.own) : (*done = false, MPI_SUCCESS);
    return rc == MPI_SUCCESS && !*done ? leave_missed(c, &w) : leave_several(c, &w, rc, &count, NULL);
}

WRAP(Request_get_status_any, (int count, const MPI_Request requests[], int *index, int *done, MPI_Status *status), (count, requests, index, done, status)) {
    struct completion w = COMPLETION(count, (MPI_Request *)requests, status, 1);
    bool may_succeed = enter_completion(c, &w, CALL_Request_get_status_any, true);
    int rc = may_succeed ? real(count, requests, index, done, w.own) : (*done = false, *index = MPI_UNDEFINED, MPI_SUCCESS);
    return rc == MPI_SUCCESS && !*done ? leave_missed(c, &w) : leave_one(c, &w, rc, index ? *index : -1);
}

WRAP(Request_get_status_some, (int count, const MPI_Request requests[], int *done, int indexes[], MPI_Status statuses[]), (count, requests, done, indexes, statuses)) {
    struct completion w = COMPLETION(count, (MPI_Request *)requests, statuses, count);
    int rc = enter_completion(c, &w, CALL_Request_get_status_some, true) ? real(count, requests, done, indexes, w.own) : (*done = 0, MPI_SUCCESS);
    return rc == MPI_SUCCESS && !*done ? leave_missed(c, &w) : leave_several(c, &w, rc, done, indexes);
}
#endif

static int enter_start(struct call *c, int name, int count, const MPI_Request *array) {
    describe(c, name);
    count = put_requests(c, count, array);
    for (int i = 0; i < count; i++) {
        const struct request *r = self.claims[i].request;
        put(c->draft, F_STARTED, i);
        if (r && r->carried && !r->active) r->carried->apart = false, put_digest(c->draft, r->carried->sent = digest_region(&r->carried->out));
        if (r && r->kind == SENDING) put_payload(c->draft, &r->buffer, capacity(&r->buffer));
    }
    follow(c, count);
    enter(c);
    return count;
}

static bool can_stand_in(const struct request *r) {
    lock();
    const struct type_handle *type = find_type(r->type_handle);
    const struct comm *comm = table_get(&comms, KEY(r->comm_handle));
    bool can = r->persistent && r->kind == RECEIVING && r->buffer.count <= INT_MAX && type && type->type == r->buffer.type && comm && comm->id >= 0;
    unlock();
    return can;
}

static int start_pinned(struct call *c, int count, MPI_Request *array) {
    int rc = MPI_SUCCESS;
    for (int i = 0; i < count && rc == MPI_SUCCESS; i++) {
        struct request *r = self.claims[i].request;
        const struct pin *pin = pin_at(c, i);
        if (!pin || !r || !can_stand_in(r)) {
            rc = MPI(Start)(&array[i]);
            continue;
        }
        int source, tag;
        MPI_Comm comm = r->comm_handle;
        narrow_to_pin(pin, &source, &tag, &comm), r->doomed = pin->source == NOBODY;
        rc = MPI(Irecv)((void *)r->buffer.address, r->buffer.count, r->type_handle, source, tag, comm, &r->stand_in);
    }
    return rc;
}

static int leave_start(struct call *c, int rc, int count, const MPI_Request *array) {
    bool started = returned(c, rc);
    for (int i = 0; started && i < count; i++) {
        struct request *r = self.claims[i].request;
        if (!r || !r->persistent) continue;
        r->active = true, r->cancelling = r->reported = r->settled = false;
        mark_all(r->watches, true);
        if (r->stand_in) set_pinned(r, c->step);
        if (array[i] != r->handle && r->newer == r) { /* Open MPI replaces a request whose last message is still under way */
            table_remove(&oldest_by_handle, KEY(r->handle));
            table_set(&oldest_by_handle, KEY(r->handle = array[i]), r);
        }
    }
    drop_claims(count);
    return leave(c);
}

WRAP(Start, (MPI_Request *request), (request)) {
    int count = enter_start(c, CALL_Start, 1, request);
    return leave_start(c, c->step && c->step->pin_count ? start_pinned(c, count, request) : real(request), count, request);
}

WRAP(Startall, (int given, MPI_Request requests[]), (given, requests)) {
    int count = enter_start(c, CALL_Startall, given, requests);
    return leave_start(c, c->step && c->step->pin_count ? start_pinned(c, count, requests) : real(given, requests), count, requests);
}

static struct request *describe_on_request(struct call *c, int name, const MPI_Request *variable) {
    describe(c, name);
    return put_requests(c, 1, variable) ? self.claims[0].request : NULL;
}

WRAP(Cancel, (MPI_Request *request), (request)) {
    struct request *r = describe_on_request(c, CALL_Cancel, request);
    if (r) r->cancelling = true, r->claimed = false; /* another thread may be waiting for it */
    if (r && r->stand_in) request = &r->stand_in;
    enter(c);
    for (int64_t next_look = 0; r && r->pinned && !r->doomed && !is_complete(*request);) { /* the trace's cancel came too late */
        if (!stalled(&next_look)) continue;
        release(c);
        break;
    }
    return leave_with(c, real(request));
}

WRAP(Request_free, (MPI_Request *request), (request)) {
    struct request *r = describe_on_request(c, CALL_Request_free, request);
    if (r && r->newer != r) settle(r);
    enter(c);
    if (r && r->stand_in) real(&r->stand_in);
    bool freed = returned(c, real(request));
    if (r) r->claimed = false;
    if (r && freed) forget_request(r);
    return leave(c);
}

#ifdef DECLARES_Pready
static void enter_partitions(struct call *c, int name, MPI_Request request, int64_t first, int64_t count, const int *list) {
    describe(c, name);
    const struct request *r = table_get(&oldest_by_handle, KEY(request));
    c->polls = name == CALL_Parrived;
    put(c->draft, F_REQUEST, r ? r->id : request == MPI_REQUEST_NULL ? NULL_ID : UNKNOWN_ID);
    if (list && !readable(list, count, sizeof *list)) count = 0;
    for (int64_t i = 0; i < count && i < 1 << 20; i++) put(c->draft, F_ITEM, list ? list[i] : first + i);
}

WRAP(Pready, (int partition, MPI_Request request), (partition, request)) {
    enter_partitions(c, CALL_Pready, request, partition, 1, NULL), enter(c);
    return leave_with(c, real(partition, request));
}

WRAP(Pready_range, (int low, int high, MPI_Request request), (low, high, request)) {
    enter_partitions(c, CALL_Pready, request, low, (int64_t)high - low + 1, NULL), name_call(c, "Pready_range"), enter(c);
    return leave_with(c, real(low, high, request));
}

WRAP(Pready_list, PARAMETERS_Pready_list, (a0, a1, a2)) {
    enter_partitions(c, CALL_Pready, a2, 0, a1 ? a0 : 0, a1), name_call(c, "Pready_list"), enter(c);
    return leave_with(c, real(a0, a1, a2));
}

WRAP(Parrived, (MPI_Request request, int partition, int *flag), (request, partition, flag)) {
    enter_partitions(c, CALL_Parrived, request, partition, 1, NULL), enter(c);
    int rc = real(request, partition, flag);
    return rc == MPI_SUCCESS && !*flag ? (missed(c), leave_miss()) : leave_with(c, rc);
}
#endif
