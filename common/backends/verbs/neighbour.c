#include "common/backends/verbs/neighbour.h"

#include <errno.h>
#include <unistd.h>

#include "common/backends/inet.h"
#include "common/backends/netlink.h"

#define DISCARD_PORT 9 /* RFC 863 */
#define KNOWN        (NUD_PERMANENT | NUD_NOARP | NUD_REACHABLE | NUD_PROBE | NUD_STALE | NUD_DELAY)

/* A question to the kernel's routing tables, and then its answer. */
typedef struct {
    struct nlmsghdr header;
    union {
        struct rtmsg route;
        struct ndmsg neighbour;
        int error;
    };
    uint8_t attributes[1024];
} message;

typedef struct {
    uint8_t family;
    size_t length;
    uint8_t bytes[16];
} ip_address;

static ip_address ip_of(const weft_verbs_gid *gid)
{
    bool ipv4 = weft_ip_is_v4(gid);
    ip_address ip = {.family = ipv4 ? AF_INET : AF_INET6, .length = ipv4 ? 4 : 16};

    memcpy(ip.bytes, gid->bytes + sizeof *gid - ip.length, ip.length);
    return ip;
}

static message question(uint16_t type)
{
    return (message){.header = {.nlmsg_len = offsetof(message, attributes),
                                .nlmsg_type = type,
                                .nlmsg_flags = NLM_F_REQUEST}};
}

/* The kernel answers before the send returns. Returns 0 or an errno. */
static int ask(int fd, message *asked)
{
    if (send(fd, asked, asked->header.nlmsg_len, 0) < 0)
        return errno;
    ssize_t length = recv(fd, asked, sizeof *asked, 0);
    if (length < (ssize_t)offsetof(message, attributes) || asked->header.nlmsg_len > length)
        return EPROTO;
    return asked->header.nlmsg_type == NLMSG_ERROR ? -asked->error : 0;
}

static void find_gateway(const message *answer, ip_address *hop)
{
    weft_slice attributes = {answer->attributes,
                             answer->header.nlmsg_len - offsetof(message, attributes)};
    weft_slice gateway = weft_netlink_find(attributes, RTA_GATEWAY);

    if (gateway.length == hop->length)
        memcpy(hop->bytes, gateway.data, hop->length);
}

/* The neighbour's state, or -1 if the kernel has none. */
static int state_of(int fd, unsigned interface, const ip_address *hop)
{
    message asked = question(RTM_GETNEIGH);

    asked.neighbour = (struct ndmsg){.ndm_family = hop->family, .ndm_ifindex = (int)interface};
    weft_netlink_add(&asked, NDA_DST, hop->bytes, hop->length);
    return ask(fd, &asked) == 0 ? asked.neighbour.ndm_state : -1;
}

/* Without privileges, the only way to start ARP is to have something to send. */
static void solicit(unsigned interface, const weft_verbs_gid *to)
{
    weft_rail rail = {.index = interface, .addresses = {{.ip = *to}}};
    weft_address address = {.bytes = {[WEFT_INET_PORT_AT + 1] = DISCARD_PORT}};
    weft_inet_name name;
    int fd = weft_inet_socket(SOCK_DGRAM, &rail);

    if (fd < 0)
        return;
    memcpy(&address, to, sizeof *to);
    sendto(fd, "", 0, 0, &name.any, weft_inet_name_of(&address, &rail, &name));
    close(fd);
}

static int resolve(int fd, unsigned interface, const weft_verbs_gid *from, const weft_verbs_gid *to)
{
    ip_address source = ip_of(from);
    ip_address hop = ip_of(to);
    message asked = question(RTM_GETROUTE);
    uint8_t bits = (uint8_t)(8 * hop.length);

    asked.route =
        (struct rtmsg){.rtm_family = hop.family, .rtm_dst_len = bits, .rtm_src_len = bits};
    weft_netlink_add(&asked, RTA_DST, hop.bytes, hop.length);
    weft_netlink_add(&asked, RTA_SRC, source.bytes, source.length);
    weft_netlink_add(&asked, RTA_OIF, &interface, sizeof interface);
    int error = ask(fd, &asked);
    if (error)
        return error == ENETUNREACH || error == EHOSTUNREACH ? error : 0;
    if (asked.route.rtm_type == RTN_LOCAL)
        return 0;
    find_gateway(&asked, &hop);

    int state = state_of(fd, interface, &hop);
    if (state < 0 || !(state & (KNOWN | NUD_INCOMPLETE))) {
        solicit(interface, to);
        state = state_of(fd, interface, &hop);
    }
    /* With no entry even now, a firewall has stopped that datagram. */
    return state < 0 || state & KNOWN ? 0 : EHOSTUNREACH;
}

int weft_verbs_resolve(unsigned interface, const weft_verbs_gid *from, const weft_verbs_gid *to)
{
    if (memcmp(from, to, sizeof *from) == 0)
        return 0;

    int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (fd < 0)
        return 0;
    int error = resolve(fd, interface, from, to);
    close(fd);
    return error;
}
