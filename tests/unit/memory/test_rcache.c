/* test_rcache.c: the registration cache, with an adapter that is only a model.
 *
 * Each page has a version, which rises when the page is given back. A registration is stale if it
 * was made before that. */
#include <pthread.h>
#include <search.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/memory/rcache.h"
#include "tests/sim/random.h"
#include "tests/unit/groups.h"

#define PAGES   64
#define SPACE   (1 << 16) /* pages that are mapped. Only the first have versions */
#define DOMAINS 2
#define HELD    6

typedef struct {
    const void *domain;
    size_t first;
    size_t count;
    bool writable;
    unsigned versions[PAGES];
} pinning;

static struct {
    weft_rcache cache;
    weft_rcache_domain domains[DOMAINS];
    weft_counters counters;
    size_t page;
    uint8_t *memory;
    atomic_uint versions[PAGES];
    bool read_only[PAGES];
    size_t pinned; /* pages */
    size_t limit;  /* on those */
} model;

static uint8_t *address_of(size_t page)
{
    return model.memory + page * model.page;
}

static weft_slice pages(size_t first, size_t count)
{
    return (weft_slice){address_of(first), count * model.page};
}

static void *pin(void *context, void *base, size_t length, bool writable)
{
    size_t first = (size_t)((uint8_t *)base - model.memory) / model.page;
    pinning made = {context, first, length / model.page, writable, {0}};

    require((uintptr_t)base % model.page == 0 && length % model.page == 0 && length > 0);
    for (size_t i = made.first; i < made.first + made.count && i < PAGES; i++) {
        if (writable && model.read_only[i])
            return NULL;
        made.versions[i] = model.versions[i];
    }
    if (model.pinned + made.count > model.limit)
        return NULL;
    model.pinned += made.count;
    pinning *handle = malloc(sizeof made);
    require(handle);
    *handle = made;
    return handle;
}

static void unpin(void *context, void *handle)
{
    const pinning *pinned = handle;

    assert_ptr_equal(pinned->domain, context);
    model.pinned -= pinned->count;
    free(handle);
}

static int set_up(__attribute__((unused)) void **state)
{
    memset(&model, 0, sizeof model);
    model.page = (size_t)sysconf(_SC_PAGESIZE);
    model.limit = SIZE_MAX;
    model.memory = mmap(NULL, SPACE * model.page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(model.memory != MAP_FAILED);
    weft_rcache_init(&model.cache, &model.counters);
    model.cache.limit = SIZE_MAX;
    model.cache.budget = PAGES * model.page;
    for (weft_rcache_domain *domain = model.domains; domain < model.domains + DOMAINS; domain++) {
        *domain = (weft_rcache_domain){.context = domain, .pin = pin, .unpin = unpin};
        weft_rcache_attach(&model.cache, domain);
    }
    return 0;
}

static int tear_down(__attribute__((unused)) void **state)
{
    for (size_t i = 0; i < DOMAINS; i++)
        weft_rcache_detach(&model.domains[i]);
    munmap(model.memory, SPACE * model.page);
    assert_int_equal(model.pinned, 0);
    assert_int_equal(model.cache.pinned_bytes + model.cache.idle_bytes, 0);
    return 0;
}

static void give_back(size_t first, size_t count)
{
    require(madvise(address_of(first), count * model.page, MADV_DONTNEED) == 0);
    for (size_t i = first; i < first + count && i < PAGES; i++)
        model.versions[i]++;
}

static void assert_fresh(const weft_registration *registration, size_t first, size_t count)
{
    const pinning *pinned = registration->handle;

    require(pinned->first <= first && first + count <= pinned->first + pinned->count);
    for (size_t i = first; i < first + count && i < PAGES; i++)
        assert_int_equal(pinned->versions[i], model.versions[i]);
}

static weft_registration *acquire(size_t first, size_t count)
{
    weft_registration *registration =
        weft_rcache_acquire(model.domains, pages(first, count), pages(first, count), false);

    require(registration);
    assert_fresh(registration, first, count);
    return registration;
}

/* Uses these pages, and returns whether they were registered already. */
static bool hits(size_t first, size_t count)
{
    uint64_t before = model.counters.cache_hits;

    weft_rcache_release(acquire(first, count));
    return model.counters.cache_hits > before;
}

TEST(any_part_of_a_registered_buffer_is_a_hit)
{
    weft_slice piece = {address_of(12) + 5, 1};

    weft_rcache_release(weft_rcache_acquire(model.domains, pages(10, 8), piece, true));
    assert_true(hits(10, 8) && hits(10, 1) && hits(17, 1));
    assert_false(hits(9, 2));
    assert_false(hits(17, 2));
    assert_int_equal(model.counters.registrations, 3);
}

TEST(overlapping_buffers_both_stay_and_one_that_holds_them_replaces_them)
{
    assert_false(hits(0, 4) || hits(2, 4));
    assert_true(hits(0, 4) && hits(2, 4));
    assert_false(hits(0, 7));
    assert_int_equal(model.pinned, 7);
}

TEST(least_recently_used_gives_way_but_never_one_in_use)
{
    model.cache.budget = 4 * model.page;
    weft_registration *held = acquire(0, 1);
    assert_false(hits(10, 1) || hits(20, 1) || hits(30, 1));
    assert_true(hits(10, 1));
    assert_false(hits(40, 1));
    assert_int_equal(model.counters.cache_evictions, 1);
    assert_true(hits(0, 1) && hits(10, 1) && hits(30, 1) && hits(40, 1));
    weft_rcache_release(held);
}

TEST(buffer_beyond_the_budget_moves_in_pieces_and_a_piece_beyond_it_is_not_kept)
{
    model.cache.budget = 4 * model.page;
    for (size_t first = 0; first < 32; first += 2) {
        weft_rcache_release(
            weft_rcache_acquire(model.domains, pages(0, 32), pages(first, 2), true));
        assert_in_range(model.pinned, 2, 4);
    }
    assert_false(hits(40, 5) || hits(40, 5));
    assert_true(hits(30, 2));
}

TEST(registration_that_is_invalidated_in_use_lasts_but_is_not_found_again)
{
    weft_registration *old = acquire(0, 4);

    give_back(3, 2);
    assert_false(hits(0, 1));
    assert_int_equal(model.pinned, 5);
    weft_rcache_release(old);
    assert_int_equal(model.pinned, 1);
    assert_int_equal(model.counters.cache_invalidations, 1);
}

TEST(only_what_overlaps_is_invalidated_unless_losses_overflow)
{
    assert_false(hits(4, 2));
    for (size_t i = 0; i <= WEFT_MONITOR_LOSSES; i++)
        give_back(i % 2 ? 3 : 6, 1);
    assert_false(hits(4, 2));
    for (size_t i = 0; i < WEFT_MONITOR_LOSSES; i++)
        give_back(i % 2 ? 3 : 6, 1);
    assert_true(hits(4, 2));
}

TEST(failed_pin_drops_the_idle_and_tries_again)
{
    model.limit = 8;
    assert_false(hits(0, 4) || hits(10, 4) || hits(20, 6));
    assert_int_equal(model.counters.pin_failures, 0);
    assert_null(weft_rcache_acquire(model.domains, pages(30, 9), pages(30, 9), false));
    assert_int_equal(model.counters.pin_failures, 1);
}

TEST(read_only_memory_is_never_kept_and_never_written)
{
    model.read_only[1] = true;
    assert_false(hits(0, 2) || hits(0, 2));
    assert_null(weft_rcache_acquire(model.domains, pages(0, 2), pages(0, 2), true));
}

TEST(queues_take_their_room_from_the_cache_and_give_it_back)
{
    model.cache.limit = 16 * model.page;
    assert_false(hits(0, 7) || hits(10, 7));
    weft_rcache_reserve(&model.cache, model.page);
    assert_int_equal(model.pinned, 7);
    assert_true(hits(10, 7));
    assert_false(hits(0, 7) || hits(10, 7));
    weft_rcache_unreserve(&model.cache, model.page);
    assert_false(hits(0, 7));
    assert_true(hits(10, 7));
}

static size_t deepest;

static void note_depth(__attribute__((unused)) const void *node,
                       __attribute__((unused)) VISIT visit, int depth)
{
    deepest = weft_max(deepest, (uint64_t)depth + 1);
}

/* A search compares once at each level. Buffers in rising order would make a plain tree a list. */
TEST(look_up_is_logarithmic)
{
    const size_t count = 1 << 14;

    model.cache.budget = SIZE_MAX;
    for (size_t i = 0; i < count; i++)
        assert_false(hits(2 * i, 3));
    for (size_t i = 0; i < count; i++)
        assert_true(hits(2 * i, 3));
    twalk(model.domains[0].tree, note_depth);
    assert_in_range(deepest, 14, 2 * 14 + 1);
}

#define THREADS 3
#define ROUNDS  500

static pthread_mutex_t owner = PTHREAD_MUTEX_INITIALIZER;

/* As in a program: a thread gives back its own buffer with no lock, and then sends from it. */
static void *recycle(void *first_page)
{
    size_t first = *(const size_t *)first_page;
    size_t stale = 0;

    for (int round = 0; round < ROUNDS; round++) {
        give_back(first, 2);
        pthread_mutex_lock(&owner);
        weft_registration *registration =
            weft_rcache_acquire(model.domains, pages(first, 2), pages(first, 2), true);
        stale += ((pinning *)registration->handle)->versions[first] != model.versions[first];
        weft_rcache_release(registration);
        pthread_mutex_unlock(&owner);
    }
    return stale ? first_page : NULL;
}

TEST(threads_that_give_memory_back_at_any_time_never_see_it_again)
{
    size_t firsts[THREADS] = {0, 2, 4};
    pthread_t threads[THREADS];

    for (size_t i = 0; i < THREADS; i++)
        require(pthread_create(&threads[i], NULL, recycle, &firsts[i]) == 0);
    for (size_t i = 0; i < THREADS; i++) {
        void *stale;
        pthread_join(threads[i], &stale);
        assert_null(stale);
    }
    assert_int_equal(model.counters.registrations, THREADS * ROUNDS);
}

static size_t pages_in_use(weft_registration *const *held)
{
    size_t count = 0;

    for (size_t i = 0; i < HELD; i++) {
        bool first = held[i] != NULL;
        for (size_t earlier = 0; earlier < i; earlier++)
            first &= held[earlier] != held[i];
        count += first ? ((const pinning *)held[i]->handle)->count : 0;
    }
    return count;
}

static weft_registration *acquire_at_random(sim_random *random, size_t in_use)
{
    weft_rcache_domain *domain = &model.domains[sim_between(random, 0, DOMAINS - 1)];
    size_t whole_first = sim_between(random, 0, PAGES - 1);
    size_t whole_count = sim_spread(random, 1, PAGES - whole_first);
    size_t first = sim_between(random, whole_first, whole_first + whole_count - 1);
    size_t count = sim_spread(random, 1, whole_first + whole_count - first);
    size_t skipped = sim_between(random, 0, model.page - 1);
    weft_slice piece = {address_of(first) + skipped, count * model.page - skipped};
    bool writable = sim_chance(random, 0.5);
    bool allowed = true;

    for (size_t i = first; i < first + count; i++)
        allowed &= !(writable && model.read_only[i]);
    weft_registration *registration =
        weft_rcache_acquire(domain, pages(whole_first, whole_count), piece, writable);
    if (!registration) {
        assert_true(!allowed || in_use + count > model.limit);
        return NULL;
    }
    const pinning *pinned = registration->handle;
    assert_fresh(registration, first, count);
    assert_ptr_equal(pinned->domain, domain);
    assert_true(pinned->writable || !writable);
    return registration;
}

static void give_back_at_random(sim_random *random)
{
    size_t first = sim_between(random, 0, PAGES - 1);
    size_t count = sim_spread(random, 1, PAGES - first);
    bool read_only = sim_chance(random, 0.03);

    for (size_t flood = sim_chance(random, 0.001) ? WEFT_MONITOR_LOSSES : 0; flood > 0; flood--)
        give_back(2 * PAGES, 1);
    give_back(first, count);
    for (size_t i = first; i < first + count; i++)
        model.read_only[i] = read_only;
}

static void run_at_random(uint64_t seed)
{
    sim_random random = {seed};
    weft_registration *held[HELD] = {0};

    model.cache.budget = sim_spread(&random, 0, 4 * PAGES) * model.page;
    model.limit = sim_chance(&random, 0.5) ? SIZE_MAX : sim_between(&random, 1, 2 * PAGES);
    for (int step = 0; step < 1000; step++) {
        weft_registration **slot = &held[sim_between(&random, 0, HELD - 1)];
        if (sim_chance(&random, 0.1)) {
            give_back_at_random(&random);
        } else if (*slot) {
            weft_rcache_release(*slot);
            *slot = NULL;
        } else {
            *slot = acquire_at_random(&random, pages_in_use(held));
        }
        assert_int_equal(model.cache.pinned_bytes, model.pinned * model.page);
        assert_int_equal(model.cache.idle_bytes, (model.pinned - pages_in_use(held)) * model.page);
        assert_true(model.cache.idle_bytes <= model.cache.budget);
    }
    for (size_t i = 0; i < HELD; i++)
        if (held[i])
            weft_rcache_release(held[i]);
}

TEST(random_use_is_never_stale_fails_only_if_it_must_and_keeps_within_the_budget)
{
    weft_counters total = {0};

    for (uint64_t seed = 1; seed <= 200; seed++) {
        run_at_random(seed);
        total.cache_hits += model.counters.cache_hits;
        total.cache_evictions += model.counters.cache_evictions;
        total.cache_invalidations += model.counters.cache_invalidations;
        total.pin_failures += model.counters.pin_failures;
        tear_down(NULL);
        set_up(NULL);
    }
    assert_true(total.cache_hits > 1000 && total.cache_evictions > 1000);
    assert_true(total.cache_invalidations > 1000 && total.pin_failures > 1000);
}

int test_rcache(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(any_part_of_a_registered_buffer_is_a_hit, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(
            overlapping_buffers_both_stay_and_one_that_holds_them_replaces_them, set_up, tear_down),
        cmocka_unit_test_setup_teardown(least_recently_used_gives_way_but_never_one_in_use, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(
            buffer_beyond_the_budget_moves_in_pieces_and_a_piece_beyond_it_is_not_kept, set_up,
            tear_down),
        cmocka_unit_test_setup_teardown(
            registration_that_is_invalidated_in_use_lasts_but_is_not_found_again, set_up,
            tear_down),
        cmocka_unit_test_setup_teardown(only_what_overlaps_is_invalidated_unless_losses_overflow,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(failed_pin_drops_the_idle_and_tries_again, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(read_only_memory_is_never_kept_and_never_written, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(queues_take_their_room_from_the_cache_and_give_it_back,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(look_up_is_logarithmic, set_up, tear_down),
        cmocka_unit_test_setup_teardown(
            threads_that_give_memory_back_at_any_time_never_see_it_again, set_up, tear_down),
        cmocka_unit_test_setup_teardown(
            random_use_is_never_stale_fails_only_if_it_must_and_keeps_within_the_budget, set_up,
            tear_down),
    };
    return cmocka_run_group_tests_name("rcache", tests, NULL, NULL);
}
