/* checks.h: running a workload to its end, and judging how it went. */
#ifndef SIM_CHECKS_H
#define SIM_CHECKS_H

#include "tests/sim/workload.h"

/* Runs until every operation has finished, and fails if they hang or if an engine gives up. */
void sim_finish(sim_world *world);

/* Finishes, and then runs until nothing more happens. Fails unless that comes about, with every
 * peer idle and holding no memory. The faults stay as they are. */
void sim_settle(sim_world *world);

/* Brings two hosts into contact on all their paths, and leaves them active. */
void sim_connect(sim_host *one, sim_host *other);

unsigned sim_proven_paths(const weft_peer *peer);

/* The path from `host` to `other` on that device. */
const weft_path *sim_path(sim_host *host, const sim_host *other, unsigned device_id);

/* Every engine's counters, added up. */
weft_counters sim_counters(const sim_world *world);

/* The share of one link's rate that `bytes` in `span` amount to, in percent. */
uint64_t sim_percent_of_link(const sim_host *host, uint64_t bytes, weft_time span);

/* The same for what a flow has done since it was started, on its receiver's link. */
uint64_t sim_goodput(const sim_flow *flow);

#endif
