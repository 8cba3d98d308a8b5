/* path.h: one of our devices paired with one of a peer's, and whether packets pass between them.
 *
 *               validated             timed out                failed
 *     PROBING ------------> VALID ----------------> SUSPECT ------------> DOWN
 *                           ^   ^                      |                    |
 *                           |   +------- cleared ------+                    |
 *                           +-------------------- echoed -------------------+
 *
 * The files in this folder each keep one thing about a path. They know nothing of peers or of the
 * engine, so each is tested alone. */
#ifndef WEFT_PATH_H
#define WEFT_PATH_H

#include "common/engine/engine.h"
#include "common/engine/path/acks.h"
#include "common/engine/path/congestion.h"
#include "common/engine/path/liveness.h"
#include "common/engine/path/loss.h"
#include "common/engine/path/pmtu.h"
#include "common/engine/path/rate.h"

typedef enum {
    WEFT_PATH_VALIDATED, /* packets have passed both ways (RFC 9000, 8.2) */
    WEFT_PATH_TIMED_OUT, /* an acknowledgement is late */
    WEFT_PATH_CLEARED,   /* one has come, or none is awaited any more */
    WEFT_PATH_FAILED,    /* it stays silent while another path answers */
    WEFT_PATH_ECHOED,    /* a fresh ping was answered on this very path */
} weft_path_event;

/* What lanes.c knows of a path. */
typedef struct {
    weft_rate rate;
    uint64_t striped;         /* bytes in flight */
    weft_time passed_over_at; /* when another lane was first picked in its place; or 0 */
    uint8_t forgotten;        /* times that its rate was forgotten for that reason */
} weft_lane_use;

/* What quickest.c knows of it. */
typedef struct {
    weft_time least_rtt; /* since the paths of its lane were last compared; or 0 */
    uint8_t wins;        /* comparisons in a row */
} weft_timing;

/* Why a flow is there. */
typedef enum {
    WEFT_FLOW_GUEST,    /* the peer sends on it. We only answer */
    WEFT_FLOW_SPARE,    /* it may stand in for its path */
    WEFT_FLOW_SCOUT,    /* it is pinged, to see whether it meets a queue */
    WEFT_FLOW_RESTING,  /* it carried, and a trial shows whether it is missed */
    WEFT_FLOW_ON_TRIAL, /* it carries, and a trial shows whether that helps */
    WEFT_FLOW_CARRYING,
} weft_flow_duty;

/* What flows.c knows of a path that is a flow. Otherwise it is zeroed. */
typedef struct {
    struct weft_path *parent;
    weft_time used_at;
    uint64_t packets_before; /* the engine's `flow_packets` when it was made */
    uint8_t number;
    uint8_t duty;        /* a weft_flow_duty */
    bool has_brought;    /* any data of the peer's */
    uint8_t clear_pings; /* of a scout */
} weft_flow;

/* The part of a path that exists only while its peer is active. */
typedef struct {
    weft_flight flight;
    weft_congestion congestion;
    weft_acks acks;
    weft_loss loss;
    weft_liveness liveness;
    weft_pmtu_search pmtu_search;
    weft_plateau_search plateau_search;
    weft_lane_use lane;
    weft_timing timing;
    weft_flow flow;
    uint64_t token; /* of the peer's device */
    weft_time latest_rtt;
    weft_time full_since; /* when its backend began to refuse packets; or 0 */
    weft_time traced_at;  /* see weft_trace_metrics */
    uint32_t traced_cwnd;
    uint32_t unasked; /* packets sent since an acknowledgement was last asked for */
    bool refusing;    /* its backend had no room, or it was paced, in this turn */
    bool echo_due;    /* the peer's ping is to be answered on this very path */
    bool lossless;    /* a copy of its device's */
    bool was_in_use;  /* when it went down. The user hears only of such paths */
} weft_traffic;

static inline bool weft_traffic_has_room(const weft_traffic *traffic)
{
    return traffic->flight.count < traffic->congestion.cwnd && !traffic->refusing;
}

/* Kept small, since an idle peer has several. */
typedef struct weft_path {
    struct weft_path *next;
    weft_traffic *traffic; /* NULL while the peer is idle */
    uint64_t bytes_sent;
    uint64_t bytes_received;
    weft_rtt rtt;
    weft_address address;
    uint16_t connection_mtu; /* if lossless: of the frames that its backend cuts; 0 for no limit */
    uint32_t route;       /* the peer's name for this path, or WEFT_WIRE_UNROUTED until its hello */
    uint32_t next_number; /* the low bits, saved here while there is no `traffic` */
    uint16_t megabits;    /* its rate, likewise */
    weft_pmtu mtu;
    uint16_t capacity; /* the peer's envelopes */
    uint8_t probes;    /* hellos sent */
    uint8_t id;
    uint8_t device_id;
    uint8_t remote_device;
    uint8_t remote_rail;
    unsigned state : 2;        /* a weft_path_state. Only weft_path_apply writes it */
    unsigned probe_time : 2;   /* a weft_probe_time */
    bool checked : 1;          /* its packets carry the engine's checksum */
    bool reported_down : 1;    /* to the engine's owner */
    unsigned best_for : 3;     /* roles that it has won by measurement, whatever the costs say */
    unsigned width : 4;        /* flows that have proved worth having beside it */
    unsigned forgotten : 3;    /* half of `lane.forgotten`, saved while there is no `traffic` */
    unsigned raise_period : 8; /* see weft_plateau_on_wake */
} weft_path;

/* Moves the path as the diagram shows, and returns whether the event had an arrow there. */
bool weft_path_apply(weft_path *path, weft_path_event event);

/* 0 unless the path is a further flow of another, which exists only with its traffic. */
static inline uint8_t weft_path_flow(const weft_path *path)
{
    return path->traffic ? path->traffic->flow.number : 0;
}

static inline bool weft_path_usable(const weft_path *path)
{
    return path->state == WEFT_PATH_VALID || path->state == WEFT_PATH_SUSPECT;
}

#endif
