/* test_limits.c: opening a device where something is short or missing. */
#include "common/discovery/devices.h"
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
    assert_int_equal(devices.items[0]->attr.max_packet, 9000);
    assert_in_range(rig_inside(devices.items[0])->plan.bytes, 1, 2 * WEFT_MIB);
    assert_true(bench.cache.reserved_bytes > rig_inside(devices.items[0])->plan.bytes);
    assert_in_range(bench.cache.budget, 4 * WEFT_MIB, 7 * WEFT_MIB - bench.cache.reserved_bytes);
    weft_devices_close(&devices);
}

TEST(unless_it_is_named_it_opens_only_on_hardware)
{
    weft_device *device;
    bool software = rig_inside(bench_open(HERE))->hca.software;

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
    rig_limit_locked_memory(256 * WEFT_KIB);
    rig_open_pair();
    assert_in_range(bench.cache.reserved_bytes, 1, 288 * WEFT_KIB);
    assert_in_range(bench.tx->envelopes, 4, 20);
    assert_false(rig_pin(0, 256 * WEFT_KIB));
    assert_int_equal(bench.counters.pin_failures, 1);
    bench_pass_equal(50, weft_min(bench.tx->attr.max_packet, bench.rx->attr.max_packet));
}

TEST(pools_shrink_further_if_the_program_has_pinned_memory_of_its_own)
{
    rig_open_pair();
    bench.config.envelope_size = 9000;
    bench.config.envelope_count = 1024;
    const weft_verbs_device *verbs = rig_inside(bench.tx);
    struct ibv_mr *own = weft_ibv.reg_mr(verbs->pd, rig.source, RIG_BYTES, 0);
    size_t taken = 2 * verbs->plan.bytes + RIG_BYTES;
    rig_limit_locked_memory(taken + 100 * WEFT_KIB);
    assert_in_range(rig_inside(bench_open(HERE))->plan.bytes, 1, 100 * WEFT_KIB);
    weft_ibv.dereg_mr(own);
}

static weft_ibv_calls usual_calls;
static size_t refusals;

/* Soft-RoCE does not charge for its queues. This asks the kernel whether it could, as mlx5 does. */
static bool may_lock(struct ibv_pd *pd, size_t bytes)
{
    struct ibv_mr *trial = weft_ibv.reg_mr(pd, rig.landing, bytes, 0);

    refusals += !trial;
    return trial && weft_ibv.dereg_mr(trial) == 0;
}

static struct ibv_qp *create_charged_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *wanted)
{
    return may_lock(pd, 64 * WEFT_KIB) ? usual_calls.create_qp(pd, wanted) : NULL;
}

static struct ibv_srq *create_charged_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *wanted)
{
    return may_lock(pd, wanted->attr.max_wr * 4 * WEFT_KIB) ? usual_calls.create_srq(pd, wanted)
                                                            : NULL;
}

static int set_up_charging(void **state)
{
    require(weft_ibv_load(&(weft_text){0}));
    usual_calls = weft_ibv;
    weft_ibv.create_qp = create_charged_qp;
    weft_ibv.create_srq = create_charged_srq;
    refusals = 0;
    return rig_set_up(state);
}

static int tear_down_charging(void **state)
{
    weft_ibv = usual_calls;
    return rig_tear_down(state);
}

TEST(registrations_give_way_to_a_queue_pair_that_cannot_be_made)
{
    rig_limit_locked_memory(8 * WEFT_MIB);
    rig_open_pair();
    weft_device *third = bench_open(HERE);
    rig_move(0, 100);
    rig_limit_locked_memory(3 * rig_inside(third)->plan.bytes + bench.cache.pinned_bytes);
    bench_connect(bench.tx, third);
    assert_int_equal(refusals, 1);
    assert_int_equal(bench.counters.cache_evictions, 2);
}

TEST(pools_shrink_for_a_queue_that_cannot_be_made)
{
    bench.config.envelope_count = 1024;
    rig_limit_locked_memory(512 * WEFT_KIB);
    assert_in_range(bench_open(HERE)->envelopes, 16, 128);
    assert_true(refusals > 0);
}

static enum ibv_fork_status as_before_linux_5_13(void)
{
    return IBV_FORK_DISABLED;
}

TEST(kernel_on_which_a_fork_would_take_pinned_pages_is_refused)
{
    weft_ibv.is_fork_initialized = as_before_linux_5_13;
    assert_int_equal(open_devices("verbs"), WEFT_ERR_UNAVAILABLE);
    assert_contains(why.string, "Linux 5.13");
}

TEST(memlock_limit_too_low_for_any_pool_is_named_with_its_fix)
{
    rig_limit_locked_memory(4 * WEFT_KIB);
    assert_int_equal(open_devices("verbs"), WEFT_ERR_NO_MEMORY);
    assert_contains(why.string, "memlock limit of 4 KiB");
    assert_contains(why.string, "ulimit -l");
}

#define ALTERED_TEST(test)                                                                         \
    cmocka_unit_test_prestate_setup_teardown(test, set_up_charging, tear_down_charging,            \
                                             (void *)&weft_backend_verbs)

int test_verbs_limits(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(named_verbs_replaces_loopback_and_shares_the_usual_limit_with_the_cache),
        RIG_TEST(unless_it_is_named_it_opens_only_on_hardware),
        RIG_TEST(rail_of_no_adapter_and_address_of_no_gid_are_named),
        RIG_TEST(tiny_memlock_limit_shrinks_the_pools_and_has_data_copied),
        RIG_TEST(pools_shrink_further_if_the_program_has_pinned_memory_of_its_own),
        ALTERED_TEST(registrations_give_way_to_a_queue_pair_that_cannot_be_made),
        ALTERED_TEST(pools_shrink_for_a_queue_that_cannot_be_made),
        ALTERED_TEST(kernel_on_which_a_fork_would_take_pinned_pages_is_refused),
        RIG_TEST(memlock_limit_too_low_for_any_pool_is_named_with_its_fix),
    };
    return cmocka_run_group_tests_name("verbs limits", tests, NULL, NULL);
}
