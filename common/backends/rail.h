/* rail.h: a local network interface, as a backend needs to know it. */
#ifndef WEFT_RAIL_H
#define WEFT_RAIL_H

#include <net/if.h>
#include <stdint.h>

#include "common/backends/ip.h"

#define WEFT_RAIL_ADDRESSES 8

typedef struct {
    char name[IF_NAMESIZE];
    unsigned index;
    unsigned beneath; /* of a tunnel: the index of the interface that carries it; or 0 */
    uint32_t mtu;
    uint32_t neighbour_mtu; /* of the route to its own network, if that is less; or 0 */
    uint32_t speed;         /* Mbit/s as advertised; 0 if unknown */
    /* Those that the settings allow, best first: IPv4, IPv6, link-local. Sockets are bound to the
     * first, which is all zeros if there is none. */
    weft_subnet addresses[WEFT_RAIL_ADDRESSES];
    uint8_t address_count;
    uint8_t mac[6];
    uint8_t traffic_class; /* for the IP header of all that is sent on it */
    bool ethernet;
    bool loopback;
    bool near;          /* attached to the cores that this process runs on */
    bool routed;        /* some route leads through it beyond its own networks */
    bool narrow_routes; /* some have a smaller MTU than it has */
    bool crowded;       /* another interface of this host is on the same IP network */
    bool floating; /* its address is the host's rather than a link's, so routes choose the way */
    bool spare;    /* seldom used, so not worth a descriptor that only adds speed */
} weft_rail;

static inline const weft_ip *weft_rail_ip(const weft_rail *rail)
{
    return &rail->addresses[0].ip;
}

static inline bool weft_rail_same_interface(const weft_rail *a, const weft_rail *b)
{
    return a->index == b->index && a->loopback == b->loopback;
}

/* For frames that no route applies to. */
static inline uint32_t weft_rail_frame_mtu(const weft_rail *rail)
{
    return rail->neighbour_mtu ? rail->neighbour_mtu : rail->mtu;
}

/* Reads the first line of a file in the interface's folder of sysfs. */
bool weft_rail_attribute(const weft_rail *rail, const char *name, char *line, int size);

#endif
