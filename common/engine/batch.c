#include "common/engine/batch.h"

#include "common/engine/paths.h"
#include "common/engine/retransmit.h"
#include "common/engine/state.h"

/* A backend that had no room is tried again after half as long as it has been full. */
#define RETRY_MIN (40 * WEFT_US)
#define RETRY_MAX WEFT_MS

/* From here on a ping repeats the number of the last, so that an outage costs no memory. */
#define FRESH_PINGS 24

/* A striped packet this long, or one that fills its piece, is acknowledged at once even by a
 * lossless path, which is timed by it. */
#define WORTH_TIMING (16 * WEFT_KIB)

static void start(weft_batch *batch, weft_engine *engine, weft_activity *activity, weft_time now)
{
    batch->engine = engine;
    batch->activity = activity;
    batch->now = now;
    batch->count = batch->numbered = batch->ack_count = batch->piggyback_length = 0;
    batch->has_credit = activity->credit.due;
}

/* Piggybacked frames are gathered before the path is known, and so before the length of the header
 * is. */
static uint8_t *piggyback_of(weft_batch *batch)
{
    return batch->heads + weft_wire_header_size(true);
}

static void take_path(weft_batch *batch, weft_path *path, uint64_t piece)
{
    batch->path = path;
    batch->free = piggyback_of(batch) - weft_wire_header_size(batch->path->checked);
    batch->left = piece;
    batch->is_striped = piece != UINT64_MAX;
    batch->role = 0;
    batch->max_long = 0;
    batch->must_copy = false;
}

static void add_ack(weft_batch *batch, const weft_path *path)
{
    uint8_t *frames = piggyback_of(batch);
    uint8_t flow = path->traffic->flow.number;
    size_t used = batch->piggyback_length + (flow ? WEFT_WIRE_FLOW : 0);
    size_t most = WEFT_BATCH_PIGGYBACK_MAX - WEFT_WIRE_CREDIT;
    weft_acks *acks = &path->traffic->acks;

    if (batch->ack_count == WEFT_WIRE_ACKS_MAX || used + WEFT_WIRE_ACK_MIN > most)
        return;
    if (flow)
        weft_wire_put_flow(frames + batch->piggyback_length, flow);
    uint8_t *end =
        weft_acks_write(acks, frames + used, most - used, (uint8_t)path->route, batch->now);
    batch->piggyback_length = (size_t)(end - frames);
    batch->acks[batch->ack_count++] = acks;
}

static bool owes_ack(const weft_path *path)
{
    return path->traffic && weft_acks_pending(&path->traffic->acks);
}

void weft_batch_begin(weft_batch *batch, weft_engine *engine, weft_activity *activity,
                      weft_time now)
{
    start(batch, engine, activity, now);
    WEFT_EACH_PATH (path, activity->peer)
        if (owes_ack(path) && weft_acks_worth_piggybacking(&path->traffic->acks, now))
            add_ack(batch, path);
}

void weft_batch_begin_bare(weft_batch *batch, weft_engine *engine, weft_activity *activity,
                           weft_path *own, bool all, weft_time now)
{
    start(batch, engine, activity, now);
    batch->has_credit &= all;
    if (own && (owes_ack(own) || (own->traffic->echo_due && own->traffic->acks.numbers.count > 0)))
        add_ack(batch, own);
    WEFT_EACH_PATH (path, activity->peer)
        if (all && path != own && owes_ack(path))
            add_ack(batch, path);
}

size_t weft_batch_room(const weft_batch *batch, const weft_path *path, weft_content content)
{
    size_t head = weft_wire_header_size(path->checked) + weft_wire_content_size(content);

    if (batch->count == 0)
        head += batch->piggyback_length + (batch->has_credit ? WEFT_WIRE_CREDIT : 0);
    return path->mtu.current - head;
}

void weft_batch_aim(weft_batch *batch, weft_path *path, uint64_t piece)
{
    const weft_device_attr *attr = &batch->engine->config.devices[path->device_id];
    size_t run = weft_clamp(attr->run_bytes / path->mtu.current, 1, attr->run_count);

    take_path(batch, path, piece);
    /* Two runs, so that a message a little longer than one still takes a single call. */
    batch->limit = weft_min(2 * run, WEFT_BATCH_MAX);
}

bool weft_batch_open(const weft_batch *batch)
{
    weft_traffic *traffic = batch->path->traffic;

    return batch->count < batch->limit && batch->left > 0 && weft_traffic_has_room(traffic) &&
           weft_flight_reserve(&traffic->flight, &batch->engine->pool, 1);
}

/* Returns where the next packet's own frames go. */
static uint8_t *after_piggyback(weft_batch *batch)
{
    uint8_t *out = batch->free + weft_wire_header_size(batch->path->checked);

    if (batch->count > 0)
        return out;
    out += batch->piggyback_length;
    if (batch->has_credit)
        out = weft_wire_put_credit(out, weft_credit_grant(batch->engine, batch->activity));
    return out;
}

static bool exceeds_envelope(const weft_batch *batch, const uint8_t *end, weft_slice payload)
{
    return (size_t)(end - batch->free) + payload.length > batch->path->mtu.allowed;
}

static void finish_packet(weft_batch *batch, uint8_t *end, weft_slice payload, uint8_t flags,
                          uint64_t number)
{
    weft_header header = {.token = batch->path->traffic->token,
                          .route = batch->path->route,
                          .number = (uint32_t)number,
                          .flags = flags | (batch->path->checked ? WEFT_WIRE_CHECKED : 0)};
    size_t head_length = (size_t)(end - batch->free);

    weft_wire_put_header(batch->free, &header);
    batch->packets[batch->count++] =
        (weft_packet){.head = batch->free,
                      .head_length = (uint32_t)head_length,
                      .body = payload.data,
                      .body_length = (uint32_t)payload.length,
                      .flow = batch->path->traffic->flow.number,
                      .is_long = exceeds_envelope(batch, end, payload)};
    batch->free = end;
}

static void finish_numbered(weft_batch *batch, uint8_t *end, weft_slice payload, uint8_t flags,
                            weft_sent *sent)
{
    weft_flight *flight = &batch->path->traffic->flight;

    sent->sent_at = batch->now;
    sent->has_credit = batch->count == 0 && batch->has_credit;
    finish_packet(batch, end, payload, WEFT_WIRE_NUMBERED | flags, flight->next);
    sent->size = (uint16_t)weft_packet_length(&batch->packets[batch->count - 1]);
    weft_flight_push(flight, sent);
    batch->numbered++;
}

/* The sender knows when it needs acknowledgements: each quarter of a window that it is using. A
 * ping-pong needs only those that are piggybacked on its replies. */
static bool wants_ack(weft_traffic *traffic)
{
    uint32_t in_flight = traffic->flight.count + 1;
    uint32_t window = traffic->congestion.cwnd;

    traffic->unasked = (uint32_t)weft_min(traffic->unasked + 1, in_flight);
    if (!weft_congestion_busy(&traffic->congestion, in_flight) || traffic->unasked < window / 4)
        return false;
    traffic->unasked = 0;
    return true;
}

/* A body is summed where it lies, and read again by the kernel. A window may be written between the
 * two, which would look like damage. So its short packets are sent from a copy, and its long ones,
 * which are worth pinning, say that they are live. Whatever is sent again goes short and copied:
 * that arrives however busy the memory is, and is verified before it is stored. */
static size_t payload_limit(weft_batch *batch, weft_content content, const weft_source *source)
{
    bool resent = batch->path->checked && source && source->resent;

    batch->must_copy |= resent || (batch->path->checked && source && source->is_live);
    return batch->max_long && !resent ? weft_min(batch->max_long, batch->left)
                                      : weft_batch_room(batch, batch->path, content);
}

static size_t add_packet(weft_batch *batch, weft_content content, weft_source *source,
                         uint64_t offset, weft_slice payload)
{
    weft_traffic *traffic = batch->path->traffic;

    payload.length = weft_min(payload.length, payload_limit(batch, content, source));
    uint8_t *end =
        weft_wire_put_content(after_piggyback(batch), content, source ? source->id : 0, offset);
    weft_sent sent = {.content = (uint8_t)content,
                      .source = source,
                      .offset = offset,
                      .length = (uint32_t)payload.length,
                      .is_striped = batch->is_striped,
                      .role = batch->role};
    bool timed = batch->is_striped && traffic->lossless &&
                 payload.length >= weft_min(WORTH_TIMING, batch->left);
    uint8_t flags = wants_ack(traffic) || timed ? WEFT_WIRE_URGENT : 0;

    if (source && batch->path->checked && exceeds_envelope(batch, end, payload)) {
        end += WEFT_WIRE_CHECKSUM;
        flags |= source->is_live ? WEFT_WIRE_LIVE : 0;
    }
    finish_numbered(batch, end, payload, flags, &sent);
    batch->left -= weft_min(batch->left, payload.length);
    /* Nothing tells the user that this memory is free until the receiver has all of the get.
     * Whatever the kernel still reads of it after that is a duplicate, which the receiver drops. */
    weft_packet *packet = &batch->packets[batch->count - 1];
    packet->pin =
        source && packet->is_long &&
        source->whole >= batch->engine->config.devices[batch->path->device_id].pin_threshold;
    return payload.length;
}

/* Adds as many packets like the latest as the batch and `left` bytes allow. This is the loop that
 * bulk data spends its time in, so it patches copies and decides nothing. */
static size_t repeat_packet(weft_batch *batch, size_t left)
{
    weft_traffic *traffic = batch->path->traffic;
    weft_flight *flight = &traffic->flight;
    weft_packet packet = batch->packets[batch->count - 1];
    weft_sent sent = *weft_flight_at(flight, flight->next - 1);
    uint32_t window = traffic->congestion.cwnd;
    size_t count =
        weft_min(weft_min(weft_min(left, batch->left) / sent.length, batch->limit - batch->count),
                 window - weft_min(window, flight->count));
    size_t frame_at = weft_wire_header_size(batch->path->checked);
    uint8_t model[WEFT_BATCH_HEAD_MAX];

    if (count == 0 || !weft_flight_reserve(flight, &batch->engine->pool, count))
        return 0;
    memcpy(model, packet.head, sizeof model);
    for (size_t i = 0; i < count; i++) {
        uint8_t *head = batch->free + i * packet.head_length;
        sent.offset += sent.length;
        memcpy(head, model, sizeof model);
        weft_wire_patch(head, head + frame_at, sent.content, flight->next, sent.offset,
                        wants_ack(traffic));
        packet.head = head;
        packet.body += sent.length;
        batch->packets[batch->count + i] = packet;
        weft_flight_push(flight, &sent);
    }
    batch->free += count * packet.head_length;
    batch->count += count;
    batch->numbered += count;
    batch->left -= count * sent.length;
    return count * sent.length;
}

size_t weft_batch_add(weft_batch *batch, weft_content content, weft_source *source, uint64_t offset,
                      weft_slice payload)
{
    size_t before = batch->count;
    size_t done = 0;

    do {
        done +=
            add_packet(batch, content, source, offset + done,
                       (weft_slice){(const uint8_t *)payload.data + done, payload.length - done});
        /* The first packet has piggybacked frames. */
        if (batch->count > 1 && done < payload.length)
            done += repeat_packet(batch, payload.length - done);
    } while (done < payload.length && weft_batch_open(batch));
    if (batch->is_striped)
        batch->path->traffic->lane.striped += done;
    if (source)
        source->in_flight += (uint32_t)(batch->count - before);
    return done;
}

bool weft_batch_add_only(weft_batch *batch, weft_path *path, uint64_t offset, weft_slice payload)
{
    if (payload.length > weft_batch_room(batch, path, WEFT_CONTENT_MESSAGES) ||
        !weft_flight_reserve(&path->traffic->flight, &batch->engine->pool, 1))
        return false;
    take_path(batch, path, UINT64_MAX);
    add_packet(batch, WEFT_CONTENT_MESSAGES, NULL, offset, payload);
    return true;
}

/* The record of the latest packet, if it is a mere ping that may be sent again as it is. */
static weft_sent *repeatable_ping(weft_traffic *traffic)
{
    if (traffic->liveness.pto_count <= FRESH_PINGS || weft_flight_empty(&traffic->flight))
        return NULL;

    weft_sent *last = weft_flight_at(&traffic->flight, traffic->flight.next - 1);
    bool mere = last->content == WEFT_CONTENT_NONE && !last->has_credit && !last->has_close &&
                !last->is_probe;
    return mere && !last->settled ? last : NULL;
}

void weft_batch_add_bare(weft_batch *batch, bool ping, bool close)
{
    weft_traffic *traffic = batch->path->traffic;
    weft_sent *repeated = ping && !close && !batch->has_credit ? repeatable_ping(traffic) : NULL;
    weft_slice nothing = {0};

    if (repeated) {
        repeated->sent_at = batch->now;
        finish_packet(batch, after_piggyback(batch), nothing, WEFT_WIRE_NUMBERED | WEFT_WIRE_URGENT,
                      traffic->flight.next - 1);
    } else if (!ping && !close && !batch->has_credit) {
        batch->engine->counters.lone_acks++;
        finish_packet(batch, after_piggyback(batch), nothing, 0, 0);
    } else if (weft_flight_reserve(&traffic->flight, &batch->engine->pool, 1)) {
        uint8_t *end = close ? weft_wire_put_close(after_piggyback(batch)) : after_piggyback(batch);
        finish_numbered(batch, end, nothing, ping || close ? WEFT_WIRE_URGENT : 0,
                        &(weft_sent){.content = WEFT_CONTENT_NONE, .has_close = close});
    }
}

static void add_padded(weft_batch *batch, uint16_t size, bool is_probe)
{
    /* Not const, so that it takes no room in the file. */
    static uint8_t zeros[UINT16_MAX];
    uint8_t *end = weft_wire_put_padding(after_piggyback(batch));
    weft_slice padding = {zeros, size - weft_min(size, (size_t)(end - batch->free))};

    if (weft_flight_reserve(&batch->path->traffic->flight, &batch->engine->pool, 1))
        finish_numbered(batch, end, padding, WEFT_WIRE_URGENT,
                        &(weft_sent){.content = WEFT_CONTENT_NONE, .is_probe = is_probe});
}

size_t weft_emit(weft_engine *engine, weft_path *path, const weft_packet *packets, size_t count)
{
    size_t taken = engine->config.emit(engine->config.context, path->device_id, &path->address,
                                       packets, count);
    uint64_t bytes = 0;

    for (size_t i = 0; i < taken; i++)
        bytes += weft_packet_length(&packets[i]);
    path->bytes_sent += bytes;
    engine->counters.packet_bytes += bytes;
    engine->counters.packets_sent += taken;
    engine->counters.send_calls++;
    return taken;
}

static void plan_retry(const weft_batch *batch, weft_time at)
{
    weft_sender *sender = &batch->activity->sender;

    sender->retry_at = sender->retry_at ? weft_min(sender->retry_at, at) : at;
    sender->refusals++;
    batch->path->traffic->refusing = true;
    weft_schedule(batch->engine, batch->activity, at);
}

bool weft_batch_may_begin(weft_batch *batch)
{
    weft_traffic *traffic = batch->path->traffic;

    if (!traffic->lossless)
        weft_congestion_validate(&traffic->congestion, batch->now);
    if (!weft_batch_open(batch))
        return false;
    /* A shorter wait is over before the kernel has sent the batch before. */
    if (batch->now + RETRY_MIN < traffic->congestion.paced_until)
        plan_retry(batch, traffic->congestion.paced_until);
    return !traffic->refusing;
}

static void on_full(const weft_batch *batch)
{
    weft_traffic *traffic = batch->path->traffic;

    if (!traffic->full_since)
        traffic->full_since = batch->now;
    plan_retry(batch, batch->now +
                          weft_clamp((batch->now - traffic->full_since) / 2, RETRY_MIN, RETRY_MAX));
}

static size_t short_bytes(const weft_batch *batch)
{
    size_t total = 0;

    for (size_t i = 0; i < batch->count; i++)
        total += batch->packets[i].is_long ? 0 : batch->packets[i].body_length;
    return total;
}

/* Fills in the checksums. Short bodies first move to `copies`, unless that is NULL. */
static void seal(weft_batch *batch, uint8_t *copies)
{
    for (weft_packet *packet = batch->packets; packet < batch->packets + batch->count; packet++) {
        uint8_t *head = batch->heads + (packet->head - batch->heads);
        if (copies && !packet->is_long) {
            packet->body = memcpy(copies, packet->body, packet->body_length);
            copies += packet->body_length;
        }
        (packet->is_long ? weft_wire_seal_long : weft_wire_seal)(
            head, packet->head_length, (weft_slice){packet->body, packet->body_length});
    }
}

static size_t seal_and_emit(weft_batch *batch)
{
    weft_pool *pool = &batch->engine->pool;
    size_t size = batch->must_copy ? short_bytes(batch) : 0;
    uint8_t *copies = size > 0 ? weft_pool_get(pool, size) : NULL;

    if (batch->path->checked)
        seal(batch, copies);
    size_t taken = weft_emit(batch->engine, batch->path, batch->packets, batch->count);
    if (copies)
        weft_pool_put(pool, copies, size);
    return taken;
}

bool weft_batch_send(weft_batch *batch)
{
    if (batch->count == 0)
        return false;

    weft_engine *engine = batch->engine;
    weft_activity *activity = batch->activity;
    weft_path *path = batch->path;
    weft_traffic *traffic = path->traffic;
    size_t taken = seal_and_emit(batch);

    for (size_t i = taken; i < batch->numbered; i++)
        weft_retransmit_requeue(engine, activity, traffic, weft_flight_unpush(&traffic->flight));
    for (unsigned i = 0; taken > 0 && i < batch->ack_count; i++)
        weft_acks_sent(batch->acks[i], batch->now);
    if (taken > 0)
        traffic->full_since = 0;
    weft_congestion_on_sent(&traffic->congestion, (uint32_t)taken, batch->now);
    /* What is sent on a path that is down is sent again in its time, and nobody waits for it. */
    if (path->state == WEFT_PATH_DOWN)
        return true;
    if (taken < batch->count)
        on_full(batch);
    if (batch->numbered > 0) {
        if (taken > 0)
            weft_liveness_on_sent(&traffic->liveness, batch->now);
        activity->silence.since = activity->silence.since ? activity->silence.since : batch->now;
        weft_schedule(engine, activity, weft_paths_probe_deadline(activity, path));
    }
    return taken == batch->count;
}

bool weft_batch_send_padded(weft_engine *engine, weft_activity *activity, weft_path *path,
                            uint16_t size, bool is_probe, weft_time now)
{
    weft_batch batch;

    weft_batch_begin_bare(&batch, engine, activity, NULL, false, now);
    weft_batch_aim(&batch, path, UINT64_MAX);
    add_padded(&batch, size, is_probe);
    return weft_batch_send(&batch);
}
