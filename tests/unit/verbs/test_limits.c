/* test_limits.c: opening a device where something is short or missing. */
#include "common/node/devices.h"
#include "tests/unit/verbs/rig.h"

static weft_devices devices;
static weft_text why;

/* On the adapter's rail, and on loopback. */
static weft_status open_devices(const char *backends)
{
    static weft_rails rails;
    weft_options options;

    rails = (weft_rails){.count = 2, .items = {bench_adapter_rail, bench_adapter_rail}};
    rails.items[1] = (weft_rail){.name = "lo",
                                 .mtu = UINT16_MAX,
                                 .addresses = {{network_ip("127.0.0.1"), WEFT_IPV4_AFTER + 8}},
                                 .address_count = 1,
                                 .loopback = true};
    weft_options_init(&options);
    options.backends = backends;
    why = (weft_text){0};
    return weft_devices_open(&devices, &rails, &options, 1, &bench.cache, bench.config.hooks, &why);
}

TEST(named_verbs_replaces_loopback_and_shares_the_usual_limit_with_the_cache)
{
    rig_limit_locked_memory(8 * WEFT_MIB);
    require(open_devices("verbs") == WEFT_OK);
    assert_int_equal(devices.count, 1);
    assert_true(devices.items[0]->same_host);
    assert_int_equal(devices.items[0]->carrier.max_packet, 9000);
    assert_in_range(bench.cache.pool_bytes, 1, 2 * WEFT_MIB);
    assert_in_range(bench.cache.budget, 4 * WEFT_MIB, 8 * WEFT_MIB - bench.cache.pool_bytes);
    weft_devices_close(&devices);
}

TEST(unless_it_is_named_it_opens_only_on_hardware)
{
    weft_device *device;
    bool software = rig_inside(bench_open(HERE))->site.software;

    assert_int_equal(software, strncmp(getenv("WEFT_TEST_RDMA_DEVICE") ?: "", "rxe", 3) == 0);
    bench.config.named = false;
    assert_int_equal(bench_try_open(&bench_adapter_rail, &device),
                     software ? WEFT_ERR_UNAVAILABLE : WEFT_OK);
}

TEST(rail_of_no_adapter_and_address_of_no_gid_are_named)
{
    weft_rail rail = bench_adapter_rail;
    weft_device *device;

    rail.ethernet = true;
    rail.index = 1;
    assert_int_equal(bench_try_open(&rail, &device), WEFT_ERR_UNAVAILABLE);
    assert_contains(bench.why.string, "no RDMA device is on this interface");
    if (!bench_adapter_rail.ethernet)
        return;
    rail = bench_adapter_rail;
    rail.addresses[0].ip = network_ip("192.0.2.1");
    assert_int_equal(bench_try_open(&rail, &device), WEFT_ERR_UNAVAILABLE);
    assert_contains(bench.why.string, "no GID for the address 192.0.2.1");
}

/* The limit is one process's, and here it has to hold the pools of both ends. */
TEST(tiny_memlock_limit_shrinks_the_pools_and_has_data_copied)
{
    bench.config.envelope_size = 9000;
    bench.config.envelope_count = 1024;
    rig_limit_locked_memory(64 * WEFT_KIB);
    rig_open_pair();
    assert_in_range(bench.cache.pool_bytes, 1, 64 * WEFT_KIB);
    assert_in_range(bench.tx->envelopes, 4, 16);
    assert_false(rig_pin(0, 64 * WEFT_KIB));
    assert_int_equal(bench.counters.pin_failures, 1);
    bench_pass_equal(50, weft_min(bench.tx->carrier.max_packet, bench.rx->carrier.max_packet));
}

TEST(pools_shrink_further_if_the_program_has_pinned_memory_of_its_own)
{
    bench.config.envelope_size = 9000;
    bench.config.envelope_count = 1024;
    rig_open_pair();
    rig_move(0, 100);
    size_t taken = bench.cache.pool_bytes + bench.cache.pinned_bytes;
    rig_limit_locked_memory(taken + 100 * WEFT_KIB);
    assert_in_range(rig_inside(bench_open(HERE))->plan.bytes, 1, 100 * WEFT_KIB);
}

TEST(memlock_limit_too_low_for_any_pool_is_named_with_its_fix)
{
    rig_limit_locked_memory(4 * WEFT_KIB);
    assert_int_equal(open_devices("verbs"), WEFT_ERR_NO_MEMORY);
    assert_contains(why.string, "memlock limit of 4 KiB");
    assert_contains(why.string, "ulimit -l");
}

int test_verbs_limits(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(named_verbs_replaces_loopback_and_shares_the_usual_limit_with_the_cache),
        RIG_TEST(unless_it_is_named_it_opens_only_on_hardware),
        RIG_TEST(rail_of_no_adapter_and_address_of_no_gid_are_named),
        RIG_TEST(tiny_memlock_limit_shrinks_the_pools_and_has_data_copied),
        RIG_TEST(pools_shrink_further_if_the_program_has_pinned_memory_of_its_own),
        RIG_TEST(memlock_limit_too_low_for_any_pool_is_named_with_its_fix),
    };
    return cmocka_run_group_tests_name("verbs limits", tests, NULL, NULL);
}
