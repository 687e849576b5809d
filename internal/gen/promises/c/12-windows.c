/* Chapter 12: what only contention shows, and what is no transfer. */

/* Makes a window with a few zeroed longs on each rank, of the library's memory or of the program's. */
static inline MPI_Win zeroed_window(int allocated, long **base) {
  static long own[4];
  MPI_Win win;
  if (allocated) MPI_Win_allocate(sizeof own, sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, base, &win);
  else MPI_Win_create(*base = own, sizeof own, sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, win), memset(*base, 0, sizeof own), MPI_Win_unlock(rank, win);
  MPI_Barrier(MPI_COMM_WORLD);
  return win;
}

/* Has every rank update one word. A step notes what the word held before it and after it, and no value comes twice.
 * The steps are linearizable if one order of them all keeps each rank's own order, and each finds what the last one left. */
static inline void expect_linearizable(void (*step)(MPI_Win win, long fresh, long *before, long *after)) {
  enum { STEPS = 100 };
  for (int allocated = 0; allocated < 2; allocated++) {
    long *base, mine[STEPS][2], (*all)[STEPS][2] = malloc(ranks * sizeof mine), word = 0, last = 0;
    MPI_Win win = zeroed_window(allocated, &base);
    MPI_Win_lock_all(0, win);
    for (int i = 0; i < STEPS; i++) mine[i][0] = last, step(win, 1 + rank + ranks * i, &mine[i][0], &mine[i][1]), last = mine[i][1], sched_yield();
    MPI_Allgather(mine, 2 * STEPS, MPI_LONG, all, 2 * STEPS, MPI_LONG, MPI_COMM_WORLD);
    MPI_Fetch_and_op(NULL, &last, MPI_LONG, 0, 0, MPI_NO_OP, win), MPI_Win_unlock_all(win), MPI_Win_free(&win);
    int done[ranks], steps_in_order = 0;
    memset(done, 0, sizeof done);
    for (int writer = 0; writer >= 0;) {
      writer = -1;
      for (int r = 0; r < ranks; r++) {
        while (done[r] < STEPS && all[r][done[r]][0] == word && all[r][done[r]][1] == word) done[r]++, steps_in_order++;
        if (done[r] < STEPS && all[r][done[r]][0] == word) writer = r;
      }
      if (writer >= 0) word = all[writer][done[writer]++][1], steps_in_order++;
    }
    expect(steps_in_order, ranks * STEPS), expect(last, word), free(all);
  }
}

static inline void add_step(MPI_Win win, long fresh, long *before, long *after) {
  if (fresh % 3) MPI_Fetch_and_op(&fresh, before, MPI_LONG, 0, 0, MPI_SUM, win);
  else MPI_Get_accumulate(&fresh, 1, MPI_LONG, before, 1, MPI_LONG, 0, 0, 1, MPI_LONG, MPI_SUM, win);
  MPI_Win_flush(0, win), *after = *before + fresh;
}

/* 12.7.1: concurrent fetching sums take effect one at a time. */
static void atomic_sums(void) { expect_linearizable(add_step); } /* It takes seconds on a crowded machine. */

static inline void swap_step(MPI_Win win, long fresh, long *before, long *after) {
  MPI_Fetch_and_op(&fresh, before, MPI_LONG, 0, 0, fresh % 3 ? MPI_REPLACE : MPI_NO_OP, win);
  MPI_Win_flush(0, win), *after = fresh % 3 ? fresh : *before;
}

/* 12.7.1: concurrent swaps and reads take effect one at a time. */
static void atomic_swaps(void) { expect_linearizable(swap_step); } /* It takes seconds on a crowded machine. */

static inline void compare_step(MPI_Win win, long fresh, long *before, long *after) {
  long guess = *before;
  MPI_Compare_and_swap(&fresh, &guess, before, MPI_LONG, 0, 0, win);
  MPI_Win_flush(0, win), *after = *before == guess ? fresh : *before;
}

/* 12.7.1: concurrent compare-and-swaps take effect one at a time. */
static void atomic_compares(void) { expect_linearizable(compare_step); } /* It takes seconds on a crowded machine. */

/* 12.5.3: no other access comes between those of an epoch with an exclusive lock. */
static void lock_excludes(void) { /* It takes seconds on a crowded machine. */
  for (int allocated = 0; allocated < 2; allocated++) {
    long *base, counter;
    MPI_Win win = zeroed_window(allocated, &base);
    for (int i = 0; i < 20; i++) {
      MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win), MPI_Get(&counter, 1, MPI_LONG, 0, 0, 1, MPI_LONG, win), MPI_Win_flush(0, win);
      counter++, usleep(100), MPI_Put(&counter, 1, MPI_LONG, 0, 0, 1, MPI_LONG, win), MPI_Win_unlock(0, win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win), expect(*base, 20 * ranks), MPI_Win_unlock(0, win);
    MPI_Win_free(&win);
  }
}

/* 12.5: an access reaches a window only once its target has opened the epoch, by a fence or a post. */
static void exposure_epochs(void) {
  for (int round = 0; round < 4; round++) {
    long *base, got = 0;
    MPI_Win win = zeroed_window(round % 2, &base);
    MPI_Group peer = group_of(&(int){!rank}, 1);
    if (rank == 0) linger(), *base = 42;
    if (round < 2) MPI_Win_fence(0, win);
    else if (rank < 2) (rank ? MPI_Win_start : MPI_Win_post)(peer, 0, win);
    if (rank == 1) MPI_Get(&got, 1, MPI_LONG, 0, 0, 1, MPI_LONG, win);
    if (round < 2) MPI_Win_fence(0, win);
    else if (rank < 2) (rank ? MPI_Win_complete : MPI_Win_wait)(win);
    if (rank == 1) expect(got, 42);
    MPI_Group_free(&peer), MPI_Win_free(&win);
  }
}

/* 12.2.6: a window reports its base, size, unit, flavor and group. */
static void window_attributes(void) {
  for (int allocated = 0; allocated < 2; allocated++) {
    long *base, *got_base;
    int *unit, *flavor, flag, list[ranks];
    MPI_Aint *size;
    MPI_Group group;
    MPI_Win win = zeroed_window(allocated, &base);
    MPI_Win_get_attr(win, MPI_WIN_BASE, &got_base, &flag), expect(flag && got_base == base, 1);
    MPI_Win_get_attr(win, MPI_WIN_SIZE, &size, &flag), expect(flag ? *size : -1, 4 * sizeof(long));
    MPI_Win_get_attr(win, MPI_WIN_DISP_UNIT, &unit, &flag), expect(flag ? *unit : -1, sizeof(long));
    MPI_Win_get_attr(win, MPI_WIN_CREATE_FLAVOR, &flavor, &flag), expect(flag ? *flavor : -1, allocated ? MPI_WIN_FLAVOR_ALLOCATE : MPI_WIN_FLAVOR_CREATE);
    for (int i = 0; i < ranks; i++) list[i] = i;
    MPI_Win_get_group(win, &group), expect_group(group, list, ranks);
    MPI_Win_free(&win), expect(win == MPI_WIN_NULL, 1);
  }
}

/* 12.2.3: the segments of a shared window lie end to end, and each rank can load what another has stored. */
static void shared_segments(void) {
  MPI_Comm node;
  MPI_Win win;
  MPI_Aint size;
  int me, members, unit, *mine, *theirs;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node), MPI_Comm_rank(node, &me), MPI_Comm_size(node, &members);
  MPI_Win_allocate_shared((3 + me) * sizeof(int), sizeof(int), MPI_INFO_NULL, node, &mine, &win);
  MPI_Win_lock_all(MPI_MODE_NOCHECK, win), *mine = 50 + me, MPI_Win_sync(win), MPI_Barrier(node), MPI_Win_sync(win);
  for (int r = 0, *end = NULL; r < members; end = theirs + 3 + r++) {
    MPI_Win_shared_query(win, r, &size, &unit, &theirs);
    expect(size, (3 + r) * sizeof(int)), expect(unit, sizeof(int)), expect(!r || theirs == end, 1), expect(*theirs, 50 + r);
  }
  MPI_Win_unlock_all(win), MPI_Win_free(&win), MPI_Comm_free(&node);
}

/* 12.3: an access to MPI_PROC_NULL does nothing, and one whose type is freed before the epoch ends completes. */
static void null_and_freed_targets(void) {
  for (int allocated = 0; allocated < 2; allocated++) {
    long *base, items[2] = {7, 8}, untouched = 5;
    MPI_Datatype gapped;
    MPI_Win win = zeroed_window(allocated, &base);
    MPI_Type_vector(2, 1, 2, MPI_LONG, &gapped), MPI_Type_commit(&gapped), MPI_Win_fence(0, win);
    MPI_Put(items, 1, MPI_LONG, MPI_PROC_NULL, 1, 1, MPI_LONG, win), MPI_Get(&untouched, 1, MPI_LONG, MPI_PROC_NULL, 0, 1, MPI_LONG, win);
    MPI_Put(items, 2, MPI_LONG, (rank + 1) % ranks, 0, 1, gapped, win), MPI_Type_free(&gapped), churn(), MPI_Win_fence(0, win);
    expect(base[0], 7), expect(base[1], 0), expect(base[2], 8), expect(untouched, 5), MPI_Win_free(&win);
  }
}
