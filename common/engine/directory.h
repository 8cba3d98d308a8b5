/* directory.h: the peers and their hosts, as they are kept while idle, and finding them by name and
 * by index. Nothing is ever removed, so pointers stay good and an index never names another peer.
 */
#ifndef WEFT_DIRECTORY_H
#define WEFT_DIRECTORY_H

#include "common/engine/path/gauge.h"
#include "common/engine/path/load.h"
#include "common/engine/path/path.h"
#include "common/engine/wire.h"

#define WEFT_PEERS_MAX ((UINT32_C(1) << 20) - 1) /* an index has 20 bits on the wire */

typedef struct weft_activity weft_activity;

/* What the peers on one machine share. */
typedef struct weft_host {
    struct weft_host *next;
    weft_load load;
    uint16_t windows[5]; /* see weft_paths_share_window */
    bool callable;       /* one of its ranks has answered a first hello of ours */
    bool cut_off;        /* see weft_engine_presume_outage */
    char name[];
} weft_host;

struct weft_peer {
    weft_activity *activity; /* NULL while idle */
    weft_path *paths;
    weft_peer *next_by_name;
    weft_host *host;
    uint64_t name;
    uint64_t secret;
    uint64_t sent[WEFT_STREAMS];     /* while idle: where each stream stands */
    uint64_t received[WEFT_STREAMS]; /* likewise */
    uint64_t limit;                  /* we may begin a message below this offset */
    uint64_t granted;                /* the peer may */
    uint32_t first_window;           /* of our credit, which we keep while idle */
    uint32_t next_id;                /* for chunks and puts */
    uint32_t offers_made;            /* see offers.h */
    uint32_t offers_seen;
    uint32_t index;
    uint16_t offer_skips;
    uint8_t offer_backoff;
    unsigned state : 2; /* a weft_peer_state */
    bool contacted : 1; /* a path has been validated */
    bool lost : 1;      /* it was closed for being dead */
};

/* The top bit is left to offers. */
static inline uint32_t weft_peer_next_id(weft_peer *peer)
{
    return peer->next_id++ & INT32_MAX;
}

#define WEFT_EACH_PATH(path, peer)                                                                 \
    for (weft_path * (path) = (peer)->paths; (path); (path) = (path)->next)

/* Empty when zeroed. */
typedef struct {
    weft_peer **peers;   /* by index */
    weft_peer **by_name; /* hash chains */
    uint32_t count;
    uint32_t capacity;                   /* of `peers`; a power of two */
    struct weft_path_block *path_blocks; /* the latest first */
    weft_host *hosts[1024];
    weft_gauge *gauges[256]; /* hash chains. A host has none until a loss or bulk data */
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

/* That of the peer's host, or NULL. The second makes it if need be, and gives NULL when out of
 * memory. */
weft_gauge *weft_directory_find_gauge(const weft_directory *directory, const weft_peer *peer);
weft_gauge *weft_directory_make_gauge(weft_directory *directory, const weft_peer *peer);

/* Uninitialised memory for a path, which lasts as long as the directory. NULL when there is none.
 */
weft_path *weft_directory_new_path(weft_directory *directory);

#endif
