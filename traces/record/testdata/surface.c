/* Windows, files, threads and MPI 4, on two ranks. With no argument it is legal; an argument names one mistake. */
#include <mpi.h>
#include <pthread.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#define HAS_MPI_4
#endif

static const char *mistake = "";
static int me, other, *memory;

static int makes(const char *name) { return !strcmp(mistake, name); }

static void active_target(MPI_Win win) {
    int values[2] = {me, me}, got[2];
    MPI_Group all, peer;
    MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    MPI_Put(values, 1, MPI_INT, 0, makes("race") ? 0 : me, 1, MPI_INT, win);
    MPI_Get(got, 2, MPI_INT, other, makes("bounds") ? 15 : 14, 2, MPI_INT, win);
    MPI_Accumulate(values + 1, 1, MPI_INT, 0, 2, 1, MPI_INT, MPI_SUM, win);
    values[0] += makes("origin");
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    if (makes("epoch")) MPI_Put(values, 1, MPI_INT, other, 3, 1, MPI_INT, win);
    MPI_Win_get_group(win, &all), MPI_Group_incl(all, 1, &other, &peer);
    MPI_Win_post(peer, 0, win), MPI_Win_start(peer, 0, win);
    MPI_Put(values, 2, MPI_INT, other, 0, 2, MPI_INT, win);
    MPI_Win_complete(win);
    for (int done = 0; !done;) MPI_Win_test(win, &done);
    MPI_Group_free(&all), MPI_Group_free(&peer);
    MPI_Barrier(WORLD);
}

static void passive_target(MPI_Win win, MPI_Aint disp) {
    int one = 1, old;
    MPI_Request request;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    MPI_Rget(&old, 1, MPI_INT, 0, disp, 1, MPI_INT, win, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Put(&one, 1, MPI_INT, 0, disp, 1, MPI_INT, win);
    MPI_Win_unlock(0, win);
    MPI_Barrier(WORLD);
    MPI_Win_lock_all(0, win);
    MPI_Fetch_and_op(&one, &old, MPI_INT, 0, disp, MPI_SUM, win), MPI_Win_flush_local(0, win);
    MPI_Get_accumulate(NULL, 0, MPI_DATATYPE_NULL, &old, 1, MPI_INT, 0, disp, 1, MPI_INT, MPI_NO_OP, win);
    MPI_Win_flush_all(win), MPI_Win_sync(win), MPI_Win_unlock_all(win);
    MPI_Barrier(WORLD);
}

static void windows(void) {
    static int attached[4];
    MPI_Win win;
    MPI_Aint address;
    MPI_Win_allocate(16 * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &memory, &win);
    active_target(win), passive_target(win, 1), MPI_Win_free(&win);
    MPI_Win_allocate_shared(16 * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &memory, &win);
    passive_target(win, 1), MPI_Win_free(&win);
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
    MPI_Win_attach(win, attached, sizeof attached), MPI_Get_address(attached, &address);
    MPI_Bcast(&address, 1, MPI_AINT, 0, WORLD);
    passive_target(win, address), MPI_Win_detach(win, attached), MPI_Win_free(&win);
}

static void files(void) {
    int values[4] = {0};
    MPI_File file;
    MPI_Offset size;
    MPI_Datatype every_other;
    MPI_Request request;
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &every_other), MPI_Type_commit(&every_other);
    MPI_File_open(WORLD, "surface.dat", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    MPI_File_write_ordered(file, values, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_File_get_size(file, &size);
    MPI_File_set_view(file, makes("file") ? 0 : me * sizeof(int), MPI_INT, every_other, "native", MPI_INFO_NULL);
    MPI_File_write_all(file, values, 3, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_iwrite(file, values, 2, MPI_INT, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_sync(file), MPI_Barrier(WORLD), MPI_File_sync(file);
    MPI_File_read_at_all_begin(file, 0, values, 4, MPI_INT), MPI_File_read_at_all_end(file, values, MPI_STATUS_IGNORE);
    MPI_File_close(&file), MPI_Type_free(&every_other);
}

static void collectives(void) {
    int out[2] = {me, me + 2}, in[4], counts[2] = {1, 1}, displs[2] = {1, makes("blocks")};
    MPI_Request request;
    MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, WORLD);
    MPI_Scatter(out, 1, MPI_INT, in, 1, MPI_INT, 1, WORLD);
    MPI_Allgatherv(out, 1, MPI_INT, in, counts, displs, MPI_INT, WORLD);
    MPI_Igather(out, 2, MPI_INT, in, 2, MPI_INT, 0, WORLD, &request);
    out[1] += makes("changed");
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void *exchange(void *tag) {
    int out = 0;
    union { int whole; float real; } in;
    MPI_Sendrecv(&out, 1, MPI_INT, other, *(int *)tag, &in, 1, makes("types") ? MPI_FLOAT : MPI_INT, other, *(int *)tag, WORLD, MPI_STATUS_IGNORE);
    return NULL;
}

static int free_inner(MPI_Comm comm, int key, void *inner, void *state) { return (void)comm, (void)key, (void)state, MPI_Comm_free(inner); }

static void callbacks(void) {
    MPI_Comm outer, inner;
    int key;
    MPI_Comm_dup(WORLD, &outer), MPI_Comm_dup(WORLD, &inner);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_inner, &key, NULL), MPI_Comm_set_attr(outer, key, &inner);
    MPI_Comm_free(&outer), MPI_Comm_free_keyval(&key);
}

#ifdef HAS_MPI_4
static void mpi_4(void) {
    int out[4] = {0}, in[4];
    MPI_Request requests[2];
    MPI_Comm copy;
    MPI_Comm_idup_with_info(WORLD, MPI_INFO_NULL, &copy, requests), MPI_Wait(requests, MPI_STATUS_IGNORE);
    MPI_Isendrecv(out, 1, MPI_INT, other, 0, in, 1, MPI_INT, other, 0, copy, requests), MPI_Wait(requests, MPI_STATUS_IGNORE);
    if (makes("allgather")) MPI_Allgather_init(out, 1, MPI_INT, in, 1, MPI_INT, copy, MPI_INFO_NULL, requests);
    else MPI_Bcast_init(me ? in : out, 1, MPI_INT, 0, copy, MPI_INFO_NULL, requests);
    if (me) MPI_Precv_init(in + 2, 2, 1, MPI_INT, other, 0, copy, MPI_INFO_NULL, requests + 1);
    else MPI_Psend_init(out + 2, 2, 1, MPI_INT, other, 0, copy, MPI_INFO_NULL, requests + 1);
    for (out[0] = 0; out[0] < 2; out[0]++) {
        MPI_Start(requests), MPI_Start(requests + 1);
        if (!me) MPI_Pready(1, requests[1]), MPI_Pready_range(0, 0, requests[1]);
        MPI_Wait(requests, MPI_STATUS_IGNORE), MPI_Wait(requests + 1, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(requests), MPI_Request_free(requests + 1);
#if MPI_VERSION > 4
    static char buffer[1024];
    int done = 0;
    MPI_Comm_attach_buffer(copy, buffer, sizeof buffer);
    MPI_Irecv_c(in, 1, MPI_INT, other, 1, copy, requests), MPI_Bsend(out, 1, MPI_INT, other, 1, copy);
    MPI_Comm_flush_buffer(copy);
    while (!done) MPI_Request_get_status_all(1, requests, &done, MPI_STATUSES_IGNORE);
    MPI_Wait(requests, MPI_STATUS_IGNORE), MPI_Comm_detach_buffer(copy, &(void *){0}, &done);
#endif
    MPI_Comm_free(&copy);
}

static int only_a_session(void) {
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session), MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "surface", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm), MPI_Group_free(&group);
    MPI_Barrier(comm), MPI_Comm_free(&comm);
    return MPI_Session_finalize(&session);
}
#endif

int main(int argc, char **argv) {
    int level, tags[2] = {1, 2};
    pthread_t thread;
    if (argc > 1) mistake = argv[1];
#ifdef HAS_MPI_4
    if (makes("session")) return only_a_session();
#endif
    MPI_Init_thread(&argc, &argv, makes("threads") || makes("types") ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(WORLD, &me), other = 1 - me;
    if (makes("level") || level == MPI_THREAD_MULTIPLE) {
        pthread_create(&thread, NULL, exchange, tags + (makes("level") ? 0 : me));
        if (level == MPI_THREAD_MULTIPLE) exchange(tags + other);
        pthread_join(thread, NULL);
        return MPI_Finalize();
    }
    windows(), files(), collectives(), callbacks();
#ifdef HAS_MPI_4
    mpi_4();
#endif
    return MPI_Finalize();
}
