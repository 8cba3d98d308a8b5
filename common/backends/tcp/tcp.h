/* tcp.h: packets as frames on TCP connections over IPv4 or IPv6.
 *
 * Connections are this backend's own affair: it opens them for the first packet, and closes them
 * when they are idle or it has too many. A connection that breaks is only packets lost. */
#ifndef WEFT_TCP_H
#define WEFT_TCP_H

#include "common/backends/backend.h"

extern const weft_backend weft_backend_tcp;

#endif
