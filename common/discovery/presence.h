/* presence.h: asking the host of a silent peer whether that rank is still there.
 *
 * A rank that is stopped, or short of a CPU, is as silent as one that is cut off. But its kernel
 * still acknowledges a TCP probe. While it does, the silence of that host's ranks counts towards no
 * warning and no timeout. Otherwise the probes' results explain the failure to the user. */
#ifndef WEFT_PRESENCE_H
#define WEFT_PRESENCE_H

#include "common/backends/tcp/probe.h"
#include "common/discovery/devices.h"

typedef struct {
    weft_engine *engine;
    const weft_devices *devices;
    weft_link waiting; /* silent peers, in the order of their turns */
    weft_link probing; /* those whose turn it is: one for each host */
    weft_time polled_at;
} weft_presence;

/* From the least telling to the most. */
typedef enum {
    WEFT_PRESENCE_UNASKED,     /* there is no path that can be probed */
    WEFT_PRESENCE_SILENT,      /* nothing answers */
    WEFT_PRESENCE_UNREACHABLE, /* our kernel or a router says that there is no way to the host */
    WEFT_PRESENCE_REFUSED,     /* the host answers that nobody listens */
    WEFT_PRESENCE_ENDED,       /* it was on this host, and its socket is closed */
    WEFT_PRESENCE_RUNNING,     /* the rank itself answers */
} weft_presence_finding;

void weft_presence_init(weft_presence *presence, weft_engine *engine, const weft_devices *devices);

/* The peer has been silent for a moment. Its host is probed until it answers. */
void weft_presence_on_unanswered(weft_presence *presence, weft_peer *peer, weft_time now);

/* Call this every few milliseconds while a peer is silent, before the engine advances. */
void weft_presence_maintain(weft_presence *presence, weft_time now);

weft_presence_finding weft_presence_of(const weft_presence *presence, const weft_peer *peer);

/* The errno of the latest probe on the path, or 0. */
int weft_presence_error(const weft_presence *presence, const weft_peer *peer, unsigned path_id);

void weft_presence_destroy(weft_presence *presence);

#endif
