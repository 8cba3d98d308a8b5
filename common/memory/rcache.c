#include "common/memory/rcache.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/memory/locked.h"

/* How long a mapping that cannot be watched is remembered. Briefly, since it may be replaced. */
#define REFUSED_FOR (10 * WEFT_MS)

/* A comparison for tfind, which is 0 for each registration that stands in that relation to `key`.
 */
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

bool weft_rcache_evict_all(weft_rcache *cache)
{
    bool any = false;

    while (evict_one(cache))
        any = true;
    return any;
}

static size_t room_of(const weft_rcache *cache)
{
    return weft_min(cache->budget, weft_locked_spare(cache->limit, cache->reserved_bytes));
}

static void make_room(weft_rcache *cache, size_t bytes)
{
    while (cache->pinned_bytes + bytes > room_of(cache) && evict_one(cache))
        continue;
}

void weft_rcache_reserve(weft_rcache *cache, size_t bytes)
{
    cache->reserved_bytes += bytes;
    make_room(cache, 0);
}

void weft_rcache_unreserve(weft_rcache *cache, size_t bytes)
{
    cache->reserved_bytes -= bytes;
}

void weft_rcache_init(weft_rcache *cache, weft_counters *counters)
{
    *cache = (weft_rcache){.limit = weft_locked_limit(), .counters = counters};
    weft_list_init(&cache->idle);
    weft_list_init(&cache->domains);
}

void weft_rcache_attach(weft_rcache *cache, weft_rcache_domain *domain)
{
    domain->cache = cache;
    domain->tree = NULL;
    weft_list_append(&cache->domains, &domain->link);
}

void weft_rcache_detach(weft_rcache_domain *domain)
{
    retire_all(domain, &(weft_registration){.end = UINTPTR_MAX}, overlapping);
    weft_list_remove(&domain->link);
    if (weft_list_empty(&domain->cache->domains))
        weft_monitor_stop(&domain->cache->monitor);
}

static void invalidate(weft_rcache *cache, weft_pages pages)
{
    weft_registration range = {.start = pages.start, .end = pages.end};

    WEFT_LIST_EACH (at, &cache->domains)
        cache->counters->cache_invalidations +=
            retire_all(WEFT_CONTAINER(at, weft_rcache_domain, link), &range, overlapping);
}

void weft_rcache_collect(weft_rcache *cache)
{
    for (weft_pages lost; weft_monitor_take_loss(&cache->monitor, &lost);)
        invalidate(cache, lost);
}

static weft_registration *look_up(weft_rcache_domain *domain, const weft_registration *needed)
{
    weft_rcache *cache = domain->cache;
    weft_pages pages = {needed->start, needed->end};

    if (!weft_monitor_covers(&cache->monitor, pages))
        invalidate(cache, pages);
    weft_rcache_collect(cache);
    return find(domain, needed, covering);
}

typedef enum {
    WATCHED,
    UNWATCHED,
    FOLLOWS_FILE, /* a private file mapping: pinning would copy a page, cutting it off from the file
                   */
} memory_kind;

typedef struct {
    weft_rcache *cache;
    memory_kind kind;
} watch_result;

static memory_kind kind_of_unwatched(const weft_mapping *mapping)
{
    return mapping->kind == WEFT_MAPPING_PRIVATE_FILE ? FOLLOWS_FILE : UNWATCHED;
}

static const weft_mapping *find_refusal(const weft_rcache *cache, weft_pages pages)
{
    weft_time now = weft_clock_now();

    for (size_t i = 0; i < WEFT_RCACHE_REFUSALS; i++) {
        const weft_mapping *mapping = &cache->refusals[i].mapping;
        if (now < cache->refusals[i].until && mapping->pages.start <= pages.start &&
            pages.end <= mapping->pages.end)
            return mapping;
    }
    return NULL;
}

static void watch_mapping(void *context, const weft_mapping *mapping)
{
    watch_result *found = context;
    weft_rcache *cache = found->cache;

    if (mapping->kind == WEFT_MAPPING_ANONYMOUS) {
        if (weft_monitor_covers(&cache->monitor, mapping->pages))
            return;
        /* Whatever was registered here is of an earlier mapping. */
        invalidate(cache, mapping->pages);
        if (weft_monitor_watch(&cache->monitor, mapping->pages))
            return;
    }
    unsigned slot = cache->next_refusal++ % WEFT_RCACHE_REFUSALS;
    cache->refusals[slot].mapping = *mapping;
    cache->refusals[slot].until = weft_clock_now() + REFUSED_FOR;
    if (found->kind != FOLLOWS_FILE)
        found->kind = kind_of_unwatched(mapping);
}

static memory_kind watch(weft_rcache *cache, const weft_registration *range)
{
    weft_pages pages = {range->start, range->end};
    watch_result found = {cache, UNWATCHED};

    if (!weft_monitor_covers(&cache->monitor, pages)) {
        const weft_mapping *refused = find_refusal(cache, pages);
        if (refused)
            return kind_of_unwatched(refused);
        if (cache->budget > 0)
            weft_monitor_start(&cache->monitor);
        weft_mappings_visit(pages, watch_mapping, &found);
        if (!weft_monitor_covers(&cache->monitor, pages))
            return found.kind;
    }
    /* The userfaultfd that covers them may be the program's. */
    return weft_monitor_watch(&cache->monitor, pages) ? WATCHED : UNWATCHED;
}

static bool fits(const weft_rcache *cache, const weft_registration *range)
{
    return cache->pinned_bytes - cache->idle_bytes + length_of(range) <= room_of(cache);
}

typedef enum {
    TO_READ,
    TO_WRITE,
    TO_KEEP, /* writable too, or copy-on-write could replace a page later, with no event */
} purpose;

static weft_registration *create(weft_rcache_domain *domain, const weft_registration *range,
                                 purpose use)
{
    weft_rcache *cache = domain->cache;
    bool writable = use != TO_READ;
    bool keep = use == TO_KEEP;

    if (keep)
        make_room(cache, length_of(range));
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

/* Caches the whole buffer if possible, or else the piece. Failing both, registers for one use. */
static weft_registration *create_best(weft_rcache_domain *domain, const weft_registration *wanted,
                                      const weft_registration *needed, bool writable)
{
    weft_rcache *cache = domain->cache;
    weft_registration *created = NULL;
    memory_kind kind = watch(cache, needed);

    if (kind == FOLLOWS_FILE && !writable) {
        errno = EOPNOTSUPP;
        return NULL;
    }
    if (kind == WATCHED && length_of(wanted) > length_of(needed) && fits(cache, wanted) &&
        watch(cache, wanted) == WATCHED)
        created = create(domain, wanted, TO_KEEP);
    if (!created && kind == WATCHED && fits(cache, needed))
        created = create(domain, needed, TO_KEEP);
    errno = 0;
    return created ? created : create(domain, needed, writable ? TO_WRITE : TO_READ);
}

weft_registration *weft_rcache_acquire(weft_rcache_domain *domain, weft_slice whole,
                                       weft_slice piece, bool writable)
{
    weft_rcache *cache = domain->cache;
    weft_registration needed = pages_of(piece);
    weft_registration wanted = pages_of(whole);
    weft_registration *found = look_up(domain, &needed);

    if (found) {
        leave_idle(found);
        found->references++;
        cache->counters->cache_hits++;
        return found;
    }
    if (covering(&needed, &wanted) != 0)
        wanted = needed;
    found = create_best(domain, &wanted, &needed, writable);
    /* The limit on locked memory is shared with the program, and may be nearer than the budget. But
     * no room helps memory of a kind that cannot be pinned. */
    if (!found && errno != EFAULT && errno != EOPNOTSUPP && weft_rcache_evict_all(cache))
        found = create_best(domain, &wanted, &needed, writable);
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
