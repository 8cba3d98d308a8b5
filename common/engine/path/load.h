/* load.h: how long the ranks of a host take to answer, whatever the path.
 *
 * On a host that is short of CPUs, an answer waits for its rank's turn on one. A path's own round
 * trip learns that too slowly, and meanwhile every rank pings, probes and reconnects to every peer,
 * which takes the very time that is short. So a process with many active peers repeats nothing
 * sooner than the ranks of the peer's host have lately been answering. */
#ifndef WEFT_LOAD_H
#define WEFT_LOAD_H

#include "common/base/units.h"

/* Unknown when zeroed. */
typedef struct {
    uint32_t smoothed; /* nanoseconds */
} weft_load;

/* The oldest packet on some path was acknowledged after this long. `ack_delay` is how long the peer
 * says that it held the acknowledgement. */
void weft_load_update(weft_load *load, weft_time sample, weft_time ack_delay);

/* The least time to give a peer on the host, when this many are active in all. 0 for a few, whose
 * pings cost nothing. `all` is the load of all hosts together, which stands in for an unknown one.
 */
weft_time weft_load_least_wait(weft_load host, weft_load all, uint32_t active_peers);

#endif
