/* receive.c: what an arriving packet does. Every frame is harmless a second time, so packets are
 * never checked for being duplicates; their data is. */
#include "common/engine/notes.h"
#include "common/engine/paths.h"
#include "common/engine/peer.h"
#include "common/engine/recovery.h"
#include "common/engine/rma/stash.h"
#include "common/engine/state.h"

/* More than the gets and puts that either end may have outstanding can fill. */
#define CONTROL_WINDOW WEFT_MIB

static weft_path *route(const weft_engine *engine, unsigned device_id, const weft_header *header,
                        weft_peer **peer)
{
    uint32_t index = header->route >> 8 & WEFT_PEERS_MAX;

    if (index >= engine->directory.count ||
        (header->route >> WEFT_WIRE_FLOW_SHIFT && !engine->config.devices[device_id].has_flows))
        return NULL;
    *peer = engine->directory.peers[index];
    weft_path *path = weft_paths_with_id(*peer, header->route & 0xff, 0);
    if (!path || path->device_id != device_id || path->route == WEFT_WIRE_UNROUTED)
        return NULL;
    /* Damage may have cleared the flag that asks for the check. */
    return path->checked && !(header->flags & WEFT_WIRE_CHECKED) ? NULL : path;
}

/* False if the record is malformed. */
static bool run_record(weft_engine *engine, weft_activity *activity, const weft_message *message)
{
    weft_record record;

    if (!weft_record_decode(message->tag, message->data, message->length, &record))
        return false;
    switch (record.type) {
    case WEFT_RECORD_READ:
        weft_sources_add(engine, activity, &record);
        break;
    case WEFT_RECORD_WRITE:
    case WEFT_RECORD_WRITE_INLINE:
        weft_puts_serve(engine, activity, &record);
        break;
    case WEFT_RECORD_ATOMIC:
        weft_puts_serve_atomic(engine, activity, &record);
        break;
    case WEFT_RECORD_READ_INLINE:
        weft_puts_serve_read(engine, activity, &record);
        break;
    case WEFT_RECORD_OFFER:
        return false; /* it belongs among the messages */
    case WEFT_RECORD_WITHDRAWN:
        weft_stash_on_withdrawn(engine, activity, record.id);
        break;
    case WEFT_RECORD_DECLINED:
        weft_offers_on_declined(activity->peer);
        break;
    case WEFT_RECORD_DONE:
    case WEFT_RECORD_DATA:
    case WEFT_RECORD_RESULT:
        weft_puts_on_answer(engine, activity, &record);
        break;
    case WEFT_RECORD_CREDIT:
        weft_credit_on_return(engine, activity, record.value);
        break;
    case WEFT_RECORD_REFUSED:
        if (!weft_puts_on_answer(engine, activity, &record))
            weft_gets_on_refusal(engine, activity, record.id);
        break;
    }
    return true;
}

static weft_status run_records(weft_engine *engine, weft_activity *activity, weft_link *records,
                               weft_status status)
{
    weft_link *link;

    while ((link = weft_list_pop(records))) {
        weft_message *record = WEFT_CONTAINER(link, weft_message, link);
        if (status == WEFT_OK && !run_record(engine, activity, record))
            status = WEFT_ERR_PROTOCOL;
        weft_message_free(record, &engine->pool);
    }
    return status;
}

/* Takes the offers out of the messages that follow `last`. */
static weft_status run_offers(weft_engine *engine, weft_activity *activity, const weft_link *last,
                              weft_status status)
{
    for (weft_link *at = last->next, *next; at != &engine->messages; at = next) {
        weft_message *message = WEFT_CONTAINER(at, weft_message, link);
        weft_record offer;
        next = at->next;
        if (message->tag != WEFT_TAG_OFFER)
            continue;
        if (status == WEFT_OK &&
            !(weft_record_decode(WEFT_RECORD_OFFER, message->data, message->length, &offer) &&
              weft_stash_on_offer(engine, activity, &offer)))
            status = WEFT_ERR_PROTOCOL;
        weft_list_remove(at);
        weft_message_free(message, &engine->pool);
    }
    return status;
}

/* False if the bytes lie beyond all that the peer may send. */
static bool take_stream(weft_engine *engine, weft_activity *activity, const weft_frames *frames)
{
    bool control = frames->content == WEFT_CONTENT_CONTROL;
    weft_inbox *inbox = &activity->inboxes[frames->content];
    uint64_t offset = weft_wire_expand(frames->offset, WEFT_WIRE_OFFSET_BITS, inbox->received);
    uint64_t bound = control ? inbox->received + CONTROL_WINDOW
                             : activity->credit.consumed +
                                   engine->config.credit_window * WEFT_CREDIT_WIDEST +
                                   WEFT_WIRE_PREFIX + WEFT_MESSAGE_MAX;
    uint64_t before = weft_inbox_total(inbox);
    const weft_link *last = engine->messages.previous;
    weft_link records;

    if (offset + frames->payload.length > bound)
        return false;
    weft_list_init(&records);
    weft_status status = weft_inbox_add(inbox, &engine->pool, offset, frames->payload,
                                        control ? &records : &engine->messages);
    engine->counters.duplicates += weft_inbox_total(inbox) == before;
    status = control ? run_records(engine, activity, &records, status)
                     : run_offers(engine, activity, last, status);
    if (status != WEFT_OK)
        weft_peer_fail(engine, activity->peer, status);
    return true;
}

static bool take_content(weft_engine *engine, weft_activity *activity, const weft_frames *frames)
{
    if (frames->content == WEFT_CONTENT_NONE || activity->peer->state == WEFT_PEER_CLOSED)
        return true;
    if (frames->content != WEFT_CONTENT_DATA)
        return take_stream(engine, activity, frames);
    weft_stash_anticipate(engine, activity, frames->chunk);
    if (!weft_gets_on_data(engine, activity, frames->chunk, frames->offset, frames->payload))
        engine->counters.duplicates++;
    return true;
}

static void note_number(weft_engine *engine, weft_activity *activity, weft_path *path,
                        const weft_frames *frames, weft_time now)
{
    const weft_header *header = &frames->header;
    weft_acks *acks = &path->traffic->acks;

    weft_acks_note(acks, &engine->pool, header->number, frames->payload.length,
                   header->flags & WEFT_WIRE_URGENT, now);
    if (acks->due <= now)
        weft_make_ready(engine, activity);
    else
        weft_schedule(engine, activity, acks->due);
}

/* A ping is answered the way that it came. Address translation may have changed that way. A flow's
 * own port takes no replies. */
static void note_ping(weft_path *path, const weft_address *from)
{
    path->traffic->echo_due = true;
    if (from && !weft_path_flow(path))
        path->address = *from;
}

static bool take_routed(weft_engine *engine, unsigned device_id, const weft_address *from,
                        const weft_frames *frames, size_t length, weft_time now)
{
    weft_peer *peer = NULL;
    weft_path *path = route(engine, device_id, &frames->header, &peer);
    weft_activity *activity = path ? weft_peer_wake(engine, peer, now) : NULL;

    if (!activity || !weft_paths_wake(engine, peer, path))
        return false;
    if (path->state == WEFT_PATH_PROBING)
        weft_hello_validate(engine, activity, path);
    uint8_t flow = (uint8_t)(frames->header.route >> WEFT_WIRE_FLOW_SHIFT);
    if (flow && !(path = weft_flows_on_packet(engine, activity, path, flow,
                                              frames->content != WEFT_CONTENT_NONE, now)))
        return false;
    path->bytes_received += length;
    for (unsigned i = 0; i < frames->ack_count; i++)
        weft_recovery_on_ack(engine, activity, path, &frames->acks[i], now);
    if (frames->has_credit)
        weft_credit_on_grant(engine, activity,
                             weft_wire_expand(frames->credit, WEFT_WIRE_OFFSET_BITS, peer->limit));
    if (!take_content(engine, activity, frames))
        return false;
    if (frames->has_close)
        weft_peer_close(engine, peer, WEFT_OK);
    if (!(frames->header.flags & WEFT_WIRE_NUMBERED))
        return true;
    if (frames->header.flags & WEFT_WIRE_URGENT && frames->content == WEFT_CONTENT_NONE)
        note_ping(path, from);
    note_number(engine, activity, path, frames, now);
    return true;
}

static bool is_ours(const weft_engine *engine, unsigned device_id, const weft_frames *frames)
{
    return frames->header.token == engine->tokens[device_id];
}

static void count_packet(weft_engine *engine, bool accepted)
{
    if (accepted)
        engine->counters.packets_received++;
    else
        engine->counters.rejected++;
}

WEFT_FAST_PATH void weft_engine_receive(weft_engine *engine, unsigned device_id,
                                        const weft_address *from, const uint8_t *packet,
                                        size_t length, weft_time now)
{
    weft_frames frames;

    if (!weft_wire_intact(packet, length)) {
        /* A stranger's junk is no evidence against the network. */
        if (weft_wire_peek_token(packet) == engine->tokens[device_id])
            engine->counters.damaged++;
        else
            engine->counters.rejected++;
        return;
    }
    bool accepted =
        weft_wire_decode(packet, length, &frames) && is_ours(engine, device_id, &frames);
    if (accepted && frames.has_hello)
        accepted = weft_hello_receive(engine, device_id, from, &frames, now);
    else if (accepted && frames.has_note)
        accepted = weft_notes_receive(engine, device_id, from, &frames);
    else if (accepted)
        accepted = take_routed(engine, device_id, from, &frames, length, now);
    count_packet(engine, accepted);
}

static bool decode_long(const weft_engine *engine, unsigned device_id, weft_slice head,
                        size_t body_length, weft_frames *frames)
{
    return weft_wire_intact(head.data, head.length) &&
           weft_wire_decode_head(head, body_length, frames) && is_ours(engine, device_id, frames);
}

/* The path of a long packet. One that is pushed may find its peer idle. */
static weft_path *route_long(weft_engine *engine, unsigned device_id, weft_slice head,
                             size_t body_length, weft_frames *frames, weft_activity **activity)
{
    weft_peer *peer = NULL;
    weft_path *path = decode_long(engine, device_id, head, body_length, frames)
                          ? route(engine, device_id, &frames->header, &peer)
                          : NULL;

    if (path && !peer->activity && frames->chunk & WEFT_OFFER_BIT)
        weft_peer_wake(engine, peer, engine->advanced_at);
    *activity = path ? peer->activity : NULL;
    if (!*activity)
        return NULL;
    weft_stash_anticipate(engine, *activity, frames->chunk);
    return path;
}

uint8_t *weft_engine_locate(weft_engine *engine, unsigned device_id, weft_slice head,
                            size_t body_length)
{
    weft_frames frames;
    weft_activity *activity;

    if (!route_long(engine, device_id, head, body_length, &frames, &activity))
        return NULL;
    return weft_gets_locate(engine, activity, &frames);
}

bool weft_engine_borrow(weft_engine *engine, unsigned device_id, weft_slice head,
                        size_t body_length, weft_loan *loan)
{
    weft_frames frames;
    weft_activity *activity;
    weft_path *path = route_long(engine, device_id, head, body_length, &frames, &activity);

    return path && !(frames.header.flags & WEFT_WIRE_CHECKED) &&
           weft_gets_lend(engine, activity, path, &frames, loan);
}

void weft_engine_repay(weft_engine *engine, unsigned device_id, weft_loan *loan, weft_slice head,
                       size_t body_length, bool arrived, weft_time now)
{
    weft_frames frames;
    weft_activity *activity;

    weft_list_remove(&loan->link);
    if (arrived)
        weft_engine_receive_placed(engine, device_id, head, body_length, now);
    if (route_long(engine, device_id, head, body_length, &frames, &activity))
        weft_gets_on_repaid(engine, activity, frames.chunk);
}

/* Whether a long packet's body may count as arrived. If not, the packet is lost. */
static bool body_is_sound(weft_engine *engine, unsigned device_id, const weft_frames *frames)
{
    weft_peer *peer = NULL;

    if (!(frames->header.flags & WEFT_WIRE_CHECKED) ||
        !route(engine, device_id, &frames->header, &peer) || !peer->activity)
        return true;
    return weft_gets_verify(engine, peer->activity, frames);
}

void weft_engine_receive_placed(weft_engine *engine, unsigned device_id, weft_slice head,
                                size_t body_length, weft_time now)
{
    weft_frames frames;

    if (!weft_wire_intact(head.data, head.length))
        engine->counters.damaged++;
    else if (!decode_long(engine, device_id, head, body_length, &frames))
        count_packet(engine, false);
    else if (body_is_sound(engine, device_id, &frames))
        count_packet(engine,
                     take_routed(engine, device_id, NULL, &frames, head.length + body_length, now));
}
