/* probe.h: a connection that carries no traffic, made only to see what answers it.
 *
 * Its one packet is the peer's address. The peer's kernel acknowledges that, even if the process is
 * stopped. A process that runs reads it, and resets the connection. */
#ifndef WEFT_TCP_PROBE_H
#define WEFT_TCP_PROBE_H

#include "common/backends/backend.h"

typedef enum {
    WEFT_TCP_PROBE_SILENT,  /* no answer, so far or at all */
    WEFT_TCP_PROBE_FAILED,  /* with `error` */
    WEFT_TCP_PROBE_RUNNING, /* the process has read it */
    WEFT_TCP_PROBE_HELD,    /* the kernel has it, and the process has not looked yet */
} weft_tcp_probe_state;

typedef struct {
    weft_tcp_probe_state state;
    int fd; /* -1 once it has ended */
    int error;
    unsigned segments; /* of full size, that the packet is padded to. The caller may set it */
    uint32_t mss;      /* 0 until the packet is sent */
    bool acked;        /* some of the packet */
    weft_time rtt;     /* of the handshake */
} weft_tcp_probe;

/* Unless `mtu` is 0, the probe sends no longer IP packet. */
void weft_tcp_probe_start(weft_tcp_probe *probe, const weft_rail *rail, const weft_address *peer,
                          unsigned mtu);

/* Sends the packet once it can, and brings the probe up to date. To be called every so often. */
void weft_tcp_probe_poll(weft_tcp_probe *probe, const weft_address *peer);

/* The state stays, unless it is HELD, which can no longer be known. */
void weft_tcp_probe_end(weft_tcp_probe *probe);

#endif
