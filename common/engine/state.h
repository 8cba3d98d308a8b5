/* state.h: all that the engine knows, of itself and of each peer. Each member's type is in the
 * header of the file that works on it.
 *
 * A peer is small while it is idle. Whatever traffic needs is in its activity, which is made by the
 * first packet or request, and dropped after WEFT_IDLE_AFTER without any. */
#ifndef WEFT_STATE_H
#define WEFT_STATE_H

#include "common/engine/directory.h"
#include "common/engine/flows.h"
#include "common/engine/hello.h"
#include "common/engine/lanes.h"
#include "common/engine/quickest.h"
#include "common/engine/rma/gets.h"
#include "common/engine/rma/offers.h"
#include "common/engine/rma/puts.h"
#include "common/engine/rma/sources.h"
#include "common/engine/scouts.h"
#include "common/engine/stream/credit.h"
#include "common/engine/stream/inbox.h"
#include "common/engine/stream/messages.h"
#include "common/engine/stream/outbox.h"
#include "common/engine/timers.h"
#include "common/engine/trace.h"
#include "common/engine/trials.h"

/* Longer than the pauses of a program that is communicating, so that buffers are not made anew for
 * each exchange. */
#define WEFT_IDLE_AFTER (500 * WEFT_MS)

/* How long the peer as a whole has kept us waiting. */
typedef struct {
    weft_time since;       /* it has acknowledged nothing since; 0 if it owes nothing */
    weft_time alarmed_at;  /* when deadlines.c last acted on that */
    weft_time answered_at; /* the latest acknowledgement for a usable path */
    weft_time least_wait;  /* see load.h */
    bool awaits_answer;    /* a ping is out, so the next acknowledgement moves deadlines */
} weft_silence;

/* What transmit.c and batch.c keep between turns. */
typedef struct {
    weft_time retry_at; /* after a backend had no room, or a path was paced; or 0 */
    unsigned refusals;  /* by backends, in this turn */
    bool close_sent;
    bool in_long_run;   /* of messages, which travels as a large transfer does */
    uint8_t first_kind; /* of content, in transmit.c's order */
} weft_sender;

struct weft_activity {
    weft_peer *peer;
    weft_link ready; /* on the engine's list of those with something to send */
    weft_timer timer;
    weft_time active_at; /* the latest packet or request */
    weft_silence silence;
    weft_sender sender;
    weft_lanes lanes;
    weft_flows flows;
    weft_outbox outboxes[WEFT_STREAMS];
    weft_inbox inboxes[WEFT_STREAMS];
    weft_sends sends;
    weft_credit credit;
    weft_probing probing;
    weft_gets gets;
    weft_puts puts;
    weft_sources sources;
    weft_offers offers;
    weft_gauge *gauge; /* of its host, once it has had a loss or bulk data; or NULL */
    weft_surveys surveys;
    weft_trials trials;
    weft_scouting scouting;
};

struct weft_engine {
    weft_link ready;     /* activities with something to send */
    weft_link messages;  /* received, to be taken */
    weft_link completed; /* requests, to be taken */
    weft_timers timers;  /* one for each activity */
    weft_burst burst;
    weft_load load; /* of all hosts together */
    weft_time advanced_at;
    weft_time awake_since; /* timeouts count from no earlier: our own absence is not the peer's */
    bool failed;
    weft_budget budget;
    weft_time back_at;     /* when this poll began, if after a long absence; or 0 */
    uint32_t contacted;    /* peers */
    uint32_t senders;      /* peers that have lately needed more credit */
    uint32_t closing;      /* peers in that state */
    uint64_t delivered;    /* bytes that trials.c has heard of, for all peers */
    uint64_t flow_packets; /* no flow that is gone has numbered a packet this far from the origin */
    weft_time untried;     /* of traffic to peers that went idle, since another backend was tried */

    uint64_t tokens[WEFT_DEVICES_MAX];
    weft_pool pool;
    weft_regions regions;
    weft_counters counters;
    weft_engine_config config;
    weft_directory directory;
};

/* The activities, in no order. `index` is from 1 to the count of timers. */
static inline weft_activity *weft_activity_at(const weft_engine *engine, uint32_t index)
{
    return WEFT_CONTAINER(engine->timers.heap[index], weft_activity, timer);
}

static inline bool weft_is_alarmed(const weft_activity *activity)
{
    return activity->silence.since && activity->silence.alarmed_at > activity->silence.since;
}

/* Whether the peer has acknowledged every message and record, and no send waits. */
static inline bool weft_is_drained(const weft_activity *activity)
{
    return weft_list_empty(&activity->sends.waiting) &&
           weft_outbox_empty(&activity->outboxes[WEFT_CONTENT_MESSAGES]) &&
           weft_outbox_empty(&activity->outboxes[WEFT_CONTENT_CONTROL]);
}

static inline weft_request *weft_request_of(weft_link *link)
{
    return link ? WEFT_CONTAINER(link, weft_request, link) : NULL;
}

static inline void weft_request_complete(weft_engine *engine, weft_request *request,
                                         weft_status status)
{
    request->status = status;
    request->complete = true;
    weft_list_append(&engine->completed, &request->link);
}

/* Has the next advance look for something to send. */
static inline void weft_make_ready(weft_engine *engine, weft_activity *activity)
{
    if (!weft_list_linked(&activity->ready))
        weft_list_append(&engine->ready, &activity->ready);
}

/* Has the activity's deadlines looked at, no later than `at`. */
static inline void weft_schedule(weft_engine *engine, weft_activity *activity, weft_time at)
{
    if (!activity->timer.position || at < activity->timer.at)
        weft_timers_hasten(&engine->timers, &engine->pool, &activity->timer, at);
}

/* All that happens to a path's state comes through here. */
static inline void weft_move_path(const weft_engine *engine, const weft_peer *peer, weft_path *path,
                                  weft_path_event event, weft_time now)
{
    weft_path_state old = path->state;

    if (weft_path_apply(path, event))
        WEFT_TRACE(path_state, engine, peer, path, old, now);
}

static inline void weft_notify(const weft_engine *engine, weft_peer *peer, weft_notice notice)
{
    if (peer->state == WEFT_PEER_OPEN || notice.kind == WEFT_NOTICE_UNDELIVERED)
        engine->config.notice(engine->config.context, peer, &notice);
}

#endif
