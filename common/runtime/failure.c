/* failure.c: what follows when a peer falls silent, and when the engine gives up. The node fails as
 * a whole, unless only a peer is lost and the job can do without it. */
#include "common/runtime/internal.h"

static bool can_do_without(const weft_node *node, const weft_peer *peer, weft_status status)
{
    return node->config.lose && peer &&
           (status == WEFT_ERR_UNREACHABLE || status == WEFT_ERR_TIMEOUT);
}

void weft_failure_on_notice(void *context, weft_peer *peer, const weft_notice *notice)
{
    weft_node *node = context;

    if (notice->kind == WEFT_NOTICE_UNANSWERED) {
        weft_candidates_on_unanswered(&node->candidates, peer);
        weft_presence_on_unanswered(&node->presence, peer, node->poller.now);
    }
    weft_notices_take(&node->notices, peer, notice, node->poller.now);
}

void weft_failure_take(void *context, const weft_peer *peer, weft_status status)
{
    weft_node *node = context;

    if (node->failed_at)
        return;
    if (can_do_without(node, peer, status))
        node->losses_untold = true;
    else
        node->failed_at = node->poller.now;
    weft_report_failure(&node->reporter, peer, status);
}

void weft_failure_tell_losses(weft_node *node)
{
    node->losses_untold = false;
    for (uint32_t i = 0; i < weft_engine_describe(node->engine).peers; i++) {
        weft_peer_info peer = weft_peer_describe(weft_engine_peer(node->engine, i));
        if (!peer.lost)
            continue;
        pthread_mutex_unlock(&node->lock);
        node->config.lose(node->config.context, peer.name);
        pthread_mutex_lock(&node->lock);
    }
}

void weft_node_lose(weft_node *node, uint64_t name)
{
    weft_node_enter(node);
    weft_peer *peer = weft_engine_find_peer(node->engine, name);
    if (peer)
        weft_engine_lose(node->engine, peer);
    pthread_mutex_unlock(&node->lock);
}

bool weft_node_has_lost(weft_node *node, const weft_peer *peer)
{
    pthread_mutex_lock(&node->lock);
    bool lost = weft_peer_describe(peer).lost;
    pthread_mutex_unlock(&node->lock);
    return lost;
}
