/* socket.h: packet sockets and their rings. Each call returns false, with errno, on failure. */
#ifndef WEFT_ETH_SOCKET_H
#define WEFT_ETH_SOCKET_H

#include "common/backends/rail.h"
#include "common/memory/envelopes.h"

/* Binds to a rail. A socket with `type` 0 receives nothing. */
bool weft_eth_socket_bind(int fd, const weft_rail *rail, uint16_t type);

/* Sets up and maps a PACKET_RX_RING or a PACKET_TX_RING for `count` frames of `frame_size`. */
bool weft_eth_socket_ring(int fd, int kind, size_t frame_size, size_t count, weft_envelopes *ring);

#endif
