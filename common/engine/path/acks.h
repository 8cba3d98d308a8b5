/* acks.h: the packet numbers that have arrived on a path, and when to tell the sender.
 *
 * A number is reported several times, over some milliseconds, and then forgotten once it is behind
 * a gap or far back. If every report is lost the sender frames the data again, which is safe
 * because data, not packets, is what is delivered once. */
#ifndef WEFT_ACKS_H
#define WEFT_ACKS_H

#include "common/base/units.h"
#include "common/memory/ranges.h"

/* A number is reported at least this often, if there are that many reports. */
#define WEFT_ACKS_REPORTS  6
#define WEFT_ACKS_NEWS_MAX 6

/* A packet is as much news as the Ethernet frames that it fills. */
#define WEFT_ACKS_NEWS_BYTES 1500

typedef struct {
    weft_ranges numbers;
    uint64_t next;                        /* one past the largest; 0 before the first */
    uint64_t reported[WEFT_ACKS_REPORTS]; /* `next` at each of the latest reports that counted */
    unsigned oldest;                      /* index into `reported` */
    weft_time delay;                      /* that a report may wait for a packet to ride on */
    unsigned news;                        /* frames' worth since the latest report */
    weft_time sent_at;                    /* of that report */
    weft_time counted_at;
    weft_time largest_at;
    weft_time due; /* WEFT_NEVER when there is no news */
} weft_acks;

void weft_acks_init(weft_acks *acks);
void weft_acks_destroy(weft_acks *acks, weft_pool *pool);

/* A packet arrived with these low bits in its number. A report is due at once if the sender asked
 * for that or the packet is out of order. */
void weft_acks_note(weft_acks *acks, weft_pool *pool, uint32_t number, size_t payload, bool urgent,
                    weft_time now);

static inline bool weft_acks_pending(const weft_acks *acks)
{
    return acks->due != WEFT_NEVER;
}

/* Whether a pending report should ride on a packet that leaves now. In a rapid exchange another
 * leaves long before the report is due, and fewer reports mean less work between a message and its
 * reply. But bulk data is timed by its reports, and one that spans several messages would count the
 * pauses between them. */
static inline bool weft_acks_worth_piggybacking(const weft_acks *acks, weft_time now)
{
    return acks->due <= now || acks->news >= WEFT_ACKS_NEWS_MAX ||
           now >= acks->sent_at + acks->delay / 4;
}

/* Writes the frame for a pending report, in `room` bytes of at least WEFT_WIRE_ACK_MIN. */
uint8_t *weft_acks_write(const weft_acks *acks, uint8_t *out, size_t room, uint8_t path,
                         weft_time now);

/* The frame last written has been sent. */
void weft_acks_sent(weft_acks *acks, weft_time now);

#endif
