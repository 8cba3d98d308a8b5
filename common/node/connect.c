/* connect.c: from this node's devices to its card, and from a peer's card to candidate paths. */
#include "common/node/internal.h"
#include "common/node/pairs.h"

size_t weft_node_card(const weft_node *node, uint8_t *out)
{
    weft_card card = {.secret = node->engine.config.secret};

    memcpy(card.host, node->engine.config.host, sizeof card.host);
    weft_devices_describe(&node->devices, &card);
    return weft_card_encode(&card, out);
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

    weft_node_enter(node);
    *peer = weft_engine_add_peer(&node->engine, name, card.secret, card.host);
    if (*peer)
        weft_seeking_introduce(node, *peer, &card, &pairs, same_host);
    /* A path that there was no memory for would be missed only much later. */
    bool whole = *peer && !node->engine.pool.exhausted;
    if (!whole)
        config->fail(node, NULL, WEFT_ERR_NO_MEMORY);
    pthread_mutex_unlock(&node->lock);
    return whole ? WEFT_OK : WEFT_ERR_NO_MEMORY;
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
