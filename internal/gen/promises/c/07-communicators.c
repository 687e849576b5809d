/* Chapter 7. The model of a group is a list of the world's ranks. */

static inline MPI_Group group_of(const int *list, int n) {
  MPI_Group world, group;
  MPI_Comm_group(MPI_COMM_WORLD, &world), MPI_Group_incl(world, n, list, &group), MPI_Group_free(&world);
  return group;
}

static inline void release(MPI_Group group) {
  if (group != MPI_GROUP_EMPTY) MPI_Group_free(&group);
}

/* Holds a group to a list, and frees it. */
static inline void expect_group(MPI_Group group, const int *list, int n) {
  MPI_Group world;
  int size, rank_in_group, member;
  MPI_Group_size(group, &size), expect(size, n);
  MPI_Group_rank(group, &rank_in_group), expect(rank_in_group, place_in(list, n, rank));
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  for (int i = 0; i < n && size == n; i++) MPI_Group_translate_ranks(group, 1, &i, world, &member), expect(member, list[i]);
  MPI_Group_free(&world), release(group);
}

/* Holds a new communicator to a list, by its group and by a message, and frees it. */
static inline void expect_comm(MPI_Comm comm, const int *list, int n) {
  int me = place_in(list, n, rank), rank_in_comm, size, sender;
  MPI_Group group;
  expect(comm == MPI_COMM_NULL, me == MPI_UNDEFINED);
  if (comm == MPI_COMM_NULL) return;
  MPI_Comm_rank(comm, &rank_in_comm), MPI_Comm_size(comm, &size), expect(rank_in_comm, me), expect(size, n);
  MPI_Comm_group(comm, &group), expect_group(group, list, n);
  MPI_Sendrecv(&rank, 1, MPI_INT, (rank_in_comm + size - 1) % size, 0, &sender, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE);
  if (me != MPI_UNDEFINED) expect(sender, list[(me + 1) % n]);
  MPI_Comm_free(&comm), expect(comm == MPI_COMM_NULL, 1);
}

/* Adds to a list those of a that are, or are not, in b. */
static inline int add_filtered(int *list, int n, const int *a, int na, const int *b, int nb, int in_b) {
  for (int i = 0; i < na; i++)
    if ((place_in(b, nb, a[i]) != MPI_UNDEFINED) == in_b) list[n++] = a[i];
  return n;
}

/* 7.3.2: a union, an intersection and a difference keep the order of the first group, and then of the second. */
static void group_algebra(void) {
  for (int round = 0; round < 40; round++) {
    int a[ranks], b[ranks], list[ranks], na = draw_ranks(a), nb = draw_ranks(b);
    MPI_Group first = group_of(a, na), second = group_of(b, nb), made;
    MPI_Group_intersection(first, second, &made), expect_group(made, list, add_filtered(list, 0, a, na, b, nb, 1));
    MPI_Group_difference(first, second, &made), expect_group(made, list, add_filtered(list, 0, a, na, b, nb, 0));
    memcpy(list, a, sizeof a);
    MPI_Group_union(first, second, &made), expect_group(made, list, add_filtered(list, na, b, nb, a, na, 0));
    release(first), release(second);
  }
}

/* 7.3.2: an inclusion takes ranks in the order given, and an exclusion keeps the order of the rest. */
static void group_selections(void) {
  int all[ranks], chosen[ranks], rest[ranks];
  MPI_Group world, made;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  for (int i = 0; i < ranks; i++) all[i] = i;
  for (int round = 0; round < 40; round++) {
    int n = draw_ranks(chosen), first = draw(ranks), last = draw(ranks), stride = (1 + draw(3)) * (last < first ? -1 : 1);
    MPI_Group_incl(world, n, chosen, &made), expect_group(made, chosen, n);
    MPI_Group_excl(world, n, chosen, &made), expect_group(made, rest, add_filtered(rest, 0, all, ranks, chosen, n, 0));
    for (n = 0; n <= (last - first) / stride; n++) chosen[n] = first + n * stride;
    int range[1][3] = {{first, last, stride}};
    MPI_Group_range_incl(world, 1, range, &made), expect_group(made, chosen, n);
    MPI_Group_range_excl(world, 1, range, &made), expect_group(made, rest, add_filtered(rest, 0, all, ranks, chosen, n, 0));
  }
  MPI_Group_free(&world), expect(world == MPI_GROUP_NULL, 1);
}

/* 7.3.1: groups compare by members and order, and a rank translates to its place, or to MPI_UNDEFINED. */
static void group_comparisons(void) {
  for (int round = 0; round < 40; round++) {
    int a[ranks], b[ranks], list[ranks], na = draw_ranks(a), nb = draw_ranks(b), result;
    int alike = na == nb && add_filtered(list, 0, a, na, b, nb, 1) == na;
    MPI_Group first = group_of(a, na), second = group_of(b, nb);
    MPI_Group_compare(first, second, &result), expect(result, !alike ? MPI_UNEQUAL : memcmp(a, b, na * sizeof *a) ? MPI_SIMILAR : MPI_IDENT);
    for (int i = 0; i < na; i++) MPI_Group_translate_ranks(first, 1, &i, second, &result), expect(result, place_in(b, nb, a[i]));
    if (na && nb) MPI_Group_translate_ranks(first, 1, &(int){MPI_PROC_NULL}, second, &result), expect(result, MPI_PROC_NULL);
    release(first), release(second);
  }
}

/* 7.4.1: a communicator is identical only to itself, congruent to its duplicate, and similar to a reordering. */
static void comm_comparisons(void) {
  MPI_Comm copy, reversed;
  int result;
  MPI_Comm_dup(MPI_COMM_WORLD, &copy), MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
  MPI_Comm_compare(copy, copy, &result), expect(result, MPI_IDENT);
  MPI_Comm_compare(MPI_COMM_WORLD, copy, &result), expect(result, MPI_CONGRUENT);
  MPI_Comm_compare(MPI_COMM_WORLD, reversed, &result), expect(result, MPI_SIMILAR);
  MPI_Comm_compare(MPI_COMM_WORLD, MPI_COMM_SELF, &result), expect(result, MPI_UNEQUAL);
  MPI_Comm_free(&copy), MPI_Comm_free(&reversed);
}

/* 7.4.2: a split orders each color by key and then by old rank, and gives MPI_UNDEFINED no communicator. */
static void split_order(void) {
  for (int round = 0; round < 20; round++) {
    int colors[ranks], keys[ranks], list[ranks], n = 0;
    MPI_Comm made;
    for (int i = 0; i < ranks; i++) colors[i] = (int[]){0, 0, 0, 0, 70000, MPI_UNDEFINED}[draw(6)], keys[i] = draw(3) - 1;
    for (int key = -1; key <= 1; key++)
      for (int i = 0; i < ranks; i++)
        if (keys[i] == key && colors[i] == colors[rank] && colors[i] != MPI_UNDEFINED) list[n++] = i;
    MPI_Comm_split(MPI_COMM_WORLD, colors[rank], keys[rank] * 2000000000, &made), expect_comm(made, list, n);
  }
}

/* 7.4.2: a communicator made from a group has its order, and ranks outside the group get none. */
static void comm_create(void) {
  for (int round = 0; round < 10; round++) {
    int list[ranks], n = draw_ranks(list), inside = place_in(list, n, rank) != MPI_UNDEFINED;
    MPI_Group group = group_of(list, n), own = inside ? group_of(list, n) : group_of(list + n, ranks - n);
    MPI_Comm made;
    MPI_Comm_create(MPI_COMM_WORLD, group, &made), release(group), expect_comm(made, list, n);
    MPI_Comm_create(MPI_COMM_WORLD, own, &made), expect_comm(made, inside ? list : list + n, inside ? n : ranks - n);
    if (inside) MPI_Comm_create_group(MPI_COMM_WORLD, own, round, &made), expect_comm(made, list, n);
    release(own);
  }
}

/* 7.4.2: a split by type orders its members by key, and gives MPI_UNDEFINED no communicator. */
static void comm_split_type(void) {
  int members[ranks], size, me;
  MPI_Comm node;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, -rank, MPI_INFO_NULL, &node);
  MPI_Comm_size(node, &size), MPI_Comm_rank(node, &me), MPI_Allgather(&rank, 1, MPI_INT, members, 1, MPI_INT, node);
  for (int i = 1; i < size; i++) expect(members[i] < members[i - 1], 1);
  expect_comm(node, members, size);
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_UNDEFINED, 0, MPI_INFO_NULL, &node), expect(node == MPI_COMM_NULL, 1);
}

/* 7.6.2: an inter-communicator has the two groups, so does its duplicate, and a merge puts the low group first. */
static void intercomm(void) {
  for (int round = 0; round < 6; round++) {
    int list[ranks], cut = 1 + draw_ranks(list) % (ranks - 1), me = place_in(list, ranks, rank), high = me >= cut, flag, size;
    MPI_Comm side, inter, copy, merged;
    MPI_Group remote;
    MPI_Comm_split(MPI_COMM_WORLD, high, me, &side);
    MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, list[high ? 0 : cut], round, &inter), MPI_Comm_dup(inter, &copy);
    MPI_Comm_test_inter(side, &flag), expect(flag, 0);
    MPI_Comm_test_inter(copy, &flag), expect(!flag, 0);
    MPI_Comm_remote_size(copy, &size), expect(size, high ? cut : ranks - cut);
    MPI_Comm_remote_group(copy, &remote), expect_group(remote, high ? list : list + cut, high ? cut : ranks - cut);
    MPI_Intercomm_merge(inter, high, &merged), expect_comm(merged, list, ranks);
    MPI_Comm_free(&side), MPI_Comm_free(&inter), MPI_Comm_free(&copy);
  }
}

/* 7.4.3: operations that are under way when their communicator is freed complete normally, and stay apart from a new one's. */
static void freed_comm(void) {
  int got[2] = {0, 0}, sent[2] = {10, 20};
  MPI_Comm old, new;
  MPI_Request requests[2];
  MPI_Comm_dup(MPI_COMM_WORLD, &old), MPI_Comm_dup(MPI_COMM_WORLD, &new);
  if (rank == 1) MPI_Irecv(&got[0], 1, MPI_INT, MPI_ANY_SOURCE, 0, old, &requests[0]), MPI_Irecv(&got[1], 1, MPI_INT, 0, 0, new, &requests[1]);
  if (rank == 0) linger(), MPI_Issend(&sent[1], 1, MPI_INT, 1, 0, new, &requests[1]), MPI_Issend(&sent[0], 1, MPI_INT, 1, 0, old, &requests[0]);
  MPI_Comm_free(&old), MPI_Comm_dup(MPI_COMM_WORLD, &old);
  if (rank < 2) MPI_Waitall(2, requests, (MPI_Status[2]){{0}});
  if (rank == 1) expect(got[0], 10), expect(got[1], 20);
  MPI_Comm_free(&old), MPI_Comm_free(&new);
}

static inline int copy_next_int(MPI_Comm comm, int key, void *state, void *in, void *out, int *flag) {
  (void)comm, (void)key, (void)state, *(int **)out = (int *)in + 1, *flag = 1;
  return MPI_SUCCESS;
}

static inline int count_deletion(MPI_Comm comm, int key, void *value, void *state) {
  (void)comm, (void)key, *(int *)state += *(int *)value;
  return MPI_SUCCESS;
}

/* 7.7.2: only a duplicate inherits attributes, by the copy callback, and each value is deleted once. */
static void comm_attributes(void) {
  int values[3] = {1, 10, 100}, deleted = 0, key, uncopied, flag, *got;
  MPI_Comm comm, copy, split;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm), MPI_Comm_create_keyval(copy_next_int, count_deletion, &key, &deleted);
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &uncopied, NULL);
  MPI_Comm_get_attr(comm, key, &got, &flag), expect(flag, 0);
  MPI_Comm_set_attr(comm, key, &values[0]), MPI_Comm_set_attr(comm, key, &values[1]), expect(deleted, 1);
  MPI_Comm_set_attr(comm, uncopied, values), MPI_Comm_dup(comm, &copy), MPI_Comm_split(comm, 0, 0, &split);
  MPI_Comm_get_attr(copy, key, &got, &flag), expect(flag ? *got : 0, 100);
  MPI_Comm_get_attr(copy, uncopied, &got, &flag), expect(flag, 0);
  MPI_Comm_get_attr(split, key, &got, &flag), expect(flag, 0);
  MPI_Comm_delete_attr(comm, key), expect(deleted, 11);
  MPI_Comm_free_keyval(&key), MPI_Comm_free_keyval(&uncopied), expect(key, MPI_KEYVAL_INVALID);
  MPI_Comm_free(&comm), MPI_Comm_free(&copy), MPI_Comm_free(&split), expect(deleted, 111);
}

/* 7.7.4: a type's attribute passes to its duplicate, and to no other type that is made from it. */
static void type_attributes(void) {
  int key, flag, *got;
  MPI_Datatype type, copy, longer;
  MPI_Type_create_keyval(MPI_TYPE_DUP_FN, MPI_TYPE_NULL_DELETE_FN, &key, NULL);
  MPI_Type_contiguous(2, MPI_INT, &type), MPI_Type_set_attr(type, key, &ranks);
  MPI_Type_dup(type, &copy), MPI_Type_contiguous(1, type, &longer);
  MPI_Type_get_attr(copy, key, &got, &flag), expect(flag && got == &ranks, 1);
  MPI_Type_get_attr(longer, key, &got, &flag), expect(flag, 0);
  MPI_Type_free(&type), MPI_Type_free(&copy), MPI_Type_free(&longer), MPI_Type_free_keyval(&key);
}

/* 7.8: an object keeps a copy of its name, a duplicate does not inherit it, and predefined ones have their own. */
static void object_names(void) {
  char given[] = " halo", name[MPI_MAX_OBJECT_NAME];
  MPI_Comm comm, copy;
  int length;
  MPI_Comm_get_name(MPI_COMM_WORLD, name, &length), expect(strcmp(name, "MPI_COMM_WORLD"), 0);
  MPI_Type_get_name(MPI_WCHAR, name, &length), expect(strcmp(name, "MPI_WCHAR"), 0);
  MPI_Comm_dup(MPI_COMM_WORLD, &comm), MPI_Comm_set_name(comm, given), given[1] = 0, MPI_Comm_dup(comm, &copy);
  MPI_Comm_get_name(comm, name, &length), expect(strcmp(name, " halo"), 0), expect(length, 5);
  MPI_Comm_get_name(copy, name, &length), expect(!strcmp(name, " halo"), 0);
  MPI_Comm_free(&comm), MPI_Comm_free(&copy);
}
