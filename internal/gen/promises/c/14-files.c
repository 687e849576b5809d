/* Chapter 14, beyond writing through a view and reading back. */

static inline MPI_File scratch_file(const char *name) {
  MPI_File file;
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
  MPI_File_open(MPI_COMM_WORLD, name, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN);
  return file;
}

static inline void make_consistent(MPI_File file) { MPI_File_sync(file), MPI_Barrier(MPI_COMM_WORLD), MPI_File_sync(file); }

/* 14.2.4: a file has the size that was set, preallocation only lengthens it, and a read stops at its end. */
static void file_sizes(void) {
  MPI_File file = scratch_file("rndv-sizes");
  MPI_Offset size;
  MPI_Status status;
  char bytes[64];
  int count;
  MPI_File_set_size(file, 1000), make_consistent(file), MPI_File_get_size(file, &size), expect(size, 1000), make_consistent(file);
  MPI_File_set_size(file, 100), make_consistent(file), MPI_File_preallocate(file, 50), make_consistent(file);
  MPI_File_get_size(file, &size), expect(size, 100);
  MPI_File_read_at(file, 90, bytes, 64, MPI_BYTE, &status), MPI_Get_count(&status, MPI_BYTE, &count), expect(count, 10);
  MPI_File_close(&file), expect(file == MPI_FILE_NULL, 1);
}

/* 14.4.3: a file pointer counts the etypes of its view, and moves by what is accessed at it, and by no explicit offset. */
static void file_pointers(void) {
  MPI_File file = scratch_file("rndv-pointers");
  MPI_Datatype gapped;
  MPI_Offset position, byte;
  int items[3] = {1, 2, 3};
  MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &gapped), MPI_Type_commit(&gapped);
  MPI_File_set_view(file, 1000 * rank, MPI_INT, gapped, "native", MPI_INFO_NULL), MPI_Type_free(&gapped), churn();
  MPI_File_write(file, items, 3, MPI_INT, MPI_STATUS_IGNORE), MPI_File_write_at(file, 9, items, 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_get_position(file, &position), expect(position, 3);
  MPI_File_get_byte_offset(file, 3, &byte), expect(byte, 1000 * rank + 6 * sizeof(int));
  MPI_File_seek(file, -2, MPI_SEEK_CUR), MPI_File_read(file, items, 1, MPI_INT, MPI_STATUS_IGNORE), expect(items[0], 2);
  MPI_File_seek(file, 9, MPI_SEEK_SET), MPI_File_read(file, items, 1, MPI_INT, MPI_STATUS_IGNORE), expect(items[0], 1);
  MPI_File_close(&file);
}

/* 14.4.4: writes at the shared pointer take effect one at a time, and each rank's in its own order. */
static void shared_pointer(void) {
  MPI_File file = scratch_file("rndv-shared");
  MPI_Offset position;
  int seen[ranks], record[2];
  MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL), memset(seen, 0, sizeof seen);
  for (int i = 0; i < 10; i++) MPI_File_write_shared(file, (int[]){rank, i}, 2, MPI_INT, MPI_STATUS_IGNORE), sched_yield();
  make_consistent(file), MPI_File_get_position_shared(file, &position), expect(position, 20 * ranks);
  for (int i = 0; i < 10 * ranks && rank == 0; i++)
    MPI_File_read_at(file, 2 * i, record, 2, MPI_INT, MPI_STATUS_IGNORE), expect(record[1], seen[(unsigned)record[0] % ranks]++);
  MPI_File_close(&file);
}

/* 14.2.1: a file's modes are kept and obeyed: exclusive creation, appending, and deletion on close. */
static void access_modes(void) {
  const int appending = MPI_MODE_RDWR | MPI_MODE_APPEND | MPI_MODE_DELETE_ON_CLOSE;
  char name[32];
  int amode;
  MPI_File file;
  MPI_Offset position;
  snprintf(name, sizeof name, "rndv-modes-%d", rank);
  expect(MPI_File_open(MPI_COMM_SELF, name, MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file), MPI_SUCCESS);
  MPI_File_write(file, "12345", 5, MPI_CHAR, MPI_STATUS_IGNORE), MPI_File_close(&file);
  expect(MPI_File_open(MPI_COMM_SELF, name, MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_WRONLY, MPI_INFO_NULL, &file) == MPI_SUCCESS, 0);
  expect(MPI_File_open(MPI_COMM_SELF, name, appending, MPI_INFO_NULL, &file), MPI_SUCCESS);
  MPI_File_get_amode(file, &amode), expect(amode, appending);
  MPI_File_get_position(file, &position), expect(position, 5), MPI_File_close(&file);
  expect(MPI_File_open(MPI_COMM_SELF, name, MPI_MODE_RDONLY, MPI_INFO_NULL, &file) == MPI_SUCCESS, 0);
}

/* 14.6.1: in atomic mode, of concurrent writes to the same bytes one wins whole, and is seen with no sync. */
static void atomic_mode(void) {
  MPI_File file = scratch_file("rndv-atomic");
  int flag, items[4096];
  MPI_File_get_atomicity(file, &flag), expect(flag, 0);
  MPI_File_set_atomicity(file, 1), MPI_File_get_atomicity(file, &flag), expect(!flag, 0);
  for (int round = 0; round < 5; round++) {
    for (int i = 0; i < 4096; i++) items[i] = 1000 * round + rank;
    MPI_File_write_at(file, 0, items, 4096, MPI_INT, MPI_STATUS_IGNORE), MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_read_at(file, 0, items, 4096, MPI_INT, MPI_STATUS_IGNORE), MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < 4096; i++) expect(items[i], 1000 * round + items[0] % 1000);
  }
  MPI_File_close(&file);
}

/* 14.5.2: a file in "external32" holds big-endian numbers. */
static void external32_files(void) {
  MPI_File file = scratch_file("rndv-external");
  unsigned char bytes[4] = {0};
  int whole = 0;
  MPI_File_set_view(file, 4 * rank, MPI_INT, MPI_INT, "external32", MPI_INFO_NULL);
  MPI_File_write_at(file, 0, &(int){0x01020304}, 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_read_at(file, 0, &whole, 1, MPI_INT, MPI_STATUS_IGNORE), expect(whole, 0x01020304);
  MPI_File_set_view(file, 4 * rank, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL), MPI_File_read_at(file, 0, bytes, 4, MPI_BYTE, MPI_STATUS_IGNORE);
  for (int i = 0; i < 4; i++) expect(bytes[i], 1 + i);
  MPI_File_close(&file);
}
