/* test_conformance.c: what backend.h promises, asked of every row of the table of backends. */
#include "tests/unit/backends/bench.h"

static size_t max_packet(void)
{
    return bench.tx->attr.max_packet;
}

static bool lossless(void)
{
    return bench.tx->attr.lossless;
}

/* Alone and in the longest batch: backends send the two in different ways. */
static void pass_both_ways_of_sending(size_t length)
{
    bench_pass_equal(1, length);
    bench_pass_equal(bench_batch_max(length), length);
}

TEST(row_differs_from_every_other)
{
    for (const weft_backend *const *row = weft_backends; *row; row++) {
        if (*row == bench.backend)
            continue;
        assert_string_not_equal((*row)->name, bench.backend->name);
        assert_int_not_equal((*row)->id, bench.backend->id);
        assert_int_not_equal((*row)->quick_rank, bench.backend->quick_rank);
        assert_int_not_equal((*row)->bulk_rank, bench.backend->bulk_rank);
        assert_int_not_equal((*row)->large_rank, bench.backend->large_rank);
    }
}

TEST(device_describes_itself)
{
    weft_text texts[2] = {0};

    bench_open_pair();
    assert_ptr_equal(bench.tx->backend, bench.backend);
    assert_string_equal(bench.tx->rail.name, bench_rail(HERE).name);
    if (lossless()) {
        /* Neither the MTU nor the envelopes limit a stream. */
        assert_int_equal(max_packet(), bench.config.envelope_size);
        assert_true(bench.tx->attr.capacity >= bench.config.envelope_count);
    } else {
        assert_in_range(max_packet(), 1400, 1500);
        assert_in_range(bench.tx->attr.capacity, 16, bench.config.envelope_count);
    }
    assert_in_range(bench.tx->attr.run_count, 1, WEFT_BATCH_MAX / 2);
    assert_true(bench.tx->attr.run_bytes >= max_packet());
    bench.backend->describe(&bench.tx->address, &texts[0]);
    bench.backend->describe(&bench_open(HERE)->address, &texts[1]);
    assert_string_not_equal(texts[0].string, texts[1].string);
}

TEST(every_size_arrives_alone_and_in_a_batch)
{
    bench_open_pair();
    for (size_t length = 1; length <= max_packet(); length++) {
        bench_pass_equal(1, length);
        bench_pass_equal(2, length);
    }
    assert_int_equal(bench.tx->last_error, 0);
    weft_counters expected = {.connections = bench.backend->reach ? 2 : 0};
    assert_memory_equal(&bench.counters, &expected, sizeof expected);
}

TEST(head_and_body_may_be_split_anywhere)
{
    bench_open_pair();
    for (size_t head = 0; head <= max_packet(); head++) {
        weft_packet packets[] = {bench_packet(head, max_packet() - head),
                                 bench_packet(max_packet() - head, head)};
        bench_pass(packets, 1);
        bench_pass(packets, 2);
    }
}

TEST(equal_packets_arrive_in_batches_of_up_to_two_runs)
{
    bench_open_pair();
    size_t lengths[] = {1, 100, 1023, 1024, max_packet()};
    for (size_t i = 0; i < WEFT_COUNT_OF(lengths); i++)
        for (size_t count = 1; count <= bench_batch_max(lengths[i]); count++)
            bench_pass_equal(count, lengths[i]);
}

TEST(unequal_packets_keep_their_boundaries)
{
    const uint8_t *dice = unit_noise();
    weft_packet packets[WEFT_BATCH_MAX];

    bench_open_pair();
    size_t lengths[] = {1, 300, 301, max_packet() - 1, max_packet()};
    for (int round = 0; round < 200; round++) {
        size_t count = 1 + *dice++ % bench_batch_max(max_packet());
        size_t length = max_packet();
        for (size_t i = 0; i < count; i++) {
            if (*dice++ % (1 + round % 8) == 0)
                length = lengths[*dice++ % WEFT_COUNT_OF(lengths)];
            bench_fill(&packets[i], 1, length);
        }
        bench_pass(packets, count);
    }
}

TEST(rings_wrap_at_every_position)
{
    bench.config.envelope_count = 16;
    bench_open_pair();
    for (int round = 0; round < 1100; round++)
        bench_pass_equal(7, 200);
    assert_int_equal(bench_overruns(bench.rx), 0);
}

/* The ledger checks each packet's receiver, and the address that it is said to come from. */
TEST(devices_on_one_nic_get_only_their_own_packets_and_know_the_sender)
{
    weft_device *devices[HOSTS][3];
    weft_packet packets[3];

    for (int host = 0; host < HOSTS; host++)
        for (int i = 0; i < 3; i++)
            devices[host][i] = bench_open(host);
    for (int host = 0; host < HOSTS; host++) {
        for (int pair = 0; pair < 9; pair++) {
            weft_device *from = devices[host][pair / 3];
            weft_device *to = devices[1 - host][pair % 3];
            bench_connect(from, to);
            bench_fill(packets, 3, 100);
            assert_int_equal(bench_offer(from, to, packets, 1), 1);
            assert_int_equal(bench_offer(from, to, packets + 1, 2), 2);
        }
    }
    bench_collect();
    for (int i = 0; i < 6; i++)
        assert_false(bench_readable(devices[i / 3][i % 3]->fd, 0));
}

static bool may_sleep(weft_device *device)
{
    return !bench.backend->arm || bench.backend->arm(device);
}

/* An adapter may raise the event for a packet after that has been taken. */
static void assert_falls_silent(weft_device *device)
{
    if (bench.backend->arm)
        bench_poll_until(may_sleep(device) && !bench_readable(device->fd, 10));
    assert_false(bench_readable(device->fd, 0));
}

TEST(descriptor_is_readable_just_while_packets_wait)
{
    bench_open_pair();
    assert_falls_silent(bench.rx);
    for (size_t count = 1; count <= weft_min(bench.rx->attr.capacity, 100); count *= 3) {
        bench_send(1, 100);
        for (size_t i = 1; i < count; i++) {
            weft_packet packet;
            bench_fill(&packet, 1, 100);
            /* A connection may be full. */
            assert_true(bench_offer(bench.tx, bench.rx, &packet, 1) == 1 || bench.backend->reach);
        }
        bench_await(bench.rx->fd);
        while (bench_missing() > 0) {
            if (may_sleep(bench.rx))
                bench_await(bench.rx->fd);
            assert_true(bench_receive(bench.rx) > 0 || bench.backend->arm);
        }
        assert_falls_silent(bench.rx);
    }
}

static void receive_once(void *device)
{
    bench_receive(device);
}

TEST(receiving_nothing_returns_and_is_as_cheap_as_declared)
{
    bench_open_pair();
    assert_falls_silent(bench.rx);
    assert_int_equal(bench_receive(bench.rx), 0);
    for (bench.rx->skipped = WEFT_FD; bench.rx->skipped <= WEFT_OTHER_FD; bench.rx->skipped++)
        assert_int_equal(process_count_calls(receive_once, bench.rx), !bench.backend->free_poll);
}

TEST(jumbo_frames_are_filled)
{
    network_set_mtu(9000);
    bench_open_pair();
    assert_in_range(max_packet(), 8900, 9000);
    for (size_t length = max_packet(); length > 1000; length -= 499)
        pass_both_ways_of_sending(length);
}

/* Buffers come in powers of two, and each backend takes its own headers out of them. */
TEST(envelope_size_is_the_largest_packet)
{
    static const size_t sizes[] = {WEFT_PACKET_MIN, 418, 419, 512, 513};

    bench.config.envelope_count = 16;
    for (size_t i = 0; i < WEFT_COUNT_OF(sizes); i++) {
        bench.config.envelope_size = sizes[i];
        bench_open_pair();
        assert_int_equal(max_packet(), sizes[i]);
        pass_both_ways_of_sending(sizes[i]);
    }
}

TEST(packets_beyond_the_envelopes_are_counted_as_dropped_unless_lossless)
{
    uint64_t overruns = 0;
    size_t received = 0;

    bench.config.envelope_size = 256;
    bench.config.envelope_count = 16;
    bench_open_pair();
    for (int i = 0; i < 100; i++)
        bench_send(1, 256);
    if (lossless()) {
        bench_collect();
        assert_int_equal(bench_overruns(bench.rx), 0);
        return;
    }
    assert_int_equal(bench.rx->attr.capacity, 16);
    for (weft_time deadline = unit_deadline(); received + overruns < 100;) {
        patience(deadline);
        overruns += bench_overruns(bench.rx);
        /* An envelope that is emptied early could take a packet that is still on its way. */
        if (overruns >= 100 - 32)
            received += bench_receive(bench.rx);
    }
    assert_in_range(received, 16, 32);
    assert_int_equal(received + overruns, 100);
    assert_int_equal(bench_overruns(bench.rx), 0);
    bench_forget();
    pass_both_ways_of_sending(256);
}

/* Offers batches until one is refused, and returns how many packets were taken in all. */
static size_t fill_send_queue(size_t batch)
{
    weft_packet packets[WEFT_BATCH_MAX];
    size_t taken = batch;

    while (taken == batch) {
        require(bench_missing() < 20000);
        bench_fill(packets, batch, max_packet());
        taken = bench_offer(bench.tx, bench.rx, packets, batch);
    }
    return bench_missing();
}

static void shape(const char *rate, const char *limit)
{
    network_run(HERE, "tc qdisc replace dev r0 root tbf rate %s burst 128k limit %s", rate, limit);
}

TEST(full_send_queue_takes_no_more_and_sends_just_what_it_took)
{
    /* Few envelopes keep the sender's queue well within what the receiver can hold. */
    bench.config.envelope_count = 16;
    bench.tx = bench_open(HERE);
    bench.config.envelope_count = 1024;
    bench.rx = bench_open(THERE);
    size_t batches[] = {1, 7, bench_batch_max(max_packet())};
    for (size_t i = 0; i < WEFT_COUNT_OF(batches); i++) {
        uint64_t overruns = 0;
        bench_pass_equal(1, 100);
        shape("8kbit", "64m");
        assert_true(fill_send_queue(batches[i]) > 0);
        assert_int_equal(bench.tx->last_error, 0);

        /* A queue that has been changed moves only with its next packet, so ARP supplies one. */
        shape("200mbit", "64m");
        network_run(THERE, "ip neighbour flush dev r0");
        weft_packet nudge = bench_packet(1, 0);
        assert_int_equal(bench_offer(bench.rx, bench.tx, &nudge, 1), 1);
        /* A low net.core.rmem_max may leave the receiver with less room than it asked for. */
        for (weft_time deadline = unit_deadline(); bench_missing() > overruns;) {
            patience(deadline);
            bench_receive(bench.tx);
            if (bench_receive(bench.rx) == 0)
                overruns += bench_overruns(bench.rx);
        }
        bench_forget();
        network_run(HERE, "tc qdisc delete dev r0 root");
        pass_both_ways_of_sending(100);
    }
}

TEST(packets_that_the_interface_drops_come_later_only_if_lossless)
{
    weft_packet packets[3];

    bench_open_pair();
    pass_both_ways_of_sending(100);
    network_run(HERE, "tc qdisc add dev r0 root pfifo limit 0");
    for (size_t count = 1; count <= 3; count++) {
        bench_fill(packets, count, 100);
        if (lossless())
            assert_int_equal(bench_offer(bench.tx, bench.rx, packets, count), count);
        else
            bench.backend->send(bench.tx, &bench.rx->address, packets, count);
    }
    network_run(HERE, "tc -s qdisc show dev r0 | grep -q 'dropped [1-9]'");
    network_run(HERE, "tc qdisc delete dev r0 root");
    for (int round = 0; round < 40; round++)
        pass_both_ways_of_sending(100);
}

TEST(link_that_goes_down_loses_packets_unless_lossless_and_works_when_it_is_back)
{
    bench_open_pair();
    pass_both_ways_of_sending(100);
    network_set_link(false);
    for (size_t count = 1; count <= 3; count++) {
        bench.tx->last_error = 0;
        bench_send(count, 100);
        assert_int_equal(bench.tx->last_error == 0, lossless());
    }
    if (!lossless())
        bench_forget();
    assert_int_equal(bench_receive(bench.tx), 0);
    network_set_link(true);

    /* The kernel may report the outage once more, at the cost of a packet. */
    for (weft_time deadline = unit_deadline(); bench.tx->last_error != 0;) {
        patience(deadline);
        bench_forget();
        bench.tx->last_error = 0;
        bench_send(1, 100);
    }
    pass_both_ways_of_sending(100);
    weft_packet answer = bench_packet(10, 10);
    assert_int_equal(bench_offer(bench.rx, bench.tx, &answer, 1), 1);
    bench_collect();
}

TEST(descriptors_close_on_exec_and_closing_leaves_nothing)
{
    process_holdings before = process_holds();

    bench_open_pair();
    pass_both_ways_of_sending(100);
    assert_true(process_holds().descriptors > before.descriptors);
    assert_int_equal(process_holds().inheritable, before.inheritable);
    bench_close_all();
    process_assert_holds(before);
}

TEST(running_out_of_descriptors_is_explained_and_leaks_nothing)
{
    weft_rail rail = bench_rail(HERE);
    process_holdings before = process_holds();
    weft_device *device;

    for (unsigned allowed = 0;; allowed++) {
        process_limit_descriptors(allowed);
        weft_status status = bench_try_open(&rail, &device);
        process_lift_limit();
        if (status == WEFT_OK && allowed > 0)
            break;
        assert_int_equal(status, WEFT_ERR_NO_MEMORY);
        assert_contains(bench.why.string, "ulimit -n");
        process_assert_holds(before);
    }
}

TEST(rail_with_too_small_an_mtu_is_unavailable_unless_lossless)
{
    weft_device *device;

    bench.tx = bench_open(HERE);
    network_set_mtu(WEFT_PACKET_MIN);
    if (lossless()) {
        bench_open_pair();
        pass_both_ways_of_sending(max_packet());
        return;
    }
    weft_rail rail = network_rail(HERE, "r0");
    assert_int_equal(bench_try_open(&rail, &device), WEFT_ERR_UNAVAILABLE);
    assert_contains(bench.why.string, "MTU");
}

TEST(loopback_works_if_it_is_declared)
{
    weft_rail rail = network_rail(HERE, "lo");

    bench.config.envelope_size = 63 * WEFT_KIB;
    if (!bench.backend->loopback) {
        assert_int_equal(bench_try_open(&rail, &bench.tx), WEFT_ERR_UNAVAILABLE);
        return;
    }
    require(bench_try_open(&rail, &bench.tx) == WEFT_OK);
    require(bench_try_open(&rail, &bench.rx) == WEFT_OK);
    for (size_t length = max_packet(); length > 0; length /= 2)
        pass_both_ways_of_sending(length);
}

int test_conformance(const weft_backend *backend)
{
    const struct CMUnitTest tests[] = {
        BENCH_TEST(row_differs_from_every_other, backend),
        BENCH_TEST(device_describes_itself, backend),
        BENCH_TEST(every_size_arrives_alone_and_in_a_batch, backend),
        BENCH_TEST(head_and_body_may_be_split_anywhere, backend),
        BENCH_TEST(equal_packets_arrive_in_batches_of_up_to_two_runs, backend),
        BENCH_TEST(unequal_packets_keep_their_boundaries, backend),
        BENCH_TEST(rings_wrap_at_every_position, backend),
        BENCH_TEST(devices_on_one_nic_get_only_their_own_packets_and_know_the_sender, backend),
        BENCH_TEST(descriptor_is_readable_just_while_packets_wait, backend),
        BENCH_TEST(receiving_nothing_returns_and_is_as_cheap_as_declared, backend),
        BENCH_TEST(envelope_size_is_the_largest_packet, backend),
        BENCH_TEST(descriptors_close_on_exec_and_closing_leaves_nothing, backend),
        BENCH_TEST(running_out_of_descriptors_is_explained_and_leaks_nothing, backend),
    };
    /* These change the kernel's interfaces and queues, which an adapter passes by. */
    const struct CMUnitTest through_the_kernel[] = {
        BENCH_TEST(jumbo_frames_are_filled, backend),
        BENCH_TEST(packets_beyond_the_envelopes_are_counted_as_dropped_unless_lossless, backend),
        BENCH_TEST(full_send_queue_takes_no_more_and_sends_just_what_it_took, backend),
        BENCH_TEST(packets_that_the_interface_drops_come_later_only_if_lossless, backend),
        BENCH_TEST(link_that_goes_down_loses_packets_unless_lossless_and_works_when_it_is_back,
                   backend),
        BENCH_TEST(rail_with_too_small_an_mtu_is_unavailable_unless_lossless, backend),
        BENCH_TEST(loopback_works_if_it_is_declared, backend),
    };

    print_message("Conformance of %s:\n", backend->name);
    int failed = cmocka_run_group_tests_name("conformance", tests, NULL, NULL);
    if (!backend->adapter)
        failed += cmocka_run_group_tests_name("through the kernel", through_the_kernel, NULL, NULL);
    return failed;
}
