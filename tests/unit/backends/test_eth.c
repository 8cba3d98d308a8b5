#include <sys/socket.h>
#include <unistd.h>

#include "common/backends/backend.h"
#include "common/backends/eth/frame.h"
#include "common/backends/eth/socket.h"
#include "tests/unit/backends/bench.h"

/* A packet socket of the test's own, to see frames and to make them. */
static int open_tap(int host)
{
    weft_rail rail = network_rail(host, "r0");
    int fd = socket(AF_PACKET, SOCK_RAW, 0);

    require(fd >= 0 && weft_eth_socket_bind(fd, &rail, WEFT_ETH_TYPE));
    return fd;
}

static size_t write_frame(uint8_t *frame, const weft_packet *packet)
{
    return weft_eth_frame_write(frame, &bench.tx->address, &bench.rx->address, packet);
}

static void inject(const uint8_t *frame, size_t length)
{
    int tap = open_tap(HERE);

    assert_int_equal(send(tap, frame, length, 0), length);
    close(tap);
}

TEST(wire_carries_the_frame_and_nothing_else)
{
    uint8_t expected[ETH_FRAME_LEN];
    uint8_t seen[ETH_FRAME_LEN];

    bench_open_pair();
    int tap = open_tap(THERE);
    weft_packet packets[] = {bench_packet(30, 70), {0}};
    size_t length = write_frame(expected, packets);
    packets[1] = packets[0];
    bench_pass(packets, 1);
    bench_pass(packets, 2);
    for (int i = 0; i < 3; i++) {
        bench_await(tap);
        assert_int_equal(recv(tap, seen, sizeof seen, 0), length);
        assert_memory_equal(seen, expected, length);
        assert_memory_equal(seen, "\2\0\0\0\0\2\2\0\0\0\0\1\x88\xb5", ETH_HLEN);
    }
    close(tap);
}

TEST(frame_padded_by_a_nic_gives_the_packet_that_was_sent)
{
    uint8_t frame[ETH_ZLEN] = {0};
    weft_packet packet = bench_packet(3, 0);

    bench_open_pair();
    assert_true(write_frame(frame, &packet) < sizeof frame);
    bench_expect(bench.tx, bench.rx, &packet);
    inject(frame, sizeof frame);
    bench_collect();
}

TEST(damaged_frame_is_counted_and_dropped)
{
    uint8_t frame[ETH_FRAME_LEN];
    weft_packet packet = bench_packet(30, 70);

    bench_open_pair();
    size_t length = write_frame(frame, &packet);
    inject(frame, length - 1);
    frame[length - 1] ^= 1;
    inject(frame, length);
    for (weft_time deadline = unit_deadline(); bench.counters.damaged < 2;) {
        patience(deadline);
        assert_int_equal(bench_receive(bench.rx), 0);
    }
    bench_pass(&packet, 1);
    assert_int_equal(bench.counters.damaged, 2);
}

TEST(frames_for_other_stations_use_no_envelope)
{
    bench.config.envelope_count = 16;
    bench_open_pair();
    weft_device *bystander = bench_open(THERE);
    for (int i = 0; i < 100; i++)
        bench_pass_equal(1, 100);
    assert_false(bench_readable(bystander->fd, 0));
    assert_int_equal(bench.backend->take_overruns(bystander), 0);
    assert_int_equal(bench.counters.damaged, 0);
}

TEST(no_ip_address_is_needed)
{
    for (int host = 0; host < HOSTS; host++)
        network_run(host, "ip address flush dev r0");
    bench_open_pair();
    assert_int_equal(bench.tx->rail.address_count, 0);
    bench_pass_equal(1, 100);
    bench_pass_equal(5, 100);
}

static void send_longest_batch(void *packets)
{
    bench.backend->send(bench.tx, &bench.rx->address, packets, bench_batch_max(1000));
}

TEST(batch_takes_one_system_call)
{
    weft_packet packets[WEFT_BATCH_MAX];

    bench_open_pair();
    bench_pass_equal(2, 1000);
    bench_fill(packets, bench_batch_max(1000), 1000);
    for (size_t i = 0; i < bench_batch_max(1000); i++)
        bench_expect(bench.tx, bench.rx, &packets[i]);
    assert_true(bench_missing() > 1);
    assert_int_equal(process_count_calls(send_longest_batch, packets), 1);
    bench_collect();
}

TEST(frame_above_a_lowered_mtu_does_not_stop_the_ring)
{
    bench_open_pair();
    network_set_mtu(1000);
    for (size_t count = 1; count <= 3; count++) {
        bench_send(count, 1200);
        bench_forget();
        bench_pass_equal(3, 900);
    }
}

TEST(frame_above_a_lowered_mtu_does_not_take_its_batch_with_it)
{
    weft_packet packets[] = {bench_packet(20, 500), bench_packet(20, 1200), bench_packet(20, 600)};

    bench_open_pair();
    network_set_mtu(1000);
    bench_expect(bench.tx, bench.rx, &packets[0]);
    bench_expect(bench.tx, bench.rx, &packets[2]);
    assert_int_equal(bench.backend->send(bench.tx, &bench.rx->address, packets, 3), 3);
    bench_collect();
}

TEST(first_frame_after_the_link_was_down_is_not_lost)
{
    bench_open_pair();
    for (size_t count = 1; count <= 2; count++) {
        network_set_link(false);
        network_set_link(true);
        bench_pass_equal(count, 100);
    }
    assert_int_equal(bench.tx->last_error, 0);
}

TEST(without_cap_net_raw_it_is_unavailable_and_says_so)
{
    weft_rail rail = network_rail(HERE, "r0");

    process_allow_raw_sockets(false);
    assert_int_equal(bench_try_open(&rail, &bench.tx), WEFT_ERR_UNAVAILABLE);
    assert_contains(bench.why.string, "needs CAP_NET_RAW; udp needs no privilege");
}

TEST(address_is_shown_without_the_secret_of_its_station)
{
    weft_text text = {0};

    bench.backend->describe(&(weft_address){{2, 0, 0, 0, 0xab, 1, 0xde, 0xad, 0, 7}}, &text);
    assert_string_equal(text.string, "02:00:00:00:ab:01/dead");
}

int test_eth(void)
{
    const struct CMUnitTest tests[] = {
        BENCH_TEST(wire_carries_the_frame_and_nothing_else, &weft_backend_eth),
        BENCH_TEST(frame_padded_by_a_nic_gives_the_packet_that_was_sent, &weft_backend_eth),
        BENCH_TEST(damaged_frame_is_counted_and_dropped, &weft_backend_eth),
        BENCH_TEST(frames_for_other_stations_use_no_envelope, &weft_backend_eth),
        BENCH_TEST(no_ip_address_is_needed, &weft_backend_eth),
        BENCH_TEST(batch_takes_one_system_call, &weft_backend_eth),
        BENCH_TEST(frame_above_a_lowered_mtu_does_not_stop_the_ring, &weft_backend_eth),
        BENCH_TEST(frame_above_a_lowered_mtu_does_not_take_its_batch_with_it, &weft_backend_eth),
        BENCH_TEST(first_frame_after_the_link_was_down_is_not_lost, &weft_backend_eth),
        BENCH_TEST(without_cap_net_raw_it_is_unavailable_and_says_so, &weft_backend_eth),
        BENCH_TEST(address_is_shown_without_the_secret_of_its_station, &weft_backend_eth),
    };
    return cmocka_run_group_tests_name("eth", tests, NULL, NULL);
}
