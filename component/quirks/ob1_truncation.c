/* ob1_truncation.c: keeping a get or a put within a receive that is shorter than its message.
 *
 * In all releases ob1 transfers the whole message, and only then reports MPI_ERR_TRUNCATE: see
 * mca_pml_ob1_recv_request_progress_rget in pml_ob1_recvreq.c. No upstream report is known.
 *
 * A BTL is not told the true size. It is in a public part of the receive request, but the pointers
 * to that request are in private structures, so each is checked against what the BTL was told. If
 * they disagree, the room stays unknown and the transfer is refused. ob1 then sends the data in
 * messages, which it does truncate. */
#include "component/quirks/ob1.h"

/* mca_pml_base_recv_request_t. */
typedef struct {
    mca_pml_base_request_t req_base;
    size_t req_bytes_packed;
} base_receive;

/* The end of ob1's RDMA fragment. What comes before differs between the series. */
typedef struct {
    base_receive *request;
    uint32_t retries;
    void (*callback)(void);
    uint64_t offset;
    void *local_address;
    void *local_handle;
    uint64_t remote_address;
    uint8_t remote_handle[];
} ob1_fragment_tail;

#define FRAGMENT_SIZE_MAX 1024 /* well above that of either series */

/* A receiver asks for a put. */
typedef struct {
    uint8_t type, flags;
    opal_ptr_t send_request, fragment, receive_request;
    uint64_t offset, address, size;
    mca_btl_base_registration_handle_t handle;
} ob1_put_header;

/* A receiver asks for messages, from `offset` on if `size` is 0. */
typedef struct {
    uint8_t type, flags;
    opal_ptr_t send_request, receive_request;
    uint64_t offset, size;
} ob1_ack_header;

/* The beginning of ob1's receive request. */
typedef struct {
    base_receive super;
    opal_ptr_t send_request;
    int32_t lock, pipeline_depth;
    size_t bytes_received, bytes_expected;
    size_t rdma_offset, send_offset;
} ob1_receive;

static size_t capacity_of(const base_receive *request)
{
    return request->req_base.req_count * request->req_base.req_datatype->super.size;
}

/* ob1 uses RDMA only for a buffer without gaps. `address` is said to be at `offset` in it. */
static uint64_t room_at(const base_receive *request, uint64_t offset, uint64_t address)
{
    const mca_pml_base_request_t *base = &request->req_base;

    if (base->req_type != MCA_PML_REQUEST_RECV ||
        (uintptr_t)base->req_addr + (uintptr_t)base->req_datatype->super.true_lb + offset !=
            address)
        return MCA_BTL_WEFT_ROOM_UNKNOWN;
    return capacity_of(request) - weft_min(offset, capacity_of(request));
}

/* `data` is the fragment, and `remote_handle` points into it. */
uint64_t mca_btl_weft_room_for_get(const void *local_address, uint64_t remote_address,
                                   const void *remote_handle, const void *data)
{
    uintptr_t distance = (uintptr_t)remote_handle - (uintptr_t)data;

    if (distance < sizeof(ob1_fragment_tail) || distance > FRAGMENT_SIZE_MAX)
        return MCA_BTL_WEFT_ROOM_UNKNOWN;

    ob1_fragment_tail tail;
    memcpy(&tail, (const char *)remote_handle - sizeof tail, sizeof tail);
    if (tail.local_address != local_address || tail.remote_address != remote_address ||
        !tail.request)
        return MCA_BTL_WEFT_ROOM_UNKNOWN;
    return room_at(tail.request, tail.offset, (uintptr_t)local_address);
}

/* Writes the room into the handle, which the message carries to the sender. */
void mca_btl_weft_amend_put_request(const mca_btl_base_segment_t *message)
{
    ob1_put_header *header = message->seg_addr.pval;

    if (message->seg_len != sizeof *header || header->address != header->handle.base)
        return;

    base_receive *request = header->receive_request.pval;
    header->handle.room = room_at(request, header->offset, header->address);
    /* ob1 tracks its position with the convertor, which stops at the buffer's end, so it would loop
     * for ever looking for the next piece. Lengthening the convertor is safe: such a message
     * arrives wholly by puts, and none of it is unpacked. */
    if (header->handle.room < header->size)
        request->req_base.req_convertor.local_size = request->req_bytes_packed;
}

/* In its pipeline protocol ob1 asks for messages from the buffer's end on, even if the first one
 * went further. Those bytes would count twice, and the rest come to a request that is gone. */
void mca_btl_weft_amend_ack(const mca_btl_base_segment_t *message)
{
    ob1_ack_header *header = message->seg_addr.pval;

    if (message->seg_len != sizeof *header || header->size != 0)
        return;

    const ob1_receive *request = header->receive_request.pval;
    if (request->send_request.lval == header->send_request.lval &&
        request->send_offset == header->offset &&
        request->bytes_expected == capacity_of(&request->super) &&
        request->rdma_offset > header->offset)
        header->offset = request->rdma_offset;
}
