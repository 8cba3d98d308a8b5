/* units.h: time and size units, and the arithmetic that everyone needs. */
#ifndef WEFT_UNITS_H
#define WEFT_UNITS_H

#include <stdint.h>

/* Nanoseconds: a span, or a moment on a monotonic clock. No moment is 0. */
typedef uint64_t weft_time;

#define WEFT_US    UINT64_C(1000)
#define WEFT_MS    (1000 * WEFT_US)
#define WEFT_S     (1000 * WEFT_MS)
#define WEFT_NEVER UINT64_MAX

#define WEFT_KIB UINT64_C(1024)
#define WEFT_MIB (1024 * WEFT_KIB)

#define WEFT_CACHE_LINE 64 /* bytes */

/* For the few functions that every message passes through. The kernel's own work leaves the caches
 * and the branch predictor cold, so it pays to inline all that they call. */
#define WEFT_FAST_PATH __attribute__((flatten, hot))

#define WEFT_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline uint64_t weft_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t weft_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* `low` wins if the bounds cross. */
static inline uint64_t weft_clamp(uint64_t value, uint64_t low, uint64_t high)
{
    return weft_max(low, weft_min(value, high));
}

static inline uint64_t weft_round_up(uint64_t value, uint64_t step)
{
    return (value + step - 1) / step * step;
}

/* The least power of two that is not below `value`. */
static inline uint64_t weft_power_of_two(uint64_t value)
{
    return value <= 1 ? 1 : UINT64_C(2) << (63 - __builtin_clzll(value - 1));
}

#endif
