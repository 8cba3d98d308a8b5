/* paths.h: a peer's paths: finding them, and making and dropping their traffic. */
#ifndef WEFT_PATHS_H
#define WEFT_PATHS_H

#include "common/engine/directory.h"

/* Finds or adds the path between two devices. NULL when out of memory or of paths. */
weft_path *weft_paths_open(weft_engine *engine, weft_peer *peer, unsigned device_id,
                           unsigned remote_device, const weft_address *address);
weft_path *weft_paths_with_id(const weft_peer *peer, unsigned id, unsigned flow);

/* Makes the traffic of a path whose hello has been heard, if it has none. False if out of memory.
 */
bool weft_paths_wake(weft_engine *engine, weft_peer *peer, weft_path *path);
void weft_paths_sleep(weft_engine *engine, weft_peer *peer, weft_path *path);

/* Leaves the congestion window of a path with traffic for other peers on its host to start from. */
void weft_paths_share_window(const weft_peer *peer, const weft_path *path);

/* For a path with traffic: what its liveness depends on, and when it is next to be pinged. */
weft_liveness_view weft_paths_view(const weft_activity *activity, const weft_path *path);
weft_time weft_paths_probe_deadline(const weft_activity *activity, const weft_path *path);

/* Whether both use the same cable at each end. */
bool weft_paths_share_rails(const weft_engine *engine, const weft_path *a, const weft_path *b);

/* Whether a packet would leave at once. If not, the backend begins to connect. */
bool weft_paths_reaches(const weft_engine *engine, const weft_path *path);

/* The longest window that the peer has envelopes for. Acknowledgements, credit and pings ignore the
 * window, but take some too. */
static inline uint32_t weft_paths_ceiling(const weft_path *path)
{
    return path->capacity - path->capacity / 16U;
}

/* Our name for a path, which the peer puts in each packet. */
static inline uint32_t weft_paths_route(const weft_peer *peer, const weft_path *path)
{
    return peer->index << 8 | path->id;
}

#endif
