/* A layer over MPICH that breaks the one promise which $RNDV_FAULT names. It goes through the standard in order. */
#define _GNU_SOURCE
#include <ctype.h>
#include <dlfcn.h>
#include <mpi.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

static int has(const char *fault) { return !strcmp(getenv("RNDV_FAULT"), fault); }

/* Runs some statements before the library's procedure, or after it. */
#define BEFORE(name, parameters, arguments, ...) \
  int MPI_##name parameters { __VA_ARGS__; return PMPI_##name arguments; }
#define AFTER(name, parameters, arguments, ...) \
  int MPI_##name parameters { int code = PMPI_##name arguments; __VA_ARGS__; return code; }

#define TYPE MPI_Datatype
#define SENT const void *s, int n, TYPE t
#define BLOCKS SENT, void *r, int rn, TYPE rt
#define OPERANDS const void *s, void *r, int n, TYPE t, MPI_Op op, MPI_Comm c
#define TARGET int to, MPI_Aint at, int tn, TYPE tt

static int rank_in(MPI_Comm c) { int rank; return PMPI_Comm_rank(c, &rank), rank; }
static int size_of(MPI_Comm c) { int size; return PMPI_Comm_size(c, &size), size; }
static int is_inter(MPI_Comm c) { int flag; return PMPI_Comm_test_inter(c, &flag), flag; }
static int bytes_of(int n, TYPE t) { int size; return PMPI_Type_size(t, &size), n * size; }

/* Chapter 3 */
static struct { const void *s; void *r; int n; TYPE t; MPI_Op op; MPI_Comm c; } deferred;
BEFORE(Wait, (MPI_Request *q, MPI_Status *st), (q, st),
       if (has("null-status") && *q == MPI_REQUEST_NULL) return 0;
       if (deferred.s) PMPI_Allreduce(deferred.s, deferred.r, deferred.n, deferred.t, deferred.op, deferred.c), deferred.s = NULL)
AFTER(Waitany, (int n, MPI_Request *q, int *i, MPI_Status *st), (n, q, i, st), if (has("null-index") && *i == MPI_UNDEFINED) *i = 0)
AFTER(Buffer_detach, (void *at, int *size), (at, size), if (has("detach-size")) *size -= MPI_BSEND_OVERHEAD)
AFTER(Mprobe, (int from, int tag, MPI_Comm c, MPI_Message *m, MPI_Status *st), (from, tag, c, m, st),
      if (has("no-proc-message") && from == MPI_PROC_NULL) *m = MPI_MESSAGE_NULL)
BEFORE(Isendrecv_replace, (void *b, int n, TYPE t, int to, int tag, int from, int rtag, MPI_Comm c, MPI_Request *q), (b, n, t, to, tag, from, rtag, c, q),
       if (has("replace-early")) memset(b, 0, bytes_of(n, t)))
BEFORE(Isend, (SENT, int to, int tag, MPI_Comm c, MPI_Request *q), (s, n, t, to, tag, c, q), if (has("tag-bits")) tag &= 0xffff)

static struct { MPI_Request request; TYPE type; MPI_Comm comm; } receive;
AFTER(Irecv, (void *r, int n, TYPE t, int from, int tag, MPI_Comm c, MPI_Request *q), (r, n, t, from, tag, c, q),
      if (has("type-free") || (has("comm-free") && from == MPI_ANY_SOURCE)) receive.request = *q, receive.type = t, receive.comm = c)
BEFORE(Waitall, (int n, MPI_Request *q, MPI_Status *st), (n, q, st), receive.type = receive.comm = 0)

/* Chapter 4 */
static struct { MPI_Request request; int partitions; } partitioned;
AFTER(Psend_init, (const void *s, int p, MPI_Count n, TYPE t, int to, int tag, MPI_Comm c, MPI_Info info, MPI_Request *q), (s, p, n, t, to, tag, c, info, q),
      partitioned.request = *q, partitioned.partitions = p)
AFTER(Start, (MPI_Request *q), (q), if (has("ready-at-start") && *q == partitioned.request) PMPI_Pready_range(0, partitioned.partitions - 1, *q))
BEFORE(Request_free, (MPI_Request *q), (q), if (*q == partitioned.request) partitioned.request = 0)
BEFORE(Pready, (int p, MPI_Request q), (p, q), if (has("ready-at-start")) return 0)
BEFORE(Pready_list, (int n, int *p, MPI_Request q), (n, p, q), if (has("ready-at-start")) return 0)
BEFORE(Pready_range, (int low, int high, MPI_Request q), (low, high, q), if (has("ready-at-start")) return 0; high -= has("open-range") && high > low)
BEFORE(Parrived, (MPI_Request q, int p, int *flag), (q, p, flag), if (has("arrived-early")) return *flag = 1, 0)

/* Chapter 5 */
AFTER(Type_get_contents, (TYPE t, int ni, int na, int nt, int *i, MPI_Aint *a, TYPE *ts), (t, ni, na, nt, i, a, ts), if (has("contents") && na) a[na - 1] = 0)
AFTER(Get_address, (const void *at, MPI_Aint *address), (at, address), if (has("address-bits")) *address &= ~(MPI_Aint)7)
BEFORE(Pack, (SENT, void *unit, int size, int *at, MPI_Comm c), (s, n, t, unit, size, at, c), if (has("pack-position")) *at = 0)
AFTER(Pack_external, (const char *rep, SENT, void *unit, MPI_Aint size, MPI_Aint *at), (rep, s, n, t, unit, size, at),
      if (has("native-pack")) memcpy((char *)unit + *at - bytes_of(n, t), s, bytes_of(n, t)))
BEFORE(Type_free, (TYPE *t), (t), if (has("type-free") && *t == receive.type) PMPI_Cancel(&receive.request), receive.type = 0)
AFTER(Type_size_x, (TYPE t, MPI_Count *size), (t, size), if (has("size-bits")) *size = (unsigned)*size)
BEFORE(Send_c, (const void *s, MPI_Count n, TYPE t, int to, int tag, MPI_Comm c), (s, n, t, to, tag, c), if (has("count-bits")) n &= 0x7fffffff)
BEFORE(Gatherv_c, (const void *s, MPI_Count n, TYPE t, void *r, const MPI_Count *ns, const MPI_Aint *at, TYPE rt, int root, MPI_Comm c), (s, n, t, r, ns, at, rt, root, c),
       MPI_Aint narrow[2]; if (has("displacement-width") && at && !is_inter(c)) narrow[0] = ((int *)at)[0], narrow[1] = ((int *)at)[1], at = narrow)
AFTER(Get_count_c, (const MPI_Status *st, TYPE t, MPI_Count *n), (st, t, n), if (has("status-bits")) *n = (int)*n)

/* Chapter 6 */
static void later_wins(void *in, void *inout, int *n, TYPE *t) {
  for (int i = 0, *a = in, *b = inout; i < 2 * *n && t; i += 2)
    if (a[i] > b[i] || (a[i] == b[i] && a[i + 1] > b[i + 1])) b[i] = a[i], b[i + 1] = a[i + 1];
}

int MPI_Allreduce(OPERANDS) {
  if (has("bitwise-and") && op == MPI_LAND && t == MPI_SHORT) op = MPI_BAND;
  if (has("saturation") && op == MPI_SUM && t == MPI_INT8_T) op = MPI_MAX;
  if (has("complex-as-pairs") && op == MPI_PROD && t == MPI_C_FLOAT_COMPLEX) n *= 2, t = MPI_FLOAT;
  if (has("tie") && op == MPI_MAXLOC && t == MPI_2INT) PMPI_Op_create(later_wins, 1, &op);
  if (has("own-group") && is_inter(c)) return PMPI_Sendrecv(s, n, t, 0, 0, r, n, t, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  int code = PMPI_Allreduce(s, r, n, t, op, c);
  for (int i = 0; i < n; i++) {
    if (has("single-precision") && t == MPI_DOUBLE) ((double *)r)[i] = (float)((double *)r)[i];
    if (has("no-negatives") && t == MPI_LONG && op == MPI_MIN) ((long *)r)[i] = labs(((long *)r)[i]);
    if (has("last-digit") && t == MPI_DOUBLE && n > 200 && op == MPI_SUM && rank_in(c) && ((double *)r)[i] > 1e5 && ((long *)r)[i] % 4) ((long *)r)[i] ^= 1;
  }
  return code;
}

BEFORE(Iallreduce, (OPERANDS, MPI_Request *q), (s, r, n, t, op, c, q),
       int commutes; PMPI_Op_commutative(op, &commutes);
       if (has("op-free") && !commutes && t == MPI_INT) return deferred = (__typeof__(deferred)){s, r, n, t, op, c}, *q = MPI_REQUEST_NULL, 0)
BEFORE(Ibarrier, (MPI_Comm c, MPI_Request *q), (c, q), if (has("open-barrier")) c = MPI_COMM_SELF)
BEFORE(Reduce_local, (const void *s, void *r, int n, TYPE t, MPI_Op op), (s, r, n, t, op),
       if (has("operand-order")) return PMPI_Reduce_local(r, (void *)s, n, t, op), memcpy(r, s, bytes_of(n, t)), 0)
BEFORE(Bcast, (void *b, int n, TYPE t, int root, MPI_Comm c), (b, n, t, root, c),
       if (has("shared-context") && !is_inter(c) && size_of(c) == 2)
         return rank_in(c) == root ? PMPI_Send(b, n, t, !root, 32000, c) : PMPI_Recv(b, n, t, root, 32000, c, MPI_STATUS_IGNORE))
BEFORE(Gather, (BLOCKS, int root, MPI_Comm c), (s, n, t, r, rn, rt, root, c), if (has("inter-root") && root == MPI_ROOT) r = calloc(16, 1 << 20))
BEFORE(Alltoall_init, (BLOCKS, MPI_Comm c, MPI_Info info, MPI_Request *q), (s, n, t, r, rn, rt, c, info, q),
       if (has("copied-at-init") && t == MPI_BYTE && s != MPI_IN_PLACE && !is_inter(c)) s = memcpy(malloc(n * size_of(c)), s, n * size_of(c)))
BEFORE(Scan_init, (OPERANDS, MPI_Info info, MPI_Request *q), (s, r, n, t, op, c, info, q), if (has("exclusive-scan")) return PMPI_Exscan_init(s, r, n, t, op, c, info, q))

/* Chapter 7 */
BEFORE(Comm_dup, (MPI_Comm c, MPI_Comm *made), (c, made), if (has("dup-is-same")) return *made = c, 0)
BEFORE(Comm_idup, (MPI_Comm c, MPI_Comm *made, MPI_Request *q), (c, made, q), if (has("idup-is-same")) return *made = c, *q = MPI_REQUEST_NULL, 0)
BEFORE(Comm_free, (MPI_Comm *c), (c),
       if (*c == MPI_COMM_WORLD) return *c = MPI_COMM_NULL, 0;
       if (has("comm-free") && *c == receive.comm) PMPI_Cancel(&receive.request), receive.comm = 0)
BEFORE(Group_union, (MPI_Group a, MPI_Group b, MPI_Group *made), (a, b, made), if (has("union-order")) return PMPI_Group_union(b, a, made))
BEFORE(Group_range_incl, (MPI_Group g, int n, int ranges[][3], MPI_Group *made), (g, n, ranges, made),
       if (has("falling-range") && ranges[0][2] < 0) return PMPI_Group_range_incl(g, 1, (int[][3]){{ranges[0][1], ranges[0][0], -ranges[0][2]}}, made))
AFTER(Group_compare, (MPI_Group a, MPI_Group b, int *result), (a, b, result), if (has("similar-groups") && *result == MPI_SIMILAR) *result = MPI_IDENT)
AFTER(Comm_compare, (MPI_Comm a, MPI_Comm b, int *result), (a, b, result), if (has("congruent") && *result == MPI_CONGRUENT) *result = MPI_IDENT)
int MPI_Comm_split(MPI_Comm c, int color, int key, MPI_Comm *made) {
  int code = PMPI_Comm_split(c, color, has("key-ties") && abs(key) > 1000 ? key - rank_in(c) : key, made);
  if (has("handler-lost") && *made != MPI_COMM_NULL) PMPI_Comm_set_errhandler(*made, MPI_ERRORS_RETURN);
  return code;
}
BEFORE(Comm_split_type, (MPI_Comm c, int type, int key, MPI_Info info, MPI_Comm *made), (c, type, key, info, made), if (has("node-key")) key = 0)
BEFORE(Comm_create_group, (MPI_Comm c, MPI_Group g, int tag, MPI_Comm *made), (c, g, tag, made),
       MPI_Group all; if (has("group-order")) PMPI_Comm_group(c, &all), PMPI_Group_intersection(all, g, &g))
BEFORE(Intercomm_merge, (MPI_Comm c, int high, MPI_Comm *made), (c, high, made), if (has("merge-order")) high = 0)
BEFORE(Comm_create_keyval, (MPI_Comm_copy_attr_function *copy, MPI_Comm_delete_attr_function *delete, int *key, void *state), (copy, delete, key, state),
       if (has("no-delete-callback")) delete = MPI_COMM_NULL_DELETE_FN)
BEFORE(Type_create_keyval, (MPI_Type_copy_attr_function *copy, MPI_Type_delete_attr_function *delete, int *key, void *state), (copy, delete, key, state),
       if (has("no-copy-callback")) copy = MPI_TYPE_NULL_COPY_FN)
BEFORE(Comm_set_name, (MPI_Comm c, const char *name), (c, name), name += has("leading-blank") && *name == ' ')

/* Chapter 8 */
AFTER(Dims_create, (int nodes, int n, int *dims), (nodes, n, dims), int first = dims[0]; if (has("rising-dims")) dims[0] = dims[n - 1], dims[n - 1] = first)
BEFORE(Cart_shift, (MPI_Comm c, int d, int steps, int *from, int *to), (c, d, steps, from, to), if (has("shift-sign")) steps = abs(steps))
BEFORE(Cart_sub, (MPI_Comm c, const int *remain, MPI_Comm *made), (c, remain, made),
       int reversed[] = {remain[2], remain[1], remain[0]}; if (has("sub-order")) remain = reversed)
AFTER(Graph_neighbors_count, (MPI_Comm c, int rank, int *n), (c, rank, n), if (has("repeated-edges") && *n > 2) *n = 2)
AFTER(Dist_graph_neighbors, (MPI_Comm c, int ni, int *in, int *iw, int no, int *out, int *ow), (c, ni, in, iw, no, out, ow), if (has("weights")) *iw = *ow)
AFTER(Neighbor_alltoall, (BLOCKS, MPI_Comm c), (s, n, t, r, rn, rt, c),
      int kind, from = 0, to = 1; PMPI_Topo_test(c, &kind);
      if (kind == MPI_CART) PMPI_Cart_shift(c, 0, 1, &from, &to);
      for (int i = 0; i < rn && has("twins-swapped") && from == to && from >= 0 && rt == MPI_BYTE; i++) {
        char *block = r, first = block[i];
        block[i] = block[rn + i], block[rn + i] = first;
      })
AFTER(Neighbor_allgather, (BLOCKS, MPI_Comm c), (s, n, t, r, rn, rt, c),
      int kind, from = 0, to; PMPI_Topo_test(c, &kind);
      if (kind == MPI_CART) PMPI_Cart_shift(c, 0, 1, &from, &to);
      if (has("edge-cleared") && from == MPI_PROC_NULL && rt == MPI_BYTE) memset(r, 0, rn))

/* Chapters 9 and 10 */
AFTER(Get_processor_name, (char *name, int *length), (name, length), *length += has("name-length"))
BEFORE(Alloc_mem, (MPI_Aint size, MPI_Info info, void *at), (size, info, at), if (has("odd-memory")) return *(char **)at = (char *)malloc(size + 4) + 4, 0)
BEFORE(Free_mem, (void *at), (at), if (has("odd-memory")) return 0)
BEFORE(Add_error_string, (int error, const char *text), (error, text), if (has("error-string")) return 0)
double MPI_Wtime(void) { return PMPI_Wtime() * (has("milliseconds") ? 1000 : 1); }
BEFORE(Info_set, (MPI_Info info, const char *key, const char *value), (info, key, value), if (has("key-case") && isupper(*key)) key = "color")

/* Chapter 11 */
AFTER(Finalized, (int *flag), (flag), *flag |= has("finalized"))
BEFORE(Group_from_session_pset, (MPI_Session session, const char *name, MPI_Group *made), (session, name, made), if (has("self-set")) name = "mpi://WORLD")
AFTER(Is_thread_main, (int *flag), (flag), *flag |= has("every-thread-is-main"))

static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
int MPI_Recv(void *r, int n, TYPE t, int from, int tag, MPI_Comm c, MPI_Status *st) {
  if (has("global-lock")) pthread_mutex_lock(&one_at_a_time);
  int code = PMPI_Recv(r, n, t, from, has("tag-bits") && tag > 0 ? tag & 0xffff : tag, c, st);
  if (has("global-lock")) pthread_mutex_unlock(&one_at_a_time);
  return code;
}
BEFORE(Ssend, (SENT, int to, int tag, MPI_Comm c), (s, n, t, to, tag, c),
       if (has("global-lock")) pthread_mutex_lock(&one_at_a_time), pthread_mutex_unlock(&one_at_a_time))
AFTER(Improbe, (int from, int tag, MPI_Comm c, int *flag, MPI_Message *m, MPI_Status *st), (from, tag, c, flag, m, st),
      static volatile int shared;
      if (has("shared-status") && *flag) shared = st->MPI_TAG, nanosleep(&(struct timespec){0, 300000}, NULL), st->MPI_TAG = shared)

/* Chapter 12 */
BEFORE(Win_create, (void *base, MPI_Aint size, int unit, MPI_Info info, MPI_Comm c, MPI_Win *win), (base, size, unit, info, c, win),
       if (has("one-unit")) PMPI_Bcast(&unit, 1, MPI_INT, 0, c))
BEFORE(Win_allocate_shared, (MPI_Aint size, int unit, MPI_Info info, MPI_Comm c, void *base, MPI_Win *win), (size, unit, info, c, base, win),
       if (has("scattered-segments")) PMPI_Info_create(&info), PMPI_Info_set(info, "alloc_shared_noncontig", "true"))
AFTER(Win_get_attr, (MPI_Win win, int key, void *value, int *flag), (win, key, value, flag),
      static int created = MPI_WIN_FLAVOR_CREATE; if (has("flavor") && key == MPI_WIN_CREATE_FLAVOR) *(int **)value = &created)
BEFORE(Put, (SENT, TARGET, MPI_Win win), (s, n, t, to, at, tn, tt, win),
       MPI_Aint lb, extent; PMPI_Type_get_true_extent(tt, &lb, &extent);
       if (has("flat-target") && !lb && tn == 1) tn = bytes_of(tn, tt), tt = MPI_BYTE;
       if (has("null-target") && to == MPI_PROC_NULL) to = 0)
BEFORE(Accumulate, (SENT, TARGET, MPI_Op op, MPI_Win win), (s, n, t, to, at, tn, tt, op, win), if (has("accumulate-replaces") && op == MPI_BXOR) op = MPI_REPLACE)
BEFORE(Get_accumulate, (BLOCKS, TARGET, MPI_Op op, MPI_Win win), (s, n, t, r, rn, rt, to, at, tn, tt, op, win),
       if (has("fetches-after") && op != MPI_NO_OP) PMPI_Accumulate(s, n, t, to, at, tn, tt, op, win), op = MPI_NO_OP)

BEFORE(Fetch_and_op, (const void *s, void *r, TYPE t, int to, MPI_Aint at, MPI_Op op, MPI_Win win), (s, r, t, to, at, op, win),
       if (has("two-steps") && !at && op != MPI_NO_OP)
         return PMPI_Fetch_and_op(s, r, t, to, at, MPI_NO_OP, win), PMPI_Win_flush(to, win), sched_yield(), PMPI_Accumulate(s, 1, t, to, at, 1, t, op, win))
BEFORE(Compare_and_swap, (const void *s, const void *with, void *r, TYPE t, int to, MPI_Aint at, MPI_Win win), (s, with, r, t, to, at, win),
       if (has("always-swaps") && at) return PMPI_Fetch_and_op(s, r, t, to, at, MPI_REPLACE, win);
       if (has("compares-first") && !at) {
         PMPI_Fetch_and_op(s, r, t, to, at, MPI_NO_OP, win), PMPI_Win_flush(to, win), sched_yield();
         return *(long *)r == *(const long *)with ? PMPI_Accumulate(s, 1, t, to, at, 1, t, MPI_REPLACE, win) : 0;
       })
BEFORE(Win_lock, (int type, int to, int modes, MPI_Win win), (type, to, modes, win), if (has("shared-lock")) type = MPI_LOCK_SHARED)
BEFORE(Win_flush_local, (int to, MPI_Win win), (to, win), if (has("no-local-flush")) return 0)
BEFORE(Win_start, (MPI_Group g, int modes, MPI_Win win), (g, modes, win), if (has("start-early")) modes |= MPI_MODE_NOCHECK)
BEFORE(Win_post, (MPI_Group g, int modes, MPI_Win win), (g, modes, win), if (has("start-early")) modes |= MPI_MODE_NOCHECK)

/* Chapter 13 */
static int ignore_cancel(void *state, int done) { return (void)state, (void)done, 0; }
BEFORE(Grequest_start, (MPI_Grequest_query_function *query, MPI_Grequest_free_function *release, MPI_Grequest_cancel_function *cancel, void *state, MPI_Request *q),
       (query, release, cancel, state, q), if (has("no-cancel-callback")) cancel = ignore_cancel)
BEFORE(Status_set_cancelled, (MPI_Status *st, int flag), (st, flag), if (has("never-cancelled")) flag = 0)

/* Chapter 14 */
BEFORE(File_open, (MPI_Comm c, const char *name, int amode, MPI_Info info, MPI_File *file), (c, name, amode, info, file), if (has("not-exclusive")) amode &= ~MPI_MODE_EXCL)
BEFORE(File_preallocate, (MPI_File file, MPI_Offset size), (file, size), if (has("preallocate-cuts")) return PMPI_File_set_size(file, size))
BEFORE(File_set_view, (MPI_File file, MPI_Offset disp, TYPE etype, TYPE filetype, const char *rep, MPI_Info info), (file, disp, etype, filetype, rep, info),
       if (has("native-file")) rep = "native";
       if (has("view-without-gaps") && etype == MPI_BYTE) filetype = etype)
BEFORE(File_iwrite_at, (MPI_File file, MPI_Offset at, SENT, MPI_Request *q), (file, at, s, n, t, q), if (has("offset-lost")) at = 0)
AFTER(File_read_all, (MPI_File file, void *r, int n, TYPE t, MPI_Status *st), (file, r, n, t, st), if (has("read-count")) PMPI_Status_set_elements(st, MPI_BYTE, 0))
BEFORE(File_seek, (MPI_File file, MPI_Offset at, int whence), (file, at, whence), if (has("seek-forward") && at < 0) at = 0)
BEFORE(File_write_shared, (MPI_File file, SENT, MPI_Status *st), (file, s, n, t, st), if (has("own-pointer") && n == 2) return PMPI_File_write(file, s, n, t, st))
BEFORE(File_set_atomicity, (MPI_File file, int flag), (file, flag), if (has("never-atomic")) flag = 0)

/* Chapter 19. MPICH's mpi_f08 procedures take every argument by its address, and a string's length last. */
#define FORTRAN(name, parameters, arguments, ...) \
  void mpi_##name##_ parameters { ((void(*) parameters)dlsym(RTLD_NEXT, __func__)) arguments; __VA_ARGS__; }

FORTRAN(cart_get_f08, (int *c, int *n, int *dims, int *periods, int *coords, int *error), (c, n, dims, periods, coords, error),
        if (has("logical-array")) periods[1] = periods[0])
FORTRAN(comm_get_name_f08, (int *c, char *name, int *length, int *error, size_t room), (c, name, length, error, room), if (has("terminated-name")) name[*length] = 0)
FORTRAN(comm_get_attr_f08, (int *c, int *key, MPI_Aint *value, int *flag, int *error), (c, key, value, flag, error), if (has("narrow-attribute")) *value = (int)*value)
FORTRAN(win_allocate_f08, (MPI_Aint *size, int *unit, int *info, int *c, void **base, int *win, int *error),
        (size, has("unit-lost") ? &(int){1} : unit, info, c, base, win, error))
