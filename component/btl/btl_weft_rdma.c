/* btl_weft_rdma.c: memory handles, get, put and atomics. ob1 has no retry for these, so none is
 * refused that can be done safely, and each calls back. */
#include "component/quirks/ob1.h"
#include "component/quirks/osc.h"

typedef struct {
    weft_peer *peer; /* of a message; otherwise NULL */
    mca_btl_base_registration_handle_t handle;
} mca_btl_weft_handle_t;

typedef struct {
    weft_request request;
    struct mca_btl_base_endpoint_t *endpoint;
    mca_btl_base_registration_handle_t *local_handle;
    mca_btl_base_rdma_completion_fn_t callback;
    void *context;
    void *data;
    bool of_message; /* and not of a window */
    bool deadlocked; /* of an atomic operation: see quirks/osc_deadlock.c */
} mca_btl_weft_transfer_t;

mca_btl_base_registration_handle_t *
mca_btl_weft_register_mem(mca_btl_base_module_t *btl, struct mca_btl_base_endpoint_t *endpoint,
                          void *base, size_t size, uint32_t flags)
{
    bool for_window = (intptr_t)endpoint == MCA_BTL_ENDPOINT_ANY;
    bool on_accelerator = size > 0 && weft_compat_is_on_accelerator(base);

    /* ob1 aborts a rank that is told to get when it has neither get nor put; with no handle it
     * sends the message instead. And a window on an accelerator is beyond the CPU that serves
     * peers, whereas ob1 registers such memory only for this rank's own get. */
    if (for_window ? on_accelerator : !mca_btl_weft_takes_rdma(endpoint))
        return NULL;

    mca_btl_weft_handle_t *item = mca_btl_weft_take_item(sizeof *item);
    unsigned access = (flags & MCA_BTL_REG_FLAG_REMOTE_READ ? WEFT_ACCESS_READ : 0) |
                      (flags & MCA_BTL_REG_FLAG_REMOTE_WRITE ? WEFT_ACCESS_WRITE : 0) |
                      (flags & MCA_BTL_REG_FLAG_REMOTE_ATOMIC ? WEFT_ACCESS_ATOMIC : 0);

    (void)btl;
    if (for_window && size > 0)
        mca_btl_weft_osc_cover_words(&base, &size);
    /* For a receive, ob1 gives the size of the message and not that of the buffer. */
    bool receives = !for_window && access & WEFT_ACCESS_WRITE;
    item->handle.room = receives ? MCA_BTL_WEFT_ROOM_UNKNOWN : MCA_BTL_WEFT_ROOM_ALL;
    item->peer = for_window ? NULL : mca_btl_weft_peer(endpoint);
    item->handle.base = (uintptr_t)base;
    item->handle.key = weft_node_expose(mca_btl_weft.node, base, size, on_accelerator ? 0 : access);
    if (!item->handle.key)
        mca_btl_weft_out_of_memory();
    if (for_window && !mca_btl_weft_osc_capture.handle && size >= mca_btl_weft_osc_capture.least)
        mca_btl_weft_osc_capture.handle = &item->handle;
    return &item->handle;
}

int mca_btl_weft_deregister_mem(mca_btl_base_module_t *btl,
                                mca_btl_base_registration_handle_t *handle)
{
    mca_btl_weft_handle_t *item = WEFT_CONTAINER(handle, mca_btl_weft_handle_t, handle);

    (void)btl;
    /* Open MPI may be giving up a receive, whose buffer the get must no longer write. */
    if (WEFT_UNLIKELY(mca_btl_weft.tolerant))
        mca_btl_weft_ulfm_close_dead(false);
    weft_node_withdraw(mca_btl_weft.node, item->peer, handle->key);
    mca_btl_weft_return_item(item, sizeof *item);
    return OPAL_SUCCESS;
}

/* One-sided MPI ignores a status, and would go on with data that never came. */
static _Noreturn void fail_transfer(const weft_request *request, const weft_peer *peer)
{
    weft_text text = {0};

    if (request->status == WEFT_ERR_NO_MEMORY)
        mca_btl_weft_out_of_memory();
    weft_text_add(
        &text, "a transfer of %zu bytes with %s, failed: %s", request->span.length,
        weft_peer_label(peer).string,
        request->status == WEFT_ERR_ACCESS
            ? "that rank does not expose the memory. Check the bounds of the window, and that it "
              "has not been freed or detached."
        : mca_btl_weft_is_dead(peer)
            ? "that rank is dead, and Open MPI cannot report that on a window. Use messages with "
              "ranks that may fail."
            : "that rank has finalized. Complete every request and epoch before MPI_Finalize.");
    mca_btl_weft_fail(text.string);
}

static void on_transferred(weft_request *request)
{
    mca_btl_weft_transfer_t *transfer = WEFT_CONTAINER(request, mca_btl_weft_transfer_t, request);
    const weft_peer *peer = mca_btl_weft_peer(transfer->endpoint);

    if (transfer->of_message && mca_btl_weft_is_dead(peer)) {
        mca_btl_weft_return_item(transfer, sizeof *transfer);
        return;
    }
    if (WEFT_UNLIKELY(request->status != WEFT_OK))
        fail_transfer(request, peer);
    if (mca_btl_weft_is_4_1(1, 4) && request->is_atomic)
        mca_btl_weft_osc_on_result(peer, request, transfer->deadlocked);
    transfer->callback(&mca_btl_weft.super, transfer->endpoint, request->span.local,
                       transfer->local_handle, transfer->context, transfer->data, OPAL_SUCCESS);
    mca_btl_weft_return_item(transfer, sizeof *transfer);
}

static weft_request *new_transfer(struct mca_btl_base_endpoint_t *endpoint, void *local_address,
                                  uint64_t remote_address,
                                  mca_btl_base_registration_handle_t *local_handle,
                                  const mca_btl_base_registration_handle_t *remote_handle,
                                  size_t size, mca_btl_base_rdma_completion_fn_t callback,
                                  void *context, void *data)
{
    mca_btl_weft_transfer_t *transfer = mca_btl_weft_take_item(sizeof *transfer);

    transfer->endpoint = endpoint;
    transfer->local_handle = local_handle;
    transfer->callback = callback;
    transfer->context = context;
    transfer->data = data;
    transfer->of_message = remote_handle->room != MCA_BTL_WEFT_ROOM_ALL ||
                           (local_handle && local_handle->room != MCA_BTL_WEFT_ROOM_ALL);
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
    uint64_t room = local_handle ? local_handle->room : MCA_BTL_WEFT_ROOM_ALL;

    (void)btl;
    (void)flags;
    (void)order;
    if (room == MCA_BTL_WEFT_ROOM_UNKNOWN)
        room = mca_btl_weft_room_for_get(local_address, remote_address, remote_handle, data);
    if (room == MCA_BTL_WEFT_ROOM_UNKNOWN)
        return OPAL_ERR_NOT_SUPPORTED;
    mca_btl_weft_start_transfer(mca_btl_weft_peer(endpoint),
                                new_transfer(endpoint, local_address, remote_address, local_handle,
                                             remote_handle, weft_min(size, room), callback, context,
                                             data),
                                false);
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
    if (remote_handle->room == MCA_BTL_WEFT_ROOM_UNKNOWN)
        return OPAL_ERR_NOT_SUPPORTED;
    mca_btl_weft_start_transfer(mca_btl_weft_peer(endpoint),
                                new_transfer(endpoint, local_address, remote_address, local_handle,
                                             remote_handle, weft_min(size, remote_handle->room),
                                             callback, context, data),
                                true);
    return OPAL_SUCCESS;
}

static int start_atomic(weft_atomic atomic, weft_request *request)
{
    mca_btl_weft_transfer_t *transfer = WEFT_CONTAINER(request, mca_btl_weft_transfer_t, request);
    weft_peer *peer = mca_btl_weft_peer(transfer->endpoint);

    request->atomic = atomic;
    transfer->deadlocked =
        mca_btl_weft_is_4_1(1, 4) && mca_btl_weft_osc_is_deadlocked(peer, request);
    weft_node_atomic(mca_btl_weft.node, peer, request);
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
    return start_atomic(atomic,
                        new_transfer(endpoint, local_address, remote_address, local_handle,
                                     remote_handle, width_of(flags), callback, context, data));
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
        if (!mca_btl_weft_osc_apply_here(&atomic, remote_address, width_of(flags), local_address))
            return OPAL_ERR_NOT_SUPPORTED;
        callback(btl, endpoint, local_address, local_handle, context, data, OPAL_SUCCESS);
        return OPAL_SUCCESS;
    }
    return start_atomic(atomic,
                        new_transfer(endpoint, local_address, remote_address, local_handle,
                                     remote_handle, width_of(flags), callback, context, data));
}
