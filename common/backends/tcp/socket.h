/* socket.h: what the tcp backend asks of a socket, beside reading and writing. */
#ifndef WEFT_TCP_SOCKET_H
#define WEFT_TCP_SOCKET_H

#include "common/backends/inet.h"
#include "common/base/units.h"

/* The bytes of IP and TCP header in a packet, without options. */
static inline unsigned weft_tcp_overhead(const weft_rail *rail)
{
    return weft_inet_header_size(rail) + 20;
}

/* Begins to connect. Unless `mtu` is 0, neither end will send a longer IP packet. Returns the
 * socket, or -1 with errno. */
int weft_tcp_dial(const weft_rail *rail, const weft_address *peer, unsigned mtu);

/* Closes the socket. With `reset` the kernel drops what it has not yet delivered. */
void weft_tcp_hang_up(int fd, bool reset);

/* Has the kernel keep an idle connection known to firewalls, and notice if it is gone. */
void weft_tcp_keep_alive(int fd);

typedef struct {
    bool connecting;
    bool open;             /* in both directions */
    bool holding;          /* bytes that are not yet acknowledged */
    bool unanswered;       /* and not because the peer has stopped reading */
    bool sacked;           /* some of them, out of turn */
    uint64_t acknowledged; /* bytes, ever */
    uint32_t mss;
    weft_time rtt;
    weft_time silence; /* since the peer's latest segment */
} weft_tcp_health;

weft_tcp_health weft_tcp_health_of(int fd);

#endif
