#include "common/backends/route.h"

#include "common/backends/netlink.h"
#include "common/base/units.h"

typedef struct {
    struct nlmsghdr front;
    struct rtmsg header;
    uint8_t attributes[2 * RTA_SPACE(sizeof(weft_ip)) + RTA_SPACE(sizeof(uint32_t))];
} question;

bool weft_route_takes(const weft_route *route, unsigned interface)
{
    for (unsigned i = 0; i < route->count; i++)
        if (route->interfaces[i] == interface)
            return true;
    return false;
}

static void add_hop(weft_route *route, unsigned interface, weft_slice attributes)
{
    route->by_gateway |= weft_netlink_find(attributes, RTA_GATEWAY).data ||
                         weft_netlink_find(attributes, RTA_VIA).data;
    if (interface && route->count < WEFT_ROUTE_WAYS && !weft_route_takes(route, interface))
        route->interfaces[route->count++] = interface;
}

weft_route weft_route_read(weft_slice attributes)
{
    weft_slice hops = weft_netlink_find(attributes, RTA_MULTIPATH);
    weft_route route = {
        .mtu = weft_netlink_number(weft_netlink_find(attributes, RTA_METRICS), RTAX_MTU)};

    add_hop(&route, weft_netlink_number(attributes, RTA_OIF), attributes);
    for (size_t at = 0; at + sizeof(struct rtnexthop) <= hops.length;) {
        const struct rtnexthop *hop = (const void *)((const uint8_t *)hops.data + at);
        if (hop->rtnh_len < sizeof *hop || hop->rtnh_len > hops.length - at)
            break;
        add_hop(&route, (unsigned)hop->rtnh_ifindex,
                (weft_slice){hop + 1, hop->rtnh_len - sizeof *hop});
        at += RTA_ALIGN(hop->rtnh_len);
    }
    return route;
}

static void visit_route(void *context, const void *header, weft_slice attributes)
{
    if (((const struct rtmsg *)header)->rtm_type == RTN_UNICAST)
        *(weft_route *)context = weft_route_read(attributes);
}

/* RTM_F_FIB_MATCH gives the table's own row: every hop of it, and no MTU that ICMP has left. */
static weft_route look_up(const weft_ip *from, const weft_ip *to, uint32_t interface)
{
    size_t skipped = weft_ip_is_v4(to) ? WEFT_IPV4_AT : 0;
    size_t length = sizeof *to - skipped;
    weft_route route = {0};
    question asked = {.front = {.nlmsg_len = NLMSG_LENGTH(sizeof(struct rtmsg)),
                                .nlmsg_type = RTM_GETROUTE,
                                .nlmsg_flags = NLM_F_REQUEST},
                      .header = {.rtm_family = skipped ? AF_INET : AF_INET6,
                                 .rtm_dst_len = (uint8_t)(8 * length),
                                 .rtm_src_len = from ? (uint8_t)(8 * length) : 0,
                                 .rtm_flags = RTM_F_FIB_MATCH}};

    weft_netlink_add(&asked, RTA_DST, to->bytes + skipped, length);
    if (from)
        weft_netlink_add(&asked, RTA_SRC, from->bytes + skipped, length);
    if (interface)
        weft_netlink_add(&asked, RTA_OIF, &interface, sizeof interface);
    weft_netlink_ask(&asked.front, sizeof asked.header, visit_route, &route);
    return route;
}

bool weft_route_find(const weft_rail *rail, const weft_ip *to, weft_route *route)
{
    uint32_t tie = rail && !rail->floating ? rail->index : 0;

    *route = look_up(rail ? weft_rail_ip(rail) : NULL, to, tie);
    /* Given a source, IPv6 takes the interface as a mere preference. */
    if (tie && route->count > 0 && !weft_route_takes(route, tie))
        *route = look_up(NULL, to, tie);
    return tie ? weft_route_takes(route, tie) : route->count > 0;
}

static void visit_link(void *context, const void *header, weft_slice attributes)
{
    uint32_t *mtu = context;

    (void)header;
    *mtu = (uint32_t)weft_min(*mtu, weft_netlink_number(attributes, IFLA_MTU));
}

uint32_t weft_route_mtu(const weft_rail *rail, const weft_ip *to)
{
    uint32_t mtu = rail->mtu;
    weft_route route;

    if (!(rail->floating || rail->narrow_routes) || !weft_route_find(rail, to, &route))
        return mtu;
    for (unsigned i = 0; rail->floating && i < route.count; i++) {
        struct {
            struct nlmsghdr front;
            struct ifinfomsg header;
        } asked = {
            {.nlmsg_len = sizeof asked, .nlmsg_type = RTM_GETLINK, .nlmsg_flags = NLM_F_REQUEST},
            {.ifi_index = (int)route.interfaces[i]}};
        weft_netlink_ask(&asked.front, sizeof asked.header, visit_link, &mtu);
    }
    return route.mtu ? (uint32_t)weft_min(mtu, route.mtu) : mtu;
}
