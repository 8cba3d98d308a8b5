/* events.c: what backends with connections report and ask, which they do by address. */
#include "common/engine/connections.h"
#include "common/engine/failover.h"
#include "common/engine/peer.h"
#include "common/engine/state.h"

/* The path that leads to an address, and its peer; or NULL. Peers may be many, so the idle ones are
 * searched only on request. */
static weft_path *find_path(const weft_engine *engine, unsigned device_id,
                            const weft_address *address, bool idle_too, weft_peer **peer)
{
    uint32_t count = idle_too ? engine->directory.count : engine->timers.count;

    for (uint32_t i = 0; i < count; i++) {
        *peer = idle_too ? engine->directory.peers[i] : weft_activity_at(engine, i + 1)->peer;
        WEFT_EACH_PATH (path, *peer)
            if (path->device_id == device_id &&
                memcmp(&path->address, address, sizeof *address) == 0)
                return path;
    }
    return NULL;
}

unsigned weft_engine_connection_mtu(const weft_engine *engine, unsigned device_id,
                                    const weft_address *address)
{
    weft_peer *peer;
    const weft_path *path =
        engine->counters.mtu_drops ? find_path(engine, device_id, address, true, &peer) : NULL;

    return path ? path->connection_mtu : 0;
}

void weft_engine_on_event(weft_engine *engine, unsigned device_id, const weft_address *address,
                          const weft_event *event, weft_time now)
{
    weft_peer *peer;
    weft_path *path = find_path(engine, device_id, address, event->by_callee, &peer);

    if (!path)
        return;
    if (!peer->activity && peer->state == WEFT_PEER_OPEN)
        weft_peer_wake(engine, peer, now);
    weft_connections_on_event(engine, peer, path, event, now);
    if (event->kind == WEFT_EVENT_STALLED && path->traffic)
        weft_failover_on_stall(engine, peer->activity, path, event->stalled_for, now);
}
