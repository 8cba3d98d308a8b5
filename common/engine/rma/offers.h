/* offers.h: the sender's side of a large message that does not wait to be asked for.
 *
 * A message may name a region that its receiver is about to get. A record then goes ahead of the
 * message, in the same stream, to offer that region, and its first chunk is pushed behind. That
 * saves a round trip, and the data moves while the receiver computes: see stash.h.
 *
 * The receiver may have to keep what is pushed, so all that is on offer to a peer has only one
 * window of it. A receiver may also never get the region, as ob1 does not for a buffer with gaps.
 * Then the data has crossed in vain, and offers to that peer back off. */
#ifndef WEFT_OFFERS_H
#define WEFT_OFFERS_H

#include "common/engine/directory.h"

#define WEFT_PUSH_MAX   WEFT_MIB /* 8 ms at a gigabit, by when a helper thread has taken over */
#define WEFT_OFFERS_MAX 64       /* to one peer */

/* An offer's id is also that of the chunk that is pushed. Other chunks' ids lack this bit. */
#define WEFT_OFFER_BIT (UINT32_C(1) << 31)

typedef struct {
    weft_link made;
    uint64_t pushed; /* bytes, with those */
    unsigned count;
    weft_time tell_at; /* that some are withdrawn; or 0 */
} weft_offers;

/* Offers the whole of a region, if that is likely to pay. Its message is to be appended next. */
void weft_offers_make(weft_engine *engine, weft_activity *activity, weft_key key);
void weft_offers_on_timer(weft_engine *engine, weft_activity *activity, weft_time now);

/* Whether the latest offer has data that no backend has yet. */
bool weft_offers_need_serving(const weft_activity *activity);

/* The peer never got a region that it was offered. */
void weft_offers_on_declined(weft_peer *peer);
void weft_offers_abandon(weft_engine *engine, weft_activity *activity);

#endif
