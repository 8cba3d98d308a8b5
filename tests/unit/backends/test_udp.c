#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "common/backends/backend.h"
#include "common/backends/inet.h"
#include "tests/unit/backends/bench.h"

/* Passes a run of ten packets, and returns how many came in the first datagram. */
static size_t pass_run(size_t length)
{
    bench_send(10, length);
    bench_await(bench.rx->fd);
    ssize_t first = recv(bench.rx->fd, NULL, 0, MSG_PEEK | MSG_TRUNC);
    bench_collect();
    return (size_t)first / (2 + length);
}

TEST(offload_may_be_on_or_off_at_either_end)
{
    for (int ends = 0; ends < 4; ends++) {
        bench.config.offload = ends & 1;
        bench.tx = bench_open(HERE);
        bench.config.offload = ends & 2;
        bench.rx = bench_open(THERE);
        assert_int_equal(pass_run(1000), ends == 3 ? 10 : 1);
        bench_pass_equal(bench_batch_max(1470), 1470);
        bench_pass_equal(bench_batch_max(1), 1);
    }
}

static void note_port(void *context, const weft_address *from, const uint8_t *packet, size_t length)
{
    (void)packet;
    (void)length;
    *(unsigned *)context =
        from->bytes[WEFT_INET_PORT_AT] * 256U + from->bytes[WEFT_INET_PORT_AT + 1];
}

static unsigned source_port_of(uint8_t flow)
{
    weft_packet packet = bench_packet(20, 0);
    unsigned port = 0;

    packet.flow = flow;
    network_enter(HERE);
    assert_int_equal(weft_backend_udp.send(bench.tx, &bench.rx->address, &packet, 1), 1);
    bench_await(bench.rx->fd);
    assert_int_equal(weft_backend_udp.receive(bench.rx, note_port, &port), 1);
    return port;
}

TEST(flows_have_ports_of_their_own_within_the_limits_until_they_are_idle)
{
    bench.config.max_flows = 2;
    bench.config.port_min = 20000;
    bench.config.port_range = 1000;
    bench_open_pair();
    size_t descriptors = process_holds().descriptors;

    unsigned first = source_port_of(1);
    assert_in_range(first, 20500, 20999);
    assert_int_equal(source_port_of(1), first);
    assert_int_not_equal(source_port_of(2), first);
    assert_int_equal(source_port_of(3), 20000);
    assert_int_equal(source_port_of(0), 20000);
    assert_int_equal(process_holds().descriptors, descriptors + 2);
    bench_poll_until(process_holds().descriptors == descriptors);
}

TEST(nic_without_offloads_still_carries_runs)
{
    network_run(HERE, "ethtool -K r0 tx off gso off tx-udp-segmentation off >/dev/null");
    bench_open_pair();
    assert_int_equal(pass_run(1000), 1);
    bench_pass_equal(bench_batch_max(1470), 1470);
}

TEST(segments_refused_in_mid_run_are_sent_one_by_one)
{
    bench_open_pair();
    assert_int_equal(pass_run(1400), 10);
    /* The kernel makes no segments for a socket that sends no checksums. */
    assert_true(weft_inet_set_option(bench.tx->fd, SOL_SOCKET, SO_NO_CHECK, 1));
    assert_int_equal(pass_run(1400), 1);
    assert_int_equal(pass_run(1400), 1);
    assert_int_equal(bench.tx->last_error, 0);
}

/* Passes a batch in which those that are longer than 1000 bytes must be lost. */
static void pass_the_short_ones(const size_t *lengths, size_t count)
{
    weft_packet packets[WEFT_BATCH_MAX];

    for (size_t i = 0; i < count; i++) {
        bench_fill(&packets[i], 1, lengths[i]);
        if (lengths[i] <= 1000)
            bench_expect(bench.tx, bench.rx, &packets[i]);
    }
    assert_int_equal(bench.backend->send(bench.tx, &bench.rx->address, packets, count), count);
    bench_collect();
}

static void lose_what_exceeds_a_lowered_mtu(void)
{
    static const size_t lengths[] = {1400, 500, 500, 1400, 1400, 1400, 700, 1300, 1400, 900, 900};

    bench_open_pair();
    network_run(HERE, "ip link set r0 mtu 1280");
    /* The later rounds go by the connected socket. */
    for (size_t round = 0; round < 5; round++)
        for (size_t count = 1; count <= WEFT_COUNT_OF(lengths); count++)
            pass_the_short_ones(lengths, count);
    assert_int_equal(bench.tx->last_error, EMSGSIZE);
    network_run(HERE, "ip link set r0 mtu 1500");
    assert_int_equal(pass_run(1400), 10);
}

TEST(packet_above_a_lowered_mtu_is_lost_alone_and_segments_stay_on)
{
    lose_what_exceeds_a_lowered_mtu();
}

TEST(ipv6_is_not_fragmented_either)
{
    network_add_ipv6(0, false);
    for (int host = 0; host < HOSTS; host++)
        network_run(host, "ip -4 address flush dev r0");
    lose_what_exceeds_a_lowered_mtu();
    assert_int_equal(bench.tx->attr.max_packet, 1450);
    bench_pass_equal(bench_batch_max(1450), 1450);
}

/* This is what an ICMP message leaves behind, be it true or not. */
TEST(mtu_of_the_route_is_not_believed)
{
    bench_open_pair();
    network_run(HERE, "ip route add 10.0.0.2 dev r0 mtu 1000");
    assert_int_equal(pass_run(1400), 10);
    bench_pass_equal(1, 1400);
    network_run(HERE, "nstat -asz IpFragCreates | grep -q 'IpFragCreates  *0 '");
}

static void connect_to(const weft_address *address)
{
    weft_packet packet = bench_packet(10, 0);

    for (int i = 0; i < 100; i++)
        assert_int_equal(bench.backend->send(bench.tx, address, &packet, 1), 1);
}

TEST(error_that_icmp_left_on_the_socket_costs_no_packet)
{
    bench.config.port_min = 5000;
    for (size_t count = 1; count <= 2; count++) {
        bench_open_pair();
        weft_address address = bench.rx->address;
        bench_close(bench.rx);
        connect_to(&address);
        struct pollfd failed = {.fd = bench.tx->other_fd};
        for (weft_time deadline = unit_deadline(); poll(&failed, 1, 1) == 0;) {
            patience(deadline);
            send(failed.fd, "", 0, 0);
        }
        bench.rx = bench_open(THERE);
        bench_pass_equal(count, 100);
        assert_int_equal(bench.tx->last_error, ECONNREFUSED);
        bench_close_all();
    }
}

TEST(hosts_that_do_not_answer_arp_do_not_stop_traffic_to_others)
{
    weft_packet packets[40];

    bench.config.envelope_count = 16;
    bench.tx = bench_open(HERE);
    bench.config.envelope_count = 1024;
    bench.rx = bench_open(THERE);
    bench_pass_equal(1, 100);
    process_holdings before = process_holds();
    /* The kernel now holds their packets for longer than the test may take. */
    network_run(HERE, "echo 10000 >/proc/sys/net/ipv4/neigh/r0/mcast_solicit");
    bench_fill(packets, WEFT_COUNT_OF(packets), 1400);
    weft_address absent = bench.rx->address;
    for (int round = 0; round < 3; round++) {
        do
            require(++absent.bytes[sizeof(weft_ip) - 1] < 250);
        while (bench.backend->send(bench.tx, &absent, packets, WEFT_COUNT_OF(packets)) > 0);
        bench_pass(packets, WEFT_COUNT_OF(packets));
    }
    bench_poll_until(process_holds().descriptors == before.descriptors);
}

TEST(loopback_is_not_held_to_the_range)
{
    weft_rail rail = network_rail(HERE, "lo");

    bench.config.port_min = 5000;
    bench.config.port_range = 1;
    for (int i = 0; i < 2; i++)
        assert_int_equal(bench_try_open(&rail, &bench.tx), WEFT_OK);
}

/* Keeps the buffer full while it is being read, which is when the kernel charges the most. */
static void keep_full(size_t batch)
{
    size_t capacity = bench.rx->attr.capacity;
    weft_time deadline = unit_deadline();

    for (size_t sent = 0; sent < 2 * capacity;) {
        size_t count = weft_min(batch, capacity - bench_missing());
        patience(deadline);
        if (count > 0)
            bench_send(count, bench.rx->attr.max_packet);
        else
            bench_receive(bench.rx);
        sent += count;
        if (bench.backend->take_overruns(bench.rx) > 0)
            fail_msg("%zu envelopes of %u bytes overran, in batches of %zu", capacity,
                     bench.rx->attr.max_packet, batch);
    }
    bench_collect();
}

TEST(capacity_fits_the_buffer_that_was_granted)
{
    static const size_t sizes[] = {256, 512, 1470, 1536, 3584, 8970};
    static const size_t counts[] = {4, 16, 65536};

    network_set_mtu(9000);
    for (size_t i = 0; i < 2 * WEFT_COUNT_OF(sizes); i++) {
        for (size_t j = 0; j < WEFT_COUNT_OF(counts); j++) {
            bench.config.envelope_size = sizes[i / 2];
            bench.config.envelope_count = counts[j];
            bench.config.offload = true;
            bench.tx = bench_open(HERE);
            bench.config.offload = i % 2;
            bench.rx = bench_open(THERE);
            assert_in_range(bench.rx->attr.capacity, 4, counts[j]);
            keep_full(1);
            keep_full(7);
            bench_close_all();
        }
    }
}

TEST(empty_and_oversized_datagrams_are_rejected)
{
    struct sockaddr_in to = {
        .sin_family = AF_INET, .sin_port = htons(5000), .sin_addr.s_addr = inet_addr("10.0.0.2")};

    bench.config.port_min = 5000;
    bench.config.envelope_size = 256;
    bench.config.offload = false;
    bench_open_pair();
    for (size_t length = 0; length <= 1000; length += 1000)
        assert_int_equal(
            sendto(bench.tx->fd, unit_noise(), length, 0, (struct sockaddr *)&to, sizeof to),
            length);
    for (weft_time deadline = unit_deadline(); bench.counters.rejected < 2;) {
        patience(deadline);
        assert_int_equal(bench_receive(bench.rx), 0);
    }
    bench_pass_equal(3, 256);
}

TEST(port_that_nobody_holds_does_not_disturb_the_sender)
{
    weft_packet packet = bench_packet(10, 0);

    bench.config.port_min = 5000;
    bench_open_pair();
    weft_address nobody = bench.rx->address;
    nobody.bytes[WEFT_INET_PORT_AT + 1]++;
    assert_int_equal(bench.backend->send(bench.tx, &nobody, &packet, 1), 1);
    bench_pass_equal(1, 100);
    assert_int_equal(bench.tx->last_error, 0);
}

/* Sends one packet to the device, and returns whether it came by the connected socket. */
static bool comes_connected(weft_device *from, weft_device *to)
{
    weft_packet packet = bench_packet(20, 80);
    struct pollfd fds[] = {{.fd = to->fd, .events = POLLIN},
                           {.fd = to->other_fd, .events = POLLIN}};

    assert_int_equal(bench_offer(from, to, &packet, 1), 1);
    assert_int_equal(poll(fds, 2, 30000), 1);
    bench_collect();
    return fds[1].revents;
}

TEST(connected_socket_follows_the_traffic_and_others_are_still_heard)
{
    weft_device *device = bench_open(HERE);
    weft_device *peers[] = {bench_open(THERE), bench_open(THERE)};

    assert_false(comes_connected(peers[0], device));
    for (int turn = 0; turn < 4; turn++) {
        for (int i = 0; i < 100; i++)
            comes_connected(device, peers[turn % 2]);
        assert_true(comes_connected(peers[turn % 2], device));
        assert_false(comes_connected(peers[1 - turn % 2], device));
    }
}

/* Hosts may share an address, such as a container bridge's, and with port_min a port too. */
TEST(packet_sent_to_the_device_itself_is_read)
{
    weft_packet packet = bench_packet(20, 80);

    bench.tx = bench_open(HERE);
    assert_int_equal(bench_offer(bench.tx, bench.tx, &packet, 1), 1);
    bench_collect();
    assert_false(bench_readable(bench.tx->other_fd, 0));
}

TEST(nobody_else_can_share_the_port)
{
    bench.config.port_min = 5000;
    bench.tx = bench_open(HERE);

    weft_inet_name name;
    socklen_t size = weft_inet_name_of(&bench.tx->address, &bench.tx->rail, &name);
    network_enter(HERE);
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    assert_true(weft_inet_set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1));
    assert_int_equal(bind(fd, &name.any, size), -1);
    assert_int_equal(errno, EADDRINUSE);
    close(fd);
}

TEST(no_privilege_is_needed)
{
    process_allow_raw_sockets(false);
    bench_open_pair();
    assert_int_equal(pass_run(1000), 10);
}

int test_udp(void)
{
    const struct CMUnitTest tests[] = {
        BENCH_TEST(offload_may_be_on_or_off_at_either_end, &weft_backend_udp),
        BENCH_TEST(flows_have_ports_of_their_own_within_the_limits_until_they_are_idle,
                   &weft_backend_udp),
        BENCH_TEST(nic_without_offloads_still_carries_runs, &weft_backend_udp),
        BENCH_TEST(segments_refused_in_mid_run_are_sent_one_by_one, &weft_backend_udp),
        BENCH_TEST(packet_above_a_lowered_mtu_is_lost_alone_and_segments_stay_on,
                   &weft_backend_udp),
        BENCH_TEST(ipv6_is_not_fragmented_either, &weft_backend_udp),
        BENCH_TEST(mtu_of_the_route_is_not_believed, &weft_backend_udp),
        BENCH_TEST(error_that_icmp_left_on_the_socket_costs_no_packet, &weft_backend_udp),
        BENCH_TEST(hosts_that_do_not_answer_arp_do_not_stop_traffic_to_others, &weft_backend_udp),
        BENCH_TEST(loopback_is_not_held_to_the_range, &weft_backend_udp),
        BENCH_TEST(capacity_fits_the_buffer_that_was_granted, &weft_backend_udp),
        BENCH_TEST(empty_and_oversized_datagrams_are_rejected, &weft_backend_udp),
        BENCH_TEST(port_that_nobody_holds_does_not_disturb_the_sender, &weft_backend_udp),
        BENCH_TEST(connected_socket_follows_the_traffic_and_others_are_still_heard,
                   &weft_backend_udp),
        BENCH_TEST(packet_sent_to_the_device_itself_is_read, &weft_backend_udp),
        BENCH_TEST(nobody_else_can_share_the_port, &weft_backend_udp),
        BENCH_TEST(no_privilege_is_needed, &weft_backend_udp),
    };
    return cmocka_run_group_tests_name("udp", tests, NULL, NULL);
}
