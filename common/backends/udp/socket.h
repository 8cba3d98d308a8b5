/* socket.h: opening a rail's UDP sockets. */
#ifndef WEFT_UDP_SOCKET_H
#define WEFT_UDP_SOCKET_H

#include "common/backends/backend.h"

typedef struct {
    int fd;
    int twin_fd; /* on the same port, and to be connected; -1 if there is none */
    weft_address address;
    uint32_t capacity; /* packets that fit the receive buffer that the kernel really granted */
    bool segments;     /* UDP_SEGMENT works */
    bool merges;       /* UDP_GRO is on */
} weft_udp_socket;

/* Fails as a backend's `open` does. */
weft_status weft_udp_socket_open(weft_udp_socket *udp, const weft_rail *rail,
                                 const weft_device_config *config, size_t max_packet,
                                 weft_text *why);

/* Opens another socket on the address of `first_fd`, or returns -1. */
int weft_udp_socket_twin(int first_fd, const weft_address *address, const weft_rail *rail);

#endif
