/* card.h: what a process publishes through the launcher, so that others can reach it. */
#ifndef WEFT_CARD_H
#define WEFT_CARD_H

#include "common/engine/peer.h"

/* One device. Its position on the card is its number as a carrier. */
typedef struct {
    weft_address address;
    uint32_t ipv4; /* its rail's, or 0: a hint at which of our rails shares its network */
    uint8_t backend;
    bool loopback;
} weft_card_entry;

typedef struct {
    uint64_t secret;
    char host[WEFT_HOST_MAX];
    size_t count;
    weft_card_entry entries[WEFT_CARRIERS_MAX];
} weft_card;

#define WEFT_CARD_MAX (10 + WEFT_HOST_MAX + WEFT_CARRIERS_MAX * (6 + sizeof(weft_address)))

/* Writes at most WEFT_CARD_MAX bytes, and returns how many. */
size_t weft_card_encode(const weft_card *card, uint8_t *out);

/* Safe for any bytes. False if they are no card of this wire version. */
bool weft_card_decode(const void *bytes, size_t length, weft_card *card);

#endif
