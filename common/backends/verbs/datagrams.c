/* datagrams.c: the unreliable queue pair that calls come and go by.
 *
 * Its number is part of the device's address, so it is never made anew. Calls are rare, so each has
 * an address handle of its own: none is kept for a peer, and none outlives a change of route. */
#include <stdlib.h>

#include "common/backends/verbs/internal.h"
#include "common/backends/verbs/neighbour.h"

#define QKEY      0x57454654 /* "WEFT"; one with the top bit set would need privileges */
#define HOP_LIMIT 64         /* Linux's default for IP */

_Static_assert(WEFT_VERBS_ROUTING_HEADER + WEFT_VERBS_CALL_SIZE <= WEFT_VERBS_DATAGRAM_STRIDE,
               "a call fits its buffer");

/* Those to receive into come first. */
static uint8_t *buffer_at(const weft_verbs_device *verbs, size_t index)
{
    return verbs->datagrams.memory + index * WEFT_VERBS_DATAGRAM_STRIDE;
}

static bool post_buffer(weft_verbs_device *verbs, uint32_t index)
{
    struct ibv_sge piece = {.addr = (uintptr_t)buffer_at(verbs, index),
                            .length = WEFT_VERBS_DATAGRAM_STRIDE,
                            .lkey = verbs->mr->lkey};
    struct ibv_recv_wr request = {
        .wr_id = weft_verbs_id(WEFT_VERBS_FOR_DATAGRAM_IN, verbs->datagrams.epoch, index),
        .sg_list = &piece,
        .num_sge = 1};
    struct ibv_recv_wr *failed;

    return ibv_post_recv(verbs->datagrams.qp, &request, &failed) == 0;
}

static bool move_to(weft_verbs_device *verbs, enum ibv_qp_state state, int fields)
{
    struct ibv_qp_attr attributes = {.qp_state = state,
                                     .qkey = QKEY,
                                     .pkey_index = verbs->hca.pkey_index,
                                     .port_num = verbs->hca.port};

    errno = weft_ibv.modify_qp(verbs->datagrams.qp, &attributes, IBV_QP_STATE | fields);
    return errno == 0;
}

static bool start(weft_verbs_device *verbs)
{
    bool ready = move_to(verbs, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);

    for (uint32_t i = 0; ready && i < verbs->plan.datagram_receives; i++)
        ready = post_buffer(verbs, i);
    return ready && move_to(verbs, IBV_QPS_RTR, 0) && move_to(verbs, IBV_QPS_RTS, IBV_QP_SQ_PSN);
}

static void drop_handle(weft_verbs_datagrams *datagrams, size_t index)
{
    if (datagrams->handles[index])
        weft_ibv.destroy_ah(datagrams->handles[index]);
    datagrams->handles[index] = NULL;
}

static void drop_handles(weft_verbs_device *verbs)
{
    for (size_t i = 0; i < verbs->plan.datagram_sends; i++)
        drop_handle(&verbs->datagrams, i);
}

bool weft_verbs_datagrams_open(weft_verbs_device *verbs)
{
    weft_verbs_datagrams *datagrams = &verbs->datagrams;
    struct ibv_qp_init_attr wanted = {.send_cq = verbs->cq,
                                      .recv_cq = verbs->cq,
                                      .cap = {.max_send_wr = verbs->plan.datagram_sends,
                                              .max_recv_wr = verbs->plan.datagram_receives,
                                              .max_send_sge = 1,
                                              .max_recv_sge = 1},
                                      .qp_type = IBV_QPT_UD,
                                      .sq_sig_all = 1};

    datagrams->memory = weft_verbs_envelope(verbs, verbs->plan.receives + verbs->plan.sends);
    datagrams->handles = calloc(verbs->plan.datagram_sends, sizeof(void *));
    datagrams->qp = datagrams->handles ? weft_ibv.create_qp(verbs->pd, &wanted) : NULL;
    return datagrams->qp && start(verbs);
}

void weft_verbs_datagrams_close(weft_verbs_device *verbs)
{
    if (verbs->datagrams.qp) {
        weft_ibv.destroy_qp(verbs->datagrams.qp);
        drop_handles(verbs);
    }
    free(verbs->datagrams.handles);
    verbs->datagrams = (weft_verbs_datagrams){0};
}

void weft_verbs_datagrams_mend(weft_verbs_device *verbs)
{
    if (!move_to(verbs, IBV_QPS_RESET, 0))
        return;
    drop_handles(verbs);
    verbs->datagrams.epoch++;
    verbs->datagrams.failed = !start(verbs);
}

static int obstacle_to(weft_verbs_device *verbs, const weft_verbs_endpoint *peer,
                       weft_verbs_route *route)
{
    weft_verbs_hca *hca = &verbs->hca;
    weft_verbs_endpoint self = weft_verbs_endpoint_of(&verbs->device.address);

    if (!weft_verbs_route_between(&self, peer, verbs->always_global, route))
        return EAFNOSUPPORT;
    if (hca->infiniband)
        return 0;
    if (!weft_verbs_refresh_gid(hca))
        return ENETDOWN;
    return weft_verbs_resolve(hca->gid.interface, &self.gid, &peer->gid);
}

bool weft_verbs_resolve_peer(weft_verbs_device *verbs, const weft_address *peer,
                             struct ibv_ah_attr *ah_attr)
{
    weft_verbs_endpoint endpoint = weft_verbs_endpoint_of(peer);
    weft_verbs_route route;
    int error = obstacle_to(verbs, &endpoint, &route);

    if (error) {
        verbs->device.last_error = error;
        return false;
    }
    *ah_attr = (struct ibv_ah_attr){.grh = {.sgid_index = (uint8_t)verbs->hca.gid.index,
                                            .hop_limit = HOP_LIMIT,
                                            .traffic_class = verbs->device.rail.traffic_class},
                                    .sl = verbs->device.config.service_level,
                                    .dlid = route.lid,
                                    .is_global = route.global,
                                    .port_num = verbs->hca.port};
    memcpy(ah_attr->grh.dgid.raw, &endpoint.gid, sizeof endpoint.gid);
    return true;
}

static bool post_call(weft_verbs_device *verbs, const weft_verbs_call *call, uint32_t index)
{
    weft_verbs_datagrams *datagrams = &verbs->datagrams;
    uint8_t *buffer = buffer_at(verbs, verbs->plan.datagram_receives + index);
    struct ibv_sge piece = {
        .addr = (uintptr_t)buffer, .length = WEFT_VERBS_CALL_SIZE, .lkey = verbs->mr->lkey};
    struct ibv_send_wr request = {
        .wr_id = weft_verbs_id(WEFT_VERBS_FOR_DATAGRAM_OUT, datagrams->epoch, index),
        .sg_list = &piece,
        .num_sge = 1,
        .opcode = IBV_WR_SEND,
        .wr.ud = {.ah = datagrams->handles[index],
                  .remote_qpn = weft_verbs_endpoint_of(&call->to).qpn,
                  .remote_qkey = QKEY}};
    struct ibv_send_wr *failed;

    weft_verbs_put_call(buffer, call);
    datagrams->failed = ibv_post_send(datagrams->qp, &request, &failed) != 0;
    return !datagrams->failed;
}

bool weft_verbs_send_call(weft_verbs_device *verbs, const weft_verbs_call *call)
{
    weft_verbs_datagrams *datagrams = &verbs->datagrams;
    struct ibv_ah_attr ah_attr;
    uint32_t index = 0;

    while (index < verbs->plan.datagram_sends && datagrams->handles[index])
        index++;
    if (datagrams->failed || index == verbs->plan.datagram_sends ||
        !weft_verbs_resolve_peer(verbs, &call->to, &ah_attr))
        return false;
    datagrams->handles[index] = weft_ibv.create_ah(verbs->pd, &ah_attr);
    if (datagrams->handles[index])
        return post_call(verbs, call, index);
    verbs->device.last_error = errno;
    return false;
}

void weft_verbs_on_datagram(weft_verbs_device *verbs, const struct ibv_wc *completion)
{
    weft_verbs_datagrams *datagrams = &verbs->datagrams;
    uint32_t index = weft_verbs_index_of(completion->wr_id);
    weft_verbs_call call;

    if (!weft_verbs_is_of_epoch(completion->wr_id, datagrams->epoch))
        return;
    if (completion->status != IBV_WC_SUCCESS) {
        datagrams->failed = true;
        return;
    }
    if (weft_verbs_purpose_of(completion->wr_id) == WEFT_VERBS_FOR_DATAGRAM_OUT) {
        drop_handle(datagrams, index);
        return;
    }
    weft_slice bytes = {buffer_at(verbs, index) + WEFT_VERBS_ROUTING_HEADER,
                        completion->byte_len - WEFT_VERBS_ROUTING_HEADER};
    bool valid = weft_verbs_take_call(bytes, &call) &&
                 memcmp(&call.to, &verbs->device.address, sizeof call.to) == 0 &&
                 weft_verbs_endpoint_of(&call.from).qpn == completion->src_qp;
    datagrams->failed |= !post_buffer(verbs, index);
    if (valid)
        weft_verbs_on_call(verbs, &call);
    else
        verbs->device.config.counters->rejected++;
}
