/* network.h: two hosts, each a network namespace that only this process knows.
 *
 * Rail N is a veth pair named rN at both ends. On it host H is 10.N.0.(H+1)/24, and its Ethernet
 * address is 02:00:00:00:N:(H+1). */
#ifndef WEFT_UNIT_NETWORK_H
#define WEFT_UNIT_NETWORK_H

#include "common/backends/rail.h"

enum {
    HERE,
    THERE,
    HOSTS
};

/* Leaves the machine's network for good, before any thread starts. Returns NULL, or why it cannot.
 * Every other call fails the test unless this has succeeded. */
const char *network_isolate(void);

/* Makes the hosts, with loopback and rail 0. Destroying fails the test if it leaked a descriptor or
 * a mapping. */
void network_create(void);
void network_destroy(void);

void network_add_rail(unsigned number);
void network_set_mtu(unsigned mtu);

/* Gives host H fe80::(H+1)/64 on rail N, and fd00:N::(H+1)/64. Until then it has no IPv6. */
void network_add_ipv6(unsigned number, bool link_local_only);

/* Has the host silently drop the IP packets that arrive and match an nftables rule. Repairing ends
 * all its rules, and fails the test unless they dropped something. */
void network_drop(int host, const char *rule);
void network_repair(int host);

weft_ip network_ip(const char *word);

/* Sockets that this thread opens from now on belong to `host`. */
void network_enter(int host);

/* Enters the host, and runs a shell command that must succeed. */
__attribute__((format(printf, 2, 3))) void network_run(int host, const char *format, ...);

/* Enters the host, waits until the interface is up, and describes it. */
weft_rail network_rail(int host, const char *name);

/* Takes rail 0 down at HERE, or brings it back and waits for it. */
void network_set_link(bool up);

#endif
