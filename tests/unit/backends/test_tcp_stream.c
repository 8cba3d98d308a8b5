/* test_tcp_stream.c: frames on one connection, as they are written, pinned, read and lost. */
#include <errno.h>
#include <signal.h>
#include <sys/ioctl.h>

#include "tests/unit/backends/tcp_bench.h"

#define LONG_HEAD 24

static weft_packet long_packet(size_t body_length, bool pin)
{
    weft_packet packet = bench_packet(LONG_HEAD, body_length);

    packet.is_long = true;
    packet.pin = pin;
    return packet;
}

static void pass_long(size_t body_length, bool pin)
{
    weft_packet packet = long_packet(body_length, pin);
    bench_pass(&packet, 1);
}

static void set_send_buffer(size_t size)
{
    require(weft_inet_set_option(tcp_between(bench.tx, bench.rx)->fd, SOL_SOCKET, SO_SNDBUF, size));
}

/* Returns how many times the kernel stopped inside a frame. */
static size_t pass_counting_splits(const weft_packet *packets, size_t count)
{
    size_t splits = 0;

    for (weft_time deadline = unit_deadline(); count > 0; bench_poll()) {
        size_t taken = bench_offer(bench.tx, bench.rx, packets, count);
        patience(deadline);
        splits += taken > 0 && tcp_between(bench.tx, bench.rx)->unsent;
        packets += taken;
        count -= taken;
    }
    bench_collect();
    return splits;
}

static void open_narrow_pair(void)
{
    bench_open_pair();
    /* A buffer of a few segments would wait for delayed acknowledgements at every turn. */
    network_run(THERE, "ip route replace 10.0.0.0/24 dev r0 quickack 1");
    set_send_buffer(8 * WEFT_KIB);
    require(weft_inet_set_option(tcp_between(bench.rx, bench.tx)->fd, SOL_SOCKET, SO_RCVBUF,
                                 64 * WEFT_KIB));
}

TEST(writes_that_stop_inside_frames_lose_nothing)
{
    const uint8_t *dice = unit_noise();
    weft_packet packets[60];
    size_t splits = 0;

    open_narrow_pair();
    for (int round = 0; round < 30; round++) {
        for (size_t i = 0; i < WEFT_COUNT_OF(packets); i++, dice += 2)
            packets[i] = dice[0] < 8 ? long_packet(10000 + 301 * (size_t)dice[1], dice[0] % 2)
                                     : bench_packet(dice[0] % 40, 1 + 35 * (size_t)dice[1]);
        splits += pass_counting_splits(packets, WEFT_COUNT_OF(packets));
    }
    assert_true(splits > 0);
    assert_int_equal(bench.counters.connections, 2);
}

TEST(rest_of_a_partly_taken_packet_is_not_borrowed)
{
    static uint8_t body[256 * WEFT_KIB];
    weft_packet packet = long_packet(sizeof body, false);

    open_narrow_pair();
    bench_expect(bench.tx, bench.rx, &packet);
    packet.body = memcpy(body, packet.body, sizeof body);
    assert_int_equal(bench.backend->send(bench.tx, &bench.rx->address, &packet, 1), 1);
    assert_non_null(tcp_between(bench.tx, bench.rx)->unsent);
    memset(body, 0, sizeof body);
    bench_collect();
}

TEST(long_packets_are_read_into_place)
{
    bench_open_pair();
    size_t most = bench.tx->attr.max_long;
    pass_long(most, false);
    assert_in_range(bench.counters.placed_bytes, most - 16 * WEFT_KIB, most);
    for (size_t length = 1; length < most; length = 3 * length + 1)
        pass_long(length, false);
    assert_int_equal(bench.counters.pinned_bytes, 0);
}

TEST(long_packet_with_nowhere_to_go_is_skipped)
{
    weft_packet packet = long_packet(300 * WEFT_KIB, false);

    bench_open_pair();
    bench.homeless = true;
    assert_int_equal(bench.backend->send(bench.tx, &bench.rx->address, &packet, 1), 1);
    bench_pass_equal(3, 100);
    assert_int_equal(bench.dropped, 1);
    assert_int_equal(bench.counters.placed_bytes, 0);
}

/* A change made while the packet is held up shows at the receiver only if no copy was taken. */
TEST(pinned_body_is_read_from_the_senders_own_pages)
{
    static uint8_t body[8 * WEFT_KIB];
    weft_packet packet = long_packet(sizeof body, true);

    bench_open_pair();
    packet.body = memset(body, 1, sizeof body); /* or the kernel would pin its page of zeros */
    network_run(HERE, "tc qdisc add dev r0 root pfifo limit 0");
    assert_int_equal(bench_offer(bench.tx, bench.rx, &packet, 1), 1);
    assert_int_equal(bench.counters.pinned_bytes, sizeof body);
    memcpy(body, unit_noise(), sizeof body);
    network_run(HERE, "tc qdisc delete dev r0 root");
    bench_collect();
}

TEST(pinned_body_that_is_partly_taken_leaves_nothing_in_the_pipe)
{
    const weft_tcp_pipe *pipe;
    int left = -1;

    open_narrow_pair();
    pipe = &((weft_tcp_device *)bench.tx)->pipe;
    for (int round = 0; round < 3; round++) {
        uint64_t before = bench.counters.pinned_bytes;
        weft_packet packet = long_packet(bench.tx->attr.max_long, true);
        assert_int_equal(pass_counting_splits(&packet, 1), 1);
        assert_in_range(bench.counters.pinned_bytes - before, 1, packet.body_length - 1);
        require(pipe->open && ioctl(pipe->ends[0], FIONREAD, &left) == 0);
        assert_int_equal(left, 0);
    }
}

TEST(without_descriptors_for_a_pipe_bodies_are_copied_until_there_are_some)
{
    bench_open_pair();
    process_holdings before = process_holds();
    for (unsigned allowed = 0; allowed < 3; allowed++) {
        process_limit_descriptors(allowed);
        pass_long(200 * WEFT_KIB, true);
        process_lift_limit();
        assert_int_equal(bench.counters.pinned_bytes, 0);
        process_assert_holds(before);
    }
    pass_long(200 * WEFT_KIB, true);
    assert_true(bench.counters.pinned_bytes > 0);
    assert_int_equal(process_holds().inheritable, before.inheritable);
}

/* Returns the socket of a connection whose every write now fails with EPIPE. */
static int lose_the_peer(void)
{
    bench_open_pair();
    int fd = tcp_between(bench.tx, bench.rx)->fd;
    bench_close(bench.rx);
    for (weft_time deadline = unit_deadline(); send(fd, "", 1, MSG_NOSIGNAL) > 0 || errno != EPIPE;
         unit_sleep(WEFT_MS))
        patience(deadline);
    return fd;
}

static bool sigpipe_is(int (*get)(sigset_t *))
{
    sigset_t set;
    return get(&set) == 0 && sigismember(&set, SIGPIPE);
}

static int blocked(sigset_t *set)
{
    return pthread_sigmask(SIG_BLOCK, NULL, set);
}

static void pin_in_vain(int fd)
{
    weft_tcp_pipe *pipe = &((weft_tcp_device *)bench.tx)->pipe;

    assert_int_equal(weft_tcp_send_pinned(pipe, fd, (weft_slice){unit_noise(), 100000}), -1);
    assert_int_equal(errno, EPIPE);
    assert_true(pipe->open);
}

/* The signal would end the process. */
TEST(writing_to_a_peer_that_has_gone_raises_no_sigpipe)
{
    signal(SIGPIPE, SIG_DFL);
    for (size_t length = 100; length <= 100000; length *= 1000) {
        weft_packet packet = long_packet(length, false);
        pin_in_vain(lose_the_peer());
        assert_false(sigpipe_is(blocked));
        weft_address gone =
            weft_tcp_connection_of(((weft_tcp_device *)bench.tx)->connections.next)->peer;
        assert_int_equal(bench.backend->send(bench.tx, &gone, &packet, 1), 1);
        assert_int_equal(bench.tx->last_error, EPIPE);
    }
}

TEST(program_that_blocks_sigpipe_finds_only_its_own)
{
    int fd = lose_the_peer();
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    pin_in_vain(fd);
    assert_true(sigpipe_is(blocked) && !sigpipe_is(sigpending));
    raise(SIGPIPE);
    pin_in_vain(fd);
    assert_int_equal(sigtimedwait(&set, NULL, &(struct timespec){0}), SIGPIPE);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

static void expect_break_and_recovery(void)
{
    /* With no call of `maintain`, which would open the connection again. */
    for (weft_time deadline = unit_deadline(); bench.breaks < 2; bench_receive(bench.rx)) {
        patience(deadline);
        bench_receive(bench.tx);
    }
    assert_int_equal(tcp_count(bench.tx) + tcp_count(bench.rx), 0);
    bench_forget();
    pass_long(100 * WEFT_KIB, true);
    bench_pass_equal(3, 100);
    assert_int_equal(bench.breaks, 2);
    bench.breaks = 0;
}

TEST(reset_is_reported_at_both_ends_and_the_next_send_reconnects)
{
    bench_open_pair();
    tcp_reset(bench.rx, bench.tx);
    while (bench.breaks == 0) {
        bench_await(bench.tx->fd);
        bench_receive(bench.tx);
    }
    assert_memory_equal(&bench.broken, &bench.rx->address, sizeof bench.broken);
    assert_int_equal(bench.tx->last_error, ECONNRESET);
    expect_break_and_recovery();
    assert_int_equal(bench.counters.resets, 2);
    assert_int_equal(bench.counters.connections, 4);
}

TEST(reset_in_mid_frame_abandons_that_frame)
{
    weft_packet packet = long_packet(512 * WEFT_KIB, false);

    open_narrow_pair();
    assert_int_equal(bench.backend->send(bench.tx, &bench.rx->address, &packet, 1), 1);
    bench_poll_until(bench.counters.placed_bytes > 0);
    tcp_reset(bench.tx, bench.rx);
    expect_break_and_recovery();
}

/* The receiver has read all there is, so a plain close would look orderly to the sender. */
TEST(damaged_prefix_breaks_the_connection_for_the_sender_too)
{
    bench_open_pair();
    assert_int_equal(send(tcp_between(bench.tx, bench.rx)->fd, unit_noise(), 100, 0), 100);
    expect_break_and_recovery();
    assert_int_equal(bench.counters.damaged, 1);
}

TEST(stream_that_ends_inside_a_frame_is_a_break)
{
    bench_open_pair();
    int fd = tcp_between(bench.tx, bench.rx)->fd;
    require(send(fd, unit_noise(), 3, 0) == 3 && shutdown(fd, SHUT_WR) == 0);
    expect_break_and_recovery();
}

TEST(closing_a_device_still_delivers_what_the_kernel_took)
{
    weft_packet packet = long_packet(200 * WEFT_KIB, false);

    bench_open_pair();
    set_send_buffer(WEFT_MIB);
    assert_int_equal(bench_offer(bench.tx, bench.rx, &packet, 1), 1);
    assert_null(tcp_between(bench.tx, bench.rx)->unsent);
    bench_close(bench.tx);
    bench_collect();
    bench_poll_until(tcp_count(bench.rx) == 0);
    assert_int_equal(bench.breaks, 0);
}

int test_tcp_stream(void)
{
    const struct CMUnitTest tests[] = {
        TCP_TEST(writes_that_stop_inside_frames_lose_nothing),
        TCP_TEST(rest_of_a_partly_taken_packet_is_not_borrowed),
        TCP_TEST(long_packets_are_read_into_place),
        TCP_TEST(long_packet_with_nowhere_to_go_is_skipped),
        TCP_TEST(pinned_body_is_read_from_the_senders_own_pages),
        TCP_TEST(pinned_body_that_is_partly_taken_leaves_nothing_in_the_pipe),
        TCP_TEST(without_descriptors_for_a_pipe_bodies_are_copied_until_there_are_some),
        TCP_TEST(writing_to_a_peer_that_has_gone_raises_no_sigpipe),
        TCP_TEST(program_that_blocks_sigpipe_finds_only_its_own),
        TCP_TEST(reset_is_reported_at_both_ends_and_the_next_send_reconnects),
        TCP_TEST(reset_in_mid_frame_abandons_that_frame),
        TCP_TEST(damaged_prefix_breaks_the_connection_for_the_sender_too),
        TCP_TEST(stream_that_ends_inside_a_frame_is_a_break),
        TCP_TEST(closing_a_device_still_delivers_what_the_kernel_took),
    };
    return cmocka_run_group_tests_name("tcp_stream", tests, NULL, NULL);
}
