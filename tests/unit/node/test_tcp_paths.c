/* test_tcp_paths.c: when whole nodes connect by TCP, and what a broken connection does to them. */
#include "common/backends/backend.h"
#include "common/backends/tcp/internal.h"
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
    assert_int_equal(rank_counters(&alice).pinned_bytes, 0);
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
    ranks_options.pin_threshold.value = 128 * WEFT_KIB;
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

#define LONG_ENOUGH 20000

/* Of the rank's only connection, or 0 if it has none. */
static uint32_t mss_of(rank *self)
{
    pthread_mutex_lock(&self->node->lock);
    const weft_path *path = self->peer->paths;
    const weft_tcp_connection *connection = weft_tcp_find(
        (weft_tcp_device *)self->node->devices.items[path->device_id], &path->address);
    uint32_t mss = connection && connection->greeted ? weft_tcp_health_of(connection->fd).mss : 0;
    pthread_mutex_unlock(&self->node->lock);
    return mss;
}

static unsigned mtu_of(rank *self)
{
    pthread_mutex_lock(&self->node->lock);
    unsigned mtu = self->peer->paths->connection_mtu;
    pthread_mutex_unlock(&self->node->lock);
    return mtu;
}

TEST(connection_in_back_off_is_replaced_once_a_new_one_can_be_made)
{
    /* The kernel waits longer than any test before it tries again, as after a long outage. */
    network_run(HERE, "ip route add 10.0.0.2 dev r0 rto_min 100s");
    ranks_meet();
    network_drop(THERE, "meta l4proto tcp");
    /* More than its window, so that no later ping can leave and show the loss. */
    rank_send(&alice, operations, 0, 3 * LONG_ENOUGH, false);
    unit_sleep(WEFT_S);
    assert_int_equal(rank_counters(&alice).resets, 0);
    network_repair(THERE);
    ranks_poll_until(NULL, &bob.received, 1);
    ranks_pass(&bob, &alice, 100);
    assert_true(rank_counters(&alice).resets > 0);
    assert_int_equal(rank_counters(&alice).mtu_drops + rank_counters(&bob).rejected, 0);
}

static void send_real_segments(void)
{
    for (int host = 0; host < HOSTS; host++)
        network_run(host, "ethtool -K r0 tso off gso off >/dev/null && "
                          "ip link set r0 gso_max_segs 1");
}

TEST(packet_loss_is_left_to_the_kernel)
{
    send_real_segments();
    ranks_meet();
    network_drop(THERE, "numgen inc mod 20 == 0");
    for (int i = 0; i < 40; i++)
        ranks_pass(&alice, &bob, 8000);
    network_repair(THERE);
    assert_int_equal(rank_counters(&alice).resets + rank_counters(&alice).mtu_drops, 0);
}

static void drop_above(int host, unsigned mtu)
{
    weft_text rule = {0};

    weft_text_add(&rule, "meta length gt %u", mtu);
    network_drop(host, rule.string);
}

TEST(black_hole_at_the_start_lowers_the_mtu_to_the_highest_that_passes)
{
    static const unsigned holes[][2] = {{1500, 1500}, {1300, 1280}, {600, 576}};

    send_real_segments();
    network_set_mtu(9000);
    for (size_t i = 0; i < WEFT_COUNT_OF(holes); i++) {
        weft_text told = {0};
        weft_text_add(&told, "longer than %u bytes do not reach node1 over r0 (tcp)", holes[i][1]);
        drop_above(THERE, holes[i][0]);
        process_begin_capture();
        ranks_open();
        ranks_pass(&alice, &bob, LONG_ENOUGH);
        assert_contains(process_end_capture(), told.string);
        assert_int_equal(rank_counters(&alice).mtu_drops, 1);
        assert_int_equal(rank_counters(&bob).rejected, 0);
        network_repair(THERE);
        rank_close(&alice);
        rank_close(&bob);
    }
}

TEST(black_hole_in_mid_run_is_survived_both_ways_and_its_end_noticed)
{
    send_real_segments();
    ranks_meet();
    process_begin_capture();
    drop_above(HERE, 1300);
    ranks_pass(&bob, &alice, LONG_ENOUGH);
    assert_int_equal(mtu_of(&bob), 1280);
    assert_in_range(mss_of(&alice), 1, 1280);
    network_repair(HERE);

    uint64_t resets = rank_counters(&alice).resets + rank_counters(&bob).resets;
    for (weft_time deadline = unit_deadline(); mss_of(&alice) <= 1400; unit_sleep(WEFT_MS)) {
        patience(deadline);
        ranks_pass(&alice, &bob, LONG_ENOUGH);
    }
    assert_int_equal(rank_counters(&alice).resets + rank_counters(&bob).resets, resets);
}

TEST(end_that_cannot_call_has_the_other_find_a_black_hole)
{
    send_real_segments();
    network_drop(HERE, "tcp flags == syn");
    ranks_meet();
    process_begin_capture();
    drop_above(HERE, 1300);
    drop_above(THERE, 1300);
    /* A rank that waits for data pings, and so is heard. */
    weft_key key = weft_node_expose(bob.node, (void *)unit_noise(), LONG_ENOUGH, WEFT_ACCESS_READ);
    weft_node_get(alice.node, alice.peer,
                  rank_transfer(operations, (weft_span){memory, LONG_ENOUGH, key, 0}));
    finish_get(LONG_ENOUGH);
    assert_int_equal(mtu_of(&alice), 1280);
    assert_in_range(mss_of(&bob), 1, 1280);
    network_repair(HERE);
}

int test_tcp_paths(void)
{
    const struct CMUnitTest tests[] = {
        RANKS_TEST(large_transfers_come_to_take_tcp_and_are_read_into_place, "auto"),
        RANKS_TEST(pin_threshold_divides_copied_transfers_from_pinned_ones, "auto"),
        RANKS_TEST(resets_in_set_up_and_in_mid_transfer_lose_and_repeat_nothing, "auto"),
        RANKS_TEST(greeting_all_opens_the_connection_that_a_large_transfer_would, "auto"),
        RANKS_TEST(long_message_that_has_arrived_is_complete_before_its_sender_polls, "tcp"),
        RANKS_TEST(connection_in_back_off_is_replaced_once_a_new_one_can_be_made, "tcp"),
        RANKS_TEST(packet_loss_is_left_to_the_kernel, "tcp"),
        RANKS_TEST(black_hole_at_the_start_lowers_the_mtu_to_the_highest_that_passes, "tcp"),
        RANKS_TEST(black_hole_in_mid_run_is_survived_both_ways_and_its_end_noticed, "tcp"),
        RANKS_TEST(end_that_cannot_call_has_the_other_find_a_black_hole, "tcp"),
    };
    return cmocka_run_group_tests_name("tcp_paths", tests, NULL, NULL);
}
