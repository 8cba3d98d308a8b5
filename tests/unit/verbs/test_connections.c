/* test_connections.c: how connections begin, break and end. */
#include <unistd.h>

#include "tests/unit/verbs/rig.h"

static size_t connections_of(weft_device *device)
{
    return rig_inside(device)->table.count;
}

static void pass_both_ways(void)
{
    rig_send(bench.tx, bench.rx, 1000);
    rig_send(bench.rx, bench.tx, 10);
    bench_collect();
}

static void put_in_error(struct ibv_qp *qp)
{
    require(!weft_ibv.modify_qp(qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE));
}

/* If one had been lost, the last packet would wait for ever for the receiver to repost another. */
static void assert_every_envelope_is_there(void)
{
    weft_verbs_device *sender = rig_inside(bench.tx);
    weft_packet packet;

    pass_both_ways();
    for (size_t i = 0; i < rig_inside(bench.rx)->plan.receives; i++) {
        bench_fill(&packet, 1, 1000);
        rig_poll_until(bench.tx, bench_offer(bench.tx, bench.rx, &packet, 1) == 1);
    }
    rig_poll_until(bench.tx, sender->outstanding == 0);
    assert_int_equal(sender->spare_count, sender->plan.sends);
    bench_collect();
}

TEST(first_packet_makes_the_connection_and_is_kept_until_then)
{
    weft_packet packets[2];

    bench_open_apart();
    assert_int_equal(connections_of(bench.tx), 0);
    bench_fill(packets, 2, WEFT_PACKET_MIN);
    assert_int_equal(bench_offer(bench.tx, bench.rx, packets, 2), 1);
    assert_int_equal(bench_offer(bench.tx, bench.rx, packets + 1, 1), 0);
    bench_collect();
    pass_both_ways();
    assert_int_equal(bench.counters.connections, 2);
}

TEST(two_that_call_at_once_share_one_connection)
{
    bench_open_apart();
    rig_send(bench.tx, bench.rx, 100);
    rig_send(bench.rx, bench.tx, 100);
    assert_int_equal(rig_connection(bench.tx, bench.rx)->state, WEFT_VERBS_CALLING);
    assert_int_equal(rig_connection(bench.rx, bench.tx)->state, WEFT_VERBS_CALLING);
    bench_collect();
    pass_both_ways();
    assert_int_equal(connections_of(bench.tx) + connections_of(bench.rx), 2);
    assert_int_equal(bench.breaks, 0);
}

TEST(call_is_repeated_until_a_failed_datagram_queue_has_been_mended)
{
    bench_open_apart();
    put_in_error(rig_inside(bench.rx)->datagrams.qp);
    rig_send(bench.tx, bench.rx, 100);
    put_in_error(rig_inside(bench.tx)->datagrams.qp);
    bench_collect();
    assert_true(rig_inside(bench.rx)->datagrams.epoch > 0);
    assert_true(rig_inside(bench.tx)->datagrams.epoch > 0);
}

TEST(call_for_an_earlier_owner_of_the_queue_pair_is_rejected_and_given_up)
{
    weft_packet packet = bench_packet(10, 0);

    bench_open_apart();
    weft_verbs_endpoint earlier = weft_verbs_endpoint_of(&bench.rx->address);
    earlier.key ^= 1;
    weft_address address = weft_verbs_address_of(&earlier);
    assert_int_equal(bench.backend->send(bench.tx, &address, &packet, 1), 1);
    bench_poll_until(bench.counters.rejected >= 2);
    assert_int_equal(connections_of(bench.rx), 0);
    weft_verbs_call_again(rig_inside(bench.tx), weft_clock_now() + 10 * WEFT_S);
    bench_poll_until(bench.breaks == 1);
    assert_memory_equal(&bench.broken, &address, sizeof address);
    assert_int_equal(bench.tx->last_error, ETIMEDOUT);
    assert_int_equal(connections_of(bench.tx), 0);
}

TEST(late_call_of_an_earlier_connection_does_no_harm)
{
    rig_open_pair();
    weft_verbs_call late = {.from = bench.tx->address,
                            .to = bench.rx->address,
                            .generation = rig_connection(bench.tx, bench.rx)->generation,
                            .qpn = rig_connection(bench.tx, bench.rx)->qp->qp_num,
                            .max_packet = WEFT_PACKET_MIN,
                            .mtu = IBV_MTU_256};
    bench.backend->disconnect(bench.tx, &bench.rx->address);
    bench_poll_until(bench.breaks == 2);

    /* With no connection it is answered, and the caller says that it has gone. */
    weft_verbs_on_call(rig_inside(bench.rx), &late);
    assert_int_equal(connections_of(bench.rx), 1);
    bench_poll_until(connections_of(bench.rx) == 0);
    assert_int_equal(bench.rx->last_error, ECONNRESET);

    pass_both_ways();
    size_t breaks = bench.breaks;
    weft_verbs_on_call(rig_inside(bench.rx), &late);
    late.hang_up = true;
    weft_verbs_on_call(rig_inside(bench.rx), &late);
    assert_int_equal(rig_connection(bench.rx, bench.tx)->state, WEFT_VERBS_OPEN);
    pass_both_ways();
    assert_int_equal(bench.breaks, breaks);
}

TEST(new_connection_replaces_one_that_the_peer_still_believes_in)
{
    rig_open_pair();
    weft_verbs_drain(rig_inside(bench.tx), rig_connection(bench.tx, bench.rx), 0);
    rig_send(bench.tx, bench.rx, 100);
    bench_collect();
    bench_poll_until(bench.breaks == 2);
    assert_int_equal(connections_of(bench.tx) + connections_of(bench.rx), 2);
    pass_both_ways();
}

TEST(queue_pair_in_error_is_reported_and_replaced_and_loses_no_envelope)
{
    weft_packet packets[WEFT_VERBS_CHAIN_MAX];

    bench.config.envelope_size = 9000;
    bench.config.envelope_count = 16;
    rig_open_pair();
    bench_fill(packets, WEFT_COUNT_OF(packets), 100);
    for (size_t round = 1; round <= 6; round++) {
        /* Some fill envelopes, and the rest wait for one. None must be delivered after the error.
         */
        size_t taken = bench.backend->send(bench.tx, &bench.rx->address, packets, 24);
        assert_true(taken > 16);
        put_in_error(rig_connection(bench.tx, bench.rx)->qp);
        bench.backend->disconnect(bench.rx, &bench.tx->address);
        bench_poll_until(bench.breaks == 2 * round);
        assert_int_equal(connections_of(bench.tx) + connections_of(bench.rx), 0);
        assert_every_envelope_is_there();
    }
    assert_int_equal(bench.counters.resets, 6);
}

TEST(sender_waits_for_envelopes_and_the_overrun_is_counted)
{
    bench.config.envelope_size = WEFT_PACKET_MIN;
    bench.config.envelope_count = 16;
    rig_open_pair();
    uint64_t overruns = bench_overruns(bench.rx);
    assert_int_equal(overruns, 0);
    bench_send(30, 100);
    for (weft_time deadline = unit_deadline(); overruns == 0; overruns = bench_overruns(bench.rx))
        patience(deadline);
    bench_collect();
    assert_int_equal(bench.breaks, 0);
}

TEST(peer_that_takes_nothing_leaves_room_for_the_others)
{
    weft_packet packet;

    bench.config.envelope_count = 16;
    rig_open_pair();
    weft_device *other = bench_open(THERE);
    bench_connect(bench.tx, other);
    for (size_t i = 0; i < 16 + rig_inside(bench.tx)->plan.sends / 2; i++) {
        bench_fill(&packet, 1, 1000);
        rig_poll_until(bench.tx, bench_offer(bench.tx, bench.rx, &packet, 1) == 1);
    }
    bench_fill(&packet, 1, 1000);
    assert_int_equal(bench_offer(bench.tx, bench.rx, &packet, 1), 0);
    assert_int_equal(bench_offer(bench.tx, other, &packet, 1), 1);
    bench_collect();
}

static void send_unheeded(const weft_device *peer, size_t count)
{
    weft_packet packet = bench_packet(0, 1000);

    for (size_t i = 0; i < count; i++)
        rig_poll_until(bench.tx, bench.backend->send(bench.tx, &peer->address, &packet, 1) == 1);
}

TEST(peers_that_take_nothing_give_back_what_they_hold_when_the_others_need_it)
{
    weft_device *stopped[3];
    weft_packet packet;

    bench.config.envelope_count = 16;
    rig_open_pair();
    for (size_t i = 0; i < WEFT_COUNT_OF(stopped); i++) {
        stopped[i] = bench_open(THERE);
        bench_connect(bench.tx, stopped[i]);
    }
    for (size_t i = 0; i < WEFT_COUNT_OF(stopped); i++)
        send_unheeded(stopped[i], stopped[i]->envelopes);
    rig_poll_until(bench.tx, rig_inside(bench.tx)->spare_count == 4);
    send_unheeded(stopped[0], 2);
    send_unheeded(stopped[1], 1);
    send_unheeded(stopped[2], 1);
    bench_fill(&packet, 1, 1000);
    assert_int_equal(bench_offer(bench.tx, bench.rx, &packet, 1), 0);
    rig_poll_until(bench.tx, bench_offer(bench.tx, bench.rx, &packet, 1) == 1);
    assert_true(bench.breaks > 0);
    rig_poll_until(bench.rx, bench_missing() == 0);
}

/* Each leaves requests that ask for no completion, and together they would fill the device. */
TEST(many_quiet_peers_never_use_up_the_send_queues)
{
    weft_device *peers[14];

    bench.config.envelope_count = 16;
    bench.tx = bench_open(HERE);
    const weft_verbs_plan *plan = &rig_inside(bench.tx)->plan;
    const size_t unasked = plan->depth / 4 - 1;
    assert_true(WEFT_COUNT_OF(peers) * unasked > plan->work_limit);
    for (size_t i = 0; i < WEFT_COUNT_OF(peers); i++) {
        peers[i] = bench_open(THERE);
        for (size_t sent = 0; sent < unasked; sent++)
            rig_send(bench.tx, peers[i], 10);
        bench_collect();
    }
    assert_int_equal(connections_of(bench.tx), WEFT_COUNT_OF(peers));
}

TEST(table_finds_many_connections_by_address_and_by_number)
{
    enum {
        COUNT = 1000
    };
    static struct ibv_qp qps[COUNT];
    weft_verbs_connection *connections[COUNT];
    weft_verbs_table table;

    weft_verbs_table_init(&table);
    for (uint32_t i = 0; i < COUNT; i++) {
        require((connections[i] = calloc(1, sizeof **connections)));
        qps[i].qp_num = 64 * i;
        connections[i]->qp = &qps[i];
        connections[i]->peer = weft_verbs_address_of(&(weft_verbs_endpoint){.qpn = 17, .key = i});
        require(weft_verbs_table_add(&table, connections[i]));
    }
    for (uint32_t i = 0; i < COUNT; i++) {
        for (weft_verbs_index index = 0; index < WEFT_VERBS_INDEXES; index++) {
            size_t behind = 0;
            for (const weft_verbs_connection *at = connections[i]; at; at = at->next[index])
                assert_true(++behind < 10);
        }
        assert_ptr_equal(weft_verbs_find(&table, &connections[i]->peer), connections[i]);
        assert_ptr_equal(weft_verbs_find_qpn(&table, 64 * i), connections[i]);
        weft_verbs_table_remove(&table, connections[i]);
        assert_null(weft_verbs_find(&table, &connections[i]->peer));
        assert_null(weft_verbs_find_qpn(&table, 64 * i));
        free(connections[i]);
    }
    weft_verbs_table_destroy(&table);
}

static void await_bye(weft_device *from, const weft_device *to)
{
    from->config.idle_timeout = WEFT_MS;
    rig_poll_until(from, rig_connection(from, to)->bye_sent);
}

TEST(idle_connection_is_given_back_and_what_crosses_the_bye_arrives)
{
    rig_open_pair();
    await_bye(bench.tx, bench.rx);
    rig_send(bench.rx, bench.tx, 1000);
    bench_collect();
    bench_poll_until(connections_of(bench.tx) + connections_of(bench.rx) == 0);
    assert_int_equal(bench.breaks + bench.counters.resets, 0);
    pass_both_ways();
}

TEST(long_packet_that_crosses_the_bye_arrives)
{
    rig_open_pair();
    await_bye(bench.rx, bench.tx);
    rig.is_put = true;
    require(rig_offer(0, 10000));
    bench_poll_until(connections_of(bench.tx) + connections_of(bench.rx) == 0);
    assert_int_equal(bench.repaid, 1);
    assert_int_equal(bench.breaks, 0);
}

TEST(packet_beyond_the_peers_envelopes_is_dropped_and_the_connection_lives)
{
    weft_packet packet = bench_packet(0, 1000);

    bench.tx = bench_open(HERE);
    bench.config.envelope_size = WEFT_PACKET_MIN;
    bench.rx = bench_open(THERE);
    bench_connect(bench.tx, bench.rx);
    assert_int_equal(bench.backend->send(bench.tx, &bench.rx->address, &packet, 1), 1);
    assert_int_equal(bench.tx->last_error, EMSGSIZE);
    bench_pass_equal(1, WEFT_PACKET_MIN);
    assert_int_equal(bench.breaks, 0);
}

/* A path that passes only short frames needs two hosts. Here the peer's queue pair falls silent
 * instead, which looks the same to the sender. */
static void time_out(size_t length)
{
    weft_packet packet = bench_packet(0, length);

    rig_open_pair();
    weft_verbs_drain(rig_inside(bench.rx), rig_connection(bench.rx, bench.tx), 0);
    assert_int_equal(bench.backend->send(bench.tx, &bench.rx->address, &packet, 1), 1);
    for (weft_time deadline = unit_deadline(); !bench.counters.resets; bench_receive(bench.tx))
        patience(deadline);
    assert_int_equal(bench.tx->last_error, ETIMEDOUT);
}

TEST(long_frames_that_time_out_while_calls_pass_are_reported_as_too_big)
{
    bench.config.envelope_size = 9000;
    time_out(9000);
    weft_verbs_connection *connection = rig_connection(bench.tx, bench.rx);
    unsigned full = connection->mtu;
    connection->give_up_at = WEFT_NEVER;
    pass_both_ways();
    assert_int_equal(bench.events[WEFT_EVENT_TOO_BIG], 1);
    assert_int_equal(bench.latest[WEFT_EVENT_TOO_BIG].mtu, 128U << full);

    /* As the engine answers that, at one end only. */
    bench.mtu = 512;
    bench.backend->reconnect(bench.tx, &bench.rx->address, true);
    bench.mtu = 0;
    bench_poll_until(bench.backend->reach(bench.tx, &bench.rx->address));
    pass_both_ways();
    bench_pass_equal(2, 9000);
    assert_int_equal(rig_connection(bench.rx, bench.tx)->mtu, full);
    assert_int_equal(rig_connection(bench.rx, bench.tx)->path_mtu, IBV_MTU_512);
    assert_int_equal(rig_connection(bench.tx, bench.rx)->path_mtu, IBV_MTU_512);
}

TEST(outage_or_short_frame_that_times_out_leaves_the_mtu_alone)
{
    bench.config.envelope_size = 9000;
    time_out(9000);
    rig_poll_until(bench.tx, connections_of(bench.tx) == 0);
    pass_both_ways();
    assert_int_equal(rig_connection(bench.tx, bench.rx)->path_mtu,
                     rig_connection(bench.rx, bench.tx)->mtu);
    assert_int_equal(bench.events[WEFT_EVENT_TOO_BIG], 0);

    bench_close_all();
    bench.counters.resets = 0;
    time_out(100);
    assert_null(weft_verbs_find(&rig_inside(bench.tx)->table, &bench.rx->address));
}

static void ip(const char *object, const char *arguments)
{
    weft_text command = {0};

    weft_text_add(&command, "ip %s %s dev %s", object, arguments, bench_adapter_rail.name);
    if (system(command.string) != 0)
        unit_fail(command.string, __FILE__, __LINE__);
}

TEST(address_that_comes_back_at_another_gid_index_is_used_again)
{
    const weft_verbs_hca *hca;
    weft_text add = {0};

    weft_text_add(&add, "add ");
    weft_subnet_describe(&bench_adapter_rail.addresses[0], &add);
    bench_open_apart();
    hca = &rig_inside(bench.tx)->hca;
    unsigned index = hca->gid.index;
    ip("-4 address", "flush");
    bench_poll_until(!weft_verbs_refresh_gid(&rig_inside(bench.tx)->hca));
    rig_send(bench.tx, bench.rx, 100);
    assert_int_equal(bench.tx->last_error, ENETDOWN);
    ip("address", "add 10.99.0.1/24");
    ip("address", add.string);
    bench_collect();
    ip("address", "delete 10.99.0.1/24");
    assert_int_not_equal(hca->gid.index, index);
}

TEST(link_that_goes_down_is_named_and_works_when_it_is_back)
{
    weft_device *device;

    rig_open_pair();
    ip("link", "set down");
    assert_int_equal(bench_try_open(&bench_adapter_rail, &device), WEFT_ERR_UNAVAILABLE);
    assert_contains(bench.why.string, " is down.");
    bench.backend->disconnect(bench.tx, &bench.rx->address);
    bench_poll_until(bench.breaks > 0);
    rig_send(bench.tx, bench.rx, 100);
    ip("link", "set up");
    bench_collect();
    pass_both_ways();
}

int test_verbs_connections(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(first_packet_makes_the_connection_and_is_kept_until_then),
        RIG_TEST(two_that_call_at_once_share_one_connection),
        RIG_TEST(call_is_repeated_until_a_failed_datagram_queue_has_been_mended),
        RIG_TEST(call_for_an_earlier_owner_of_the_queue_pair_is_rejected_and_given_up),
        RIG_TEST(late_call_of_an_earlier_connection_does_no_harm),
        RIG_TEST(new_connection_replaces_one_that_the_peer_still_believes_in),
        RIG_TEST(queue_pair_in_error_is_reported_and_replaced_and_loses_no_envelope),
        RIG_TEST(sender_waits_for_envelopes_and_the_overrun_is_counted),
        RIG_TEST(peer_that_takes_nothing_leaves_room_for_the_others),
        RIG_TEST(peers_that_take_nothing_give_back_what_they_hold_when_the_others_need_it),
        RIG_TEST(many_quiet_peers_never_use_up_the_send_queues),
        RIG_TEST(table_finds_many_connections_by_address_and_by_number),
        RIG_TEST(idle_connection_is_given_back_and_what_crosses_the_bye_arrives),
        RIG_TEST(long_packet_that_crosses_the_bye_arrives),
        RIG_TEST(long_frames_that_time_out_while_calls_pass_are_reported_as_too_big),
        RIG_TEST(outage_or_short_frame_that_times_out_leaves_the_mtu_alone),
        RIG_TEST(packet_beyond_the_peers_envelopes_is_dropped_and_the_connection_lives),
    };
    const struct CMUnitTest rough[] = {
        RIG_TEST(address_that_comes_back_at_another_gid_index_is_used_again),
        RIG_TEST(link_that_goes_down_is_named_and_works_when_it_is_back),
    };
    int failed = cmocka_run_group_tests_name("verbs connections", tests, NULL, NULL);

    if (access("/run/weft-guest", F_OK) == 0)
        return failed + cmocka_run_group_tests_name("verbs links", rough, NULL, NULL);
    print_message(
        "Left out: the tests that take the link down, which run only in scripts/guest.\n");
    return failed;
}
