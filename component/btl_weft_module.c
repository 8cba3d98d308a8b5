/* btl_weft_module.c: the module, its peers and its end. */
#include <stdlib.h>

#include "component/btl_weft.h"

#define KEY_MAX 32

typedef struct mca_btl_base_endpoint_t mca_btl_weft_endpoint_t;

OBJ_CLASS_INSTANCE(mca_btl_weft_endpoint_t, opal_free_list_item_t, NULL, NULL);

/* MPI sessions may start the component again, with a new card, while the launcher goes on serving
 * the old one. The ranks of a job start together, so the count of starts makes a new key. */
static const char *key_within_job(char key[KEY_MAX])
{
    if (mca_btl_weft.starts == 1)
        return WEFT_MODEX_KEY;
    snprintf(key, KEY_MAX, WEFT_MODEX_KEY ".%u", mca_btl_weft.starts);
    return key;
}

/* A rank publishes its node's card, and then one byte: whether it takes get or put. With no
 * node it publishes that byte alone, so that no look-up waits for its card. */
int mca_btl_weft_module_publish(void)
{
    uint8_t card[WEFT_CARD_MAX + 1];
    char key[KEY_MAX];
    size_t length = mca_btl_weft.node ? weft_node_card(mca_btl_weft.node, card) : 0;

    card[length] = (mca_btl_weft.super.btl_flags & MCA_BTL_FLAGS_RDMA) != 0;
    int status = weft_compat_publish(WEFT_MODEX_KEY, card, length + 1);
    if (status == OPAL_SUCCESS && mca_btl_weft.starts > 1)
        status = weft_compat_publish(key_within_job(key), card, length + 1);
    return status;
}

static mca_btl_weft_endpoint_t *new_endpoint(weft_peer *peer, bool takes_rdma)
{
    mca_btl_weft_endpoint_t *endpoint = mca_btl_weft_take_item(&mca_btl_weft.endpoints);

    if (!peer)
        mca_btl_weft_out_of_memory();
    endpoint->peer = peer;
    endpoint->takes_rdma = takes_rdma;
    return endpoint;
}

mca_btl_weft_endpoint_t *mca_btl_weft_sender(weft_peer *peer)
{
    opal_hash_table_t *senders = &mca_btl_weft.senders;
    void *endpoint = NULL;

    if (opal_hash_table_get_value_uint64(senders, (uintptr_t)peer, &endpoint) == OPAL_SUCCESS)
        return endpoint;
    endpoint = new_endpoint(peer, false);
    if (opal_hash_table_set_value_uint64(senders, (uintptr_t)peer, endpoint) != OPAL_SUCCESS)
        mca_btl_weft_out_of_memory();
    return endpoint;
}

static mca_btl_weft_endpoint_t *connect_to(const opal_proc_t *proc)
{
    bool same_job = proc->proc_name.jobid == OPAL_PROC_MY_NAME.jobid;
    char key[KEY_MAX];
    size_t length = 0;
    weft_peer *peer = NULL;

    if (proc == opal_proc_local_get())
        return new_endpoint(weft_node_self(mca_btl_weft.node), true);
    /* A rank with no card runs without Weft, and leaves the pair to another BTL as we do. */
    uint8_t *card =
        weft_compat_look_up(proc, same_job ? key_within_job(key) : WEFT_MODEX_KEY, &length);
    if (!card || length <= 1) {
        free(card);
        return NULL;
    }
    bool takes_rdma = card[--length];
    weft_status status = weft_node_connect(mca_btl_weft.node, mca_btl_weft_name(proc), card, length,
                                           OPAL_PROC_ON_LOCAL_NODE(proc->proc_flags), &peer);
    free(card);
    if (status == WEFT_ERR_UNREACHABLE)
        return NULL;
    if (status != WEFT_OK)
        mca_btl_weft_abort();
    return new_endpoint(peer, takes_rdma);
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

/* A peer stays until finalize: it may yet need a resend or an acknowledgement. Open MPI deletes one
 * that has been used only as it takes itself apart, and from then on no other thread may call it.
 */
static int del_procs(mca_btl_base_module_t *btl, size_t count, opal_proc_t **procs,
                     struct mca_btl_base_endpoint_t **endpoints)
{
    (void)btl;
    (void)procs;
    for (size_t i = 0; i < count; i++)
        if (endpoints[i] && weft_node_has_used(mca_btl_weft.node, endpoints[i]->peer))
            weft_node_end_async(mca_btl_weft.node);
    return OPAL_SUCCESS;
}

/* ob1 calls this once it has registered its handlers. A message may come sooner, since no barrier
 * ends the start of an MPI session, and the helper thread would find nobody to give it to. */
static int register_error(mca_btl_base_module_t *btl, mca_btl_base_module_error_cb_fn_t callback)
{
    mca_btl_weft.on_error = callback;
    /* This is the first call after osc has registered its variables. */
    if (WEFT_COMPAT_OSC_NEEDS_HELP)
        mca_btl_weft_osc_set_defaults();
    if (btl->btl_flags & MCA_BTL_FLAGS_BTL_PROGRESS_THREAD_ENABLED)
        weft_node_begin_async(mca_btl_weft.node);
    return OPAL_SUCCESS;
}

static int open_list(opal_free_list_t *list, opal_class_t *item)
{
    OBJ_CONSTRUCT(list, opal_free_list_t);
    return opal_free_list_init(list, item->cls_sizeof, opal_cache_line_size, item, 0, 0, 0, -1, 64,
                               NULL, 0, NULL, NULL, NULL);
}

/* A tool that has initialised MPI_T holds every framework open, and so MPI_Finalize finalizes no
 * BTL. Look-ups must end before the launcher's connection does. */
static void before_mpi_finalize(void)
{
    if (mca_btl_weft.node && !mca_btl_weft.forked && ompi_hook_base_framework.framework_refcnt > 1)
        mca_btl_weft_listen_end();
}

static void close_node(void)
{
    mca_btl_weft_counters_end();
    weft_node_close(mca_btl_weft.node);
    mca_btl_weft.node = NULL;
}

/* Open MPI calls this only while the frameworks are held open. Its classes and its memory hooks are
 * gone by now, so none of its objects may be touched. */
static void after_mpi_finalize(void)
{
    if (mca_btl_weft.node && !mca_btl_weft.forked && !weft_compat_has_session())
        close_node();
}

int mca_btl_weft_module_open(void)
{
    static ompi_hook_base_component_t hooks = {.hookm_mpi_finalize_top = before_mpi_finalize,
                                               .hookm_mpi_finalize_bottom = after_mpi_finalize};
    int status = open_list(&mca_btl_weft.endpoints, OBJ_CLASS(mca_btl_weft_endpoint_t));

    if (mca_base_framework_is_open(&ompi_hook_base_framework))
        ompi_hook_base_register_callbacks(&hooks);
    if (status == OPAL_SUCCESS)
        status = open_list(&mca_btl_weft.fragments, OBJ_CLASS(mca_btl_weft_fragment_t));
    if (status == OPAL_SUCCESS)
        status = open_list(&mca_btl_weft.transfers, OBJ_CLASS(mca_btl_weft_transfer_t));
    if (status == OPAL_SUCCESS)
        status = open_list(&mca_btl_weft.handles, OBJ_CLASS(mca_btl_weft_handle_t));
    OBJ_CONSTRUCT(&mca_btl_weft.senders, opal_hash_table_t);
    if (status == OPAL_SUCCESS)
        status = opal_hash_table_init(&mca_btl_weft.senders, 16);
    return status;
}

static int finalize(mca_btl_base_module_t *btl)
{
    (void)btl;
    if (mca_btl_weft.forked || !mca_btl_weft.node)
        return OPAL_SUCCESS;
    opal_progress_unregister(mca_btl_weft_progress);
    mca_btl_weft_listen_end();
    mca_btl_weft_watch_end();
    mca_btl_weft_watch_memory_end();
    close_node();
    OBJ_DESTRUCT(&mca_btl_weft.endpoints);
    OBJ_DESTRUCT(&mca_btl_weft.fragments);
    OBJ_DESTRUCT(&mca_btl_weft.transfers);
    OBJ_DESTRUCT(&mca_btl_weft.handles);
    OBJ_DESTRUCT(&mca_btl_weft.senders);
    /* A later MPI session starts the component again, and it is not loaded afresh. */
    mca_btl_weft.super.btl_flags &=
        ~(WEFT_COMPAT_REMOTE_COMPLETION | MCA_BTL_FLAGS_BTL_PROGRESS_THREAD_ENABLED);
    mca_btl_weft.on_error = NULL;
    mca_btl_weft.promoted = false;
    return OPAL_SUCCESS;
}

/* The limits that the user can set come from the option table. */
mca_btl_weft_module_t mca_btl_weft = {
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
