/* recovery.c: what acknowledgements say about packets in flight.
 *
 * A packet is lost only when a later one on its path has been acknowledged. Silence alone brings a
 * ping and nothing else, because a silent peer is far more often computing than cut off. The
 * exception is a path for large transfers that has lost its connection, and may never get another.
 */
#include "common/engine/internal.h"

/* An overtaken packet is lost when this many have passed it, or after a little over a round trip.
 * Each loss that proves false doubles the patience. */
#define OVERTAKERS     3
#define LEAST_PATIENCE (10 * WEFT_US)
#define REORDERING_MAX 7

/* What one acknowledgement changed. */
typedef struct {
    uint32_t count;
    bool took_content;
    bool took_close;
} progress;

void weft_recovery_requeue(weft_engine *engine, weft_activity *activity, const weft_sent *sent)
{
    weft_range range = {sent->offset, sent->offset + sent->length};

    if (sent->content == WEFT_CONTENT_DATA)
        weft_sources_settle(engine, activity, sent->source, range);
    else if (sent->content != WEFT_CONTENT_NONE)
        weft_ranges_add(&activity->outboxes[sent->content].backlog.lost, &engine->pool, range.start,
                        range.end);
    if (sent->has_credit)
        activity->credit_due = activity->credit_urgent = true;
    if (sent->has_close)
        activity->close_sent = false;
}

static void on_acked(weft_engine *engine, weft_activity *activity, const weft_sent *sent,
                     progress *made)
{
    if (sent->content == WEFT_CONTENT_DATA)
        weft_sources_settle(engine, activity, sent->source, (weft_range){0, 0});
    else if (sent->content != WEFT_CONTENT_NONE)
        weft_outbox_on_ack(&activity->outboxes[sent->content], &engine->pool, sent->offset,
                           sent->offset + sent->length);
    made->count++;
    made->took_content |= sent->content != WEFT_CONTENT_NONE;
    made->took_close |= sent->has_close;
}

static void on_lost(weft_engine *engine, weft_activity *activity, weft_path *path, uint64_t number)
{
    weft_traffic *traffic = path->traffic;
    const weft_sent *sent = weft_flight_settle(&traffic->flight, number);

    traffic->last_lost_end = number + 1;
    engine->counters.resends += sent->content != WEFT_CONTENT_NONE;
    if (sent->content != WEFT_CONTENT_NONE && !traffic->lossless) {
        weft_congestion_on_loss(&traffic->congestion, number, traffic->flight.next);
        weft_path_share_window(activity->peer, path);
    }
    weft_recovery_requeue(engine, activity, sent);
    weft_make_ready(engine, activity);
}

static void find_losses(weft_engine *engine, weft_activity *activity, weft_path *path,
                        weft_time now)
{
    weft_traffic *traffic = path->traffic;
    weft_flight *flight = &traffic->flight;

    traffic->loss_at = 0;
    while (flight->first < traffic->acked_end) {
        /* Not the smoothed round trip: a peer that computes stretches it for long after. */
        weft_time rtt = traffic->last_rtt;
        weft_time patience = weft_max(rtt / 8, LEAST_PATIENCE) << traffic->reordering;
        weft_time lost_at = weft_flight_at(flight, flight->first)->sent_at + rtt + patience;
        uint64_t overtakers = traffic->acked_end - 1 - flight->first;
        if (now < lost_at && overtakers < (uint64_t)OVERTAKERS << traffic->reordering) {
            traffic->loss_at = lost_at;
            return;
        }
        on_lost(engine, activity, path, flight->first);
    }
}

void weft_recovery_write_off(weft_engine *engine, weft_activity *activity, weft_path *path)
{
    weft_traffic *traffic = path->traffic;

    while (!weft_flight_empty(&traffic->flight))
        on_lost(engine, activity, path, traffic->flight.first);
    /* Some may have arrived, which is no sign of reordering. */
    traffic->last_lost_end = 0;
    traffic->loss_at = 0;
    traffic->unanswered = 0;
    traffic->ping_due = traffic->suspected = false;
}

static void take_range(weft_engine *engine, weft_activity *activity, weft_traffic *traffic,
                       weft_range range, progress *made)
{
    weft_flight *flight = &traffic->flight;

    if (range.start < traffic->last_lost_end && traffic->last_lost_end <= range.end) {
        traffic->reordering += traffic->reordering < REORDERING_MAX;
        traffic->last_lost_end = 0;
    }
    for (uint64_t number = weft_max(range.start, flight->first); number < range.end; number++)
        if (number >= flight->first && !weft_flight_at(flight, number)->settled)
            on_acked(engine, activity, weft_flight_settle(flight, number), made);
}

static bool content_untaken(const weft_activity *activity)
{
    return !weft_outbox_empty(&activity->outboxes[WEFT_CONTENT_MESSAGES]) ||
           !weft_outbox_empty(&activity->outboxes[WEFT_CONTENT_CONTROL]) ||
           !weft_list_empty(&activity->serving) || !weft_list_empty(&activity->served);
}

bool weft_recovery_all_taken(const weft_activity *activity)
{
    WEFT_EACH_PATH (path, activity->peer)
        if (path->traffic && !weft_flight_empty(&path->traffic->flight))
            return false;
    return !content_untaken(activity);
}

/* While content waits, an answered ping is not progress: a network may pass short packets and drop
 * the long ones. Otherwise any answer is: a receiver's flight of credit may never be empty. */
static void note_progress(weft_engine *engine, weft_activity *activity, const progress *made,
                          weft_time now)
{
    bool idle = weft_recovery_all_taken(activity);

    if (made->took_content || !content_untaken(activity))
        activity->stalled_since = idle ? 0 : now;
    if (!idle || !weft_list_empty(&activity->waiting) || activity->peer->state == WEFT_PEER_CLOSING)
        weft_make_ready(engine, activity);
    if (made->took_close)
        weft_peer_close(engine, activity->peer, WEFT_OK);
}

void weft_recovery_on_ack(weft_engine *engine, weft_activity *activity, const weft_ack *ack,
                          weft_time now)
{
    weft_path *path = weft_path_with_id(activity->peer, ack->path);
    weft_traffic *traffic = path ? path->traffic : NULL;
    if (!traffic)
        return;
    weft_flight *flight = &traffic->flight;
    uint64_t end = weft_wire_expand(ack->largest, WEFT_WIRE_NUMBER_BITS, flight->next) + 1;
    if (end > flight->next)
        return;

    if (end > flight->first && !weft_flight_at(flight, end - 1)->settled) {
        weft_time sample = now - weft_flight_at(flight, end - 1)->sent_at;
        weft_rtt_update(&path->rtt, sample, ack->delay_us * WEFT_US);
        traffic->last_rtt = sample;
    }
    uint32_t in_flight = flight->count;
    progress made = {0};
    /* Oldest first, so that streams are acknowledged in order. */
    for (const weft_range *below = ack->below + ack->count; below-- > ack->below;) {
        weft_range range = {end - weft_min(end, below->end), end - weft_min(end, below->start)};
        take_range(engine, activity, traffic, range, &made);
    }
    if (made.count == 0)
        return;

    traffic->acked_end = weft_max(traffic->acked_end, end);
    traffic->unanswered = 0;
    traffic->suspected = false;
    find_losses(engine, activity, path, now);
    weft_congestion_on_ack(&traffic->congestion, end - 1, made.count, in_flight);
    weft_schedule(engine, activity, weft_recovery_deadline(path));
    note_progress(engine, activity, &made, now);
}

weft_time weft_recovery_deadline(const weft_path *path)
{
    const weft_traffic *traffic = path->traffic;

    if (traffic->loss_at)
        return traffic->loss_at;
    if (weft_flight_empty(&traffic->flight) || traffic->ping_due)
        return WEFT_NEVER;
    weft_time least = traffic->lossless ? weft_backoff(WEFT_LAZY_PING, traffic->unanswered) : 0;
    return traffic->last_sent +
           weft_max(weft_rtt_ping_timeout(&path->rtt, traffic->unanswered), least);
}

void weft_engine_suspect(weft_engine *engine, unsigned carrier, const weft_address *address)
{
    /* Every activity has a timer, so this visits no idle peer. */
    for (uint32_t i = 1; i <= engine->timers.count; i++) {
        weft_activity *activity = WEFT_CONTAINER(engine->timers.heap[i], weft_activity, timer);
        WEFT_EACH_PATH (path, activity->peer) {
            weft_traffic *traffic = path->traffic;
            /* If the ping breaks the connection too, the next one waits for its timer. */
            if (path->carrier != carrier || !traffic || traffic->suspected ||
                weft_flight_empty(&traffic->flight) ||
                memcmp(&path->address, address, sizeof *address) != 0)
                continue;
            traffic->ping_due = traffic->suspected = true;
            weft_make_ready(engine, activity);
        }
    }
}

void weft_recovery_on_timer(weft_engine *engine, weft_activity *activity, weft_path *path,
                            weft_time now)
{
    weft_traffic *traffic = path->traffic;

    if (now < weft_recovery_deadline(path))
        return;
    if (traffic->loss_at) {
        find_losses(engine, activity, path, now);
        return;
    }
    traffic->ping_due = true;
    traffic->unanswered += traffic->unanswered < UINT8_MAX;
}
