/* pmtu.h: the longest packet that a path passes, found with no help from ICMP (RFC 8899).
 *
 * A path starts at what both ends allow. When long packets are lost round after round while short
 * ones pass, it falls to the least size, and padded pings find how far it can climb back. Chance
 * loss can make a search end too low, so its result is checked, ever more rarely, with probes that
 * are just too long.
 *
 * A lossless backend cuts packets into frames by itself, and each size of frame needs a connection
 * of its own. So there the search steps down a short table of plateaus (RFC 1191, 7), with one
 * probe at a time, and always begins at the interface's MTU. That is written as 0. */
#ifndef WEFT_PMTU_H
#define WEFT_PMTU_H

#include <stdbool.h>

#include "common/base/packet.h"

#define WEFT_PMTU_PROBES 5 /* in a round */

/* What an idle path keeps. */
typedef struct {
    uint16_t current;
    uint16_t allowed; /* by both ends' devices */
} weft_pmtu;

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
} weft_pmtu_search;

void weft_pmtu_init(weft_pmtu_search *search, const weft_pmtu *mtu, weft_time now);

static inline void weft_pmtu_on_ack(weft_pmtu_search *search, uint16_t size)
{
    if (size >= search->suspect)
        search->strikes = 0;
}

/* Packet `number` was lost though a later one arrived; `next` is the first number not yet used. */
void weft_pmtu_on_loss(weft_pmtu_search *search, weft_pmtu *mtu, uint16_t size, uint64_t number,
                       uint64_t next, weft_time now);

/* Begins the round that is due, and returns how many probes it has. Each is to end in a call of
 * weft_pmtu_on_probe. */
unsigned weft_pmtu_begin_round(weft_pmtu_search *search, const weft_pmtu *mtu,
                               uint16_t sizes[WEFT_PMTU_PROBES]);

/* Returns true, once, when it has become certain that the path passes less than is allowed. */
bool weft_pmtu_on_probe(weft_pmtu_search *search, weft_pmtu *mtu, uint16_t size, bool passed,
                        weft_time now);

typedef struct {
    weft_time raise_at; /* when a lowered MTU is next questioned */
    uint16_t trying;    /* the MTU of the probe that is out, and in the end the result */
    uint16_t too_big;   /* the lowest that was lost */
    uint16_t passed;    /* the plateau below that, once it has passed; or 0 */
    uint8_t confirmed;  /* times that `too_big` was lost again after that */
    uint8_t raises;     /* tried since the MTU last fell */
    bool probing;
} weft_plateau_search;

typedef enum {
    WEFT_PLATEAU_PROBE,   /* send a probe of `trying` */
    WEFT_PLATEAU_FOUND,   /* the MTU is `trying` */
    WEFT_PLATEAU_UNKNOWN, /* the search has ended, and shown nothing */
} weft_plateau_step;

/* To be called whenever the path's MTU has fallen. */
void weft_plateau_init(weft_plateau_search *search, weft_time now);

/* A path may never stay awake for long, so a raise is also due when it first wakes in each period
 * of 16 s. Takes what this returned the last time, which is the period's number. */
uint8_t weft_plateau_on_wake(weft_plateau_search *search, uint8_t period, weft_time now);

/* The highest of the plateaus that is below `mtu`, or 0 if none is. */
uint16_t weft_plateau_below(const uint16_t *plateaus, unsigned mtu);

/* Begins a search. Its first probe is of `trying`. */
void weft_plateau_begin(weft_plateau_search *search);

/* Takes the result of the probe that was out. `current` is the path's MTU so far. */
weft_plateau_step weft_plateau_on_probe(weft_plateau_search *search, const uint16_t *plateaus,
                                        unsigned current, const weft_event *event);

/* Whether it is time to try more than a lowered MTU. If so, this plans the next time. */
bool weft_plateau_take_raise(weft_plateau_search *search, weft_time now);

static inline bool weft_plateau_is_lower(unsigned mtu, unsigned other)
{
    return mtu && (!other || mtu < other);
}

#endif
