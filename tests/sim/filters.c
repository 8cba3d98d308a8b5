#include "tests/sim/filters.h"

#define MATCH(name, condition)                                                                     \
    bool name(const sim_packet *packet, const weft_frames *frames)                                 \
    {                                                                                              \
        (void)packet;                                                                              \
        (void)frames;                                                                              \
        return condition;                                                                          \
    }

MATCH(sim_is_any, true)
MATCH(sim_is_hello, frames->has_hello)
MATCH(sim_is_ack, frames->ack_count > 0)
MATCH(sim_is_credit, frames->has_credit)
MATCH(sim_is_close, frames->has_close)
MATCH(sim_is_ping, (frames->header.flags & WEFT_WIRE_URGENT) &&
                       frames->content == WEFT_CONTENT_NONE && !frames->has_close)
MATCH(sim_is_message, frames->content == WEFT_CONTENT_MESSAGES)
MATCH(sim_is_eth, packet->from->device_id == SIM_ETH)
MATCH(sim_is_udp, packet->from->device_id == SIM_UDP)
MATCH(sim_is_tcp, packet->from->limits.lossless)
MATCH(sim_is_datagram, !packet->from->limits.lossless)

static bool follow_rule(void *context, const sim_packet *packet, const weft_frames *frames)
{
    sim_rule *rule = context;

    if ((rule->from && packet->from->host != rule->from->index) || !rule->match(packet, frames))
        return false;
    rule->seen++;
    if (rule->drop == 0)
        return false;
    rule->drop--;
    return true;
}

void sim_apply(sim_world *world, sim_rule *rule)
{
    world->network.faults.filter = follow_rule;
    world->network.faults.context = rule;
}
