#include "common/engine/mtu.h"

#include "common/base/packet.h"

#define STRIKES 3

/* The pause after a search is four times longer for each that gained nothing. */
#define FIRST_PAUSE   WEFT_MS
#define CERTAIN_AFTER 3
#define SETTLED_AFTER 5 /* about a second */
#define FRUITLESS_MAX 7

static void plan_search(weft_mtu_search *search, const weft_mtu *mtu, weft_time at)
{
    search->ceiling = mtu->allowed;
    search->began_at = mtu->current;
    search->checking = true;
    search->round_at = mtu->current < mtu->allowed ? at : 0;
}

static weft_time pause_after(const weft_mtu_search *search)
{
    return FIRST_PAUSE << 2 * search->fruitless;
}

void weft_mtu_init(weft_mtu_search *search, const weft_mtu *mtu, weft_time now)
{
    *search = (weft_mtu_search){.fruitless = SETTLED_AFTER, .confirmed = CERTAIN_AFTER};
    plan_search(search, mtu, now + pause_after(search));
}

void weft_mtu_on_loss(weft_mtu_search *search, weft_mtu *mtu, uint16_t size, uint64_t number,
                      uint64_t next, weft_time now)
{
    if (size <= WEFT_PACKET_MIN || size > mtu->current)
        return;
    search->suspect = search->strikes ? (uint16_t)weft_min(search->suspect, size) : size;
    if (search->strikes && number < search->strike_end)
        return;
    search->strike_end = next;
    if (++search->strikes < STRIKES)
        return;
    search->strikes = search->fruitless = search->confirmed = 0;
    mtu->current = WEFT_PACKET_MIN;
    plan_search(search, mtu, search->probes ? 0 : now);
    search->checking = false;
}

unsigned weft_mtu_begin_round(weft_mtu_search *search, const weft_mtu *mtu,
                              uint16_t sizes[WEFT_MTU_PROBES])
{
    unsigned span = search->ceiling - mtu->current;
    unsigned count = search->checking ? WEFT_MTU_PROBES : (unsigned)weft_min(span, WEFT_MTU_PROBES);

    /* The longest first: a short queue drops the last. */
    for (unsigned i = 0; i < count; i++)
        sizes[i] = (uint16_t)(search->ceiling - span * i / count);
    /* In a check, those that are just too long go between two that should pass. If either of those
     * is lost it has shown nothing: a full queue may favour the first of a burst, or the last. */
    for (unsigned i = 1; search->checking && i < count; i++)
        sizes[i] = (uint16_t)(mtu->current + (i > 1 && i + 1 < count));
    search->checking = false;
    search->probes = (uint8_t)count;
    search->round_at = 0;
    return count;
}

bool weft_mtu_on_probe(weft_mtu_search *search, weft_mtu *mtu, uint16_t size, bool passed,
                       weft_time now)
{
    if (passed)
        mtu->current = (uint16_t)weft_max(mtu->current, size);
    else
        search->ceiling = (uint16_t)weft_min(search->ceiling, size - 1);
    if (--search->probes > 0)
        return false;
    if (mtu->current < search->ceiling) {
        search->round_at = now;
        return false;
    }
    bool gained = mtu->current > search->began_at;
    bool confirms = !gained && mtu->current == search->ceiling && search->confirmed < CERTAIN_AFTER;
    search->fruitless = gained ? 0 : (uint8_t)weft_min(search->fruitless + 1, FRUITLESS_MAX);
    search->confirmed = gained ? 0 : search->confirmed + confirms;
    plan_search(search, mtu, now + pause_after(search));
    return confirms && search->confirmed == CERTAIN_AFTER;
}
