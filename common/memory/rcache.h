/* rcache.h: memory that is registered with an adapter, kept so after use, since the same buffer is
 * likely to come again.
 *
 * A registration names pages, not addresses. So whoever owns the cache must pass it every range
 * that the process gives back, and without that it must have no budget. Not thread-safe, but for
 * weft_rcache_forget. */
#ifndef WEFT_RCACHE_H
#define WEFT_RCACHE_H

#include <stdatomic.h>

#include "common/base/bytes.h"
#include "common/base/counters.h"
#include "common/base/list.h"

#define WEFT_RCACHE_NOTES 256

/* A range that has been given back, on its way from any thread to the cache. */
typedef struct {
    atomic_uint state;
    uintptr_t start;
    uintptr_t end;
} weft_rcache_note;

/* One for a process: all adapters draw on the same limit of locked memory. */
typedef struct {
    size_t budget;       /* bytes that may be registered before any is dropped; 0 keeps nothing */
    size_t pinned_bytes; /* in use or idle. What is in use may exceed the budget */
    size_t idle_bytes;
    size_t pool_bytes; /* that the adapters' envelopes take of the same limit, outside the budget */
    weft_link idle;    /* the least recently used first */
    weft_link domains;
    weft_counters *counters;

    unsigned forks; /* of the process, when the cache last looked */
    atomic_bool has_notes;
    atomic_bool lost_notes;
    atomic_uint next_note;
    weft_rcache_note notes[WEFT_RCACHE_NOTES];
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

/* Returns a registration that covers `piece`, or NULL if it cannot be pinned. `whole` is the buffer
 * that the piece lies in, and is registered in its place if the budget has room. Read-only
 * memory is registered for this use alone. */
weft_registration *weft_rcache_acquire(weft_rcache_domain *domain, weft_slice whole,
                                       weft_slice piece, bool writable);
void weft_rcache_release(weft_registration *registration);

/* These addresses are about to lose their pages. Any thread may call this at any time, also from
 * inside free(): it takes no lock and allocates nothing. */
void weft_rcache_forget(weft_rcache *cache, const void *base, size_t length);

/* Drops what has been forgotten. Acquiring does so too; this only frees the pages sooner. */
void weft_rcache_collect(weft_rcache *cache);

#endif
