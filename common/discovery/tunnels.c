#include "common/discovery/tunnels.h"

#include <net/if.h>

#include <linux/if_tunnel.h>

#include "common/backends/netlink.h"
#include "common/backends/route.h"
#include "common/base/units.h"

/* Where a kind keeps the interface that it is bound to, and its far end. 0 is nowhere. */
typedef struct {
    const char *kind;
    uint16_t link;
    uint16_t remotes[2];
} tunnel;

static const tunnel tunnels[] = {
    {"vxlan", IFLA_VXLAN_LINK, {IFLA_VXLAN_GROUP, IFLA_VXLAN_GROUP6}},
    {"geneve", 0, {IFLA_GENEVE_REMOTE, IFLA_GENEVE_REMOTE6}},
    {"gre", IFLA_GRE_LINK, {IFLA_GRE_REMOTE}},
    {"gretap", IFLA_GRE_LINK, {IFLA_GRE_REMOTE}},
    {"ip6gre", IFLA_GRE_LINK, {IFLA_GRE_REMOTE}},
    {"ip6gretap", IFLA_GRE_LINK, {IFLA_GRE_REMOTE}},
    {"ipip", IFLA_IPTUN_LINK, {IFLA_IPTUN_REMOTE}},
    {"sit", IFLA_IPTUN_LINK, {IFLA_IPTUN_REMOTE}},
    {"ip6tnl", IFLA_IPTUN_LINK, {IFLA_IPTUN_REMOTE}},
    {.kind = "wireguard"},
    {.kind = "tun"},
};

static unsigned way_to(weft_slice remote)
{
    weft_ip ip = {0};
    weft_route route;

    if (remote.length == sizeof(struct in_addr))
        ip = weft_ip_from_v4(remote.data);
    else if (remote.length == sizeof ip)
        memcpy(&ip, remote.data, sizeof ip);
    else
        return 0;
    return weft_route_find(NULL, &ip, &route) && route.count == 1 ? route.interfaces[0] : 0;
}

static unsigned carrier_of(const tunnel *row, weft_slice settings)
{
    unsigned index = row->link ? weft_netlink_number(settings, row->link) : 0;

    for (size_t i = 0; !index && i < WEFT_COUNT_OF(row->remotes) && row->remotes[i]; i++)
        index = way_to(weft_netlink_find(settings, row->remotes[i]));
    return index;
}

bool weft_tunnels_examine(weft_slice attributes, unsigned *beneath)
{
    weft_slice info = weft_netlink_find(attributes, IFLA_LINKINFO);
    weft_slice kind = weft_netlink_find(info, IFLA_INFO_KIND);

    for (const tunnel *row = tunnels; row < tunnels + WEFT_COUNT_OF(tunnels); row++) {
        if (!weft_netlink_is_word(kind, row->kind))
            continue;
        /* What carries it may be in another namespace, whose indexes are not ours. */
        if (!weft_netlink_find(attributes, IFLA_LINK_NETNSID).data)
            *beneath = carrier_of(row, weft_netlink_find(info, IFLA_INFO_DATA));
        return true;
    }
    return false;
}
