#include "common/memory/rcache.h"

#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/base/units.h"

enum {
    NOTE_FREE,
    NOTE_TAKEN,
    NOTE_WRITTEN,
};

/* Before Linux 5.12, a parent that writes to a pinned page after a fork is given a copy, and the
 * adapter keeps the child's. */
static atomic_uint forks;

static void count_fork(void)
{
    forks++;
}

static void watch_forks(void)
{
    pthread_atfork(NULL, count_fork, NULL);
}

/* A search is a comparison that is 0 for a run of neighbours in the tree. The key comes first. */
typedef int search(const void *key, const void *entry);

static int covering(const void *key, const void *entry)
{
    const weft_registration *range = key;
    const weft_registration *other = entry;
    return other->start > range->start ? -1 : other->end < range->end;
}

static int within(const void *key, const void *entry)
{
    const weft_registration *range = key;
    const weft_registration *other = entry;
    return other->end > range->end ? -1 : other->start < range->start;
}

static int overlapping(const void *key, const void *entry)
{
    const weft_registration *range = key;
    const weft_registration *other = entry;
    return other->start >= range->end ? -1 : other->end <= range->start;
}

static weft_registration *find(weft_rcache_domain *domain, const weft_registration *range,
                               search *which)
{
    weft_registration **node = tfind(range, &domain->tree, which);
    return node ? *node : NULL;
}

static size_t length_of(const weft_registration *range)
{
    return range->end - range->start;
}

static weft_registration pages_of(weft_slice bytes)
{
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    uintptr_t start = (uintptr_t)bytes.data;

    return (weft_registration){.start = start - start % page,
                               .end = weft_round_up(start + bytes.length, page)};
}

static void leave_idle(weft_registration *registration)
{
    if (weft_list_linked(&registration->idle))
        registration->domain->cache->idle_bytes -= length_of(registration);
    weft_list_remove(&registration->idle);
}

static void destroy(weft_registration *registration)
{
    weft_rcache_domain *domain = registration->domain;

    leave_idle(registration);
    domain->cache->pinned_bytes -= length_of(registration);
    domain->unpin(domain->context, registration->handle);
    free(registration);
}

static void retire(weft_registration *registration)
{
    tdelete(registration, &registration->domain->tree, covering);
    registration->cached = false;
    if (registration->references == 0)
        destroy(registration);
}

static uint64_t retire_all(weft_rcache_domain *domain, const weft_registration *range,
                           search *which)
{
    weft_registration *found;
    uint64_t count = 0;

    for (; (found = find(domain, range, which)); count++)
        retire(found);
    return count;
}

static bool evict_one(weft_rcache *cache)
{
    weft_link *oldest = weft_list_pop(&cache->idle);

    if (!oldest)
        return false;
    weft_registration *registration = WEFT_CONTAINER(oldest, weft_registration, idle);
    cache->idle_bytes -= length_of(registration);
    cache->counters->cache_evictions++;
    retire(registration);
    return true;
}

void weft_rcache_init(weft_rcache *cache, weft_counters *counters)
{
    *cache = (weft_rcache){.counters = counters};
    weft_list_init(&cache->idle);
    weft_list_init(&cache->domains);
}

void weft_rcache_attach(weft_rcache *cache, weft_rcache_domain *domain)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, watch_forks);
    domain->cache = cache;
    domain->tree = NULL;
    weft_list_append(&cache->domains, &domain->link);
}

void weft_rcache_detach(weft_rcache_domain *domain)
{
    retire_all(domain, &(weft_registration){.end = UINTPTR_MAX}, overlapping);
    weft_list_remove(&domain->link);
}

void weft_rcache_forget(weft_rcache *cache, const void *base, size_t length)
{
    weft_rcache_note *note =
        &cache->notes[atomic_fetch_add(&cache->next_note, 1) % WEFT_RCACHE_NOTES];
    unsigned expected = NOTE_FREE;

    if (atomic_compare_exchange_strong(&note->state, &expected, NOTE_TAKEN)) {
        note->start = (uintptr_t)base;
        note->end = note->start + weft_min(length, UINTPTR_MAX - note->start);
        atomic_store(&note->state, NOTE_WRITTEN);
    } else {
        atomic_store(&cache->lost_notes, true);
    }
    atomic_store(&cache->has_notes, true);
}

static void invalidate(weft_rcache *cache, uintptr_t start, uintptr_t end)
{
    weft_registration range = {.start = start, .end = end};

    for (weft_link *at = cache->domains.next; start < end && at != &cache->domains; at = at->next)
        cache->counters->cache_invalidations +=
            retire_all(WEFT_CONTAINER(at, weft_rcache_domain, link), &range, overlapping);
}

/* A note that is still being written is of memory that has not gone yet. */
void weft_rcache_collect(weft_rcache *cache)
{
    if (cache->forks != forks) {
        cache->forks = forks;
        invalidate(cache, 0, UINTPTR_MAX);
    }
    if (!atomic_load(&cache->has_notes))
        return;
    atomic_store(&cache->has_notes, false);
    if (atomic_exchange(&cache->lost_notes, false))
        invalidate(cache, 0, UINTPTR_MAX);
    for (weft_rcache_note *note = cache->notes; note < cache->notes + WEFT_RCACHE_NOTES; note++) {
        if (atomic_load(&note->state) != NOTE_WRITTEN)
            continue;
        invalidate(cache, note->start, note->end);
        atomic_store(&note->state, NOTE_FREE);
    }
}

static bool fits(const weft_rcache *cache, const weft_registration *range)
{
    return cache->pinned_bytes - cache->idle_bytes + length_of(range) <= cache->budget;
}

static weft_registration *create(weft_rcache_domain *domain, const weft_registration *range,
                                 bool writable)
{
    weft_rcache *cache = domain->cache;
    /* A page that could not be written may be swapped for a copy later, and no hook would say. */
    bool keep = writable && fits(cache, range);

    while (keep && cache->pinned_bytes + length_of(range) > cache->budget && evict_one(cache))
        continue;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    void *handle = domain->pin(domain->context, (void *)range->start, length_of(range), writable);
    weft_registration *created = handle ? malloc(sizeof *created) : NULL;
    if (!created) {
        if (handle)
            domain->unpin(domain->context, handle);
        return NULL;
    }
    *created = (weft_registration){.handle = handle,
                                   .start = range->start,
                                   .end = range->end,
                                   .domain = domain,
                                   .references = 1};
    weft_list_init(&created->idle);
    cache->pinned_bytes += length_of(created);
    cache->counters->registrations++;
    if (keep) {
        retire_all(domain, created, within);
        created->cached = tsearch(created, &domain->tree, covering) != NULL;
    }
    return created;
}

/* Writable if it can be, so that a buffer which is sent from and received into is registered once.
 */
static weft_registration *create_best(weft_rcache_domain *domain, const weft_registration *wanted,
                                      const weft_registration *needed, bool writable)
{
    weft_registration *created = NULL;

    if (length_of(wanted) > length_of(needed) && fits(domain->cache, wanted))
        created = create(domain, wanted, true);
    if (!created)
        created = create(domain, needed, true);
    return created || writable ? created : create(domain, needed, false);
}

weft_registration *weft_rcache_acquire(weft_rcache_domain *domain, weft_slice whole,
                                       weft_slice piece, bool writable)
{
    weft_rcache *cache = domain->cache;
    weft_registration needed = pages_of(piece);
    weft_registration wanted = pages_of(whole);

    weft_rcache_collect(cache);
    weft_registration *found = find(domain, &needed, covering);
    if (found) {
        leave_idle(found);
        found->references++;
        cache->counters->cache_hits++;
        return found;
    }
    if (covering(&needed, &wanted) != 0)
        wanted = needed;
    errno = 0;
    found = create_best(domain, &wanted, &needed, writable);
    /* The limit on locked memory is shared with the program, and may be nearer than the budget. But
     * no room helps memory of a kind that cannot be pinned. */
    if (!found && errno != EFAULT && errno != EOPNOTSUPP && evict_one(cache)) {
        while (evict_one(cache))
            continue;
        found = create_best(domain, &wanted, &needed, writable);
    }
    cache->counters->pin_failures += !found;
    return found;
}

void weft_rcache_release(weft_registration *registration)
{
    weft_rcache *cache = registration->domain->cache;

    if (--registration->references > 0)
        return;
    if (!registration->cached) {
        destroy(registration);
        return;
    }
    weft_list_append(&cache->idle, &registration->idle);
    cache->idle_bytes += length_of(registration);
}
