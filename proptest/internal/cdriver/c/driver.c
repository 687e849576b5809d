/* Runs conformance cases against the MPI library that it is linked with, and judges nothing.
 *
 * It serves one folder, with threads if it has a second argument. Each rank waits for the file batch-N, appends a record for each case
 * to out-N-RANK, and keeps its position in the mapped file at-RANK, which outlasts a crash.
 * Every number is a 64-bit word; wire.go has the other end. The driver's own messages use
 * PMPI names and a communicator of their own, so a layer under test does not see them. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <float.h>
#include <mpi.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { MAX_SLOTS = 8192, MAX_EPISODES = 32, MAX_COMMS = 32, MAX_RANKS = 256, MARGIN = 1 << 20 };

static MPI_Request req[MAX_SLOTS];
static MPI_Status st[MAX_SLOTS];
static MPI_Message msg[MAX_SLOTS];
static int err[MAX_SLOTS], misdeed[MAX_SLOTS];
static MPI_Win win;
static MPI_File file;
static void *window_memory;
static MPI_Aint attached[MAX_RANKS];

#include "helpers.h"

struct list {
  int n, *ints;
  MPI_Aint *aints;
  MPI_Count *counts;
};

struct memory {
  unsigned char *base, *seen; /* seen is a copy from the time of a look, or else base */
  const void *values;
  int64_t size, origin, reported, seed, from, values_size;
};

struct side {
  struct memory *memory;
  unsigned char *base;
  void *address;
  MPI_Datatype type, *types;
  int count, peer, tag;
  struct list counts, displs;
};

struct extra {
  int64_t disp, value, modes, promise;
  struct list list;
};

static int rank, ranks, neighbors; /* neighbors are the ranks on this node */
static MPI_Comm control, comms[MAX_COMMS];
static MPI_Op user_op;
static const int64_t *input;
static FILE *output;
static volatile int64_t *position; /* the batch, the case, and the call */

/* Memory that lasts for one case. Wide margins keep a library's stray writes away from the heap. */
static unsigned char *arena, *arena_next;
static const size_t arena_size = (size_t)320 << 20;

static void die(const char *what) {
  perror(what);
  _exit(3);
}

static void fill(unsigned char *bytes, long size, unsigned seed) {
  if (!seed) memset(bytes, 0xee, size);
  for (long i = 0; seed && i < size && i < 10007; i++) {
    unsigned x = ((unsigned)i + seed * 7919) * 2654435761u;
    bytes[i] = (x ^ x >> 15) * 2246822519u >> 25;
  }
  for (long n = 10007; seed && n < size; n *= 2) memcpy(bytes + n, bytes, size - n < n ? size - n : n);
}

static void initialize(const struct memory *b) {
  fill(b->base, b->size, b->seed);
  if (b->values_size) tile(b->base, b->from, b->size - 64, b->values_size, b->values);
}

static int count_of(int slot, MPI_Datatype type) {
  int count = -9;
  MPI_Get_count(&st[slot], type, &count);
  return count;
}

static int elements_of(int slot, MPI_Datatype type) {
  int count = -9;
  MPI_Get_elements(&st[slot], type, &count);
  return count;
}

/* No receive can have started: its rank is waiting for this one in a barrier. */
static void watch(int slot) {
  int flag = 0, polls = 0;
  for (double start = MPI_Wtime(); !flag && (polls++ < 10 || MPI_Wtime() - start < 2e-4); sched_yield())
    keep(slot, MPI_Request_get_status(req[slot], &flag, MPI_STATUS_IGNORE));
  if (flag) misdeed[slot] = 1;
}

static void *take(size_t size) {
  void *start = arena_next;
  arena_next += (size + 63) & ~(size_t)63;
  if (arena_next > arena + arena_size - MARGIN) die("the case is too large");
  return start;
}

static int64_t next(void) { return *input++; }

static void put(int64_t word) { fwrite(&word, sizeof word, 1, output); }

static struct list next_list(void) {
  struct list list = {next(), NULL, NULL, NULL};
  list.counts = take(list.n * sizeof(MPI_Count));
  list.ints = take(list.n * sizeof(int));
  list.aints = take(list.n * sizeof(MPI_Aint));
  for (int i = 0; i < list.n; i++) list.ints[i] = list.aints[i] = list.counts[i] = next();
  return list;
}

static inline int *distributions(struct list list) {
  for (int i = 0; i < list.n; i++) list.ints[i] = (int[]){MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_NONE}[list.ints[i]];
  return list.ints;
}

static inline int *dargs(struct list list) {
  for (int i = 0; i < list.n; i++)
    if (list.ints[i] < 0) list.ints[i] = MPI_DISTRIBUTE_DFLT_DARG;
  return list.ints;
}

static void look(struct memory *b) { b->seen = memcpy(take(b->size), b->base, b->size); }

/* A promise reports the first thing that it finds wrong, and goes on, so that no other rank is left waiting. */
static char *report;
static atomic_flag reported;
static unsigned long long seed;

static void expect_equal(const char *text, long long got, long long want) {
  if (got != want && !atomic_flag_test_and_set(&reported)) snprintf(report, 256, "%.200s\n%lld\n%lld", text, got, want);
}

#define expect(got, want) expect_equal(#got "\n" #want, got, want)

void expect_in_fortran(const char *text, int got, int want) { expect_equal(text, got, want); }

static inline int lacks(int condition) {
  if (condition && !atomic_flag_test_and_set(&reported)) *report = 0;
  return condition;
}

static void set_error_handlers(MPI_Errhandler handler) {
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler), MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
}

static void keep_promise(int code);

/* Errors are fatal meanwhile, as they are in its reproducer. */
static void test_promise(int code, int draw, void *room) {
  report = room, seed = draw, atomic_flag_clear(&reported);
  set_error_handlers(MPI_ERRORS_ARE_FATAL), keep_promise(code), set_error_handlers(MPI_ERRORS_RETURN);
}

static int abandoned; /* the episode's window or file could not be made */

#include "generated.h"

/* Builds and reports the types. Every rank skips an episode if one of its types is not laid out as assumed. */
static MPI_Datatype *build_types(int n, int *skipped, int *derived) {
  MPI_Datatype *types = take(n * sizeof *types);
  for (int t = 0; t < n; t++) {
    int code = next(), episode = next(), fortran = next(), size = 0, refused = 0;
    struct list args[6], assumed = next_list(), parts = next_list();
    for (int i = 0, lists = next(); i < lists; i++) args[i] = next_list();
    MPI_Datatype *old = take(parts.n * sizeof *old);
    for (int i = 0; i < parts.n; i++) refused |= (old[i] = types[parts.ints[i]]) == MPI_DATATYPE_NULL;
    MPI_Aint lb = 0, extent = 0, true_lb = 0, true_extent = 0;
    refused = refused || construct(code, args, fortran, old, &types[t]) || (code < CONSTRUCTORS && MPI_Type_commit(&types[t]));
    if (refused) {
      types[t] = MPI_DATATYPE_NULL;
    } else {
      MPI_Type_size(types[t], &size);
      MPI_Type_get_extent(types[t], &lb, &extent);
      MPI_Type_get_true_extent(types[t], &true_lb, &true_extent);
    }
    derived[t] = !refused && code < CONSTRUCTORS;
    skipped[episode] |= refused || size != assumed.aints[0] || lb != assumed.aints[1] || extent != assumed.aints[2];
    put(refused), put(size), put(lb), put(extent), put(true_lb), put(true_extent);
  }
  return types;
}

static struct side next_side(struct memory *buffers, const MPI_Datatype *types) {
  struct side s = {.address = NULL};
  int buffer = next(), type = next();
  if (buffer >= 0) s.memory = &buffers[buffer], s.base = s.memory->base, s.address = s.base + buffers[buffer].origin;
  if (buffer == -2) s.address = MPI_IN_PLACE;
  s.type = type < 0 ? MPI_BYTE : types[type];
  s.count = next(), s.peer = next(), s.tag = next();
  if (s.peer < 0) s.peer = s.peer == -1 ? MPI_ANY_SOURCE : MPI_PROC_NULL;
  if (s.tag < 0) s.tag = MPI_ANY_TAG;
  s.counts = next_list(), s.displs = next_list();
  s.types = take(s.counts.n * sizeof *s.types);
  for (int i = 0; i < s.counts.n; i++) s.types[i] = s.type;
  if (!s.counts.n) s.counts.ints = s.displs.ints = NULL, s.types = NULL, s.counts.counts = NULL, s.displs.aints = NULL;
  return s;
}

static void report_slot(int slot, MPI_Datatype type, int with_elements) {
  int source = st[slot].MPI_SOURCE, tag = st[slot].MPI_TAG, was_cancelled = cancelled(slot), count = 0, elements = 0;
  if (type != MPI_DATATYPE_NULL && !err[slot]) count = count_of(slot, type), elements = with_elements && !was_cancelled ? elements_of(slot, type) : 0;
  put(err[slot] == MPI_ERR_TRUNCATE ? 1 : err[slot] ? 100 + err[slot] : 0);
  put(source == MPI_ANY_SOURCE ? -1 : source == MPI_PROC_NULL ? -2 : source < 0 ? -7777 : source);
  put(tag == MPI_ANY_TAG ? -1 : tag < 0 ? -7777 : tag);
  put(count == MPI_UNDEFINED ? -1 : count), put(elements == MPI_UNDEFINED ? -1 : elements);
  put(was_cancelled), put(misdeed[slot]);
}

static void give_way(int on);

static void run_case(void) {
  int skipped[MAX_EPISODES] = {0};
  arena_next = arena + MARGIN;
  struct list used = next_list();
  int type_count = next(), *derived = take(type_count * sizeof *derived);
  MPI_Datatype *types = build_types(type_count, skipped, derived);
  const int64_t *end = NULL, *mine = NULL;
  for (int r = 0; r < ranks; r++) {
    int64_t words = next();
    if (r == rank) mine = input;
    end = input += words;
  }
  input = mine;

  for (int i = 0; i < used.n; i++) {
    MPI_Comm *comm = &comms[used.ints[i]];
    make_comm(used.ints[i], comm);
    if (*comm != MPI_COMM_NULL) MPI_Comm_set_errhandler(*comm, MPI_ERRORS_RETURN);
  }
  int buffered = next(), buffer_count = next();
  if (buffered) MPI_Buffer_attach(take(buffered), buffered);
  struct memory *buffers = take(buffer_count * sizeof *buffers);
  take(MARGIN / 16);
  for (struct memory *b = buffers; b < buffers + buffer_count; b++) {
    b->size = next(), b->origin = next(), b->reported = next(), b->seed = next(), b->from = next(), b->values_size = next();
    b->values = input, input += (b->values_size + 7) / 8;
    b->seen = b->base = take(b->size);
    /* On a busy machine a rank that keeps yielding would take so long over large buffers that it seemed hung. */
    if (arena_next > arena + 2 * MARGIN) give_way(0);
    initialize(b);
  }
  take(MARGIN / 16);
  struct list status_types = next_list(), episodes = next_list(), elements = next_list();
  for (int slot = 0; slot < status_types.n; slot++) {
    st[slot] = (MPI_Status){.MPI_SOURCE = -7777, .MPI_TAG = -7777};
    req[slot] = MPI_REQUEST_NULL, err[slot] = misdeed[slot] = 0;
  }

  for (int64_t i = 0, n = next(); i < n; i++) {
    int code = next(), episode = next(), comm = next(), root = next(), operator = next(), slot = next(), probe = next(), retries = next();
    struct list slots = next_list();
    struct side send = next_side(buffers, types), recv = next_side(buffers, types), target = {.address = NULL};
    struct extra extra = {0};
    if (next()) target = next_side(buffers, types), extra.disp = next(), extra.value = next(), extra.modes = next(), extra.promise = next(), extra.list = next_list();
    if (root < 0) root = root == -2 ? MPI_PROC_NULL : MPI_ROOT;
    position[2] = i, abandoned = 0;
    if (!skipped[episode] && (retries < 0 || cancelled(retries)))
      call(code, &send, &recv, &target, &extra, comms[comm], root, operator_of(operator), slot, probe, slots);
    skipped[episode] |= abandoned;
  }
  position[2] = -1;
  PMPI_Barrier(control);

  for (int slot = 0; slot < status_types.n; slot++) {
    int type = skipped[episodes.ints[slot]] ? -1 : status_types.ints[slot];
    report_slot(slot, type < 0 ? MPI_DATATYPE_NULL : types[type], elements.ints[slot]);
  }
  for (struct memory *b = buffers; b < buffers + buffer_count; b++)
    if (b->reported) fwrite(b->seen, 1, b->size, output);
  if (buffered) MPI_Buffer_detach(&(void *){0}, &buffered);
  for (int t = type_count - 1; t >= 0; t--)
    if (derived[t]) MPI_Type_free(&types[t]);
  for (int i = 0; i < used.n; i++)
    if (comms[used.ints[i]] != MPI_COMM_NULL) MPI_Comm_free(&comms[used.ints[i]]);
  input = end;
}

/* Reports whether a send completes with no receive posted. The barriers give both sides their turn, so no clock is needed. */
static int completes_alone(int size) {
  MPI_Request request;
  int flag = 0;
  if (rank == 0) PMPI_Isend(arena, size, MPI_BYTE, 1, 0, control, &request);
  for (int turn = 0; turn < 8; turn++) {
    PMPI_Barrier(control);
    for (int poll = 0; poll < 8 && rank == 0 && !flag; poll++) PMPI_Test(&request, &flag, MPI_STATUS_IGNORE);
  }
  PMPI_Bcast(&flag, 1, MPI_INT, 0, control);
  if (rank == 1) PMPI_Recv(arena, size, MPI_BYTE, 0, 0, control, MPI_STATUS_IGNORE);
  if (rank == 0) PMPI_Wait(&request, MPI_STATUS_IGNORE);
  return flag;
}

static int find_eager_limit(void) {
  int low = 0, high = 1;
  while (high < 1 << 20 && completes_alone(high)) low = high, high *= 2;
  while (high - low > 1) {
    int middle = (low + high) / 2;
    *(completes_alone(middle) ? &low : &high) = middle;
  }
  return low;
}

static void yield(int signal) {
  (void)signal;
  sched_yield();
}

/* A library that spins while it waits would use up a time slice for each message, where ranks
 * outnumber processors. There a timer makes this thread give way, even inside a blocking call. */
static void give_way(int on) {
  static timer_t timer;
  static int crowded = -1;
  if (crowded < 0) {
    MPI_Comm node;
    PMPI_Comm_split_type(control, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    PMPI_Comm_size(node, &neighbors);
    PMPI_Comm_free(&node);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMIN + 3};
    event._sigev_un._tid = syscall(SYS_gettid);
    crowded = neighbors >= sysconf(_SC_NPROCESSORS_ONLN) &&
              !sigaction(event.sigev_signo, &(struct sigaction){.sa_handler = yield, .sa_flags = SA_RESTART}, NULL) &&
              !timer_create(CLOCK_MONOTONIC, &event, &timer);
  }
  struct timespec period = {0, on ? 60000 : 0};
  if (crowded) timer_settime(timer, 0, &(struct itimerspec){period, period}, NULL);
}

/* Says at once that the library has crashed, on which rank, and of which signal. A launcher may take seconds to. */
static void note_crash(int number) {
  char digits[] = {'0' + rank / 100, '0' + rank / 10 % 10, '0' + rank % 10, '0' + number / 10, '0' + number % 10};
  if (write(open("crashed", O_WRONLY | O_CREAT, 0644), digits, sizeof digits) < 0) number = 0;
  _exit(128 + number);
}

static FILE *open_file(const char *mode, const char *format, long a, long b) {
  char name[64];
  snprintf(name, sizeof name, format, a, b);
  return fopen(name, mode);
}

/* Returns a batch's words, or NULL once the folder has been removed. */
static int64_t *await_batch(long batch) {
  FILE *in;
  for (int pause = 50; !(in = open_file("r", "batch-%ld", batch, 0)); pause += pause < 2000 ? 10 : 0) {
    if (access("open", F_OK)) return NULL;
    usleep(pause);
  }
  struct stat about;
  int64_t *words = fstat(fileno(in), &about) ? NULL : malloc(about.st_size);
  if (!words || fread(words, about.st_size, 1, in) != 1) die("batch");
  fclose(in);
  return words;
}

/* Writes the job's size, the ranks on this node, the digits of a long double, each predefined type's extent, and the library's version. */
static void say_hello(void) {
  char version[MPI_MAX_LIBRARY_VERSION_STRING];
  MPI_Get_library_version(version, &(int){0});
  FILE *hello = fopen("hello.new", "w");
  if (!hello) die("hello");
  fprintf(hello, "%d %d %d", ranks, neighbors, LDBL_MANT_DIG);
  for (int code = CONSTRUCTORS; code < TYPES; code++) {
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Aint lb, extent = 0;
    if (!construct(code, NULL, 0, NULL, &type) && type != MPI_DATATYPE_NULL) PMPI_Type_get_extent(type, &lb, &extent);
    fprintf(hello, " %ld", (long)extent);
  }
  if (fprintf(hello, "\n%s", version) < 0 || fclose(hello) || rename("hello.new", "hello")) die("hello");
}

int main(int argc, char **argv) {
  if (argc > 2) MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &(int){0});
  else MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  PMPI_Comm_dup(MPI_COMM_WORLD, &control);
  comms[0] = MPI_COMM_WORLD, set_error_handlers(MPI_ERRORS_RETURN);
  MPI_Op_create(compose, 0, &user_op);
  if (argc < 2 || chdir(argv[1])) die("the driver's folder, which every rank must see");
  FILE *at = open_file("w+", "at-%ld", rank, 0);
  if (!at || ftruncate(fileno(at), 3 * sizeof *position)) die(argv[1]);
  position = mmap(NULL, 3 * sizeof *position, PROT_READ | PROT_WRITE, MAP_SHARED, fileno(at), 0);
  arena = mmap(NULL, arena_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (position == MAP_FAILED || arena == MAP_FAILED) die("mmap");
  for (const int *number = (const int[]){SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, 0}; *number; number++) signal(*number, note_crash);
  give_way(0);
  PMPI_Barrier(control);
  if (rank == 0) say_hello();

  int64_t *words;
  for (long batch = 1; (words = await_batch(batch)); batch++) {
    if (!(output = open_file("w", "out-%ld-%ld", batch, rank))) die("out");
    input = words;
    int64_t patience = next(), count = next();
    position[1] = 0, position[2] = -1, position[0] = batch;
    give_way(1);
    if (count < 0) put(find_eager_limit());
    for (int64_t i = 0; i < count; i++) {
      alarm(patience); /* in case no one is left to end a hang */
      PMPI_Barrier(control);
      position[1] = i;
      run_case();
      if (fflush(output)) die("out");
      give_way(1);
    }
    give_way(0);
    alarm(0);
    fclose(output);
    free(words);
  }
  MPI_Finalize();
  return 0;
}
