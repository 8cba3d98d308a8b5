/* connection.c: one connection, from its queue pair to its end. */
#include <stdlib.h>

#include "common/backends/verbs/internal.h"

#define STUCK_AFTER (10 * WEFT_S) /* with no answer to a bye */
#define STALLS_MAX  10            /* calls of weft_verbs_expire: about a second */

weft_verbs_connection *weft_verbs_create(weft_verbs_device *verbs, const weft_address *peer)
{
    weft_verbs_connection *connection =
        calloc(1, sizeof *connection + verbs->plan.depth * sizeof *connection->work);
    struct ibv_qp *qp = connection ? weft_verbs_create_qp(verbs) : NULL;

    if (qp) {
        connection->qp = qp;
        connection->peer = *peer;
        connection->generation = ++verbs->generation;
        connection->since = weft_clock_now();
        weft_list_init(&connection->unsettled);
        weft_list_init(&connection->due);
        weft_list_init(&connection->arrivals);
        if (weft_verbs_table_add(&verbs->table, connection))
            return connection;
    }
    verbs->device.last_error = errno;
    if (qp)
        weft_verbs_destroy_qp(verbs, qp);
    free(connection);
    return NULL;
}

static void retire(weft_verbs_connection *connection)
{
    if (connection->state == WEFT_VERBS_OPEN) {
        connection->state = WEFT_VERBS_RETIRING;
        connection->since = weft_clock_now();
    }
}

static bool on_notice(weft_verbs_device *verbs, weft_verbs_connection *connection,
                      const weft_verbs_notice *notice)
{
    weft_verbs_make_due(verbs, connection);
    switch (notice->kind) {
    case WEFT_VERBS_OFFER:
        return weft_verbs_on_offer(verbs, connection, notice);
    case WEFT_VERBS_INVITE:
        return weft_verbs_on_invite(connection, notice);
    case WEFT_VERBS_WRITTEN:
        return weft_verbs_on_written(connection, notice);
    case WEFT_VERBS_RELEASE:
    case WEFT_VERBS_DECLINE:
        return weft_verbs_on_release(verbs, connection, notice);
    case WEFT_VERBS_BYE:
        connection->bye_received = true;
        retire(connection);
        return true;
    default:
        return true;
    }
}

static bool take_message(weft_verbs_device *verbs, weft_verbs_connection *connection,
                         const struct ibv_wc *completion)
{
    weft_slice bytes = {weft_verbs_envelope(verbs, weft_verbs_index_of(completion->wr_id)),
                        completion->byte_len};
    weft_verbs_notice notice;

    if (completion->opcode != IBV_WC_RECV)
        return false;
    if (!(completion->wc_flags & IBV_WC_WITH_IMM))
        return weft_verbs_on_packet(verbs, connection, bytes);
    if (!weft_verbs_take_notice(be32toh(completion->imm_data), bytes, &notice) ||
        !on_notice(verbs, connection, &notice))
        return false;
    weft_verbs_deliver(verbs, connection);
    return true;
}

void weft_verbs_on_message(weft_verbs_device *verbs, const struct ibv_wc *completion)
{
    weft_verbs_connection *connection = weft_verbs_find_qpn(&verbs->table, completion->qp_num);

    if (!connection || connection->state == WEFT_VERBS_CALLING)
        return;
    if (completion->status != IBV_WC_SUCCESS)
        weft_verbs_abort(verbs, connection, ECONNRESET);
    if (connection->state == WEFT_VERBS_ANSWERING)
        weft_verbs_establish(verbs, connection);
    if (connection->state == WEFT_VERBS_DRAINING)
        return;
    connection->used = true;
    if (!take_message(verbs, connection, completion)) {
        verbs->device.config.counters->rejected++;
        weft_verbs_abort(verbs, connection, EPROTO);
    }
}

/* The first packet also tells the peer that we are ready. */
static bool add_opening(weft_verbs_chain *chain, weft_verbs_connection *connection)
{
    weft_packet kept = {.head = connection->kept, .head_length = connection->kept_length};
    bool added = true;

    if (connection->kept)
        added = weft_verbs_add_packet(chain, &kept);
    else if (connection->ready_due)
        added = weft_verbs_add_notice(chain, WEFT_VERBS_READY, 0);
    connection->ready_due &= !added;
    return added;
}

static bool add_bye(weft_verbs_chain *chain, weft_verbs_connection *connection)
{
    if (connection->state != WEFT_VERBS_RETIRING || connection->bye_sent ||
        connection->offered != connection->released)
        return true;
    connection->bye_sent = weft_verbs_add_notice(chain, WEFT_VERBS_BYE, 0);
    return connection->bye_sent;
}

static bool has_said_bye(const weft_verbs_connection *connection)
{
    return connection->bye_sent && connection->bye_received;
}

void weft_verbs_post_due(weft_verbs_device *verbs, weft_verbs_connection *connection)
{
    weft_verbs_chain chain;

    if (connection->state == WEFT_VERBS_DRAINING)
        return;
    weft_verbs_chain_begin(&chain, verbs, connection);
    bool opened = add_opening(&chain, connection);
    if (!opened || !weft_verbs_add_replies(&chain) || !weft_verbs_add_writes(&chain) ||
        !add_bye(&chain, connection))
        weft_verbs_make_due(verbs, connection);
    weft_verbs_chain_post(&chain);
    if (opened) {
        free(connection->kept);
        connection->kept = NULL;
    }
    if (has_said_bye(connection) && connection->completed == connection->posted)
        weft_verbs_drain(verbs, connection, 0);
}

/* In error, a queue pair stores nothing more, and hands back the envelope that it was filling. To
 * destroy it sooner would lose that envelope, and any others of its in the completion queue. */
void weft_verbs_drain(weft_verbs_device *verbs, weft_verbs_connection *connection, int error)
{
    weft_verbs_state state = connection->state;

    if (state == WEFT_VERBS_DRAINING)
        return;
    /* After the byes, the peer may go before our last request has completed. */
    if (error && !has_said_bye(connection)) {
        verbs->device.last_error = error;
        verbs->device.config.counters->resets += state >= WEFT_VERBS_OPEN;
    }
    connection->lost_data =
        !has_said_bye(connection) || connection->completed != connection->posted;
    connection->state = WEFT_VERBS_DRAINING;
    connection->since = weft_clock_now();
    weft_list_remove(&connection->unsettled);
    weft_list_append(&verbs->draining, &connection->unsettled);
    if (state == WEFT_VERBS_CALLING)
        weft_verbs_flushed(verbs, connection);
    else
        weft_ibv.modify_qp(connection->qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR},
                           IBV_QP_STATE);
}

void weft_verbs_abort(weft_verbs_device *verbs, weft_verbs_connection *connection, int error)
{
    if (connection->state == WEFT_VERBS_DRAINING)
        return;
    weft_verbs_send_call(verbs, &(weft_verbs_call){.hang_up = true,
                                                   .from = verbs->device.address,
                                                   .to = connection->peer,
                                                   .generation = connection->generation,
                                                   .your_generation = connection->peer_generation});
    weft_verbs_drain(verbs, connection, error);
}

/* Under a flood the completion queue is never empty, but it holds only so many. */
void weft_verbs_flushed(weft_verbs_device *verbs, weft_verbs_connection *connection)
{
    if (!connection->drained_at)
        connection->drained_at = verbs->polled + verbs->plan.completions;
}

void weft_verbs_destroy(weft_verbs_device *verbs, weft_verbs_connection *connection, bool tell)
{
    weft_verbs_table_remove(&verbs->table, connection);
    weft_list_remove(&connection->unsettled);
    weft_list_remove(&connection->due);
    weft_verbs_destroy_qp(verbs, connection->qp);
    weft_verbs_retire_work(verbs, connection, connection->posted);
    weft_verbs_release_offers(connection, connection->offered);
    weft_verbs_drop_arrivals(verbs, connection, tell);
    if (tell && connection->lost_data)
        weft_device_report(&verbs->device, &connection->peer,
                           (weft_event){.kind = WEFT_EVENT_RESET});
    free(connection->kept);
    free(connection);
}

void weft_verbs_reap(weft_verbs_device *verbs, bool empty)
{
    weft_link drained;

    /* The hooks may end other connections. */
    weft_list_init(&drained);
    for (weft_link *at = verbs->draining.next, *next; at != &verbs->draining; at = next) {
        uint64_t drained_at = WEFT_CONTAINER(at, weft_verbs_connection, unsettled)->drained_at;
        next = at->next;
        if (drained_at && (empty || verbs->polled >= drained_at)) {
            weft_list_remove(at);
            weft_list_append(&drained, at);
        }
    }
    for (weft_link *link; (link = weft_list_pop(&drained));)
        weft_verbs_destroy(verbs, WEFT_CONTAINER(link, weft_verbs_connection, unsettled), true);
}

/* The adapter tries a stopped peer for ever, and only the end of the queue pair takes a request
 * back. The engine still has the data. */
static bool starves_others(const weft_verbs_device *verbs, weft_verbs_connection *connection)
{
    connection->stalls += connection->completed != connection->signalled;
    return connection->stalls > STALLS_MAX && weft_verbs_runs_short(verbs);
}

void weft_verbs_expire(weft_verbs_device *verbs, weft_time now)
{
    weft_time idle_limit = verbs->device.config.idle_timeout;

    WEFT_LIST_EACH (at, &verbs->table.all) {
        weft_verbs_connection *connection = WEFT_CONTAINER(at, weft_verbs_connection, link);
        bool open = connection->state == WEFT_VERBS_OPEN;
        bool stuck =
            connection->state == WEFT_VERBS_RETIRING && now >= connection->since + STUCK_AFTER;
        if (stuck || starves_others(verbs, connection)) {
            weft_verbs_abort(verbs, connection, 0);
        } else if (open && (connection->used || connection->offered != connection->released ||
                            connection->taken != connection->delivered)) {
            connection->used = false;
            connection->since = now;
        } else if (open && idle_limit && now >= connection->since + idle_limit) {
            retire(connection);
            weft_verbs_post_due(verbs, connection);
        }
    }
}
