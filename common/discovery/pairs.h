/* pairs.h: which of our devices may reach which of a peer's, and how likely that is. Nothing here
 * rules out a pair that could work: it only decides which are worth trying first. */
#ifndef WEFT_PAIRS_H
#define WEFT_PAIRS_H

#include "common/discovery/contact.h"
#include "common/discovery/devices.h"

/* 16 path ids are left for pairs that we learn of only from the peer's probes. */
#define WEFT_PAIRS_MAX (WEFT_PATHS_MAX - 16)

typedef struct {
    uint8_t ours; /* devices */
    uint8_t theirs;
    bool reserve;     /* to be tried only if the others stay silent */
    bool alternative; /* or if those between the same two rails do */
} weft_pair;

typedef struct {
    size_t count;
    weft_pair items[WEFT_PAIRS_MAX]; /* the likeliest first */
} weft_pairs;

/* Unless there is no pair at all, some are not in reserve. */
void weft_pairs_find(weft_pairs *pairs, const weft_devices *devices, const weft_contact *contact,
                     bool same_host);

#endif
