/* liveness.h: when to ping a path, and when its silence means that it is dead.
 *
 * A late acknowledgement brings a ping, as RFC 9002's probe timeout does (6.2). But a silent peer
 * is far more often computing than cut off, so silence alone proves nothing. A ping is *missed*
 * only if the peer has answered on another path since it was sent, and enough misses mean death. A
 * dead path is held down for a while, and then pinged until it answers.
 *
 * A connection can be stuck while its path works: after an outage the kernel may wait minutes
 * before it retransmits. One that is only slow must be left alone, though. So a stall brings a
 * probe, and the connection is replaced only if the probe does better. An adapter shows no stalls
 * and has no probes, so its connection is replaced after seconds of unanswered pings. */
#ifndef WEFT_LIVENESS_H
#define WEFT_LIVENESS_H

#include <stdbool.h>

#include "common/base/packet.h"
#include "common/engine/path/rtt.h"

typedef struct {
    weft_time answered_at;
    weft_time pinged_at;
    weft_time sent_at;    /* the latest packet that is to be acknowledged */
    weft_time resumed_at; /* the first after a pause, since the latest answer; or 0 */
    weft_time changed_at; /* when the path went down, or came back */
    weft_time hold_down_until;
    weft_time probe_at;        /* a stall brings no probe or reset before this */
    uint64_t received_at_ping; /* the view's `bytes_received` then */
    uint64_t fresh_from;       /* the first packet number used since it went down */
    uint8_t pto_count;         /* pings since the latest answer */
    uint8_t misses;
    uint8_t flaps; /* recent times that it went down */
    bool ping_due;
    bool reset_seen; /* its connection has broken since the latest answer */
} weft_liveness;

/* What liveness depends on, and does not own. */
typedef struct {
    const weft_rtt *rtt;
    weft_time waiting_since;    /* for an acknowledgement, or for room in the backend; or 0 */
    weft_time peer_answered_at; /* on any usable path */
    weft_time least_wait;       /* see load.h */
    uint64_t bytes_received;    /* on this path */
    bool down;
    bool lossless;
    bool congested;
    bool other_rails; /* lead to the peer too */
} weft_liveness_view;

/* When the path is next to be pinged or judged. */
weft_time weft_liveness_deadline(const weft_liveness *liveness, const weft_liveness_view *view);

/* Whether the peer has answered elsewhere since the latest ping. */
static inline bool weft_liveness_is_missed(const weft_liveness *liveness,
                                           const weft_liveness_view *view)
{
    return liveness->pto_count > 0 && view->peer_answered_at > liveness->pinged_at;
}

/* That deadline has passed. Returns whether the path has missed enough to be taken for dead. The
 * caller then calls one of the next two. */
bool weft_liveness_on_timeout(weft_liveness *liveness, const weft_liveness_view *view,
                              weft_time now);
void weft_liveness_ping(weft_liveness *liveness, const weft_liveness_view *view, weft_time now);
void weft_liveness_on_down(weft_liveness *liveness, uint64_t next_number, weft_time now);

/* A program that computes and then sends finds the acknowledgement of its last message overdue, and
 * that is about to come with the peer's next. The new packet serves as a ping would (RFC 9002,
 * 6.2.1), but only once, so that a steady sender still finds a path dead. */
static inline void weft_liveness_on_sent(weft_liveness *liveness, weft_time now)
{
    if (!liveness->resumed_at && now > liveness->sent_at + WEFT_ACK_DELAY)
        liveness->resumed_at = now;
    liveness->sent_at = now;
}

static inline void weft_liveness_on_answer(weft_liveness *liveness, weft_time now)
{
    liveness->resumed_at = 0;
    liveness->pto_count = liveness->misses = 0;
    liveness->reset_seen = false;
    liveness->answered_at = now;
}

/* Nothing is in flight any more, so no answer is awaited. */
static inline void weft_liveness_forget(weft_liveness *liveness)
{
    liveness->pto_count = liveness->misses = 0;
    liveness->ping_due = liveness->reset_seen = false;
}

/* A path that is down has itself brought the acknowledgement of packet `number`. Returns whether
 * that shows it to work again. */
bool weft_liveness_on_echo(weft_liveness *liveness, uint64_t number, bool lossless, weft_time now);

/* The path's connection is stalled. Returns whether to probe now. */
bool weft_liveness_on_stall(weft_liveness *liveness, const weft_event *event, weft_time now);

/* The path has been pinged, and its backend cannot probe. Returns whether to reset the connection.
 */
bool weft_liveness_take_reset(weft_liveness *liveness, weft_time now);

/* Whether to reset the connection. The event is a probe's result, or a stall for which no probe
 * could be sent. */
bool weft_liveness_is_stuck(const weft_event *event);

#endif
