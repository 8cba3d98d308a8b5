/* deadlines.c: everything that happens to a peer because time has passed. */
#include "common/engine/internal.h"

/* How often a peer is pinged while we wait for its data or its credit. */
#define KEEPALIVE WEFT_S

/* A close that is unanswered after this many pings went to a process that has left. */
#define CLOSE_PINGS 13

static weft_time give_up_at(const weft_engine *engine, const weft_activity *activity)
{
    weft_time timeout =
        activity->peer->contacted ? engine->config.peer_timeout : engine->config.connect_timeout;

    if (!activity->stalled_since || !timeout)
        return WEFT_NEVER;
    return weft_max(activity->stalled_since, engine->awake_since) + timeout;
}

/* First the peer is sought by every means, and later the user is warned. */
static weft_time alarm_at(const weft_engine *engine, const weft_activity *activity)
{
    weft_time since = weft_max(activity->stalled_since, engine->awake_since);

    if (!activity->stalled_since || activity->alarmed_at >= since + WEFT_WARN_AFTER)
        return WEFT_NEVER;
    return since + (activity->alarmed_at > since ? WEFT_WARN_AFTER : WEFT_SEEK_AFTER);
}

static void raise_alarm(weft_engine *engine, weft_activity *activity, weft_time now)
{
    activity->alarmed_at = now;
    weft_notify(engine, activity->peer, NULL, WEFT_NOTICE_UNANSWERED);
    weft_hello_search(engine, activity, now);
    weft_health_ping_all(engine, activity);
    if (alarm_at(engine, activity) == WEFT_NEVER)
        weft_notify(engine, activity->peer, NULL, WEFT_NOTICE_STALLED);
}

/* With nothing of ours in flight, only a ping can show that a peer we depend on has vanished. */
static weft_time keepalive_at(const weft_activity *activity)
{
    bool depends = activity->out_of_credit || activity->chunk_count > 0 ||
                   activity->put_count > 0 ||
                   weft_inbox_waiting(&activity->inboxes[WEFT_CONTENT_MESSAGES]);

    if (!depends || activity->stalled_since || !activity->quick)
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
    if (activity->probe_at)
        next = weft_min(next, activity->probe_at);
    WEFT_EACH_PATH (path, activity->peer) {
        if (!path->traffic)
            continue;
        next = weft_min(
            next, weft_min(weft_recovery_deadline(path), weft_health_deadline(activity, path)));
        /* An acknowledgement that is overdue now is waiting for room in a backend. */
        if (path->traffic->acks.due > now || !activity->retry_at)
            next = weft_min(next, path->traffic->acks.due);
    }
    if (activity->retry_at)
        next = weft_min(next, activity->retry_at);
    return weft_max(next, now + 1);
}

static void run_paths(weft_engine *engine, weft_activity *activity, weft_time now)
{
    WEFT_EACH_PATH (path, activity->peer) {
        if (!path->traffic)
            continue;
        weft_recovery_on_timer(engine, activity, path, now);
        weft_health_on_timer(engine, activity, path, now);
        if (activity->close_sent && path == activity->quick &&
            path->traffic->unanswered > CLOSE_PINGS)
            weft_peer_close(engine, activity->peer, WEFT_OK);
    }
    if (now >= keepalive_at(activity))
        activity->quick->traffic->ping_due = true;
}

void weft_deadlines_run(weft_engine *engine, weft_activity *activity, weft_time now)
{
    weft_peer *peer = activity->peer;

    if (now >= give_up_at(engine, activity))
        weft_peer_fail(engine, peer, peer->contacted ? WEFT_ERR_TIMEOUT : WEFT_ERR_UNREACHABLE);
    if (now >= alarm_at(engine, activity))
        raise_alarm(engine, activity, now);
    if (activity->probe_at && now >= activity->probe_at)
        weft_hello_probe(engine, activity, now);
    run_paths(engine, activity, now);
    if (peer->state == WEFT_PEER_OPEN)
        weft_lanes_survey(engine, activity, now);
    weft_transmit(engine, activity, now);
    /* The last packet in flight may have been a ping that was just given up for lost. */
    if (peer->contacted && !activity->retry_at && weft_recovery_all_taken(activity))
        activity->stalled_since = 0;
    if (now >= activity->active_at + WEFT_IDLE_AFTER && weft_peer_settled(activity))
        weft_peer_sleep(engine, peer);
    else
        weft_schedule(engine, activity, next_deadline(engine, activity, now));
}
