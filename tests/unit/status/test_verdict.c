#include "common/status/outliers.h"
#include "tests/unit/support/unit.h"
#include "tools/status/job.h"

#define ANSWERS        6
#define ANSWERS_EVERY  (250 * WEFT_MS)
#define RANKS_PER_HOST 2

static status_job job;
static weft_snapshot *models; /* how each rank is throughout. Its totals are those of one answer */

/* All are running. */
static void make_job(size_t size)
{
    free(job.ranks);
    free(models);
    job = (status_job){.size = size, .ranks = status_allocate(size, sizeof *job.ranks)};
    models = status_allocate(size, sizeof *models);
    for (size_t rank = 0; rank < size; rank++) {
        snprintf(models[rank].host, sizeof models[rank].host, "h%zu", rank / RANKS_PER_HOST);
        models[rank].silent_peer = WEFT_ANY;
    }
}

static void waits(size_t rank, weft_until until, int32_t peer)
{
    weft_look *look = &models[rank].look;

    strcpy(look->call, "MPI_Recv");
    look->until = until;
    look->waits[look->wait_count++] = (weft_wait){.peer = peer, .tag = 7, .communicator = "world"};
}

static void sends(size_t rank, size_t peer, uint32_t megabits, uint64_t percent_lost)
{
    uint64_t bytes = megabits * ANSWERS_EVERY / (8 * WEFT_US);

    models[rank].links[models[rank].link_count++] = (weft_snapshot_link){peer,
                                                                         {.bytes = bytes,
                                                                          .busy = ANSWERS_EVERY,
                                                                          .packets = 1000,
                                                                          .lost = 10 * percent_lost,
                                                                          .best = megabits}};
    models[rank].bytes_sent += bytes;
    models[peer].bytes_received += bytes;
}

static void answer(size_t rank, uint64_t number)
{
    weft_snapshot snapshot = models[rank];

    snapshot.now = 10 * WEFT_S + number * ANSWERS_EVERY;
    snapshot.polled_at = snapshot.away == ANSWERS_EVERY ? 0 : snapshot.now;
    snapshot.looked_at = number > 0 && snapshot.polled_at ? snapshot.now - ANSWERS_EVERY : 0;
    snapshot.look.fingerprint *= (uint32_t)number;
    snapshot.away *= number;
    snapshot.bytes_sent *= number;
    snapshot.bytes_received *= number;
    for (weft_snapshot_link *link = snapshot.links; link < snapshot.links + WEFT_LINKS_TOLD;
         link++) {
        link->info.bytes *= number;
        link->info.busy *= number;
        link->info.packets *= number;
        link->info.lost *= number;
    }
    status_take(&job.ranks[rank], &snapshot);
}

static void check_verdict(const char *kind, const char *ranks)
{
    bool *blamed = status_allocate(job.size, sizeof *blamed);

    for (size_t rank = 0; rank < job.size; rank++)
        for (uint64_t number = 0; number < ANSWERS; number++)
            answer(rank, number);
    status_judge(&job);
    for (size_t rank = 0; rank < job.size; rank++)
        blamed[rank] = job.ranks[rank].blamed;
    weft_text named = status_name_ranks(blamed, job.size);
    free(blamed);
    assert_string_equal(status_kind_names[job.kind], kind);
    assert_string_equal(named.string, ranks);
}

#define NOBODY "ranks "

static void make_pair_and_bystanders(void)
{
    make_job(5);
    waits(0, WEFT_UNTIL_ANY, 1);
    waits(1, WEFT_UNTIL_ANY, 0);
    waits(2, WEFT_UNTIL_ANY, 0);
    waits(3, WEFT_UNTIL_ANY, 2);
}

TEST(deadlock_blames_the_cycle_alone)
{
    make_pair_and_bystanders();
    models[4].finalizing = true;
    check_verdict("deadlock", "ranks 0-1");
}

TEST(any_way_out_of_a_cycle_means_no_deadlock)
{
    for (int way = 0; way < 6; way++) {
        make_pair_and_bystanders();
        if (way < 2)
            waits(0, WEFT_UNTIL_ANY, way ? WEFT_ANY : 4);
        models[0].unacknowledged = way == 2;
        models[0].look.receiving = way == 3;
        models[0].look.fingerprint = way == 4;
        models[0].look.until = way == 5 ? WEFT_UNTIL_UNKNOWN : WEFT_UNTIL_ANY;
        check_verdict("running", NOBODY);
    }
}

TEST(waits_that_were_not_at_one_time_are_no_cycle)
{
    make_pair_and_bystanders();
    for (size_t rank = 0; rank < 2; rank++) {
        for (uint64_t number = 0; number < ANSWERS; number++) {
            weft_snapshot snapshot = models[rank];
            snapshot.polled_at = snapshot.now = 10 * WEFT_S + number * ANSWERS_EVERY;
            /* One leaves MPI after its third look, and the other comes then. */
            uint64_t look = rank ? (number > 3 ? number - 1 : 0) : weft_min(number, 3);
            snapshot.looked_at = look ? 10 * WEFT_S + look * ANSWERS_EVERY : 0;
            status_take(&job.ranks[rank], &snapshot);
        }
    }
    status_judge(&job);
    assert_int_equal(job.kind, STATUS_IS_RUNNING);
}

TEST(ranks_in_finalize_wait_for_those_outside)
{
    make_job(3);
    models[0].finalizing = models[1].finalizing = true;
    models[2].away = ANSWERS_EVERY;
    check_verdict("outside_mpi", "rank 2");
}

TEST(wait_for_all_is_held_by_any_one)
{
    make_pair_and_bystanders();
    waits(0, WEFT_UNTIL_ALL, 4);
    check_verdict("deadlock", "ranks 0-1");
}

TEST(chain_of_waits_ends_at_the_rank_outside)
{
    make_job(4);
    waits(0, WEFT_UNTIL_ANY, 1);
    waits(1, WEFT_UNTIL_ANY, 2);
    models[2].away = models[3].away = ANSWERS_EVERY;
    check_verdict("outside_mpi", "rank 2");
    assert_contains(job.verdict.string, "on h1, for 11 s. 2 ranks are waiting.");
}

TEST(thousand_ranks_fit_the_screen)
{
    char *text = NULL;
    size_t lines = 0;

    for (int alike = 0; alike < 2; alike++) {
        make_job(1000);
        for (size_t rank = 0; rank < job.size; rank++) {
            waits(rank, WEFT_UNTIL_ANY, (int32_t)((rank + 1) % job.size));
            models[rank].look.waits->tag = alike ? 7 : (int32_t)rank;
        }
        check_verdict("deadlock", "ranks 0-999");
        free(text);
        size_t length;
        FILE *out = open_memstream(&text, &length);
        status_print_screen(out, &job);
        fclose(out);
        for (lines = 0; length > 0; length--)
            lines += text[length - 1] == '\n';
        assert_in_range(lines, 4, 24);
    }
    assert_contains(
        text, "* ranks 0-999 (500 hosts): in MPI_Recv, waiting for rank+1, tag 7, on world\n");
    free(text);
}

/* Round four hosts, of which the third's link has this rate and loss. */
static void make_ring(uint32_t megabits, uint64_t percent_lost)
{
    make_job(8);
    for (size_t rank = 0; rank < job.size; rank += RANKS_PER_HOST) {
        bool bad = rank == 2 || rank == 4;
        sends(rank, (rank + 2) % job.size, bad ? megabits : 1000, bad ? percent_lost : 0);
    }
}

TEST(host_that_all_slow_or_lossy_links_share_is_blamed)
{
    make_ring(20, 0);
    check_verdict("slow_link", "ranks 4-5");
    assert_contains(job.verdict.string, "h2 carries 20 Mbit/s");
    make_ring(1000, 5);
    check_verdict("slow_link", "ranks 4-5");
    make_ring(300, 1);
    check_verdict("running", NOBODY);
}

TEST(silent_peer_is_unreachable_only_if_it_gave_no_answer_during_the_survey)
{
    make_job(2 * RANKS_PER_HOST);
    models[0].silent_peer = 1;
    models[0].heard_at = 9 * WEFT_S;
    check_verdict("unreachable", "rank 1");

    make_job(2 * RANKS_PER_HOST);
    models[0].silent_peer = 1;
    models[0].heard_at = 10 * WEFT_S + ANSWERS_EVERY;
    check_verdict("running", NOBODY);
}

TEST(host_that_seldom_polls_has_no_slow_link)
{
    make_ring(20, 0);
    models[4].away = ANSWERS_EVERY / 2;
    check_verdict("running", NOBODY);
}

TEST(port_that_many_share_is_not_slow)
{
    make_job(64);
    for (size_t rank = 2; rank < job.size; rank++)
        sends(rank, 0, 16, 0);
    sends(1, 2, 1000, 0);
    check_verdict("running", NOBODY);
}

/* Each link was at 1000 Mbit/s for a while, and these were at 20 for as long again. */
static void check_slumps(size_t first, size_t last, const char *expected)
{
    weft_period *ranks = status_allocate(job.size, sizeof *ranks);
    weft_outlier found;

    for (size_t rank = 0; rank < job.size; rank++) {
        weft_link_info *info = &models[rank].links[0].info;
        ranks[rank] = (weft_period){.last = &models[rank], .span = 2 * ANSWERS_EVERY};
        if (rank < first || rank > last)
            continue;
        info->slump_bytes = info->bytes / 50;
        info->slump_busy = ANSWERS_EVERY;
        info->bytes += info->slump_bytes;
        info->busy += info->slump_busy;
    }
    weft_outliers_find(ranks, job.size, &found);
    assert_string_equal(found.words.string, expected);
    free(ranks);
}

TEST(link_that_was_slow_for_a_part_of_the_run_is_blamed_unless_it_was_shared)
{
    make_ring(1000, 0);
    check_slumps(2, 4, "The link of h2 carried 20 Mbit/s for 0.2 s, where 1000 has been seen.");
    make_job(64);
    for (size_t rank = 2; rank < job.size; rank++)
        sends(rank, 0, 1000, 0);
    check_slumps(2, 63, "");
}

TEST(snapshot_comes_through_whole_and_no_bytes_break_the_decoder)
{
    uint8_t bytes[WEFT_SNAPSHOT_MAX];
    weft_snapshot sent;
    weft_snapshot got;

    for (size_t round = 0; round < 300; round++) {
        const uint8_t *noise = unit_noise() + round * sizeof sent;
        make_ring(20, 5);
        waits(2, WEFT_UNTIL_ALL, WEFT_ANY);
        sent = models[2];
        memcpy(&sent.counters, noise, sizeof sent.counters);
        size_t length = weft_snapshot_encode(&sent, bytes);
        assert_true(weft_snapshot_decode((weft_slice){bytes, length}, &got));
        assert_memory_equal(&got, &sent, sizeof sent);
        assert_false(weft_snapshot_decode((weft_slice){bytes, round % length}, &got));
        bytes[round % length] = *noise;
        if (weft_snapshot_decode((weft_slice){bytes, length}, &got))
            assert_true(got.link_count <= WEFT_LINKS_TOLD && got.look.wait_count <= WEFT_WAITS_MAX);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(deadlock_blames_the_cycle_alone),
        cmocka_unit_test(any_way_out_of_a_cycle_means_no_deadlock),
        cmocka_unit_test(waits_that_were_not_at_one_time_are_no_cycle),
        cmocka_unit_test(ranks_in_finalize_wait_for_those_outside),
        cmocka_unit_test(wait_for_all_is_held_by_any_one),
        cmocka_unit_test(chain_of_waits_ends_at_the_rank_outside),
        cmocka_unit_test(thousand_ranks_fit_the_screen),
        cmocka_unit_test(host_that_all_slow_or_lossy_links_share_is_blamed),
        cmocka_unit_test(silent_peer_is_unreachable_only_if_it_gave_no_answer_during_the_survey),
        cmocka_unit_test(host_that_seldom_polls_has_no_slow_link),
        cmocka_unit_test(port_that_many_share_is_not_slow),
        cmocka_unit_test(link_that_was_slow_for_a_part_of_the_run_is_blamed_unless_it_was_shared),
        cmocka_unit_test(snapshot_comes_through_whole_and_no_bytes_break_the_decoder),
    };

    unit_start(argc, argv);
    return cmocka_run_group_tests_name("verdict", tests, NULL, NULL);
}
