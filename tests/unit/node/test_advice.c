#include "common/report/advice.h"
#include "tests/unit/groups.h"

typedef struct {
    const char *variable; /* that is named, or NULL for no advice */
    weft_counters counters;
    size_t envelope_size; /* or 0 for the default */
    size_t eager_limit;   /* likewise */
    uint64_t cache_budget;
} sample;

static const sample samples[] = {
    {NULL, {.tiny_messages = 1000, .small_messages = 1000, .large_messages = 1000}, 0, 0, 0},
    {"envelope_count", {.pool_overruns = 200, .packets_received = 10000}, 0, 0, 0},
    {NULL, {.pool_overruns = 50, .packets_received = 10000}, 0, 0, 0},
    {NULL, {.pool_overruns = 3, .packets_received = 10}, 0, 0, 0},
    {"credit_window", {.credit_stalls = 200, .small_messages = 10000}, 0, 0, 0},
    {NULL, {.credit_stalls = 20, .small_messages = 10000}, 0, 0, 0},
    {"envelope_size", {.tiny_messages = 100, .small_messages = 100}, 256, 0, 0},
    {NULL, {.tiny_messages = 10000, .small_messages = 100}, 256, 0, 0},
    {"eager_limit", {.tiny_messages = 200, .large_messages = 100}, 0, 1024, 0},
    {"tcp_max_connections", {.connections = 500}, 0, 0, 0},
    {NULL, {.connections = 500, .resets = 250}, 0, 0, 0},
    {"rcache_max_bytes", {.registrations = 100}, 0, 0, 0},
    {"rcache_max_bytes", {.registrations = 100, .cache_evictions = 90}, 0, 0, 4096},
    {NULL, {.registrations = 100, .cache_invalidations = 100}, 0, 0, 4096},
    {"pin_threshold", {.pin_failures = 100}, 0, 0, 0},
    {"damaged", {.damaged = 1}, 0, 0, 0},
};

TEST(each_bad_counter_names_its_variable_and_the_harmless_ones_none)
{
    for (size_t i = 0; i < WEFT_COUNT_OF(samples); i++) {
        const sample *it = &samples[i];
        weft_options options;
        weft_text said = {0};
        unsigned lines = 0;

        weft_options_init(&options);
        options.envelope_size = it->envelope_size ? it->envelope_size : options.envelope_size;
        options.eager_limit = it->eager_limit ? it->eager_limit : options.eager_limit;
        weft_evidence evidence = {&it->counters, &options, 10, 2, it->cache_budget};
        weft_advise(&evidence, &said);
        for (size_t at = 0; at < said.length; at++)
            lines += said.string[at] == '\n';
        assert_int_equal(lines, it->variable != NULL);
        if (it->variable)
            assert_contains(said.string, it->variable);
    }
}

int test_advice(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_bad_counter_names_its_variable_and_the_harmless_ones_none),
    };
    return cmocka_run_group_tests_name("advice", tests, NULL, NULL);
}
