/* Chapters 9, 10 and 13, and 11 without threads. */

/* 9.1.1: the library reports the version of its header, and the lengths of the strings that it returns. */
static void inquiries(void) {
  char text[MPI_MAX_PROCESSOR_NAME];
  int version, subversion, length, flag;
  MPI_Get_version(&version, &subversion), expect(version, MPI_VERSION), expect(subversion, MPI_SUBVERSION);
  MPI_Get_processor_name(text, &length), expect(length, strlen(text));
  MPI_Initialized(&flag), expect(!flag, 0);
  MPI_Finalized(&flag), expect(flag, 0);
}

/* 9.1.2.1: MPI_TAG_UB is at least 32767, and tags up to it stay apart. */
static void tag_upper_bound(void) {
  int *bound, flag, got, tags[2];
  MPI_Request requests[2];
  MPI_Status status;
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &bound, &flag), expect(flag && *bound >= 32767, 1);
  if (!flag) return;
  tags[0] = *bound, tags[1] = *bound / 2;
  for (int i = 0; i < 2; i++) MPI_Isend(&tags[i], 1, MPI_INT, (rank + 1) % ranks, tags[i], MPI_COMM_WORLD, &requests[i]);
  for (int i = 1; i >= 0; i--)
    MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, tags[i], MPI_COMM_WORLD, &status), expect(got, tags[i]), expect(status.MPI_TAG, tags[i]);
  MPI_Waitall(2, requests, (MPI_Status[2]){{0}});
}

/* 9.2: blocks of allocated memory are apart, and aligned for any predefined type. */
static void alloc_mem(void) {
  unsigned char *blocks[8];
  for (int i = 0; i < 8; i++) MPI_Alloc_mem(17 + 1001 * i, MPI_INFO_NULL, &blocks[i]), memset(blocks[i], i, 17 + 1001 * i);
  for (int i = 0; i < 8; i++) expect((size_t)blocks[i] % _Alignof(double), 0), expect(blocks[i][0], i), expect(blocks[i][16 + 1001 * i], i);
  for (int i = 0; i < 8; i++) MPI_Free_mem(blocks[i]);
}

static int handled_code;
static MPI_Comm handled_comm;
static inline void note_error(MPI_Comm *comm, int *code, ...) { handled_comm = *comm, handled_code = *code; }

/* 9.3: a new communicator inherits its parent's error handler, which outlasts its handle. */
static void error_handlers(void) {
  MPI_Comm parent, child;
  MPI_Errhandler handler;
  MPI_Comm_dup(MPI_COMM_WORLD, &parent), MPI_Comm_create_errhandler(note_error, &handler), MPI_Comm_set_errhandler(parent, handler);
  MPI_Errhandler_free(&handler), expect(handler == MPI_ERRHANDLER_NULL, 1);
  MPI_Comm_split(parent, 0, 0, &child), MPI_Comm_free(&parent), handled_code = 0;
  MPI_Comm_call_errhandler(child, MPI_ERR_OTHER), expect(handled_code, MPI_ERR_OTHER), expect(handled_comm == child, 1);
  MPI_Comm_free(&child);
}

/* 9.5.1: an error class is its own class, and an added code keeps its class and its string. */
static void error_codes(void) {
  char text[MPI_MAX_ERROR_STRING];
  int added_class, added_code, class, length, flag, *last;
  MPI_Error_class(MPI_ERR_TAG, &class), expect(class, MPI_ERR_TAG);
  MPI_Add_error_class(&added_class), MPI_Add_error_code(added_class, &added_code), MPI_Add_error_string(added_code, "out of tea");
  MPI_Error_class(added_code, &class), expect(class, added_class);
  MPI_Error_string(added_code, text, &length), expect(strcmp(text, "out of tea"), 0), expect(length, 10);
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &last, &flag), expect(flag && *last >= added_class, 1);
}

/* 9.6: the timer counts seconds. */
static void timer_units(void) {
  struct timespec before, after;
  clock_gettime(CLOCK_MONOTONIC, &before);
  double start = MPI_Wtime();
  while (clock_gettime(CLOCK_MONOTONIC, &after), after.tv_sec - before.tv_sec + 1e-9 * (after.tv_nsec - before.tv_nsec) < 0.002) sched_yield();
  double elapsed = MPI_Wtime() - start, tick = MPI_Wtick();
  clock_gettime(CLOCK_MONOTONIC, &after);
  expect(tick > 0 && elapsed >= 0 && elapsed <= 2 * (tick + after.tv_sec - before.tv_sec + 1e-9 * (after.tv_nsec - before.tv_nsec)), 1);
}

/* 10: an info object keeps every pair, with case, until it is set again or deleted; a duplicate is independent. */
static void info_objects(void) {
  char text[MPI_MAX_INFO_KEY + 1];
  int count, flag;
  MPI_Info info, copy;
  MPI_Info_create(&info), MPI_Info_set(info, "color", "red"), MPI_Info_set(info, "Color", "Blue"), MPI_Info_set(info, "color", "green");
  MPI_Info_dup(info, &copy), MPI_Info_delete(info, "color");
  MPI_Info_get_nkeys(copy, &count), expect(count, 2);
  MPI_Info_get_nkeys(info, &count), expect(count, 1);
  MPI_Info_get_nthkey(info, 0, text), expect(strcmp(text, "Color"), 0);
  MPI_Info_get(copy, "color", 20, text, &flag), expect(flag && !strcmp(text, "green"), 1);
  MPI_Info_get(info, "color", 20, text, &flag), expect(flag, 0);
  MPI_Info_free(&info), MPI_Info_free(&copy), expect(info == MPI_INFO_NULL, 1);
}

/* 11.3.2: a session has the sets of the world and of the process itself, and makes communicators from them. */
static void sessions(void) {
  MPI_Session session;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  for (int self = 0; self < 2; self++) {
    MPI_Group group;
    MPI_Comm comm;
    int members = 0;
    MPI_Group_from_session_pset(session, self ? "mpi://SELF" : "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "org.rndv.conform", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm), MPI_Group_free(&group);
    MPI_Allreduce(&(int){1}, &members, 1, MPI_INT, MPI_SUM, comm), expect(members, self ? 1 : ranks), MPI_Comm_free(&comm);
  }
  MPI_Session_finalize(&session), expect(session == MPI_SESSION_NULL, 1);
}

static inline int query_request(void *log, MPI_Status *status) {
  strcat(log, "q"), status->MPI_SOURCE = 3, status->MPI_TAG = 4;
  return MPI_Status_set_cancelled(status, 0), MPI_Status_set_elements(status, MPI_INT, 5);
}

static inline int free_request(void *log) { return strcat(log, "f"), MPI_SUCCESS; }

static inline int cancel_request(void *log, int done) { return strcat(log, done ? "C" : "c"), MPI_SUCCESS; }

/* 13.2: a generalized request completes when it is told to, and its callbacks are called in order. */
static void generalized_requests(void) {
  char log[32] = "";
  int flag, count;
  MPI_Request request;
  MPI_Status status;
  MPI_Grequest_start(query_request, free_request, cancel_request, log, &request);
  MPI_Request handle = request;
  MPI_Test(&request, &flag, &status), expect(flag, 0);
  if (flag) return;
  MPI_Cancel(&request), MPI_Grequest_complete(handle), MPI_Wait(&request, &status), MPI_Get_count(&status, MPI_INT, &count);
  expect(strcmp(log, "cqf"), 0), expect(status.MPI_SOURCE, 3), expect(status.MPI_TAG, 4), expect(count, 5);
}

/* 13.3: a status gives back the elements and the cancellation that were set in it. */
static void status_fields(void) {
  MPI_Status status = {0};
  MPI_Count elements;
  int flag;
  MPI_Status_set_elements_x(&status, MPI_INT, 5000000000), MPI_Status_set_cancelled(&status, 1);
  MPI_Get_elements_x(&status, MPI_INT, &elements), expect(elements, 5000000000);
  MPI_Test_cancelled(&status, &flag), expect(!flag, 0);
}

/* 19.3.4: a handle survives the way to Fortran and back. */
static void handle_conversions(void) {
  MPI_Comm comm;
  MPI_Datatype type;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm), MPI_Type_contiguous(2, MPI_INT, &type);
  expect(MPI_Comm_f2c(MPI_Comm_c2f(comm)) == comm, 1), expect(MPI_Type_f2c(MPI_Type_c2f(type)) == type, 1);
  expect(MPI_Op_f2c(MPI_Op_c2f(MPI_MAX)) == MPI_MAX, 1), expect(MPI_Request_f2c(MPI_Request_c2f(MPI_REQUEST_NULL)) == MPI_REQUEST_NULL, 1);
  MPI_Comm_free(&comm), MPI_Type_free(&type);
}
