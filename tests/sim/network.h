/* network.h: hosts' links to one switch, and all that can go wrong there.
 *
 * A packet waits in its sender's queue, crosses that link, waits in the switch, crosses the
 * receiver's link, is delayed by the receiving port and then waits in its pool. The first queue
 * refuses packets when it is full; the other two drop them. A lossless device is in stream.h. */
#ifndef SIM_NETWORK_H
#define SIM_NETWORK_H

#include "common/base/list.h"
#include "common/base/packet.h"
#include "common/engine/engine.h"
#include "common/engine/wire.h"
#include "tests/sim/clock.h"
#include "tests/sim/random.h"

#define SIM_GIGABIT UINT64_C(1000000000)

/* What is wrong with one link. Nothing when zeroed. A lossless device stands still while its link
 * is cut either way or drops its frames, and is spared the rest. */
typedef struct {
    bool mute; /* it drops what the host sends */
    bool deaf; /* and what is sent to the host */
    double loss;
    size_t mtu;           /* longer packets are dropped */
    size_t frame_mtu;     /* likewise the frames that a lossless device cuts its packets into */
    uint64_t dark_routes; /* a bit for each of the link's `routes` that drops all */
} sim_link_faults;

#define SIM_ROUTES_MAX 64

/* One rail of one host. */
typedef struct {
    uint64_t rate;         /* bits a second, each way */
    uint64_t send_queue;   /* bytes */
    uint64_t switch_queue; /* bytes, towards this host */
    unsigned routes;       /* towards this host, before its link. A datagram's flow chooses one */
    uint64_t route_rate;   /* of each, with a queue as long as the switch's; 0 for no limit */
    sim_link_faults faults;
    weft_time route_free_at[SIM_ROUTES_MAX];
    weft_time up_free_at;
    weft_time down_free_at;
} sim_link;

/* One device of one host. */
typedef struct {
    struct sim_network *network;
    sim_link *link;
    unsigned host;
    unsigned device_id;
    weft_address address;
    weft_device_attr limits;
    weft_time delay;
    weft_link pool;
    uint32_t pooled;
    bool
        uncallable; /* if it is lossless: a firewall lets it open connections, but not accept any */
    weft_link probes;  /* that it has sent, likewise */
    weft_link streams; /* towards it, if it is lossless */
    weft_engine *engine;
    sim_action *on_arrival;
    void *owner;
} sim_port;

typedef struct {
    weft_link link;
    const sim_port *from;
    sim_port *to;
    weft_time lateness;
    uint8_t flow;
    size_t length;
    uint8_t bytes[];
} sim_packet;

/* Sees every packet that is sent, and returns true to drop it. */
typedef bool sim_filter(void *context, const sim_packet *packet, const weft_frames *frames);

/* None when zeroed. Chances are for each packet. A scenario may change them at any time. */
typedef struct {
    double loss;
    double burst; /* that up to `burst_length` packets in a row are lost */
    unsigned burst_length;
    double duplicate; /* that a copy follows, up to `duplicate_delay` later */
    weft_time duplicate_delay;
    double reorder; /* that it is up to `reorder_delay` late */
    weft_time reorder_delay;
    double refusal; /* that a backend takes only part of a batch, or none; for each batch */
    double damage;  /* that one byte changes, in a packet that has a checksum */
    bool outage;
    double reset;       /* that a lossless device's connection breaks; for each batch */
    bool silent_resets; /* neither engine is told of them */
    weft_time straggle; /* what a reset does not lose is read up to this late */
    bool backs_off;     /* a connection that a cut link has stalled never moves again */
    bool no_probes;     /* `probe` says no */
    double unreachable; /* that `reach` says no */
    double unpinnable;  /* that `pin` says no */
    sim_filter *filter;
    void *context;
} sim_faults;

/* In packets. */
typedef struct {
    uint64_t sent;
    uint64_t lost; /* at random, in a burst, in an outage or by a reset */
    uint64_t filtered;
    uint64_t link_drops; /* by a link's faults */
    uint64_t duplicated;
    uint64_t reordered;
    uint64_t refused;
    uint64_t queue_drops;
    uint64_t pool_drops;
    uint64_t damaged;
    uint64_t long_packets;
    uint64_t pinned;
    uint64_t halved;       /* long packets of which a reset let only a part through */
    uint64_t orphaned;     /* long packets that were half stored, and then belonged nowhere */
    uint64_t stale_pieces; /* of pinned bodies, read after their memory had changed */
    uint64_t resets;       /* connections */
    uint64_t probes;       /* of lossless devices */
    uint64_t loans;
    uint64_t longest_pin; /* bytes that either end was told it might register */
    uint64_t unpinned;    /* calls of `pin` that said no */
    uint64_t unreached;   /* calls of `reach` that said no */
} sim_tally;

typedef struct sim_network {
    sim_clock *clock;
    sim_random *random;
    sim_faults faults;
    sim_tally tally;
    uint64_t salt; /* of the switch's hash */
    unsigned burst_left;
    weft_link travelling;
    weft_link pinned;
} sim_network;

void sim_network_init(sim_network *network, sim_clock *clock, sim_random *random);
void sim_network_destroy(sim_network *network);

/* Packets that never arrived, for whatever reason. */
uint64_t sim_network_drops(const sim_network *network);

/* Which of the routes to a port a flow takes. */
unsigned sim_route_of(const sim_port *from, const sim_port *to, unsigned flow);

/* How many packets of a batch the port takes at most. */
size_t sim_port_room(const sim_port *from, size_t count);

/* Checks a packet that is being sent, and returns a copy, which is in `travelling` and may be
 * damaged. NULL if it is lost at once. */
sim_packet *sim_port_admit(sim_port *from, sim_port *to, const weft_packet *source);

/* As a backend's send: returns how many packets were taken. */
size_t sim_port_send(sim_port *from, sim_port *to, const weft_packet *packets, size_t count);

/* The oldest packet in the pool, for the caller to free; or NULL. */
sim_packet *sim_port_take(sim_port *port);

#endif
