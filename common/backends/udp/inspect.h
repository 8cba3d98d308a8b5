/* inspect.h: what the kernel shows of another process's socket on this host. */
#ifndef WEFT_UDP_INSPECT_H
#define WEFT_UDP_INSPECT_H

#include "common/base/packet.h"

typedef enum {
    WEFT_UDP_UNKNOWN, /* there is no /proc */
    WEFT_UDP_CLOSED,
    WEFT_UDP_EMPTY,
    WEFT_UDP_UNREAD, /* packets wait in it */
} weft_udp_sight;

weft_udp_sight weft_udp_inspect(const weft_address *address);

/* Has a socket that is about to be closed look closed, though a forked child may keep it. */
void weft_udp_disown(int fd);

#endif
