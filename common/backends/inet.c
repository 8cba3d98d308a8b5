#include "common/backends/inet.h"

#include <arpa/inet.h>
#include <errno.h>
#include <unistd.h>

#include "common/backends/errors.h"
#include "common/base/units.h"

static unsigned port_of(const weft_address *address)
{
    return address->bytes[WEFT_INET_PORT_AT] * 256U + address->bytes[WEFT_INET_PORT_AT + 1];
}

void weft_inet_describe(const weft_address *address, weft_text *text)
{
    weft_ip ip = weft_inet_ip(address);

    weft_text_add(text, "%s", weft_ip_is_v4(&ip) ? "" : "[");
    weft_ip_describe(&ip, text);
    weft_text_add(text, "%s:%u", weft_ip_is_v4(&ip) ? "" : "]", port_of(address));
}

bool weft_inet_set_option(int fd, int level, int name, uint64_t value)
{
    int narrow = (int)weft_min(value, INT32_MAX);
    return setsockopt(fd, level, name, &narrow, sizeof narrow) == 0;
}

/* SO_BINDTODEVICE would also refuse what arrives on another NIC, and with two NICs on one subnet
 * Linux answers ARP from either. But nothing else steers TCP, and IPv6, which has no such habit,
 * takes IPV6_UNICAST_IF only as a choice between equal routes. */
static void tie_to_rail(int fd, int type, const weft_rail *rail)
{
    bool v4 = weft_ip_is_v4(weft_rail_ip(rail));
    uint32_t index = htonl(rail->index);

    if (type == SOCK_STREAM || (!v4 && rail->crowded))
        setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, rail->name, sizeof rail->name);
    else
        setsockopt(fd, v4 ? IPPROTO_IP : IPPROTO_IPV6, v4 ? IP_UNICAST_IF : IPV6_UNICAST_IF, &index,
                   sizeof index);
}

/* A datagram passes whole or not at all, whatever ICMP has said, so that probes tell the truth. */
static void never_fragment(int fd, bool v4)
{
    if (v4) {
        weft_inet_set_option(fd, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_PROBE);
        return;
    }
    weft_inet_set_option(fd, IPPROTO_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_PROBE);
    weft_inet_set_option(fd, IPPROTO_IPV6, IPV6_DONTFRAG, 1);
}

int weft_inet_socket(int type, const weft_rail *rail)
{
    bool v4 = weft_ip_is_v4(weft_rail_ip(rail));
    int fd = socket(v4 ? AF_INET : AF_INET6, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return -1;
    /* An IPv6 address is tentative until its link has been up for a second. */
    if (!v4)
        weft_inet_set_option(fd, IPPROTO_IP, IP_FREEBIND, 1);
    if (type == SOCK_DGRAM)
        never_fragment(fd, v4);
    if (!rail->loopback && !rail->floating)
        tie_to_rail(fd, type, rail);
    return fd;
}

bool weft_inet_bind(int fd, const weft_rail *rail, unsigned port)
{
    weft_address address = {.bytes = {[WEFT_INET_PORT_AT] = (uint8_t)(port >> 8), (uint8_t)port}};
    weft_inet_name name;

    memcpy(&address, weft_rail_ip(rail), sizeof(weft_ip));
    return bind(fd, &name.any, weft_inet_name_of(&address, rail, &name)) == 0;
}

static bool claim_port(int fd, int type, const weft_rail *rail, unsigned port,
                       weft_address *address)
{
    weft_inet_name local = {0};
    socklen_t length = sizeof local;

    /* The connections of the job before may still be in TIME_WAIT on this port. */
    if (type == SOCK_STREAM)
        weft_inet_set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    if (!weft_inet_bind(fd, rail, port) || (type == SOCK_STREAM && listen(fd, SOMAXCONN) != 0) ||
        getsockname(fd, &local.any, &length) != 0)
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
        *fd = weft_inet_socket(type, rail);
        if (*fd < 0)
            return weft_backend_no_socket(protocol, why);
        if (claim_port(*fd, type, rail, port, address))
            return WEFT_OK;
        error = errno;
        close(*fd);
        *fd = -1;
    }
    if (!first || !is_taken(error)) {
        weft_text_add(why, "cannot bind a %s socket: %s.", protocol, strerror(error));
        if (weft_backend_advise_on_shortage(error, why))
            return WEFT_ERR_NO_MEMORY;
        weft_text_add(why, " Check the interface's address.");
        return WEFT_ERR_UNAVAILABLE;
    }
    weft_text_add(why,
                  "cannot bind any %s port from %u to %u: %s. Each rank on a host needs one: "
                  "change btl_weft_port_min or raise btl_weft_port_range.",
                  protocol, first, last, strerror(error));
    return WEFT_ERR_INVALID;
}
