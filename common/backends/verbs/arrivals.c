/* arrivals.c: receiving packets, and passing them on in order.
 *
 * The bodies of several long packets may be on their way at once. What arrives behind one is copied
 * out of its envelope, and waits. */
#include "common/backends/verbs/internal.h"

static weft_verbs_arrival **long_at(weft_verbs_connection *connection, uint32_t count)
{
    return &connection->longs[count % WEFT_VERBS_OFFERS_MAX];
}

static weft_slice bytes_of(const weft_verbs_arrival *arrival)
{
    return (weft_slice){arrival->bytes, arrival->length};
}

static weft_verbs_arrival *enqueue(weft_verbs_device *verbs, weft_verbs_connection *connection,
                                   weft_slice bytes)
{
    weft_verbs_arrival *arrival = weft_pool_get(&verbs->pool, sizeof *arrival + bytes.length);

    if (arrival) {
        *arrival =
            (weft_verbs_arrival){.stage = WEFT_VERBS_SHORT, .length = (uint32_t)bytes.length};
        weft_put_bytes(arrival->bytes, bytes.data, bytes.length);
        weft_list_append(&connection->arrivals, &arrival->link);
    }
    return arrival;
}

static void discard(weft_verbs_device *verbs, weft_verbs_arrival *arrival)
{
    weft_list_remove(&arrival->link);
    weft_pool_put(&verbs->pool, arrival, sizeof *arrival + arrival->length);
}

static void sink(weft_verbs_device *verbs, const weft_verbs_connection *connection,
                 weft_slice packet)
{
    verbs->packets++;
    verbs->sink(verbs->sink_context, &connection->peer, packet.data, packet.length);
}

static void repay(weft_verbs_device *verbs, weft_verbs_arrival *arrival, bool arrived)
{
    const weft_device_hooks *hooks = &verbs->device.config.hooks;

    if (arrival->registration)
        weft_rcache_release(arrival->registration);
    arrival->registration = NULL;
    hooks->repay(hooks->context, &verbs->device, &arrival->loan, bytes_of(arrival),
                 arrival->source.length, arrived);
}

bool weft_verbs_on_packet(weft_verbs_device *verbs, weft_verbs_connection *connection,
                          weft_slice packet)
{
    if (packet.length > verbs->plan.max_packet || connection->bye_received)
        return false;
    if (weft_list_empty(&connection->arrivals)) {
        sink(verbs, connection, packet);
        return true;
    }
    return ++connection->waiting <= WEFT_VERBS_BEHIND_MAX && enqueue(verbs, connection, packet);
}

static weft_verbs_stage borrow_target(weft_verbs_device *verbs,
                                      const weft_verbs_connection *connection,
                                      weft_verbs_arrival *arrival)
{
    const weft_device_hooks *hooks = &verbs->device.config.hooks;
    weft_loan *loan = &arrival->loan;
    size_t length = arrival->source.length;

    if (!hooks->borrow ||
        !hooks->borrow(hooks->context, &verbs->device, bytes_of(arrival), length, loan))
        return WEFT_VERBS_UNWANTED;
    if (length <= verbs->device.attr.max_long)
        arrival->registration = weft_rcache_acquire(&verbs->domain, loan->whole,
                                                    (weft_slice){loan->memory, length}, true);
    if (!arrival->registration) {
        repay(verbs, arrival, false);
        return WEFT_VERBS_DECLINED;
    }
    return loan->is_put || !connection->can_read ? WEFT_VERBS_TO_INVITE : WEFT_VERBS_TO_READ;
}

bool weft_verbs_on_offer(weft_verbs_device *verbs, weft_verbs_connection *connection,
                         const weft_verbs_notice *notice)
{
    if (weft_verbs_beyond(notice->number, connection->taken) != 0 || connection->bye_received ||
        connection->taken - connection->delivered == WEFT_VERBS_OFFERS_MAX)
        return false;

    weft_verbs_arrival *arrival = enqueue(verbs, connection, notice->head);
    if (!arrival)
        return false;
    *long_at(connection, connection->taken++) = arrival;
    arrival->source = notice->place;
    arrival->stage = borrow_target(verbs, connection, arrival);
    return true;
}

bool weft_verbs_on_written(weft_verbs_connection *connection, const weft_verbs_notice *notice)
{
    uint32_t ahead = weft_verbs_beyond(notice->number, connection->delivered);
    weft_verbs_arrival *arrival = *long_at(connection, connection->delivered + ahead);

    if (ahead >= connection->taken - connection->delivered || arrival->stage != WEFT_VERBS_INVITED)
        return false;
    arrival->stage = WEFT_VERBS_STORED;
    return true;
}

/* False if it is still on its way. */
static bool deliver_long(weft_verbs_device *verbs, weft_verbs_connection *connection,
                         weft_verbs_arrival *arrival)
{
    const weft_device_hooks *hooks = &verbs->device.config.hooks;

    if (arrival->stage == WEFT_VERBS_STORED) {
        repay(verbs, arrival, true);
    } else if (arrival->stage == WEFT_VERBS_DECLINED) {
        connection->declined = true;
    } else if (arrival->stage != WEFT_VERBS_UNWANTED) {
        return false;
    } else if (hooks->placed) {
        hooks->placed(hooks->context, &verbs->device, bytes_of(arrival), arrival->source.length);
    }
    verbs->packets += arrival->stage != WEFT_VERBS_DECLINED;
    connection->delivered++;
    weft_verbs_make_due(verbs, connection);
    return true;
}

void weft_verbs_deliver(weft_verbs_device *verbs, weft_verbs_connection *connection)
{
    weft_verbs_arrival *arrival;

    while (connection->state != WEFT_VERBS_DRAINING &&
           (arrival = WEFT_LIST_FIRST(&connection->arrivals, weft_verbs_arrival, link))) {
        if (arrival->stage == WEFT_VERBS_SHORT) {
            connection->waiting--;
            sink(verbs, connection, bytes_of(arrival));
        } else if (!deliver_long(verbs, connection, arrival)) {
            return;
        }
        discard(verbs, arrival);
    }
}

static bool add_read(weft_verbs_chain *chain, weft_verbs_arrival *arrival)
{
    if (!weft_verbs_chain_has_room(chain, 1))
        return false;
    weft_verbs_work *work = weft_verbs_add_rdma(chain, IBV_WR_RDMA_READ, arrival->loan.memory,
                                                arrival->registration, &arrival->source);
    work->reading = arrival;
    arrival->stage = WEFT_VERBS_READING;
    chain->verbs->device.config.counters->rdma_reads++;
    return true;
}

static bool add_invitation(weft_verbs_chain *chain, weft_verbs_arrival *arrival, uint32_t number)
{
    weft_verbs_place target = {.address = (uintptr_t)arrival->loan.memory,
                               .key = weft_verbs_mr_of(arrival->registration)->rkey,
                               .length = arrival->source.length};

    if (!weft_verbs_add_place(chain, WEFT_VERBS_INVITE, number, &target, (weft_slice){0}))
        return false;
    arrival->stage = WEFT_VERBS_INVITED;
    return true;
}

bool weft_verbs_add_replies(weft_verbs_chain *chain)
{
    weft_verbs_connection *connection = chain->connection;

    if (connection->told != connection->delivered) {
        weft_verbs_kind kind = connection->declined ? WEFT_VERBS_DECLINE : WEFT_VERBS_RELEASE;
        if (!weft_verbs_add_notice(chain, kind, connection->delivered))
            return false;
        connection->told = connection->delivered;
        connection->declined = false;
    }
    for (uint32_t number = connection->delivered; number != connection->taken; number++) {
        weft_verbs_arrival *arrival = *long_at(connection, number);
        if ((arrival->stage == WEFT_VERBS_TO_READ && !add_read(chain, arrival)) ||
            (arrival->stage == WEFT_VERBS_TO_INVITE && !add_invitation(chain, arrival, number)))
            return false;
    }
    return true;
}

void weft_verbs_drop_arrivals(weft_verbs_device *verbs, weft_verbs_connection *connection,
                              bool tell)
{
    for (weft_link *link; (link = weft_list_pop(&connection->arrivals));) {
        weft_verbs_arrival *arrival = WEFT_CONTAINER(link, weft_verbs_arrival, link);
        if (arrival->registration && tell)
            repay(verbs, arrival, false);
        else if (arrival->registration)
            weft_rcache_release(arrival->registration);
        discard(verbs, arrival);
    }
}
