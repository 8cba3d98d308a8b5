/* test_monitor.c: the registration cache against the real kernel, which is made to part addresses
 * from their pages in every way. The calls are raw, so that no library could have seen them. */
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/memory/rcache.h"
#include "tests/unit/groups.h"
#include "tests/unit/support/process.h"

#define SIZE       (256 * WEFT_KIB)
#define PART       (SIZE / 4) /* whole pages, of any size */
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define ANONYMOUS  (MAP_PRIVATE | MAP_ANONYMOUS)

/* Of madvise, and unknown to older C libraries. */
#define DONTNEED_LOCKED 24
#define GUARD_INSTALL   102
#define GUARD_REMOVE    103

#define CALL(name, ...) require(syscall(SYS_##name, __VA_ARGS__) != -1)

static weft_rcache cache;
static weft_rcache_domain domain;
static weft_counters counters;
static process_holdings holdings;
static uint8_t *buffer;
static bool pinned_writable;

/* The handle is the first byte, as it was when its page was pinned. */
static void *pin(__attribute__((unused)) void *context, void *base,
                 __attribute__((unused)) size_t length, bool writable)
{
    pinned_writable = writable;
    return memcpy(malloc(1), base, 1);
}

static void unpin(__attribute__((unused)) void *context, void *handle)
{
    free(handle);
}

static uint8_t *map(void *address, size_t length, int flags, int fd)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return (uint8_t *)syscall(SYS_mmap, address, length, READ_WRITE, flags, fd, 0L);
}

static void map_at(void *address, size_t length, int flags, int fd)
{
    require(map(address, length, flags | MAP_FIXED, fd) == address);
    memset(cache.refusals, 0, sizeof cache.refusals); /* as if they had expired */
}

static int set_up(__attribute__((unused)) void **state)
{
    holdings = process_holds();
    counters = (weft_counters){0};
    weft_rcache_init(&cache, &counters);
    cache.budget = cache.limit = SIZE_MAX;
    domain = (weft_rcache_domain){.pin = pin, .unpin = unpin};
    weft_rcache_attach(&cache, &domain);
    buffer = map(NULL, SIZE, ANONYMOUS, -1);
    return 0;
}

static int tear_down(__attribute__((unused)) void **state)
{
    weft_rcache_detach(&domain);
    CALL(munmap, buffer, SIZE);
    process_assert_holds(holdings);
    return 0;
}

static weft_registration *acquire(const uint8_t *data, size_t length, bool writable)
{
    weft_slice bytes = {data, length};
    return weft_rcache_acquire(&domain, bytes, bytes, writable);
}

static bool hits(const uint8_t *data, size_t length)
{
    uint64_t before = counters.cache_hits;
    weft_registration *registration = acquire(data, length, true);

    require(registration);
    weft_rcache_release(registration);
    return counters.cache_hits > before;
}

static bool is_kept_from_now(const uint8_t *data, size_t length)
{
    return !hits(data, length) && hits(data, length);
}

static void unmap(void)
{
    CALL(munmap, buffer + PART, PART);
    map_at(buffer + PART, PART, ANONYMOUS, -1);
}

static void map_over(void)
{
    map_at(buffer, PART, ANONYMOUS, -1);
}

static void move_onto(void)
{
    CALL(mremap, map(NULL, SIZE, ANONYMOUS, -1), SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, buffer);
}

static void move_pages_away(void)
{
    long moved = syscall(SYS_mremap, buffer, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL);
    CALL(munmap, moved, SIZE);
}

static void shrink_and_grow(void)
{
    CALL(mremap, buffer, SIZE, PART, 0);
    CALL(mremap, buffer, PART, SIZE, 0);
}

static void drop(void)
{
    CALL(madvise, buffer + 3 * PART, PART, MADV_DONTNEED);
}

static void drop_locked(void)
{
    CALL(madvise, buffer, SIZE, DONTNEED_LOCKED);
}

static void drop_lazily(void)
{
    CALL(madvise, buffer, SIZE, MADV_FREE);
}

static void attach_segment(void)
{
    int segment = shmget(IPC_PRIVATE, SIZE, 0600);

    CALL(shmat, segment, buffer, SHM_REMAP);
    shmctl(segment, IPC_RMID, NULL);
}

/* No event tells of any of this. The new mapping is watched before the buffer is next looked up. */
static void swap_for_segment_and_back(void)
{
    attach_segment();
    CALL(shmdt, buffer);
    map_at(buffer, SIZE, ANONYMOUS, -1);
    assert_false(hits(buffer, PART));
}

TEST(memory_is_registered_anew_however_it_lost_its_pages)
{
    static void (*const ways[])(void) = {
        unmap, map_over,    move_onto,   move_pages_away,          shrink_and_grow,
        drop,  drop_locked, drop_lazily, swap_for_segment_and_back};

    assert_true(is_kept_from_now(buffer, SIZE));
    for (size_t i = 0; i < WEFT_COUNT_OF(ways); i++) {
        ways[i]();
        if (!is_kept_from_now(buffer, SIZE))
            fail_msg("way %zu", i);
    }
    attach_segment();
    assert_false(hits(buffer, SIZE) || hits(buffer, SIZE));
}

static uint8_t *move_break(intptr_t bytes)
{
    uint8_t *before = sbrk(bytes);

    require((intptr_t)before != -1);
    return before;
}

/* What it gains is a mapping of its own, since that is not yet watched. */
TEST(heap_is_watched_as_it_grows_and_shrinks)
{
    assert_false(hits(buffer, SIZE)); /* malloc takes what it needs before the break is moved */
    uint8_t *data = move_break(SIZE);
    assert_true(is_kept_from_now(data, SIZE));
    move_break(SIZE);
    assert_true(is_kept_from_now(data, 2 * SIZE));
    move_break(-(intptr_t)SIZE);
    move_break(SIZE);
    assert_true(is_kept_from_now(data, 2 * SIZE));
    move_break(-2 * (intptr_t)SIZE);
}

/* Any process could truncate the file, or punch a hole in it. */
TEST(buffer_with_any_part_in_a_file_or_shared_is_never_kept)
{
    int file = memfd_create("buffer", MFD_CLOEXEC);

    require(ftruncate(file, SIZE) == 0);
    map_at(buffer + PART, PART, MAP_SHARED | MAP_ANONYMOUS, -1);
    assert_false(hits(buffer, SIZE) || hits(buffer, SIZE));
    map_at(buffer + PART, PART, MAP_SHARED, file);
    assert_false(hits(buffer, SIZE) || hits(buffer, SIZE));
    map_at(buffer + PART, PART, MAP_PRIVATE, file);
    assert_false(hits(buffer, SIZE) || hits(buffer, SIZE));
    assert_true(is_kept_from_now(buffer, PART));
    close(file);
}

TEST(address_of_shared_memory_is_soon_kept_again_when_that_has_gone)
{
    weft_time deadline = unit_deadline();

    map_at(buffer, SIZE, MAP_SHARED | MAP_ANONYMOUS, -1);
    assert_false(hits(buffer, SIZE));
    require(map(buffer, SIZE, ANONYMOUS | MAP_FIXED, -1) == buffer);
    while (!hits(buffer, SIZE))
        patience(deadline);
}

TEST(sending_neither_dirties_a_shared_file_nor_copies_a_private_one)
{
    int file = memfd_create("buffer", MFD_CLOEXEC);

    require(ftruncate(file, SIZE) == 0);
    map_at(buffer, SIZE, MAP_SHARED, file);
    weft_rcache_release(acquire(buffer, SIZE, false));
    assert_false(pinned_writable);
    map_at(buffer, SIZE, MAP_PRIVATE, file);
    assert_null(acquire(buffer, SIZE, false));
    close(file);
}

TEST(mapping_that_is_registered_in_part_can_still_be_moved_whole)
{
    assert_true(is_kept_from_now(buffer + PART, PART));
    long moved = syscall(SYS_mremap, buffer, SIZE, 2 * SIZE, MREMAP_MAYMOVE);
    CALL(munmap, moved, 2 * SIZE);
    buffer = map(NULL, SIZE, ANONYMOUS, -1);
}

TEST(kernel_can_store_into_watched_pages_that_are_absent)
{
    int zeros = open("/dev/zero", O_RDONLY | O_CLOEXEC);

    assert_true(is_kept_from_now(buffer, SIZE));
    drop();
    assert_int_equal(read(zeros, buffer, SIZE), SIZE);
    close(zeros);
}

TEST(memory_of_the_programs_own_userfaultfd_is_not_kept_and_stays_its_own)
{
    int fd = (int)syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);
    struct uffdio_range range = {(uintptr_t)buffer, SIZE};

    CALL(ioctl, fd, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API});
    CALL(ioctl, fd, UFFDIO_REGISTER,
         &(struct uffdio_register){.range = range, .mode = UFFDIO_REGISTER_MODE_WP});
    assert_false(hits(buffer, SIZE) || hits(buffer, SIZE));
    weft_monitor_stop(&cache.monitor);
    CALL(ioctl, fd, UFFDIO_WRITEPROTECT, &(struct uffdio_writeprotect){.range = range});
    close(fd);
}

TEST(without_a_userfaultfd_nothing_is_kept)
{
    process_limit_descriptors(0);
    bool kept = is_kept_from_now(buffer, SIZE);
    process_lift_limit();
    assert_false(kept);
    assert_true(is_kept_from_now(buffer, SIZE));
}

TEST(neither_parent_nor_child_waits_for_a_reader_that_it_lacks)
{
    int gate[2];
    int status = -1;

    assert_true(is_kept_from_now(buffer, SIZE));
    require(pipe(gate) == 0);
    pid_t child = fork();
    if (child == 0) {
        close(gate[1]);
        _exit(syscall(SYS_munmap, buffer, SIZE) != 0 || read(gate[0], &status, 1) != 0);
    }
    assert_true(hits(buffer, SIZE));
    weft_monitor_stop(&cache.monitor);
    unmap();
    close(gate[0]);
    close(gate[1]);
    require(waitpid(child, &status, 0) == child);
    assert_int_equal(status, 0);
}

static void *move_onto_buffer(void *source)
{
    return mremap(source, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, buffer);
}

/* The new pages are there, and watched, while the thread that moved them waits for the reader. */
TEST(look_up_that_overtakes_the_news_of_another_threads_unmap_is_not_stale)
{
    weft_time deadline = unit_deadline();

    for (int round = 0; round < 200; round++) {
        uint8_t *source = map(NULL, SIZE, ANONYMOUS, -1);
        pthread_t thread;
        buffer[0] = 1;
        drop();
        assert_true(is_kept_from_now(source, SIZE) && is_kept_from_now(buffer, SIZE));
        require(pthread_create(&thread, NULL, move_onto_buffer, source) == 0);
        while (*(volatile uint8_t *)buffer) {
            patience(deadline);
            sched_yield();
        }
        weft_registration *registration = acquire(buffer, SIZE, true);
        pthread_join(thread, NULL);
        assert_int_equal(*(uint8_t *)registration->handle, 0);
        weft_rcache_release(registration);
    }
}

static void
kernel_is_trusted_only_if_no_guard_can_take_pages_in_silence(__attribute__((unused)) void **state)
{
    buffer[0] = 1;
    assert_true(is_kept_from_now(buffer, SIZE));
    if (syscall(SYS_madvise, buffer, PART, GUARD_INSTALL) == 0)
        CALL(madvise, buffer, PART, GUARD_REMOVE);

    bool stale = buffer[0] == 0 && hits(buffer, SIZE);
    assert_int_equal(weft_monitor_is_reliable(), !stale);
}

#define WATCHING(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int test_monitor(void)
{
    const struct CMUnitTest tests[] = {
        WATCHING(memory_is_registered_anew_however_it_lost_its_pages),
        WATCHING(kernel_is_trusted_only_if_no_guard_can_take_pages_in_silence),
        WATCHING(heap_is_watched_as_it_grows_and_shrinks),
        WATCHING(buffer_with_any_part_in_a_file_or_shared_is_never_kept),
        WATCHING(address_of_shared_memory_is_soon_kept_again_when_that_has_gone),
        WATCHING(sending_neither_dirties_a_shared_file_nor_copies_a_private_one),
        WATCHING(mapping_that_is_registered_in_part_can_still_be_moved_whole),
        WATCHING(kernel_can_store_into_watched_pages_that_are_absent),
        WATCHING(memory_of_the_programs_own_userfaultfd_is_not_kept_and_stays_its_own),
        WATCHING(without_a_userfaultfd_nothing_is_kept),
        WATCHING(neither_parent_nor_child_waits_for_a_reader_that_it_lacks),
        WATCHING(look_up_that_overtakes_the_news_of_another_threads_unmap_is_not_stale),
    };
    return cmocka_run_group_tests_name("monitor", tests, NULL, NULL);
}
