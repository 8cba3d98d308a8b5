#include "common/engine/rma/allowance.h"

/* One short chunk proves little, and a thousand peers may each have been the first to answer. */
#define GROWTH_MAX 4

/* Each peer also gets an equal part of this fraction, or the one that is ahead would stay so. */
#define EQUAL_FRACTION 4

/* With more peers than this, each has short chunks and a short congestion window. */
#define CROWD 16

uint64_t weft_allowance_bytes(const weft_allowance *allowance, uint64_t arrived)
{
    return arrived < allowance->expires ? allowance->bytes : WEFT_ALLOWANCE_MIN;
}

bool weft_allowance_update(weft_allowance *allowance, weft_arrivals then, weft_arrivals now,
                           uint64_t whole, uint32_t peers)
{
    uint64_t own = now.own - then.own;
    uint64_t earned = weft_min(whole * own / (now.all - then.all), GROWTH_MAX * own);
    uint64_t equal = whole / EQUAL_FRACTION / weft_max(peers, 1);

    allowance->bytes = weft_clamp(earned + equal, WEFT_ALLOWANCE_MIN, whole);
    /* Parts that were earned at different times would not add up. */
    allowance->expires = now.all + whole;
    return earned >= weft_min(2 * own, whole / CROWD);
}
