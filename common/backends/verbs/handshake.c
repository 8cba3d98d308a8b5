/* handshake.c: how a connection begins.
 *
 * Both ends do the same. Each repeats its call until it learns that the other knows its queue pair,
 * from a call that names its generation or from anything on the connection. So two that call at
 * once simply get one connection. A call with a later generation means that the peer has given up
 * the connection that we have. */
#include "common/backends/verbs/internal.h"

/* A call is repeated after half as long as it has been unanswered, within these bounds. */
#define RETRY_SOON    WEFT_MS        /* if it could not leave */
#define REPEAT_LEAST  (10 * WEFT_MS) /* the helper thread of a busy peer looks every 4 ms */
#define REPEAT_MOST   (100 * WEFT_MS)
#define GIVE_UP_AFTER (3 * WEFT_S) /* frees the queue pair. The engine's next packet calls anew */
#define PROMPT        (150 * WEFT_MS) /* an answer within this shows that short frames still passed */

/* In the codes of the InfiniBand specification. A silent peer breaks a connection after half a
 * second; one that only lacks envelopes never does. Soft-RoCE takes 7 retries for no limit. */
#define ACK_TIMEOUT_67_MS 14
#define RETRIES           6
#define RNR_WAIT_160_US   8
#define RNR_FOR_EVER      7

static unsigned bytes_of(uint8_t mtu)
{
    return 128U << mtu;
}

/* The interface's MTU may have changed since the last connection. */
static uint8_t port_mtu(const weft_verbs_device *verbs)
{
    struct ibv_port_attr port;

    if (!weft_verbs_query_port(verbs->hca.context, verbs->hca.port, &port))
        return IBV_MTU_256;
    return (uint8_t)weft_clamp(port.active_mtu, IBV_MTU_256, IBV_MTU_4096);
}

static uint8_t reads_served(const weft_verbs_device *verbs)
{
    return (uint8_t)weft_min((uint64_t)verbs->limits.max_qp_rd_atom, WEFT_VERBS_READS_MAX);
}

static void place_call(weft_verbs_device *verbs, weft_verbs_connection *connection)
{
    weft_verbs_call call = {.from = verbs->device.address,
                            .to = connection->peer,
                            .generation = connection->generation,
                            .your_generation = connection->peer_generation,
                            .qpn = connection->qp->qp_num,
                            .max_packet = verbs->plan.max_packet,
                            .mtu = connection->mtu,
                            .reads = reads_served(verbs)};
    weft_time least = weft_verbs_send_call(verbs, &call) ? REPEAT_LEAST : RETRY_SOON;
    weft_time now = weft_clock_now();

    connection->call_at = now + weft_clamp((now - connection->since) / 2, least, REPEAT_MOST);
}

static weft_verbs_connection *begin(weft_verbs_device *verbs, const weft_address *peer)
{
    weft_verbs_connection *connection = weft_verbs_create(verbs, peer);

    if (connection) {
        unsigned limit = weft_device_mtu(&verbs->device, peer);
        connection->mtu = port_mtu(verbs);
        while (limit && connection->mtu > IBV_MTU_256 && bytes_of(connection->mtu) > limit)
            connection->mtu--;
        connection->give_up_at = connection->since + GIVE_UP_AFTER;
        weft_list_append(&verbs->callers, &connection->unsettled);
    }
    return connection;
}

weft_verbs_connection *weft_verbs_connect(weft_verbs_device *verbs, const weft_address *peer)
{
    weft_verbs_connection *connection = begin(verbs, peer);

    if (connection)
        place_call(verbs, connection);
    return connection;
}

/* To a queue pair, a path that drops long frames is as silent as a dead one. Calls are short, so a
 * prompt answer to one tells them apart. */
void weft_verbs_time_out(weft_verbs_device *verbs, weft_verbs_connection *connection, size_t length)
{
    weft_verbs_abort(verbs, connection, ETIMEDOUT);
    if (length <= bytes_of(IBV_MTU_256))
        return;
    weft_verbs_connection *next = weft_verbs_connect(verbs, &connection->peer);
    if (next) {
        next->suspect_mtu = (uint16_t)bytes_of(connection->path_mtu);
        next->give_up_at = next->since + PROMPT;
    }
}

/* Returns 0 or an errno. */
static int join(const weft_verbs_device *verbs, weft_verbs_connection *connection,
                const weft_verbs_call *call, const struct ibv_ah_attr *ah_attr)
{
    static const struct {
        enum ibv_qp_state state;
        int fields;
    } steps[] = {
        {IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS},
        {IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                          IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER},
        {IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                          IBV_QP_MAX_QP_RD_ATOMIC},
    };
    struct ibv_qp_attr attributes = {
        .pkey_index = verbs->hca.pkey_index,
        .port_num = verbs->hca.port,
        .qp_access_flags =
            IBV_ACCESS_REMOTE_WRITE | (reads_served(verbs) ? IBV_ACCESS_REMOTE_READ : 0),
        .ah_attr = *ah_attr,
        .path_mtu = (enum ibv_mtu)weft_min(connection->mtu, call->mtu),
        .dest_qp_num = call->qpn,
        .rq_psn = weft_verbs_first_psn(call->generation),
        .sq_psn = weft_verbs_first_psn(connection->generation),
        .max_dest_rd_atomic = reads_served(verbs),
        .max_rd_atomic =
            (uint8_t)weft_min((uint64_t)verbs->limits.max_qp_init_rd_atom, call->reads),
        .min_rnr_timer = RNR_WAIT_160_US,
        .timeout = ACK_TIMEOUT_67_MS,
        .retry_cnt = RETRIES,
        .rnr_retry = RNR_FOR_EVER};
    int error = 0;

    for (size_t i = 0; !error && i < WEFT_COUNT_OF(steps); i++) {
        attributes.qp_state = steps[i].state;
        error = weft_ibv.modify_qp(connection->qp, &attributes, IBV_QP_STATE | steps[i].fields);
    }
    connection->state = WEFT_VERBS_ANSWERING;
    connection->peer_generation = call->generation;
    connection->max_packet = call->max_packet;
    connection->path_mtu = (uint8_t)attributes.path_mtu;
    connection->can_read = attributes.max_rd_atomic > 0;
    return error;
}

void weft_verbs_establish(weft_verbs_device *verbs, weft_verbs_connection *connection)
{
    connection->state = WEFT_VERBS_OPEN;
    connection->used = true;
    weft_list_remove(&connection->unsettled);
    verbs->device.config.counters->connections++;
    /* Waiting for ARP is no error, now that it has ended well. */
    if (verbs->device.last_error == EHOSTUNREACH)
        verbs->device.last_error = 0;
    if (connection->suspect_mtu)
        weft_device_report(
            &verbs->device, &connection->peer,
            (weft_event){.kind = WEFT_EVENT_TOO_BIG, .mtu = connection->suspect_mtu});
    weft_verbs_post_due(verbs, connection);
}

static void on_hang_up(weft_verbs_device *verbs, weft_verbs_connection *connection,
                       const weft_verbs_call *call)
{
    if (connection && (connection->generation == call->your_generation ||
                       connection->peer_generation == call->generation))
        weft_verbs_drain(verbs, connection, ECONNRESET);
}

/* Tells the peer that the connection which it answers is gone. */
static void refuse(weft_verbs_device *verbs, const weft_verbs_call *call)
{
    weft_verbs_send_call(verbs, &(weft_verbs_call){.hang_up = true,
                                                   .from = call->to,
                                                   .to = call->from,
                                                   .generation = call->your_generation,
                                                   .your_generation = call->generation});
}

/* If the peer cannot be reached yet, the call is as if lost, and will be repeated. */
static weft_verbs_connection *accept_call(weft_verbs_device *verbs,
                                          weft_verbs_connection *connection,
                                          const weft_verbs_call *call)
{
    struct ibv_ah_attr ah_attr;

    if (!weft_verbs_resolve_peer(verbs, &call->from, &ah_attr))
        return NULL;
    if (!connection && !(connection = begin(verbs, &call->from)))
        return NULL;
    int error = join(verbs, connection, call, &ah_attr);
    if (error)
        weft_verbs_abort(verbs, connection, error);
    return error ? NULL : connection;
}

void weft_verbs_on_call(weft_verbs_device *verbs, const weft_verbs_call *call)
{
    weft_verbs_connection *connection = weft_verbs_find(&verbs->table, &call->from);

    if (call->hang_up) {
        on_hang_up(verbs, connection, call);
        return;
    }
    if (connection && connection->peer_generation > call->generation)
        return;
    if (connection && connection->peer_generation &&
        connection->peer_generation < call->generation) {
        weft_verbs_drain(verbs, connection, ECONNRESET);
        connection = NULL;
    }
    if (call->your_generation && (!connection || connection->generation != call->your_generation)) {
        refuse(verbs, call);
        return;
    }
    if (!connection || connection->state == WEFT_VERBS_CALLING)
        connection = accept_call(verbs, connection, call);
    if (!connection || connection->state != WEFT_VERBS_ANSWERING)
        return;
    if (call->your_generation) {
        connection->ready_due = true;
        weft_verbs_establish(verbs, connection);
    } else {
        place_call(verbs, connection);
    }
}

void weft_verbs_call_again(weft_verbs_device *verbs, weft_time now)
{
    for (weft_link *at = verbs->callers.next, *next; at != &verbs->callers; at = next) {
        weft_verbs_connection *connection = WEFT_CONTAINER(at, weft_verbs_connection, unsettled);
        next = at->next;
        if (now >= connection->give_up_at)
            weft_verbs_abort(verbs, connection, ETIMEDOUT);
        else if (now >= connection->call_at)
            place_call(verbs, connection);
    }
}
