/* Every rank may keep every contact, so an entry is short: its address goes without the zeros that
 * end it, and its IP address only if the address does not begin with that. */
#include "common/discovery/contact.h"

enum {
    LOOPBACK = 1,
    CROWDED = 2,
    IP_FOLLOWS = 4,
};

static uint8_t *put_entry(uint8_t *out, const weft_contact_entry *entry)
{
    bool ip_follows = memcmp(&entry->address, &entry->ip, sizeof entry->ip) != 0;
    size_t length = sizeof entry->address;

    while (length > 0 && entry->address.bytes[length - 1] == 0)
        length--;
    out = weft_put(out, entry->backend, 1);
    out = weft_put(out, entry->rail, 1);
    out = weft_put(out,
                   (entry->loopback ? LOOPBACK : 0) | (entry->crowded ? CROWDED : 0) |
                       (ip_follows ? IP_FOLLOWS : 0),
                   1);
    out = weft_put(out, length, 1);
    out = weft_put_bytes(out, &entry->address, length);
    return weft_put_bytes(out, &entry->ip, ip_follows ? sizeof entry->ip : 0);
}

size_t weft_contact_encode(const weft_contact *contact, uint8_t *out)
{
    uint8_t *start = out;

    out = weft_put(out, WEFT_WIRE_VERSION, 1);
    out = weft_put(out, contact->secret, 8);
    out = weft_put_string(out, contact->host);
    out = weft_put(out, contact->count, 1);
    for (size_t i = 0; i < contact->count; i++)
        out = put_entry(out, &contact->entries[i]);
    return (size_t)(out - start);
}

static bool take_entry(weft_reader *in, weft_contact_entry *entry)
{
    *entry = (weft_contact_entry){.backend = (uint8_t)weft_take(in, 1)};
    entry->rail = (uint8_t)weft_take(in, 1);

    uint64_t flags = weft_take(in, 1);
    size_t length = weft_take(in, 1);
    const uint8_t *address = weft_take_bytes(in, length);
    const uint8_t *ip =
        flags & IP_FOLLOWS ? weft_take_bytes(in, sizeof entry->ip) : entry->address.bytes;
    if (in->failed || !address || !ip || length > sizeof entry->address ||
        entry->rail >= WEFT_DEVICES_MAX)
        return false;
    memcpy(&entry->address, address, length);
    memcpy(&entry->ip, ip, sizeof entry->ip);
    entry->loopback = flags & LOOPBACK;
    entry->crowded = flags & CROWDED;
    return true;
}

bool weft_contact_decode(const void *bytes, size_t length, weft_contact *contact)
{
    weft_reader in = weft_reader_of(bytes, length);

    if (weft_take(&in, 1) != WEFT_WIRE_VERSION)
        return false;
    contact->secret = weft_take(&in, 8);
    weft_take_string(&in, contact->host, sizeof contact->host);
    contact->count = weft_take(&in, 1);
    if (contact->count > WEFT_DEVICES_MAX)
        return false;
    for (size_t i = 0; i < contact->count; i++)
        if (!take_entry(&in, &contact->entries[i]))
            return false;
    return !in.failed && in.left == 0;
}
