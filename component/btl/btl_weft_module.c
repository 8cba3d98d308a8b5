/* btl_weft_module.c: the module, its peers and its end. */
#include <stdlib.h>

#include "component/quirks/osc.h"

static mca_btl_weft_endpoint_t *connect_to(const opal_proc_t *proc)
{
    size_t length = 0;
    bool takes_rdma = false;
    weft_peer *peer = NULL;

    if (proc == opal_proc_local_get()) {
        if (!(peer = weft_node_self(mca_btl_weft.node)))
            mca_btl_weft_out_of_memory();
        return mca_btl_weft_endpoint(peer, true);
    }
    void *contact = mca_btl_weft_find_contact(proc, &length, &takes_rdma);
    if (!contact)
        return NULL;
    weft_status status = weft_node_connect(mca_btl_weft.node, mca_btl_weft_name(proc), contact,
                                           length, weft_shares_host(proc), &peer);
    free(contact);
    if (status == WEFT_ERR_UNREACHABLE) {
        mca_btl_weft_log(
            "rank %u is left to another BTL: no backend, kind of address or version in common",
            proc->proc_name.vpid);
        return NULL;
    }
    if (status != WEFT_OK)
        mca_btl_weft_abort();
    if (mca_btl_weft.tolerant)
        mca_btl_weft_ulfm_close_dead(true);
    return mca_btl_weft_endpoint(peer, takes_rdma);
}

/* Called lazily, again for a known peer, and from inside upcalls. */
static int add_procs(mca_btl_base_module_t *btl, size_t count, opal_proc_t **procs,
                     struct mca_btl_base_endpoint_t **endpoints, opal_bitmap_t *reachable)
{
    for (size_t i = 0; i < count; i++) {
        endpoints[i] = connect_to(procs[i]);
        if (endpoints[i] && reachable)
            opal_bitmap_set_bit(reachable, (int)i);
    }
    if (btl->btl_flags & MCA_BTL_FLAGS_SINGLE_ADD_PROCS)
        weft_node_greet_all(mca_btl_weft.node);
    return OPAL_SUCCESS;
}

/* A peer stays until finalize: it may yet need a retransmission or an acknowledgement. Open MPI
 * deletes a used peer only while it shuts down, so the helper thread's upcalls must stop then. */
static int del_procs(mca_btl_base_module_t *btl, size_t count, opal_proc_t **procs,
                     struct mca_btl_base_endpoint_t **endpoints)
{
    (void)btl;
    (void)procs;
    for (size_t i = 0; i < count; i++)
        if (endpoints[i] && weft_node_has_used(mca_btl_weft.node, mca_btl_weft_peer(endpoints[i])))
            weft_node_end_async(mca_btl_weft.node);
    return OPAL_SUCCESS;
}

/* ob1 calls this once it has registered its handlers. A message may come sooner, since no barrier
 * ends the start of an MPI session, and the helper thread would find nobody to give it to. */
static int register_error(mca_btl_base_module_t *btl, mca_btl_base_module_error_cb_fn_t callback)
{
    mca_btl_weft.on_error = callback;
    if (btl->btl_flags & MCA_BTL_FLAGS_BTL_PROGRESS_THREAD_ENABLED)
        weft_node_begin_async(mca_btl_weft.node);
    return OPAL_SUCCESS;
}

/* Whether MPI_Finalize has a barrier before the BTL's end, which no rank of the job passes until
 * all have received what they need. Other jobs, and ranks that use sessions, wait for nobody. */
static bool fenced;

static void before_mpi_finalize(void)
{
    const mca_base_var_t *skipped = weft_compat_variable("async", "mpi", "finalize");

    fenced = skipped && !*(const bool *)skipped->mbv_storage && mca_btl_weft.starts == 1 &&
             weft_compat_instances() <= 1;
    /* MPI_T would keep the node open after the launcher's library has gone. */
    if (mca_btl_weft.node && !mca_btl_weft.forked &&
        PMPI_T_category_get_num(&(int){0}) == MPI_SUCCESS)
        weft_node_dismiss_callers(mca_btl_weft.node);
}

/* MPI_Finalize first deletes the attributes of MPI_COMM_SELF, whose callbacks may still
 * communicate. Ours is the oldest, and so the last. */
static int after_last_message(MPI_Comm self, int key, void *value, void *state)
{
    (void)self;
    (void)key;
    (void)value;
    (void)state;
    if (mca_btl_weft.node && !mca_btl_weft.forked && weft_compat_instances() <= 1)
        weft_node_begin_finalize(mca_btl_weft.node);
    return MPI_SUCCESS;
}

static void watch_for_last_message(void)
{
    int key;

    if (PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, after_last_message, &key, NULL) !=
        MPI_SUCCESS)
        return;
    PMPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    PMPI_Comm_free_keyval(&key);
}

static void close_node(void)
{
    /* Open MPI's error handler is gone by now. */
    if (!weft_node_drain(mca_btl_weft.node, fenced)) {
        mca_btl_weft.on_error = NULL;
        mca_btl_weft_abort();
    }
    fenced = false;
    mca_btl_weft_count_node(NULL);
    weft_node_close(mca_btl_weft.node);
    mca_btl_weft.node = NULL;
}

/* A tool that has initialised MPI_T holds every framework open, and so MPI_Finalize finalizes no
 * BTL. The node is then closed here. Open MPI's classes and memory hooks are gone by now, so none
 * of its objects may be touched. */
static void after_mpi_finalize(void)
{
    if (mca_btl_weft.node && !mca_btl_weft.forked && weft_compat_instances() == 0)
        close_node();
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the hook's type is Open MPI's */
static void after_mpi_init(int argc, char **argv, int requested, int *provided)
{
    (void)argc;
    (void)argv;
    (void)requested;
    (void)provided;
    mca_btl_weft_count_threads();
    if (mca_btl_weft.node) {
        weft_node_set_pml(mca_btl_weft.node, mca_btl_weft_pml());
        mca_btl_weft_withdraw_if_unwanted();
    }
    if (!mca_btl_weft.node)
        return;
    mca_btl_weft_osc_wrap();
    watch_for_last_message();
}

void mca_btl_weft_module_open(void)
{
    static ompi_hook_base_component_t hooks = {.hookm_mpi_init_bottom = after_mpi_init,
                                               .hookm_mpi_finalize_top = before_mpi_finalize,
                                               .hookm_mpi_finalize_bottom = after_mpi_finalize};

    if (mca_base_framework_is_open(&ompi_hook_base_framework))
        ompi_hook_base_register_callbacks(&hooks);
    mca_btl_weft_osc_publish();
    /* An MPI session calls no hook, but osc is open by now wherever there are sessions. */
    mca_btl_weft_osc_wrap();
    weft_pool_init(&mca_btl_weft.pool, SIZE_MAX);
}

static int finalize(mca_btl_base_module_t *btl)
{
    (void)btl;
    if (mca_btl_weft.forked || !mca_btl_weft.node)
        return OPAL_SUCCESS;
    opal_progress_unregister(mca_btl_weft_progress);
    mca_btl_weft_watch_end();
    close_node();
    weft_pool_destroy(&mca_btl_weft.pool);
    /* A later MPI session starts the component again, and it is not loaded afresh. */
    mca_btl_weft.super.btl_flags &=
        ~(WEFT_COMPAT_REMOTE_COMPLETION | MCA_BTL_FLAGS_BTL_PROGRESS_THREAD_ENABLED);
    mca_btl_weft.on_error = NULL;
    mca_btl_weft.promoted = false;
    return OPAL_SUCCESS;
}

/* The limits that the user can set come from the option table. */
mca_btl_weft_module_t mca_btl_weft = {
    .pool_lock = PTHREAD_MUTEX_INITIALIZER,
    .super =
        {
            .btl_component = &mca_btl_weft_component,
            .btl_flags = MCA_BTL_FLAGS_SEND | MCA_BTL_FLAGS_SEND_INPLACE | MCA_BTL_WEFT_ONE_SIDED,
            .btl_atomic_flags = MCA_BTL_WEFT_ATOMICS,
            .btl_get_local_registration_threshold = SIZE_MAX,
            .btl_put_local_registration_threshold = SIZE_MAX,
            .btl_registration_handle_size = sizeof(mca_btl_base_registration_handle_t),

            .btl_add_procs = add_procs,
            .btl_del_procs = del_procs,
            .btl_register_error = register_error,
            .btl_finalize = finalize,
            .btl_dump = mca_btl_base_dump,
            .btl_alloc = mca_btl_weft_alloc,
            .btl_free = mca_btl_weft_free,
            .btl_prepare_src = mca_btl_weft_prepare_src,
            .btl_send = mca_btl_weft_send,
            .btl_sendi = mca_btl_weft_sendi,
            .btl_register_mem = mca_btl_weft_register_mem,
            .btl_deregister_mem = mca_btl_weft_deregister_mem,
            .btl_get = mca_btl_weft_get,
            .btl_put = mca_btl_weft_put,
            .btl_atomic_op = mca_btl_weft_atomic_op,
            .btl_atomic_fop = mca_btl_weft_atomic_fop,
            .btl_atomic_cswap = mca_btl_weft_atomic_cswap,
        },
};
