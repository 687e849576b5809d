/* One rank's file: a header page, then records. format.go reads it, and mirrors this file.
 *
 * A record is its kind, its time since the record before, its thread, and fields up to F_END. A
 * field is a key byte and a zigzag varint; for text and data the number is a length, and that many
 * bytes follow. A call is an R_ENTER and, if it returned, the next R_LEAVE of that thread.
 *
 * Sites, types, communicators and requests are numbered slots, which a later definition
 * overwrites. So a reader can start at any offset where the live slots are defined again, which is
 * what a file that keeps only its latest calls needs. Records below `used` never change, but for
 * the counters of F_MISSES, so the file can be read or copied at any moment. */

#define FILE_MAGIC "rndvrank"
enum { FILE_VERSION = 1, HEADER_SIZE = 4096 };

enum { THREAD_MULTIPLE = 1, OWN_THREADS = 2, INCOMPLETE = 4, FINALIZED = 8 };
enum { THREAD_SINGLE = 16, THREAD_FUNNELED = 32, THREAD_SERIALIZED = 64 };
enum { SEES_HEAP = 128, INSTRUMENTED = 256, TOUCHES_CUT = 512 };
enum { PAYLOAD_NONE, PAYLOAD_DIGEST, PAYLOAD_FULL };
enum { FOLLOWING, LEFT_FOR_OTHER_CALL, LEFT_AT_STALL, LEFT_AT_END };

struct header {
    char magic[8];
    int32_t version, rank, ranks, pid, tag_ub, payload, flags;
    int32_t inside;   /* how many calls are under way */
    int64_t used;     /* where the last whole record ends */
    int64_t epoch;    /* time 0 of this file, in nanoseconds since 1970 */
    int64_t progress; /* when a call last began or ended, failed polls aside */
    int64_t polled;   /* when a poll last failed */
    /* For a rerun. Indexes are those of the trace that it follows. */
    int64_t left_at;
    int64_t first_pin; /* no receive before this one is still posted with a forced source */
    int32_t left, pins_posted;
    char host[256], library[1024];
    /* A file that keeps only its latest calls has two halves, which take turns. Each begins with a
     * summary of all that came before it. The other half holds the calls before this one's. */
    int64_t turns;                /* odd while the halves change places */
    int64_t summary, start;       /* where this half's summary begins, and its calls */
    int64_t past_start, past_end; /* the other half, with its summary */
    int64_t copied;               /* when this copy of a node-local file was made; 0 in the file itself */
    char tuning[2048];            /* the library's variables, a line each */
    int64_t alive;                /* when the process was last seen to be; 0 in a file that does not say */
    int64_t first;                /* a spawned process's world has the ranks from this one up to `ranks` */
};

enum record { R_ENTER = 1, R_LEAVE, R_TYPE, R_SITE, R_STACK, R_COMM, R_SUMMARY, R_FRAMES, R_TOUCHES };

enum field {
    F_END,
    /* Of a call. A field of R_LEAVE overrides that of R_ENTER. */
    F_CALL, F_SITE, F_NAME, F_COMM, F_ROOT, F_OP, F_VALUE, F_DATATYPE, F_ERROR, F_GUESSED, F_OVERTAKING,
    F_REQUEST, F_NEW_REQUEST, F_MESSAGE,
    F_NEW_COMM, F_MEMBER, F_REMOTE_MEMBER, /* without members, it has its parent's */
    F_MISSES, /* that many bytes of padding, then two aligned words: the count, and the last one's time */
    /* F_SIDE, F_STARTED and F_RESULT each say what the fields after them belong to. */
    F_SIDE, F_PEER, F_TAG, F_COUNT, F_TYPE, F_ADDRESS, F_IN_PLACE, F_UNCOMMITTED, F_EACH_COUNT, F_EACH_DISPL, F_EACH_TYPE,
    F_STARTED, F_RESULT, F_SOURCE, F_STATUS_TAG, F_BYTES, F_CANCELLED, F_RESULT_ERROR, F_DIGEST, F_DATA,
    /* Of a definition. A type is F_NAME, its arguments, and the library's five bounds. */
    F_SLOT, F_NUMBER, F_WORD, F_OLD_TYPE, F_OPEN_LIST, F_CLOSE_LIST, F_BOUND, F_OFFSET, F_BUILD_ID,
    F_CALLER, /* in older files, the sites of the frames above F_SITE, innermost first */
    /* Of an ARMCI call. Addresses, strides and F_REPEAT, which is one of its counts, make lists. */
    F_TARGET, F_LOCAL, F_REMOTE, F_LOCAL_STRIDE, F_REMOTE_STRIDE, F_REPEAT, F_VECTOR, F_ELEMENT, F_SCALE, F_FLAG, F_OLD, F_NOT_YET,
    /* What a communicator's members all call it. Of a summary: how many collectives it has had, and for
     * each F_PEER and F_TAG how many messages; and whether any such count may be wrong. */
    F_IDENTITY, F_COLLECTIVES, F_SENT, F_RECEIVED, F_DOUBTFUL,
    /* Of a neighborhood collective: that its communicator has a topology (2 if Cartesian), and then the two lists. */
    F_TOPOLOGY, F_IN_NEIGHBOR, F_OUT_NEIGHBOR,
    /* Those of traces.Extra, of which F_ITEM makes the list; and of a result, that what was sent had changed. */
    F_EXTRA_TARGET, F_EXTRA_TYPE, F_DISP, F_EXTRA_COUNT, F_MODES, F_PATH, F_ITEM, F_MODIFIED,
    F_IGNORED, /* of a wildcard's result */
    /* A call's R_FRAMES, and its Python frames. In an R_FRAMES each F_SITE begins a frame; innermost come first. */
    F_FRAMES, F_SCRIPT, F_STACK_POINTER, F_FRAME_POINTER, F_FRAME_END, F_OUTERMOST,
    /* The heap block of a side, or of a window, by the R_FRAMES that allocated it or freed it. */
    F_BLOCK, F_FREED_BLOCK, F_BLOCK_OFFSET, F_BLOCK_SIZE,
    F_SEGMENT, F_SEPARATE, /* of a new window */
    F_TOUCH, /* begins each of an R_TOUCHES, which belongs to the next call to return */
    /* F_NEW_SHAPE gives a slot the fields before it, those of a freed block aside. F_SHAPE stands for them. */
    F_NEW_SHAPE, F_SHAPE,
    /* F_LISTED stands for so many requests of the last such call that returned and was no failed poll.
     * The F_REQUESTs after it replace or add to those, from the first on, or from an F_LIST_PLACE. */
    F_LISTED, F_LIST_PLACE
};

enum { SEND_SIDE, RECV_SIDE };
enum { NULL_ID = -1, UNKNOWN_ID = -2 };
enum { ANY = INT32_MIN, PROC_NULL, ROOT_HERE };

/* A rerun's plan for one rank is a row of steps, each followed by its pins. A last step with NO_CALL only has
 * its misses. A lock's or an atomic's pin has its ticket as the source; that of a receive to be cancelled has NOBODY. */
enum { NO_CALL = -1, NOBODY = -1 };

struct pin {
    int64_t index, source, tag;
};

struct step {
    int64_t index, call;
    int64_t misses; /* the failed polls before it */
    int64_t send_peer, send_tag, recv_peer, recv_tag, requests;
    int64_t pin_count;
    struct pin pins[];
};
