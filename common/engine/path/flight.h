/* flight.h: what each numbered packet on a path carried, until it is acknowledged or lost. */
#ifndef WEFT_FLIGHT_H
#define WEFT_FLIGHT_H

#include "common/base/units.h"
#include "common/memory/pool.h"

typedef struct {
    weft_time sent_at;
    struct weft_source *source; /* for WEFT_CONTENT_DATA */
    uint64_t offset;            /* of the payload, in its stream or chunk */
    uint32_t length;            /* of the payload */
    uint16_t size;              /* of the packet, unless it is long */
    uint8_t content;            /* a weft_content */
    bool has_credit : 1;
    bool has_close : 1;
    bool is_probe : 1;   /* of the MTU */
    bool is_striped : 1; /* its path was picked among lanes, and is timed by it */
    bool settled : 1;
    unsigned role : 3; /* WEFT_ROLE_SMALL or WEFT_ROLE_LARGE if its path was picked for that */
} weft_sent;

/* A ring of the packets [first, next). The first is never settled. */
typedef struct {
    weft_sent *ring;
    uint64_t first;
    uint64_t next;
    uint32_t capacity; /* a power of two */
    uint32_t count;    /* of packets not yet settled */
} weft_flight;

void weft_flight_init(weft_flight *flight, uint64_t next);
void weft_flight_destroy(weft_flight *flight, weft_pool *pool);

/* Makes room for `count` more packets. Earlier pointers into the ring die. */
bool weft_flight_reserve(weft_flight *flight, weft_pool *pool, size_t count);

static inline bool weft_flight_empty(const weft_flight *flight)
{
    return flight->first == flight->next;
}

static inline weft_sent *weft_flight_at(const weft_flight *flight, uint64_t number)
{
    return &flight->ring[number & (flight->capacity - 1)];
}

/* Gives the next number to a packet, in room that was reserved. */
static inline void weft_flight_push(weft_flight *flight, const weft_sent *sent)
{
    *weft_flight_at(flight, flight->next++) = *sent;
    flight->count++;
}

/* Takes back the latest push. The record lasts until the next one. */
const weft_sent *weft_flight_unpush(weft_flight *flight);

/* Marks an unsettled packet as acknowledged or lost. The record lasts until the next push. */
static inline const weft_sent *weft_flight_settle(weft_flight *flight, uint64_t number)
{
    weft_sent *sent = weft_flight_at(flight, number);

    sent->settled = true;
    flight->count--;
    while (!weft_flight_empty(flight) && weft_flight_at(flight, flight->first)->settled)
        flight->first++;
    return sent;
}

#endif
