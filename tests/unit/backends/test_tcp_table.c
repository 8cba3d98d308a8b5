/* test_tcp_table.c: when connections begin and end, and who gets one. */
#include <errno.h>
#include <unistd.h>

#include "tests/unit/backends/tcp_bench.h"

#define CROWD 8

static size_t offer_one(weft_device *from, const weft_device *to)
{
    weft_packet packet = bench_packet(20, 80);
    return bench_offer(from, to, &packet, 1);
}

static void pass_one(weft_device *from, const weft_device *to)
{
    bench_poll_until(offer_one(from, to) == 1);
    bench_collect();
}

static bool reach(const weft_device *to)
{
    return bench.backend->reach(bench.tx, &to->address);
}

TEST(first_packet_opens_the_one_connection_that_serves_both_ways)
{
    bench_open_apart();
    bench_poll();
    assert_int_equal(bench.counters.connections, 0);
    assert_int_equal(offer_one(bench.tx, bench.rx), 1);
    bench_collect();
    pass_one(bench.rx, bench.tx);
    assert_int_equal(bench.counters.connections, 2);
}

TEST(send_does_not_wait_for_a_connection_that_is_slow_to_open)
{
    bench_open_apart();
    network_run(HERE, "tc qdisc add dev r0 root pfifo limit 0");
    assert_int_equal(offer_one(bench.tx, bench.rx), 1);
    assert_int_equal(offer_one(bench.tx, bench.rx), 0);
    assert_false(reach(bench.rx));
    network_run(HERE, "tc qdisc delete dev r0 root");
    bench_collect();
    assert_int_equal(bench.counters.connections, 2);
}

/* The dice say which end polls or sends next, so the calls cross at every stage. */
TEST(simultaneous_connects_end_as_one_connection_with_nothing_lost)
{
    const uint8_t *dice = unit_noise();

    for (int round = 0; round < 60; round++) {
        bench_open_apart();
        weft_device *ends[] = {bench.tx, bench.rx};
        assert_int_equal(offer_one(ends[0], ends[1]) + offer_one(ends[1], ends[0]), 2);
        assert_int_equal(tcp_count(ends[0]) + tcp_count(ends[1]), 2);
        for (int step = 0; step < 30; step++, dice++) {
            if (*dice & 2)
                offer_one(ends[*dice & 1], ends[~*dice & 1]);
            else
                bench_receive(ends[*dice & 1]);
        }
        bench_collect();
        bench_poll_until(tcp_count(ends[0]) == 1 && tcp_count(ends[1]) == 1);
        pass_one(ends[0], ends[1]);
        pass_one(ends[1], ends[0]);
        assert_int_equal(bench.counters.connections, 4 * (round + 1));
        bench_close_all();
    }
    assert_int_equal(bench.breaks, 0);
}

/* Passes some packets each way between tx and each of a crowd, while tx holds few connections. */
static void serve_crowd(weft_device *const *crowd, unsigned most)
{
    size_t left[CROWD][2];
    size_t total = CROWD * 2 * 5;

    for (size_t i = 0; i < CROWD; i++)
        left[i][0] = left[i][1] = 5;
    for (weft_time deadline = unit_deadline(); total > 0 || bench_missing() > 0; bench_poll()) {
        patience(deadline);
        for (size_t i = 0; i < 2 * CROWD; i++) {
            weft_device *ends[] = {bench.tx, crowd[i / 2]};
            size_t *count = &left[i / 2][i % 2];
            size_t taken = *count > 0 ? offer_one(ends[i % 2], ends[1 - i % 2]) : 0;
            *count -= taken;
            total -= taken;
            assert_in_range(tcp_count(bench.tx), 0, most);
        }
    }
    assert_int_equal(bench.breaks, 0);
}

static void open_crowd(weft_device **crowd)
{
    bench.tx = bench_open(HERE);
    for (size_t i = 0; i < CROWD; i++)
        crowd[i] = bench_open(THERE);
}

TEST(more_peers_than_connections_are_all_served)
{
    weft_device *crowd[CROWD];

    for (unsigned most = 2; most <= 4; most += 2) {
        bench.config.max_connections = most;
        open_crowd(crowd);
        size_t before = process_holds().descriptors;
        serve_crowd(crowd, most);
        size_t theirs = 0;
        for (size_t i = 0; i < CROWD; i++)
            theirs += tcp_count(crowd[i]);
        /* The last of ours may just have given way. */
        assert_int_equal(process_holds().descriptors - before - theirs, tcp_count(bench.tx));
        assert_in_range(tcp_count(bench.tx), 0, most);
        bench_close_all();
    }
}

TEST(busy_connection_gives_way_after_its_turn)
{
    bench.config.max_connections = 2;
    bench_open_pair();
    weft_device *other = bench_open(THERE);
    bench_poll_until((offer_one(bench.tx, bench.rx), offer_one(bench.tx, other) == 1));
    bench_collect();
    assert_int_equal(bench.breaks, 0);
}

/* Neither peer is ever polled, and nothing expires without `maintain`. */
TEST(stopped_peer_does_not_keep_the_place_that_another_needs)
{
    bench.config.max_connections = 2;
    bench_open_pair();
    weft_device *other = bench_open(THERE);
    for (weft_time deadline = unit_deadline(); offer_one(bench.tx, other) == 0;) {
        patience(deadline);
        bench.backend->receive(bench.tx, NULL, NULL);
        unit_sleep(WEFT_MS);
    }
    bench_collect();
    assert_int_equal(bench.breaks, 1);
}

/* What it has been sent takes several turns to arrive. */
TEST(slow_peer_gives_way_with_nothing_lost)
{
    bench.config.max_connections = 2;
    bench_open_pair();
    weft_device *other = bench_open(THERE);
    network_run(HERE, "tc qdisc add dev r0 root tbf rate 1mbit burst 2k limit 1m");
    for (int i = 0; i < 60; i++) {
        weft_packet packet = bench_packet(20, 1000);
        bench_poll_until(bench_offer(bench.tx, bench.rx, &packet, 1) == 1);
    }
    bench_poll_until(offer_one(bench.tx, other) == 1);
    assert_int_equal(bench.breaks, 0);
    bench_collect();
    network_run(HERE, "tc qdisc delete dev r0 root");
}

TEST(reach_connects_but_takes_only_the_place_of_an_idle_connection)
{
    bench.config.max_connections = 2;
    bench_open_apart();
    weft_device *other = bench_open(THERE);
    assert_false(reach(bench.rx));
    bench_poll_until(reach(bench.rx));

    /* However slowly this runs, the connection is old and has only just been used. */
    weft_tcp_connection *connection = tcp_between(bench.tx, bench.rx);
    connection->opened_at -= WEFT_S;
    connection->used_at = unit_deadline();
    assert_false(reach(other));
    assert_true(reach(bench.rx));

    pass_one(bench.tx, bench.rx);
    bench_poll_until(reach(other));
    assert_int_equal(tcp_count(bench.tx), 1);
    assert_int_equal(bench.breaks, 0);
}

TEST(shortage_of_descriptors_delays_packets_and_is_then_forgotten)
{
    weft_device *crowd[CROWD];

    open_crowd(crowd);
    assert_int_equal(offer_one(crowd[0], bench.tx), 1);
    process_limit_descriptors(0);
    size_t taken = offer_one(bench.tx, crowd[1]);
    bench_await(bench.tx->fd);
    bench_receive(bench.tx);
    bool spins = bench_readable(bench.tx->fd, 0);
    process_lift_limit();
    assert_int_equal(taken, 0);
    assert_false(spins);
    assert_int_equal(bench.tx->last_error, EMFILE);

    bench_collect();
    for (size_t i = 1; i < CROWD; i++)
        pass_one(i % 2 ? bench.tx : crowd[i], i % 2 ? crowd[i] : bench.tx);
    assert_int_equal(tcp_count(bench.tx), CROWD);
}

/* The two descriptors of the first connection are all that there is for the second. */
TEST(with_no_descriptor_left_a_connection_of_either_kind_gives_way)
{
    for (int accepted = 0; accepted < 2; accepted++) {
        bench_open_apart();
        weft_device *other = bench_open(THERE);
        pass_one(accepted ? bench.rx : bench.tx, accepted ? bench.tx : bench.rx);
        process_limit_descriptors(0);
        pass_one(bench.tx, other);
        process_lift_limit();
        assert_int_equal(tcp_count(bench.rx), 0);
        assert_int_equal(bench.breaks, 0);
        bench_close_all();
    }
}

TEST(idle_connection_closes_without_loss_and_opens_again)
{
    bench.config.idle_timeout = WEFT_MS;
    bench.tx = bench_open(HERE);
    bench.config.idle_timeout = 0;
    bench.rx = bench_open(THERE);
    process_holdings before = process_holds();
    for (int round = 0; round < 2; round++) {
        bench_connect(bench.tx, bench.rx);
        for (weft_time deadline = unit_deadline();
             weft_tcp_find((weft_tcp_device *)bench.tx, &bench.rx->address); unit_sleep(WEFT_MS)) {
            patience(deadline);
            bench.backend->maintain(bench.tx);
        }
        /* This crosses the other end's shutdown. */
        assert_int_equal(offer_one(bench.rx, bench.tx), 1);
        bench_collect();
        bench_poll_until(tcp_count(bench.tx) + tcp_count(bench.rx) == 0);
        process_assert_holds(before);
    }
    assert_int_equal(bench.breaks + bench.counters.resets, 0);
}

/* Has the device find that all its connections have been idle for an hour. */
static void age(weft_device *device)
{
    weft_tcp_device *tcp = (weft_tcp_device *)device;

    tcp->now = weft_clock_now() + 3600 * WEFT_S;
    weft_tcp_expire(tcp);
}

TEST(without_an_idle_timeout_a_connection_stays)
{
    bench_open_pair();
    age(bench.tx);
    assert_true(reach(bench.rx));
}

TEST(shutdown_that_is_never_answered_is_given_up)
{
    bench_open_pair();
    weft_tcp_retire((weft_tcp_device *)bench.tx, tcp_between(bench.tx, bench.rx));
    assert_int_equal(tcp_count(bench.tx), 1);
    age(bench.tx);
    bench.backend->maintain(bench.tx);
    assert_int_equal(tcp_count(bench.tx), 0);
    assert_int_equal(bench.breaks, 1);
}

/* Connects to rx as a program that is no peer. */
static int call_as_stranger(const void *bytes, size_t length)
{
    weft_inet_name to;
    socklen_t size = weft_inet_name_of(&bench.rx->address, &bench.rx->rail, &to);

    network_enter(HERE);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    require(fd >= 0 && connect(fd, &to.any, size) == 0);
    require(send(fd, bytes, length, 0) == (ssize_t)length);
    return fd;
}

static void expect_dropped_unanswered(int fd)
{
    char byte;

    bench_poll_until(bench_readable(fd, 0));
    assert_true(recv(fd, &byte, 1, 0) <= 0);
    close(fd);
}

TEST(silent_clients_block_nobody_and_are_dropped)
{
    int strangers[6];

    bench.config.max_connections = 4;
    bench_open_apart();
    for (size_t i = 0; i < WEFT_COUNT_OF(strangers); i++)
        strangers[i] = call_as_stranger(unit_noise(), i);
    pass_one(bench.tx, bench.rx);
    assert_in_range(tcp_count(bench.rx), 1, 2);
    age(bench.rx);
    for (size_t i = 0; i < WEFT_COUNT_OF(strangers); i++)
        expect_dropped_unanswered(strangers[i]);
    assert_int_equal(bench.breaks + bench.counters.resets, 0);
    assert_int_equal(bench.rx->last_error, 0);
    assert_int_equal(bench.counters.rejected, WEFT_COUNT_OF(strangers));
}

/* The device's clock stands still here, so a peer behind them waits for one turn in all. */
TEST(queue_of_silent_clients_takes_one_turn_and_displaces_no_peer)
{
    int strangers[40];

    bench.config.max_connections = 4;
    bench_open_pair();
    weft_tcp_device *tcp = (weft_tcp_device *)bench.rx;
    weft_tcp_connection *peer = tcp_between(bench.rx, bench.tx);
    for (size_t i = 0; i < WEFT_COUNT_OF(strangers); i++)
        strangers[i] = call_as_stranger(unit_noise(), i % 2 * WEFT_TCP_PREFIX / 2);
    unit_sleep(150 * WEFT_MS);
    tcp->now = weft_clock_now();
    for (size_t i = 0; i < WEFT_COUNT_OF(strangers); i++) {
        bench_await(tcp->listener);
        weft_tcp_accept(tcp);
        assert_int_equal(bench.counters.rejected, i);
        weft_tcp_read(tcp, weft_tcp_connection_of(tcp->connections.next), NULL, NULL);
    }
    assert_int_equal(peer->state, WEFT_TCP_OPEN);
    for (size_t i = 0; i < WEFT_COUNT_OF(strangers); i++)
        close(strangers[i]);
    pass_one(bench.tx, bench.rx);
}

/* The time is printed for the record, and not judged. */
TEST(peer_behind_hundreds_of_silent_clients_gets_through)
{
    int strangers[400];

    bench.config.max_connections = 2;
    bench_open_apart();
    for (size_t i = 0; i < WEFT_COUNT_OF(strangers); i++)
        strangers[i] = call_as_stranger(unit_noise(), i % WEFT_TCP_PREFIX);
    weft_time start = weft_clock_now();
    pass_one(bench.tx, bench.rx);
    print_message("It waited %u ms.\n", (unsigned)((weft_clock_now() - start) / WEFT_MS));
    assert_true(bench.counters.rejected >= WEFT_COUNT_OF(strangers));
    for (size_t i = 0; i < WEFT_COUNT_OF(strangers); i++)
        close(strangers[i]);
}

TEST(client_that_leaves_after_half_a_header_is_counted)
{
    bench_open_apart();
    close(call_as_stranger(unit_noise(), WEFT_TCP_PREFIX / 2));
    bench_poll_until(bench.counters.rejected == 1);
    assert_int_equal(tcp_count(bench.rx), 0);
}

TEST(caller_whose_greeting_is_still_unread_is_not_taken_for_silent)
{
    bench.config.max_connections = 2;
    bench_open_apart();
    weft_tcp_device *tcp = (weft_tcp_device *)bench.rx;
    assert_int_equal(offer_one(bench.tx, bench.rx), 1);
    bench_await(tcp->listener);
    weft_tcp_accept(tcp);
    weft_tcp_connection *caller = weft_tcp_connection_of(tcp->connections.next);
    for (weft_time deadline = unit_deadline(); !bench_readable(caller->fd, 1);
         bench_receive(bench.tx))
        patience(deadline);
    tcp->now += WEFT_S;
    weft_tcp_accept(tcp);
    assert_int_equal(caller->state, WEFT_TCP_OPEN);
    bench_collect();
}

TEST(client_that_does_not_begin_with_a_greeting_is_dropped_at_once)
{
    weft_packet firsts[] = {bench_packet(10, 10), bench_packet(0, WEFT_TCP_GREETING),
                            bench_packet(10, 10), bench_packet(10, WEFT_MIB)};
    uint8_t bytes[WEFT_PACKET_MIN];

    bench_open_pair();
    expect_dropped_unanswered(call_as_stranger(unit_noise(), 1000));
    firsts[2].is_long = firsts[3].is_long = true;
    for (size_t i = 0; i < WEFT_COUNT_OF(firsts); i++) {
        uint8_t *end = weft_tcp_put_prefix(bytes, &firsts[i]);
        weft_slice padding = weft_tcp_padding(&firsts[i]);
        end = weft_put_bytes(end, firsts[i].head, firsts[i].head_length);
        end = weft_put_bytes(end, padding.data, padding.length);
        end =
            weft_put_bytes(end, firsts[i].body, weft_min(firsts[i].body_length, WEFT_TCP_GREETING));
        expect_dropped_unanswered(call_as_stranger(bytes, (size_t)(end - bytes)));
    }
    assert_int_equal(bench.counters.rejected, 1 + WEFT_COUNT_OF(firsts));
    assert_true(reach(bench.rx));
    pass_one(bench.tx, bench.rx);
    assert_int_equal(bench.breaks + bench.counters.damaged, 0);
}

/* The packet is not in the ledger, so it must not arrive. */
static void expect_lost(const weft_address *to)
{
    weft_packet packet = bench_packet(10, 10);

    bench.breaks = 0;
    assert_int_equal(bench.backend->send(bench.tx, to, &packet, 1), 1);
    bench_poll_until(bench.breaks == 1);
    assert_memory_equal(&bench.broken, to, sizeof *to);
}

TEST(caller_with_a_wrong_key_is_dropped_and_displaces_nobody)
{
    bench_open_pair();
    for (size_t i = 0; i < WEFT_TCP_KEY_SIZE; i++) {
        weft_address wrong = bench.rx->address;
        wrong.bytes[WEFT_INET_ADDRESS_SIZE + i] ^= 1;
        expect_lost(&wrong);
        assert_true(reach(bench.rx));
    }
    assert_int_equal(bench.counters.rejected, WEFT_TCP_KEY_SIZE);
    pass_one(bench.rx, bench.tx);
}

TEST(refused_connection_loses_its_packets_and_says_why)
{
    bench_open_apart();
    weft_device *gone = bench_open(THERE);
    weft_address address = gone->address;
    bench_close(gone);
    expect_lost(&address);
    assert_int_equal(bench.tx->last_error, ECONNREFUSED);
    assert_int_equal(tcp_count(bench.tx), 0);
    assert_int_equal(bench.counters.resets, 0);
    pass_one(bench.tx, bench.rx);
}

int test_tcp_table(void)
{
    const struct CMUnitTest tests[] = {
        TCP_TEST(first_packet_opens_the_one_connection_that_serves_both_ways),
        TCP_TEST(send_does_not_wait_for_a_connection_that_is_slow_to_open),
        TCP_TEST(simultaneous_connects_end_as_one_connection_with_nothing_lost),
        TCP_TEST(more_peers_than_connections_are_all_served),
        TCP_TEST(busy_connection_gives_way_after_its_turn),
        TCP_TEST(stopped_peer_does_not_keep_the_place_that_another_needs),
        TCP_TEST(slow_peer_gives_way_with_nothing_lost),
        TCP_TEST(reach_connects_but_takes_only_the_place_of_an_idle_connection),
        TCP_TEST(shortage_of_descriptors_delays_packets_and_is_then_forgotten),
        TCP_TEST(with_no_descriptor_left_a_connection_of_either_kind_gives_way),
        TCP_TEST(idle_connection_closes_without_loss_and_opens_again),
        TCP_TEST(without_an_idle_timeout_a_connection_stays),
        TCP_TEST(shutdown_that_is_never_answered_is_given_up),
        TCP_TEST(silent_clients_block_nobody_and_are_dropped),
        TCP_TEST(queue_of_silent_clients_takes_one_turn_and_displaces_no_peer),
        TCP_TEST(peer_behind_hundreds_of_silent_clients_gets_through),
        TCP_TEST(client_that_leaves_after_half_a_header_is_counted),
        TCP_TEST(caller_whose_greeting_is_still_unread_is_not_taken_for_silent),
        TCP_TEST(client_that_does_not_begin_with_a_greeting_is_dropped_at_once),
        TCP_TEST(caller_with_a_wrong_key_is_dropped_and_displaces_nobody),
        TCP_TEST(refused_connection_loses_its_packets_and_says_why),
    };
    return cmocka_run_group_tests_name("tcp_table", tests, NULL, NULL);
}
