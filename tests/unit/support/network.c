#include "tests/unit/support/network.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "common/backends/tcp/socket.h"
#include "common/discovery/interfaces.h"
#include "tests/unit/support/process.h"
#include "tests/unit/support/unit.h"

static bool isolated;
static int namespaces[HOSTS];
static process_holdings holdings;

static bool write_file(const char *path, const char *content)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);

    if (fd < 0)
        return false;
    bool written = write(fd, content, strlen(content)) > 0;
    close(fd);
    return written;
}

static bool map_to_root(const char *path, unsigned id)
{
    char line[32];

    snprintf(line, sizeof line, "0 %u 1", id);
    return write_file(path, line);
}

const char *network_isolate(void)
{
    unsigned user = geteuid();
    unsigned group = getegid();

    if (unshare(CLONE_NEWUSER | CLONE_NEWNET) == 0)
        isolated = write_file("/proc/self/setgroups", "deny") &&
                   map_to_root("/proc/self/uid_map", user) &&
                   map_to_root("/proc/self/gid_map", group);
    else
        isolated = unshare(CLONE_NEWNET) == 0;
    if (!isolated)
        return "cannot make a network namespace. Allow user namespaces, or run as root.";

    const char *usual = getenv("PATH");
    char *path;
    if (asprintf(&path, "%s:/usr/sbin:/sbin", usual ? usual : "/usr/bin:/bin") >= 0) {
        setenv("PATH", path, 1);
        free(path);
    }
    if (system("for tool in ip tc ethtool nft; do command -v $tool || exit; done >/dev/null") != 0)
        return "ip, tc, ethtool or nft is missing. On Debian: apt-get install iproute2 ethtool "
               "nftables";
    return NULL;
}

void network_enter(int host)
{
    require(isolated && setns(namespaces[host], CLONE_NEWNET) == 0);
}

/* A socket belongs to the namespace of the thread that opens it. tcp opens them long after the
 * device, on threads that serve both hosts, so the linker sends it through here. */
int __real_weft_tcp_dial(const weft_rail *rail, const weft_address *peer, unsigned mtu);
int __wrap_weft_tcp_dial(const weft_rail *rail, const weft_address *peer, unsigned mtu);

int __wrap_weft_tcp_dial(const weft_rail *rail, const weft_address *peer, unsigned mtu)
{
    network_enter(rail->mac[5] == THERE + 1 ? THERE : HERE);
    return __real_weft_tcp_dial(rail, peer, mtu);
}

void network_run(int host, const char *format, ...)
{
    char command[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(command, sizeof command, format, arguments);
    va_end(arguments);
    network_enter(host);
    if (system(command) != 0)
        unit_fail(command, __FILE__, __LINE__);
}

weft_rail network_rail(int host, const char *name)
{
    weft_rail rail = {0};

    network_enter(host);
    for (weft_time deadline = unit_deadline();; unit_sleep(WEFT_MS)) {
        size_t count = 0;
        weft_interface *interfaces = weft_interfaces_list(&count);
        for (size_t i = 0; i < count && !rail.index; i++)
            if (interfaces[i].up && strcmp(interfaces[i].label, name) == 0)
                rail = interfaces[i].rail;
        free(interfaces);
        if (rail.index)
            return rail;
        patience(deadline);
    }
}

static void await_rail(unsigned number)
{
    char name[IF_NAMESIZE];

    snprintf(name, sizeof name, "r%u", number);
    for (int host = 0; host < HOSTS; host++)
        network_rail(host, name);
}

void network_add_rail(unsigned number)
{
    /* With equal indexes at its ends, the kernel may take a second to notice a veth's carrier. */
    network_run(HERE,
                "ip link add r%u index %u type veth peer name r%u index %u netns /proc/self/fd/%d",
                number, 100 + number, number, 200 + number, namespaces[THERE]);
    for (int host = 0; host < HOSTS; host++)
        network_run(host,
                    "ip link set r%u address 02:00:00:00:%02x:%02x up && "
                    "ip address add 10.%u.0.%d/24 dev r%u",
                    number, number, host + 1, number, host + 1, number);
    await_rail(number);
}

void network_add_ipv6(unsigned number, bool link_local_only)
{
    for (int host = 0; host < HOSTS; host++) {
        network_run(host,
                    "cd /proc/sys/net/ipv6/conf/r%u && echo 0 >accept_dad && "
                    "echo 0 >router_solicitations && echo 1 >addr_gen_mode && echo 0 >disable_ipv6 "
                    "&& ip address add fe80::%d/64 dev r%u nodad",
                    number, host + 1, number);
        if (!link_local_only)
            network_run(host, "ip address add fd00:%u::%d/64 dev r%u nodad", number, host + 1,
                        number);
    }
}

void network_drop(int host, const char *rule)
{
    network_run(host,
                "nft 'add table inet faults; "
                "add chain inet faults in { type filter hook input priority 0; }; "
                "add rule inet faults in %s counter drop'",
                rule);
}

void network_repair(int host)
{
    network_run(host, "nft list table inet faults | grep -q 'packets [1-9]' && "
                      "nft delete table inet faults");
}

weft_ip network_ip(const char *word)
{
    weft_ip ip;

    require(weft_ip_parse(word, &ip));
    return ip;
}

void network_set_mtu(unsigned mtu)
{
    for (int host = 0; host < HOSTS; host++)
        network_run(host, "ip link set r0 mtu %u", mtu);
}

void network_set_link(bool up)
{
    network_run(HERE, "ip link set r0 %s", up ? "up" : "down");
    if (up)
        await_rail(0);
}

void network_create(void)
{
    require(isolated);
    process_allow_raw_sockets(true);
    holdings = process_holds();
    for (int host = 0; host < HOSTS; host++) {
        require(unshare(CLONE_NEWNET) == 0);
        /* Inherited, so that `ip` can name it. */
        namespaces[host] = open("/proc/thread-self/ns/net", O_RDONLY);
        /* No chatter on the rails. A kernel may lack IPv6. */
        write_file("/proc/sys/net/ipv6/conf/default/disable_ipv6", "1");
        network_run(host, "ip link set lo up");
    }
    network_add_rail(0);
    /* ARP would wait a second to repeat a question that it asked while the link was coming up. */
    network_enter(HERE);
    write_file("/proc/sys/net/ipv4/neigh/r0/retrans_time_ms", "100");
}

void network_destroy(void)
{
    for (int host = 0; host < HOSTS; host++)
        close(namespaces[host]);
    process_assert_holds(holdings);
}
