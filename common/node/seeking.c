#include "common/node/seeking.h"

#include <stdlib.h>

#include "common/node/internal.h"

#define PEERS_A_CALL 8 /* of maintenance */
#define SILENT_AFTER 8 /* probes, which take a quarter of a second */

/* One process serves all ranks' requests, and an outage makes many peers silent at once. */
#define ASKED_MAX   32 /* between pauses */
#define FIRST_PAUSE (250 * WEFT_MS)
#define LAST_PAUSE  (2 * WEFT_S)

/* A rank that hears nothing may be waiting for a peer that cannot call it. Any other looks for
 * requests seldom, but still within the peer's connect_timeout. */
#define COLLECT_EVERY    (400 * WEFT_MS)
#define COLLECT_PER_RANK WEFT_MS /* at least, which bounds the launcher's load */
#define BUSY_LOOKS       10

typedef struct weft_lead {
    uint32_t widened; /* a bit for each of our rails whose other addresses have been offered */
    uint16_t length;
    bool same_host;
    uint8_t card[];
} weft_lead;

/* A connection costs a descriptor, so where another backend serves as well for all else, it waits
 * for a large transfer. */
static weft_probe_time probe_time(const weft_node *node, const weft_pairs *pairs, weft_pair pair)
{
    const weft_backend *backend = node->devices.items[pair.ours]->backend;

    for (size_t i = 0; backend->reach && i < pairs->count && !pairs->items[i].reserve; i++)
        if (node->devices.items[pairs->items[i].ours]->backend->bulk_rank < backend->bulk_rank)
            return WEFT_PROBE_ON_DEMAND;
    return WEFT_PROBE_AT_ONCE;
}

static void offer(weft_node *node, weft_peer *peer, const weft_card *card, weft_pair pair,
                  weft_probe_time when)
{
    weft_engine_add_path(&node->engine, peer, pair.ours, pair.theirs,
                         &card->entries[pair.theirs].address, when);
}

static void offer_reserve(weft_node *node, weft_peer *peer, const weft_card *card,
                          const weft_pairs *pairs)
{
    for (size_t i = 0; i < pairs->count; i++)
        if (pairs->items[i].reserve)
            offer(node, peer, card, pairs->items[i], WEFT_PROBE_LAST);
}

static weft_lead *lead_of(const weft_seeker *seeker, const weft_peer *peer)
{
    return peer->index < seeker->room ? seeker->leads[peer->index] : NULL;
}

static bool keep_card(weft_seeker *seeker, const weft_peer *peer, const weft_card *card,
                      bool same_host)
{
    uint8_t bytes[WEFT_CARD_MAX];
    size_t length = weft_card_encode(card, bytes);

    if (peer->index >= seeker->room) {
        uint32_t room = peer->index + peer->index / 2 + 1;
        weft_lead **leads = reallocarray(seeker->leads, room, sizeof(weft_lead *));
        if (!leads)
            return false;
        while (seeker->room < room)
            leads[seeker->room++] = NULL;
        seeker->leads = leads;
    }
    weft_lead *lead = malloc(sizeof *lead + length);
    if (!lead)
        return false;
    *lead = (weft_lead){.length = (uint16_t)length, .same_host = same_host};
    memcpy(lead->card, bytes, length);
    seeker->leads[peer->index] = lead;
    return true;
}

void weft_seeking_introduce(weft_node *node, weft_peer *peer, const weft_card *card,
                            const weft_pairs *pairs, bool same_host)
{
    node->seeker.has_remote_peer |= !same_host;
    for (size_t i = 0; i < pairs->count && !pairs->items[i].reserve; i++)
        offer(node, peer, card, pairs->items[i], probe_time(node, pairs, pairs->items[i]));
    if (!pairs->items[pairs->count - 1].reserve || lead_of(&node->seeker, peer))
        return;
    /* A peer that is being sought already may not be found silent again for seconds. */
    if ((peer->activity && peer->activity->stalled_since) ||
        !keep_card(&node->seeker, peer, card, same_host))
        offer_reserve(node, peer, card, pairs);
}

static void recall_pairs(const weft_node *node, const weft_lead *lead, weft_card *card,
                         weft_pairs *pairs)
{
    weft_card_decode(lead->card, lead->length, card);
    weft_pairs_find(pairs, &node->devices, card, lead->same_host);
}

static void release_reserve(weft_node *node, weft_peer *peer)
{
    weft_lead *lead = lead_of(&node->seeker, peer);
    weft_card card;
    weft_pairs pairs;

    if (!lead)
        return;
    recall_pairs(node, lead, &card, &pairs);
    offer_reserve(node, peer, &card, &pairs);
    node->seeker.leads[peer->index] = NULL;
    free(lead);
}

static uint32_t rail_bit(const weft_node *node, unsigned carrier)
{
    return 1U << node->devices.items[carrier]->carrier.rail;
}

/* While some path works the engine raises no alarm, though a rail may be lost to it only because
 * one of its addresses is filtered. */
static void widen(weft_node *node, weft_peer *peer, weft_lead *lead)
{
    uint32_t silent = 0;
    weft_card card;
    weft_pairs pairs;

    WEFT_EACH_PATH (path, peer)
        if (!path->proven && path->probes >= SILENT_AFTER)
            silent |= rail_bit(node, path->carrier) & ~lead->widened;
    if (!silent)
        return;
    lead->widened |= silent;
    recall_pairs(node, lead, &card, &pairs);
    for (const weft_pair *pair = pairs.items; pair < pairs.items + pairs.count; pair++)
        if (pair->alternative && silent & rail_bit(node, pair->ours))
            offer(node, peer, &card, *pair, probe_time(node, &pairs, *pair));
}

static bool is_on_this_host(const weft_node *node, const weft_peer *peer)
{
    return peer->paths && node->devices.items[peer->paths->carrier]->rail.loopback;
}

void weft_seeking_on_unanswered(weft_node *node, const weft_peer *peer)
{
    weft_seeker *seeker = &node->seeker;

    release_reserve(node, node->engine.directory.peers[peer->index]);
    if (!node->config.post || peer->state != WEFT_PEER_OPEN || is_on_this_host(node, peer))
        return;
    for (size_t i = 0; i < seeker->unasked_count; i++)
        if (seeker->unasked[i] == peer->index)
            return;

    uint32_t *unasked = reallocarray(seeker->unasked, seeker->unasked_count + 1, sizeof *unasked);
    if (unasked) {
        unasked[seeker->unasked_count++] = peer->index;
        seeker->unasked = unasked;
    }
}

/* A request is our name and our card. One may be lost, so a peer is asked again, until it answers,
 * in its turn. */
static void ask(weft_node *node)
{
    weft_seeker *seeker = &node->seeker;
    weft_time now = node->poller.now;
    uint8_t request[8 + WEFT_CARD_MAX];
    size_t length = 8 + weft_node_card(node, weft_put(request, node->config.name, 8));
    size_t count = 0;
    size_t kept = 0;
    size_t seen = 0;
    uint32_t repeats[ASKED_MAX];

    for (; seen < seeker->unasked_count && count < ASKED_MAX; seen++) {
        const weft_peer *peer = node->engine.directory.peers[seeker->unasked[seen]];
        if (peer->state != WEFT_PEER_OPEN || !peer->activity || !peer->activity->stalled_since)
            continue;
        node->config.post(node->config.context, peer->name, request, length);
        count++;
        repeats[kept++] = peer->index;
    }
    size_t left = seeker->unasked_count - seen;
    memmove(seeker->unasked, seeker->unasked + seen, left * sizeof *repeats);
    memcpy(seeker->unasked + left, repeats, kept * sizeof *repeats);
    seeker->unasked_count = left + kept;
    if (count == 0)
        return;

    bool again = now < seeker->asked_at + seeker->pause + LAST_PAUSE;
    seeker->pause = weft_clamp(again ? 2 * seeker->pause : 0, FIRST_PAUSE, LAST_PAUSE);
    seeker->asked_at = now;
}

void weft_node_hear(weft_node *node, const void *request, size_t length)
{
    weft_reader in = weft_reader_of(request, length);
    uint64_t name = weft_take(&in, 8);
    weft_peer *peer;

    if (in.failed || weft_node_connect(node, name, in.next, in.left, false, &peer) != WEFT_OK)
        return;

    weft_time now = weft_node_enter(node);
    release_reserve(node, peer);
    weft_engine_greet(&node->engine, peer, now);
    pthread_mutex_unlock(&node->lock);
}

static void collect_if_due(weft_node *node)
{
    const weft_node_config *config = &node->config;
    weft_seeker *seeker = &node->seeker;
    weft_time interval = weft_max(COLLECT_EVERY, config->job_ranks * COLLECT_PER_RANK);
    uint64_t packets = node->engine.counters.packets_received;

    if (node->poller.now < seeker->looked_at + interval)
        return;
    bool first = !seeker->looked_at;
    bool busy = packets != seeker->packets_received && ++seeker->busy_looks < BUSY_LOOKS &&
                interval == COLLECT_EVERY;
    seeker->looked_at = node->poller.now;
    seeker->packets_received = packets;
    if (first || busy)
        return;
    seeker->busy_looks = 0;
    config->collect(config->context);
}

void weft_seeking_maintain(weft_node *node)
{
    weft_seeker *seeker = &node->seeker;

    for (unsigned i = 0; i < weft_min(seeker->room, PEERS_A_CALL); i++) {
        seeker->cursor = (seeker->cursor + 1) % seeker->room;
        weft_lead *lead = seeker->leads[seeker->cursor];
        weft_peer *peer = lead ? node->engine.directory.peers[seeker->cursor] : NULL;
        if (peer && peer->activity && peer->contacted)
            widen(node, peer, lead);
    }
    if (seeker->unasked_count > 0 && node->poller.now >= seeker->asked_at + seeker->pause)
        ask(node);
    if (node->config.collect &&
        (seeker->has_remote_peer || node->config.job_ranks > node->config.host_ranks))
        collect_if_due(node);
}

void weft_seeking_destroy(weft_seeker *seeker)
{
    for (uint32_t i = 0; i < seeker->room; i++)
        free(seeker->leads[i]);
    free(seeker->leads);
    free(seeker->unasked);
}
