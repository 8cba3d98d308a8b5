/* btl_weft_ulfm.c: dead ranks in a fault-tolerant job. Weft and Open MPI tell each other of them.
 *
 * Once Open MPI knows that a rank is dead, it completes the requests to that rank itself, with
 * MPI_ERR_PROC_FAILED, and reuses them, though a BTL may still hold their descriptors. So what the
 * node gives back for a lost peer is freed with no callback, which might fall on another request.
 * Its last messages are dropped too, since they may name such a request.
 */
#include "component/btl/btl_weft.h"

#if WEFT_OPEN_MPI_ULFM
static int closed; /* how many of Open MPI's dead ranks the node knows of; under its mutex */

static void on_lost(void *context, uint64_t name)
{
    static char reason[] = "weft: a rank is lost, for the reason given above";
    opal_proc_t *proc = opal_proc_for_name(
        (opal_process_name_t){.jobid = (uint32_t)(name >> 32), .vpid = (uint32_t)name});

    (void)context;
    if (!proc || !mca_btl_weft.on_error)
        mca_btl_weft_abort();
    mca_btl_weft.on_error(&mca_btl_weft.super, MCA_BTL_ERROR_FLAGS_NONFATAL, proc, reason);
}

void mca_btl_weft_ulfm_configure(weft_node_config *config)
{
    closed = 0;
    mca_btl_weft.tolerant = weft_compat_is_fault_tolerant();
    config->lose = mca_btl_weft.tolerant ? on_lost : NULL;
}

/* The launcher tells Open MPI of a death at once, but nobody tells a BTL. */
void mca_btl_weft_ulfm_close_dead(bool all)
{
    pthread_mutex_lock(weft_mutex_of(&ompi_group_afp_mutex));
    if (all)
        closed = 0;
    ompi_group_t *dead = ompi_group_all_failed_procs;
    /* Open MPI only ever appends to this group. */
    for (; dead && closed < dead->grp_proc_count; closed++) {
        opal_process_name_t name = weft_group_member(dead, closed).name;
        weft_node_lose(mca_btl_weft.node, (uint64_t)name.jobid << 32 | name.vpid);
    }
    pthread_mutex_unlock(weft_mutex_of(&ompi_group_afp_mutex));
}
#else
void mca_btl_weft_ulfm_configure(weft_node_config *config)
{
    config->lose = NULL;
}

void mca_btl_weft_ulfm_close_dead(bool all)
{
    (void)all;
}
#endif
