/* Chapter 8, beyond the neighborhood collectives. */

/* 8.5.2: the dimensions that are filled in do not rise, keep those that were given, and multiply to the number of nodes. */
static void dims_create(void) {
  for (int round = 0; round < 50; round++) {
    int side = 1 + draw(12), given = 1 + draw(5), nodes = given * (1 + draw(200)), dims[4] = {0, given, 0, 0}, square[2] = {0, 0};
    MPI_Dims_create(nodes, 4, dims);
    expect(dims[0] * dims[1] * dims[2] * dims[3], nodes), expect(dims[1], given), expect(dims[0] >= dims[2] && dims[2] >= dims[3], 1);
    MPI_Dims_create(side * side, 2, square), expect(square[0], side);
  }
}

/* Makes a grid of three dimensions with no more nodes than there are ranks, and returns its size. */
static inline int draw_grid(int *dims, int *periods, MPI_Comm *grid) {
  int size = 1;
  for (int i = 0, first = draw(3); i < 3; i++) size *= dims[(first + i) % 3] = 1 + draw(ranks / size), periods[i] = draw(2);
  MPI_Cart_create(MPI_COMM_WORLD, 3, dims, periods, 0, grid), expect(*grid == MPI_COMM_NULL, rank >= size);
  return size;
}

/* 8.5.5: a grid numbers its nodes in row-major order, wraps where it is periodic, and passes to a duplicate. */
static void cart_coordinates(void) {
  for (int round = 0; round < 12; round++) {
    int dims[3], periods[3], got_dims[3], got_periods[3], coords[3], kind, found, source, destination, steps = draw(7) - 3;
    MPI_Comm original, grid;
    int stride = draw_grid(dims, periods, &original);
    if (original == MPI_COMM_NULL) continue;
    MPI_Comm_dup(original, &grid), MPI_Comm_free(&original), MPI_Topo_test(grid, &kind), expect(kind, MPI_CART);
    MPI_Cart_get(grid, 3, got_dims, got_periods, coords);
    for (int d = 0; d < 3; d++) {
      int at = rank / (stride /= dims[d]) % dims[d], ends[2] = {at - steps, at + steps};
      expect(got_dims[d], dims[d]), expect(!got_periods[d], !periods[d]), expect(coords[d], at);
      for (int k = 0; k < 2; k++)
        ends[k] = periods[d] || (ends[k] >= 0 && ends[k] < dims[d]) ? rank + ((ends[k] + 3 * dims[d]) % dims[d] - at) * stride : MPI_PROC_NULL;
      MPI_Cart_shift(grid, d, steps, &source, &destination), expect(source, ends[0]), expect(destination, ends[1]);
    }
    MPI_Cart_coords(grid, rank, 3, coords);
    for (int d = 0; d < 3; d++) coords[d] += periods[d] * steps * dims[d];
    MPI_Cart_rank(grid, coords, &found), expect(found, rank), MPI_Comm_free(&grid);
  }
}

/* 8.5.7: a subgrid has the nodes that agree in the dropped dimensions, and the sides of those that remain. */
static void cart_sub(void) {
  for (int round = 0; round < 12; round++) {
    int dims[3], periods[3], remain[3] = {draw(2), draw(2), draw(2)}, list[ranks], n = 0, got_dims[3], got_periods[3], coords[3], kept;
    MPI_Comm grid, sub;
    if (!remain[0] && !remain[1]) remain[2] = 1;
    int size = draw_grid(dims, periods, &grid);
    if (grid == MPI_COMM_NULL) continue;
    for (int node = 0; node < size; node++) {
      int agrees = 1;
      for (int d = 0, stride = size; d < 3; d++) stride /= dims[d], agrees &= remain[d] || node / stride % dims[d] == rank / stride % dims[d];
      if (agrees) list[n++] = node;
    }
    MPI_Cart_sub(grid, remain, &sub), MPI_Comm_free(&grid);
    MPI_Cartdim_get(sub, &kept), expect(kept, remain[0] + remain[1] + remain[2]), MPI_Cart_get(sub, 3, got_dims, got_periods, coords);
    for (int d = 0, k = 0; d < 3; k += remain[d++])
      if (remain[d]) expect(got_dims[k], dims[d]), expect(!got_periods[k], !periods[d]);
    expect_comm(sub, list, n);
  }
}

/* 8.5.5: a graph gives back each node's neighbors as they were given, repeated ones too. */
static void graph_neighbors(void) {
  int index[ranks], edges[3 * ranks], got[3], n = 0, nodes, count;
  MPI_Comm graph;
  for (int node = 0; node < ranks; index[node++] = n)
    for (int k = 0; k < 2 + node % 2; k++) edges[n++] = k ? draw(ranks) : ranks - 1;
  MPI_Graph_create(MPI_COMM_WORLD, ranks, index, edges, 0, &graph);
  MPI_Graphdims_get(graph, &nodes, &count), expect(nodes, ranks), expect(count, n);
  for (int node = 0; node < ranks; node++) {
    MPI_Graph_neighbors_count(graph, node, &count), expect(count, 2 + node % 2), MPI_Graph_neighbors(graph, node, 2 + node % 2, got);
    for (int k = 0; k < 2 + node % 2; k++) expect(got[k], edges[index[node] - 2 - node % 2 + k]);
  }
  MPI_Comm_free(&graph);
}

/* 8.5.4: both ends of an edge learn of it and of its weight, whichever rank named it. */
static void dist_graph_edges(void) {
  int next = (rank + 1) % ranks, in, out, weighted, source, destination, in_weight, out_weight;
  MPI_Comm graph;
  MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &next, &(int){1}, &(int){(next + 1) % ranks}, &(int){10 + next}, MPI_INFO_NULL, 0, &graph);
  MPI_Dist_graph_neighbors_count(graph, &in, &out, &weighted), expect(in, 1), expect(out, 1), expect(!weighted, 0);
  MPI_Dist_graph_neighbors(graph, 1, &source, &in_weight, 1, &destination, &out_weight);
  expect(source, (rank + ranks - 1) % ranks), expect(in_weight, 10 + source), expect(destination, next), expect(out_weight, 10 + rank);
  MPI_Comm_free(&graph);
}
