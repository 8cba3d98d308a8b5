/* interfaces.h: what the kernel says about this host's network interfaces. */
#ifndef WEFT_INTERFACES_H
#define WEFT_INTERFACES_H

#include <stddef.h>

#include "common/backends/rail.h"

/* One for each address, and one for each interface that has none. An interface's entries stand
 * together, with its best address first. The host's own addresses on lo count as another
 * interface, which is not loopback. */
typedef struct {
    weft_rail rail;          /* with that one address */
    char label[IF_NAMESIZE]; /* the address's, such as eth0:1 */
    bool up;                 /* and with a carrier */
    bool waiting;            /* it would be up if it had a carrier */
    bool member;             /* of a bridge or a bond, which takes all its packets */

    /* Evidence of where it leads. */
    bool dead_end;       /* nowhere: a dummy, an empty bridge, a veth with both ends here */
    bool hardware;       /* to a NIC, rather than only to containers or guests */
    bool tunnel;         /* through some other interface, whatever speed it advertises */
    bool has_neighbours; /* somebody on it has answered this host */
} weft_interface;

/* Returns an array for free(), or NULL with errno. */
weft_interface *weft_interfaces_list(size_t *count);

#endif
