/* What all promises may use. Whoever runs them defines rank, ranks and seed, and two ways to report:
 * expect(got, want) on integers, and lacks(condition), which says that the promise cannot be tested here. */

/* Returns a number below n. Every rank gets the same series. */
static inline int draw(int n) {
  seed = seed * 6364136223846793005u + 1442695040888963407u;
  return (seed >> 33) % n;
}

/* Lists some of the ranks in a random order, and returns how many. */
static inline int draw_ranks(int *list) {
  for (int i = 0; i < ranks; i++) {
    int j = draw(i + 1);
    list[i] = i, list[i] = list[j], list[j] = i;
  }
  return draw(ranks + 1);
}

static inline int place_in(const int *list, int n, int member) {
  for (int i = 0; i < n; i++)
    if (list[i] == member) return i;
  return MPI_UNDEFINED;
}

static inline void finish(MPI_Request *request, MPI_Status *status) {
  for (int flag = 0; !flag; sched_yield()) MPI_Test(request, &flag, status);
}

/* Lets the library make progress for two milliseconds, and reports whether a message has come. */
static inline int linger(void) {
  int flag = 0;
  for (double start = MPI_Wtime(); !flag && MPI_Wtime() - start < 0.002; sched_yield())
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
  return flag;
}

/* Makes and frees objects, so that the memory of freed ones is used again. */
static inline void churn(void) {
  for (int i = 0; i < 8; i++) {
    MPI_Datatype type;
    MPI_Type_vector(3 + i, 2, 7, MPI_SHORT, &type), MPI_Type_commit(&type), MPI_Type_free(&type);
  }
}
