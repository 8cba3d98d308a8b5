/* rawsock.h: packet sockets for a process without CAP_NET_RAW, from the program weft-rawsock. */
#ifndef WEFT_ETH_RAWSOCK_H
#define WEFT_ETH_RAWSOCK_H

#include "common/backends/eth/grant.h"
#include "common/base/status.h"
#include "common/base/text.h"

/* Whether btl_weft_rawsock may have this value. The empty string is auto. */
bool weft_rawsock_is_valid(const char *setting);

/* Gets unbound sockets with their filters in place, and the station that those are for. Starts no
 * process if the program is absent or plainly not enabled. Fails as a backend's `open` does, and
 * then leaves `fds` alone. */
weft_status weft_rawsock_open(const char *setting, int fds[WEFT_ETH_SOCKETS], uint8_t *station,
                              weft_text *why);

#endif
