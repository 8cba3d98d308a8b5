/* btl_weft_send.c: descriptors, and sending them. No send is ever refused: ob1 strands a control
 * message that it has to retry, so the node queues instead. Only whole eager messages may be held
 * for a burst: any other is a step in a protocol that someone is waiting on. */
#include <stdlib.h>

#include "component/quirks/ob1.h"

typedef struct {
    mca_btl_base_descriptor_t super;
    mca_btl_base_segment_t segments[2];
    struct mca_btl_base_endpoint_t *endpoint;
    weft_request request;
    void *spill;                     /* in place of `buffer`, when that is too small */
    _Alignas(8) uint8_t buffer[128]; /* holds any of ob1's headers */
} mca_btl_weft_fragment_t;

int mca_btl_weft_free(mca_btl_base_module_t *btl, mca_btl_base_descriptor_t *descriptor)
{
    (void)btl;
    free(((mca_btl_weft_fragment_t *)descriptor)->spill);
    mca_btl_weft_return_item(descriptor, sizeof(mca_btl_weft_fragment_t));
    return OPAL_SUCCESS;
}

mca_btl_base_descriptor_t *mca_btl_weft_alloc(mca_btl_base_module_t *btl,
                                              struct mca_btl_base_endpoint_t *endpoint,
                                              uint8_t order, size_t size, uint32_t flags)
{
    (void)btl;
    (void)endpoint;
    (void)order;
    if (WEFT_UNLIKELY(size > WEFT_MESSAGE_MAX))
        return NULL;

    mca_btl_weft_fragment_t *fragment = mca_btl_weft_take_item(sizeof *fragment);
    bool spills = size > sizeof fragment->buffer;
    fragment->spill = spills ? malloc(size) : NULL;
    if (spills && !fragment->spill)
        mca_btl_weft_out_of_memory();
    fragment->segments[0].seg_addr.pval = spills ? fragment->spill : fragment->buffer;
    fragment->segments[0].seg_len = size;
    fragment->super.des_segments = fragment->segments;
    fragment->super.des_segment_count = 1;
    fragment->super.des_flags = flags;
    fragment->super.des_cbfunc = NULL;
    fragment->super.order = MCA_BTL_NO_ORDER;
    return &fragment->super;
}

mca_btl_base_descriptor_t *mca_btl_weft_prepare_src(mca_btl_base_module_t *btl,
                                                    struct mca_btl_base_endpoint_t *endpoint,
                                                    opal_convertor_t *convertor, uint8_t order,
                                                    size_t reserve, size_t *size, uint32_t flags)
{
    bool in_place = !weft_convertor_must_pack(convertor);
    struct iovec payload = {.iov_len = weft_min(*size, WEFT_MESSAGE_MAX - reserve)};
    uint32_t count = 1;
    mca_btl_base_descriptor_t *descriptor =
        mca_btl_weft_alloc(btl, endpoint, order, reserve + (in_place ? 0 : payload.iov_len), flags);

    if (WEFT_UNLIKELY(!descriptor))
        return NULL;
    mca_btl_base_segment_t *segments = descriptor->des_segments;
    /* Given no buffer, the convertor points at the user's. */
    if (!in_place)
        payload.iov_base = (char *)segments[0].seg_addr.pval + reserve;
    *size = payload.iov_len;
    if (*size > 0 && opal_convertor_pack(convertor, &payload, &count, size) < 0) {
        mca_btl_weft_free(btl, descriptor);
        return NULL;
    }
    if (in_place) {
        segments[1].seg_addr.pval = payload.iov_base;
        segments[1].seg_len = *size;
        descriptor->des_segment_count = 2;
    } else {
        segments[0].seg_len = reserve + *size;
    }
    return descriptor;
}

static void on_sent(weft_request *request)
{
    mca_btl_weft_fragment_t *fragment = WEFT_CONTAINER(request, mca_btl_weft_fragment_t, request);
    mca_btl_base_descriptor_t *descriptor = &fragment->super;
    /* The callback may free a descriptor that is not ours. */
    bool ours = descriptor->des_flags & MCA_BTL_DES_FLAGS_BTL_OWNERSHIP;

    if (descriptor->des_cbfunc && !mca_btl_weft_is_dead(mca_btl_weft_peer(fragment->endpoint)))
        descriptor->des_cbfunc(&mca_btl_weft.super, fragment->endpoint, descriptor,
                               request->status == WEFT_OK ? OPAL_SUCCESS : OPAL_ERR_UNREACH);
    if (ours)
        mca_btl_weft_free(&mca_btl_weft.super, descriptor);
}

/* ob1 ends that header with the handle of the sender's buffer. */
static weft_key key_in_rget(const mca_btl_base_segment_t *header)
{
    mca_btl_base_registration_handle_t handle;

    memcpy(&handle, (char *)header->seg_addr.pval + header->seg_len - sizeof handle, sizeof handle);
    return handle.key;
}

int mca_btl_weft_send(mca_btl_base_module_t *btl, struct mca_btl_base_endpoint_t *endpoint,
                      mca_btl_base_descriptor_t *descriptor, mca_btl_base_tag_t tag)
{
    mca_btl_weft_fragment_t *fragment = (mca_btl_weft_fragment_t *)descriptor;
    weft_request *request = &fragment->request;

    if (WEFT_UNLIKELY(tag == OB1_TAG_PUT))
        mca_btl_weft_amend_put_request(fragment->segments);
    else if (WEFT_UNLIKELY(tag == OB1_TAG_ACK))
        mca_btl_weft_amend_ack(fragment->segments);
    fragment->endpoint = endpoint;
    request->done = on_sent;
    request->status = WEFT_OK;
    request->message =
        (weft_outgoing){.tag = tag, .begins_large = tag == OB1_TAG_RNDV || tag == OB1_TAG_RGET};
    if (tag == OB1_TAG_RGET) {
        request->message.offer = key_in_rget(fragment->segments);
        mca_btl_weft_watch_for_cancel(descriptor);
    }
    for (size_t i = 0; i < descriptor->des_segment_count; i++)
        request->message.parts[i] =
            (weft_slice){fragment->segments[i].seg_addr.pval, fragment->segments[i].seg_len};

    if (!weft_node_send(mca_btl_weft.node, mca_btl_weft_peer(endpoint), request,
                        tag == OB1_TAG_MATCH))
        return OPAL_SUCCESS;
    /* It will never arrive, so the request must not succeed. Open MPI will fail it. */
    if (mca_btl_weft_is_dead(mca_btl_weft_peer(endpoint))) {
        on_sent(request);
        return OPAL_SUCCESS;
    }
    if (descriptor->des_flags & MCA_BTL_DES_SEND_ALWAYS_CALLBACK)
        on_sent(request);
    else if (descriptor->des_flags & MCA_BTL_DES_FLAGS_BTL_OWNERSHIP)
        mca_btl_weft_free(btl, descriptor);
    return 1;
}

int mca_btl_weft_sendi(mca_btl_base_module_t *btl, struct mca_btl_base_endpoint_t *endpoint,
                       opal_convertor_t *convertor, void *header, size_t header_size,
                       size_t payload_size, uint8_t order, uint32_t flags, mca_btl_base_tag_t tag,
                       mca_btl_base_descriptor_t **descriptor)
{
    /* With no payload the convertor is not initialised. */
    if (payload_size == 0 || !weft_convertor_must_pack(convertor)) {
        void *payload = payload_size > 0 ? weft_convertor_next_byte(convertor) : NULL;
        weft_outgoing message = {.parts = {{header, header_size}, {payload, payload_size}},
                                 .tag = tag};
        if (weft_node_try_send(mca_btl_weft.node, mca_btl_weft_peer(endpoint), &message,
                               tag == OB1_TAG_MATCH))
            return OPAL_SUCCESS;
    }
    /* A caller that asks for a descriptor will not allocate one itself. */
    if (descriptor)
        *descriptor = mca_btl_weft_alloc(btl, endpoint, order, header_size + payload_size, flags);
    return OPAL_ERR_OUT_OF_RESOURCE;
}
