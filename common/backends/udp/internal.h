/* internal.h: the udp backend's state, and what its parts call in each other.
 *
 * A rail has two sockets on one port. One serves everybody. The other is connected to the peer that
 * has had all the latest packets, since the kernel then skips a route look-up at each end: a tenth
 * of the latency. */
#ifndef WEFT_UDP_INTERNAL_H
#define WEFT_UDP_INTERNAL_H

#include "common/backends/inet.h"
#include "common/base/units.h"
#include "common/memory/envelopes.h"

#define WEFT_UDP_HEADER       8
#define WEFT_UDP_DATAGRAM_MAX (UINT16_MAX - 20 - WEFT_UDP_HEADER) /* IPv4's, which is the lower */
#define WEFT_UDP_SEGMENTS_MAX 64 /* in one datagram, on every kernel that has UDP_SEGMENT */
#define WEFT_UDP_RECEIVE_MAX  16 /* datagrams in one call */

/* Each packet follows its length. The kernel would tell where it has merged packets, but only
 * through recvmsg, which is slower than recvfrom. */
#define WEFT_UDP_PREFIX 2

/* One socket, as it is read. */
typedef struct {
    unsigned expected; /* datagrams to ask for next */
    bool had_some;     /* at the latest call */
} weft_udp_source;

typedef struct {
    int fd;            /* -1 if none could be had */
    weft_time used_at; /* 0 while it is closed */
    bool used;         /* since then */
} weft_udp_flow;

typedef struct {
    weft_device device; /* `fd` serves everybody, and `other_fd` is the connected socket */
    bool gso;           /* UDP_SEGMENT works */
    bool gro;           /* UDP_GRO is on */
    uint32_t drops;     /* the kernel's count when last read */

    bool is_connected;
    weft_address connected_to;
    weft_address latest; /* that was sent to */
    unsigned streak;     /* of sends to it */

    int overflow_fd;      /* a third socket, while the others are blocked by ARP; or -1 */
    weft_time full_since; /* of the latest spell in which a socket took nothing */
    weft_time full_at;    /* the latest time that one did not */
    bool taken_since;     /* one has taken something since then */

    unsigned flow_count; /* that are not closed */
    weft_udp_flow flows[WEFT_FLOWS];

    weft_udp_source from_any;
    weft_udp_source from_connected;
    weft_envelopes buffers;
    struct mmsghdr incoming[WEFT_UDP_RECEIVE_MAX];
    struct iovec vectors[WEFT_UDP_RECEIVE_MAX];
    weft_inet_name senders[WEFT_UDP_RECEIVE_MAX];

    uint8_t staging[2 * WEFT_UDP_DATAGRAM_MAX];
} weft_udp_device;

/* --- socket.c --- */

/* Fills in the descriptors, the address and the capacity. Fails as a backend's `open` does. */
weft_status weft_udp_open_sockets(weft_udp_device *udp, weft_text *why);

/* Moves them to the rail's present interface, under the same descriptors. False if that cannot be
 * done yet. */
bool weft_udp_move_sockets(const weft_udp_device *udp);

/* Opens another socket on the device's address, which `first_fd` has. -1 on failure. */
int weft_udp_share_port(const weft_device *device, int first_fd);

/* Returns how many packets fit the receive buffer. */
uint32_t weft_udp_size_buffers(const weft_device *device, int fd);

/* --- flows.c --- */

/* How many the limits on descriptors and ports allow, beside flow 0. */
uint8_t weft_udp_count_flows(const weft_device *device);

/* The socket for a flow other than 0. It is the device's own if no other can be had. */
int weft_udp_flow_socket(weft_udp_device *udp, unsigned number);

/* Closes those that are idle, or all. */
void weft_udp_close_flows(weft_udp_device *udp, bool all);

/* --- send.c --- */

size_t weft_udp_send(weft_device *device, const weft_address *address, const weft_packet *packets,
                     size_t count);

void weft_udp_close_overflow(weft_udp_device *udp);
void weft_udp_maintain(weft_device *device);

/* --- receive.c --- */

/* Points the receive vectors at the buffers, which are mapped. */
void weft_udp_post_buffers(weft_udp_device *udp);
size_t weft_udp_receive(weft_device *device, weft_sink *sink, void *context);

#endif
