#include "common/engine/deadlines.h"

#include "common/engine/connections.h"
#include "common/engine/failover.h"
#include "common/engine/paths.h"
#include "common/engine/peer.h"
#include "common/engine/recovery.h"
#include "common/engine/retransmit.h"
#include "common/engine/state.h"
#include "common/engine/transmit.h"

/* How often a peer is pinged while we wait for its data or its credit. */
#define KEEPALIVE WEFT_S

/* A close that is unanswered after this many pings went to a process that has left. */
#define CLOSE_PINGS 13

/* A peer that has taken nothing for this long is sought by every means. That costs more than a
 * ping, so under load it also takes this many of the least waits. */
#define SEARCH_AFTER          (250 * WEFT_MS)
#define LEAST_WAITS_TO_SEARCH 4

bool weft_engine_awaits_repair(const weft_engine *engine, const weft_peer *peer)
{
    return peer->contacted ||
           (engine->config.outlasts_outages && (peer->host->callable || peer->host->cut_off));
}

weft_time weft_engine_timeout(const weft_engine *engine, const weft_peer *peer)
{
    return weft_engine_awaits_repair(engine, peer) ? engine->config.peer_timeout
                                                   : engine->config.connect_timeout;
}

void weft_engine_presume_outage(weft_peer *peer)
{
    peer->host->cut_off = true;
}

static weft_time silent_since(const weft_engine *engine, const weft_activity *activity)
{
    return weft_max(activity->silence.since, engine->awake_since);
}

static weft_time give_up_at(const weft_engine *engine, const weft_activity *activity)
{
    weft_time timeout = weft_engine_timeout(engine, activity->peer);
    return activity->silence.since && timeout ? silent_since(engine, activity) + timeout
                                              : WEFT_NEVER;
}

/* However slow the peers are, the search has time to work before a warning or a timeout. */
static weft_time search_after(const weft_engine *engine, const weft_activity *activity)
{
    weft_time timeout = weft_engine_timeout(engine, activity->peer);
    weft_time most = weft_min(WEFT_WARN_AFTER, timeout ? timeout : WEFT_NEVER) / 2;

    return weft_clamp(LEAST_WAITS_TO_SEARCH * activity->silence.least_wait, SEARCH_AFTER, most);
}

/* First the peer is sought by every means, and later the user is warned. */
static weft_time alarm_at(const weft_engine *engine, const weft_activity *activity)
{
    weft_time since = silent_since(engine, activity);

    if (!activity->silence.since || activity->silence.alarmed_at >= since + WEFT_WARN_AFTER)
        return WEFT_NEVER;
    return since + (activity->silence.alarmed_at > since ? WEFT_WARN_AFTER
                                                         : search_after(engine, activity));
}

static void raise_alarm(weft_engine *engine, weft_activity *activity, weft_time now)
{
    activity->silence.alarmed_at = now;
    weft_notify(engine, activity->peer, (weft_notice){.kind = WEFT_NOTICE_UNANSWERED});
    weft_hello_search(engine, activity, now);
    weft_failover_ping_all(engine, activity);
    bool stalled = alarm_at(engine, activity) == WEFT_NEVER;
    WEFT_TRACE(peer, engine, activity->peer, stalled ? "stalled" : "silent", now);
    if (stalled)
        weft_notify(engine, activity->peer, (weft_notice){.kind = WEFT_NOTICE_STALLED});
}

void weft_engine_excuse(weft_engine *engine, const weft_peer *peer, weft_time span, weft_time now)
{
    for (uint32_t i = 1; i <= engine->timers.count; i++) {
        weft_activity *activity = weft_activity_at(engine, i);
        if (activity->peer->host != peer->host || !activity->silence.since)
            continue;

        weft_time since = silent_since(engine, activity);
        weft_time shift = weft_min(span, now - weft_min(now, since));
        if (activity->silence.alarmed_at > since)
            activity->silence.alarmed_at += shift;
        activity->silence.since = since + shift;
    }
}

/* With nothing of ours in flight, only a ping can show that a peer we depend on has vanished. */
static weft_time keepalive_at(const weft_activity *activity)
{
    bool depends = activity->credit.blocked || activity->gets.chunk_count > 0 ||
                   activity->puts.bytes > 0 ||
                   weft_inbox_waiting(&activity->inboxes[WEFT_CONTENT_MESSAGES]);

    if (!depends || activity->silence.since || !activity->lanes.quick)
        return WEFT_NEVER;
    return activity->active_at + KEEPALIVE;
}

static weft_time next_deadline(const weft_engine *engine, const weft_activity *activity,
                               weft_time now)
{
    weft_time idle_at = activity->active_at + WEFT_IDLE_AFTER;
    weft_time next = idle_at > now ? idle_at : now + WEFT_IDLE_AFTER;

    next = weft_min(next, weft_min(give_up_at(engine, activity), keepalive_at(activity)));
    next = weft_min(next, alarm_at(engine, activity));
    next = weft_min(next, weft_hello_deadline(activity));
    next = weft_min(
        next, weft_min(weft_flows_deadline(activity), weft_trials_deadline(&activity->trials)));
    WEFT_EACH_PATH (path, activity->peer) {
        if (!path->traffic)
            continue;
        next = weft_min(next, weft_min(weft_recovery_deadline(path),
                                       weft_paths_probe_deadline(activity, path)));
        /* An acknowledgement that is overdue now is waiting for room in a backend. */
        if (path->traffic->acks.due > now || !activity->sender.retry_at)
            next = weft_min(next, path->traffic->acks.due);
    }
    if (activity->gets.rest_until)
        next = weft_min(next, activity->gets.rest_until);
    if (activity->offers.tell_at)
        next = weft_min(next, activity->offers.tell_at);
    if (activity->sender.retry_at)
        next = weft_min(next, activity->sender.retry_at);
    return weft_max(next, now + 1);
}

/* Whether the peer answers elsewhere, so that the path is about to be replaced. */
static bool has_other_way(const weft_activity *activity, const weft_path *path)
{
    return path->traffic->liveness.misses > 0 && activity->flows.count > 0;
}

static void run_paths(weft_engine *engine, weft_activity *activity, weft_time now)
{
    WEFT_EACH_PATH (path, activity->peer) {
        if (!path->traffic)
            continue;
        weft_recovery_on_timer(engine, activity, path, now);
        weft_failover_on_timer(engine, activity, path, now);
        if (path->connection_mtu)
            weft_connections_on_timer(engine, path, now);
        if (activity->sender.close_sent && path == activity->lanes.quick &&
            path->traffic->liveness.pto_count > CLOSE_PINGS && !has_other_way(activity, path))
            weft_peer_close(engine, activity->peer, WEFT_OK);
    }
    if (now >= keepalive_at(activity))
        activity->lanes.quick->traffic->liveness.ping_due = true;
}

void weft_deadlines_run(weft_engine *engine, weft_activity *activity, weft_time now)
{
    weft_peer *peer = activity->peer;

    activity->silence.least_wait =
        weft_load_least_wait(peer->host->load, engine->load, engine->timers.count);
    if (now >= give_up_at(engine, activity)) {
        WEFT_TRACE(peer, engine, peer, "timed_out", now);
        weft_peer_fail(engine, peer, peer->contacted ? WEFT_ERR_TIMEOUT : WEFT_ERR_UNREACHABLE);
    }
    if (now >= alarm_at(engine, activity))
        raise_alarm(engine, activity, now);
    if (now >= weft_hello_deadline(activity))
        weft_hello_probe(engine, activity, now);
    weft_trials_on_timer(engine, activity, now);
    weft_flows_on_timer(engine, activity, now);
    run_paths(engine, activity, now);
    weft_credit_on_timer(engine, activity, now);
    weft_gets_on_timer(engine, activity, now);
    weft_offers_on_timer(engine, activity, now);
    if (peer->state == WEFT_PEER_OPEN)
        weft_quickest_on_timer(engine, activity, now);
    weft_transmit(engine, activity, now);
    /* The last packet in flight may have been a ping that was just given up for lost. */
    if (peer->contacted && !activity->sender.retry_at && weft_retransmit_is_idle(activity))
        activity->silence.since = 0;
    if (now >= activity->active_at + WEFT_IDLE_AFTER && weft_peer_settled(activity))
        weft_peer_sleep(engine, peer);
    else
        weft_schedule(engine, activity, next_deadline(engine, activity, now));
}
