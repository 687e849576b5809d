/* What the driver and reproducers share. A reproducer takes only the paragraphs that it names. */

static inline void keep(int slot, int code) {
  if (code != MPI_SUCCESS && !err[slot]) MPI_Error_class(code, &err[slot]);
}

static inline int cancelled(int slot) {
  int flag = 0;
  MPI_Test_cancelled(&st[slot], &flag);
  return flag;
}

static inline int repack(void *from, int count, MPI_Datatype type, void *to, int to_count, MPI_Datatype to_type) {
  int room = 0, size = 0, position = 0, code = MPI_Pack_size(count, type, MPI_COMM_WORLD, &room);
  char *packed = malloc(room + 1);
  if (!code) code = MPI_Pack(from, count, type, packed, room, &size, MPI_COMM_WORLD);
  if (!code) code = MPI_Unpack(packed, size, &position, to, to_count, to_type, MPI_COMM_WORLD);
  free(packed);
  return code;
}

/* Composes maps x -> high * x + low, modulo 2^16: associative, and not commutative. */
static inline void compose(void *in, void *inout, int *count, MPI_Datatype *type) {
  MPI_Aint lb, extent;
  MPI_Type_get_extent(*type, &lb, &extent);
  for (long i = 0; i < *count; i++) {
    unsigned a = *(unsigned *)((char *)in + i * extent), *b = (unsigned *)((char *)inout + i * extent);
    *b = (a >> 16) * (*b >> 16) << 16 | (((a >> 16) * *b + a) & 0xffff);
  }
}

/* Calls one of the six forms that take several requests, until all have completed. */
enum form { WAITALL, TESTALL, WAITANY, TESTANY, WAITSOME, TESTSOME };
static inline void complete(enum form form, int n, const int *slots) {
  MPI_Request requests[n];
  MPI_Status statuses[n];
  int indices[n], done[n], left = n;
  for (int i = 0; i < n; i++) requests[i] = req[slots[i]], done[i] = 0;
  while (left > 0) {
    int code = 0, class = 0, flag = 1, count = form <= TESTALL ? n : 1;
    for (int i = 0; i < n; i++) statuses[i] = (MPI_Status){.MPI_SOURCE = -7777, .MPI_TAG = -7777}, indices[i] = i;
    if (form == WAITALL) code = MPI_Waitall(n, requests, statuses);
    if (form == TESTALL) code = MPI_Testall(n, requests, &flag, statuses);
    if (form == WAITANY) code = MPI_Waitany(n, requests, indices, statuses);
    if (form == TESTANY) code = MPI_Testany(n, requests, indices, &flag, statuses);
    if (form == WAITSOME) code = MPI_Waitsome(n, requests, &count, indices, statuses);
    if (form == TESTSOME) code = MPI_Testsome(n, requests, &count, indices, statuses);
    MPI_Error_class(code, &class);
    if ((!flag && !code) || (count == 0 && form == TESTSOME)) {
      sched_yield();
      continue;
    }
    int bad = count < 1 || count > n;
    for (int k = 0; k < count && !bad; k++) {
      int i = indices[k], own = class;
      if ((bad = i < 0 || i >= n || (done[i] && form > TESTALL)) || done[i]) continue;
      if (class == MPI_ERR_IN_STATUS) MPI_Error_class(statuses[k].MPI_ERROR, &own);
      if (own == MPI_ERR_PENDING) continue;
      keep(slots[i], own);
      st[slots[i]] = statuses[k], req[slots[i]] = requests[i], done[i] = 1, left--;
      if (form <= TESTALL) requests[i] = MPI_REQUEST_NULL;
    }
    if (bad) misdeed[slots[0]] = 2, left = 0;
    for (int i = 0; i < n && bad; i++) /* leaves nothing under way, and no stale handle */
      if (!done[i]) MPI_Wait(&requests[i], MPI_STATUS_IGNORE), req[slots[i]] = requests[i];
  }
  for (int i = 0; i < n && form > TESTALL; i++) req[slots[i]] = requests[i]; /* a later call may have freed one that was done */
}

static inline void start_all(int n, const int *slots) {
  MPI_Request requests[n];
  for (int i = 0; i < n; i++) requests[i] = req[slots[i]];
  keep(slots[0], MPI_Startall(n, requests));
  for (int i = 0; i < n; i++) req[slots[i]] = requests[i];
}

/* Rank 0 faces the others. */
static inline void make_inter(int rank, MPI_Comm *inter) {
  MPI_Comm side;
  MPI_Comm_split(MPI_COMM_WORLD, rank > 0, rank, &side);
  MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, rank == 0, 199, inter);
  MPI_Comm_free(&side);
}

static inline void make_overtaking(MPI_Comm *comm) {
  MPI_Info info;
  MPI_Info_create(&info);
  MPI_Info_set(info, "mpi_assert_allow_overtaking", "true");
  MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, comm);
  MPI_Info_free(&info);
}

static inline void make_merged(int rank, MPI_Comm *comm) {
  MPI_Comm inter;
  make_inter(rank, &inter);
  MPI_Intercomm_merge(inter, rank > 0, comm);
  MPI_Comm_free(&inter);
}

static inline void make_from_group(int only_members_call, MPI_Comm *comm) {
  MPI_Group world;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  if (only_members_call) MPI_Comm_create_group(MPI_COMM_WORLD, world, 0, comm);
  else MPI_Comm_create(MPI_COMM_WORLD, world, comm);
  MPI_Group_free(&world);
}

/* A ring, whose edges go both ways. */
static inline void make_graph(int ranks, MPI_Comm *comm) {
  int index[ranks], edges[2 * ranks], n = 0;
  for (int node = 0; node < ranks; index[node++] = n) {
    edges[n++] = (node + ranks - 1) % ranks;
    if (ranks > 2) edges[n++] = (node + 1) % ranks;
  }
  MPI_Graph_create(MPI_COMM_WORLD, ranks, index, edges, 0, comm);
}

/* A ring, with one edge from each rank or with three. */
static inline void make_dist_graph(int rank, int ranks, int degree, MPI_Comm *comm) {
  int previous = (rank + ranks - 1) % ranks, next = (rank + 1) % ranks, weights[] = {1, 1, 1};
  MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, degree, (int[]){previous, previous, rank}, weights, degree, (int[]){next, rank, next}, weights,
                                 MPI_INFO_NULL, 0, comm);
}

/* Returns some of a window's ranks. The group lasts until the next call. */
static inline MPI_Group window_group(MPI_Win win, int n, const int *list) {
  static MPI_Group all, some;
  static int made;
  if (made++) MPI_Group_free(&some);
  MPI_Win_get_group(win, &all), MPI_Group_incl(all, n, list, &some), MPI_Group_free(&all);
  return some;
}

static inline void share_addresses(void *memory, MPI_Aint *addresses, MPI_Comm comm) {
  MPI_Aint own;
  MPI_Get_address(memory, &own);
  MPI_Allgather(&own, 1, MPI_AINT, addresses, 1, MPI_AINT, comm);
}

static inline unsigned char *tile(unsigned char *bytes, long from, long to, long size, const void *values) {
  for (long at = from; at < to; at += size) memcpy(bytes + at, values, to - at < size ? to - at : size);
  return bytes;
}
