#include "common/engine/directory.h"

#include <stdlib.h>

#include "common/base/crc32c.h"

/* Paths are most of what an idle peer costs, and malloc would add a sixth to each. */
typedef struct weft_path_block {
    struct weft_path_block *next;
    size_t count;
    weft_path paths[32];
} weft_path_block;

weft_path *weft_directory_new_path(weft_directory *directory)
{
    weft_path_block *block = directory->path_blocks;

    if (!block || block->count == WEFT_COUNT_OF(block->paths)) {
        if (!(block = malloc(sizeof *block)))
            return NULL;
        block->next = directory->path_blocks;
        block->count = 0;
        directory->path_blocks = block;
    }
    return &block->paths[block->count++];
}

static size_t gauge_chain(const weft_directory *directory, const weft_peer *peer)
{
    return weft_crc32c(0, peer->host->name, strlen(peer->host->name)) %
           WEFT_COUNT_OF(directory->gauges);
}

weft_gauge *weft_directory_find_gauge(const weft_directory *directory, const weft_peer *peer)
{
    weft_gauge *gauge = directory->gauges[gauge_chain(directory, peer)];

    while (gauge && gauge->first->host != peer->host)
        gauge = gauge->next;
    return gauge;
}

weft_gauge *weft_directory_make_gauge(weft_directory *directory, const weft_peer *peer)
{
    weft_gauge **chain = &directory->gauges[gauge_chain(directory, peer)];
    weft_gauge *gauge = weft_directory_find_gauge(directory, peer);

    if (!gauge && (gauge = calloc(1, sizeof *gauge))) {
        *gauge = (weft_gauge){.next = *chain, .first = peer};
        *chain = gauge;
    }
    return gauge;
}

void weft_directory_destroy(weft_directory *directory)
{
    for (uint32_t i = 0; i < directory->count; i++)
        free(directory->peers[i]);
    for (weft_path_block *block = directory->path_blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    for (size_t i = 0; i < WEFT_COUNT_OF(directory->hosts); i++) {
        for (weft_host *host = directory->hosts[i], *next; host; host = next) {
            next = host->next;
            free(host);
        }
    }
    for (size_t i = 0; i < WEFT_COUNT_OF(directory->gauges); i++) {
        for (weft_gauge *gauge = directory->gauges[i], *next; gauge; gauge = next) {
            next = gauge->next;
            free(gauge);
        }
    }
    free(directory->peers);
    free(directory->by_name);
    *directory = (weft_directory){0};
}

static weft_peer **chain_of(const weft_directory *directory, uint64_t name)
{
    uint32_t hash = weft_crc32c(0, &name, sizeof name);
    return &directory->by_name[hash & (weft_directory_chains(directory) - 1)];
}

weft_peer *weft_directory_find(const weft_directory *directory, uint64_t name)
{
    weft_peer *peer = directory->count > 0 ? *chain_of(directory, name) : NULL;

    while (peer && peer->name != name)
        peer = peer->next_by_name;
    return peer;
}

static void link_by_name(weft_directory *directory, weft_peer *peer)
{
    weft_peer **chain = chain_of(directory, peer->name);

    peer->next_by_name = *chain;
    *chain = peer;
}

static bool make_room(weft_directory *directory)
{
    if (directory->count < directory->capacity)
        return directory->count < WEFT_PEERS_MAX;

    uint32_t capacity = directory->capacity ? 2 * directory->capacity : 16;
    weft_peer **peers = reallocarray(directory->peers, capacity, sizeof(weft_peer *));
    if (!peers)
        return false;
    directory->peers = peers;
    weft_peer **by_name = calloc(capacity / 2, sizeof(weft_peer *));
    if (!by_name)
        return false;
    free(directory->by_name);
    directory->by_name = by_name;
    directory->capacity = capacity;
    for (uint32_t i = 0; i < directory->count; i++)
        link_by_name(directory, peers[i]);
    return true;
}

static weft_host *host_named(weft_directory *directory, const char *name)
{
    size_t length = strnlen(name, WEFT_HOST_MAX - 1);
    size_t bucket = weft_crc32c(0, name, length) % WEFT_COUNT_OF(directory->hosts);
    weft_host *host = directory->hosts[bucket];

    while (host && strncmp(host->name, name, WEFT_HOST_MAX - 1) != 0)
        host = host->next;
    if (host)
        return host;
    host = calloc(1, sizeof *host + length + 1);
    if (host) {
        memcpy(host->name, name, length);
        host->next = directory->hosts[bucket];
        directory->hosts[bucket] = host;
    }
    return host;
}

weft_peer *weft_directory_add(weft_directory *directory, uint64_t name, const char *host_name)
{
    weft_host *host = make_room(directory) ? host_named(directory, host_name) : NULL;
    weft_peer *peer = host ? calloc(1, sizeof *peer) : NULL;

    if (!peer)
        return NULL;
    peer->name = name;
    peer->host = host;
    peer->index = directory->count++;
    directory->peers[peer->index] = peer;
    link_by_name(directory, peer);
    return peer;
}
