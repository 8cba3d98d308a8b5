/* queue.c: a connection's send queue.
 *
 * A completion stands for all requests before it, so only the last of a post ever asks for one. It
 * does if the post holds an envelope or a registration, which others may be waiting for. Inline
 * sends hold only their place in the queue, and ask now and then. */
#include "common/backends/verbs/internal.h"

static weft_verbs_work *work_at(const weft_verbs_device *verbs, weft_verbs_connection *connection,
                                uint32_t count)
{
    return &connection->work[count & (verbs->plan.depth - 1)];
}

void weft_verbs_chain_begin(weft_verbs_chain *chain, weft_verbs_device *verbs,
                            weft_verbs_connection *connection)
{
    chain->verbs = verbs;
    chain->connection = connection;
    chain->count = 0;
    chain->holds = false;
}

bool weft_verbs_chain_has_room(const weft_verbs_chain *chain, uint32_t requests)
{
    const weft_verbs_device *verbs = chain->verbs;
    const weft_verbs_connection *connection = chain->connection;

    return chain->count + requests <= WEFT_VERBS_CHAIN_MAX &&
           connection->posted - connection->completed + requests <= verbs->plan.depth &&
           verbs->outstanding + requests <= verbs->plan.work_limit;
}

static struct ibv_send_wr *add_request(weft_verbs_chain *chain, enum ibv_wr_opcode opcode)
{
    weft_verbs_connection *connection = chain->connection;
    struct ibv_send_wr *request = &chain->requests[chain->count];

    request->wr_id = weft_verbs_id(WEFT_VERBS_FOR_WORK, connection->generation, connection->posted);
    request->next = request + 1;
    request->sg_list = chain->pieces[chain->count];
    request->num_sge = 0;
    request->opcode = opcode;
    request->send_flags = 0;
    request->imm_data = 0;
    chain->count++;
    connection->posted++;
    chain->verbs->outstanding++;
    return request;
}

static void add_piece(struct ibv_send_wr *request, const void *data, size_t length, uint32_t key)
{
    if (length > 0)
        request->sg_list[request->num_sge++] =
            (struct ibv_sge){.addr = (uintptr_t)data, .length = (uint32_t)length, .lkey = key};
}

/* A peer that takes nothing must not keep the envelopes from the others, so each leaves as many as
 * it holds. */
static bool may_take_envelope(const weft_verbs_chain *chain)
{
    return chain->connection->envelopes < chain->verbs->spare_count;
}

bool weft_verbs_runs_short(const weft_verbs_device *verbs)
{
    return verbs->spare_count < verbs->plan.sends / 4 ||
           verbs->outstanding > verbs->plan.work_limit - verbs->plan.work_limit / 4;
}

static bool add_send(weft_verbs_chain *chain, uint32_t notice, const weft_packet *packet)
{
    weft_verbs_device *verbs = chain->verbs;
    weft_verbs_connection *connection = chain->connection;
    weft_verbs_work *work = work_at(verbs, connection, connection->posted);
    size_t length = weft_packet_length(packet);
    bool tiny = length <= verbs->max_inline;

    if (!weft_verbs_chain_has_room(chain, 1) || !(tiny || may_take_envelope(chain)))
        return false;
    struct ibv_send_wr *request = add_request(chain, notice ? IBV_WR_SEND_WITH_IMM : IBV_WR_SEND);
    request->imm_data = htobe32(notice);
    if (tiny) {
        request->send_flags = length > 0 ? IBV_SEND_INLINE : 0;
        add_piece(request, packet->head, packet->head_length, 0);
        add_piece(request, packet->body, packet->body_length, 0);
        return true;
    }
    work->envelope = verbs->spares[--verbs->spare_count];
    work->length = (uint32_t)length;
    connection->envelopes++;
    chain->holds = true;
    weft_packet_copy(work->envelope, packet);
    add_piece(request, work->envelope, length, verbs->mr->lkey);
    return true;
}

bool weft_verbs_add_packet(weft_verbs_chain *chain, const weft_packet *packet)
{
    return add_send(chain, 0, packet);
}

bool weft_verbs_add_notice(weft_verbs_chain *chain, weft_verbs_kind kind, uint32_t number)
{
    return add_send(chain, weft_verbs_notice_of(kind, number), &(weft_packet){0});
}

bool weft_verbs_add_place(weft_verbs_chain *chain, weft_verbs_kind kind, uint32_t number,
                          const weft_verbs_place *place, weft_slice head)
{
    if (!weft_verbs_chain_has_room(chain, 1))
        return false;
    weft_verbs_put_place(chain->places[chain->count], place);
    return add_send(chain, weft_verbs_notice_of(kind, number),
                    &(weft_packet){.head = chain->places[chain->count],
                                   .head_length = WEFT_VERBS_PLACE_SIZE,
                                   .body = head.data,
                                   .body_length = (uint32_t)head.length});
}

weft_verbs_work *weft_verbs_add_rdma(weft_verbs_chain *chain, enum ibv_wr_opcode opcode,
                                     const uint8_t *local, const weft_registration *registration,
                                     const weft_verbs_place *remote)
{
    weft_verbs_work *work = work_at(chain->verbs, chain->connection, chain->connection->posted);
    struct ibv_send_wr *request = add_request(chain, opcode);

    add_piece(request, local, remote->length, weft_verbs_mr_of(registration)->lkey);
    work->length = remote->length;
    request->wr.rdma.remote_addr = remote->address;
    request->wr.rdma.rkey = remote->key;
    /* A read is reported by itself, so that its packet waits for no later one. */
    if (opcode == IBV_WR_RDMA_READ)
        request->send_flags = IBV_SEND_SIGNALED;
    chain->holds = true;
    return work;
}

/* Requests that nobody asked about stay on an idle connection for ever. They are left only while
 * half of the device's limit is free, so they can never use it up. */
static bool wants_completion(const weft_verbs_chain *chain)
{
    const weft_verbs_device *verbs = chain->verbs;
    const weft_verbs_connection *connection = chain->connection;

    return chain->holds || connection->posted - connection->signalled >= verbs->plan.depth / 4 ||
           verbs->outstanding > verbs->plan.work_limit / 2 ||
           connection->state == WEFT_VERBS_RETIRING;
}

void weft_verbs_chain_post(weft_verbs_chain *chain)
{
    weft_verbs_connection *connection = chain->connection;
    struct ibv_send_wr *failed;

    if (chain->count == 0)
        return;
    struct ibv_send_wr *last = &chain->requests[chain->count - 1];
    last->next = NULL;
    if (wants_completion(chain)) {
        last->send_flags |= IBV_SEND_SIGNALED;
        connection->signalled = connection->posted;
    }
    int error = ibv_post_send(connection->qp, chain->requests, &failed);
    if (error)
        weft_verbs_abort(chain->verbs, connection, error > 0 ? error : EIO);
}

void weft_verbs_retire_work(weft_verbs_device *verbs, weft_verbs_connection *connection,
                            uint32_t end)
{
    for (; connection->completed != end; connection->completed++) {
        weft_verbs_work *work = work_at(verbs, connection, connection->completed);
        if (work->envelope) {
            verbs->spares[verbs->spare_count++] = work->envelope;
            connection->envelopes--;
        }
        if (work->registration)
            weft_rcache_release(work->registration);
        if (work->reading)
            work->reading->stage = WEFT_VERBS_STORED;
        *work = (weft_verbs_work){0};
        verbs->outstanding--;
    }
}

void weft_verbs_on_work(weft_verbs_device *verbs, const struct ibv_wc *completion)
{
    weft_verbs_connection *connection = weft_verbs_find_qpn(&verbs->table, completion->qp_num);
    uint32_t index = weft_verbs_index_of(completion->wr_id);

    if (!connection || connection->state == WEFT_VERBS_DRAINING ||
        !weft_verbs_is_of_epoch(completion->wr_id, connection->generation))
        return;
    if (completion->status == IBV_WC_RETRY_EXC_ERR) {
        weft_verbs_time_out(verbs, connection, work_at(verbs, connection, index)->length);
        return;
    }
    if (completion->status != IBV_WC_SUCCESS) {
        weft_verbs_abort(verbs, connection,
                         completion->status == IBV_WC_WR_FLUSH_ERR ? ECONNRESET : EIO);
        return;
    }
    connection->stalls = 0;
    weft_verbs_retire_work(verbs, connection, index + 1);
    weft_verbs_deliver(verbs, connection);
    if (connection->state == WEFT_VERBS_RETIRING)
        weft_verbs_make_due(verbs, connection);
}
