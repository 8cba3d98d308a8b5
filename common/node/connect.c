/* connect.c: from this node's devices to its card, and from a peer's card to candidate paths. */
#include "common/node/internal.h"

size_t weft_node_card(const weft_node *node, uint8_t *out)
{
    weft_card card = {.secret = node->engine.config.secret, .count = node->devices.count};

    memcpy(card.host, node->engine.config.host, sizeof card.host);
    for (size_t i = 0; i < card.count; i++) {
        const weft_device *device = node->devices.items[i];
        card.entries[i] = (weft_card_entry){.address = device->address,
                                            .ipv4 = device->rail.ipv4,
                                            .backend = device->backend->id,
                                            .loopback = device->rail.loopback};
    }
    return weft_card_encode(&card, out);
}

typedef enum {
    PAIR_IMPOSSIBLE,
    PAIR_UNLIKELY, /* on different IP networks: only a router, or a shared segment, joins them */
    PAIR_LIKELY,
} pairing;

static pairing pair(const weft_device *device, const weft_card_entry *entry, bool same_host)
{
    const weft_rail *rail = &device->rail;

    if (device->backend->id != entry->backend || rail->loopback != same_host ||
        entry->loopback != same_host)
        return PAIR_IMPOSSIBLE;
    bool apart = rail->ipv4 && entry->ipv4 && ((rail->ipv4 ^ entry->ipv4) & rail->netmask) != 0;
    return apart ? PAIR_UNLIKELY : PAIR_LIKELY;
}

/* Counts the pairs of one kind, and with a peer offers them to the engine. */
static size_t offer(weft_node *node, weft_peer *peer, const weft_card *card, bool same_host,
                    pairing kind, bool unlikely)
{
    size_t count = 0;

    for (unsigned ours = 0; ours < node->devices.count; ours++) {
        for (unsigned theirs = 0; theirs < card->count; theirs++) {
            const weft_card_entry *entry = &card->entries[theirs];
            if (pair(node->devices.items[ours], entry, same_host) != kind)
                continue;
            if (peer)
                weft_engine_add_path(&node->engine, peer, ours, theirs, &entry->address, unlikely);
            count++;
        }
    }
    return count;
}

weft_status weft_node_connect(weft_node *node, uint64_t name, const void *bytes, size_t length,
                              bool same_host, weft_peer **peer)
{
    const weft_engine_config *config = &node->engine.config;
    weft_card card;

    if (!weft_card_decode(bytes, length, &card)) {
        weft_text text = {0};
        weft_text_add(&text, "rank %u has another version of Weft. Install the same on every host.",
                      (unsigned)name);
        weft_tell_user(config->host, config->name, text.string);
        return WEFT_ERR_PROTOCOL;
    }
    size_t likely = offer(node, NULL, &card, same_host, PAIR_LIKELY, false);
    if (likely + offer(node, NULL, &card, same_host, PAIR_UNLIKELY, false) == 0)
        return WEFT_ERR_UNREACHABLE;

    pthread_mutex_lock(&node->lock);
    *peer = weft_engine_add_peer(&node->engine, name, card.secret, card.host);
    offer(node, *peer, &card, same_host, PAIR_LIKELY, false);
    offer(node, *peer, &card, same_host, PAIR_UNLIKELY, likely > 0);
    pthread_mutex_unlock(&node->lock);
    if (!*peer)
        weft_report_failure(node, NULL, WEFT_ERR_NO_MEMORY);
    return *peer ? WEFT_OK : WEFT_ERR_NO_MEMORY;
}
