/* The tests hold the node's lock, so its helper thread takes no packet. */
#include <sys/eventfd.h>
#include <unistd.h>

#include "tests/unit/node/ranks.h"

#define MESSAGES 400

static operation operations[MESSAGES];

static bool watches_all(const weft_poller *poller)
{
    return poller->readiness.watched == poller->sockets;
}

/* Returns with the lock. */
static void fall_silent(weft_node *node)
{
    weft_node_enter(node);
    for (weft_time deadline = unit_deadline(); !watches_all(&node->poller);) {
        patience(deadline);
        node->poller.now = weft_clock_now();
        weft_poller_receive(node, true);
    }
}

static unsigned reads;

static size_t count_read(__attribute__((unused)) weft_device *device,
                         __attribute__((unused)) weft_sink *sink,
                         __attribute__((unused)) void *context)
{
    reads++;
    return 0;
}

TEST(silent_sockets_are_neither_read_nor_polled)
{
    static const weft_backend counter = {.receive = count_read};
    const weft_backend *backends[WEFT_DEVICES_MAX] = {0};

    ranks_meet();
    rank_close(&alice);
    fall_silent(bob.node);

    const weft_poller *poller = &bob.node->poller;
    weft_device **devices = bob.node->devices.items;
    for (size_t i = 0; i < bob.node->devices.count; i++) {
        backends[i] = devices[i]->backend;
        devices[i]->backend = backends[i]->free_poll ? backends[i] : &counter;
    }
    for (int i = 0; i < 1000; i++)
        weft_poller_receive(bob.node, false);
    for (size_t i = 0; i < bob.node->devices.count; i++)
        devices[i]->backend = backends[i];
    pthread_mutex_unlock(&bob.node->lock);
    assert_true(poller->sockets != 0);
    assert_int_equal(reads, 0);
    assert_int_equal(poller->readiness.polled_at, 0);
}

/* Its clock stands still, so no interval can have passed. */
TEST(message_on_a_silent_socket_is_found_with_no_time_passing)
{
    ranks_meet();
    fall_silent(bob.node);
    rank_send(&alice, operations, 0, 8 * WEFT_KIB, false);
    for (weft_time deadline = unit_deadline();
         !weft_engine_peek_message(bob.node->engine) && unit_in_time(deadline);)
        weft_poller_receive(bob.node, false);
    bool found = weft_engine_peek_message(bob.node->engine);
    pthread_mutex_unlock(&bob.node->lock);
    assert_true(found);
    ranks_poll_until(NULL, &bob.received, 1);
}

/* One round of upcalls delivers a third of them. A call is cut short if the test loses its core. */
TEST(poll_after_an_absence_delivers_all_that_has_come)
{
    ranks_meet();
    for (unsigned i = 0; i < MESSAGES; i++)
        rank_send(&alice, &operations[i], 0, 8, false);
    ranks_poll_until(&alice, &operations[MESSAGES - 1].completions, 1);
    rank_await_acknowledgement(&alice);
    unit_sleep(10 * WEFT_MS);
    weft_time start = weft_clock_now();
    weft_node_progress(bob.node);
    assert_true(bob.received == MESSAGES || weft_clock_now() > start + 10 * WEFT_MS);
    ranks_poll_until(NULL, &bob.received, MESSAGES);
}

static void await_watched(weft_readiness *readiness, uint64_t watched)
{
    for (weft_time deadline = unit_deadline(); readiness->watched != watched;) {
        patience(deadline);
        weft_readiness_collect(readiness, weft_clock_now());
    }
}

/* More often than the kernel's ring has room for. */
static void take_turns(weft_readiness *readiness, const int *fds, const unsigned *places)
{
    eventfd_t value;

    for (unsigned turn = 0; turn < 5000; turn++) {
        unsigned ready = turn % 2;
        require(eventfd_write(fds[ready], 1) == 0);
        await_watched(readiness, UINT64_C(1) << places[!ready]);
        require(eventfd_read(fds[ready], &value) == 0);
        weft_readiness_watch(readiness, places[ready], fds[ready]);
    }
}

static void report_each_descriptor(weft_readiness *readiness)
{
    int fds[] = {eventfd(0, EFD_CLOEXEC), eventfd(0, EFD_CLOEXEC)};
    unsigned places[] = {0, WEFT_READINESS_MAX - 1};

    for (int i = 0; i < 2; i++)
        weft_readiness_watch(readiness, places[i], fds[i]);
    take_turns(readiness, fds, places);
    /* As when the kernel refuses a watch: those under way go on in the other manner. */
    weft_readiness_close(readiness);
    take_turns(readiness, fds, places);
    close(fds[0]);
    close(fds[1]);
}

TEST(readiness_is_reported_with_or_without_the_kernels_ring)
{
    weft_readiness readiness;

    weft_readiness_open(&readiness, 2);
    assert_true(readiness.context != 0);
    report_each_descriptor(&readiness);
}

TEST(cancelled_watch_ends)
{
    weft_readiness readiness;
    int fd = eventfd(0, EFD_CLOEXEC);

    weft_readiness_open(&readiness, 1);
    weft_readiness_watch(&readiness, 3, fd);
    weft_readiness_cancel(&readiness);
    await_watched(&readiness, 0);
    weft_readiness_close(&readiness);
    close(fd);
}

int test_poller(void)
{
    const struct CMUnitTest tests[] = {
        RANKS_TEST(silent_sockets_are_neither_read_nor_polled, "eth,udp"),
        RANKS_TEST(message_on_a_silent_socket_is_found_with_no_time_passing, "auto"),
        RANKS_TEST(message_on_a_silent_socket_is_found_with_no_time_passing, "tcp"),
        RANKS_TEST(poll_after_an_absence_delivers_all_that_has_come, "udp"),
        cmocka_unit_test(readiness_is_reported_with_or_without_the_kernels_ring),
        cmocka_unit_test(cancelled_watch_ends),
    };
    return cmocka_run_group_tests_name("poller", tests, NULL, NULL);
}
