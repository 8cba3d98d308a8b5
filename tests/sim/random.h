/* random.h: a generator that gives the same numbers from a seed on every machine (SplitMix64). */
#ifndef SIM_RANDOM_H
#define SIM_RANDOM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t state;
} sim_random;

static inline uint64_t sim_next(sim_random *random)
{
    uint64_t value = random->state += UINT64_C(0x9e3779b97f4a7c15);

    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

/* Both bounds are included. */
static inline uint64_t sim_between(sim_random *random, uint64_t least, uint64_t most)
{
    return least >= most ? least : least + sim_next(random) % (most - least + 1);
}

/* Likewise, but each order of magnitude is about as likely as any other. */
static inline uint64_t sim_spread(sim_random *random, uint64_t least, uint64_t most)
{
    if (least >= most)
        return least;

    uint64_t bits = 64 - (uint64_t)__builtin_clzll(most - least);
    return sim_between(random, least, least + ((most - least) >> sim_between(random, 0, bits - 1)));
}

static inline bool sim_chance(sim_random *random, double chance)
{
    return chance > 0 && (double)(sim_next(random) >> 11) * 0x1p-53 < chance;
}

static inline void sim_random_bytes(sim_random *random, uint8_t *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        bytes[i] = (uint8_t)sim_next(random);
}

#endif
