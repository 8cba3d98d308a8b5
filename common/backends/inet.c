#include "common/backends/inet.h"

#include <arpa/inet.h>
#include <errno.h>
#include <unistd.h>

#include "common/backends/errors.h"
#include "common/base/units.h"

void weft_inet_describe(const weft_address *address, weft_text *text)
{
    struct sockaddr_in socket_address = weft_inet_socket_address(address);
    char ip[INET_ADDRSTRLEN];

    weft_text_add(text, "%s:%u", inet_ntop(AF_INET, &socket_address.sin_addr, ip, sizeof ip),
                  ntohs(socket_address.sin_port));
}

bool weft_inet_set_option(int fd, int level, int name, uint64_t value)
{
    int narrow = (int)weft_min(value, INT32_MAX);
    return setsockopt(fd, level, name, &narrow, sizeof narrow) == 0;
}

/* SO_BINDTODEVICE would also refuse what arrives on another NIC, and with two NICs on one subnet
 * Linux answers ARP from either. But nothing else steers TCP. */
void weft_inet_tie_to_rail(int fd, int type, const weft_rail *rail)
{
    uint32_t index = htonl(rail->index);

    if (type == SOCK_STREAM)
        setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, rail->name, sizeof rail->name);
    else if (!rail->loopback)
        setsockopt(fd, IPPROTO_IP, IP_UNICAST_IF, &index, sizeof index);
}

static bool claim_port(int fd, int type, const weft_rail *rail, unsigned port,
                       weft_address *address)
{
    struct sockaddr_in local = {
        .sin_family = AF_INET, .sin_port = htons((uint16_t)port), .sin_addr.s_addr = rail->ipv4};
    socklen_t length = sizeof local;

    /* The connections of the job before may still be in TIME_WAIT on this port. */
    if (type == SOCK_STREAM)
        weft_inet_set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    if (bind(fd, (struct sockaddr *)&local, length) != 0 ||
        (type == SOCK_STREAM && listen(fd, SOMAXCONN) != 0) ||
        getsockname(fd, (struct sockaddr *)&local, &length) != 0)
        return false;
    *address = weft_inet_address(&local);
    return true;
}

static bool is_taken(int error)
{
    return error == EADDRINUSE || error == EACCES;
}

weft_status weft_inet_open(int type, const weft_rail *rail, const weft_device_config *config,
                           int *fd, weft_address *address, weft_text *why)
{
    const char *protocol = type == SOCK_STREAM ? "TCP" : "UDP";
    /* The range is for firewalls, which the same-host path does not meet. */
    unsigned first = rail->loopback ? 0 : config->port_min;
    unsigned last = first ? (unsigned)weft_min(first + config->port_range - 1, UINT16_MAX) : 0;
    int error = EADDRINUSE;

    /* Two ranks may both bind a TCP port, and the one that then fails to listen needs a new socket.
     */
    for (unsigned port = first; port <= last && is_taken(error); port++) {
        *fd = socket(AF_INET, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if (*fd < 0)
            return weft_backend_no_socket(protocol, why);
        if (claim_port(*fd, type, rail, port, address)) {
            weft_inet_tie_to_rail(*fd, type, rail);
            return WEFT_OK;
        }
        error = errno;
        close(*fd);
        *fd = -1;
    }
    if (!first || !is_taken(error)) {
        weft_text_add(why, "cannot bind a %s socket: %s. Check the interface's address.", protocol,
                      strerror(error));
        return WEFT_ERR_UNAVAILABLE;
    }
    weft_text_add(why,
                  "cannot bind any %s port from %u to %u: %s. Each rank on a host needs one: "
                  "change btl_weft_port_min or raise btl_weft_port_range.",
                  protocol, first, last, strerror(error));
    return WEFT_ERR_INVALID;
}
