/* neighbour.h: whether the kernel knows the Ethernet address that leads to a peer.
 *
 * On RoCE, making an address handle or connecting a queue pair waits up to a second for ARP. On a
 * dead rail it waits the whole second, and would stall the rails that work. */
#ifndef WEFT_VERBS_NEIGHBOUR_H
#define WEFT_VERBS_NEIGHBOUR_H

#include "common/backends/verbs/ports.h"

/* Returns 0 if those calls will not wait, or if there is no telling. Otherwise returns an errno,
 * and has the kernel ask for the address if there is a route. It never blocks. */
int weft_verbs_resolve(unsigned interface, const weft_verbs_gid *from, const weft_verbs_gid *to);

#endif
