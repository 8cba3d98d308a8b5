/* interfaces.h: what the kernel says about this host's network interfaces. */
#ifndef WEFT_INTERFACES_H
#define WEFT_INTERFACES_H

#include <stddef.h>

#include "common/backends/rail.h"

/* One for each IPv4 address, and one for each interface that has none. */
typedef struct {
    weft_rail rail;
    char label[IF_NAMESIZE]; /* the address's, such as eth0:1 */
    bool up;                 /* and with a carrier */
} weft_interface;

/* Returns an array for free(), or NULL with errno. */
weft_interface *weft_interfaces_list(size_t *count);

#endif
