#include "common/engine/path/flight.h"

void weft_flight_init(weft_flight *flight, uint64_t next)
{
    *flight = (weft_flight){.first = next, .next = next};
}

void weft_flight_destroy(weft_flight *flight, weft_pool *pool)
{
    weft_pool_put(pool, flight->ring, flight->capacity * sizeof(weft_sent));
    weft_flight_init(flight, flight->next);
}

bool weft_flight_reserve(weft_flight *flight, weft_pool *pool, size_t count)
{
    uint64_t needed = flight->next - flight->first + count;

    if (needed <= flight->capacity)
        return true;

    weft_flight larger = *flight;
    larger.capacity = (uint32_t)weft_power_of_two(weft_max(needed, 8));
    larger.ring = weft_pool_get(pool, larger.capacity * sizeof(weft_sent));
    if (!larger.ring)
        return false;
    for (uint64_t number = flight->first; number < flight->next; number++)
        *weft_flight_at(&larger, number) = *weft_flight_at(flight, number);
    weft_flight_destroy(flight, pool);
    *flight = larger;
    return true;
}

const weft_sent *weft_flight_unpush(weft_flight *flight)
{
    flight->count--;
    return weft_flight_at(flight, --flight->next);
}
