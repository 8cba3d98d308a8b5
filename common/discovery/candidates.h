/* candidates.h: offering the engine candidate paths to a peer, the likely ones first.
 *
 * The unlikely ones are offered only if those stay silent. Until then only the peer's contact is
 * kept, since a path takes far more memory. This also sends the keep-alives that hold a NAT or a
 * firewall open to a peer that can connect only outwards. */
#ifndef WEFT_CANDIDATES_H
#define WEFT_CANDIDATES_H

#include "common/discovery/pairs.h"

/* The owner sets `engine` and `devices`, and zeroes the rest. */
typedef struct {
    weft_engine *engine;
    const weft_devices *devices;
    struct weft_reserve **reserves; /* by the peer's index; NULL if it has nothing left to try */
    uint32_t capacity;
    uint32_t cursor;
    weft_time keepalive_at; /* the latest */
} weft_candidates;

/* Offers the engine the likely pairs, and keeps the rest in reserve. */
void weft_candidates_offer(weft_candidates *candidates, weft_peer *peer,
                           const weft_contact *contact, const weft_pairs *pairs, bool same_host);

/* No path to the peer has answered for a moment. */
void weft_candidates_on_unanswered(weft_candidates *candidates, weft_peer *peer);

/* To be called every few milliseconds. */
void weft_candidates_maintain(weft_candidates *candidates, weft_time now);

void weft_candidates_destroy(weft_candidates *candidates);

#endif
