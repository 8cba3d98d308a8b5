/* status.c: taking snapshots, and the notes that ask for them and carry them. */
#include <stdio.h>
#include <stdlib.h>

#include "common/runtime/internal.h"

/* Keeps those whose data was longest in flight. */
static void add_link(weft_snapshot *snapshot, weft_snapshot_link link)
{
    weft_snapshot_link *least = snapshot->links;

    if (snapshot->link_count < WEFT_LINKS_TOLD) {
        snapshot->links[snapshot->link_count++] = link;
        return;
    }
    for (weft_snapshot_link *at = snapshot->links; at < snapshot->links + WEFT_LINKS_TOLD; at++)
        least = at->info.busy < least->info.busy ? at : least;
    if (link.info.busy > least->info.busy)
        *least = link;
}

static void snap_peers(const weft_node *node, weft_snapshot *snapshot)
{
    weft_engine_info engine = weft_engine_describe(node->engine);

    snapshot->peers = engine.contacted;
    for (uint32_t i = 0; i < engine.peers; i++) {
        const weft_peer *peer = weft_engine_peer(node->engine, i);
        weft_peer_info info = weft_peer_describe(peer);
        weft_snapshot_link link = {.peer = (uint32_t)info.name};
        snapshot->unacknowledged |= info.unacknowledged;
        if (!weft_node_shares_job(node, info.name))
            continue;
        if (info.silent &&
            (snapshot->silent_peer == WEFT_ANY || info.answered_at < snapshot->heard_at)) {
            snapshot->silent_peer = (int32_t)info.name;
            snapshot->heard_at = info.answered_at;
        }
        if (weft_engine_describe_link(node->engine, peer, &link.info) &&
            strcmp(info.host, engine.config->host) != 0)
            add_link(snapshot, link);
    }
}

static void snap_devices(weft_node *node, weft_snapshot *snapshot)
{
    weft_stats stats;

    weft_stats_take(&stats, node->engine, &node->devices);
    snapshot->counters = stats.counters;
    for (const struct weft_device_stats *at = stats.devices;
         at < stats.devices + stats.device_count; at++) {
        if (at->device->rail.loopback || !at->proven)
            continue;
        snapshot->bytes_sent += at->bytes_sent;
        snapshot->bytes_received += at->bytes_received;
        if (at->bytes_sent == 0 || snapshot->device_count == WEFT_DEVICES_TOLD)
            continue;
        weft_snapshot_device *told = &snapshot->devices[snapshot->device_count++];
        snprintf(told->rail, sizeof told->rail, "%s", at->device->rail.name);
        snprintf(told->backend, sizeof told->backend, "%s", at->device->backend->name);
        told->bytes_sent = at->bytes_sent;
    }
}

void weft_status_snap(weft_node *node, weft_snapshot *snapshot)
{
    const weft_node_status *status = &node->status;
    const weft_poller *poller = &node->poller;
    weft_time polled_at = weft_max(poller->polled_at, status->started_at);

    /* Its padding is sent too. */
    memset(snapshot, 0, sizeof *snapshot);
    snprintf(snapshot->host, sizeof snapshot->host, "%s",
             weft_engine_describe(node->engine).config->host);
    snapshot->now = poller->now - status->started_at;
    snapshot->polled_at = polled_at - status->started_at;
    snapshot->looked_at = status->looked_at ? status->looked_at - status->started_at : 0;
    snapshot->away = status->away + (poller->now - weft_min(poller->now, polled_at));
    snapshot->blind = status->blind;
    snapshot->finalizing = status->finalizing;
    snapshot->silent_peer = WEFT_ANY;
    snapshot->look = status->look;
    snap_peers(node, snapshot);
    snapshot->heard_at -= weft_min(snapshot->heard_at, status->started_at);
    snap_devices(node, snapshot);
}

static void send_piece(weft_node *node, weft_note note, const weft_piece *piece, size_t length)
{
    note.body = (weft_slice){piece, WEFT_PIECE_HEAD + length};
    if (note.address)
        weft_engine_send_note(node->engine, &note);
    else
        weft_callers_pass(node, (uint32_t)node->config.name, piece, note.body.length);
}

void weft_status_send(weft_node *node, weft_note note, weft_piece head)
{
    weft_snapshot snapshot;
    uint8_t bytes[WEFT_SNAPSHOT_MAX];

    weft_status_snap(node, &snapshot);
    head.total = (uint16_t)weft_snapshot_encode(&snapshot, bytes);
    for (size_t offset = 0; offset < head.total; offset += sizeof head.bytes) {
        size_t length = weft_min(head.total - offset, sizeof head.bytes);
        head.offset = (uint16_t)offset;
        memcpy(head.bytes, bytes + offset, length);
        send_piece(node, note, &head, length);
    }
}

bool weft_status_find(weft_node *node, uint32_t rank, bool may_wait, weft_contact *contact,
                      weft_pairs *pairs)
{
    size_t length = 0;
    void *bytes = rank < node->config.job_ranks ? node->config.find(rank, may_wait, &length) : NULL;
    bool known = bytes && weft_contact_decode(bytes, length, contact);

    free(bytes);
    if (!known)
        return false;
    pthread_mutex_lock(&node->lock);
    weft_pairs_find(pairs, &node->devices, contact,
                    strcmp(contact->host, weft_engine_describe(node->engine).config->host) == 0);
    pthread_mutex_unlock(&node->lock);
    return true;
}

/* First one way of datagrams, then all the likely ones, and only then connections and the rest. */
size_t weft_status_ways(weft_node *node, const weft_contact *contact, const weft_pairs *pairs,
                        unsigned misses, weft_note *notes)
{
    size_t count = 0;

    for (const weft_pair *pair = pairs->items;
         pair < pairs->items + pairs->count && count < (misses ? WEFT_NOTE_WAYS : 1); pair++) {
        const weft_address *address = &contact->entries[pair->theirs].address;
        bool dear = node->devices.items[pair->ours]->attr.lossless;
        if ((misses < 2 && (dear || pair->reserve)) || !weft_hook_reach(node, pair->ours, address))
            continue;
        notes[count++] = (weft_note){.device_id = pair->ours,
                                     .address = address,
                                     .remote_device = pair->theirs,
                                     .secret = contact->secret};
    }
    return count;
}

void weft_status_on_note(void *context, const weft_note *note)
{
    weft_node *node = context;
    weft_piece piece = {0};
    size_t size = note->body.length;

    if (size < WEFT_PIECE_HEAD || !weft_node_shares_job(node, note->name))
        return;
    memcpy(&piece, note->body.data, size);
    if (piece.kind == WEFT_ASK) {
        node->status.look_wanted = node->config.look && !node->status.blind;
        piece.kind = WEFT_ANSWER;
        weft_status_send(node, *note, piece);
    } else if (piece.kind == WEFT_ANSWER) {
        weft_callers_pass(node, (uint32_t)note->name, &piece, size);
    } else if (piece.kind == WEFT_TELL &&
               weft_gathering_take(node, (uint32_t)note->name, &piece, size)) {
        send_piece(node, *note, &(weft_piece){.kind = WEFT_TOLD}, 0);
    } else if (piece.kind == WEFT_TOLD) {
        node->status.was_heard = true;
    }
}

void weft_status_look(weft_node *node)
{
    weft_look look;
    unsigned callers = 0;

    /* Inside an upcall Open MPI is in the middle of something. */
    if (node->deliveries > 0 || node->status.looking)
        return;
    node->status.look_wanted = false;
    if (node->status.finalizing)
        return;
    node->status.looking = true;
    for (size_t i = 0; i < WEFT_CALLERS_MAX; i++)
        callers += node->status.callers[i].open;
    pthread_mutex_unlock(&node->lock);
    memset(&look, 0, sizeof look);
    node->config.look(&look, callers);
    weft_time now = weft_node_enter(node);
    node->status.look = look;
    node->status.looked_at = now;
    node->status.looking = false;
}

void weft_node_set_pml(weft_node *node, const char *name)
{
    pthread_mutex_lock(&node->lock);
    snprintf(node->status.pml, sizeof node->status.pml, "%s", name);
    node->status.blind = strcmp(name, "ob1") != 0;
    pthread_mutex_unlock(&node->lock);
}
