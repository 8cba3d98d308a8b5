/* links.h: following an interface that is deleted and made again, here or on a peer's host.
 *
 * A restart of a host's network does that to a bond, a bridge or a VLAN. The name and the IP
 * addresses come back, but the index is new, so our sockets must be bound again. The MAC may be new
 * too, so a backend that goes by MAC is told to look up the far end of each silent path. */
#ifndef WEFT_LINKS_H
#define WEFT_LINKS_H

#include "common/discovery/devices.h"

typedef struct {
    int fd;           /* a netlink socket that reports each change to an interface */
    bool missed;      /* it has lost some reports */
    uint32_t pending; /* a bit for each device that has yet to be relinked */
    weft_time read_at;
    weft_time resolve_at; /* the next look-up of a peer's address */
    uint32_t cursor;      /* the peer that was considered last */
    uint32_t round;       /* counts the passes over all peers */
} weft_links;

/* To be called before the interfaces are listed, so that no change is missed. False, with errno, on
 * failure. Closing is safe after that too. */
bool weft_links_open(weft_links *links);
void weft_links_close(weft_links *links);

/* Returns whether a device has been relinked. */
bool weft_links_maintain(weft_links *links, const weft_engine *engine, weft_devices *devices,
                         weft_time now);

/* A look-up has found a new address. The other ranks of that host have one too, so go on at once.
 */
static inline void weft_links_on_resolved(weft_links *links)
{
    links->resolve_at = 0;
}

#endif
