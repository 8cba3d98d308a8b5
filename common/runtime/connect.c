/* connect.c: from this node's devices to its contact, and from a peer's contact to candidate paths.
 */
#include "common/discovery/pairs.h"
#include "common/runtime/internal.h"

size_t weft_node_contact(const weft_node *node, uint8_t *out)
{
    const weft_engine_config *config = weft_engine_describe(node->engine).config;
    weft_contact contact = {.secret = config->secret};

    memcpy(contact.host, config->host, sizeof contact.host);
    weft_devices_describe(&node->devices, &contact);
    return weft_contact_encode(&contact, out);
}

/* The peer cannot read our contact either, so both ends leave the pair to another transport. */
static weft_status on_other_version(weft_node *node, uint64_t name)
{
    if (!atomic_flag_test_and_set(&node->told_of_version))
        weft_report(&node->reporter,
                    "rank %u has another version of Weft. Install the same on every host.%s",
                    (unsigned)name,
                    node->config.optional ? " Such ranks are reached without Weft." : "");
    return node->config.optional ? WEFT_ERR_UNREACHABLE : WEFT_ERR_PROTOCOL;
}

weft_status weft_node_connect(weft_node *node, uint64_t name, const void *bytes, size_t length,
                              bool same_host, weft_peer **peer)
{
    weft_contact contact;
    weft_pairs pairs;

    if (!weft_contact_decode(bytes, length, &contact))
        return on_other_version(node, name);
    /* The helper thread may be moving a device to an interface that was made again. */
    weft_node_enter(node);
    weft_pairs_find(&pairs, &node->devices, &contact, same_host);
    if (pairs.count == 0) {
        pthread_mutex_unlock(&node->lock);
        return WEFT_ERR_UNREACHABLE;
    }
    *peer = weft_engine_add_peer(node->engine, name, contact.secret, contact.host);
    if (*peer)
        weft_candidates_offer(&node->candidates, *peer, &contact, &pairs, same_host);
    /* A path that there was no memory for would be missed only much later. */
    bool whole = *peer && !weft_engine_describe(node->engine).out_of_memory;
    if (!whole)
        weft_failure_take(node, NULL, WEFT_ERR_NO_MEMORY);
    pthread_mutex_unlock(&node->lock);
    return whole ? WEFT_OK : WEFT_ERR_NO_MEMORY;
}

static bool all_greeted(const weft_engine *engine, uint32_t *next)
{
    uint32_t peers = weft_engine_describe(engine).peers;

    while (*next < peers && weft_engine_greeted(weft_engine_peer(engine, *next)))
        ++*next;
    return *next == peers;
}

void weft_node_greet_all(weft_node *node)
{
    weft_engine *engine = node->engine;
    weft_time now = weft_node_enter(node);

    for (uint32_t i = 0; i < weft_engine_describe(engine).peers; i++)
        weft_engine_greet(engine, weft_engine_peer(engine, i), now);
    for (uint32_t next = 0; !node->failed_at && !all_greeted(engine, &next);)
        weft_poller_await(node);
    pthread_mutex_unlock(&node->lock);
}

bool weft_node_has_used(weft_node *node, const weft_peer *peer)
{
    pthread_mutex_lock(&node->lock);
    bool used = weft_engine_has_used(node->engine, peer);
    pthread_mutex_unlock(&node->lock);
    return used;
}
