/* osc_choice.c: leaving each window to whatever would have had it without Weft.
 *
 * In all releases osc/rdma takes any BTL that has put, get and atomics (osc_rdma_component.c). On
 * 4.1 it then outranks every other component, and on 5.0 it prefers that BTL to shared memory. A
 * BTL has no say in either. That is a limit and not a fault, and no upstream report is known. */
#include "component/quirks/osc.h"

#define THREADS_KEY    "btl.weft.threads"
#define PT2PT_PRIORITY 10 /* what osc/pt2pt bids */

/* --- The BTL that osc/rdma will take --- */

/* NULL if no BTL reaches that rank. */
static const mca_bml_base_endpoint_t *bml_peer(ompi_communicator_t *comm, int rank)
{
    ompi_proc_t *proc = (ompi_proc_t *)weft_group_proc(comm->c_local_group, rank);

    weft_lock_if_threads(weft_mutex_of(&mca_bml_lock));
    if (!proc->proc_endpoints[OMPI_PROC_ENDPOINT_TAG_BML])
        mca_bml.bml_add_proc(proc);
    weft_unlock_if_threads(weft_mutex_of(&mca_bml_lock));
    return proc->proc_endpoints[OMPI_PROC_ENDPOINT_TAG_BML];
}

static bool holds(const mca_bml_base_btl_array_t *btls, const mca_btl_base_module_t *btl)
{
    for (size_t i = 0; i < btls->arr_size; i++)
        if (btls->bml_btls[i].btl == btl)
            return true;
    return false;
}

/* How many ranks the BML reaches through a BTL, for RDMA or else for messages. */
static int count_reached(mca_btl_base_module_t *btl, ompi_communicator_t *comm, bool for_rdma)
{
    int count = 0;

    for (int rank = 0; rank < comm->c_local_group->grp_proc_count; rank++) {
        const mca_bml_base_endpoint_t *peer = bml_peer(comm, rank);
        count += peer && holds(for_rdma ? &peer->btl_rdma : &peer->btl_send, btl);
    }
    return count;
}

static bool is_able(const mca_btl_base_module_t *btl)
{
    uint32_t needed =
        MCA_BTL_FLAGS_RDMA | MCA_BTL_FLAGS_ATOMIC_FOPS | WEFT_COMPAT_REMOTE_COMPLETION;

    return (btl->btl_flags & needed) == needed &&
           btl->btl_atomic_flags & MCA_BTL_ATOMIC_SUPPORTS_ADD;
}

static bool is_named(mca_btl_base_module_t *btl, ompi_communicator_t *comm)
{
    (void)comm;
    return mca_btl_weft_osc_names(btl->btl_component->btl_version.mca_component_name);
}

/* On 4.1, one whose atomics mix with the CPU's need not reach this rank itself. */
static bool reaches_all(mca_btl_base_module_t *btl, ompi_communicator_t *comm)
{
    bool skips_self = !WEFT_OPEN_MPI_5 && btl->btl_atomic_flags & MCA_BTL_ATOMIC_SUPPORTS_GLOB;
    int count = count_reached(btl, comm, true);

    return count > 0 && count + skips_self >= comm->c_local_group->grp_proc_count;
}

static mca_btl_base_module_t *
quickest(bool (*suits)(mca_btl_base_module_t *, ompi_communicator_t *), ompi_communicator_t *comm)
{
    mca_btl_base_module_t *best = NULL;

    WEFT_EACH_ITEM (mca_btl_base_selected_module_t, item, &mca_btl_base_modules_initialized) {
        mca_btl_base_module_t *btl = item->btl_module;
        if (is_able(btl) && (!best || btl->btl_latency < best->btl_latency) && suits(btl, comm))
            best = btl;
    }
    return best;
}

bool mca_btl_weft_osc_would_take_weft(ompi_communicator_t *comm)
{
    mca_btl_base_module_t *named = quickest(is_named, comm);

    return (named ? named : quickest(reaches_all, comm)) == &mca_btl_weft.super;
}

/* --- Open MPI 4.1: the choice of a component --- */

void mca_btl_weft_osc_publish(void)
{
    if (!WEFT_OPEN_MPI_5)
        weft_launcher_publish(THREADS_KEY, &(bool){ompi_mpi_thread_multiple}, sizeof(bool));
}

/* A query must not be collective: a rank that has no Weft would take no part. */
static bool any_rank_has_threads(ompi_communicator_t *comm)
{
    bool threads = ompi_mpi_thread_multiple;

    for (int rank = 0; rank < comm->c_local_group->grp_proc_count && !threads; rank++) {
        size_t size = 0;
        bool *theirs = weft_look_up(weft_group_proc(comm->c_local_group, rank), THREADS_KEY, &size);
        threads = theirs && *theirs;
        free(theirs);
    }
    return threads;
}

/* Over Weft, osc/rdma bids lowest. But under MPI_THREAD_MULTIPLE it must outbid osc/pt2pt, which
 * bids for such windows and then refuses them. */
int mca_btl_weft_osc_query(ompi_win_t *win, void **base, size_t size, weft_displacement_unit unit,
                           ompi_communicator_t *comm, struct opal_info_t *info, int flavor)
{
    int priority = mca_btl_weft_osc_rdma.osc_query(win, base, size, unit, comm, info, flavor);
    bool ranked = weft_compat_is_set(weft_compat_variable("osc", "rdma", "priority"));

    if (priority < 0 || ranked || mca_btl_weft_osc_names("weft") ||
        !mca_btl_weft_osc_would_take_weft(comm))
        return priority;
    if (weft_compat_find_component(&ompi_osc_base_framework, "pt2pt") && any_rank_has_threads(comm))
        return PT2PT_PRIORITY + 1;
    return 0;
}

/* --- Open MPI 5.0: the choice of a BTL --- */

/* If Weft hides its atomic add, osc/rdma emulates RDMA over the BTLs that carry the messages, such
 * as shared memory. With threads it must not: other threads' windows would see the change too. */
bool mca_btl_weft_osc_should_hide(ompi_communicator_t *comm)
{
    int threads = ompi_mpi_thread_multiple;

    if (!WEFT_OPEN_MPI_5 || mca_btl_weft_osc_names("weft") ||
        count_reached(&mca_btl_weft.super, comm, false) > 0)
        return false;
    PMPI_Allreduce(MPI_IN_PLACE, &threads, 1, MPI_INT, MPI_LOR, comm);
    return !threads;
}
