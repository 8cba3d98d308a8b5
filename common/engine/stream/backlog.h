/* backlog.h: which bytes of a sequence still have to be put in a packet: the lost ones first, and
 * then those never sent. */
#ifndef WEFT_BACKLOG_H
#define WEFT_BACKLOG_H

#include "common/memory/ranges.h"

typedef struct {
    weft_ranges lost;
    uint64_t sent; /* all below has been framed at least once */
    uint64_t end;
} weft_backlog;

static inline bool weft_backlog_empty(const weft_backlog *backlog)
{
    return backlog->lost.count == 0 && backlog->sent == backlog->end;
}

/* What to frame next; an empty range if nothing. */
static inline weft_range weft_backlog_next(const weft_backlog *backlog)
{
    return backlog->lost.count ? backlog->lost.items[0] : (weft_range){backlog->sent, backlog->end};
}

/* Notes that the next range has been framed up to `end`. */
static inline void weft_backlog_advance(weft_backlog *backlog, uint64_t end)
{
    if (backlog->lost.count)
        weft_ranges_drop_below(&backlog->lost, end);
    else
        backlog->sent = end;
}

/* About how many bytes there are: of those lost, it counts only the first range. */
static inline uint64_t weft_backlog_bytes(const weft_backlog *backlog)
{
    weft_range lost = backlog->lost.count ? backlog->lost.items[0] : (weft_range){0, 0};
    return lost.end - lost.start + backlog->end - backlog->sent;
}

/* Whether one packet with `room` for payload would empty the backlog. */
static inline bool weft_backlog_fits(const weft_backlog *backlog, uint64_t room)
{
    weft_range next = weft_backlog_next(backlog);
    return backlog->lost.count + (backlog->sent < backlog->end) <= 1 &&
           next.end - next.start <= room;
}

#endif
