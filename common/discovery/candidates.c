#include "common/discovery/candidates.h"

#include <stdlib.h>

#define PEERS_PER_CALL 8 /* bounds the time of one call, however many peers there are */
#define SILENT_AFTER   8 /* probes, which take a quarter of a second */

/* Linux's connection tracking forgets a UDP flow after 30 s, if it saw only one exchange. */
#define KEEPALIVE_EVERY (20 * WEFT_S)

/* A peer's encoded contact, from which its remaining candidates are worked out again. */
typedef struct weft_reserve {
    uint32_t offered; /* a bit for each of our rails whose other addresses have been offered */
    uint16_t length;
    bool same_host;
    uint8_t contact[];
} weft_reserve;

/* A connection costs a descriptor. So if another backend is better for all but large transfers, a
 * backend with connections is not probed until the first of those. */
static weft_probe_time probe_time(const weft_candidates *candidates, const weft_pairs *pairs,
                                  weft_pair pair)
{
    const weft_backend *backend = candidates->devices->items[pair.ours]->backend;

    for (size_t i = 0; backend->reach && i < pairs->count && !pairs->items[i].reserve; i++)
        if (candidates->devices->items[pairs->items[i].ours]->backend->bulk_rank <
            backend->bulk_rank)
            return WEFT_PROBE_ON_DEMAND;
    return WEFT_PROBE_AT_ONCE;
}

static void offer(weft_candidates *candidates, weft_peer *peer, const weft_contact *contact,
                  weft_pair pair, weft_probe_time when)
{
    weft_engine_add_path(candidates->engine, peer, pair.ours, pair.theirs,
                         &contact->entries[pair.theirs].address, when);
}

/* Routes change, so a pair that was put in reserve may have become a likely one. */
static void offer_reserve(weft_candidates *candidates, weft_peer *peer, const weft_contact *contact,
                          const weft_pairs *pairs)
{
    for (size_t i = 0; i < pairs->count; i++)
        offer(candidates, peer, contact, pairs->items[i],
              pairs->items[i].reserve ? WEFT_PROBE_LAST
                                      : probe_time(candidates, pairs, pairs->items[i]));
}

static weft_reserve *reserve_of(const weft_candidates *candidates, const weft_peer *peer)
{
    uint32_t index = weft_peer_describe(peer).index;
    return index < candidates->capacity ? candidates->reserves[index] : NULL;
}

static bool keep_contact(weft_candidates *candidates, const weft_peer *peer,
                         const weft_contact *contact, bool same_host)
{
    uint8_t bytes[WEFT_CONTACT_MAX];
    size_t length = weft_contact_encode(contact, bytes);
    uint32_t index = weft_peer_describe(peer).index;

    if (index >= candidates->capacity) {
        uint32_t capacity = index + index / 2 + 1;
        weft_reserve **reserves =
            reallocarray(candidates->reserves, capacity, sizeof(weft_reserve *));
        if (!reserves)
            return false;
        while (candidates->capacity < capacity)
            reserves[candidates->capacity++] = NULL;
        candidates->reserves = reserves;
    }
    weft_reserve *kept = malloc(sizeof *kept + length);
    if (!kept)
        return false;
    *kept = (weft_reserve){.length = (uint16_t)length, .same_host = same_host};
    memcpy(kept->contact, bytes, length);
    candidates->reserves[index] = kept;
    return true;
}

void weft_candidates_offer(weft_candidates *candidates, weft_peer *peer,
                           const weft_contact *contact, const weft_pairs *pairs, bool same_host)
{
    for (size_t i = 0; i < pairs->count && !pairs->items[i].reserve; i++)
        offer(candidates, peer, contact, pairs->items[i],
              probe_time(candidates, pairs, pairs->items[i]));
    if (!pairs->items[pairs->count - 1].reserve || reserve_of(candidates, peer))
        return;
    /* If the peer is being probed already, the next report of its silence may be seconds away. */
    if (weft_peer_describe(peer).awaited || !keep_contact(candidates, peer, contact, same_host))
        offer_reserve(candidates, peer, contact, pairs);
}

static void recall_pairs(const weft_candidates *candidates, const weft_reserve *kept,
                         weft_contact *contact, weft_pairs *pairs)
{
    weft_contact_decode(kept->contact, kept->length, contact);
    weft_pairs_find(pairs, candidates->devices, contact, kept->same_host);
}

void weft_candidates_on_unanswered(weft_candidates *candidates, weft_peer *peer)
{
    weft_reserve *kept = reserve_of(candidates, peer);
    weft_contact contact;
    weft_pairs pairs;

    if (!kept)
        return;
    recall_pairs(candidates, kept, &contact, &pairs);
    offer_reserve(candidates, peer, &contact, &pairs);
    candidates->reserves[weft_peer_describe(peer).index] = NULL;
    free(kept);
}

static uint32_t rail_bit(const weft_candidates *candidates, unsigned device_id)
{
    return 1U << candidates->devices->items[device_id]->attr.rail;
}

/* Offers the other addresses of each rail that is silent, since a firewall may block just one. The
 * engine reports no silence while any path to the peer works, so this is polled. */
static void offer_alternatives(weft_candidates *candidates, weft_peer *peer, weft_reserve *kept)
{
    uint32_t silent = 0;
    weft_contact contact;
    weft_pairs pairs;

    WEFT_EACH_PATH_INFO (path, peer)
        if (path.state == WEFT_PATH_PROBING && path.probes >= SILENT_AFTER)
            silent |= rail_bit(candidates, path.device_id) & ~kept->offered;
    if (!silent)
        return;
    kept->offered |= silent;
    recall_pairs(candidates, kept, &contact, &pairs);
    for (const weft_pair *pair = pairs.items; pair < pairs.items + pairs.count; pair++)
        if (pair->alternative && silent & rail_bit(candidates, pair->ours))
            offer(candidates, peer, &contact, *pair, probe_time(candidates, &pairs, *pair));
}

void weft_candidates_maintain(weft_candidates *candidates, weft_time now)
{
    for (unsigned i = 0; i < weft_min(candidates->capacity, PEERS_PER_CALL); i++) {
        candidates->cursor = (candidates->cursor + 1) % candidates->capacity;
        weft_reserve *kept = candidates->reserves[candidates->cursor];
        weft_peer *peer = kept ? weft_engine_peer(candidates->engine, candidates->cursor) : NULL;
        if (peer && weft_peer_describe(peer).active && weft_peer_describe(peer).contacted)
            offer_alternatives(candidates, peer, kept);
    }
    if (now < candidates->keepalive_at + KEEPALIVE_EVERY)
        return;
    candidates->keepalive_at = now;
    for (uint32_t i = 0; i < weft_engine_describe(candidates->engine).peers; i++)
        weft_engine_refresh(candidates->engine, weft_engine_peer(candidates->engine, i));
}

void weft_candidates_destroy(weft_candidates *candidates)
{
    for (uint32_t i = 0; i < candidates->capacity; i++)
        free(candidates->reserves[i]);
    free(candidates->reserves);
}
