/* peer.h: a peer's life: waking it, letting it go idle, and closing it. */
#ifndef WEFT_PEER_H
#define WEFT_PEER_H

#include "common/engine/directory.h"

/* Returns the peer's activity, which is made if need be; NULL when out of memory. */
weft_activity *weft_peer_wake(weft_engine *engine, weft_peer *peer, weft_time now);

/* Whether the activity holds nothing that either end still needs. */
bool weft_peer_settled(const weft_activity *activity);

/* Drops the activity, and with it whatever is not settled. */
void weft_peer_sleep(weft_engine *engine, weft_peer *peer);

/* Ends all work for a peer. Sends complete with `status`. Gets and puts cannot succeed, so they
 * fail with it, or with WEFT_ERR_CLOSED in place of WEFT_OK. */
void weft_peer_close(weft_engine *engine, weft_peer *peer, weft_status status);

/* Closes the peer and tells the engine's owner why. */
void weft_peer_fail(weft_engine *engine, weft_peer *peer, weft_status status);

#endif
