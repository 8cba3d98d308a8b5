/* test_transfers.c: long packets, which go from one process's own memory to another's. */
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/unit/verbs/rig.h"

#define PIECE (8 * WEFT_KIB)

static size_t move_every_kind_of_piece(void)
{
    static const size_t lengths[] = {1, 1023, 1024, 1025, 4097, 70000, WEFT_MIB};

    for (size_t i = 0; i < WEFT_COUNT_OF(lengths); i++)
        rig_move(i * 683, lengths[i]);
    return WEFT_COUNT_OF(lengths);
}

TEST(body_of_a_get_is_read_and_each_buffer_is_registered_once)
{
    rig_open_pair();
    assert_int_equal(bench.tx->attr.max_long, WEFT_MIB);
    size_t count = move_every_kind_of_piece();
    assert_int_equal(bench.counters.rdma_reads, count);
    assert_int_equal(bench.counters.rdma_writes, 0);
    assert_int_equal(bench.counters.registrations, 2);
    assert_int_equal(bench.counters.cache_hits, 2 * (count - 1));
}

TEST(body_of_a_put_is_written)
{
    rig.is_put = true;
    rig_open_pair();
    size_t count = move_every_kind_of_piece();
    assert_int_equal(bench.counters.rdma_writes, count);
    assert_int_equal(bench.counters.rdma_reads, 0);
}

TEST(adapter_that_serves_no_reads_writes_instead)
{
    bench.tx = bench_open(HERE);
    bench.rx = bench_open(THERE);
    rig_inside(bench.tx)->limits.max_qp_rd_atom = 0;
    bench_connect(bench.tx, bench.rx);
    rig_move(5, PIECE);
    assert_int_equal(bench.counters.rdma_writes, 1);
    assert_int_equal(bench.counters.rdma_reads, 0);
}

TEST(adapter_without_inline_data_copies_everything)
{
    rig.is_put = true;
    rig_open_pair();
    rig_inside(bench.tx)->max_inline = rig_inside(bench.rx)->max_inline = 0;
    bench_pass_equal(40, 1);
    rig_move(5, PIECE);
}

TEST(without_a_budget_each_piece_is_registered_and_dropped)
{
    bench.cache.budget = 0;
    rig_open_pair();
    for (size_t round = 1; round <= 3; round++) {
        rig_move(0, PIECE);
        assert_int_equal(bench.counters.registrations, 2 * round);
        assert_int_equal(bench.cache.pinned_bytes, 0);
    }
}

TEST(read_only_memory_can_be_sent)
{
    require(mprotect(rig.source, RIG_BYTES, PROT_READ) == 0);
    rig_open_pair();
    rig_move(100, PIECE);
    rig.is_put = true;
    rig_move(100, PIECE);
    assert_int_equal(bench.counters.pin_failures, 0);
}

TEST(memory_that_was_given_back_is_sent_fresh)
{
    rig_open_pair();
    rig_move(0, PIECE);
    require(madvise(rig.source, PIECE, MADV_DONTNEED) == 0);
    memcpy(rig.source, unit_noise() + 1, PIECE);
    rig_move(0, PIECE);
    assert_int_equal(bench.counters.cache_invalidations, 1);
}

TEST(parent_sends_fresh_data_after_a_fork_and_the_child_keeps_its_own)
{
    int gate[2];
    int status = -1;

    rig_open_pair();
    rig_move(0, PIECE);
    require(pipe(gate) == 0);
    pid_t child = fork();
    if (child == 0) {
        close(gate[1]);
        _exit(read(gate[0], &status, 1) != 0 || memcmp(rig.source, unit_noise(), PIECE) != 0);
    }
    memcpy(rig.source, unit_noise() + 1, PIECE);
    rig_move(0, PIECE);
    bench_pass_equal(3, 1000);
    close(gate[0]);
    close(gate[1]);
    require(waitpid(child, &status, 0) == child);
    assert_int_equal(status, 0);
}

/* The first is written, which takes longest, so all the others are ready before their turn. */
TEST(packets_are_delivered_in_order_whatever_finishes_first)
{
    const size_t longs = 6;
    const size_t shorts = 3; /* behind each */

    rig_open_pair();
    for (size_t i = 0; i < longs; i++) {
        rig.is_put = i % 3 == 0;
        bench.homeless = i == 4;
        require(rig_offer(i * PIECE, PIECE));
        bench_send(shorts, 100);
        rig_poll_until(bench.rx, rig_connection(bench.rx, bench.tx)->waiting == (i + 1) * shorts);
    }
    assert_int_equal(bench.repaid, 0);
    bench_collect();
    assert_int_equal(bench.repaid, longs);
    assert_int_equal(bench.dropped, 1);
    for (size_t i = 0; i < longs; i++) {
        assert_int_equal(rig.arrived[i].offset, i * PIECE);
        assert_int_equal(rig.arrived[i].shorts_missing, (longs - i) * shorts);
    }
}

TEST(sender_stays_within_what_a_receiver_must_hold)
{
    rig.is_put = true;
    rig_open_pair();
    weft_verbs_connection *connection = rig_connection(bench.tx, bench.rx);
    for (size_t i = 0; i < WEFT_VERBS_OFFERS_MAX; i++)
        require(rig_offer(i * PIECE, PIECE));
    uint64_t hits = bench.counters.cache_hits;
    assert_false(rig_offer(0, PIECE));
    assert_int_equal(bench.counters.cache_hits, hits);

    weft_packet packets[2];
    bench_fill(packets, 2, 10);
    connection->shorts += WEFT_VERBS_BEHIND_MAX - 1;
    assert_int_equal(bench_offer(bench.tx, bench.rx, packets, 2), 1);
    bench_poll_until(connection->released == WEFT_VERBS_OFFERS_MAX);
    bench_pass_equal(2, 10);
    assert_int_equal(bench.repaid, WEFT_VERBS_OFFERS_MAX);
    assert_int_equal(bench.breaks, 0);
}

TEST(numbers_of_offers_wrap)
{
    rig_open_pair();
    weft_verbs_connection *out = rig_connection(bench.tx, bench.rx);
    weft_verbs_connection *in = rig_connection(bench.rx, bench.tx);
    const uint32_t starts[] = {WEFT_VERBS_MASK_24 - 1, UINT32_MAX - 1};
    for (size_t i = 0; i < WEFT_COUNT_OF(starts); i++) {
        out->offered = out->released = in->taken = in->delivered = in->told = starts[i];
        for (int round = 0; round < 4; round++) {
            rig.is_put = round % 2;
            rig_move(0, PIECE);
        }
    }
    assert_int_equal(bench.breaks, 0);
}

TEST(receiver_that_cannot_pin_declines_and_the_sender_copies_for_a_while)
{
    require(mprotect(rig.landing, RIG_BYTES, PROT_READ) == 0);
    rig_open_pair();
    require(rig_offer(0, PIECE));
    bench_send(1, 100);
    bench_poll_until(bench.breaks > 0 && bench_missing() == 0);
    assert_memory_equal(&bench.broken, &bench.rx->address, sizeof bench.broken);
    assert_int_equal(rig.lost, 1);
    assert_int_equal(bench.repaid, 0);
    assert_int_equal(bench.counters.pin_failures, 1);
    assert_int_equal(bench.counters.resets, 0);

    /* Set outright, so that a stalled machine cannot end the while early. */
    weft_verbs_connection *connection = rig_connection(bench.tx, bench.rx);
    assert_true(connection->copy_until > 0);
    connection->copy_until = WEFT_NEVER;
    assert_false(rig_pin(0, PIECE));
    connection->copy_until = weft_clock_now();
    require(mprotect(rig.landing, RIG_BYTES, PROT_READ | PROT_WRITE) == 0);
    rig_move(0, PIECE);
}

TEST(disconnect_ends_a_loan_and_nothing_is_written_after_that)
{
    static const uint8_t zeros[PIECE];

    rig.is_put = true;
    rig_open_pair();
    require(rig_offer(0, PIECE));
    rig_poll_until(bench.rx, rig.borrowed == 1);
    /* The sender is not to hear of it, so that it does write. */
    weft_verbs_drain(rig_inside(bench.rx), rig_connection(bench.rx, bench.tx), 0);
    assert_int_equal(rig.lost, 0);
    rig_poll_until(bench.rx, rig.lost == 1);

    bench_poll_until(bench.breaks >= 2);
    assert_int_equal(bench.counters.rdma_writes, 1);
    assert_int_equal(bench.tx->last_error, ETIMEDOUT);
    assert_memory_equal(rig.landing, zeros, PIECE);
    assert_int_equal(bench.cache.pinned_bytes, bench.cache.idle_bytes);
    rig_move(0, PIECE);
}

TEST(disconnect_amid_reads_repays_every_loan_once)
{
    rig_open_pair();
    for (size_t i = 0; i < 4; i++)
        require(rig_offer(i * 128 * WEFT_KIB, 128 * WEFT_KIB));
    rig_poll_until(bench.rx, rig.borrowed > 0);
    bench.backend->disconnect(bench.rx, &bench.tx->address);
    bench_poll_until(bench.breaks == 2);
    assert_true(rig.lost > 0);
    assert_int_equal(rig.lost + bench.repaid, rig.borrowed);
    assert_int_equal(bench.cache.pinned_bytes, bench.cache.idle_bytes);
}

TEST(closing_with_loans_out_calls_no_hook)
{
    rig.is_put = true;
    rig_open_pair();
    require(rig_offer(0, PIECE));
    rig_poll_until(bench.rx, rig.borrowed == 1);
    require(rig_pin(0, PIECE));
    bench_close_all();
    assert_int_equal(rig.lost + bench.repaid + bench.breaks, 0);
}

TEST(notice_that_makes_no_sense_ends_the_connection)
{
    static const struct {
        weft_verbs_kind kind;
        uint32_t number;
        uint32_t length; /* of its place; 0 for none */
    } notices[] = {{WEFT_VERBS_OFFER, 1, 100},  {WEFT_VERBS_OFFER, 0, WEFT_VERBS_BODY_MAX + 1},
                   {WEFT_VERBS_INVITE, 0, 100}, {WEFT_VERBS_WRITTEN, 0, 0},
                   {WEFT_VERBS_RELEASE, 1, 0},  {WEFT_VERBS_BYE + 1, 0, 0}};
    weft_verbs_chain chain;

    rig_open_pair();
    for (size_t i = 0; i < WEFT_COUNT_OF(notices); i++) {
        bench_connect(bench.tx, bench.rx);
        weft_verbs_chain_begin(&chain, rig_inside(bench.tx), rig_connection(bench.tx, bench.rx));
        if (notices[i].length)
            weft_verbs_add_place(&chain, notices[i].kind, notices[i].number,
                                 &(weft_verbs_place){.length = notices[i].length}, (weft_slice){0});
        else
            weft_verbs_add_notice(&chain, notices[i].kind, notices[i].number);
        weft_verbs_chain_post(&chain);
        bench_poll_until(bench.breaks == 2 * (i + 1));
        assert_int_equal(bench.counters.rejected, i + 1);
        assert_int_equal(bench.rx->last_error, EPROTO);
    }
    assert_int_equal(rig.borrowed, 0);
}

TEST(peer_that_offers_too_much_is_cut_off)
{
    const uint32_t offset = 0;
    weft_verbs_chain chain;

    rig.is_put = true;
    rig_open_pair();
    weft_verbs_chain_begin(&chain, rig_inside(bench.tx), rig_connection(bench.tx, bench.rx));
    for (uint32_t i = 0; i <= WEFT_VERBS_OFFERS_MAX; i++)
        require(weft_verbs_add_place(&chain, WEFT_VERBS_OFFER, i, &(weft_verbs_place){.length = 1},
                                     (weft_slice){&offset, sizeof offset}));
    weft_verbs_chain_post(&chain);
    rig_poll_until(bench.rx, bench.breaks == 1);
    assert_int_equal(bench.counters.rejected, 1);
    assert_int_equal(rig.lost, WEFT_VERBS_OFFERS_MAX);
}

int test_verbs_transfers(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(body_of_a_get_is_read_and_each_buffer_is_registered_once),
        RIG_TEST(body_of_a_put_is_written),
        RIG_TEST(adapter_that_serves_no_reads_writes_instead),
        RIG_TEST(adapter_without_inline_data_copies_everything),
        RIG_TEST(without_a_budget_each_piece_is_registered_and_dropped),
        RIG_TEST(read_only_memory_can_be_sent),
        RIG_TEST(memory_that_was_given_back_is_sent_fresh),
        RIG_TEST(parent_sends_fresh_data_after_a_fork_and_the_child_keeps_its_own),
        RIG_TEST(packets_are_delivered_in_order_whatever_finishes_first),
        RIG_TEST(sender_stays_within_what_a_receiver_must_hold),
        RIG_TEST(numbers_of_offers_wrap),
        RIG_TEST(receiver_that_cannot_pin_declines_and_the_sender_copies_for_a_while),
        RIG_TEST(disconnect_ends_a_loan_and_nothing_is_written_after_that),
        RIG_TEST(disconnect_amid_reads_repays_every_loan_once),
        RIG_TEST(closing_with_loans_out_calls_no_hook),
        RIG_TEST(notice_that_makes_no_sense_ends_the_connection),
        RIG_TEST(peer_that_offers_too_much_is_cut_off),
    };
    return cmocka_run_group_tests_name("verbs transfers", tests, NULL, NULL);
}
