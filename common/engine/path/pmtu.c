#include "common/engine/path/pmtu.h"

/* Rounds in a row that lose every long packet. In an incast, where a window is two packets, three
 * are common, and the short packets and probes that follow add to the congestion. */
#define STRIKES 6

/* The pause after a search is four times longer for each that gained nothing. */
#define FIRST_PAUSE   WEFT_MS
#define CERTAIN_AFTER 3 /* searches that agree: MAX_PROBES (RFC 8899, 5.1.2) */
#define SETTLED_AFTER 5 /* about a second */
#define FRUITLESS_MAX 7 /* 16 s */

/* A full queue drops long frames first too, and a link that flaps drops any. So a size is too big
 * only if it is lost again this many times, each just after a smaller one has passed. */
#define CONFIRMATIONS 2

/* From 2 s, doubling up to 16 s. RFC 8899 (5.1.1) waits 600 s, but that is a whole job's time. */
#define FIRST_RAISE     (2 * WEFT_S)
#define RAISE_DOUBLINGS 3

static void plan_search(weft_pmtu_search *search, const weft_pmtu *mtu, weft_time at)
{
    search->ceiling = mtu->allowed;
    search->began_at = mtu->current;
    search->checking = true;
    search->round_at = mtu->current < mtu->allowed ? at : 0;
}

static weft_time pause_after(const weft_pmtu_search *search)
{
    return FIRST_PAUSE << 2 * search->fruitless;
}

void weft_pmtu_init(weft_pmtu_search *search, const weft_pmtu *mtu, weft_time now)
{
    *search = (weft_pmtu_search){.fruitless = SETTLED_AFTER, .confirmed = CERTAIN_AFTER};
    plan_search(search, mtu, now + pause_after(search));
}

void weft_pmtu_on_loss(weft_pmtu_search *search, weft_pmtu *mtu, uint16_t size, uint64_t number,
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

unsigned weft_pmtu_begin_round(weft_pmtu_search *search, const weft_pmtu *mtu,
                               uint16_t sizes[WEFT_PMTU_PROBES])
{
    unsigned span = search->ceiling - mtu->current;
    unsigned count =
        search->checking ? WEFT_PMTU_PROBES : (unsigned)weft_min(span, WEFT_PMTU_PROBES);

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

bool weft_pmtu_on_probe(weft_pmtu_search *search, weft_pmtu *mtu, uint16_t size, bool passed,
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

void weft_plateau_init(weft_plateau_search *search, weft_time now)
{
    *search = (weft_plateau_search){.raise_at = now + FIRST_RAISE};
}

uint8_t weft_plateau_on_wake(weft_plateau_search *search, uint8_t period, weft_time now)
{
    uint8_t current = (uint8_t)(now / (FIRST_RAISE << RAISE_DOUBLINGS));

    *search = (weft_plateau_search){.raise_at = current == period ? now + FIRST_RAISE : now};
    return current;
}

uint16_t weft_plateau_below(const uint16_t *plateaus, unsigned mtu)
{
    while (*plateaus && *plateaus >= mtu)
        plateaus++;
    return *plateaus;
}

void weft_plateau_begin(weft_plateau_search *search)
{
    search->trying = search->passed = search->confirmed = 0;
    search->probing = true;
}

weft_plateau_step weft_plateau_on_probe(weft_plateau_search *search, const uint16_t *plateaus,
                                        unsigned current, const weft_event *event)
{
    bool acked = event->kind == WEFT_EVENT_PROBE_ACKED;
    bool should_pass = search->passed && search->trying == search->passed;
    bool should_fail = search->passed && !should_pass;

    search->probing = false;
    if (acked && !weft_plateau_is_lower(search->trying, current))
        return WEFT_PLATEAU_FOUND;
    if (event->kind == WEFT_EVENT_PROBE_FAILED || (acked ? should_fail : should_pass))
        return WEFT_PLATEAU_UNKNOWN;
    if (acked) {
        search->passed = search->trying;
        search->trying = search->too_big;
    } else if (should_fail) {
        search->trying = search->passed;
        if (++search->confirmed == CONFIRMATIONS)
            return WEFT_PLATEAU_FOUND;
    } else {
        search->too_big = search->trying;
        search->trying = weft_plateau_below(plateaus, event->mtu);
        if (!search->trying)
            return WEFT_PLATEAU_UNKNOWN;
    }
    search->probing = true;
    return WEFT_PLATEAU_PROBE;
}

bool weft_plateau_take_raise(weft_plateau_search *search, weft_time now)
{
    if (now < search->raise_at)
        return false;
    search->raises += search->raises < RAISE_DOUBLINGS;
    search->raise_at = now + (FIRST_RAISE << search->raises);
    return true;
}
