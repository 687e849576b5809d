/* Requests, and what the wait and test families report of them.
 *
 * A handle is no identity: libraries give one handle to all the sends that they finish at once.
 * Those are told apart by the address of the program's variable, and failing that by a guess. */

enum request_kind { SENDING, RECEIVING, OTHER };

struct request {
    int id;
    enum request_kind kind;
    bool persistent, active, cancelling, claimed;
    bool reported;    /* MPI_Request_get_status has said that it is complete */
    bool settled;     /* its final digest has been taken, as `digest` */
    bool placed;      /* it is in by_variable */
    bool confusable;  /* a sibling was made in the same variable */
    bool was_shared;  /* it has had a sibling */
    bool pinned, doomed; /* a rerun has given it its message, or sees to it that it gets none */
    bool any_source;
    bool exchange;    /* from MPI_Isendrecv */
    int64_t digest;
    struct buffer buffer;
    struct carried *carried;
    struct watch *watches;
    MPI_Request handle;
    const MPI_Request *variable;
    struct request *older, *newer; /* its siblings, which share its handle, in a ring */
    /* A rerun posts a stand-in for a persistent receive, whose own envelope cannot change. */
    MPI_Request stand_in;
    MPI_Datatype type_handle;
    MPI_Comm comm_handle;
};

static struct table oldest_by_handle, by_variable;
static struct pool request_ids;
static struct request *spare_requests;

static void place(struct request *r) {
    struct request *other = r->placed ? NULL : table_get(&by_variable, KEY(r->variable));
    if (other) other->placed = false, other->confusable = r->confusable = true;
    table_set(&by_variable, KEY(r->variable), r);
    r->placed = true;
}

APART static struct request *put_new_request(struct call *c, const MPI_Request *variable, enum request_kind kind) {
    if (c->rc != MPI_SUCCESS) return NULL;
    struct request *r = spare_requests ? spare_requests : resize(NULL, 1, sizeof *r);
    if (spare_requests) spare_requests = r->newer;
    *r = (struct request){.id = take_number(&request_ids), .kind = kind, .active = true, .handle = *variable, .variable = variable, .older = r, .newer = r};
    if (kind != OTHER) r->buffer = c->sides[kind == SENDING ? SEND_SIDE : RECV_SIDE], retain_type(r->buffer.type);
    if (c->carried) watch_region(&r->watches, &c->carried->out, false), watch_region(&r->watches, &c->carried->in, true);
    if (!is_partitioned(c->name)) watch_sides(&r->watches, c->sides, 0);
    if (journal.header->payload != PAYLOAD_NONE) r->carried = c->carried, c->carried = NULL;
    r->any_source = c->envelopes[RECV_SIDE][0] == ANY;
    struct request *oldest = table_get(&oldest_by_handle, KEY(r->handle));
    if (oldest) {
        if (oldest->newer == oldest && !oldest->confusable) place(oldest);
        place(r);
        r->was_shared = oldest->was_shared = true;
        r->older = oldest->older, r->newer = oldest;
        r->older->newer = oldest->older = r;
    } else {
        table_set(&oldest_by_handle, KEY(r->handle), r);
    }
    put(c->draft, F_NEW_REQUEST, r->id);
    return r;
}

static int leave_with_request(struct call *c, int rc, const MPI_Request *variable, enum request_kind kind) {
    returned(c, rc);
    put_new_request(c, variable, kind);
    return leave(c);
}

static void set_pinned(struct request *r, const struct step *step) {
    if (step && !journal.header->pins_posted) journal.header->first_pin = step->index;
    journal.header->pins_posted += (step != NULL) - r->pinned;
    r->pinned = step;
}

static void forget_request(struct request *r) {
    if (r->newer == r) table_remove(&oldest_by_handle, KEY(r->handle));
    else if (table_get(&oldest_by_handle, KEY(r->handle)) == r) table_set(&oldest_by_handle, KEY(r->handle), r->newer);
    r->older->newer = r->newer, r->newer->older = r->older;
    if (r->placed) table_remove(&by_variable, KEY(r->variable));
    set_pinned(r, NULL);
    release_type(r->buffer.type);
    if (r->carried) release_carried(r->carried);
    end_watches(&r->watches, MPI_ANY_SOURCE);
    return_number(&request_ids, r->id);
    r->newer = spare_requests, spare_requests = r;
}

static void settle_one(struct request *r) {
    if (!r->settled && r->kind == SENDING) r->digest = digest(&r->buffer, capacity(&r->buffer), NULL);
    r->settled = true;
}

/* Programs copy and swap handles, so the one that ends may really be any sibling. Until
 * now none of their buffers was the program's to change, so all their digests are taken now. */
static void settle(struct request *r) {
    if (r->newer == r) {
        settle_one(r);
        return;
    }
    struct request *oldest = table_get(&oldest_by_handle, KEY(r->handle));
    for (struct request *s = oldest->older; !s->settled; s = s->older) settle_one(s);
}

/* A claim is one entry of the array that a call is given. */
struct claim {
    struct request *request; /* NULL for a null or an unknown one */
    MPI_Request handle;
    int id;
    bool unknown;
    bool hidden; /* a rerun gives the library another handle in its place */
};

static void make_room(int count) {
    if ((size_t)count <= self.capacity) return;
    self.capacity = 2 * (size_t)count;
    self.claims = resize(self.claims, self.capacity, sizeof *self.claims);
    self.statuses = resize(self.statuses, self.capacity, sizeof *self.statuses);
}

static struct request *identify(MPI_Request handle, const MPI_Request *variable) {
    struct request *r = table_get(&oldest_by_handle, KEY(handle));
    if (r && r->newer != r) {
        r = table_get(&by_variable, KEY(variable));
        if (r && (r->handle != handle || r->confusable)) r = NULL;
    }
    return r && !r->claimed ? r : NULL;
}

/* guess takes the oldest sibling that is not claimed. `from` is the last guess, which keeps a long array linear. */
static struct request *guess(MPI_Request handle, struct request *from) {
    struct request *oldest = table_get(&oldest_by_handle, KEY(handle)), *r = from && from->handle == handle ? from : oldest;
    while (r && r->claimed) r = r->newer == oldest ? NULL : r->newer;
    return r;
}

/* A request that another thread has claimed keeps its number, so that the checker sees both calls on it. Where the
 * program has requests that were not recorded, one of those may have been given the handle of one that has just ended. */
static bool has_foreign_requests;

static int contended_id(MPI_Request handle) {
    const struct request *r = table_get(&oldest_by_handle, KEY(handle));
    if (!r) STORE(has_foreign_requests, true);
    return r && !r->was_shared && thread_count > 1 && !LOAD(has_foreign_requests) ? r->id : UNKNOWN_ID;
}

/* A loop of wait-anys gives each call nearly the requests of the one before, so a long list is written as edits. */
static struct {
    int *ids;
    int count;
} listed;

static void put_claims(struct call *c, int count) {
    enum { LONG_LIST = 64 };
    if ((c->edits_list = count >= LONG_LIST && chooses(c->name) && !journal.half && thread_count == 1 && !c->outer)) put(c->draft, F_LISTED, count);
    for (int i = 0, known = c->edits_list ? listed.count : 0, place = 0; i < count; i++) {
        if (i < known && listed.ids[i] == self.claims[i].id) continue;
        if (i != place) put(c->draft, F_LIST_PLACE, i);
        put(c->draft, F_REQUEST, self.claims[i].id), place = i + 1;
    }
}

static void keep_list(int count) {
    listed.ids = resize(listed.ids, listed.count = count, sizeof *listed.ids);
    for (int i = 0; i < count; i++) listed.ids[i] = self.claims[i].id;
}

/* put_requests claims the requests of an array, and returns how many it could read. */
static int put_requests(struct call *c, int count, const MPI_Request *array) {
    if (!readable(array, count, sizeof *array)) count = 0;
    make_room(count + 1);
    MPI_Request null = MPI_REQUEST_NULL;
    for (int i = 0; i < count; i++) {
        struct request *r = array[i] == null ? NULL : identify(array[i], &array[i]);
        if (r) r->claimed = true;
        self.claims[i] = (struct claim){r, array[i], NULL_ID, !r && array[i] != null, false};
    }
    struct request *last = NULL;
    for (struct claim *k = self.claims; k < self.claims + count; k++) {
        if (k->unknown && (k->request = guess(k->handle, last))) {
            last = k->request;
            last->claimed = true, k->unknown = false;
        }
        k->id = k->request ? k->request->id : k->unknown ? contended_id(k->handle) : NULL_ID;
    }
    put_claims(c, count);
    /* A call that ends every sibling at once leaves nothing in doubt. */
    if (last && ((c->name != CALL_Waitall && c->name != CALL_Testall) || guess(last->handle, last))) put(c->draft, F_GUESSED, 1);
    return count;
}

static void drop_claims(int count) {
    for (int i = 0; i < count; i++)
        if (self.claims[i].request) self.claims[i].request->claimed = false;
}

/* Statuses. The library gets the recorder's own, marked so that a field it leaves unset shows. */

enum { UNSET = INT_MIN + 77 };

static bool is_ignored(const MPI_Status *theirs) { return theirs == MPI_STATUS_IGNORE || theirs == MPI_STATUSES_IGNORE; }

static MPI_Status *lend_statuses(MPI_Status *own, MPI_Status *theirs, int count) {
    if (count <= 0 || (!theirs && !is_ignored(theirs))) return theirs; /* for the library to refuse */
    if (is_ignored(theirs)) memset(own, 0, count * sizeof *own);
    else memcpy(own, theirs, count * sizeof *own);
    for (int i = 0; i < count; i++) own[i].MPI_SOURCE = own[i].MPI_TAG = UNSET;
    return own;
}

static void return_statuses(const MPI_Status *own, MPI_Status *theirs, int count) {
    for (int i = 0; own != theirs && !is_ignored(theirs) && i < count; i++) {
        MPI_Status status = own[i];
        if (status.MPI_SOURCE == UNSET) status.MPI_SOURCE = theirs[i].MPI_SOURCE;
        if (status.MPI_TAG == UNSET) status.MPI_TAG = theirs[i].MPI_TAG;
        theirs[i] = status;
    }
}

/* put_status adds to a result what a receive or a probe (which has no buffer) says of its message. */
static void put_status(struct draft *d, const MPI_Status *status, int error, const struct buffer *buffer) {
    if (!status || status->MPI_SOURCE == UNSET || status->MPI_TAG == UNSET || (error && error != ERR_truncate)) return;
    MPI_Count bytes = -1;
    int few = MPI_UNDEFINED;
    if (!error) MPI(Get_count)(status, MPI_BYTE, &few);
    if (few != MPI_UNDEFINED) bytes = few;
    else if (!error) MPI(Get_elements_x)(status, MPI_BYTE, &bytes);
    put(d, F_SOURCE, trace_rank(status->MPI_SOURCE));
    put(d, F_STATUS_TAG, trace_tag(status->MPI_TAG));
    put(d, F_BYTES, bytes);
    if (buffer && !error) put_payload(d, buffer, bytes);
}

static void put_result(struct draft *d, int index, int error) {
    put(d, F_RESULT, index);
    if (error) put(d, F_RESULT_ERROR, error);
}

static void put_completion(struct call *c, int index, const MPI_Status *status, bool wanted, int code) {
    struct claim *k = &self.claims[index];
    struct request *r = k->request;
    int error = error_class(code), cancelled = 0;
    if (k->unknown || (r && r->active)) put_result(c->draft, index, error);
    if (!r || !r->active) return;
    if (r->cancelling && status) MPI(Test_cancelled)(status, &cancelled);
    if (r->exchange && !wanted) status = NULL; /* MPICH 4.0 gives an earlier request's, which harms no program that ignores it */
    settle(r);
    if (cancelled) put(c->draft, F_CANCELLED, 1);
    else if (r->kind == RECEIVING) put_status(c->draft, status, error, r->reported ? NULL : &r->buffer);
    else if (r->kind == SENDING && !r->reported) put_digest(c->draft, r->digest);
    else if (r->carried && !r->reported && !error && !r->was_shared) put_delivery(c->draft, r->carried, false);
    if (r->any_source && !wanted) put(c->draft, F_IGNORED, 1);
    r->reported = true;
    set_pinned(r, NULL);
    if (peeks(c->name)) return;
    r->active = false, r->stand_in = 0;
    if (r->persistent) mark_all(r->watches, false);
    else forget_request(r), k->request = NULL;
}
