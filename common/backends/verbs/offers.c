/* offers.c: sending packets. A short one is sent. A long one is offered: the peer reads its body,
 * or invites us to write it, and then releases it. */
#include "common/backends/verbs/internal.h"

#define COPY_FOR     WEFT_S  /* after the peer could not pin its side */
#define COPY_BRIEFLY WEFT_MS /* after we could not */

static weft_verbs_offer *offer_at(weft_verbs_connection *connection, uint32_t count)
{
    return &connection->offers[count % WEFT_VERBS_OFFERS_MAX];
}

static bool may_offer(const weft_verbs_connection *connection)
{
    return connection->offered - connection->released < WEFT_VERBS_OFFERS_MAX;
}

static bool may_send_short(weft_verbs_connection *connection)
{
    return connection->offered == connection->released ||
           connection->shorts - offer_at(connection, connection->released)->shorts_before <
               WEFT_VERBS_BEHIND_MAX;
}

void weft_verbs_unstage(weft_verbs_device *verbs)
{
    if (verbs->staged)
        weft_rcache_release(verbs->staged);
    verbs->staged = NULL;
}

bool weft_verbs_pin(weft_device *device, const weft_address *to, weft_slice whole, weft_slice piece)
{
    weft_verbs_device *verbs = (weft_verbs_device *)device;
    weft_verbs_connection *connection = weft_verbs_find(&verbs->table, to);

    weft_verbs_unstage(verbs);
    if (connection && connection->copy_until && weft_clock_now() < connection->copy_until)
        return false;
    /* The packet will be refused, and offered again: to pin it each time would be dear. */
    if (!connection || connection->state != WEFT_VERBS_OPEN || !may_offer(connection))
        return true;
    verbs->staged = weft_rcache_acquire(&verbs->domain, whole, piece, false);
    if (!verbs->staged)
        connection->copy_until = weft_clock_now() + COPY_BRIEFLY;
    return verbs->staged != NULL;
}

static bool is_staged(const weft_verbs_device *verbs, const weft_packet *packet)
{
    uintptr_t start = (uintptr_t)packet->body;

    return verbs->staged && start >= verbs->staged->start &&
           start + packet->body_length <= verbs->staged->end;
}

static bool add_offer(weft_verbs_chain *chain, const weft_packet *packet)
{
    weft_verbs_device *verbs = chain->verbs;
    weft_verbs_connection *connection = chain->connection;

    if (!may_offer(connection) || !is_staged(verbs, packet))
        return false;
    weft_verbs_place source = {.address = (uintptr_t)packet->body,
                               .key = weft_verbs_mr_of(verbs->staged)->rkey,
                               .length = packet->body_length};
    if (!weft_verbs_add_place(chain, WEFT_VERBS_OFFER, connection->offered, &source,
                              (weft_slice){packet->head, packet->head_length}))
        return false;
    *offer_at(connection, connection->offered++) =
        (weft_verbs_offer){.body = packet->body,
                           .length = packet->body_length,
                           .shorts_before = connection->shorts,
                           .registration = verbs->staged};
    verbs->staged = NULL;
    verbs->device.config.counters->pinned_bytes += packet->body_length;
    return true;
}

static bool add_short(weft_verbs_chain *chain, const weft_packet *packet)
{
    if (!may_send_short(chain->connection) || !weft_verbs_add_packet(chain, packet))
        return false;
    chain->connection->shorts++;
    return true;
}

static bool fits(const weft_verbs_device *verbs, const weft_verbs_connection *connection,
                 const weft_packet *packet)
{
    if (!packet->is_long)
        return weft_packet_length(packet) <=
               weft_min(verbs->plan.max_packet, connection->max_packet);
    return packet->head_length <= WEFT_VERBS_HEAD_MAX && packet->body_length > 0 &&
           packet->body_length <= verbs->device.attr.max_long;
}

size_t weft_verbs_write(weft_verbs_device *verbs, weft_verbs_connection *connection,
                        const weft_packet *packets, size_t count)
{
    weft_verbs_chain chain;
    size_t taken = 0;

    weft_verbs_chain_begin(&chain, verbs, connection);
    for (; taken < count; taken++) {
        const weft_packet *packet = &packets[taken];
        if (!fits(verbs, connection, packet))
            verbs->device.last_error = EMSGSIZE;
        else if (!(packet->is_long ? add_offer(&chain, packet) : add_short(&chain, packet)))
            break;
    }
    connection->used = true;
    weft_verbs_chain_post(&chain);
    return taken;
}

bool weft_verbs_on_invite(weft_verbs_connection *connection, const weft_verbs_notice *notice)
{
    uint32_t ahead = weft_verbs_beyond(notice->number, connection->released);
    weft_verbs_offer *offer = offer_at(connection, connection->released + ahead);

    if (ahead >= connection->offered - connection->released || offer->target.length > 0 ||
        notice->place.length != offer->length)
        return false;
    offer->target = notice->place;
    return true;
}

/* The peer may have the data and release it while our adapter, whose acknowledgement was lost, has
 * yet to write it again. So it is the request that holds the registration. */
bool weft_verbs_add_writes(weft_verbs_chain *chain)
{
    weft_verbs_connection *connection = chain->connection;

    for (uint32_t number = connection->released; number != connection->offered; number++) {
        weft_verbs_offer *offer = offer_at(connection, number);
        if (offer->target.length == 0 || !offer->registration)
            continue;
        if (!weft_verbs_chain_has_room(chain, 2))
            return false;
        weft_verbs_work *work = weft_verbs_add_rdma(chain, IBV_WR_RDMA_WRITE, offer->body,
                                                    offer->registration, &offer->target);
        work->registration = offer->registration;
        offer->registration = NULL;
        weft_verbs_add_notice(chain, WEFT_VERBS_WRITTEN, number);
        chain->verbs->device.config.counters->rdma_writes++;
    }
    return true;
}

void weft_verbs_release_offers(weft_verbs_connection *connection, uint32_t end)
{
    for (; connection->released != end; connection->released++) {
        weft_registration *registration = offer_at(connection, connection->released)->registration;
        if (registration)
            weft_rcache_release(registration);
    }
}

bool weft_verbs_on_release(weft_verbs_device *verbs, weft_verbs_connection *connection,
                           const weft_verbs_notice *notice)
{
    uint32_t count = weft_verbs_beyond(notice->number, connection->released);

    if (count > connection->offered - connection->released)
        return false;
    weft_verbs_release_offers(connection, connection->released + count);
    if (notice->kind == WEFT_VERBS_DECLINE) {
        connection->copy_until = weft_clock_now() + COPY_FOR;
        weft_device_report(&verbs->device, &connection->peer,
                           (weft_event){.kind = WEFT_EVENT_RESET});
    }
    return true;
}
