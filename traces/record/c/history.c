/* Keeping only the latest calls. When one half of the file is full, its records are read back into
 * a summary of what later calls need: definitions, live communicators and requests, calls still
 * under way, and how many messages each channel has carried. The other half then begins with that. */

struct channel {
    int64_t sent, received;
    int64_t last_receive; /* the order of the latest receive that has completed */
    int64_t sent_again, received_ahead; /* corrections for the summary being written */
};

struct kept_comm {
    struct draft identity, members;
    struct table channels;
    int64_t collectives, order;
    bool overtaking;
};

/* kept is a record, or for a request the call that made it. */
struct kept {
    struct draft fields;
    int64_t order, time, ordinal;
    int call, site, comm, peer[2], tag[2];
    bool live, active, persistent, cancelling;
};

/* rows is an array that grows to any index. */
struct rows {
    void *items;
    size_t count;
};

static struct {
    struct draft sites;
    struct rows types, comms, requests, open; /* the last by thread, and then by depth */
    int64_t order, clock, channels;
    bool doubtful;
} history;

enum { MOST_DEPTH = 4 };

static void *row_at(struct rows *rows, size_t index, size_t width) {
    if (index >= rows->count) {
        rows->items = resize(rows->items, 2 * index + 1, width);
        memset((char *)rows->items + rows->count * width, 0, (2 * index + 1 - rows->count) * width);
        rows->count = 2 * index + 1;
    }
    return (char *)rows->items + index * width;
}

static struct kept *kept_at(struct rows *rows, size_t index) { return row_at(rows, index, sizeof(struct kept)); }
static struct kept_comm *comm_at(size_t slot) { return row_at(&history.comms, slot, sizeof(struct kept_comm)); }

static void add_raw(struct draft *d, const void *bytes, size_t size) {
    if (size) memcpy(room_in(d, size), bytes, size);
    d->size += size;
}

static void set_raw(struct draft *d, const void *bytes, size_t size) { d->size = 0, add_raw(d, bytes, size); }

static int64_t take_varint(const unsigned char **at) {
    uint64_t bits = 0;
    for (int shift = 0;; shift += 7) {
        bits |= (uint64_t)(**at & 0x7f) << shift;
        if (*(*at)++ < 0x80) return (int64_t)(bits >> 1) ^ -(int64_t)(bits & 1);
    }
}

static bool has_bytes(int key) { return key == F_NAME || key == F_WORD || key == F_DATA || key == F_PATH || key == F_SCALE || key == F_BUILD_ID || key == F_MISSES; }

/* take_field returns F_END at a record's end, and stays there. */
static int take_field(const unsigned char **at, int64_t *value) {
    int key = **at;
    if (key == F_END) return key;
    ++*at, *value = take_varint(at);
    if (has_bytes(key)) *at += *value + (key == F_MISSES ? 16 : 0);
    return key;
}

static uintptr_t channel_key(int peer, int tag) { return (uintptr_t)(uint32_t)peer << 32 | (uint32_t)tag; }

static struct channel *channel_of(int comm, int peer, int tag) {
    static struct channel nowhere;
    if (comm < 0 || peer < 0 || tag < 0) return &nowhere;
    struct table *channels = &comm_at(comm)->channels;
    struct channel *channel = table_get(channels, channel_key(peer, tag));
    if (channel) return channel;
    /* The counts must leave room for calls, however many tags a program goes through. */
    if (history.channels > journal.half / 128) return history.doubtful = true, &nowhere;
    history.channels++;
    table_set(channels, channel_key(peer, tag), channel = zeroed(1, sizeof *channel));
    return channel;
}

static void note_posting(struct kept *k) {
    k->order = ++history.order, k->active = true, k->cancelling = false;
    if (posts_send(k->call)) k->ordinal = channel_of(k->comm, k->peer[SEND_SIDE], k->tag[SEND_SIDE])->sent++;
}

static void read_entry(struct kept *k, const unsigned char *at, const unsigned char *end) {
    int64_t value = 0;
    int side = SEND_SIDE;
    set_raw(&k->fields, at, end - at);
    *k = (struct kept){.fields = k->fields, .live = true, .time = history.clock, .peer = {PROC_NULL, PROC_NULL}};
    for (int key; (key = take_field(&at, &value));) {
        if (key == F_CALL) k->call = value;
        if (key == F_SITE) k->site = value;
        if (key == F_COMM) k->comm = value;
        if (key == F_SIDE) side = value != 0;
        if (key == F_PEER) k->peer[side] = value;
        if (key == F_TAG) k->tag[side] = value;
    }
}

/* requests_of lists the requests that a call was given, and applies a start, cancel or free to them. */
static const int64_t *requests_of(struct kept *call) {
    static struct rows ids;
    int64_t id = 0;
    size_t count = 0;
    *room_in(&call->fields, 1) = F_END;
    const unsigned char *at = call->fields.bytes;
    for (int key; (key = take_field(&at, &id));) {
        if (key != F_REQUEST) continue;
        *(int64_t *)row_at(&ids, count++, sizeof id) = id;
        struct kept *k = id >= 0 ? kept_at(&history.requests, id) : NULL;
        if (k && k->live && (call->call == CALL_Start || call->call == CALL_Startall)) note_posting(k);
        if (k && call->call == CALL_Cancel) k->cancelling = true;
        if (k && call->call == CALL_Request_free) history.doubtful |= k->active && (k->cancelling || takes_message(k->call)), k->live = false;
    }
    return count ? ids.items : NULL;
}

static void define_comm(int slot, const struct kept *call, const unsigned char *at) {
    struct kept_comm *comm = comm_at(slot);
    for (size_t i = 0; comm->channels.cells && i <= comm->channels.mask; i++) free(comm->channels.cells[i].value);
    free(comm->channels.cells);
    history.channels -= comm->channels.count;
    *comm = (struct kept_comm){comm->identity, comm->members, .collectives = is_over_new_comm(call->call), .order = ++history.order};
    comm->identity.size = comm->members.size = 0;
    int64_t value = 0;
    for (int key; (key = take_field(&at, &value));) {
        if (key == F_IDENTITY) put(&comm->identity, key, value);
        if (key == F_MEMBER || key == F_REMOTE_MEMBER) put(&comm->members, key, value);
        comm->overtaking |= key == F_OVERTAKING;
    }
    if (comm->members.size) return;
    const struct draft *inherited = &((struct kept_comm *)history.comms.items)[call->comm].members;
    if (call->comm == 1) put(&comm->members, F_MEMBER, journal.header->rank);
    else add_raw(&comm->members, inherited->bytes, inherited->size); /* none stands for the world's */
}

/* Receives are counted as they complete, since only then is a wildcard's channel known. */
static void note_result(struct kept *k, const struct kept *call, int source, int tag, bool cancelled) {
    if (!k || !k->live || !k->active || peeks(call->call)) return;
    if (cancelled) {
        history.doubtful |= posts_send(k->call);
    } else if (takes_message(k->call) && k->peer[RECV_SIDE] != PROC_NULL) {
        struct channel *channel = channel_of(k->comm, source, tag);
        history.doubtful |= source < 0;
        channel->received++;
        if (k->order > channel->last_receive) channel->last_receive = k->order;
    }
    k->active = false, k->live = k->persistent;
}

static void read_return(struct kept *call, const unsigned char *fields) {
    const int64_t *requests = requests_of(call);
    const unsigned char *at = fields;
    struct kept *subject = NULL;
    int64_t value = 0, made = NULL_ID;
    int source = ANY, tag = ANY;
    bool cancelled = false, collective = is_over_comm(call->call);
    if (!is_persistent(call->call)) note_posting(call);
    if (collective && call->comm >= 0) comm_at(call->comm)->collectives++;
    for (int key = F_CALL; key != F_END;) {
        key = take_field(&at, &value);
        if (key == F_RESULT || key == F_END) {
            note_result(subject, call, source, tag, cancelled);
            subject = key == F_END ? NULL : !requests ? call : requests[value] >= 0 ? kept_at(&history.requests, requests[value]) : NULL;
            source = subject ? subject->peer[RECV_SIDE] : ANY, tag = subject ? subject->tag[RECV_SIDE] : ANY, cancelled = false;
        }
        if (key == F_SOURCE) source = value;
        if (key == F_STATUS_TAG) tag = value;
        if (key == F_NEW_REQUEST) made = value;
        if (key == F_NEW_COMM && value >= 0) define_comm(value, call, fields);
        if (key == F_OVERTAKING && call->call == CALL_Comm_set_info) comm_at(call->comm)->overtaking = true;
        cancelled |= key == F_CANCELLED;
        history.doubtful |= (key == F_ERROR || key == F_RESULT_ERROR) && value != ERR_truncate && value != ERR_in_status;
    }
    if (made >= 0) {
        struct kept *request = kept_at(&history.requests, made);
        struct draft spare = request->fields;
        *request = *call, call->fields = spare;
        request->persistent = is_persistent(call->call), request->order = ++history.order;
        request->live = posts_send(call->call) || takes_message(call->call);
    }
    call->live = false;
}

static struct kept *open_call(int thread, bool entering) {
    int depth = 0;
    while (depth < MOST_DEPTH && kept_at(&history.open, thread * MOST_DEPTH + depth)->live) depth++;
    history.doubtful |= entering && depth == MOST_DEPTH;
    if (depth == MOST_DEPTH || (!entering && depth)) depth--;
    return kept_at(&history.open, thread * MOST_DEPTH + depth);
}

static void add_record(struct draft *d, enum record kind, int64_t elapsed, int thread, const struct draft *fields) {
    unsigned char *at = room_in(d, 32);
    *at = kind;
    d->size = put_varint(put_varint(at + 1, elapsed), thread) - d->bytes;
    add_raw(d, fields->bytes, fields->size);
    add_raw(d, "", 1); /* F_END */
}

static void read_back(const unsigned char *at, const unsigned char *end) {
    while (at < end) {
        int kind = *at++;
        history.clock += take_varint(&at);
        int thread = take_varint(&at);
        const unsigned char *fields = at;
        int64_t value = 0, slot = 0;
        for (int key; (key = take_field(&at, &value));) slot = key == F_SLOT ? value : slot;
        if (kind == R_SITE || kind == R_FRAMES) add_record(&history.sites, kind, 0, 0, &(struct draft){(unsigned char *)fields, at - fields, 0});
        if (kind == R_TYPE || kind == R_ENTER) {
            struct kept *k = kind == R_TYPE ? kept_at(&history.types, slot) : open_call(thread, true);
            read_entry(k, fields, at);
            k->order = ++history.order;
        }
        if (kind == R_LEAVE) read_return(open_call(thread, false), fields);
        at++;
    }
}

static int by_order(const void *a, const void *b) {
    int64_t x = (*(struct kept *const *)a)->order, y = (*(struct kept *const *)b)->order;
    return (x > y) - (x < y);
}

/* in_order lists the live rows, oldest first, and then NULL. */
static struct kept **in_order(const struct rows *rows) {
    struct kept *items = rows->items, **list = zeroed(rows->count + 1, sizeof *list);
    size_t count = 0;
    for (size_t i = 0; i < rows->count; i++)
        if (items[i].live) list[count++] = &items[i];
    qsort(list, count, sizeof *list, by_order);
    return list;
}

/* may_repost reports whether an active request would keep its place in its channel if it were posted again, after all the counted ones. */
static bool may_repost(const struct kept *k, bool *doubtful) {
    int peer = k->peer[RECV_SIDE], tag = k->tag[RECV_SIDE];
    *doubtful |= k->cancelling || (posts_send(k->call) && takes_message(k->call));
    if (posts_send(k->call)) {
        struct channel *channel = channel_of(k->comm, k->peer[SEND_SIDE], k->tag[SEND_SIDE]);
        return k->ordinal + 1 == channel->sent && ++channel->sent_again;
    }
    if (peer != ANY && tag != ANY) {
        struct channel *channel = channel_of(k->comm, peer, tag);
        return channel->last_receive < k->order || !++channel->received_ahead;
    }
    const struct table *channels = &comm_at(k->comm)->channels;
    for (size_t i = 0; channels->cells && i <= channels->mask; i++) {
        const struct cell *cell = &channels->cells[i];
        bool fits = (peer == ANY || peer == (int)(cell->key >> 32)) && (tag == ANY || tag == (int)cell->key);
        *doubtful |= cell->value && fits && ((struct channel *)cell->value)->last_receive > k->order;
    }
    return true;
}

static void summarize_requests(struct draft *out, struct draft *fields, bool *doubtful) {
    struct kept **list = in_order(&history.requests);
    for (struct kept **at = list, *k; (k = *at); at++) {
        if (k->comm < 0 || comm_at(k->comm)->order > k->order) continue;
        bool reposted = k->active && may_repost(k, doubtful);
        int64_t id = k - (struct kept *)history.requests.items;
        if (!reposted && !k->persistent) continue;
        add_record(out, R_ENTER, 0, 0, &k->fields);
        fields->size = 0, put(fields, F_NEW_REQUEST, id);
        add_record(out, R_LEAVE, 0, 0, fields);
        if (!reposted || !k->persistent) continue;
        fields->size = 0, put(fields, F_CALL, CALL_Start), put(fields, F_SITE, k->site), put(fields, F_REQUEST, id);
        add_record(out, R_ENTER, 0, 0, fields);
        add_record(out, R_LEAVE, 0, 0, &(struct draft){0});
    }
    free(list);
}

static void summarize_comm(struct draft *out, struct draft *fields, size_t slot) {
    struct kept_comm *comm = comm_at(slot);
    set_raw(fields, comm->identity.bytes, comm->identity.size);
    add_raw(fields, comm->members.bytes, comm->members.size);
    put(fields, F_SLOT, slot), put(fields, F_COLLECTIVES, comm->collectives);
    if (comm->overtaking) put(fields, F_OVERTAKING, 1);
    for (size_t i = 0; comm->channels.cells && i <= comm->channels.mask; i++) {
        const struct cell *cell = &comm->channels.cells[i];
        struct channel *channel = cell->value;
        if (!channel) continue;
        put(fields, F_PEER, cell->key >> 32), put(fields, F_TAG, (int)cell->key);
        put(fields, F_SENT, channel->sent - channel->sent_again), put(fields, F_RECEIVED, channel->received + channel->received_ahead);
        channel->sent_again = channel->received_ahead = 0;
    }
    add_record(out, R_COMM, 0, 0, fields);
}

static void summarize(struct draft *out) {
    static struct draft fields, requests;
    bool doubtful = false;
    out->size = requests.size = 0;
    add_record(out, R_STACK, history.clock, -1, &(struct draft){0}); /* of no thread: it only sets the clock */
    add_raw(out, history.sites.bytes, history.sites.size);
    struct kept **types = in_order(&history.types);
    for (struct kept **k = types; *k; k++) add_record(out, R_TYPE, 0, 0, &(*k)->fields);
    free(types);
    summarize_requests(&requests, &fields, &doubtful);
    for (size_t slot = 0; slot < history.comms.count; slot++)
        if (slot < 2 || comm_at(slot)->order) summarize_comm(out, &fields, slot);
    add_raw(out, requests.bytes, requests.size);
    for (size_t i = 0; i < history.open.count; i++)
        if (kept_at(&history.open, i)->live) add_record(out, R_ENTER, 0, i / MOST_DEPTH, &kept_at(&history.open, i)->fields);
    fields.size = 0, put(&fields, F_DOUBTFUL, doubtful || history.doubtful);
    add_record(out, R_SUMMARY, 0, 0, &fields);
}

/* turn_over starts the other half, and reports whether a record of that size then fits. */
static bool turn_over(size_t room) {
    static struct draft summary;
    struct header *h = journal.header;
    int64_t other = h->summary == HEADER_SIZE ? HEADER_SIZE + journal.half : HEADER_SIZE;
    read_back(journal.window + h->start, journal.window + h->used);
    summarize(&summary);
    if ((int64_t)(summary.size + room) > journal.half * 3 / 4) return end_recording("--keep is too small for one call, or for the live communicators, types and requests"), false;
    __atomic_add_fetch(&h->turns, 1, __ATOMIC_SEQ_CST);
    memcpy(journal.window + other, summary.bytes, summary.size);
    h->past_start = h->summary, h->past_end = h->used;
    h->summary = other, h->used = h->start = other + summary.size;
    __atomic_add_fetch(&h->turns, 1, __ATOMIC_SEQ_CST);
    journal.window_end = other + journal.half, journal.poll_run++;
    return true;
}

static void start_history(const char *keep) {
    int64_t half = keep ? (strtoll(keep, NULL, 10) - HEADER_SIZE) / 16 * 8 : 0;
    if (half <= 0) return;
    if (!(journal.window = map_part(0, HEADER_SIZE + 2 * half))) {
        end_recording(strerror(errno));
        return;
    }
    journal.half = half, journal.window_end = HEADER_SIZE + half;
    journal.header->summary = journal.header->start = HEADER_SIZE;
    comm_at(1);
}
