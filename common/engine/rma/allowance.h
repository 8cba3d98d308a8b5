/* allowance.h: what a peer may be asked for while others hold the whole transfer budget.
 *
 * The budget is there to keep our link's queue short, but data that was asked of a slow or a
 * stopped peer is not in that queue. No timeout can tell such peers from a slow link of our own.
 * Other peers can, by delivering more than they do. So a peer that has to wait is asked for one
 * packet all the same, and from then on for a part of half the budget: the part that it had in all
 * that arrived during its latest chunk. Those parts add up to the half, however many peers there
 * are, and a peer that delivers nothing has none. */
#ifndef WEFT_ALLOWANCE_H
#define WEFT_ALLOWANCE_H

#include <stdbool.h>

#include "common/base/units.h"

#define WEFT_ALLOWANCE_MIN WEFT_KIB /* one packet */

/* Running counts of the bulk bytes that have arrived. */
typedef struct {
    uint64_t own; /* from one peer */
    uint64_t all;
} weft_arrivals;

/* The least when zeroed. */
typedef struct {
    uint64_t bytes;
    uint64_t expires; /* when this many have arrived from all peers */
} weft_allowance;

/* `arrived` is the count for all peers. */
uint64_t weft_allowance_bytes(const weft_allowance *allowance, uint64_t arrived);

/* A chunk that was asked for at `then` is all here `now`. `whole` is what `peers` have to share.
 * Returns false if the peer is one of a crowd, whose parts are too small to be worth asking for. */
bool weft_allowance_update(weft_allowance *allowance, weft_arrivals then, weft_arrivals now,
                           uint64_t whole, uint32_t peers);

#endif
