#include "common/engine/timers.h"

void weft_timers_destroy(weft_timers *timers, weft_pool *pool)
{
    weft_pool_put(pool, timers->heap, timers->capacity * sizeof(weft_timer *));
    *timers = (weft_timers){0};
}

static void place(weft_timers *timers, weft_timer *timer, uint32_t position)
{
    timers->heap[position] = timer;
    timer->position = position;
}

/* Puts `timer` where it belongs, starting from a hole at `position`. */
static void sift(weft_timers *timers, weft_timer *timer, uint32_t position)
{
    weft_timer **heap = timers->heap;

    for (; position > 1 && heap[position / 2]->at > timer->at; position /= 2)
        place(timers, heap[position / 2], position);
    for (uint32_t child = 2 * position; child <= timers->count; child = 2 * position) {
        if (child < timers->count && heap[child + 1]->at < heap[child]->at)
            child++;
        if (heap[child]->at >= timer->at)
            break;
        place(timers, heap[child], position);
        position = child;
    }
    place(timers, timer, position);
}

static bool make_room(weft_timers *timers, weft_pool *pool)
{
    if (timers->count + 1 < timers->capacity)
        return true;

    uint32_t capacity = timers->capacity ? 2 * timers->capacity : 16;
    weft_timer **heap = weft_pool_grow(pool, timers->heap, timers->capacity * sizeof(weft_timer *),
                                       capacity * sizeof(weft_timer *));
    if (!heap)
        return false;
    timers->heap = heap;
    timers->capacity = capacity;
    return true;
}

void weft_timers_hasten(weft_timers *timers, weft_pool *pool, weft_timer *timer, weft_time at)
{
    if (timer->position ? timer->at <= at : !make_room(timers, pool))
        return;
    timer->at = at;
    sift(timers, timer, timer->position ? timer->position : ++timers->count);
}

void weft_timers_stop(weft_timers *timers, weft_timer *timer)
{
    if (!timer->position)
        return;

    weft_timer *last = timers->heap[timers->count--];
    if (last != timer)
        sift(timers, last, timer->position);
    timer->position = 0;
}

weft_timer *weft_timers_pop(weft_timers *timers, weft_time now)
{
    if (timers->count == 0 || timers->heap[1]->at > now)
        return NULL;

    weft_timer *first = timers->heap[1];
    weft_timers_stop(timers, first);
    return first;
}
