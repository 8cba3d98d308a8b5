/* flows.h: further flows of a path, which a network may route or limit apart from it.
 *
 * A flow is a path of its own, with its own packet numbers, window and liveness. It shares its
 * parent's id and address, so it needs no hello: either end makes it on first use, and drops it
 * when it has gone unused. It starts out down, and so is used only once a ping has been answered on
 * it. Nothing outside the engine sees one. */
#ifndef WEFT_FLOWS_H
#define WEFT_FLOWS_H

#include "common/engine/directory.h"

#define WEFT_CARRYING_MAX 32 /* to one peer, on all rails */

typedef struct {
    uint32_t count;
    uint8_t latest;      /* the number that we opened last */
    bool restored;       /* see weft_flows_restore */
    uint8_t rescues;     /* in this silence */
    weft_time rescue_at; /* the latest */
} weft_flows;

#define WEFT_EACH_FLOW(path, activity)                                                             \
    for (weft_path * (path) = (activity)->flows.count ? weft_flows_from((activity)->peer->paths)   \
                                                      : NULL;                                      \
         (path); (path) = weft_flows_from((path)->next))

static inline weft_path *weft_flows_from(weft_path *path)
{
    while (path && !weft_path_flow(path))
        path = path->next;
    return path;
}

static inline bool weft_flows_carries(const weft_path *path)
{
    return path->traffic && path->traffic->flow.duty >= WEFT_FLOW_ON_TRIAL;
}

/* Whether we can open flows of this path. */
bool weft_flows_possible(const weft_engine *engine, const weft_path *path);

/* Gives up to `count` of the parent's flows that have no duty this one. Returns how many. */
unsigned weft_flows_open(weft_engine *engine, weft_activity *activity, weft_path *parent,
                         unsigned count, weft_flow_duty duty, weft_time now);

/* The flow that a packet has come by. NULL when out of memory. */
weft_path *weft_flows_on_packet(weft_engine *engine, weft_activity *activity, weft_path *parent,
                                uint8_t number, bool has_content, weft_time now);

/* Bulk data follows a pause: opens as many flows as were worth having before it. */
void weft_flows_restore(weft_engine *engine, weft_activity *activity, weft_time now);

/* A route may have gone dark: opens some spares for a path, if it can have any. */
void weft_flows_open_spares(weft_engine *engine, weft_activity *activity, weft_path *parent,
                            weft_time now);

/* Opens spares for a peer that answers on no path, drops the flows that are unused, and
 * divides the peer's envelopes among those that carry. */
weft_time weft_flows_deadline(const weft_activity *activity);
void weft_flows_on_timer(weft_engine *engine, weft_activity *activity, weft_time now);

/* The peer is going idle, with nothing in flight. */
void weft_flows_drop_all(weft_engine *engine, weft_activity *activity);

#endif
