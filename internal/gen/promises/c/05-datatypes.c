/* Chapter 5, beyond type maps and bounds. */

/* 5.1.13: decoding a type gives its constructor and the arguments that it was given. */
static void type_contents(void) {
  int lengths[2] = {1 + draw(5), 1 + draw(5)}, stride = 9 + draw(5), integers[8], n, addresses, types, combiner;
  MPI_Aint at[2] = {8 * draw(5), 128}, distances[2];
  MPI_Datatype vector, structure, parts[2];
  MPI_Type_get_envelope(MPI_INT, &n, &addresses, &types, &combiner), expect(combiner, MPI_COMBINER_NAMED);
  MPI_Type_vector(lengths[0], lengths[1], stride, MPI_INT, &vector);
  MPI_Type_create_struct(2, lengths, at, (MPI_Datatype[]){MPI_DOUBLE, vector}, &structure), MPI_Type_free(&vector);
  MPI_Type_get_envelope(structure, &n, &addresses, &types, &combiner);
  expect(combiner, MPI_COMBINER_STRUCT), expect(n, 3), expect(addresses, 2), expect(types, 2);
  MPI_Type_get_contents(structure, 3, 2, 2, integers, distances, parts);
  for (int i = 0; i < 2; i++) expect(integers[1 + i], lengths[i]), expect(distances[i], at[i]);
  expect(parts[0] == MPI_DOUBLE, 1);
  MPI_Type_get_envelope(parts[1], &n, &addresses, &types, &combiner), expect(combiner, MPI_COMBINER_VECTOR);
  MPI_Type_get_contents(parts[1], 3, 0, 1, integers, distances, parts);
  expect(integers[0], lengths[0]), expect(integers[1], lengths[1]), expect(integers[2], stride);
  MPI_Type_free(&parts[1]), MPI_Type_free(&structure), expect(structure == MPI_DATATYPE_NULL, 1);
}

/* 5.1.12: a type of absolute addresses moves data from and to MPI_BOTTOM. */
static void absolute_addresses(void) {
  static struct { int whole[3]; double real; } out, in;
  MPI_Datatype types[2];
  MPI_Aint at[2];
  out.whole[1] = rank, out.real = -rank, in.whole[1] = in.real = 99;
  for (int i = 0; i < 2; i++) {
    MPI_Get_address(i ? &in.real : &out.real, &at[0]), MPI_Get_address(i ? &in.whole[1] : &out.whole[1], &at[1]);
    expect(at[0] - at[1], (char *)&in.real - (char *)&in.whole[1]);
    MPI_Type_create_struct(2, (int[]){1, 1}, at, (MPI_Datatype[]){MPI_DOUBLE, MPI_INT}, &types[i]), MPI_Type_commit(&types[i]);
  }
  int previous = (rank + ranks - 1) % ranks;
  MPI_Sendrecv(MPI_BOTTOM, 1, types[0], (rank + 1) % ranks, 0, MPI_BOTTOM, 1, types[1], previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  expect(in.whole[1], previous), expect(in.real, -previous);
  MPI_Type_free(&types[0]), MPI_Type_free(&types[1]);
}

/* 5.2: several packs make one unit, which a typed receive can take; and a typed message can be unpacked. */
static void packed_messages(void) {
  int items[5] = {3, -1, 4, -1, 5}, got[5] = {0}, position = 0, size;
  char unit[256];
  MPI_Status status;
  MPI_Pack(items, 2, MPI_INT, unit, sizeof unit, &position, MPI_COMM_WORLD);
  MPI_Pack(items + 2, 3, MPI_INT, unit, sizeof unit, &position, MPI_COMM_WORLD);
  MPI_Sendrecv(unit, position, MPI_PACKED, rank ^ (rank < 2), 0, got, 5, MPI_INT, rank ^ (rank < 2), 0, MPI_COMM_WORLD, &status);
  for (int i = 0; i < 5; i++) expect(got[i], items[i]), got[i] = 0;
  MPI_Sendrecv(items, 5, MPI_INT, rank ^ (rank < 2), 0, unit, sizeof unit, MPI_PACKED, rank ^ (rank < 2), 0, MPI_COMM_WORLD, &status);
  MPI_Get_count(&status, MPI_PACKED, &size), position = 0;
  MPI_Unpack(unit, size, &position, got, 4, MPI_INT, MPI_COMM_WORLD), MPI_Unpack(unit, size, &position, got + 4, 1, MPI_INT, MPI_COMM_WORLD);
  for (int i = 0; i < 5; i++) expect(got[i], items[i]);
}

/* 5.3: the canonical form has no header, and holds big-endian numbers of the sizes in 14.5.2. */
static void pack_external(void) {
  const unsigned char canonical[14] = {0xff, 0xfe, 1, 2, 3, 4, 0x3f, 0xf8, 0, 0, 0, 0, 0, 0};
  unsigned char packed[64] = {0};
  int whole = 0x01020304;
  MPI_Aint position = 0, size;
  MPI_Pack_external("external32", &(short){-2}, 1, MPI_SHORT, packed, 64, &position);
  MPI_Pack_external("external32", &whole, 1, MPI_INT, packed, 64, &position);
  MPI_Pack_external("external32", &(double){1.5}, 1, MPI_DOUBLE, packed, 64, &position), expect(position, 14);
  for (int i = 0; i < 14; i++) expect(packed[i], canonical[i]);
  MPI_Pack_external_size("external32", 3, MPI_DOUBLE, &size), expect(size, 24);
  whole = 0, position = 2, MPI_Unpack_external("external32", canonical, 14, &position, &whole, 1, MPI_INT), expect(whole, 0x01020304);
}

/* 5.1.9: freeing a type disturbs neither the operations that use it, nor the types that were made from it. */
static void freed_types(void) {
  int n = 1 << draw(16), *out = malloc(2 * n * sizeof *out), *in = calloc(2 * n, sizeof *in), previous = (rank + ranks - 1) % ranks;
  MPI_Datatype part, type;
  MPI_Request requests[2];
  for (int i = 0; i < 2 * n; i++) out[i] = i + rank;
  MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &part), MPI_Type_contiguous(n, part, &type), MPI_Type_free(&part);
  churn(), MPI_Type_commit(&type);
  MPI_Irecv(in, 1, type, previous, 0, MPI_COMM_WORLD, &requests[0]);
  MPI_Send_init(out, 1, type, (rank + 1) % ranks, 0, MPI_COMM_WORLD, &requests[1]);
  MPI_Type_free(&type), churn(), MPI_Barrier(MPI_COMM_WORLD);
  MPI_Start(&requests[1]), MPI_Waitall(2, requests, (MPI_Status[2]){{0}}), MPI_Request_free(&requests[1]);
  for (int i = 0; i < 2 * n; i++) expect(in[i], i % 2 ? 0 : i + previous);
  free(out), free(in);
}

/* 5.1.5: sizes and extents past 2 GiB are exact as MPI_Count, and MPI_UNDEFINED as int. */
static void large_types(void) {
  MPI_Datatype mebibyte, type;
  MPI_Count size, lb, extent;
  int small;
  MPI_Type_contiguous(1 << 20, MPI_CHAR, &mebibyte), MPI_Type_vector(5000, 1, 2, mebibyte, &type);
  MPI_Type_size_x(type, &size), expect(size, 5000LL << 20);
  MPI_Type_get_extent_x(type, &lb, &extent), expect(extent, 9999LL << 20);
  MPI_Type_size(type, &small), expect(small, MPI_UNDEFINED);
  MPI_Type_free(&mebibyte), MPI_Type_free(&type);
}

/* Maps the same 16 MiB again and again, and then a page of its own, so that 2 GiB cost almost no memory. */
static inline char *two_gibibytes_and_a_page(void) {
  const long step = 16 << 20, size = 1L << 31;
  char *memory = mmap(NULL, size + 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  int file = memfd_create("rndv", 0), failed = memory == MAP_FAILED || ftruncate(file, step);
  for (long at = 0; at < size && !failed; at += step)
    failed = mmap(memory + at, step, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE, file, 0) == MAP_FAILED;
  close(file);
  return failed ? NULL : memory;
}

/* 19.2: a count past the range of int is sent, received and reported whole. */
static void large_message(void) { /* It takes seconds. */
  const MPI_Count count = (1LL << 31) + 8;
  char *memory = rank < 2 ? two_gibibytes_and_a_page() : "";
  int unmapped = !memory;
  MPI_Allreduce(MPI_IN_PLACE, &unmapped, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  if (lacks(unmapped) || rank > 1) return;
  MPI_Status status;
  MPI_Count got;
  if (rank == 0) memory[count - 1] = 42, MPI_Send_c(memory, count, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
  if (rank == 1) MPI_Recv_c(memory, count + 8, MPI_CHAR, 0, 0, MPI_COMM_WORLD, &status), MPI_Get_count_c(&status, MPI_CHAR, &got), expect(got, count);
  expect(memory[count - 1], 42), munmap(memory, (1L << 31) + 4096);
}
