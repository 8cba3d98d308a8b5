#include "common/node/interfaces.h"

#include <hwloc.h>
#include <hwloc/linux.h>
#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/if_packet.h>
#include <linux/sockios.h>
#include <net/if_arp.h>
#include <netinet/in.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* Loading a whole topology would add tens of milliseconds to MPI_Init; one mask is enough. */
static bool is_near(const char *name)
{
    hwloc_bitmap_t near = hwloc_bitmap_alloc();
    char path[64];
    int cpu = sched_getcpu();

    snprintf(path, sizeof path, "/sys/class/net/%s/device/local_cpus", name);
    bool known = near && cpu >= 0 && hwloc_linux_read_path_as_cpumask(path, near) == 0;
    bool result = !known || hwloc_bitmap_isset(near, (unsigned)cpu);
    hwloc_bitmap_free(near);
    return result;
}

static void ask_driver(int fd, weft_rail *rail)
{
    struct ethtool_cmd link = {.cmd = ETHTOOL_GSET};
    struct ifreq request = {0};

    memcpy(request.ifr_name, rail->name, sizeof request.ifr_name);
    if (ioctl(fd, SIOCGIFMTU, &request) == 0)
        rail->mtu = (uint32_t)request.ifr_mtu;
    request.ifr_data = (void *)&link;
    if (ioctl(fd, SIOCETHTOOL, &request) == 0 &&
        ethtool_cmd_speed(&link) != (uint32_t)SPEED_UNKNOWN)
        rail->speed = ethtool_cmd_speed(&link);
}

static weft_interface describe_link(int fd, const struct ifaddrs *link)
{
    const struct sockaddr_ll *address = (const struct sockaddr_ll *)link->ifa_addr;
    weft_interface interface = {
        .rail = {.index = if_nametoindex(link->ifa_name),
                 .ethernet = address && address->sll_hatype == ARPHRD_ETHER,
                 .loopback = link->ifa_flags & IFF_LOOPBACK,
                 .near = is_near(link->ifa_name)},
        /* A member of a bond passes its packets to the bond. */
        .up = (link->ifa_flags & (IFF_UP | IFF_RUNNING | IFF_SLAVE)) == (IFF_UP | IFF_RUNNING),
    };

    snprintf(interface.rail.name, sizeof interface.rail.name, "%s", link->ifa_name);
    memcpy(interface.label, interface.rail.name, sizeof interface.label);
    if (address && interface.rail.ethernet)
        memcpy(interface.rail.mac, address->sll_addr, sizeof interface.rail.mac);
    ask_driver(fd, &interface.rail);
    return interface;
}

static bool is_address_of(const struct ifaddrs *entry, const char *name)
{
    size_t length = strcspn(entry->ifa_name, ":");

    return entry->ifa_addr && entry->ifa_addr->sa_family == AF_INET && strlen(name) == length &&
           strncmp(entry->ifa_name, name, length) == 0;
}

static size_t add_link(weft_interface *out, weft_interface interface, const struct ifaddrs *all)
{
    size_t count = 0;

    for (const struct ifaddrs *entry = all; entry; entry = entry->ifa_next) {
        if (!is_address_of(entry, interface.rail.name))
            continue;
        interface.rail.ipv4 = ((const struct sockaddr_in *)entry->ifa_addr)->sin_addr.s_addr;
        interface.rail.netmask = ((const struct sockaddr_in *)entry->ifa_netmask)->sin_addr.s_addr;
        snprintf(interface.label, sizeof interface.label, "%s", entry->ifa_name);
        out[count++] = interface;
    }
    if (count == 0)
        out[count++] = interface;
    return count;
}

weft_interface *weft_interfaces_list(size_t *count)
{
    struct ifaddrs *all;
    size_t entries = 1;

    if (getifaddrs(&all) != 0)
        return NULL;
    for (const struct ifaddrs *entry = all; entry; entry = entry->ifa_next)
        entries++;
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    weft_interface *list = fd >= 0 ? calloc(entries, sizeof *list) : NULL;

    *count = 0;
    /* A link is the entry with a hardware address, or with no address at all. */
    for (const struct ifaddrs *entry = all; list && entry; entry = entry->ifa_next)
        if (!entry->ifa_addr || entry->ifa_addr->sa_family == AF_PACKET)
            *count += add_link(list + *count, describe_link(fd, entry), all);
    if (fd >= 0)
        close(fd);
    freeifaddrs(all);
    return list;
}
