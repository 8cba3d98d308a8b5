/* contact.h: what a process publishes through the launcher, so that others can reach it. */
#ifndef WEFT_CONTACT_H
#define WEFT_CONTACT_H

#include "common/backends/ip.h"
#include "common/engine/engine.h"

/* One device. Its position in the list is its id. */
typedef struct {
    weft_address address;
    weft_ip ip; /* its rail's, if any: a hint at which of our rails shares its network */
    uint8_t backend;
    uint8_t rail; /* the same for devices that share a cable; below WEFT_DEVICES_MAX */
    bool loopback;
    bool crowded; /* another interface of that host is on the same IP network */
} weft_contact_entry;

typedef struct {
    uint64_t secret;
    char host[WEFT_HOST_MAX];
    size_t count;
    weft_contact_entry entries[WEFT_DEVICES_MAX];
} weft_contact;

#define WEFT_CONTACT_MAX                                                                           \
    (10 + WEFT_HOST_MAX + WEFT_DEVICES_MAX * (4 + sizeof(weft_address) + sizeof(weft_ip)))

/* Writes at most WEFT_CONTACT_MAX bytes, and returns how many. */
size_t weft_contact_encode(const weft_contact *contact, uint8_t *out);

/* Safe for any bytes. False if they are no contact of this wire version. */
bool weft_contact_decode(const void *bytes, size_t length, weft_contact *contact);

#endif
