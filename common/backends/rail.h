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
    uint32_t mtu;
    uint32_t speed; /* Mbit/s as advertised; 0 if unknown */
    /* Those that the settings allow, best first: IPv4, IPv6, link-local. Sockets are bound to the
     * first, which is all zeros if there is none. */
    weft_subnet addresses[WEFT_RAIL_ADDRESSES];
    uint8_t address_count;
    uint8_t mac[6];
    bool ethernet;
    bool loopback;
    bool near;     /* attached to the cores that this process runs on */
    bool routed;   /* some route leads through it to a gateway */
    bool crowded;  /* another interface of this host is on the same IP network */
    bool floating; /* its address is the host's rather than a link's, so routes choose the way */
    bool spare;    /* seldom used, so not worth a descriptor that only adds speed */
} weft_rail;

static inline const weft_ip *weft_rail_ip(const weft_rail *rail)
{
    return &rail->addresses[0].ip;
}

#endif
