/* test_tcp_faults.c: outages, MTU black holes, and networks that let only one end call. */
#include "tests/unit/backends/tcp_bench.h"

#define LONG_ENOUGH 8000

/* The packets that a broken connection lost may still arrive in part, so the tests here keep no
 * ledger. Each device has a count of the packets that it has received. */
static size_t received[HOSTS];
static unsigned narrowed_to;

static weft_device *device_at(int host)
{
    return host == HERE ? bench.tx : bench.rx;
}

static void count_packet(void *count, __attribute__((unused)) const weft_address *from,
                         __attribute__((unused)) const uint8_t *packet,
                         __attribute__((unused)) size_t length)
{
    ++*(size_t *)count;
}

static void poll_host(int host)
{
    bench.backend->receive(device_at(host), count_packet, &received[host]);
    bench.backend->maintain(device_at(host));
}

#define poll_until(condition)                                                                      \
    for (weft_time poll_deadline = unit_deadline(); !(condition);                                  \
         poll_host(HERE), poll_host(THERE), unit_sleep(WEFT_MS / 2))                               \
    patience(poll_deadline)

static void poll_for(weft_time span)
{
    weft_time end = weft_clock_now() + span;
    poll_until(weft_clock_now() >= end);
}

static size_t offer(int from, size_t length)
{
    weft_packet packet = bench_packet(20, length - 20);
    return bench.backend->send(device_at(from), &device_at(!from)->address, &packet, 1);
}

/* Sends a packet again whenever a connection breaks, as the engine would, until one arrives. */
static void pass(int from, size_t length)
{
    for (size_t before = received[!from]; received[!from] == before;) {
        size_t breaks = bench.breaks;
        poll_until(offer(from, length) == 1);
        poll_until(received[!from] > before || bench.breaks > breaks);
    }
}

static void on_narrowed(__attribute__((unused)) void *context,
                        __attribute__((unused)) weft_device *device,
                        __attribute__((unused)) const weft_address *address, unsigned mtu)
{
    narrowed_to = mtu;
}

static void open_apart(void)
{
    narrowed_to = 0;
    bench.config.hooks.narrowed = on_narrowed;
    bench.tx = bench_open(HERE);
    bench.rx = bench_open(THERE);
}

static void open_and_meet(void)
{
    open_apart();
    pass(HERE, 100);
    pass(THERE, 100);
}

static weft_tcp_connection *connection_at(int host)
{
    return weft_tcp_find((weft_tcp_device *)device_at(host), &device_at(!host)->address);
}

static bool is_connected(int host)
{
    return connection_at(host) && connection_at(host)->greeted;
}

/* The kernel then waits longer than any test before it tries again, as after a long outage. */
static void put_off_resends(int host)
{
    network_run(host, "ip route add 10.0.0.%d dev r0 rto_min 100s", host == HERE ? 2 : 1);
}

TEST(connection_in_back_off_is_replaced_once_a_new_one_can_be_made)
{
    put_off_resends(HERE);
    open_and_meet();
    network_drop(THERE, "meta l4proto tcp");
    assert_int_equal(offer(HERE, 100), 1);
    poll_for(WEFT_S);
    assert_int_equal(bench.breaks, 0);
    network_repair(THERE);
    poll_until(bench.breaks > 0 && is_connected(HERE));
    pass(HERE, 100);
    pass(THERE, 100);
    assert_int_equal(bench.counters.mtu_drops + bench.counters.rejected, 0);
}

TEST(call_that_gets_no_answer_is_made_again_with_nothing_lost)
{
    open_apart();
    /* No SYN of the first socket ever passes. */
    network_run(HERE, "echo 40000 40000 >/proc/sys/net/ipv4/ip_local_port_range");
    network_drop(THERE, "tcp sport 40000");
    assert_int_equal(offer(HERE, 100), 1);
    network_run(HERE, "echo 41000 42000 >/proc/sys/net/ipv4/ip_local_port_range");
    size_t before = received[THERE];
    poll_until(received[THERE] > before);
    network_repair(THERE);
    assert_int_equal(bench.breaks, 0);
}

TEST(peer_that_only_stops_reading_keeps_its_connection)
{
    open_and_meet();
    size_t sent = received[THERE];
    for (weft_time end = weft_clock_now() + 2 * WEFT_S; weft_clock_now() < end;
         unit_sleep(WEFT_MS)) {
        while (offer(HERE, LONG_ENOUGH) == 1)
            sent++;
        poll_host(HERE);
    }
    assert_true(weft_tcp_health_of(connection_at(HERE)->fd).holding);
    poll_until(received[THERE] == sent);
    assert_int_equal(bench.breaks, 0);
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
    open_and_meet();
    network_drop(THERE, "numgen inc mod 20 == 0");
    for (int i = 0; i < 40; i++)
        pass(HERE, LONG_ENOUGH);
    network_repair(THERE);
    assert_int_equal(bench.breaks + bench.counters.mtu_drops, 0);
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
        drop_above(THERE, holes[i][0]);
        open_apart();
        pass(HERE, LONG_ENOUGH);
        assert_int_equal(narrowed_to, holes[i][1]);
        assert_int_equal(bench.counters.mtu_drops, i + 1);
        network_repair(THERE);
        bench_close_all();
    }
    assert_int_equal(bench.counters.rejected, 0);
}

TEST(black_hole_in_mid_run_is_survived_both_ways_and_its_end_noticed)
{
    send_real_segments();
    open_and_meet();
    drop_above(HERE, 1300);
    pass(THERE, LONG_ENOUGH);
    assert_int_equal(narrowed_to, 1280);
    assert_true(weft_tcp_health_of(connection_at(HERE)->fd).mss < 1280);
    network_repair(HERE);

    size_t breaks = bench.breaks;
    poll_until((pass(HERE, LONG_ENOUGH), is_connected(HERE) && connection_at(HERE)->mtu == 0));
    assert_true(weft_tcp_health_of(connection_at(HERE)->fd).mss > 1400);
    assert_int_equal(bench.breaks, breaks);
}

TEST(connection_given_up_in_a_black_hole_has_its_successor_find_the_mtu)
{
    send_real_segments();
    open_and_meet();
    drop_above(THERE, 1300);
    assert_int_equal(offer(HERE, LONG_ENOUGH), 1);
    bench.backend->disconnect(bench.tx, &bench.rx->address);
    pass(HERE, 100);
    poll_until(narrowed_to == 1280);
    network_repair(THERE);
}

static void refuse_calls_to_here(void)
{
    network_drop(HERE, "tcp flags == syn");
}

TEST(source_nat_changes_nothing)
{
    network_run(HERE, "ip address add 10.0.0.77/24 dev r0 && nft 'add table ip nat; "
                      "add chain ip nat out { type nat hook postrouting priority 100; }; "
                      "add rule ip nat out meta l4proto tcp snat to 10.0.0.77 random'");
    open_and_meet();
    network_run(THERE, "ss -Htn dst 10.0.0.77 | grep -q .");
    assert_int_equal(bench.counters.connections, 2);
}

TEST(caller_calls_again_after_a_reset_so_that_the_peer_can_send)
{
    refuse_calls_to_here();
    open_and_meet();
    for (int host = 0; host < HOSTS; host++) {
        size_t breaks = bench.breaks;
        tcp_reset(device_at(host), device_at(!host));
        poll_until(bench.breaks >= breaks + 2 && is_connected(THERE));
        pass(THERE, 100);
    }
}

TEST(idle_connection_is_kept_if_only_one_end_can_call)
{
    bench.config.idle_timeout = 4 * WEFT_S;
    refuse_calls_to_here();
    open_and_meet();
    connection_at(THERE)->used_at -= 3 * WEFT_S;
    poll_until(connection_at(HERE)->kept);
    for (int host = 0; host < HOSTS; host++)
        connection_at(host)->used_at -= 5 * WEFT_S;
    poll_for(200 * WEFT_MS);
    pass(THERE, 100);
    assert_int_equal(bench.counters.connections, 2);

    /* Its end is noticed even if the reset is lost. */
    network_drop(HERE, "tcp flags rst");
    bench.backend->disconnect(bench.rx, &bench.tx->address);
    poll_for(10 * WEFT_MS);
    network_repair(HERE);
    poll_until(is_connected(THERE));
    assert_true(connection_at(HERE)->kept);
}

TEST(idle_connection_is_closed_if_both_ends_can_call)
{
    bench.config.idle_timeout = 400 * WEFT_MS;
    open_and_meet();
    poll_until(tcp_count(bench.tx) + tcp_count(bench.rx) == 0);
    assert_int_equal(bench.breaks + bench.counters.rejected + bench.counters.resets, 0);
}

TEST(end_that_cannot_call_has_the_other_find_a_black_hole)
{
    send_real_segments();
    refuse_calls_to_here();
    open_and_meet();
    drop_above(HERE, 1300);
    drop_above(THERE, 1300);
    assert_int_equal(offer(THERE, LONG_ENOUGH), 1);
    /* The engine of a rank that waits for data pings. */
    poll_until((offer(HERE, 30), narrowed_to == 1280));
    poll_until(is_connected(THERE) && connection_at(THERE)->mtu == 1280);
    pass(THERE, LONG_ENOUGH);
    network_repair(HERE);
}

static void disconnect_at_once(void *count, const weft_address *from, const uint8_t *packet,
                               size_t length)
{
    count_packet(count, from, packet, length);
    bench.backend->disconnect(bench.rx, from);
}

TEST(disconnecting_from_the_sink_drops_the_rest_and_calls_no_hook)
{
    weft_packet packets[5];
    size_t count = 0;

    open_and_meet();
    bench_fill(packets, WEFT_COUNT_OF(packets), 100);
    assert_int_equal(bench.backend->send(bench.tx, &bench.rx->address, packets, 5), 5);
    for (weft_time deadline = unit_deadline(); count == 0;) {
        patience(deadline);
        bench.backend->receive(bench.rx, disconnect_at_once, &count);
    }
    poll_host(THERE);
    assert_int_equal(count, 1);
    assert_int_equal(tcp_count(bench.rx) + bench.breaks, 0);
    poll_until(bench.breaks == 1);
    assert_memory_equal(&bench.broken, &bench.rx->address, sizeof bench.broken);
    pass(THERE, 100);
}

int test_tcp_faults(void)
{
    const struct CMUnitTest tests[] = {
        TCP_TEST(connection_in_back_off_is_replaced_once_a_new_one_can_be_made),
        TCP_TEST(call_that_gets_no_answer_is_made_again_with_nothing_lost),
        TCP_TEST(peer_that_only_stops_reading_keeps_its_connection),
        TCP_TEST(packet_loss_is_left_to_the_kernel),
        TCP_TEST(black_hole_at_the_start_lowers_the_mtu_to_the_highest_that_passes),
        TCP_TEST(black_hole_in_mid_run_is_survived_both_ways_and_its_end_noticed),
        TCP_TEST(connection_given_up_in_a_black_hole_has_its_successor_find_the_mtu),
        TCP_TEST(source_nat_changes_nothing),
        TCP_TEST(caller_calls_again_after_a_reset_so_that_the_peer_can_send),
        TCP_TEST(idle_connection_is_kept_if_only_one_end_can_call),
        TCP_TEST(idle_connection_is_closed_if_both_ends_can_call),
        TCP_TEST(end_that_cannot_call_has_the_other_find_a_black_hole),
        TCP_TEST(disconnecting_from_the_sink_drops_the_rest_and_calls_no_hook),
    };
    return cmocka_run_group_tests_name("tcp_faults", tests, NULL, NULL);
}
