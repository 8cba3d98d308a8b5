#include <unistd.h>

#include "tests/unit/node/ranks.h"

static operation send_operation;

static void send_to_a_rank_that_has_gone(void)
{
    ranks_options.connect_timeout = 1;
    ranks_options.port_min = 5000;
    ranks_open();
    rank_close(&bob);
    process_begin_capture();
    rank_send(&alice, &send_operation, 0, 8, false);
}

/* Polls on after the abort, which must neither come again nor be explained again. */
static const char *end_capture_of_one_abort(void)
{
    for (int i = 0; i < 1000; i++)
        weft_node_progress(alice.node);
    const char *said = process_end_capture();
    assert_int_equal(alice.aborts + alice.unattended_aborts, 1);
    require(strncmp(said, "weft: node0, rank 0: ", 21) == 0);
    assert_null(strstr(said, "\nweft:"));
    return said;
}

TEST(connect_timeout_aborts_once_and_names_the_peer_and_each_path)
{
    weft_time start = weft_clock_now();

    send_to_a_rank_that_has_gone();
    ranks_poll_until(&alice, &alice.aborts, 1);
    assert_true(weft_clock_now() - start >= WEFT_S);
    const char *said = end_capture_of_one_abort();
    assert_contains(said, "no path to node1, rank 1, after 1 s.");
    assert_contains(said, "\n  r0 udp 10.0.0.2:5000  no answer to ");
    assert_contains(said, "\n  r0 eth 02:00:00:00:00:02/");
    assert_contains(said, "btl_weft_connect_timeout");
}

TEST(helper_aborts_if_nobody_polls_and_the_advice_survives_many_paths)
{
    for (unsigned rail = 1; rail < 5; rail++)
        network_add_rail(rail);
    send_to_a_rank_that_has_gone();
    for (weft_time deadline = unit_deadline(); !alice.unattended_aborts; unit_sleep(WEFT_MS))
        patience(deadline);
    assert_contains(end_capture_of_one_abort(), "btl_weft_connect_timeout.");
}

TEST(peer_timeout_aborts_once_and_gives_the_error_of_the_link)
{
    ranks_options.peer_timeout = 1;
    require(rank_open(&alice, HERE) == WEFT_OK);
    ranks_options.peer_timeout = 0;
    require(rank_open(&bob, THERE) == WEFT_OK && rank_connect(&alice, &bob, false) == WEFT_OK);
    ranks_pass(&alice, &bob, 8);
    process_begin_capture();
    network_set_link(false);
    rank_send(&alice, &send_operation, 0, 8, false);
    ranks_poll_until(&alice, &alice.aborts, 1);
    const char *said = end_capture_of_one_abort();
    assert_contains(said, "node1, rank 1, has taken no data for 1 s.");
    assert_contains(said, "(Network is ");
    assert_contains(said, "btl_weft_peer_timeout");
    network_set_link(true);
}

TEST(report_lists_devices_paths_and_counters)
{
    ranks_options.backends = "udp";
    ranks_options.port_min = 5000;
    ranks_options.envelope_count = 16;
    ranks_options.report = true;
    ranks_options.report_detail.value = WEFT_DETAIL_FULL;
    ranks_meet();
    process_begin_capture();
    rank_close(&alice);
    rank_close(&bob);
    const char *said = process_end_capture();
    assert_contains(said,
                    "rank 0: device r0 udp 10.0.0.1:5000 envelope_size=1470 envelope_count=16");
    assert_contains(said, "rank 0: path to node1, rank 1: r0 udp 10.0.0.2:5000 max_packet=1470 ");
    assert_contains(said, "rank 1: counters tiny_messages=1 small_messages=0 ");
}

TEST(nothing_is_said_without_report)
{
    process_begin_capture();
    ranks_meet();
    rank_close(&alice);
    assert_string_equal(process_end_capture(), "");
}

static int launcher_pipe[2];

/* Reads late, and in the pieces that a launcher does. Returns non-NULL if each ended a line. */
static void *forward_like_a_launcher(void *whole)
{
    char piece[4096];
    ssize_t length;

    unit_sleep(20 * WEFT_MS);
    while ((length = read(launcher_pipe[0], piece, sizeof piece)) > 0)
        whole = piece[length - 1] == '\n' ? whole : NULL;
    return whole;
}

TEST(long_report_reaches_a_slow_launcher_in_whole_lines)
{
    int usual = dup(STDERR_FILENO);
    pthread_t launcher;
    void *whole = NULL;

    ranks_open();
    assert_true(weft_node_drain(alice.node, true));
    require(pipe(launcher_pipe) == 0 && dup2(launcher_pipe[1], STDERR_FILENO) >= 0);
    require(pthread_create(&launcher, NULL, forward_like_a_launcher, &whole) == 0);
    for (int i = 0; i < 20; i++)
        weft_report(&alice.node->reporter, "%300d", i);
    dup2(usual, STDERR_FILENO);
    close(usual);
    close(launcher_pipe[1]);
    pthread_join(launcher, &whole);
    close(launcher_pipe[0]);
    assert_non_null(whole);
}

int test_report(void)
{
    const struct CMUnitTest tests[] = {
        RANKS_TEST(connect_timeout_aborts_once_and_names_the_peer_and_each_path, "auto"),
        RANKS_TEST(helper_aborts_if_nobody_polls_and_the_advice_survives_many_paths, "auto"),
        RANKS_TEST(peer_timeout_aborts_once_and_gives_the_error_of_the_link, "auto"),
        RANKS_TEST(report_lists_devices_paths_and_counters, "auto"),
        RANKS_TEST(nothing_is_said_without_report, "auto"),
        RANKS_TEST(long_report_reaches_a_slow_launcher_in_whole_lines, "udp"),
    };
    return cmocka_run_group_tests_name("report", tests, NULL, NULL);
}
