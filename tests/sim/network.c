#include "tests/sim/network.h"

#include "tests/sim/harness.h"

/* Ethernet's header, checksum, preamble and gap. */
#define FRAMING 38

static weft_time time_for(const sim_link *link, uint64_t bytes)
{
    return bytes * 8 * WEFT_S / link->rate;
}

static bool is_full(const sim_link *link, weft_time free_at, uint64_t queue, weft_time now)
{
    return free_at > now + time_for(link, queue);
}

/* Returns when the packet will have crossed. */
static weft_time occupy(const sim_link *link, weft_time *free_at, size_t length, weft_time now)
{
    *free_at = weft_max(*free_at, now) + time_for(link, length + FRAMING);
    return *free_at;
}

static void drop(sim_packet *packet, uint64_t *count)
{
    ++*count;
    weft_list_remove(&packet->link);
    free(packet);
}

static void reach_port(void *subject)
{
    sim_packet *packet = subject;
    sim_port *port = packet->to;

    if (port->pooled == port->limits.capacity) {
        drop(packet, &port->network->tally.pool_drops);
        return;
    }
    weft_list_remove(&packet->link);
    weft_list_append(&port->pool, &packet->link);
    port->pooled++;
    port->on_arrival(port->owner);
}

static bool spoils(sim_network *network, const sim_link_faults *faults, const sim_packet *packet)
{
    return (faults->mtu && packet->length > faults->mtu) ||
           (faults->loss > 0 && sim_chance(network->random, faults->loss));
}

static void reach_switch(void *subject)
{
    sim_packet *packet = subject;
    sim_network *network = packet->to->network;
    sim_link *link = packet->to->link;
    weft_time now = network->clock->now;

    const sim_link_faults *out = &packet->from->link->faults;
    if (out->mute || link->faults.deaf || spoils(network, out, packet) ||
        spoils(network, &link->faults, packet)) {
        drop(packet, &network->tally.link_drops);
        return;
    }
    if (is_full(link, link->down_free_at, link->switch_queue, now)) {
        drop(packet, &network->tally.queue_drops);
        return;
    }
    weft_time crossed = occupy(link, &link->down_free_at, packet->length, now);
    sim_clock_plan(network->clock, crossed + packet->to->delay + packet->lateness, reach_port,
                   packet);
}

unsigned sim_route_of(const sim_port *from, const sim_port *to, unsigned flow)
{
    sim_random hash = {to->network->salt +
                       ((uint64_t)from->host << 16 | from->device_id << 8 | flow)};

    return (unsigned)(sim_next(&hash) % to->link->routes);
}

static void reach_routes(void *subject)
{
    sim_packet *packet = subject;
    sim_network *network = packet->to->network;
    sim_link *link = packet->to->link;
    unsigned route = sim_route_of(packet->from, packet->to, packet->flow);
    sim_link narrow = {.rate = link->route_rate};
    weft_time *free_at = &link->route_free_at[route];
    weft_time now = network->clock->now;

    if (link->faults.dark_routes >> route & 1)
        drop(packet, &network->tally.link_drops);
    else if (!narrow.rate)
        reach_switch(packet);
    else if (is_full(&narrow, *free_at, link->switch_queue, now))
        drop(packet, &network->tally.queue_drops);
    else
        sim_clock_plan(network->clock, occupy(&narrow, free_at, packet->length, now), reach_switch,
                       packet);
}

static sim_packet *make_packet(sim_port *from, sim_port *to, const weft_packet *source)
{
    size_t length = weft_packet_length(source);
    sim_packet *packet = sim_allocate(sizeof *packet + length);

    *packet = (sim_packet){.from = from, .to = to, .flow = source->flow, .length = length};
    weft_packet_copy(packet->bytes, source);
    weft_list_append(&from->network->travelling, &packet->link);
    return packet;
}

static bool is_lost(sim_network *network)
{
    const sim_faults *faults = &network->faults;

    if (network->burst_left == 0 && sim_chance(network->random, faults->burst))
        network->burst_left = (unsigned)sim_between(network->random, 1, faults->burst_length);
    if (network->burst_left == 0)
        return faults->outage || sim_chance(network->random, faults->loss);
    network->burst_left--;
    return true;
}

static void check_limits(const sim_port *from, const sim_port *to, const weft_packet *packet)
{
    size_t envelope = weft_min(from->limits.max_packet, to->limits.max_packet);

    SIM_REQUIRE(packet->is_long == (weft_packet_length(packet) > envelope));
    SIM_REQUIRE(packet->is_long || !packet->pin);
    SIM_REQUIRE(!from->limits.must_pin || packet->pin == packet->is_long);
    /* The tcp backend has one byte for the length of a head. */
    if (packet->is_long)
        SIM_REQUIRE(packet->head_length <= UINT8_MAX &&
                    packet->body_length <= from->limits.max_long);
}

sim_packet *sim_port_admit(sim_port *from, sim_port *to, const weft_packet *source)
{
    sim_network *network = from->network;
    const sim_faults *faults = &network->faults;
    sim_packet *packet = make_packet(from, to, source);
    weft_frames frames;

    check_limits(from, to, source);
    SIM_REQUIRE(weft_wire_decode(packet->bytes, packet->length, &frames));
    network->tally.sent++;
    if (faults->filter && faults->filter(faults->context, packet, &frames)) {
        drop(packet, &network->tally.filtered);
        return NULL;
    }
    if (from->limits.lossless ? faults->outage : is_lost(network)) {
        drop(packet, &network->tally.lost);
        return NULL;
    }
    if (frames.header.flags & WEFT_WIRE_CHECKED && sim_chance(network->random, faults->damage)) {
        size_t at = sim_spread(network->random, 1, packet->length) - 1;
        packet->bytes[at] ^= (uint8_t)sim_between(network->random, 1, UINT8_MAX);
        /* Between ranks that want no checksums, a hello without this flag is any unchecked packet,
         * and its damage is the backend's to find. */
        if (frames.has_hello && frames.hello.checking == WEFT_CHECK_NONE && at == 0)
            packet->bytes[0] = (source->head[0] ^ 0x10) | WEFT_WIRE_CHECKED;
        network->tally.damaged++;
    }
    return packet;
}

static void send_one(sim_port *from, sim_port *to, const weft_packet *source)
{
    sim_network *network = from->network;
    const sim_faults *faults = &network->faults;
    weft_time at = occupy(from->link, &from->link->up_free_at, weft_packet_length(source),
                          network->clock->now);
    sim_packet *packet = sim_port_admit(from, to, source);

    if (!packet)
        return;
    if (sim_chance(network->random, faults->reorder)) {
        packet->lateness = sim_between(network->random, 1, faults->reorder_delay);
        network->tally.reordered++;
    }
    sim_clock_plan(network->clock, at, to->link->routes ? reach_routes : reach_switch, packet);
    if (sim_chance(network->random, faults->duplicate)) {
        at += sim_spread(network->random, 1, faults->duplicate_delay);
        sim_clock_plan(network->clock, at, reach_switch, make_packet(from, to, source));
        network->tally.duplicated++;
    }
}

size_t sim_port_room(const sim_port *from, size_t count)
{
    sim_network *network = from->network;

    SIM_REQUIRE(count > 0 && count <= weft_min(2 * from->limits.run_count, WEFT_BATCH_MAX));
    if (sim_chance(network->random, network->faults.refusal))
        return sim_between(network->random, 0, count - 1);
    return count;
}

size_t sim_port_send(sim_port *from, sim_port *to, const weft_packet *packets, size_t count)
{
    sim_network *network = from->network;
    const sim_link *link = from->link;
    size_t room = sim_port_room(from, count);
    size_t taken = 0;

    while (taken < room && !is_full(link, link->up_free_at, link->send_queue, network->clock->now))
        send_one(from, to, &packets[taken++]);
    network->tally.refused += count - taken;
    return taken;
}

sim_packet *sim_port_take(sim_port *port)
{
    if (port->pooled == 0)
        return NULL;
    port->pooled--;
    return WEFT_CONTAINER(weft_list_pop(&port->pool), sim_packet, link);
}

uint64_t sim_network_drops(const sim_network *network)
{
    const sim_tally *tally = &network->tally;
    return tally->lost + tally->link_drops + tally->filtered + tally->queue_drops +
           tally->pool_drops;
}

void sim_network_init(sim_network *network, sim_clock *clock, sim_random *random)
{
    *network = (sim_network){
        .clock = clock, .random = random, .salt = sim_next(&(sim_random){random->state})};
    weft_list_init(&network->travelling);
    weft_list_init(&network->pinned);
}

void sim_network_destroy(sim_network *network)
{
    for (weft_link *at = network->travelling.next, *next; at != &network->travelling; at = next) {
        next = at->next;
        free(WEFT_CONTAINER(at, sim_packet, link));
    }
}
