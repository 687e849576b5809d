/* Section 11.6. These run in a job of their own, which asks for MPI_THREAD_MULTIPLE. */

enum { THREADS = 3, ROUNDS = 20 };
static inline void in_threads(void *(*work)(void *)) {
  pthread_t threads[THREADS];
  int level;
  MPI_Query_thread(&level);
  if (lacks(level < MPI_THREAD_MULTIPLE)) return;
  for (long i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, work, (void *)i);
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}

static inline void *exchange_in_order(void *thread) {
  int tag = (long)thread, out[ROUNDS], in[ROUNDS], is_main;
  MPI_Request sends[ROUNDS], receives[ROUNDS];
  MPI_Is_thread_main(&is_main), expect(is_main, 0);
  for (int i = 0; i < ROUNDS; i++) {
    out[i] = 100 * tag + i;
    MPI_Isend(&out[i], 1, MPI_INT, (rank + 1) % ranks, tag, MPI_COMM_WORLD, &sends[i]), sched_yield();
    MPI_Irecv(&in[i], 1, MPI_INT, (rank + ranks - 1) % ranks, tag, MPI_COMM_WORLD, &receives[i]);
  }
  for (int i = 0; i < ROUNDS; i++) finish(&sends[i], MPI_STATUS_IGNORE), finish(&receives[i], MPI_STATUS_IGNORE), expect(in[i], out[i]);
  return NULL;
}

/* 11.6.1: threads that use one communicator at once each get their own messages, in order. */
static void concurrent_messages(void) { in_threads(exchange_in_order); } /* It takes seconds on a crowded machine. */

static inline void *pass_a_token(void *thread) {
  int me = (long)thread, token = 0;
  if (me == 0) usleep(5000);
  if (me > 0) MPI_Recv(&token, 1, MPI_INT, rank, me, MPI_COMM_WORLD, MPI_STATUS_IGNORE), expect(token, me);
  if (me + 1 < THREADS) MPI_Ssend(&(int){me + 1}, 1, MPI_INT, rank, me + 1, MPI_COMM_WORLD);
  return NULL;
}

/* 11.6.1: a blocking call blocks only its own thread. */
static void blocked_thread(void) { in_threads(pass_a_token); }

static _Atomic int times_taken[THREADS * ROUNDS];
static inline void *take_any_message(void *thread) {
  int out[ROUNDS], in[THREADS * ROUNDS], count;
  MPI_Request sends[ROUNDS];
  for (int i = 0; i < ROUNDS; i++) out[i] = ROUNDS * (long)thread + i;
  for (int i = 0; i < ROUNDS; i++) MPI_Isend(out, 1 + i, MPI_INT, (rank + 1) % ranks, out[i], MPI_COMM_WORLD, &sends[i]);
  for (int i = 0; i < ROUNDS; i++) {
    MPI_Message message;
    MPI_Status probed, status;
    for (int flag = 0; !flag; sched_yield()) MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &flag, &message, &probed);
    MPI_Mrecv(in, ROUNDS, MPI_INT, &message, &status), MPI_Get_count(&status, MPI_INT, &count);
    expect(status.MPI_TAG, probed.MPI_TAG), expect(in[count - 1], probed.MPI_TAG);
    expect(times_taken[(unsigned)probed.MPI_TAG % (THREADS * ROUNDS)]++, 0);
  }
  for (int i = 0; i < ROUNDS; i++) finish(&sends[i], MPI_STATUS_IGNORE);
  return NULL;
}

/* 3.8.2: each message goes to the one thread that probed it. */
static void concurrent_probes(void) { /* It takes seconds on a crowded machine. */
  memset(times_taken, 0, sizeof times_taken), in_threads(take_any_message);
}

static MPI_Comm own_comms[THREADS];
static inline void *reduce_on_a_copy(void *thread) {
  for (int me = (long)thread, i = 0, sum; i < 3; i++) {
    MPI_Comm copy;
    MPI_Request request;
    int term = 10 * me + i;
    MPI_Comm_dup(own_comms[me], &copy);
    MPI_Iallreduce(&term, &sum, 1, MPI_INT, MPI_SUM, copy, &request), finish(&request, MPI_STATUS_IGNORE), expect(sum, ranks * term);
    MPI_Comm_free(&copy);
  }
  return NULL;
}

/* 11.6.2: threads may make communicators and be in collectives at once, each on a communicator of its own. */
static void concurrent_collectives(void) { /* It takes seconds on a crowded machine. */
  for (int i = 0; i < THREADS; i++) MPI_Comm_dup(MPI_COMM_WORLD, &own_comms[i]);
  in_threads(reduce_on_a_copy);
  for (int i = 0; i < THREADS; i++) MPI_Comm_free(&own_comms[i]);
}
