/* card.h: what a process publishes through the launcher, so that others can reach it. */
#ifndef WEFT_CARD_H
#define WEFT_CARD_H

#include "common/backends/ip.h"
#include "common/engine/peer.h"

/* One device. Its position on the card is its number as a carrier. */
typedef struct {
    weft_address address;
    weft_ip ip; /* its rail's, if any: a hint at which of our rails shares its network */
    uint8_t backend;
    uint8_t rail; /* the same for devices that share a cable; below WEFT_CARRIERS_MAX */
    bool loopback;
    bool crowded; /* as its rail is */
} weft_card_entry;

typedef struct {
    uint64_t secret;
    char host[WEFT_HOST_MAX];
    size_t count;
    weft_card_entry entries[WEFT_CARRIERS_MAX];
} weft_card;

#define WEFT_CARD_MAX                                                                              \
    (10 + WEFT_HOST_MAX + WEFT_CARRIERS_MAX * (4 + sizeof(weft_address) + sizeof(weft_ip)))

/* Writes at most WEFT_CARD_MAX bytes, and returns how many. */
size_t weft_card_encode(const weft_card *card, uint8_t *out);

/* Safe for any bytes. False if they are no card of this wire version. */
bool weft_card_decode(const void *bytes, size_t length, weft_card *card);

#endif
