/* route.h: asking the kernel how an address is reached. */
#ifndef WEFT_ROUTE_H
#define WEFT_ROUTE_H

#include "common/backends/rail.h"
#include "common/base/bytes.h"

#define WEFT_ROUTE_WAYS 16 /* further interfaces of one multipath route are not seen */

typedef struct {
    unsigned count;
    unsigned interfaces[WEFT_ROUTE_WAYS]; /* that it leaves by, each once */
    uint32_t mtu;                         /* or 0, for that of the interface */
    bool by_gateway;
} weft_route;

/* From the attributes of a row of RTM_GETROUTE. */
weft_route weft_route_read(weft_slice attributes);

bool weft_route_takes(const weft_route *route, unsigned interface);

/* The route that a socket on the rail would take, policy rules included. With no rail, that of an
 * unbound socket. False if there is none, or if the address is this host's. */
bool weft_route_find(const weft_rail *rail, const weft_ip *to, weft_route *route);

/* The longest IP packet that is meant to go from the rail to that address. */
uint32_t weft_route_mtu(const weft_rail *rail, const weft_ip *to);

#endif
