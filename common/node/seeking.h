/* seeking.h: what a node does for a peer that its likely paths do not reach.
 *
 * It tries the unlikely ones, which until then are kept only as the peer's card, since a path takes
 * far more memory. And it asks the peer, through the launcher, to call: address translation or a
 * firewall may let only that end begin. */
#ifndef WEFT_SEEKING_H
#define WEFT_SEEKING_H

#include "common/node/node.h"
#include "common/node/pairs.h"

/* Empty when zeroed. */
typedef struct {
    struct weft_lead **leads; /* by the peer's index; NULL for one with nothing left to try */
    uint32_t room;
    uint32_t cursor;

    uint32_t *unasked; /* indexes of peers */
    size_t unasked_count;
    weft_time asked_at;
    weft_time pause; /* after that */

    bool has_remote_peer;
    weft_time looked_at; /* at the next count, to see whether requests are worth collecting */
    uint64_t packets_received;
    unsigned busy_looks;
} weft_seeker;

/* All but the last need the node's lock. */

/* Offers the engine the likely pairs, and keeps the rest in reserve. */
void weft_seeking_introduce(weft_node *node, weft_peer *peer, const weft_card *card,
                            const weft_pairs *pairs, bool same_host);

/* No path to the peer has answered for a moment. */
void weft_seeking_on_unanswered(weft_node *node, const weft_peer *peer);

/* To be called every few milliseconds. */
void weft_seeking_maintain(weft_node *node);

void weft_seeking_destroy(weft_seeker *seeker);

#endif
