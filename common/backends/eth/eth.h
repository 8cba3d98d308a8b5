/* eth.h: packets as raw Ethernet frames, through memory-mapped rings. Needs CAP_NET_RAW or
 * weft-rawsock, and reaches only the hosts on the rail's own segment. */
#ifndef WEFT_ETH_H
#define WEFT_ETH_H

#include "common/backends/backend.h"

extern const weft_backend weft_backend_eth;

#endif
