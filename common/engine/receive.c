/* receive.c: what an arriving packet does. Every frame is harmless a second time, so packets are
 * never checked for being duplicates; their data is. */
#include "common/engine/internal.h"

/* More than the gets and puts that either end may have outstanding can fill. */
#define CONTROL_WINDOW WEFT_MIB

static weft_path *route(const weft_engine *engine, unsigned carrier, const weft_header *header,
                        weft_peer **peer)
{
    uint32_t index = header->route >> 8;

    if (index >= engine->directory.count)
        return NULL;
    *peer = engine->directory.peers[index];
    weft_path *path = weft_path_with_id(*peer, header->route & 0xff);
    if (!path || path->carrier != carrier || path->route == WEFT_WIRE_UNROUTED)
        return NULL;
    /* Damage may have cleared the flag that asks for the check. */
    return (*peer)->checked && !(header->flags & WEFT_WIRE_CHECKED) ? NULL : path;
}

static weft_status run_records(weft_engine *engine, weft_activity *activity, weft_link *records,
                               weft_status status)
{
    weft_link *link;

    while ((link = weft_list_pop(records))) {
        weft_message *record = WEFT_CONTAINER(link, weft_message, link);
        if (status == WEFT_OK && !weft_control_receive(engine, activity, record))
            status = WEFT_ERR_PROTOCOL;
        weft_message_free(record, &engine->pool);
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
                             : activity->peer->granted + WEFT_WIRE_PREFIX + WEFT_MESSAGE_MAX;
    uint64_t before = weft_inbox_total(inbox);
    weft_link records;

    if (offset + frames->payload.length > bound)
        return false;
    weft_list_init(&records);
    weft_status status = weft_inbox_add(inbox, &engine->pool, offset, frames->payload,
                                        control ? &records : &engine->messages);
    engine->counters.duplicates += weft_inbox_total(inbox) == before;
    engine->gap_seen |= weft_inbox_has_gap(inbox);
    status = run_records(engine, activity, &records, status);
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
    if (!weft_gets_on_data(engine, activity, frames->chunk, frames->offset, frames->payload))
        engine->counters.duplicates++;
    return true;
}

static void note_number(weft_engine *engine, weft_activity *activity, weft_path *path,
                        const weft_header *header, weft_time now)
{
    weft_acks *acks = &path->traffic->acks;

    weft_acks_note(acks, &engine->pool, header->number, header->flags & WEFT_WIRE_URGENT, now);
    if (acks->due <= now)
        weft_make_ready(engine, activity);
    else
        weft_schedule(engine, activity, acks->due);
}

/* A ping is answered the way that it came. Address translation may have changed that way. */
static void note_ping(weft_path *path, const weft_address *from)
{
    path->traffic->echo_due = true;
    if (from)
        path->address = *from;
}

static bool take_routed(weft_engine *engine, unsigned carrier, const weft_address *from,
                        const weft_frames *frames, size_t length, weft_time now)
{
    weft_peer *peer = NULL;
    weft_path *path = route(engine, carrier, &frames->header, &peer);
    weft_activity *activity = path ? weft_peer_wake(engine, peer, now) : NULL;

    if (!activity || !weft_path_wake(engine, peer, path))
        return false;
    if (!path->proven)
        weft_hello_prove(engine, activity, path);
    path->bytes_received += length;
    for (unsigned i = 0; i < frames->ack_count; i++)
        weft_recovery_on_ack(engine, activity, path, &frames->acks[i], now);
    if (frames->has_credit)
        weft_messages_on_credit(
            engine, activity, weft_wire_expand(frames->credit, WEFT_WIRE_OFFSET_BITS, peer->limit));
    if (!take_content(engine, activity, frames))
        return false;
    if (frames->has_close)
        weft_peer_close(engine, peer, WEFT_OK);
    if (!(frames->header.flags & WEFT_WIRE_NUMBERED))
        return true;
    if (frames->header.flags & WEFT_WIRE_URGENT && frames->content == WEFT_CONTENT_NONE)
        note_ping(path, from);
    note_number(engine, activity, path, &frames->header, now);
    return true;
}

static bool is_ours(const weft_engine *engine, const weft_frames *frames)
{
    return frames->header.token == (uint32_t)engine->config.secret;
}

static void count_packet(weft_engine *engine, bool accepted)
{
    if (accepted)
        engine->counters.packets_received++;
    else
        engine->counters.rejected++;
}

WEFT_FAST_PATH void weft_engine_receive(weft_engine *engine, unsigned carrier,
                                        const weft_address *from, const uint8_t *packet,
                                        size_t length, weft_time now)
{
    weft_frames frames;

    if (!weft_wire_intact(packet, length)) {
        engine->counters.damaged++;
        return;
    }
    bool accepted = weft_wire_decode(packet, length, &frames) && is_ours(engine, &frames) &&
                    (frames.has_hello ? weft_hello_receive(engine, carrier, from, &frames, now)
                                      : take_routed(engine, carrier, from, &frames, length, now));
    count_packet(engine, accepted);
}

/* The path of a long packet, if its peer is active. */
static weft_path *route_long(const weft_engine *engine, unsigned carrier, weft_slice head,
                             size_t body_length, weft_frames *frames, weft_activity **activity)
{
    weft_peer *peer = NULL;
    weft_path *path = weft_wire_decode_head(head, body_length, frames) && is_ours(engine, frames)
                          ? route(engine, carrier, &frames->header, &peer)
                          : NULL;

    *activity = path ? peer->activity : NULL;
    return *activity ? path : NULL;
}

uint8_t *weft_engine_locate(weft_engine *engine, unsigned carrier, weft_slice head,
                            size_t body_length)
{
    weft_frames frames;
    weft_activity *activity;

    if (!route_long(engine, carrier, head, body_length, &frames, &activity))
        return NULL;
    return weft_gets_locate(engine, activity, frames.chunk, frames.offset, body_length);
}

bool weft_engine_borrow(weft_engine *engine, unsigned carrier, weft_slice head, size_t body_length,
                        weft_loan *loan)
{
    weft_frames frames;
    weft_activity *activity;
    weft_path *path = route_long(engine, carrier, head, body_length, &frames, &activity);

    return path && weft_gets_lend(engine, activity, path, &frames, loan);
}

void weft_engine_repay(weft_engine *engine, unsigned carrier, weft_loan *loan, weft_slice head,
                       size_t body_length, bool arrived, weft_time now)
{
    weft_frames frames;
    weft_activity *activity;

    weft_list_remove(&loan->link);
    if (arrived)
        weft_engine_receive_placed(engine, carrier, head, body_length, now);
    if (route_long(engine, carrier, head, body_length, &frames, &activity))
        weft_gets_on_repaid(engine, activity, frames.chunk);
}

void weft_engine_receive_placed(weft_engine *engine, unsigned carrier, weft_slice head,
                                size_t body_length, weft_time now)
{
    weft_frames frames;

    count_packet(engine,
                 weft_wire_decode_head(head, body_length, &frames) && is_ours(engine, &frames) &&
                     take_routed(engine, carrier, NULL, &frames, head.length + body_length, now));
}
