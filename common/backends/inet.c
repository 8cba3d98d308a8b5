#include "common/backends/inet.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/ip.h>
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
 * Linux answers ARP from either. But nothing else steers TCP, and IPv6, which does not do that,
 * takes IPV6_UNICAST_IF only as a choice between equal routes. */
bool weft_inet_tie(int fd, int type, const weft_rail *rail)
{
    bool v4 = weft_ip_is_v4(weft_rail_ip(rail));
    uint32_t index = htonl(rail->index);

    if (rail->loopback || rail->floating)
        return true;
    /* Before Linux 5.7 this needs a privilege, and without it the routes have to do. */
    if (type == SOCK_STREAM || (!v4 && rail->crowded))
        return setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, rail->name, sizeof rail->name) == 0 ||
               errno != ENODEV;
    return setsockopt(fd, v4 ? IPPROTO_IP : IPPROTO_IPV6, v4 ? IP_UNICAST_IF : IPV6_UNICAST_IF,
                      &index, sizeof index) == 0 ||
           errno != EADDRNOTAVAIL;
}

bool weft_inet_is_stranded(int fd, const weft_rail *rail)
{
    char name[IF_NAMESIZE] = "";

    if (getsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, name, &(socklen_t){sizeof name}) != 0)
        return errno == ENODEV;
    return *name && strcmp(name, rail->name) != 0;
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
    /* The low bits would tell switches to mark where they now drop, and udp reads no marks. A
     * listener passes its class on to what it accepts. */
    if (rail->traffic_class)
        weft_inet_set_option(fd, v4 ? IPPROTO_IP : IPPROTO_IPV6, v4 ? IP_TOS : IPV6_TCLASS,
                             rail->traffic_class & ~(unsigned)IPTOS_ECN_MASK);
    if (weft_inet_tie(fd, type, rail))
        return fd;
    /* While the interface is gone, the routes would lead over some other network. */
    close(fd);
    errno = ENODEV;
    return -1;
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

int weft_inet_reopen(int type, const weft_rail *rail, const weft_address *address)
{
    int fd = weft_inet_socket(type, rail);

    if (fd < 0)
        return -1;
    weft_inet_set_option(fd, IPPROTO_IP, IP_FREEBIND, 1);
    if (claim_port(fd, type, rail, port_of(address), &(weft_address){0}))
        return fd;
    close(fd);
    return -1;
}

static bool is_taken(int error)
{
    return error == EADDRINUSE || error == EACCES;
}

/* Ports to try. With `first` above `last` there are none. */
typedef struct {
    unsigned first;
    unsigned last;
    const char *family; /* as btl/tcp's variables end, if the range is theirs; or NULL */
} port_span;

static weft_ports inherited_ports(const weft_rail *rail, const weft_device_config *config)
{
    return weft_ip_is_v4(weft_rail_ip(rail)) ? config->inherited_v4 : config->inherited_v6;
}

weft_ports weft_inet_ports(const weft_rail *rail, const weft_device_config *config)
{
    weft_ports inherited = inherited_ports(rail, config);
    weft_ports ports =
        inherited.min ? inherited : (weft_ports){config->port_min, config->port_range};

    /* The range is for firewalls, so it does not apply on loopback. */
    if (rail->loopback || !ports.min)
        return (weft_ports){0};
    return (weft_ports){ports.min, (unsigned)weft_min(ports.range, UINT16_MAX + 1 - ports.min)};
}

static port_span allowed_ports(int type, const weft_rail *rail, const weft_device_config *config)
{
    weft_ports ports = weft_inet_ports(rail, config);

    if (!ports.min)
        return (port_span){0};

    port_span span = {.first = ports.min, .last = ports.min + ports.range - 1};
    if (!inherited_ports(rail, config).min)
        return span;
    span.family = weft_ip_is_v4(weft_rail_ip(rail)) ? "v4" : "v6";
    /* btl/tcp needs a port for each rank of each job on the host, and takes the lowest. So we keep
     * to the last quarter. Unless that will do for all of our ranks, none takes any. */
    if (type == SOCK_STREAM && config->tcp_loaded) {
        unsigned quarter = (span.last + 1 - span.first) / 4;
        span.first = span.last + 1 - (quarter >= config->host_ranks ? quarter : 0);
    }
    return span;
}

static weft_status out_of_ports(const char *protocol, port_span span, int error, weft_text *why)
{
    if (span.family) {
        weft_text_add(why,
                      "btl_tcp_port_min_%s and btl_tcp_port_range_%s leave no %s port for Weft. "
                      "Each rank on a host needs one, or four if btl/tcp is loaded: widen "
                      "the range, or set btl_weft_port_min.",
                      span.family, span.family, protocol);
        return WEFT_ERR_NO_PORT;
    }
    weft_text_add(why,
                  "cannot bind any %s port from %u to %u: %s. Each rank on a host needs one: "
                  "change btl_weft_port_min or raise btl_weft_port_range.",
                  protocol, span.first, span.last, strerror(error));
    return WEFT_ERR_INVALID;
}

weft_status weft_inet_open(int type, const weft_rail *rail, const weft_device_config *config,
                           int *fd, weft_address *address, weft_text *why)
{
    const char *protocol = type == SOCK_STREAM ? "TCP" : "UDP";
    port_span span = allowed_ports(type, rail, config);
    int error = EADDRINUSE;

    /* Two ranks may both bind a TCP port, and the one that then fails to listen needs a new socket.
     */
    for (unsigned port = span.first; port <= span.last && is_taken(error); port++) {
        *fd = weft_inet_socket(type, rail);
        if (*fd < 0)
            return weft_backend_no_socket(protocol, why);
        if (claim_port(*fd, type, rail, port, address))
            return WEFT_OK;
        error = errno;
        close(*fd);
        *fd = -1;
    }
    if (span.first && is_taken(error))
        return out_of_ports(protocol, span, error, why);
    weft_text_add(why, "cannot bind a %s socket: %s.", protocol, strerror(error));
    if (weft_backend_advise_on_shortage(error, why))
        return WEFT_ERR_NO_MEMORY;
    weft_text_add(why, " Check the interface's address.");
    return WEFT_ERR_UNAVAILABLE;
}
