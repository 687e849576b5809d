/* A layer that is preloaded over a real MPI, and adds the fault that $RNDV_FAULT names. */
#include <mpi.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

static int has(const char *fault) { return !strcmp(getenv("RNDV_FAULT"), fault); }

/* Matching: an any-tag receive prefers the next tag, if such a message is there. */
int MPI_Recv(void *buffer, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Status *status) {
  if (has("overtake") && tag == MPI_ANY_TAG && source >= 0) {
    int found = 0;
    PMPI_Probe(source, tag, comm, status);
    /* The next message gets time to arrive, so that the fault repeats on a busy machine. */
    int next = status->MPI_TAG + 1;
    for (double until = PMPI_Wtime() + 0.03; !found && PMPI_Wtime() < until; sched_yield()) PMPI_Iprobe(source, next, comm, &found, status);
    if (found) tag = status->MPI_TAG;
  }
  int code = PMPI_Recv(buffer, count, type, source, tag, comm, status);
  if (has("source") && source == MPI_ANY_SOURCE) status->MPI_SOURCE = 0;
  if (has("count") && source != MPI_PROC_NULL && type == MPI_BYTE) PMPI_Status_set_elements(status, type, count);
  if (has("last-byte") && type == MPI_BYTE && count > 20000 && source != MPI_PROC_NULL) ((char *)buffer)[count - 1] ^= 1;
  if (has("overrun") && type == MPI_BYTE && count == 1024) ((char *)buffer)[count] = 0;
  return has("truncation") ? MPI_SUCCESS : code;
}

int MPI_Issend(const void *buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request) {
  return (has("early-ssend") ? PMPI_Isend : PMPI_Issend)(buffer, count, type, to, tag, comm, request);
}

int MPI_Ssend(const void *buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
  if (has("crash") && count > 10000) abort();
  return has("lost") && count > 10000 ? MPI_SUCCESS : PMPI_Ssend(buffer, count, type, to, tag, comm);
}

/* Datatypes: the named constructor keeps its size and bounds, and moves its data up by a byte. */
static int spoil(const char *constructor, int code, MPI_Datatype *type) {
  MPI_Aint lb, extent;
  MPI_Datatype moved;
  if (code || !has(constructor)) return code;
  PMPI_Type_get_extent(*type, &lb, &extent);
  PMPI_Type_create_hindexed_block(1, 1, (MPI_Aint[]){1}, *type, &moved);
  return PMPI_Type_create_resized(moved, lb, extent, type);
}

#define SPOILED(name, function, parameters, arguments) \
  int MPI_Type_##function parameters { return spoil(name, PMPI_Type_##function arguments, t); }
#define OLD MPI_Datatype o, MPI_Datatype *t

SPOILED("contiguous", contiguous, (int n, OLD), (n, o, t))
SPOILED("vector", vector, (int n, int b, int s, OLD), (n, b, s, o, t))
SPOILED("hvector", create_hvector, (int n, int b, MPI_Aint s, OLD), (n, b, s, o, t))
SPOILED("indexed", indexed, (int n, const int b[], const int d[], OLD), (n, b, d, o, t))
SPOILED("hindexed", create_hindexed, (int n, const int b[], const MPI_Aint d[], OLD), (n, b, d, o, t))
SPOILED("indexed_block", create_indexed_block, (int n, int b, const int d[], OLD), (n, b, d, o, t))
SPOILED("hindexed_block", create_hindexed_block, (int n, int b, const MPI_Aint d[], OLD), (n, b, d, o, t))
SPOILED("struct", create_struct, (int n, const int b[], const MPI_Aint d[], const MPI_Datatype o[], MPI_Datatype *t), (n, b, d, o, t))
SPOILED("subarray", create_subarray, (int n, const int a[], const int b[], const int c[], int order, OLD), (n, a, b, c, order, o, t))
SPOILED("darray", create_darray, (int s, int r, int n, const int a[], const int b[], const int c[], const int d[], int order, OLD), (s, r, n, a, b, c, d, order, o, t))
SPOILED("resized", create_resized, (MPI_Datatype o, MPI_Aint lb, MPI_Aint extent, MPI_Datatype *t), (o, lb, extent, t))
SPOILED("dup", dup, (OLD), (o, t))
