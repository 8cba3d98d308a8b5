/* layout.h: which ranks of a communicator share a host.
 *
 * A rank's *position* is its place when the ranks are listed host by host. Hosts are in the order
 * of their lowest ranks, and so positions are ranks wherever a job was placed in blocks. */
#ifndef WEFT_LAYOUT_H
#define WEFT_LAYOUT_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    unsigned ranks;
    unsigned hosts;
    unsigned most;         /* ranks on one host */
    bool in_rank_order;    /* every position is its rank */
    unsigned *rank_at;     /* by position */
    unsigned *host_at;     /* by position */
    unsigned *position_of; /* by rank */
    unsigned *first;       /* position of each host, and then `ranks` */
    unsigned storage[];
} weft_layout;

/* Takes a name for each rank's host. Returns the layout, for free(), or NULL when out of memory. */
weft_layout *weft_layout_make(const uint64_t *hosts, unsigned ranks);

static inline unsigned weft_layout_ranks_on(const weft_layout *layout, unsigned host)
{
    return layout->first[host + 1] - layout->first[host];
}

/* The hosts form a circle. `distance` may be negative, down to minus their number. */
static inline unsigned weft_layout_host_after(const weft_layout *layout, unsigned host,
                                              int64_t distance)
{
    return (unsigned)((distance + host + layout->hosts) % layout->hosts);
}

#endif
