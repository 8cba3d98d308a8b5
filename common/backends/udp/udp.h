/* udp.h: packets as UDP datagrams over IPv4 or IPv6. Two sockets a rail, however many peers, and no
 * privileges. */
#ifndef WEFT_UDP_H
#define WEFT_UDP_H

#include "common/backends/backend.h"

extern const weft_backend weft_backend_udp;

#endif
