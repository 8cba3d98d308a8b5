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
    bool on_loopback = same_host && !device->same_host;

    if (device->backend->id != entry->backend || rail->loopback != on_loopback ||
        entry->loopback != on_loopback)
        return PAIR_IMPOSSIBLE;
    bool apart = rail->ipv4 && entry->ipv4 && ((rail->ipv4 ^ entry->ipv4) & rail->netmask) != 0;
    return apart ? PAIR_UNLIKELY : PAIR_LIKELY;
}

/* What the pairs of one kind amount to. */
typedef struct {
    size_t count;
    unsigned best_bulk_rank;
} survey;

static survey survey_pairs(const weft_node *node, const weft_card *card, bool same_host,
                           pairing kind)
{
    survey found = {.best_bulk_rank = UINT8_MAX};

    for (unsigned ours = 0; ours < node->devices.count; ours++) {
        const weft_device *device = node->devices.items[ours];
        for (unsigned theirs = 0; theirs < card->count; theirs++) {
            if (pair(device, &card->entries[theirs], same_host) != kind)
                continue;
            found.count++;
            found.best_bulk_rank =
                (unsigned)weft_min(found.best_bulk_rank, device->backend->bulk_rank);
        }
    }
    return found;
}

/* Offers the engine the pairs of one kind. A connection costs a descriptor, so where another
 * backend serves as well for all else, it waits for a large transfer. */
static void offer(weft_node *node, weft_peer *peer, const weft_card *card, bool same_host,
                  pairing kind, bool last)
{
    survey found = survey_pairs(node, card, same_host, kind);

    for (unsigned ours = 0; ours < node->devices.count; ours++) {
        const weft_device *device = node->devices.items[ours];
        bool spare = device->backend->reach && device->backend->bulk_rank > found.best_bulk_rank;
        weft_probe_time when = spare ? WEFT_PROBE_ON_DEMAND : WEFT_PROBE_AT_ONCE;
        for (unsigned theirs = 0; theirs < card->count; theirs++)
            if (pair(device, &card->entries[theirs], same_host) == kind)
                weft_engine_add_path(&node->engine, peer, ours, theirs,
                                     &card->entries[theirs].address, last ? WEFT_PROBE_LAST : when);
    }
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
    size_t likely = survey_pairs(node, &card, same_host, PAIR_LIKELY).count;
    if (likely + survey_pairs(node, &card, same_host, PAIR_UNLIKELY).count == 0)
        return WEFT_ERR_UNREACHABLE;

    pthread_mutex_lock(&node->lock);
    *peer = weft_engine_add_peer(&node->engine, name, card.secret, card.host);
    if (*peer) {
        offer(node, *peer, &card, same_host, PAIR_LIKELY, false);
        offer(node, *peer, &card, same_host, PAIR_UNLIKELY, likely > 0);
    }
    pthread_mutex_unlock(&node->lock);
    if (!*peer)
        weft_report_failure(node, NULL, WEFT_ERR_NO_MEMORY);
    return *peer ? WEFT_OK : WEFT_ERR_NO_MEMORY;
}

static bool all_greeted(const weft_directory *directory, uint32_t *next)
{
    while (*next < directory->count && weft_engine_greeted(directory->peers[*next]))
        ++*next;
    return *next == directory->count;
}

void weft_node_greet_all(weft_node *node)
{
    weft_engine *engine = &node->engine;
    weft_time now = weft_node_enter(node);

    for (uint32_t i = 0; i < engine->directory.count; i++)
        weft_engine_greet(engine, engine->directory.peers[i], now);
    for (uint32_t next = 0; !node->failed_at && !all_greeted(&engine->directory, &next);) {
        /* The helper thread may take the very packet that we wait for, so look again soon. */
        weft_time deadline = weft_min(weft_engine_deadline(engine), now + WEFT_MS);
        pthread_mutex_unlock(&node->lock);
        weft_helper_await_packets(node, deadline);
        now = weft_node_enter(node);
        weft_poller_run(node, true);
    }
    pthread_mutex_unlock(&node->lock);
}

bool weft_node_has_used(weft_node *node, const weft_peer *peer)
{
    pthread_mutex_lock(&node->lock);
    bool used = weft_engine_has_used(&node->engine, peer);
    pthread_mutex_unlock(&node->lock);
    return used;
}
