/* gauge.h: how quick and how lossy the way to one host has been, for the user to see. */
#ifndef WEFT_GAUGE_H
#define WEFT_GAUGE_H

#include "common/engine/engine.h"
#include "common/engine/path/meter.h"

/* Acknowledgements come in bunches, so a shorter spell may show any rate at all. */
#define WEFT_GAUGE_SPELL (20 * WEFT_MS)

/* A few packets take a round trip, whatever the rate. So they count only if they took this long. */
#define WEFT_GAUGE_PACKETS 16
#define WEFT_GAUGE_SLOW    WEFT_MS

/* A slump is a run of spells at less than this part of the best rate. The first does not count: it
 * has bytes from before, and may be one stall. */
#define WEFT_GAUGE_SLUMP 20

/* Zeroed at first. */
typedef struct weft_gauge {
    struct weft_gauge *next;
    const weft_peer *first; /* of the host's, which stands for it */
    weft_link_info info;
    weft_meter spell;
    bool slumped; /* in the spell before */
} weft_gauge;

/* As weft_meter_add. `many` says that they were of a large transfer, or among WEFT_GAUGE_PACKETS.
 */
static inline void weft_gauge_add(weft_gauge *gauge, uint64_t bytes, bool many, weft_time sent_at,
                                  weft_time arrived_at)
{
    weft_time before = gauge->spell.time;

    if (!many && arrived_at < sent_at + WEFT_GAUGE_SLOW)
        return;
    weft_meter_add(&gauge->spell, bytes, sent_at, arrived_at);
    gauge->info.bytes += bytes;
    gauge->info.busy += gauge->spell.time - before;
    if (gauge->spell.time < WEFT_GAUGE_SPELL)
        return;

    uint64_t megabits = weft_meter_megabits(&gauge->spell);
    gauge->info.best = weft_max(gauge->info.best, megabits);
    bool slumped = megabits * WEFT_GAUGE_SLUMP < gauge->info.best;
    if (slumped && gauge->slumped) {
        gauge->info.slump_bytes += gauge->spell.bytes;
        gauge->info.slump_busy += gauge->spell.time;
    }
    gauge->slumped = slumped;
    gauge->spell.bytes = gauge->spell.time = 0;
}

#endif
