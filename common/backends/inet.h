/* inet.h: what the backends over IP share. Their addresses begin with a weft_ip and two bytes of
 * port, in network order. A link-local address is one on the device's own rail. */
#ifndef WEFT_INET_H
#define WEFT_INET_H

#include <netinet/in.h>

#include "common/backends/backend.h"

#define WEFT_INET_PORT_AT      sizeof(weft_ip)
#define WEFT_INET_ADDRESS_SIZE (WEFT_INET_PORT_AT + 2)

/* An address as the kernel has it. */
typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} weft_inet_name;

static inline weft_ip weft_inet_ip(const weft_address *address)
{
    weft_ip ip;

    memcpy(&ip, address, sizeof ip);
    return ip;
}

static inline weft_address weft_inet_address(const weft_inet_name *name)
{
    weft_address address = {0};

    if (name->any.sa_family == AF_INET) {
        weft_ip ip = weft_ip_from_v4(&name->v4.sin_addr);
        memcpy(address.bytes, &ip, sizeof ip);
    } else {
        memcpy(address.bytes, &name->v6.sin6_addr, sizeof(weft_ip));
    }
    /* Both families have it in the same place. */
    memcpy(address.bytes + WEFT_INET_PORT_AT, &name->v4.sin_port, 2);
    return address;
}

/* Returns the name's length. */
static inline socklen_t weft_inet_name_of(const weft_address *address, const weft_rail *rail,
                                          weft_inet_name *name)
{
    weft_ip ip = weft_inet_ip(address);
    in_port_t port;

    memcpy(&port, address->bytes + WEFT_INET_PORT_AT, sizeof port);
    if (weft_ip_is_v4(&ip)) {
        name->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = port};
        memcpy(&name->v4.sin_addr, ip.bytes + WEFT_IPV4_AT, sizeof name->v4.sin_addr);
        return sizeof name->v4;
    }
    name->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6,
                                     .sin6_port = port,
                                     .sin6_scope_id = weft_ip_is_link_local(&ip) ? rail->index : 0};
    memcpy(&name->v6.sin6_addr, &ip, sizeof ip);
    return sizeof name->v6;
}

/* The bytes of IP header before each packet on this rail. */
static inline uint32_t weft_inet_header_size(const weft_rail *rail)
{
    return weft_ip_is_v4(weft_rail_ip(rail)) ? 20 : 40;
}

void weft_inet_describe(const weft_address *address, weft_text *text);

/* Sets an integer option, cutting the value to fit. */
bool weft_inet_set_option(int fd, int level, int name, uint64_t value);

/* A non-blocking socket of the rail's family, whose packets leave by the rail. -1 on failure. */
int weft_inet_socket(int type, const weft_rail *rail);

/* Has such a socket's packets leave by the interface that is now the rail's. False if that is gone.
 */
bool weft_inet_tie(int fd, int type, const weft_rail *rail);

/* Whether it is bound to an interface that is no longer the rail's. Only a privilege could undo
 * that, so the socket has to be replaced. */
bool weft_inet_is_stranded(int fd, const weft_rail *rail);

/* Binds to the rail's address, and to a port or with 0 to any. */
bool weft_inet_bind(int fd, const weft_rail *rail, unsigned port);

/* The ports that the settings allow. Zeroed for any. */
weft_ports weft_inet_ports(const weft_rail *rail, const weft_device_config *config);

/* Opens such a socket on a port that the settings allow. One of type SOCK_STREAM listens. Fails as
 * a backend's `open` does. */
weft_status weft_inet_open(int type, const weft_rail *rail, const weft_device_config *config,
                           int *fd, weft_address *address, weft_text *why);

/* Opens the successor of one of those that is stranded, even before the rail has its IP address
 * back. -1 on failure. */
int weft_inet_reopen(int type, const weft_rail *rail, const weft_address *address);

#endif
