/* btl_weft_rdma.c: memory handles, get, put and atomics. ob1 has no retry for these, so none is
 * refused, and each calls back. */
#include "component/btl_weft.h"

typedef struct {
    opal_free_list_item_t super;
    mca_btl_base_registration_handle_t handle;
} mca_btl_weft_handle_t;

typedef struct {
    opal_free_list_item_t super;
    weft_request request;
    struct mca_btl_base_endpoint_t *endpoint;
    mca_btl_base_registration_handle_t *local_handle;
    mca_btl_base_rdma_completion_fn_t callback;
    void *context;
    void *data;
    bool deadlocked; /* of an atomic operation */
} mca_btl_weft_transfer_t;

OBJ_CLASS_INSTANCE(mca_btl_weft_handle_t, opal_free_list_item_t, NULL, NULL);
OBJ_CLASS_INSTANCE(mca_btl_weft_transfer_t, opal_free_list_item_t, NULL, NULL);

mca_btl_base_registration_handle_t *
mca_btl_weft_register_mem(mca_btl_base_module_t *btl, struct mca_btl_base_endpoint_t *endpoint,
                          void *base, size_t size, uint32_t flags)
{
    /* ob1 aborts a rank that is told to get when it has neither get nor put. With no handle it
     * sends the message instead. */
    if (endpoint != MCA_BTL_ENDPOINT_ANY && !endpoint->takes_rdma)
        return NULL;

    mca_btl_weft_handle_t *item = mca_btl_weft_take_item(&mca_btl_weft.handles);
    unsigned access = (flags & MCA_BTL_REG_FLAG_REMOTE_READ ? WEFT_ACCESS_READ : 0) |
                      (flags & MCA_BTL_REG_FLAG_REMOTE_WRITE ? WEFT_ACCESS_WRITE : 0) |
                      (flags & MCA_BTL_REG_FLAG_REMOTE_ATOMIC ? WEFT_ACCESS_ATOMIC : 0);

    (void)btl;
    /* For a window, osc/rdma may swap the whole 8 bytes that a narrow element lies in. */
    if (endpoint == MCA_BTL_ENDPOINT_ANY && size > 0) {
        size_t before = (uintptr_t)base % sizeof(uint64_t);
        base = (char *)base - before;
        size = weft_round_up(before + size, sizeof(uint64_t));
    }
    item->handle.base = (uintptr_t)base;
    item->handle.key = weft_node_expose(mca_btl_weft.node, base, size, access);
    if (!item->handle.key)
        mca_btl_weft_out_of_memory();
    return &item->handle;
}

int mca_btl_weft_deregister_mem(mca_btl_base_module_t *btl,
                                mca_btl_base_registration_handle_t *handle)
{
    (void)btl;
    weft_node_withdraw(mca_btl_weft.node, handle->key);
    opal_free_list_return(&mca_btl_weft.handles,
                          &WEFT_CONTAINER(handle, mca_btl_weft_handle_t, handle)->super);
    return OPAL_SUCCESS;
}

/* One-sided MPI ignores a status, and would go on with data that never came. */
static _Noreturn void fail_transfer(const weft_request *request, const weft_peer *peer)
{
    weft_text text = {0};

    if (request->status == WEFT_ERR_NO_MEMORY)
        mca_btl_weft_out_of_memory();
    weft_text_add(
        &text, "a transfer of %zu bytes with %s, rank %u, failed: %s", request->span.length,
        peer->host->name, (unsigned)peer->name,
        request->status == WEFT_ERR_ACCESS
            ? "that rank does not expose the memory. Check the bounds of the window, and that it "
              "has not been freed or detached."
            : "that rank has finalized. Complete every request and epoch before MPI_Finalize.");
    mca_btl_weft_fail(text.string);
}

static void on_transferred(weft_request *request)
{
    mca_btl_weft_transfer_t *transfer = WEFT_CONTAINER(request, mca_btl_weft_transfer_t, request);

    if (OPAL_UNLIKELY(request->status != WEFT_OK))
        fail_transfer(request, transfer->endpoint->peer);
    if (WEFT_COMPAT_OSC_NEEDS_HELP && request->is_atomic)
        mca_btl_weft_osc_on_result(transfer->endpoint->peer, request, transfer->deadlocked);
    transfer->callback(&mca_btl_weft.super, transfer->endpoint, request->span.local,
                       transfer->local_handle, transfer->context, transfer->data, OPAL_SUCCESS);
    opal_free_list_return(&mca_btl_weft.transfers, &transfer->super);
}

static weft_request *new_transfer(struct mca_btl_base_endpoint_t *endpoint, void *local_address,
                                  uint64_t remote_address,
                                  mca_btl_base_registration_handle_t *local_handle,
                                  const mca_btl_base_registration_handle_t *remote_handle,
                                  size_t size, mca_btl_base_rdma_completion_fn_t callback,
                                  void *context, void *data)
{
    mca_btl_weft_transfer_t *transfer = mca_btl_weft_take_item(&mca_btl_weft.transfers);

    transfer->endpoint = endpoint;
    transfer->local_handle = local_handle;
    transfer->callback = callback;
    transfer->context = context;
    transfer->data = data;
    transfer->request.done = on_transferred;
    transfer->request.span = (weft_span){.local = local_address,
                                         .length = size,
                                         .key = remote_handle->key,
                                         .offset = remote_address - remote_handle->base};
    return &transfer->request;
}

int mca_btl_weft_get(mca_btl_base_module_t *btl, struct mca_btl_base_endpoint_t *endpoint,
                     void *local_address, uint64_t remote_address,
                     mca_btl_base_registration_handle_t *local_handle,
                     mca_btl_base_registration_handle_t *remote_handle, size_t size, int flags,
                     int order, mca_btl_base_rdma_completion_fn_t callback, void *context,
                     void *data)
{
    (void)btl;
    (void)flags;
    (void)order;
    weft_node_get(mca_btl_weft.node, endpoint->peer,
                  new_transfer(endpoint, local_address, remote_address, local_handle, remote_handle,
                               size, callback, context, data));
    return OPAL_SUCCESS;
}

int mca_btl_weft_put(mca_btl_base_module_t *btl, struct mca_btl_base_endpoint_t *endpoint,
                     void *local_address, uint64_t remote_address,
                     mca_btl_base_registration_handle_t *local_handle,
                     mca_btl_base_registration_handle_t *remote_handle, size_t size, int flags,
                     int order, mca_btl_base_rdma_completion_fn_t callback, void *context,
                     void *data)
{
    (void)btl;
    (void)flags;
    (void)order;
    weft_node_put(mca_btl_weft.node, endpoint->peer,
                  new_transfer(endpoint, local_address, remote_address, local_handle, remote_handle,
                               size, callback, context, data));
    return OPAL_SUCCESS;
}

static int start_atomic(weft_request *request, struct mca_btl_base_endpoint_t *endpoint,
                        weft_atomic atomic)
{
    request->atomic = atomic;
    WEFT_CONTAINER(request, mca_btl_weft_transfer_t, request)->deadlocked =
        WEFT_COMPAT_OSC_NEEDS_HELP && mca_btl_weft_osc_is_deadlocked(endpoint->peer, request);
    weft_node_atomic(mca_btl_weft.node, endpoint->peer, request);
    return OPAL_SUCCESS;
}

static size_t width_of(int flags)
{
    return flags & MCA_BTL_ATOMIC_FLAG_32BIT ? sizeof(uint32_t) : sizeof(uint64_t);
}

/* Minimum and maximum are not offered: Open MPI does not say whether the word has a sign. */
static weft_atomic_kind kind_of(mca_btl_base_atomic_op_t operation)
{
    switch (operation) {
    case MCA_BTL_ATOMIC_ADD:
        return WEFT_ATOMIC_ADD;
    case MCA_BTL_ATOMIC_AND:
        return WEFT_ATOMIC_AND;
    case MCA_BTL_ATOMIC_OR:
        return WEFT_ATOMIC_OR;
    case MCA_BTL_ATOMIC_XOR:
        return WEFT_ATOMIC_XOR;
    case MCA_BTL_ATOMIC_SWAP:
        return WEFT_ATOMIC_SWAP;
    default:
        return WEFT_ATOMIC_KINDS;
    }
}

int mca_btl_weft_atomic_fop(mca_btl_base_module_t *btl, struct mca_btl_base_endpoint_t *endpoint,
                            void *local_address, uint64_t remote_address,
                            mca_btl_base_registration_handle_t *local_handle,
                            mca_btl_base_registration_handle_t *remote_handle,
                            mca_btl_base_atomic_op_t operation, uint64_t operand, int flags,
                            int order, mca_btl_base_rdma_completion_fn_t callback, void *context,
                            void *data)
{
    weft_atomic atomic = {.kind = kind_of(operation), .operand = operand};

    (void)btl;
    (void)order;
    if (atomic.kind == WEFT_ATOMIC_KINDS || flags & MCA_BTL_ATOMIC_FLAG_FLOAT)
        return OPAL_ERR_NOT_SUPPORTED;
    return start_atomic(new_transfer(endpoint, local_address, remote_address, local_handle,
                                     remote_handle, width_of(flags), callback, context, data),
                        endpoint, atomic);
}

int mca_btl_weft_atomic_op(mca_btl_base_module_t *btl, struct mca_btl_base_endpoint_t *endpoint,
                           uint64_t remote_address,
                           mca_btl_base_registration_handle_t *remote_handle,
                           mca_btl_base_atomic_op_t operation, uint64_t operand, int flags,
                           int order, mca_btl_base_rdma_completion_fn_t callback, void *context,
                           void *data)
{
    return mca_btl_weft_atomic_fop(btl, endpoint, NULL, remote_address, NULL, remote_handle,
                                   operation, operand, flags, order, callback, context, data);
}

/* Up to Open MPI 4.1.4, a window within one host has no handle for memory that this rank has
 * mapped, and yet MPI_Compare_and_swap comes here. Were it refused, osc/rdma would use a lock that
 * the ranks which do have a handle ignore. That lock is all there is for a word out of alignment.
 */
static bool swap_mapped_word(const weft_atomic *atomic, uint64_t address, size_t width,
                             void *result)
{
    if (address % width != 0)
        return false;
    void *word = (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
    weft_atomic_store_result(result, width, weft_atomic_apply(atomic, word, width));
    return true;
}

int mca_btl_weft_atomic_cswap(mca_btl_base_module_t *btl, struct mca_btl_base_endpoint_t *endpoint,
                              void *local_address, uint64_t remote_address,
                              mca_btl_base_registration_handle_t *local_handle,
                              mca_btl_base_registration_handle_t *remote_handle, uint64_t compare,
                              uint64_t value, int flags, int order,
                              mca_btl_base_rdma_completion_fn_t callback, void *context, void *data)
{
    weft_atomic atomic = {.kind = WEFT_ATOMIC_COMPARE_SWAP, .operand = value, .compare = compare};

    (void)order;
    if (!remote_handle) {
        if (!swap_mapped_word(&atomic, remote_address, width_of(flags), local_address))
            return OPAL_ERR_NOT_SUPPORTED;
        callback(btl, endpoint, local_address, local_handle, context, data, OPAL_SUCCESS);
        return OPAL_SUCCESS;
    }
    return start_atomic(new_transfer(endpoint, local_address, remote_address, local_handle,
                                     remote_handle, width_of(flags), callback, context, data),
                        endpoint, atomic);
}
