/* Builds datatypes in a real MPI and reports what the library makes of them.
 * It reads requests from standard input and answers each with one line. */
#define _DEFAULT_SOURCE
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "names.h" /* NAMES: the predefined types to know */

enum { MAX_TYPES = 4096, MAX_ARGS = 6, LAPS = 16, WINDOW = 64 << 10, GUARD = 32 << 20 };

static MPI_Datatype types[MAX_TYPES];
static int derived[MAX_TYPES], ntypes;
static unsigned char *source, *target; /* the origins of two arenas */

static void die(const char *why) {
  fprintf(stderr, "peer: %s\n", why);
  exit(1);
}

static long number(void) {
  long n;
  if (scanf("%ld", &n) != 1) die("expected a number");
  return n;
}

static unsigned char *arena(size_t size) {
  void *p = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (p == MAP_FAILED) die("out of memory");
  return p;
}

/* The same as Pattern in peer.go. */
static unsigned char pattern(long offset) { return ((uint32_t)offset * 2654435761u >> 16) % 255 + 1; }

static MPI_Datatype predefined(const char *name) {
  const struct {
    const char *name;
    MPI_Datatype type;
  } known[] = {NAMES};
  for (size_t i = 0; i < sizeof known / sizeof *known; i++)
    if (!strcmp(name, known[i].name)) return known[i].type;
  return MPI_DATATYPE_NULL;
}

/* One argument, in both widths that MPI asks for. */
struct list {
  int n, *ints;
  MPI_Aint *bytes;
};

static struct list read_list(void) {
  struct list l = {.n = number()};
  l.ints = calloc(l.n + 1, sizeof *l.ints);
  l.bytes = calloc(l.n + 1, sizeof *l.bytes);
  for (int i = 0; i < l.n; i++) l.ints[i] = l.bytes[i] = number();
  return l;
}

static int construct(const char *name, struct list *a, int order, MPI_Datatype *old, MPI_Datatype *t) {
#define IS(word) (!strcmp(name, word))
#define N(i) a[i].ints[0]
  if (IS("contiguous")) return MPI_Type_contiguous(N(0), *old, t);
  if (IS("vector")) return MPI_Type_vector(N(0), N(1), N(2), *old, t);
  if (IS("hvector")) return MPI_Type_create_hvector(N(0), N(1), a[2].bytes[0], *old, t);
  if (IS("indexed")) return MPI_Type_indexed(a[1].n, a[0].ints, a[1].ints, *old, t);
  if (IS("hindexed")) return MPI_Type_create_hindexed(a[1].n, a[0].ints, a[1].bytes, *old, t);
  if (IS("indexed_block")) return MPI_Type_create_indexed_block(a[1].n, N(0), a[1].ints, *old, t);
  if (IS("hindexed_block")) return MPI_Type_create_hindexed_block(a[1].n, N(0), a[1].bytes, *old, t);
  if (IS("struct")) return MPI_Type_create_struct(a[0].n, a[0].ints, a[1].bytes, old, t);
  if (IS("subarray")) return MPI_Type_create_subarray(a[0].n, a[0].ints, a[1].ints, a[2].ints, order, *old, t);
  if (IS("resized")) return MPI_Type_create_resized(*old, a[0].bytes[0], a[1].bytes[0], t);
  if (IS("dup")) return MPI_Type_dup(*old, t);
  if (!IS("darray")) die("unknown constructor");
  const int distributions[] = {MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_NONE};
  for (int i = 0; i < a[2].n; i++) {
    a[3].ints[i] = distributions[a[3].ints[i]];
    if (a[4].ints[i] < 0) a[4].ints[i] = MPI_DISTRIBUTE_DFLT_DARG;
  }
  return MPI_Type_create_darray(N(0), N(1), a[2].n, a[2].ints, a[3].ints, a[4].ints, a[5].ints, order, *old, t);
}

/* type NAME FORTRAN NARGS LIST... OLD: makes the next type. OLD lists earlier ones by number. */
static void define(void) {
  char name[64];
  if (scanf("%63s", name) != 1 || ntypes == MAX_TYPES) die("cannot define a type");
  int order = number() ? MPI_ORDER_FORTRAN : MPI_ORDER_C, nargs = number();
  struct list a[MAX_ARGS + 1];
  for (int i = 0; i <= nargs; i++) a[i] = read_list();
  MPI_Datatype *old = calloc(a[nargs].n + 1, sizeof *old), t = predefined(name);
  for (int i = 0; i < a[nargs].n; i++) old[i] = types[a[nargs].ints[i]];

  derived[ntypes] = nargs > 0 || a[nargs].n > 0;
  if (derived[ntypes] && (construct(name, a, order, old, &t) || MPI_Type_commit(&t))) t = MPI_DATATYPE_NULL;
  types[ntypes++] = t;
  for (int i = 0; i <= nargs; i++) {
    free(a[i].ints);
    free(a[i].bytes);
  }
  free(old);

  MPI_Count size, lb, extent, true_lb, true_extent;
  if (t == MPI_DATATYPE_NULL || MPI_Type_size_x(t, &size) || MPI_Type_get_extent_x(t, &lb, &extent) ||
      MPI_Type_get_true_extent_x(t, &true_lb, &true_extent))
    puts("refused");
  else
    printf("%lld %lld %lld %lld %lld\n", (long long)size, (long long)lb, (long long)extent, (long long)true_lb,
           (long long)true_extent);
}

/* pack COUNT: prints the packed bytes of the last type, then unpacks the pattern into
 * zeros and prints each byte that changed. */
static void pack(void) {
  static unsigned char packed[WINDOW];
  MPI_Datatype t = types[ntypes - 1];
  int count = number(), size = 0, position = 0;
  if (MPI_Pack(source, count, t, packed, sizeof packed, &size, MPI_COMM_SELF) ||
      MPI_Unpack(source, size, &position, target, count, t, MPI_COMM_SELF)) {
    puts("refused");
    return;
  }
  for (int i = 0; i < size; i++) printf("%02x", packed[i]);
  static const unsigned char zeros[64];
  for (long line = -WINDOW; line < WINDOW; line += sizeof zeros) {
    if (!memcmp(target + line, zeros, sizeof zeros)) continue;
    for (long at = line; at < line + (long)sizeof zeros; at++)
      if (target[at]) printf(" %ld:%d", at, target[at]);
    memset(target + line, 0, sizeof zeros);
  }
  putchar('\n');
}

/* time UNPACK COUNT CALLS BUFFERS MEMORY_STEP PACKED_STEP LAP_SHIFT: prints the
 * nanoseconds that the calls take on the last type, going round that many buffers. */
static void timing(void) {
  static unsigned char *memory;
  static long have, turn, lap;
  long unpack = number(), count = number(), calls = number(), buffers = number();
  long memory_step = number(), packed_step = number(), shift = number();
  long need = buffers * (memory_step + packed_step) + LAPS * shift;
  if (need > have) {
    if (memory) munmap(memory, have);
    have = need + (16 << 20); /* so that the next layout fits too */
    memory = memset(arena(have), 1, have);
  }
  unsigned char *packed = memory + buffers * memory_step + LAPS * shift;
  MPI_Datatype t = types[ntypes - 1];
  struct timespec start, end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  for (long call = 0; call < calls; call++) {
    if (++turn >= buffers) turn = 0, lap = (lap + 1) % LAPS;
    unsigned char *m = memory + turn * memory_step + lap * shift, *p = packed + turn * packed_step;
    int position = 0;
    if (unpack ? MPI_Unpack(p, packed_step, &position, m, count, t, MPI_COMM_SELF)
               : MPI_Pack(m, count, t, p, packed_step, &position, MPI_COMM_SELF))
      die("a timed call failed");
  }
  clock_gettime(CLOCK_MONOTONIC, &end);
  printf("%ld\n", (end.tv_sec - start.tv_sec) * 1000000000L + end.tv_nsec - start.tv_nsec);
}

/* forget: frees every type. */
static void forget(void) {
  while (ntypes > 0)
    if (derived[--ntypes] && types[ntypes] != MPI_DATATYPE_NULL) MPI_Type_free(&types[ntypes]);
  puts("ok");
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  source = arena(2 * GUARD) + GUARD;
  target = arena(2 * GUARD) + GUARD;
  for (long at = -WINDOW; at < WINDOW; at++) source[at] = pattern(at);

  char request[16];
  while (scanf("%15s", request) == 1) {
    if (!strcmp(request, "type")) define();
    else if (!strcmp(request, "pack")) pack();
    else if (!strcmp(request, "time")) timing();
    else if (!strcmp(request, "forget")) forget();
    else if (!strcmp(request, "flush")) fflush(stdout);
    else die("unknown request");
  }
  return MPI_Finalize();
}
