/* Chapter 6, beyond the movement of data. */

/* 6.3: no rank leaves a barrier before all have entered it. */
static void barrier_holds(void) {
  for (int round = 0; round < 4; round++) {
    int late = (round + draw(ranks) * (round > 1)) % ranks;
    MPI_Request request;
    if (rank == late) expect(linger(), 0);
    if (round % 2) MPI_Ibarrier(MPI_COMM_WORLD, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    else MPI_Barrier(MPI_COMM_WORLD);
    for (int other = 0; other < ranks; other++)
      if (rank == late && other != late) MPI_Recv(NULL, 0, MPI_INT, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank != late) MPI_Send(NULL, 0, MPI_INT, late, 0, MPI_COMM_WORLD);
  }
}

/* 6.9.6: every rank gets the same result of an all-reduce, however it was rounded. */
static void identical_results(void) {
  static double terms[4096], sums[4096], first[4096];
  for (int n = 1 + draw(3); n <= 4096; n *= 8) {
    for (int i = 0; i < n; i++) terms[i] = (i + rank) % 3 ? 1.0 / (3 + i + rank) : 1e9 / (i - rank + 0.3);
    MPI_Allreduce(terms, sums, n, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD), memcpy(first, sums, sizeof sums);
    MPI_Bcast(first, n, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    for (int i = 0; i < n; i++) expect(sums[i] == first[i], 1);
  }
}

/* Joins decimal digits: associative, and not commutative. */
static inline void append_digits(void *in, void *inout, int *count, MPI_Datatype *type) {
  for (int i = 0, *a = in, *b = inout; i < *count && *type == MPI_INT; i++) {
    int shift = 1;
    while (shift <= b[i]) shift *= 10;
    b[i] += a[i] * shift;
  }
}

/* 6.9.7: a local reduction takes its first buffer as the left operand, and an operator knows whether it commutes. */
static void reduce_local(void) {
  int left[2] = {1, 2}, right[2] = {3, 4}, commutes;
  MPI_Op op;
  MPI_Op_create(append_digits, 0, &op);
  MPI_Reduce_local(left, right, 2, MPI_INT, op), expect(right[0], 13), expect(right[1], 24), expect(left[0], 1);
  MPI_Reduce_local(left, right, 2, MPI_INT, MPI_PROD), expect(right[1], 48);
  MPI_Op_commutative(op, &commutes), expect(commutes, 0);
  MPI_Op_commutative(MPI_SUM, &commutes), expect(!commutes, 0);
  MPI_Op_free(&op), expect(op == MPI_OP_NULL, 1);
}

static inline void erase_digits(void *in, void *inout, int *count, MPI_Datatype *type) {
  if (in && *type == MPI_INT) memset(inout, 0, *count * sizeof(int));
}

/* 2.5.1: an operator that is freed during a reduction lasts until that completes. */
static void freed_operator(void) {
  int digit = rank < 2 ? 1 + rank : 0, number = 0;
  MPI_Op op;
  MPI_Request request;
  MPI_Op_create(append_digits, 0, &op);
  if (rank > 0) linger();
  MPI_Iallreduce(&digit, &number, 1, MPI_INT, op, MPI_COMM_WORLD, &request);
  MPI_Op_free(&op), MPI_Op_create(erase_digits, 0, &op);
  MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_Op_free(&op), expect(number, 12);
}
