/* scout.h: a connection that carries nothing, made to find out whether a new one would work.
 *
 * The peer's kernel answers it, so the peer itself may be computing or stopped. */
#ifndef WEFT_TCP_SCOUT_H
#define WEFT_TCP_SCOUT_H

#include "common/backends/backend.h"
#include "common/base/units.h"

/* Not out when zeroed. */
typedef struct {
    bool out;
    bool loaded; /* with segments of full size */
    int fd;
    uint32_t mss;      /* of those, once they are sent */
    weft_time started; /* its present step */
} weft_tcp_scout;

typedef enum {
    WEFT_SCOUT_PENDING,
    WEFT_SCOUT_NO_ANSWER,
    WEFT_SCOUT_TOO_LONG, /* the handshake passed, and no segment of `mss` bytes */
    WEFT_SCOUT_PASSED,
} weft_tcp_verdict;

/* Sends it out, with packets of at most `mtu` bytes, or with 0 of any. False, with errno, if it
 * cannot go. */
bool weft_tcp_scout_start(weft_tcp_scout *scout, const weft_rail *rail, const weft_address *peer,
                          unsigned mtu, bool loaded, weft_time now);

/* To be called every few milliseconds while it is out. Any verdict ends it. `rtt` is what the way
 * took before. */
weft_tcp_verdict weft_tcp_scout_look(weft_tcp_scout *scout, const weft_address *peer, weft_time rtt,
                                     weft_time now);

void weft_tcp_scout_stop(weft_tcp_scout *scout);

/* Whether the first packet on a connection to `ours` is a scout's. */
bool weft_tcp_is_scout(const weft_address *ours, const uint8_t *packet, size_t length);

#endif
