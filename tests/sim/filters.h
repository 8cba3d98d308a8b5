/* filters.h: dropping particular packets. */
#ifndef SIM_FILTERS_H
#define SIM_FILTERS_H

#include "tests/sim/world.h"

typedef bool sim_match(const sim_packet *packet, const weft_frames *frames);

sim_match sim_is_any, sim_is_hello, sim_is_ack, sim_is_credit, sim_is_close, sim_is_ping,
    sim_is_message, sim_is_eth, sim_is_udp, sim_is_tcp, sim_is_datagram;

typedef struct {
    sim_match *match;
    const sim_host *from; /* NULL for any */
    uint64_t drop;        /* how many more of the matching packets to drop */
    uint64_t seen;        /* matching packets, dropped or not */
} sim_rule;

#define SIM_ALL UINT64_MAX

/* Makes the rule, which the caller keeps, the network's filter. */
void sim_apply(sim_world *world, sim_rule *rule);

#endif
