/* Chapters 3 and 4, beyond what exchanges test. */

/* 3.7.3: a null or inactive request completes at once with the empty status, and a completed one becomes null. */
static void null_requests(void) {
  MPI_Request requests[2] = {MPI_REQUEST_NULL};
  int item = 0, count, flag, index, indices[2];
  MPI_Recv_init(&item, 1, MPI_INT, rank, 0, MPI_COMM_WORLD, &requests[1]);
  for (int i = 0; i < 2; i++) {
    MPI_Status status = {.MPI_SOURCE = 7, .MPI_TAG = 7};
    MPI_Wait(&requests[i], &status), MPI_Get_count(&status, MPI_INT, &count);
    expect(status.MPI_SOURCE, MPI_ANY_SOURCE), expect(status.MPI_TAG, MPI_ANY_TAG), expect(count, 0);
  }
  MPI_Status statuses[2];
  MPI_Waitany(2, requests, &index, statuses), expect(index, MPI_UNDEFINED);
  MPI_Testany(2, requests, &index, &flag, statuses), expect(index, MPI_UNDEFINED), expect(!flag, 0);
  MPI_Waitsome(2, requests, &count, indices, statuses), expect(count, MPI_UNDEFINED);
  MPI_Testsome(2, requests, &count, indices, statuses), expect(count, MPI_UNDEFINED);
  MPI_Start(&requests[1]), MPI_Isend(&rank, 1, MPI_INT, rank, 0, MPI_COMM_WORLD, &requests[0]);
  MPI_Waitall(2, requests, statuses);
  expect(requests[0] == MPI_REQUEST_NULL, 1), expect(requests[1] == MPI_REQUEST_NULL, 0);
  MPI_Request_free(&requests[1]), expect(requests[1] == MPI_REQUEST_NULL, 1);
}

/* 3.6: a buffered send returns without its receive, and a detach returns the buffer once its messages have left. */
static void buffer_detach(void) {
  enum { N = 50000, ROOM = N * sizeof(int) + MPI_BSEND_OVERHEAD };
  static int data[N];
  static char room[ROOM];
  void *address = NULL;
  int size = 0;
  for (int i = 0; i < N; i++) data[i] = rank ? 0 : i;
  if (rank == 0) MPI_Buffer_attach(room, ROOM), MPI_Bsend(data, N, MPI_INT, 1, 0, MPI_COMM_WORLD), memset(data, 0, sizeof data);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) MPI_Buffer_detach(&address, &size), memset(room, 0, ROOM), expect(address == room, 1), expect(size, ROOM);
  if (rank == 1) usleep(2000), MPI_Recv(data, N, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  for (int i = 0; i < N && rank == 1; i++) expect(data[i], i);
}

/* 3.7.4: a nonblocking receive lets its synchronous send complete while the receiver waits for something else. */
static void receive_progress(void) {
  static int first[100000], second;
  MPI_Request request;
  if (rank == 0) MPI_Ssend(first, 100000, MPI_INT, 1, 0, MPI_COMM_WORLD), MPI_Send(&ranks, 1, MPI_INT, 1, 1, MPI_COMM_WORLD);
  if (rank != 1) return;
  MPI_Irecv(first, 100000, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
  MPI_Recv(&second, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE), expect(second, ranks);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* 3.7.2: a nonblocking send-receive sends what its buffer held. */
static void isendrecv(void) {
  int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks, got = -1, both = 100 + rank;
  MPI_Request requests[2];
  MPI_Isendrecv_replace(&both, 1, MPI_INT, next, 4, previous, 4, MPI_COMM_WORLD, &requests[0]);
  MPI_Isendrecv(&rank, 1, MPI_INT, next, 5, &got, 1, MPI_INT, previous, 5, MPI_COMM_WORLD, &requests[1]);
  MPI_Waitall(2, requests, (MPI_Status[2]){{0}}), expect(both, 100 + previous), expect(got, previous);
}

/* 3.7.2, disputed: the status of a nonblocking send-receive is that of its receive, as in the blocking form. */
static void isendrecv_status(void) {
  int previous = (rank + ranks - 1) % ranks, got;
  MPI_Request request;
  MPI_Status status = {.MPI_SOURCE = -7, .MPI_TAG = -7};
  MPI_Isendrecv(&rank, 1, MPI_INT, (rank + 1) % ranks, 5, &got, 1, MPI_INT, previous, 5, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, &status), expect(status.MPI_SOURCE, previous), expect(status.MPI_TAG, 5);
}

/* 3.8.2: a matched probe hides its message from all else, and one of MPI_PROC_NULL gives MPI_MESSAGE_NO_PROC. */
static void message_handles(void) {
  MPI_Message message;
  MPI_Request request;
  int flag, got = -1;
  MPI_Isend(&rank, 1, MPI_INT, rank, 0, MPI_COMM_WORLD, &request);
  MPI_Mprobe(rank, 0, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
  MPI_Iprobe(rank, 0, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE), expect(flag, 0);
  MPI_Mrecv(&got, 1, MPI_INT, &message, MPI_STATUS_IGNORE), expect(got, rank), expect(message == MPI_MESSAGE_NULL, 1);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Mprobe(MPI_PROC_NULL, 0, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE), expect(message == MPI_MESSAGE_NO_PROC, 1);
}

/* 4.2.1: partitioned requests match in the order in which they were made, and never match a plain call. */
static void partitioned_matching(void) {
  int data[3] = {10 * !rank, 20 * !rank, 30 * !rank};
  MPI_Request requests[3];
  if (rank > 1) return;
  if (rank == 1) MPI_Irecv(&data[2], 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[2]);
  for (int i = 0; i < 2; i++)
    if (rank == 0) MPI_Psend_init(&data[i], 1, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[i]);
    else MPI_Precv_init(&data[i], 1, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[i]);
  MPI_Start(&requests[!rank]), MPI_Start(&requests[rank]);
  if (rank == 0) MPI_Pready(0, requests[1]), MPI_Pready(0, requests[0]), MPI_Isend(&data[2], 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[2]);
  MPI_Waitall(3, requests, (MPI_Status[3]){{0}});
  expect(data[0], 10), expect(data[1], 20), expect(data[2], 30);
  MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);
}
