/* connect.c: from this node's devices to its card, and from a peer's card to candidate paths. */
#include "common/node/internal.h"
#include "common/node/pairs.h"

size_t weft_node_card(const weft_node *node, uint8_t *out)
{
    weft_card card = {.secret = node->engine.config.secret, .count = node->devices.count};

    memcpy(card.host, node->engine.config.host, sizeof card.host);
    for (size_t i = 0; i < card.count; i++) {
        const weft_device *device = node->devices.items[i];
        card.entries[i] = (weft_card_entry){.address = device->address,
                                            .ip = *weft_rail_ip(&device->rail),
                                            .backend = device->backend->id,
                                            .rail = device->carrier.rail,
                                            .loopback = device->rail.loopback,
                                            .crowded = device->rail.crowded};
    }
    return weft_card_encode(&card, out);
}

/* A connection costs a descriptor, so where another backend serves as well for all else, it waits
 * for a large transfer. */
static weft_probe_time probe_time(const weft_node *node, const weft_pairs *pairs, weft_pair pair)
{
    const weft_backend *backend = node->devices.items[pair.ours]->backend;

    if (pair.reserve)
        return WEFT_PROBE_LAST;
    for (size_t i = 0; backend->reach && i < pairs->count && !pairs->items[i].reserve; i++)
        if (node->devices.items[pairs->items[i].ours]->backend->bulk_rank < backend->bulk_rank)
            return WEFT_PROBE_ON_DEMAND;
    return WEFT_PROBE_AT_ONCE;
}

static void offer(weft_node *node, weft_peer *peer, const weft_card *card, const weft_pairs *pairs,
                  bool reserve)
{
    for (const weft_pair *pair = pairs->items; pair < pairs->items + pairs->count; pair++)
        if (pair->reserve == reserve)
            weft_engine_add_path(&node->engine, peer, pair->ours, pair->theirs,
                                 &card->entries[pair->theirs].address,
                                 probe_time(node, pairs, *pair));
}

weft_status weft_node_connect(weft_node *node, uint64_t name, const void *bytes, size_t length,
                              bool same_host, weft_peer **peer)
{
    const weft_engine_config *config = &node->engine.config;
    weft_card card;
    weft_pairs pairs;

    if (!weft_card_decode(bytes, length, &card)) {
        weft_text text = {0};
        weft_text_add(&text, "rank %u has another version of Weft. Install the same on every host.",
                      (unsigned)name);
        weft_tell_user(config->host, config->name, text.string);
        return WEFT_ERR_PROTOCOL;
    }
    weft_pairs_find(&pairs, &node->devices, &card, same_host);
    if (pairs.count == 0)
        return WEFT_ERR_UNREACHABLE;

    pthread_mutex_lock(&node->lock);
    *peer = weft_engine_add_peer(&node->engine, name, card.secret, card.host);
    if (*peer) {
        offer(node, *peer, &card, &pairs, false);
        offer(node, *peer, &card, &pairs, true);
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
        weft_time deadline =
            weft_poller_arm(node, weft_min(weft_engine_deadline(engine), now + WEFT_MS));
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

void weft_connect_on_unanswered(weft_node *node, const weft_peer *peer)
{
    (void)node;
    (void)peer;
}
