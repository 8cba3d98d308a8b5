/* test_tcp_faults.c: what the backend does and reports in outages, in MTU black holes, and where
 * only one end can call. What the engine makes of that is in node/test_tcp_paths.c. */
#include "tests/unit/backends/tcp_bench.h"

#define LONG_ENOUGH 8000

/* The packets that a broken connection lost may still arrive in part, so the tests here keep no
 * ledger. Each device has a count of the packets that it has received. */
static size_t received[HOSTS];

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

static void open_and_meet(void)
{
    bench_open_apart();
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

/* Returns the result of a probe from HERE. */
static weft_event probe(unsigned mtu)
{
    memset(bench.events, 0, sizeof bench.events);
    require(bench.backend->probe(bench.tx, &bench.rx->address, mtu));
    for (weft_time deadline = unit_deadline();; poll_for(WEFT_MS)) {
        patience(deadline);
        for (int kind = WEFT_EVENT_PROBE_ACKED; kind <= WEFT_EVENT_PROBE_FAILED; kind++)
            if (bench.events[kind])
                return bench.latest[kind];
    }
}

TEST(outage_is_reported_as_a_stall_and_the_connection_is_left_alone)
{
    open_and_meet();
    network_drop(THERE, "meta l4proto tcp");
    size_t before = received[THERE];
    assert_int_equal(offer(HERE, 100), 1);
    poll_until(bench.latest[WEFT_EVENT_STALLED].stalled_for > 800 * WEFT_MS);

    weft_event result = probe(0);
    assert_int_equal(result.kind, WEFT_EVENT_PROBE_FAILED);
    assert_true(result.stalled_for > 800 * WEFT_MS && !result.caller_heard);
    network_repair(THERE);
    poll_until(received[THERE] > before && !weft_tcp_health_of(connection_at(HERE)->fd).holding);
    assert_int_equal(probe(0).stalled_for, 0);
    assert_int_equal(bench.breaks + bench.counters.rejected, 0);
}

TEST(call_that_gets_no_answer_is_made_again_with_nothing_lost)
{
    bench_open_apart();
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
    assert_true(bench.latest[WEFT_EVENT_STALLED].stalled_for < 250 * WEFT_MS);
    poll_until(received[THERE] == sent);
    assert_int_equal(bench.breaks, 0);
}

static void send_real_segments(void)
{
    for (int host = 0; host < HOSTS; host++)
        network_run(host, "ethtool -K r0 tso off gso off >/dev/null && "
                          "ip link set r0 gso_max_segs 1");
}

TEST(probe_shows_which_frames_pass)
{
    send_real_segments();
    open_and_meet();
    network_drop(THERE, "meta length gt 1300");

    weft_event result = probe(0);
    assert_int_equal(result.kind, WEFT_EVENT_PROBE_LOST);
    assert_in_range(result.mtu, 1401, 1500);
    assert_int_equal(probe(1400).kind, WEFT_EVENT_PROBE_LOST);
    assert_int_equal(probe(1280).kind, WEFT_EVENT_PROBE_ACKED);
    network_repair(THERE);
    assert_int_equal(bench.breaks + bench.counters.rejected, 0);
    assert_int_equal(bench.counters.connections, 2);
}

TEST(reconnecting_takes_the_new_mtu_and_loses_nothing_unless_it_resets)
{
    open_and_meet();
    size_t before = received[THERE];
    assert_int_equal(offer(HERE, LONG_ENOUGH), 1);
    bench.mtu = 1280;
    bench.backend->reconnect(bench.tx, &bench.rx->address, false);
    poll_until(received[THERE] > before && is_connected(HERE) && is_connected(THERE));
    for (int host = 0; host < HOSTS; host++)
        assert_true(weft_tcp_health_of(connection_at(host)->fd).mss < 1280);
    assert_int_equal(bench.breaks, 0);

    bench.mtu = 0;
    bench.backend->reconnect(bench.tx, &bench.rx->address, true);
    poll_until(bench.breaks == 2 && is_connected(HERE));
    assert_true(weft_tcp_health_of(connection_at(HERE)->fd).mss > 1400);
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
        TCP_TEST(outage_is_reported_as_a_stall_and_the_connection_is_left_alone),
        TCP_TEST(call_that_gets_no_answer_is_made_again_with_nothing_lost),
        TCP_TEST(peer_that_only_stops_reading_keeps_its_connection),
        TCP_TEST(probe_shows_which_frames_pass),
        TCP_TEST(reconnecting_takes_the_new_mtu_and_loses_nothing_unless_it_resets),
        TCP_TEST(source_nat_changes_nothing),
        TCP_TEST(caller_calls_again_after_a_reset_so_that_the_peer_can_send),
        TCP_TEST(idle_connection_is_kept_if_only_one_end_can_call),
        TCP_TEST(idle_connection_is_closed_if_both_ends_can_call),
        TCP_TEST(disconnecting_from_the_sink_drops_the_rest_and_calls_no_hook),
    };
    return cmocka_run_group_tests_name("tcp_faults", tests, NULL, NULL);
}
