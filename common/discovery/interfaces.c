#include "common/discovery/interfaces.h"

#include <errno.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if_arp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/backends/netlink.h"
#include "common/backends/route.h"
#include "common/base/units.h"
#include "common/discovery/tunnels.h"

/* An interface, or one of its addresses. */
typedef struct {
    weft_interface interface;
    unsigned master; /* the index of its bridge or bond */
    bool bridge;
    bool dummy;
    unsigned rank;  /* of the address: the lowest is best */
    unsigned order; /* in which the kernel listed it */
} record;

/* The links come first, and their addresses after them. */
typedef struct {
    record *items;
    size_t links;
    size_t count;
    size_t capacity;
    bool out_of_memory;
} inventory;

static void append(inventory *all, record item)
{
    if (all->count == all->capacity) {
        record *items = reallocarray(all->items, 2 * all->capacity + 8, sizeof *items);
        all->out_of_memory |= !items;
        if (!items)
            return;
        all->items = items;
        all->capacity = 2 * all->capacity + 8;
    }
    item.order = (unsigned)all->count;
    all->items[all->count++] = item;
}

static record *link_of(const inventory *all, unsigned index)
{
    for (size_t i = 0; i < all->links; i++)
        if (all->items[i].interface.rail.index == index)
            return &all->items[i];
    return NULL;
}

static void copy_name(char *name, weft_slice value)
{
    if (value.data)
        snprintf(name, IF_NAMESIZE, "%.*s", (int)value.length, (const char *)value.data);
}

static void visit_link(void *context, const void *header, weft_slice attributes)
{
    const struct ifinfomsg *link = header;
    weft_slice info = weft_netlink_find(attributes, IFLA_LINKINFO);
    weft_slice kind = weft_netlink_find(info, IFLA_INFO_KIND);
    weft_slice mac = weft_netlink_find(attributes, IFLA_ADDRESS);
    record item = {.master = weft_netlink_number(attributes, IFLA_MASTER),
                   .bridge = weft_netlink_is_word(kind, "bridge"),
                   .dummy = weft_netlink_is_word(kind, "dummy")};
    unsigned state = link->ifi_flags & (IFF_UP | IFF_RUNNING);
    bool veth = weft_netlink_is_word(kind, "veth");

    item.interface = (weft_interface){
        .rail = {.index = (unsigned)link->ifi_index,
                 .mtu = weft_netlink_number(attributes, IFLA_MTU),
                 .ethernet = link->ifi_type == ARPHRD_ETHER,
                 .loopback = link->ifi_flags & IFF_LOOPBACK},
        .up = state == (IFF_UP | IFF_RUNNING),
        .waiting = state == IFF_UP,
        /* Unlike a bridge or a bond, a VRF leaves its members their packets. */
        .member = item.master &&
                  !weft_netlink_is_word(weft_netlink_find(info, IFLA_INFO_SLAVE_KIND), "vrf"),
        .dead_end = item.bridge || item.dummy ||
                    (veth && !weft_netlink_find(attributes, IFLA_LINK_NETNSID).data),
        .hardware = !item.bridge && !item.dummy && !veth && !weft_netlink_is_word(kind, "tun")};
    item.interface.tunnel = weft_tunnels_examine(attributes, &item.interface.rail.beneath);
    /* Policy rules may hide the true way, and leave a default route into the tunnel itself. */
    if (item.interface.rail.beneath == item.interface.rail.index)
        item.interface.rail.beneath = 0;
    copy_name(item.interface.rail.name, weft_netlink_find(attributes, IFLA_IFNAME));
    memcpy(item.interface.label, item.interface.rail.name, IF_NAMESIZE);
    if (item.interface.rail.ethernet && mac.length == sizeof item.interface.rail.mac)
        memcpy(item.interface.rail.mac, mac.data, mac.length);
    append(context, item);
}

/* A bridge leads where its ports do. */
static void follow_ports(const inventory *all)
{
    for (size_t i = 0; i < all->links; i++) {
        const record *port = &all->items[i];
        record *master = port->master ? link_of(all, port->master) : NULL;
        if (master && master->bridge) {
            master->interface.dead_end &= port->interface.dead_end;
            master->interface.hardware |= port->interface.hardware;
        }
    }
}

static weft_subnet destination_of(const struct rtmsg *row, weft_slice attributes)
{
    weft_slice bytes = weft_netlink_find(attributes, RTA_DST);
    weft_subnet subnet = {.prefix = row->rtm_dst_len};

    if (bytes.data && bytes.length <= sizeof subnet.ip)
        memcpy(&subnet.ip, bytes.data, bytes.length);
    if (row->rtm_family == AF_INET)
        subnet = (weft_subnet){weft_ip_from_v4(&subnet.ip), subnet.prefix + WEFT_IPV4_AFTER};
    return subnet;
}

static void visit_route(void *context, const void *header, weft_slice attributes)
{
    const inventory *all = context;
    const struct rtmsg *row = header;
    weft_route route = weft_route_read(attributes);
    weft_subnet destination = destination_of(row, attributes);

    /* A clone is what ICMP has said of one address. Older kernels call ff00::/8 unicast. */
    if (row->rtm_type != RTN_UNICAST || row->rtm_flags & RTM_F_CLONED ||
        row->rtm_table == RT_TABLE_LOCAL)
        return;
    for (record *item = all->items; item < all->items + all->count; item++) {
        weft_rail *rail = &item->interface.rail;
        if (!weft_route_takes(&route, rail->index))
            continue;

        bool narrow = route.mtu && route.mtu < rail->mtu;
        rail->routed |= route.by_gateway || row->rtm_protocol != RTPROT_KERNEL;
        rail->narrow_routes |= narrow;
        if (narrow && !route.by_gateway && weft_subnet_holds(&destination, weft_rail_ip(rail)))
            rail->neighbour_mtu = (uint32_t)weft_min(weft_rail_frame_mtu(rail), route.mtu);
    }
}

/* The addresses of a dummy, or of a bridge that has only containers and guests, are reached through
 * whichever NIC the routes choose. */
static void mark_floating(const inventory *all)
{
    for (record *item = all->items; item < all->items + all->count; item++)
        item->interface.rail.floating |=
            item->dummy ||
            (item->bridge && !item->interface.hardware && !item->interface.rail.routed);
}

/* So is an address that was given to lo, and no NIC has a larger MTU than the largest. */
static void float_on_lo(const inventory *all, weft_interface *lo)
{
    uint32_t mtu = 0;

    for (const record *link = all->items; link < all->items + all->links; link++)
        if (link->interface.up && !link->interface.rail.loopback)
            mtu = (uint32_t)weft_max(mtu, link->interface.rail.mtu);
    lo->rail.mtu = mtu;
    lo->rail.loopback = lo->hardware = false;
    lo->rail.floating = lo->dead_end = true;
}

static void visit_neighbour(void *context, const void *header, weft_slice attributes)
{
    const struct ndmsg *neighbour = header;
    record *link = link_of(context, (unsigned)neighbour->ndm_ifindex);

    (void)attributes;
    if (link && neighbour->ndm_state & (NUD_REACHABLE | NUD_STALE | NUD_DELAY | NUD_PROBE))
        link->interface.has_neighbours = true;
}

/* Whether this CPU is in the adapter's NUMA node, if it has one. */
static bool is_near(const weft_rail *rail)
{
    char node[16];
    char path[64];
    int cpu = sched_getcpu();

    if (cpu < 0 || !weft_rail_attribute(rail, "device/numa_node", node, sizeof node) ||
        *node == '-')
        return true;
    snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/node%ld", cpu,
             strtol(node, NULL, 10));
    return access(path, F_OK) == 0;
}

static bool ask_drivers(const inventory *all)
{
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return false;
    for (size_t i = 0; i < all->links; i++) {
        weft_rail *rail = &all->items[i].interface.rail;
        struct ethtool_cmd link = {.cmd = ETHTOOL_GSET};
        struct ifreq request = {.ifr_data = (void *)&link};
        memcpy(request.ifr_name, rail->name, sizeof request.ifr_name);
        if (ioctl(fd, SIOCETHTOOL, &request) == 0) {
            /* ethtool_cmd_speed overflows an int when the speed is unknown. */
            uint32_t speed = (uint32_t)link.speed_hi << 16 | link.speed;
            rail->speed = speed == (uint32_t)SPEED_UNKNOWN ? 0 : speed;
        }
        rail->near = is_near(rail);
    }
    close(fd);
    return true;
}

/* The lowest is best: IPv4, IPv6, link-local. A deprecated or temporary address may go away in
 * mid-job, and a tentative one works only after duplicate address detection (RFC 4862, 5.4). */
static unsigned rank_of(const weft_ip *ip, unsigned flags)
{
    if (weft_ip_is_v4(ip))
        return 1;
    return (weft_ip_is_link_local(ip) ? 8 : 2) +
           (flags & (IFA_F_DEPRECATED | IFA_F_TEMPORARY) ? 2 : 0) +
           (flags & IFA_F_TENTATIVE ? 1 : 0);
}

static void visit_address(void *context, const void *header, weft_slice attributes)
{
    const struct ifaddrmsg *address = header;
    const record *link = link_of(context, address->ifa_index);
    weft_slice bytes = weft_netlink_find(attributes, IFA_LOCAL);
    weft_subnet subnet = {.prefix = address->ifa_prefixlen};

    /* IFA_ADDRESS is second choice: on a point-to-point link it is the far end's. */
    if (!bytes.data)
        bytes = weft_netlink_find(attributes, IFA_ADDRESS);
    if (!link || address->ifa_flags & IFA_F_DADFAILED)
        return;
    if (address->ifa_family == AF_INET && bytes.length == sizeof(struct in_addr))
        subnet = (weft_subnet){weft_ip_from_v4(bytes.data), subnet.prefix + WEFT_IPV4_AFTER};
    else if (address->ifa_family == AF_INET6 && bytes.length == sizeof subnet.ip)
        memcpy(&subnet.ip, bytes.data, bytes.length);
    else
        return;

    record item = *link;
    item.interface.rail.addresses[0] = subnet;
    item.interface.rail.address_count = 1;
    if (link->interface.rail.loopback && address->ifa_scope < RT_SCOPE_LINK)
        float_on_lo(context, &item.interface);
    item.rank = rank_of(&subnet.ip, address->ifa_flags);
    copy_name(item.interface.label, weft_netlink_find(attributes, IFA_LABEL));
    append(context, item);
}

static bool share_network(const weft_interface *a, const weft_interface *b)
{
    return a->rail.index != b->rail.index && (b->up || b->waiting) && !b->member &&
           weft_ip_is_routable(weft_rail_ip(&a->rail)) &&
           weft_subnet_holds(&a->rail.addresses[0], weft_rail_ip(&b->rail));
}

static void mark_crowded(const inventory *all)
{
    for (size_t i = all->links; i < all->count; i++)
        for (size_t j = all->links; j < all->count; j++)
            if (share_network(&all->items[i].interface, &all->items[j].interface))
                all->items[i].interface.rail.crowded = true;
}

static int compare(const void *left, const void *right)
{
    const record *a = left;
    const record *b = right;

    if (a->interface.rail.index != b->interface.rail.index)
        return a->interface.rail.index < b->interface.rail.index ? -1 : 1;
    if (a->interface.rail.loopback != b->interface.rail.loopback)
        return a->interface.rail.loopback ? -1 : 1;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

/* A link sorts just before its addresses, and is left out if it has any. */
static weft_interface *list_of(const inventory *all, size_t *count)
{
    weft_interface *list = calloc(all->count + 1, sizeof *list);

    if (all->count > 0)
        qsort(all->items, all->count, sizeof *all->items, compare);
    for (size_t i = 0; list && i < all->count; i++)
        if (all->items[i].rank > 0 || i + 1 == all->count || all->items[i + 1].rank == 0)
            list[(*count)++] = all->items[i].interface;
    return list;
}

weft_interface *weft_interfaces_list(size_t *count)
{
    inventory all = {0};
    weft_interface *list = NULL;
    bool good = weft_netlink_dump(RTM_GETLINK, sizeof(struct ifinfomsg), visit_link, &all);

    *count = 0;
    all.links = all.count;
    if (good) {
        /* These only help to rank the interfaces, so a failure is ignored. */
        follow_ports(&all);
        weft_netlink_dump(RTM_GETNEIGH, sizeof(struct ndmsg), visit_neighbour, &all);
    }
    if (good && ask_drivers(&all) &&
        weft_netlink_dump(RTM_GETADDR, sizeof(struct ifaddrmsg), visit_address, &all) &&
        !all.out_of_memory) {
        /* Without the routes, a job still finds its paths, only later. */
        weft_netlink_dump(RTM_GETROUTE, sizeof(struct rtmsg), visit_route, &all);
        mark_floating(&all);
        mark_crowded(&all);
        list = list_of(&all, count);
    }
    int error = all.out_of_memory ? ENOMEM : errno;
    free(all.items);
    errno = error;
    return list;
}
