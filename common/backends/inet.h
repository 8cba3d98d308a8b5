/* inet.h: what the backends over IP share. Their addresses begin with four bytes of IPv4 and two of
 * port, both in network order. */
#ifndef WEFT_INET_H
#define WEFT_INET_H

#include <netinet/in.h>

#include "common/backends/backend.h"

#define WEFT_INET_ADDRESS_SIZE 6

static inline weft_address weft_inet_address(const struct sockaddr_in *socket_address)
{
    weft_address address = {0};

    memcpy(address.bytes, &socket_address->sin_addr, 4);
    memcpy(address.bytes + 4, &socket_address->sin_port, 2);
    return address;
}

static inline struct sockaddr_in weft_inet_socket_address(const weft_address *address)
{
    struct sockaddr_in socket_address = {.sin_family = AF_INET};

    memcpy(&socket_address.sin_addr, address->bytes, 4);
    memcpy(&socket_address.sin_port, address->bytes + 4, 2);
    return socket_address;
}

void weft_inet_describe(const weft_address *address, weft_text *text);

/* Sets an integer option, cutting the value to fit. */
bool weft_inet_set_option(int fd, int level, int name, uint64_t value);

/* Has the socket's packets leave by this rail. */
void weft_inet_tie_to_rail(int fd, int type, const weft_rail *rail);

/* Opens a non-blocking socket on the rail's address and a port that the settings allow. One of type
 * SOCK_STREAM listens. Fails as a backend's `open` does. */
weft_status weft_inet_open(int type, const weft_rail *rail, const weft_device_config *config,
                           int *fd, weft_address *address, weft_text *why);

#endif
