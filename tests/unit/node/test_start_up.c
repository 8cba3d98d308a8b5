/* test_start_up.c: opening a node and introducing a peer, with each call failing in turn. */
#include <errno.h>

#include "tests/unit/node/failures.h"
#include "tests/unit/node/ranks.h"

typedef struct {
    const char *failed_call; /* or NULL */
    const char *said;
    weft_status status;
    size_t devices; /* but for eth, which auto is free to go without */
    size_t paths;   /* likewise */
} outcome;

static uint8_t contact[WEFT_CONTACT_MAX];
static size_t contact_length;

static bool is_needed(size_t device_id)
{
    return strcmp(ranks_options.backends, "auto") != 0 ||
           strcmp(alice.node->devices.items[device_id]->backend->name, "eth") != 0;
}

static outcome start_up(unsigned passing, bool lasting)
{
    outcome result = {0};

    process_begin_capture();
    failures_begin(passing, lasting);
    result.status = weft_node_open(&alice.config, &ranks_options, &alice.node);
    if (alice.node)
        result.status = weft_node_connect(alice.node, bob.config.name, contact, contact_length,
                                          false, &alice.peer);
    result.failed_call = failures_end();
    if (alice.node && result.status == WEFT_OK) {
        for (size_t i = 0; i < alice.node->devices.count; i++)
            result.devices += is_needed(i);
        WEFT_EACH_PATH (path, alice.peer)
            result.paths += is_needed(path->device_id);
    }
    rank_close(&alice);
    result.said = process_end_capture();
    return result;
}

/* It has a cause, and then a sentence of advice. */
static bool is_one_clear_message(const char *said)
{
    static const char start[] = "weft: node0, rank 0: ";

    return strncmp(said, start, sizeof start - 1) == 0 && !strstr(said, "\nweft:") &&
           (strstr(said, "memory") || strstr(said, strerror(EAGAIN))) &&
           (strstr(said, ". ") || strstr(said, ".\nR"));
}

static void fail_each_call(bool lasting)
{
    unsigned refusals = 0;

    require(rank_open(&bob, THERE) == WEFT_OK);
    contact_length = weft_node_contact(bob.node, contact);
    rank_close(&bob);
    network_rail(HERE, "r0");

    outcome healthy = start_up(UINT32_MAX, false);
    process_holdings before = process_holds();
    long allocations = failures_live_allocations();
    require(healthy.status == WEFT_OK && healthy.paths > 0);
    for (unsigned passing = 0;; passing++) {
        outcome got = start_up(passing, lasting);
        if (!got.failed_call)
            break;
        bool unharmed = got.devices == healthy.devices && got.paths >= healthy.paths && !*got.said;
        if (got.status == WEFT_OK ? !unharmed : !is_one_clear_message(got.said))
            fail_msg("after call %u, of %s, it has %zu devices and %zu paths, and said \"%s\"",
                     passing, got.failed_call, got.devices, got.paths, got.said);
        refusals += got.status != WEFT_OK;
        process_assert_holds(before);
        assert_int_equal(failures_live_allocations(), allocations);
        assert_int_equal(failures_live_threads(), 0);
    }
    assert_true(refusals >= 20);
}

TEST(one_failure_at_any_point_does_no_harm_or_is_explained_once_and_leaks_nothing)
{
    fail_each_call(false);
}

TEST(lasting_failure_from_any_point_is_explained_once_and_leaks_nothing)
{
    fail_each_call(true);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        RANKS_TEST(one_failure_at_any_point_does_no_harm_or_is_explained_once_and_leaks_nothing,
                   "auto"),
        RANKS_TEST(one_failure_at_any_point_does_no_harm_or_is_explained_once_and_leaks_nothing,
                   "eth"),
        RANKS_TEST(lasting_failure_from_any_point_is_explained_once_and_leaks_nothing, "udp,tcp"),
    };
    const char *obstacle = network_isolate();

    if (obstacle)
        return unit_skip(obstacle);
    unit_start(argc, argv);
    return cmocka_run_group_tests_name("start_up", tests, NULL, NULL);
}
