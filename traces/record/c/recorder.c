/* rndv's recorder: wraps an MPI program's calls and appends them to one file for each rank.
 *
 * The parts are compiled as one unit, so that the library exports only the names that it wraps
 * and the fast path is inlined. Each part uses only those above it. */
#define _GNU_SOURCE
#define OMPI_OMIT_MPI1_COMPAT_DECLS 0
#include <dlfcn.h>
#include <endian.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>
#include <unwind.h>

#include <mpi.h>

#include "format.h"
#include "hooks.h"
#include "numbers.h" /* written by numbers.go: the numbers of calls, errors and operators, and what the table says of a call */

#define APART __attribute__((noinline))
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

#include "library.c"
#include "clock.c"
#include "log.c"
#include "containers.c"
#include "memory.c"
#include "sites.c"
#include "stacks.c"
#include "python.c"
#include "crc32c.c"
#include "types.c"
#include "payload.c"
#include "invocation.c"
#include "heap.c"
#include "watches.c"
#include "call.c"
#include "touches.c"
#include "comms.c"
#include "plan.c"
#include "turns.c"
#include "relaxed.c"
#include "requests.c"
#include "transfers.c"
#include "abbreviations.c"
#include "probes.c"
#include "collectives.c"
#include "objects.c"
#include "spawn.c"
#include "history.c"
#include "watch.c"
#include "ending.c"

#include "wrap_lifecycle.c"
#include "wrap_requests.c"
#include "wrap_comms.c"
#include "wrappers.h" /* written by wrappers.go from the table of procedures */
#include "wrap_others.c"
#include "wrap_exits.c"
#ifdef RNDV_LINKED
#include "wrap_armci.c"
#elif !defined(__SANITIZE_ADDRESS__) /* whose runtime allocates before it can run such code */
#include "wrap_heap.c"
#endif

/* The calls that take counts, and then their large-count twins. */
#define SIZED(name) name
#define COUNT int
#define DISPL int
#define BYTES MPI_Aint
#include "wrap_transfers.c"
#include "wrap_types.c"

#if MPI_VERSION >= 4
#undef SIZED
#undef COUNT
#undef DISPL
#undef BYTES
#define LARGE_COUNTS
#define SIZED(name) name##_c
#define COUNT MPI_Count
#define DISPL MPI_Aint
#define BYTES MPI_Count
#include "wrap_transfers.c"
#include "wrap_types.c"
#endif
