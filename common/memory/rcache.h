/* rcache.h: memory that is registered with an adapter, kept so after use, since the same buffer is
 * likely to come again.
 *
 * A registration holds physical pages, and goes stale if its addresses are mapped to others. So it
 * is kept only if the monitor would report that, and otherwise serves one use. A fork is safe on a
 * kernel that gives the child a copy of pinned pages, which is required. Not thread-safe. */
#ifndef WEFT_RCACHE_H
#define WEFT_RCACHE_H

#include "common/base/bytes.h"
#include "common/base/counters.h"
#include "common/base/list.h"
#include "common/base/units.h"
#include "common/memory/monitor.h"

#define WEFT_RCACHE_REFUSALS 8 /* a program sends from few such mappings at a time */

/* One for a process: all adapters draw on the same limit of locked memory. */
typedef struct {
    size_t budget;       /* bytes that may be registered before any is dropped; 0 keeps nothing */
    size_t pinned_bytes; /* in use or idle. What is in use may exceed the budget */
    size_t idle_bytes;
    size_t limit;          /* on locked memory */
    size_t reserved_bytes; /* of that, by the adapters' envelopes and queues */
    weft_link idle;        /* the least recently used first */
    weft_link domains;
    weft_counters *counters;
    weft_monitor monitor; /* runs from the first use until the last domain is detached */

    /* Mappings that lately could not be watched. To list them for each transfer would be slow. */
    struct {
        weft_mapping mapping;
        weft_time until;
    } refusals[WEFT_RCACHE_REFUSALS];
    unsigned next_refusal;
} weft_rcache;

/* One adapter's registrations. Its owner sets the first three. */
typedef struct {
    void *context;
    /* Registers whole pages, and returns a handle or NULL. */
    void *(*pin)(void *context, void *base, size_t length, bool writable);
    void (*unpin)(void *context, void *handle);

    weft_rcache *cache;
    weft_link link;
    void *tree; /* no registration in it lies within another, so starts and ends sort alike */
} weft_rcache_domain;

typedef struct {
    void *handle;
    uintptr_t start;
    uintptr_t end;

    weft_rcache_domain *domain;
    weft_link idle;
    unsigned references;
    bool cached; /* in the tree. Otherwise it ends with its last reference */
} weft_registration;

/* The cache starts with no budget. */
void weft_rcache_init(weft_rcache *cache, weft_counters *counters);

void weft_rcache_attach(weft_rcache *cache, weft_rcache_domain *domain);

/* Drops all of the domain's registrations. None may be in use. */
void weft_rcache_detach(weft_rcache_domain *domain);

/* Returns a registration that covers `piece`, or NULL if that must be copied. `whole` is the buffer
 * that the piece lies in, and is registered in its place if it can be kept. */
weft_registration *weft_rcache_acquire(weft_rcache_domain *domain, weft_slice whole,
                                       weft_slice piece, bool writable);
void weft_rcache_release(weft_registration *registration);

/* Counts memory that an adapter is about to lock for itself, and evicts to make room for it. */
void weft_rcache_reserve(weft_rcache *cache, size_t bytes);
void weft_rcache_unreserve(weft_rcache *cache, size_t bytes);

/* Drops all that is not in use. False if there was nothing. */
bool weft_rcache_evict_all(weft_rcache *cache);

/* Drops what has lost its pages. Acquiring does so too; this only frees them sooner. */
void weft_rcache_collect(weft_rcache *cache);

#endif
