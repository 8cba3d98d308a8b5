/* rail.h: a local network interface, as a backend needs to know it. */
#ifndef WEFT_RAIL_H
#define WEFT_RAIL_H

#include <net/if.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    char name[IF_NAMESIZE];
    unsigned index;
    uint32_t mtu;
    uint32_t speed;   /* Mbit/s as advertised; 0 if unknown */
    uint32_t ipv4;    /* in network order; 0 if it has none */
    uint32_t netmask; /* likewise */
    uint8_t mac[6];
    bool ethernet;
    bool loopback;
    bool near; /* attached to the cores that this process runs on */
} weft_rail;

#endif
