/* lanes.h: which paths carry a peer's traffic.
 *
 * A lane is the best paths between one of our rails and one of the peer's. What fits one packet
 * takes the quickest lane. Anything longer is cut into pieces, and each piece takes the lane that,
 * by what it holds and what it has been seen to carry, will deliver it first. A flow that
 * carries counts as one more. Within a lane the devices' costs choose, until a measurement has. */
#ifndef WEFT_LANES_H
#define WEFT_LANES_H

#include "common/engine/directory.h"

#define WEFT_LANES_MAX 8 /* as many NICs as large hosts have */

typedef struct {
    weft_path *quick; /* for what fits one packet */
    weft_path *bulk;  /* for the rest, whenever the backend of the next two cannot reach the peer */
    weft_path *small; /* for a run of packets */
    weft_path *large; /* for a large transfer */
} weft_lane;

typedef struct {
    weft_path *quick; /* the quickest lane's; NULL until a path is validated */
    unsigned count;
    weft_lane items[WEFT_LANES_MAX]; /* in the devices' order of cost */
    weft_path *rival;                /* on trial in this role, in its lane; or NULL */
    uint8_t rival_role;
    uint16_t tiny_size; /* of the latest packet of a stream, if it went alone */
} weft_lanes;

#define WEFT_EACH_LANE(lane, activity)                                                             \
    for (const weft_lane *(lane) = (activity)->lanes.items;                                        \
         (lane) < (activity)->lanes.items + (activity)->lanes.count; (lane)++)

/* Sets the activity's lanes, and `quick`, from the usable paths. */
void weft_lanes_choose(weft_engine *engine, weft_activity *activity);

/* The path for the front of a backlog, which may have no room; or NULL if it is better to wait.
 * `piece` is how many bytes to give it, or UINT64_MAX if there is no other lane. */
weft_path *weft_lanes_pick(weft_engine *engine, weft_activity *activity, bool large,
                           uint64_t backlog, uint64_t *piece, weft_time now);

/* Gives the path these roles for good: WEFT_ROLE_TINY among all of the peer's paths, and the others
 * within its lane. */
void weft_lanes_prefer(weft_engine *engine, weft_activity *activity, weft_path *best,
                       unsigned roles);

/* What the devices' costs say of a path in one role. The lowest is the first guess. */
uint32_t weft_lanes_cost(const weft_engine *engine, const weft_path *path, unsigned role);

/* The lane on the path's rails, or NULL. */
const weft_lane *weft_lanes_of(const weft_engine *engine, const weft_activity *activity,
                               const weft_path *path);

#endif
