/* draining.c: waiting, before the node closes, until its peers have all that was sent to them.
 *
 * A send completes when its packets leave, so only this node can still send what was lost. The
 * peers stay open meanwhile, and every rule for silence holds as it does in mid-job. */
#include "common/runtime/internal.h"

/* A firewall that rejects TCP looks like a rank that has ended, so the packets get this long. */
#define REFUSED_FOR WEFT_WARN_AFTER

static bool has_ended(weft_node *node, const weft_peer *peer, weft_time since)
{
    weft_presence_finding finding = weft_presence_of(&node->presence, peer);

    if (finding != WEFT_PRESENCE_ENDED &&
        (finding != WEFT_PRESENCE_REFUSED || node->poller.now < since + REFUSED_FOR))
        return false;
    weft_report_undelivered(&node->reporter, peer);
    return true;
}

static bool is_awaited(weft_node *node, const weft_peer *peer, bool fenced, weft_time since)
{
    weft_peer_info info = weft_peer_describe(peer);
    bool same_job = weft_node_shares_job(node, info.name);
    return !(fenced && same_job) && info.unacknowledged && !has_ended(node, peer, since);
}

/* Nobody will receive them, but their senders may be draining too, and need the credit. */
static void discard_messages(weft_engine *engine)
{
    weft_message *message;

    while ((message = weft_engine_take_message(engine)))
        weft_engine_release(engine, message);
}

bool weft_node_drain(weft_node *node, bool fenced)
{
    weft_node_end_async(node);
    weft_time since = weft_node_enter(node);
    node->reporter.draining = true;
    for (uint32_t i = 0; i < weft_engine_describe(node->engine).peers && !node->failed_at; i++) {
        while (!node->failed_at &&
               is_awaited(node, weft_engine_peer(node->engine, i), fenced, since)) {
            discard_messages(node->engine);
            weft_poller_await(node);
        }
    }
    bool delivered = !node->failed_at;
    pthread_mutex_unlock(&node->lock);
    return delivered;
}
