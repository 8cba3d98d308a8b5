/* recovery.c: what acknowledgements say about packets in flight. A packet is lost only when a later
 * one on its path has been acknowledged, or when the whole path is given up. */
#include "common/engine/internal.h"

/* An overtaken packet is lost when this many have passed it, or after a little over a round trip.
 * Each loss that proves false doubles the patience. */
#define OVERTAKERS     3
#define LEAST_PATIENCE (10 * WEFT_US)
#define REORDERING_MAX 7

/* What one acknowledgement changed. */
typedef struct {
    uint32_t count;
    uint64_t striped;     /* bytes */
    weft_time striped_at; /* when the first of them were sent */
    bool took_content;
    bool took_close;
} progress;

void weft_recovery_requeue(weft_engine *engine, weft_activity *activity, weft_traffic *traffic,
                           const weft_sent *sent)
{
    weft_range range = {sent->offset, sent->offset + sent->length};

    if (sent->content == WEFT_CONTENT_DATA)
        weft_sources_settle(engine, activity, sent->source, range);
    else if (sent->content != WEFT_CONTENT_NONE)
        weft_ranges_add(&activity->outboxes[sent->content].backlog.lost, &engine->pool, range.start,
                        range.end);
    if (sent->is_striped)
        traffic->striped -= sent->length;
    if (sent->has_credit)
        activity->credit_due = activity->credit_urgent = true;
    if (sent->has_close)
        activity->close_sent = false;
}

static void on_probe(weft_engine *engine, weft_activity *activity, weft_path *path, uint16_t size,
                     bool passed, weft_time now)
{
    weft_traffic *traffic = path->traffic;

    if (!weft_mtu_on_probe(&traffic->search, &path->mtu, size, passed, now))
        return;
    /* The losses that led here were not of congestion. */
    weft_congestion_init(&traffic->congestion, traffic->congestion.ceiling, 0);
    engine->counters.mtu_drops++;
    weft_notify(engine, activity->peer, path, WEFT_NOTICE_MTU);
}

static void on_acked(weft_engine *engine, weft_activity *activity, weft_path *path,
                     const weft_sent *sent, progress *made, weft_time now)
{
    if (sent->content == WEFT_CONTENT_DATA)
        weft_sources_settle(engine, activity, sent->source, (weft_range){0, 0});
    else if (sent->content != WEFT_CONTENT_NONE)
        weft_outbox_on_ack(&activity->outboxes[sent->content], &engine->pool, sent->offset,
                           sent->offset + sent->length);
    else if (sent->is_probe)
        on_probe(engine, activity, path, sent->size, true, now);
    if (sent->is_striped) {
        made->striped_at = made->striped ? made->striped_at : sent->sent_at;
        made->striped += sent->length;
    }
    weft_mtu_on_ack(&path->traffic->search, sent->size);
    made->count++;
    made->took_content |= sent->content != WEFT_CONTENT_NONE;
    made->took_close |= sent->has_close;
}

static void give_up(weft_engine *engine, weft_activity *activity, weft_path *path, weft_time now)
{
    weft_flight *flight = &path->traffic->flight;
    const weft_sent *sent = weft_flight_settle(flight, flight->first);

    engine->counters.resends += sent->content != WEFT_CONTENT_NONE;
    if (sent->is_probe)
        on_probe(engine, activity, path, sent->size, false, now);
    weft_recovery_requeue(engine, activity, path->traffic, sent);
    weft_make_ready(engine, activity);
}

static void on_overtaken(weft_engine *engine, weft_activity *activity, weft_path *path,
                         weft_time now)
{
    weft_traffic *traffic = path->traffic;
    const weft_flight *flight = &traffic->flight;
    const weft_sent *sent = weft_flight_at(flight, flight->first);

    traffic->last_lost_end = flight->first + 1;
    if (sent->content != WEFT_CONTENT_NONE && !traffic->lossless) {
        activity->lossy_until = now + WEFT_LOSSY_FOR;
        weft_congestion_on_loss(&traffic->congestion, flight->first, flight->next);
        weft_path_share_window(activity->peer, path);
        weft_mtu_on_loss(&traffic->search, &path->mtu, sent->size, flight->first, flight->next,
                         now);
    }
    give_up(engine, activity, path, now);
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
        on_overtaken(engine, activity, path, now);
    }
}

void weft_recovery_write_off(weft_engine *engine, weft_activity *activity, weft_path *path,
                             weft_time now)
{
    weft_traffic *traffic = path->traffic;

    while (!weft_flight_empty(&traffic->flight))
        give_up(engine, activity, path, now);
    /* Some may have arrived, which is no sign of reordering. */
    traffic->last_lost_end = 0;
    traffic->loss_at = traffic->full_since = 0;
    traffic->unanswered = traffic->misses = 0;
    traffic->ping_due = traffic->suspected = false;
    weft_make_ready(engine, activity);
}

static void take_range(weft_engine *engine, weft_activity *activity, weft_path *path,
                       weft_range range, progress *made, weft_time now)
{
    weft_traffic *traffic = path->traffic;
    weft_flight *flight = &traffic->flight;

    if (range.start < traffic->last_lost_end && traffic->last_lost_end <= range.end) {
        traffic->reordering += traffic->reordering < REORDERING_MAX;
        traffic->last_lost_end = 0;
    }
    for (uint64_t number = weft_max(range.start, flight->first); number < range.end; number++)
        if (number >= flight->first && !weft_flight_at(flight, number)->settled)
            on_acked(engine, activity, path, weft_flight_settle(flight, number), made, now);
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
        if (path->traffic && !path->down && !weft_flight_empty(&path->traffic->flight))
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

static void note_answer(weft_engine *engine, weft_activity *activity, weft_path *path,
                        weft_time now)
{
    weft_traffic *traffic = path->traffic;

    traffic->unanswered = traffic->misses = 0;
    traffic->suspected = false;
    traffic->answered_at = activity->answered_at = now;
    weft_schedule(engine, activity,
                  activity->wants_witness ? now
                                          : weft_min(weft_recovery_deadline(path),
                                                     weft_health_deadline(activity, path)));
    activity->wants_witness = false;
}

void weft_recovery_on_ack(weft_engine *engine, weft_activity *activity, const weft_path *via,
                          const weft_ack *ack, weft_time now)
{
    weft_path *path = weft_path_with_id(activity->peer, ack->path);
    weft_traffic *traffic = path ? path->traffic : NULL;
    if (!traffic)
        return;
    weft_flight *flight = &traffic->flight;
    uint64_t end = weft_wire_expand(ack->largest, WEFT_WIRE_NUMBER_BITS, flight->next) + 1;
    if (end > flight->next)
        return;
    if (path->down) {
        /* An acknowledgement that came another way shows only half of the path to work. */
        if (via == path)
            weft_health_on_echo(engine, activity, path, end - 1, now);
        return;
    }

    if (end > flight->first && !weft_flight_at(flight, end - 1)->settled) {
        weft_time sample = now - weft_flight_at(flight, end - 1)->sent_at;
        weft_rtt_update(&path->rtt, sample, ack->delay_us * WEFT_US);
        traffic->last_rtt = sample;
        if (!traffic->lossless)
            weft_congestion_on_rtt(&traffic->congestion, end - 1, flight->next,
                                   sample - weft_min(sample, ack->delay_us * WEFT_US), now);
    }
    uint32_t in_flight = flight->count;
    progress made = {0};
    /* Oldest first, so that streams are acknowledged in order. */
    for (const weft_range *below = ack->below + ack->count; below-- > ack->below;) {
        weft_range range = {end - weft_min(end, below->end), end - weft_min(end, below->start)};
        take_range(engine, activity, path, range, &made, now);
    }
    if (made.count == 0)
        return;

    traffic->acked_end = weft_max(traffic->acked_end, end);
    if (made.striped > 0) {
        traffic->striped -= made.striped;
        weft_rate_update(&traffic->rate, made.striped, made.striped_at,
                         now - weft_min(now, ack->delay_us * WEFT_US));
    }
    find_losses(engine, activity, path, now);
    weft_congestion_on_ack(&traffic->congestion, end - 1, made.count, in_flight);
    note_answer(engine, activity, path, now);
    note_progress(engine, activity, &made, now);
}

weft_time weft_recovery_deadline(const weft_path *path)
{
    const weft_traffic *traffic = path->traffic;
    weft_time round_at = path->down ? 0 : traffic->search.round_at;

    return weft_min(traffic->loss_at ? traffic->loss_at : WEFT_NEVER,
                    round_at ? round_at : WEFT_NEVER);
}

static void probe_mtu(weft_engine *engine, weft_activity *activity, weft_path *path, weft_time now)
{
    uint16_t sizes[WEFT_MTU_PROBES];
    unsigned count = weft_mtu_begin_round(&path->traffic->search, &path->mtu, sizes);

    for (unsigned i = 0; i < count; i++)
        if (!weft_transmit_padded(engine, activity, path, sizes[i], true, now))
            on_probe(engine, activity, path, sizes[i], false, now);
    /* It overtakes those that are too long. */
    path->traffic->ping_due = true;
}

void weft_recovery_on_timer(weft_engine *engine, weft_activity *activity, weft_path *path,
                            weft_time now)
{
    const weft_traffic *traffic = path->traffic;

    if (traffic->loss_at && now >= traffic->loss_at)
        find_losses(engine, activity, path, now);
    if (traffic->search.round_at && now >= traffic->search.round_at && !path->down)
        probe_mtu(engine, activity, path, now);
}
