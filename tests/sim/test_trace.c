/* The trace of a simulated host, and its file. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tests/sim/scenario.h"

static char folder[64];

static void trace_in_new_folder(sim_world *world)
{
    snprintf(folder, sizeof folder, "trace-XXXXXX");
    SIM_REQUIRE(mkdtemp(folder) != NULL);
    world->settings.trace = folder;
}

/* Returns what the one traced host, the first, has written. It is to be freed. */
static char *take_trace(const sim_world *world)
{
    char path[128];
    char *text = sim_allocate(WEFT_TRACE_FILE_MAX + 2);

    snprintf(path, sizeof path, "%s/weft-%" PRIu64 "-rank0-1.jsonl", folder, world->seed);
    FILE *file = fopen(path, "r");
    SIM_REQUIRE(file != NULL);
    size_t length = fread(text, 1, WEFT_TRACE_FILE_MAX + 1, file);
    fclose(file);
    SIM_REQUIRE(unlink(path) == 0 && rmdir(folder) == 0);
    assert_in_range(length, 1, WEFT_TRACE_FILE_MAX);
    assert_int_equal(text[length - 1], '\n');
    return text;
}

static sim_host *add_traced_host_and_peer(sim_world *world)
{
    trace_in_new_folder(world);
    sim_host *traced = sim_add_host(world);
    world->settings.trace = "";
    sim_add_host(world);
    return traced;
}

static uint64_t count_of(const char *text, const char *words)
{
    uint64_t count = 0;

    for (size_t length = strlen(words); *text; text++)
        count += *text == *words && strncmp(text, words, length) == 0;
    return count;
}

static void trace_tells_of_each_loss_and_of_a_rail_that_fails_and_returns(sim_world *world)
{
    /* A flow starts out down, which is no failover. */
    world->settings.engine.devices[SIM_UDP].flows = 0;
    sim_add_rail(world);
    sim_host *a = add_traced_host_and_peer(world);
    sim_host *b = world->hosts[1];

    sim_connect(a, b);
    world->network.faults.loss = 0.01;
    sim_start((sim_flow){SIM_MESSAGES, a, b, 400, .size = 50000, .gap = WEFT_MS});
    sim_run_for(world, 20 * WEFT_MS);
    sim_set_link(b, 0, (sim_link_faults){.mute = true, .deaf = true});
    sim_run_for(world, 100 * WEFT_MS);
    sim_set_link(b, 0, (sim_link_faults){0});
    sim_settle(world);

    const weft_counters *counters = &a->engine.counters;
    char *text = take_trace(world);
    assert_true(counters->failovers > 0 && counters->repairs > 0 && counters->resends > 0);
    assert_int_equal(count_of(text, "\"new\":\"down\""), counters->failovers);
    assert_int_equal(count_of(text, "\"old\":\"down\""), counters->repairs);
    assert_int_equal(count_of(text, "recovery:packet_lost") - count_of(text, "_length\":0,"),
                     counters->resends);
    assert_true(count_of(text, "\"timer_type\":\"pto\"") > 0);
    assert_true(count_of(text, "recovery:metrics_updated") > 0);
    free(text);
}

static void trace_tells_of_a_lower_mtu_and_of_a_peer_that_is_given_up(sim_world *world)
{
    world->settings.engine.peer_timeout = 10 * WEFT_S;
    sim_host *a = add_traced_host_and_peer(world);
    sim_host *b = world->hosts[1];

    sim_set_link(b, 0, (sim_link_faults){.mtu = 1000});
    sim_start((sim_flow){SIM_MESSAGES, a, b, 100, .size = 50000});
    sim_settle(world);
    sim_pause(b, WEFT_NEVER);
    sim_start((sim_flow){SIM_MESSAGES, a, b, 1, .size = 8});
    sim_run_for(world, 11 * WEFT_S);

    char *text = take_trace(world);
    assert_non_null(strstr(text, "\"new\":1000}"));
    assert_non_null(strstr(text, "\"verdict\":\"silent\""));
    assert_int_equal(count_of(text, "\"verdict\":\"stalled\""), 1);
    assert_int_equal(count_of(text, "\"verdict\":\"timed_out\""), 1);
    free(text);
}

static void full_file_keeps_its_head_and_the_newest_lines_whole(sim_world *world)
{
    enum {
        LINES = 30000
    };
    sim_host *a = add_traced_host_and_peer(world);
    char line[1024];

    for (int i = 0; i < LINES; i++) {
        int length = snprintf(line, sizeof line, "%*d\n", 600 + i % 400, i);
        assert_true(weft_trace_file_write(&a->trace, line, (size_t)length));
    }

    char *text = take_trace(world);
    assert_int_equal(count_of(text, "weft:rank"), 1);
    assert_int_equal(count_of(text, "weft:device"), 2);
    char *at = text + a->trace.head;
    assert_true(strlen(at) > WEFT_TRACE_FILE_MAX / 2 - sizeof line);
    for (long next = strtol(at, NULL, 10); next < LINES; next++, at++) {
        const char *start = at;
        assert_int_equal(strtol(start, &at, 10), next);
        assert_int_equal(at - start, 600 + next % 400);
    }
    assert_int_equal(*at, '\0');
    free(text);
}

int test_trace(void)
{
    const struct CMUnitTest tests[] = {
        SIM_SCENARIO(trace_tells_of_each_loss_and_of_a_rail_that_fails_and_returns, 2),
        SIM_SCENARIO(trace_tells_of_a_lower_mtu_and_of_a_peer_that_is_given_up, 1),
        SIM_SCENARIO(full_file_keeps_its_head_and_the_newest_lines_whole, 1),
    };
    return cmocka_run_group_tests_name("trace", tests, NULL, NULL);
}
