/* btl_weft_look.c: what the program is waiting for, seen from inside its own call of MPI.
 *
 * Nothing is recorded as the job runs. The stack names the call, and ob1's requests say what could
 * end it. Wherever that is in doubt the look says so, so that no job is called deadlocked in error.
 */
#include <dlfcn.h>
#include <execinfo.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "common/base/crc32c.h"
#include "component/btl/btl_weft_requests.h"

#define FRAMES_MAX        48
#define COMMUNICATORS_MAX 64 /* that are searched for messages */
#define FILES_MAX         64

/* Calls that only messages can end. The second kind waits for Open MPI's own, whose tags are
 * negative. */
#define MESSAGE_CALLS "MPI_@(Recv|Mrecv|Send|Ssend|Rsend|Sendrecv|Sendrecv_replace|Wait*)"
#define COLLECTIVE_CALLS                                                                           \
    "MPI_@(Barrier|Bcast|Reduce*|Allreduce|Gather*|Scatter*|All[gt]*|Scan|Exscan|Neighbor_*|Comm_" \
    "@(dup|split|create))"

static nlink_t threads_at_start;

/* The folder has a link for each thread. */
static nlink_t count_threads(void)
{
    struct stat about;

    return stat("/proc/self/task", &about) == 0 ? about.st_nlink : 0;
}

void mca_btl_weft_count_threads(void)
{
    threads_at_start = count_threads();
}

/* Whether no other thread of the program can call MPI. */
static bool is_alone(unsigned own_threads)
{
    return !ompi_mpi_thread_multiple ||
           (threads_at_start && count_threads() <= threads_at_start + own_threads);
}

/* The outermost, since one call of MPI may make others. */
static void name_call(weft_look *look)
{
    void *frames[FRAMES_MAX];
    Dl_info symbol;

    for (int i = backtrace(frames, FRAMES_MAX); i-- > 0 && !*look->call;) {
        const char *name = dladdr(frames[i], &symbol) && symbol.dli_sname ? symbol.dli_sname : "";
        if (fnmatch("?(P)MPI_[A-Z][a-z]*", name, FNM_EXTMATCH) == 0)
            snprintf(look->call, sizeof look->call, "%s", name + (*name == 'P'));
    }
    /* A Fortran binding has many names, and dladdr gives any. */
    if (fnmatch("*_f?(08)", look->call, FNM_EXTMATCH) == 0)
        *strrchr(look->call, '_') = '\0';
}

static bool call_is(const weft_look *look, const char *pattern)
{
    return fnmatch(pattern, look->call, FNM_EXTMATCH) == 0;
}

/* Another thread may be freeing it, but takes it out of this table first. */
static void name_communicator(const ompi_communicator_t *communicator, weft_wait *wait)
{
    opal_pointer_array_t *table = &ompi_comm_f_to_c_table;

    weft_lock_if_threads(weft_mutex_of(&table->lock));
    for (int i = 0; i < table->size; i++) {
        if (table->addr[i] != communicator)
            continue;
        if (communicator->c_flags & OMPI_COMM_NAMEISSET)
            snprintf(wait->communicator, sizeof wait->communicator, "%.27s", communicator->c_name);
        else
            snprintf(wait->communicator, sizeof wait->communicator, "communicator %d", i);
    }
    weft_unlock_if_threads(weft_mutex_of(&table->lock));
}

static int32_t world_rank(const opal_proc_t *proc)
{
    if (!proc)
        return WEFT_ANY;
    return proc->proc_name.jobid == weft_own_name().jobid ? (int32_t)proc->proc_name.vpid
                                                          : WEFT_OTHER_JOB;
}

typedef struct {
    weft_look *look;
    bool only_internal; /* in a collective */
    bool only_marked;   /* MPI_Waitall and its like mark the requests that they wait for */
    bool overflows;
    const ompi_communicator_t *communicators[WEFT_WAITS_MAX];
    int sources[WEFT_WAITS_MAX]; /* in those */
} search;

static void visit(void *context, const mca_pml_base_request_t *request)
{
    search *found = context;
    weft_look *look = found->look;
    uintptr_t state = request->req_ompi.req_complete;
    uint64_t identity[] = {(uintptr_t)request, request->req_sequence, state == REQUEST_COMPLETED};
    bool is_send = request->req_type == MCA_PML_REQUEST_SEND;

    look->fingerprint = weft_crc32c(look->fingerprint, identity, sizeof identity);
    if (state == REQUEST_COMPLETED)
        return;
    look->receiving |= !is_send && request->req_ompi.req_status.MPI_SOURCE != MPI_ANY_SOURCE;
    if ((found->only_internal && request->req_tag >= MPI_ANY_TAG) ||
        (found->only_marked && state == REQUEST_PENDING))
        return;

    weft_wait wait = {.peer = request->req_peer == MPI_ANY_SOURCE
                                  ? WEFT_ANY
                                  : world_rank((const opal_proc_t *)request->req_proc),
                      .tag = request->req_tag,
                      .is_send = is_send};
    bool known = false;
    for (unsigned i = 0; i < look->wait_count; i++)
        known |= look->waits[i].peer == wait.peer;
    /* The last places are kept for other peers. */
    if (look->wait_count >= (known ? WEFT_WAITS_MAX / 3 : WEFT_WAITS_MAX)) {
        found->overflows |= !known;
        return;
    }
    name_communicator(request->req_comm, &wait);
    found->communicators[look->wait_count] = request->req_comm;
    found->sources[look->wait_count] = request->req_peer;
    look->waits[look->wait_count++] = wait;
}

/* Its requests end by themselves, and are not ob1's. */
static bool has_open_file(void)
{
    for (MPI_Fint handle = 1; handle < FILES_MAX; handle++)
        if (PMPI_File_f2c(handle))
            return true;
    return false;
}

static weft_until until_of(const search *found)
{
    const weft_look *look = found->look;

    if (look->wait_count == 0)
        return WEFT_UNTIL_UNKNOWN;
    if (call_is(look, "MPI_Waitall"))
        return WEFT_UNTIL_ALL;
    if (found->overflows || (call_is(look, "MPI_Wait*") && has_open_file()))
        return WEFT_UNTIL_UNKNOWN;
    return found->only_internal || call_is(look, MESSAGE_CALLS) ? WEFT_UNTIL_ANY
                                                                : WEFT_UNTIL_UNKNOWN;
}

static ompi_communicator_t *find_communicator(int handle)
{
    opal_pointer_array_t *table = &ompi_comm_f_to_c_table;

    weft_lock_if_threads(weft_mutex_of(&table->lock));
    ompi_communicator_t *found = handle >= 0 && handle < table->size ? table->addr[handle] : NULL;
    weft_unlock_if_threads(weft_mutex_of(&table->lock));
    return found;
}

/* A probe polls, which may end a request and so free its communicator. So each is found anew. */
static void probe(weft_look *look, int handle, int source)
{
    ompi_communicator_t *communicator = find_communicator(handle);
    MPI_Status status;
    int matched = 0;

    if (look->arrived_count == WEFT_ARRIVED_MAX || !communicator || !communicator->c_pml_comm ||
        communicator->c_flags & OMPI_COMM_ISFREED ||
        mca_pml.pml_iprobe(source, MPI_ANY_TAG, communicator, &matched, &status) != OMPI_SUCCESS ||
        !matched)
        return;

    weft_wait arrived = {
        .peer = world_rank(weft_group_proc(communicator->c_remote_group, status.MPI_SOURCE)),
        .tag = status.MPI_TAG};
    name_communicator(communicator, &arrived);
    for (unsigned i = 0; i < look->arrived_count; i++)
        if (memcmp(&look->arrived[i], &arrived, sizeof arrived) == 0)
            return;
    look->arrived[look->arrived_count++] = arrived;
}

static void find_arrived(const search *found)
{
    weft_look *look = found->look;
    int handles[WEFT_WAITS_MAX] = {0};

    for (unsigned i = 0; i < look->wait_count; i++)
        handles[i] = found->communicators[i]->c_f_to_c_index;
    for (unsigned i = 0; i < look->wait_count; i++)
        probe(look, handles[i], found->sources[i]);
    for (int handle = 0; handle < COMMUNICATORS_MAX; handle++)
        probe(look, handle, MPI_ANY_SOURCE);
}

void mca_btl_weft_look(weft_look *look, unsigned own_threads)
{
    static uint32_t earlier;
    search found = {.look = look};

    if (strcmp(mca_btl_weft_pml(), "ob1") != 0)
        return;
    name_call(look);
    found.only_internal = call_is(look, COLLECTIVE_CALLS);
    found.only_marked = call_is(look, "MPI_Wait@(all|any|some)");
    mca_btl_weft_each_request(visit, &found);
    if (!is_alone(own_threads))
        return;
    look->until = until_of(&found);
    /* Only a rank that stands still is worth probing. One that makes a communicator has half of
     * one. */
    if (look->until != WEFT_UNTIL_UNKNOWN && look->fingerprint == earlier &&
        !mca_btl_weft.tolerant && !call_is(look, "MPI_Comm_*"))
        find_arrived(&found);
    earlier = look->fingerprint;
}
