/* directory.h: finding peers, by name and by index, and their hosts. Nothing is ever removed, so
 * pointers stay good and an index never names another peer. */
#ifndef WEFT_DIRECTORY_H
#define WEFT_DIRECTORY_H

#include "common/engine/peer.h"

#define WEFT_PEERS_MAX ((UINT32_C(1) << 24) - 1) /* an index has three bytes on the wire */

/* Empty when zeroed. */
typedef struct {
    weft_peer **peers;   /* by index */
    weft_peer **by_name; /* hash chains */
    uint32_t count;
    uint32_t capacity; /* of `peers`; a power of two */
    weft_host *hosts[1024];
} weft_directory;

/* One for every two places, since a name is looked up only at first contact. */
static inline uint32_t weft_directory_chains(const weft_directory *directory)
{
    return directory->capacity / 2;
}

/* Frees every peer, which must be idle, with its paths. */
void weft_directory_destroy(weft_directory *directory);

weft_peer *weft_directory_find(const weft_directory *directory, uint64_t name);

/* Adds a peer that is zeroed but for its name, index and host. NULL when out of memory or past
 * WEFT_PEERS_MAX. */
weft_peer *weft_directory_add(weft_directory *directory, uint64_t name, const char *host_name);

#endif
