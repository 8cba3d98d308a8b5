#include "common/engine/recovery.h"

#include "common/engine/batch.h"
#include "common/engine/failover.h"
#include "common/engine/paths.h"
#include "common/engine/peer.h"
#include "common/engine/retransmit.h"
#include "common/engine/state.h"

/* What one acknowledgement changed. */
typedef struct {
    uint32_t count;
    uint64_t striped;     /* bytes */
    weft_time striped_at; /* when the first of them were sent */
    weft_delivery delivery;
    bool took_content;
    bool took_close;
} progress;

static void on_acked(weft_engine *engine, weft_activity *activity, weft_path *path,
                     const weft_sent *sent, progress *made, weft_time now)
{
    if (sent->content == WEFT_CONTENT_DATA)
        weft_sources_settle(engine, activity, sent->source, (weft_range){0, 0});
    else if (sent->content != WEFT_CONTENT_NONE)
        weft_outbox_on_ack(&activity->outboxes[sent->content], &engine->pool, sent->offset,
                           sent->offset + sent->length);
    else if (sent->is_probe)
        weft_retransmit_on_probe(engine, activity, path, sent->size, true, now);
    if (sent->is_striped) {
        made->striped_at = made->striped ? made->striped_at : sent->sent_at;
        made->striped += sent->length;
    }
    if (sent->role && made->delivery.bytes == 0)
        made->delivery = (weft_delivery){.sent_at = sent->sent_at, .role = sent->role};
    if (sent->role == made->delivery.role && sent->role)
        made->delivery.bytes += sent->length;
    weft_pmtu_on_ack(&path->traffic->pmtu_search, sent->size);
    made->count++;
    made->took_content |= sent->content != WEFT_CONTENT_NONE;
    made->took_close |= sent->has_close;
}

static weft_gauge *gauge_of(weft_engine *engine, weft_activity *activity)
{
    if (!activity->gauge)
        activity->gauge = weft_directory_make_gauge(&engine->directory, activity->peer);
    return activity->gauge;
}

static void on_lost(weft_engine *engine, weft_activity *activity, weft_path *path, weft_time now)
{
    weft_traffic *traffic = path->traffic;
    const weft_flight *flight = &traffic->flight;
    const weft_sent *sent = weft_flight_at(flight, flight->first);

    if (sent->content != WEFT_CONTENT_NONE && !traffic->lossless) {
        weft_gauge *gauge = gauge_of(engine, activity);
        if (gauge) {
            gauge->info.packets++;
            gauge->info.lost++;
        }
        weft_congestion_on_loss(&traffic->congestion, flight->first, flight->next, now);
        weft_paths_share_window(activity->peer, path);
        weft_pmtu_on_loss(&traffic->pmtu_search, &path->mtu, sent->size, flight->first,
                          flight->next, now);
    }
    weft_retransmit_oldest(engine, activity, path, now);
}

static void find_losses(weft_engine *engine, weft_activity *activity, weft_path *path,
                        weft_time now)
{
    weft_traffic *traffic = path->traffic;

    while (weft_loss_detect(&traffic->loss, &traffic->flight, traffic->latest_rtt, now))
        on_lost(engine, activity, path, now);
}

static void take_range(weft_engine *engine, weft_activity *activity, weft_path *path,
                       weft_range range, progress *made, weft_time now)
{
    weft_traffic *traffic = path->traffic;
    weft_flight *flight = &traffic->flight;

    weft_loss_on_ack(&traffic->loss, range);
    weft_congestion_on_arrived(&traffic->congestion, range);
    for (uint64_t number = weft_max(range.start, flight->first); number < range.end; number++)
        if (number >= flight->first && !weft_flight_at(flight, number)->settled)
            on_acked(engine, activity, path, weft_flight_settle(flight, number), made, now);
}

/* While content waits, an answered ping is not progress: a network may pass short packets and drop
 * the long ones. Otherwise any answer is: a receiver's flight of credit may never be empty. */
static void note_progress(weft_engine *engine, weft_activity *activity, const progress *made,
                          weft_time now)
{
    bool idle = weft_retransmit_is_idle(activity);

    if (made->took_content || !weft_retransmit_has_content(activity))
        activity->silence.since = idle ? 0 : now;
    if (!idle || !weft_list_empty(&activity->sends.waiting) ||
        activity->peer->state == WEFT_PEER_CLOSING)
        weft_make_ready(engine, activity);
    if (made->took_close)
        weft_peer_close(engine, activity->peer, WEFT_OK);
}

static void note_answer(weft_engine *engine, weft_activity *activity, weft_path *path,
                        weft_time now)
{
    weft_liveness_on_answer(&path->traffic->liveness, now);
    weft_move_path(engine, activity->peer, path, WEFT_PATH_CLEARED, now);
    activity->silence.answered_at = now;
    weft_schedule(
        engine, activity,
        activity->silence.awaits_answer
            ? now
            : weft_min(weft_recovery_deadline(path), weft_paths_probe_deadline(activity, path)));
    activity->silence.awaits_answer = false;
}

static void note_in_gauge(weft_engine *engine, weft_activity *activity, const progress *made,
                          uint32_t in_flight)
{
    const weft_delivery *bulk = &made->delivery;
    weft_gauge *gauge = bulk->bytes > 0 ? gauge_of(engine, activity) : activity->gauge;

    if (!gauge)
        return;
    gauge->info.packets += made->count;
    if (bulk->bytes > 0)
        weft_gauge_add(gauge, bulk->bytes,
                       bulk->role == WEFT_ROLE_LARGE || in_flight >= WEFT_GAUGE_PACKETS,
                       bulk->sent_at, bulk->arrived_at);
}

void weft_recovery_on_ack(weft_engine *engine, weft_activity *activity, const weft_path *via,
                          const weft_ack *ack, weft_time now)
{
    weft_path *path = weft_paths_with_id(activity->peer, ack->path, ack->flow);
    weft_traffic *traffic = path ? path->traffic : NULL;
    if (!traffic)
        return;
    weft_flight *flight = &traffic->flight;
    uint64_t end = weft_wire_expand(ack->largest, WEFT_WIRE_NUMBER_BITS, flight->next) + 1;
    if (end > flight->next)
        return;
    /* A path that is down is timed too. If it has only become slow, it would fail again at once. */
    if (end > flight->first && !weft_flight_at(flight, end - 1)->settled) {
        weft_time sample = now - weft_flight_at(flight, end - 1)->sent_at;
        weft_rtt_update(&path->rtt, sample, ack->delay_us * WEFT_US);
        traffic->latest_rtt = sample;
        sample -= weft_min(sample, ack->delay_us * WEFT_US);
        weft_quickest_on_rtt(&traffic->timing, sample);
        if (!traffic->lossless)
            weft_congestion_on_rtt(&traffic->congestion, end - 1, flight->next, sample, now);
    }
    if (path->state == WEFT_PATH_DOWN) {
        /* An acknowledgement that came another way shows only half of the path to work. */
        if (via == path)
            weft_failover_on_echo(engine, activity, path, end - 1, now);
        return;
    }

    uint32_t in_flight = flight->count;
    uint64_t oldest = flight->first;
    progress made = {0};
    /* Oldest first, so that streams are acknowledged in order. */
    for (const weft_range *below = ack->below + ack->count; below-- > ack->below;) {
        weft_range range = {end - weft_min(end, below->end), end - weft_min(end, below->start)};
        take_range(engine, activity, path, range, &made, now);
    }
    if (made.count == 0)
        return;

    if (flight->first > oldest) {
        weft_time waited = now - weft_flight_at(flight, oldest)->sent_at;
        weft_load_update(&activity->peer->host->load, waited, ack->delay_us * WEFT_US);
        weft_load_update(&engine->load, waited, ack->delay_us * WEFT_US);
        activity->silence.least_wait =
            weft_load_least_wait(activity->peer->host->load, engine->load, engine->timers.count);
    }
    made.delivery.arrived_at = now - weft_min(now, ack->delay_us * WEFT_US);
    if (made.striped > 0) {
        traffic->lane.striped -= made.striped;
        weft_rate_update(&traffic->lane.rate, made.striped, made.striped_at,
                         made.delivery.arrived_at);
    }
    if (made.delivery.bytes > 0) {
        traffic->flow.used_at = now;
        weft_trials_on_delivery(engine, activity, &made.delivery, now);
    }
    note_in_gauge(engine, activity, &made, in_flight);
    find_losses(engine, activity, path, now);
    weft_congestion_on_ack(&traffic->congestion, end - 1, made.count, in_flight, now);
    WEFT_TRACE(metrics, engine, activity->peer, path, now);
    note_answer(engine, activity, path, now);
    note_progress(engine, activity, &made, now);
}

weft_time weft_recovery_deadline(const weft_path *path)
{
    const weft_traffic *traffic = path->traffic;
    weft_time round_at = path->state == WEFT_PATH_DOWN ? 0 : traffic->pmtu_search.round_at;

    return weft_min(traffic->loss.loss_time ? traffic->loss.loss_time : WEFT_NEVER,
                    round_at ? round_at : WEFT_NEVER);
}

static void probe_mtu(weft_engine *engine, weft_activity *activity, weft_path *path, weft_time now)
{
    uint16_t sizes[WEFT_PMTU_PROBES];
    unsigned count = weft_pmtu_begin_round(&path->traffic->pmtu_search, &path->mtu, sizes);

    for (unsigned i = 0; i < count; i++)
        if (!weft_batch_send_padded(engine, activity, path, sizes[i], true, now))
            weft_retransmit_on_probe(engine, activity, path, sizes[i], false, now);
    /* A short ping follows. Its acknowledgement shows which probes were lost. */
    path->traffic->liveness.ping_due = true;
}

void weft_recovery_on_timer(weft_engine *engine, weft_activity *activity, weft_path *path,
                            weft_time now)
{
    const weft_traffic *traffic = path->traffic;

    if (traffic->loss.loss_time && now >= traffic->loss.loss_time)
        find_losses(engine, activity, path, now);
    if (traffic->pmtu_search.round_at && now >= traffic->pmtu_search.round_at &&
        path->state != WEFT_PATH_DOWN)
        probe_mtu(engine, activity, path, now);
}
