/* test_tcp_paths.c: when whole nodes connect by TCP, and what a broken connection does to them. */
#include "common/backends/tcp/internal.h"
#include "common/backends/tcp/tcp.h"
#include "tests/unit/node/ranks.h"

static operation operations[200];
static uint8_t memory[UNIT_NOISE_SIZE];

static void start_get(size_t length)
{
    weft_key key = weft_node_expose(alice.node, (void *)unit_noise(), length, WEFT_ACCESS_READ);

    memset(memory, 0, length);
    weft_node_get(bob.node, bob.peer,
                  rank_transfer(operations, (weft_span){memory, length, key, 0}));
}

static void finish_get(size_t length)
{
    ranks_poll_until(NULL, &operations->completions, 1);
    assert_int_equal(operations->request.status, WEFT_OK);
    require(memcmp(memory, unit_noise(), length) == 0);
}

static void get(size_t length)
{
    start_get(length);
    finish_get(length);
}

/* Has the kernel reset the rank's connections. */
static void reset_connections(rank *self)
{
    struct sockaddr nowhere = {.sa_family = AF_UNSPEC};

    pthread_mutex_lock(&self->node->lock);
    for (size_t i = 0; i < self->node->devices.count; i++) {
        weft_tcp_device *tcp = (weft_tcp_device *)self->node->devices.items[i];
        if (self->node->devices.items[i]->backend != &weft_backend_tcp)
            continue;
        WEFT_LIST_EACH (at, &tcp->connections)
            self->wrong += connect(weft_tcp_connection_of(at)->fd, &nowhere, sizeof nowhere) != 0;
    }
    pthread_mutex_unlock(&self->node->lock);
}

TEST(large_transfers_come_to_take_tcp_and_are_read_into_place)
{
    ranks_meet();
    for (int i = 0; rank_counters(&bob).placed_bytes == 0; i++) {
        require(i < 1000);
        get(WEFT_MIB);
    }
    assert_true(rank_counters(&alice).pinned_bytes > 0);
}

TEST(pin_threshold_divides_copied_transfers_from_pinned_ones)
{
    ranks_options.backends = "tcp";
    ranks_options.pin_threshold.value = WEFT_MIB;
    ranks_meet();
    get(WEFT_MIB - 1);
    assert_int_equal(rank_counters(&alice).pinned_bytes, 0);
    get(WEFT_MIB);
    assert_true(rank_counters(&alice).pinned_bytes > 0);
}

TEST(resets_in_set_up_and_in_mid_transfer_lose_and_repeat_nothing)
{
    unsigned sent = 1;

    ranks_options.backends = "tcp";
    ranks_open();
    start_get(sizeof memory);
    for (int round = 0; round < 12; round++) {
        uint64_t before = rank_counters(&bob).packets_received;
        reset_connections(round % 2 ? &alice : &bob);
        for (int i = 0; i < 10; i++)
            rank_send(&alice, &operations[sent++], 0, 3000 * (size_t)i, false);
        for (weft_time deadline = unit_deadline();
             rank_counters(&bob).packets_received < before + 3;) {
            patience(deadline);
            weft_node_progress(alice.node);
            weft_node_progress(bob.node);
        }
    }
    finish_get(sizeof memory);
    ranks_poll_until(NULL, &bob.received, sent - 1);
    assert_true(rank_counters(&alice).resets > 0 && rank_counters(&alice).resends > 0);
}

TEST(greeting_all_opens_the_connection_that_a_large_transfer_would)
{
    ranks_open();
    weft_node_greet_all(alice.node);
    assert_true(rank_counters(&alice).connections > 0);
}

/* A program that has freed the request may unmap its buffer as soon as it hears of the arrival. */
TEST(long_message_that_has_arrived_is_complete_before_its_sender_polls)
{
    ranks_meet();
    ranks_pass(&alice, &bob, 40 * WEFT_KIB);
    rank_await_acknowledgement(&alice);
    unsigned before = bob.received;
    rank_send(&alice, operations, 0, 40 * WEFT_KIB, false);
    ranks_poll_until(&bob, &bob.received, before + 1);
    assert_int_equal(operations->completions, 1);
}

int test_tcp_paths(void)
{
    const struct CMUnitTest tests[] = {
        RANKS_TEST(large_transfers_come_to_take_tcp_and_are_read_into_place, "auto"),
        RANKS_TEST(pin_threshold_divides_copied_transfers_from_pinned_ones, "auto"),
        RANKS_TEST(resets_in_set_up_and_in_mid_transfer_lose_and_repeat_nothing, "auto"),
        RANKS_TEST(greeting_all_opens_the_connection_that_a_large_transfer_would, "auto"),
        RANKS_TEST(long_message_that_has_arrived_is_complete_before_its_sender_polls, "tcp"),
    };
    return cmocka_run_group_tests_name("tcp_paths", tests, NULL, NULL);
}
