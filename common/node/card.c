#include "common/node/card.h"

size_t weft_card_encode(const weft_card *card, uint8_t *out)
{
    uint8_t *start = out;

    out = weft_put(out, WEFT_WIRE_VERSION, 1);
    out = weft_put(out, card->secret, 8);
    out = weft_put_string(out, card->host);
    out = weft_put(out, card->count, 1);
    for (const weft_card_entry *entry = card->entries; entry < card->entries + card->count;
         entry++) {
        out = weft_put(out, entry->backend, 1);
        out = weft_put(out, entry->loopback, 1);
        out = weft_put_bytes(out, &entry->ipv4, sizeof entry->ipv4);
        out = weft_put_bytes(out, &entry->address, sizeof entry->address);
    }
    return (size_t)(out - start);
}

bool weft_card_decode(const void *bytes, size_t length, weft_card *card)
{
    weft_reader in = weft_reader_of(bytes, length);

    if (weft_take(&in, 1) != WEFT_WIRE_VERSION)
        return false;
    card->secret = weft_take(&in, 8);
    weft_take_string(&in, card->host, sizeof card->host);
    card->count = weft_take(&in, 1);
    if (card->count > WEFT_CARRIERS_MAX)
        return false;
    for (weft_card_entry *entry = card->entries; entry < card->entries + card->count; entry++) {
        entry->backend = (uint8_t)weft_take(&in, 1);
        entry->loopback = weft_take(&in, 1);
        const uint8_t *rest = weft_take_bytes(&in, sizeof entry->ipv4 + sizeof entry->address);
        if (!rest)
            return false;
        memcpy(&entry->ipv4, rest, sizeof entry->ipv4);
        memcpy(&entry->address, rest + sizeof entry->ipv4, sizeof entry->address);
    }
    return !in.failed && in.left == 0;
}
