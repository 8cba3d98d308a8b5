/* mtu.h: the longest packet that a path passes. Nothing need tell us when it drops longer ones.
 *
 * A path starts at what both ends allow. When long packets are lost round after round while short
 * ones pass, it falls to the least size, and padded pings find how far it can climb back. Chance
 * loss can make a search end too low, so its result is checked, ever more rarely, with probes that
 * are just too long. */
#ifndef WEFT_MTU_H
#define WEFT_MTU_H

#include <stdbool.h>

#include "common/base/units.h"

#define WEFT_MTU_PROBES 5 /* in a round */

/* What an idle path keeps. */
typedef struct {
    uint16_t current;
    uint16_t allowed; /* by both ends' devices */
} weft_mtu;

typedef struct {
    weft_time round_at;  /* when probes are due; or 0 */
    uint64_t strike_end; /* losses of packets numbered below this belong to the latest strike */
    uint16_t suspect;    /* the shortest packet lost in the strikes */
    uint16_t ceiling;    /* the longest that may yet pass */
    uint16_t began_at;   /* `current`, when this search began */
    bool checking;       /* the next round tests what the last search found */
    uint8_t strikes;
    uint8_t probes;    /* in flight */
    uint8_t fruitless; /* searches in a row that gained nothing */
    uint8_t confirmed; /* those of them that showed where the limit is */
} weft_mtu_search;

void weft_mtu_init(weft_mtu_search *search, const weft_mtu *mtu, weft_time now);

static inline void weft_mtu_on_ack(weft_mtu_search *search, uint16_t size)
{
    if (size >= search->suspect)
        search->strikes = 0;
}

/* Packet `number` was lost though a later one arrived; `next` is the first number not yet used. */
void weft_mtu_on_loss(weft_mtu_search *search, weft_mtu *mtu, uint16_t size, uint64_t number,
                      uint64_t next, weft_time now);

/* Begins the round that is due, and returns how many probes it has. Each is to end in a call of
 * weft_mtu_on_probe. */
unsigned weft_mtu_begin_round(weft_mtu_search *search, const weft_mtu *mtu,
                              uint16_t sizes[WEFT_MTU_PROBES]);

/* Returns true, once, when it has become certain that the path passes less than is allowed. */
bool weft_mtu_on_probe(weft_mtu_search *search, weft_mtu *mtu, uint16_t size, bool passed,
                       weft_time now);

#endif
