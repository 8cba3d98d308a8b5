/* peer.h: all that is known about another process, and about each path to it.
 *
 * A peer is small while idle. Whatever traffic needs is in its activity, which is made by the first
 * packet or request and dropped after a quiet spell. */
#ifndef WEFT_PEER_H
#define WEFT_PEER_H

#include "common/base/packet.h"
#include "common/engine/acks.h"
#include "common/engine/burst.h"
#include "common/engine/congestion.h"
#include "common/engine/flight.h"
#include "common/engine/inbox.h"
#include "common/engine/mtu.h"
#include "common/engine/rate.h"
#include "common/engine/request.h"
#include "common/engine/rtt.h"
#include "common/engine/timers.h"

#define WEFT_CARRIERS_MAX 32
#define WEFT_LANES_MAX    8

typedef struct weft_engine weft_engine;

/* What the peers on one machine share. A peer that is alone there bears all of its size. */
typedef struct weft_host {
    struct weft_host *next;
    uint16_t windows[8];
    char name[];
} weft_host;

/* The latest congestion window on a carrier, or 0. It is only a first guess for the next peer, so
 * where carriers are very many some share one. */
static inline uint16_t *weft_host_window(weft_host *host, unsigned carrier)
{
    return &host->windows[carrier % WEFT_COUNT_OF(host->windows)];
}

/* The part of a path that exists only while its peer is active. */
typedef struct {
    weft_flight flight;
    weft_congestion congestion;
    weft_acks acks;
    uint64_t acked_end;     /* one past the largest number acknowledged */
    uint64_t last_lost_end; /* one past the latest number taken for lost, or 0 */
    weft_time last_rtt;
    weft_time loss_at;    /* when an overtaken packet will count as lost; 0 for none */
    weft_time full_since; /* its backend has taken nothing since; or 0 */
    uint32_t unasked;     /* packets sent since an acknowledgement was last asked for */
    uint8_t reordering;   /* doublings of the patience for an overtaken packet */
    bool refusing;        /* its backend had no room, in this turn */
    bool ping_due;
    bool echo_due;  /* the peer's ping is to be answered on this very path */
    bool suspected; /* of having broken, and nothing acknowledged since */
    bool lossless;  /* as its carrier is */

    /* health.c */
    uint8_t unanswered; /* pings */
    uint8_t misses;     /* those of them that had a witness */
    bool was_in_use;    /* when it went down. Otherwise that is no news */
    uint8_t lapses;     /* recent times that it went down */
    weft_time answered_at;
    weft_time pinged_at;
    uint64_t received_at_ping; /* the path's `bytes_received` then */
    weft_time changed_at;      /* from usable to down, or back */
    weft_time rest_until;
    uint64_t fresh_from; /* the first number used since it went down */

    /* lanes.c */
    weft_rate rate;
    uint64_t striped;         /* bytes in flight */
    weft_time passed_over_at; /* and not picked since; or 0 */
    uint8_t forgotten;        /* times that its rate was, for that reason */

    weft_mtu_search search;
} weft_traffic;

static inline bool weft_traffic_has_room(const weft_traffic *traffic)
{
    return traffic->flight.count < traffic->congestion.window && !traffic->refusing;
}

/* When a candidate path is probed. */
typedef enum {
    WEFT_PROBE_AT_ONCE,
    WEFT_PROBE_LAST,      /* only if the others stay silent */
    WEFT_PROBE_ON_DEMAND, /* then too, or for a large transfer */
} weft_probe_time;

/* One of our carriers paired with one of the peer's. */
typedef struct weft_path {
    struct weft_path *next;
    weft_traffic *traffic;
    uint64_t bytes_sent;
    uint64_t bytes_received;
    weft_rtt rtt;
    weft_address address;
    uint32_t route;       /* the peer's name for this path, or WEFT_WIRE_UNROUTED until its hello */
    uint32_t next_number; /* the low bits, while there is no traffic to hold it */
    uint16_t megabits;    /* likewise: its rate */
    weft_mtu mtu;
    uint16_t capacity;
    uint8_t probes; /* hellos sent, for the message that says why there is no path */
    uint8_t id;
    uint8_t carrier;
    uint8_t remote_carrier;
    uint8_t remote_rail;
    unsigned probe_time : 2; /* a weft_probe_time */
    bool proven : 1;         /* packets have passed both ways */
    bool down : 1;           /* but do so no longer */
    bool told : 1;           /* the engine's owner knows that */
    unsigned forgotten : 3;  /* half of its traffic's, while there is none */
} weft_path;

static inline bool weft_path_usable(const weft_path *path)
{
    return path->proven && !path->down;
}

/* The best usable paths between two rails. */
typedef struct {
    weft_path *quick; /* for what fits one packet */
    weft_path *bulk;  /* for the rest */
    weft_path *large; /* for large transfers, while its backend can reach the peer */
} weft_lane;

#define WEFT_EACH_LANE(lane, activity)                                                             \
    for (const weft_lane *(lane) = (activity)->lanes;                                              \
         (lane) < (activity)->lanes + (activity)->lane_count; (lane)++)

#define WEFT_EACH_PATH(path, peer)                                                                 \
    for (weft_path * (path) = (peer)->paths; (path); (path) = (path)->next)

typedef struct weft_activity {
    struct weft_peer *peer;
    weft_path *quick; /* the quickest lane's; NULL until a path is proven */
    weft_link ready;  /* on the engine's list of those with something to send */
    weft_timer timer;
    weft_time active_at;     /* the latest packet or request */
    weft_time stalled_since; /* the peer has taken nothing since; 0 if it owes nothing */
    weft_time alarmed_at;    /* when that last gave cause to act */
    weft_time answered_at;   /* the latest acknowledgement for a usable path */
    weft_time lossy_until;   /* a packet was lost, or a connection was slow to answer */
    weft_time retry_at;      /* after a backend had no room; or 0 */
    unsigned refusals;       /* by backends, in this turn */
    bool wants_witness;      /* a ping is out, so the next acknowledgement moves deadlines */
    bool close_sent;
    bool in_long_run;   /* of messages, which travels as a large transfer does */
    uint8_t first_kind; /* of content, in transmit.c's order */

    /* hello.c */
    weft_time probe_at; /* or 0 */
    weft_time widened_at;
    unsigned probe_round;
    bool wants_large; /* so paths are probed on demand */

    /* lanes.c */
    unsigned lane_count;
    weft_lane lanes[WEFT_LANES_MAX]; /* in the carriers' order of cost */
    weft_path *quickest_seen;        /* if measuring has overruled that order */
    weft_time surveyed_at;
    uint64_t surveyed_number;
    uint16_t tiny_size; /* of the latest packet of a stream, if it went alone */

    /* health.c */
    uint8_t crowding; /* doublings of the wait between pings */

    weft_outbox outboxes[WEFT_STREAMS];
    weft_inbox inboxes[WEFT_STREAMS];

    /* messages.c */
    weft_link waiting;      /* sends not yet in the outbox */
    weft_link leaving;      /* sends in the outbox, but not yet wholly with a backend */
    uint64_t waiting_bytes; /* in `waiting` */
    uint64_t consumed;      /* the incoming stream is delivered up to here */
    weft_burst burst;
    bool out_of_credit;
    bool credit_due;    /* a new limit should ride on the next packet... */
    bool credit_urgent; /* ...and is worth a packet of its own */

    /* gets.c */
    weft_link gets;    /* with bytes not yet asked for */
    weft_link chunks;  /* asked for */
    weft_link pulling; /* on the engine's list of those that want more of its budget */
    uint64_t asked;    /* bytes in `chunks` */
    unsigned chunk_count;

    /* puts.c */
    weft_link queued_puts;
    weft_link puts; /* announced to the peer */
    unsigned put_count;

    /* sources.c */
    weft_link serving; /* chunks that the peer asked for, with bytes to send */
    weft_link served;  /* the others, until they are acknowledged */
} weft_activity;

typedef enum {
    WEFT_PEER_OPEN,
    WEFT_PEER_CLOSING, /* we are finalizing, and it does not know yet */
    WEFT_PEER_CLOSED,  /* either end has finalized, or the peer has failed */
    WEFT_PEER_SELF,    /* it is this process, and never has an activity */
} weft_peer_state;

typedef struct weft_peer {
    weft_activity *activity; /* NULL while idle */
    weft_path *paths;
    struct weft_peer *next_by_name;
    weft_host *host;
    uint64_t name;
    uint64_t secret;
    uint64_t sent[WEFT_STREAMS];     /* while idle: where each stream stands */
    uint64_t received[WEFT_STREAMS]; /* likewise */
    uint64_t limit;                  /* we may begin a message below this offset */
    uint64_t granted;                /* the peer may */
    uint32_t next_id;                /* for chunks and puts */
    uint32_t index;
    uint8_t state;  /* a weft_peer_state */
    bool checked;   /* either end asked for checksums */
    bool contacted; /* a path has been proven */
} weft_peer;

/* Returns the peer's activity, which is made if need be; NULL when out of memory. */
weft_activity *weft_peer_wake(weft_engine *engine, weft_peer *peer, weft_time now);

/* Whether the activity holds nothing that either end still needs. */
bool weft_peer_settled(const weft_activity *activity);

/* Drops the activity, and with it whatever is not settled. */
void weft_peer_sleep(weft_engine *engine, weft_peer *peer);

/* Ends all work for a peer. Sends complete with `status`. Gets and puts cannot succeed, so they
 * fail with it, or with WEFT_ERR_CLOSED in place of WEFT_OK. */
void weft_peer_close(weft_engine *engine, weft_peer *peer, weft_status status);

/* Closes the peer and tells the engine's owner why. */
void weft_peer_fail(weft_engine *engine, weft_peer *peer, weft_status status);

#endif
