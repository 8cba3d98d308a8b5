#include <sys/resource.h>

#include "common/backends/backend.h"
#include "tests/unit/node/ranks.h"

static weft_devices devices;
static weft_counters counters;
static weft_rcache cache;
static weft_text why;

static weft_status open_devices(const char *backends, size_t host_ranks)
{
    size_t count = 0;
    weft_rails rails;

    weft_devices_close(&devices);
    network_enter(HERE);
    why = (weft_text){0};
    ranks_options.backends = backends;
    weft_interface *interfaces = weft_interfaces_list(&count);
    weft_status status = weft_rails_choose(&rails, interfaces, count, &ranks_options, &why);
    free(interfaces);
    require(status == WEFT_OK);
    weft_rcache_init(&cache, &counters);
    return weft_devices_open(&devices, &rails, &ranks_options, host_ranks, &cache,
                             (weft_device_hooks){0}, &why);
}

static void expect(const char *backends, size_t host_ranks, const char *names)
{
    weft_text opened = {0};

    assert_int_equal(open_devices(backends, host_ranks), WEFT_OK);
    for (size_t i = 0; i < devices.count; i++)
        weft_text_add(&opened, "%s%s/%s", i ? " " : "", devices.items[i]->backend->name,
                      devices.items[i]->rail.name);
    assert_string_equal(opened.string, names);
    assert_int_equal(why.length, 0);
}

static void expect_error(const char *backends, weft_status status, const char *message)
{
    assert_int_equal(open_devices(backends, 1), status);
    assert_contains(why.string, message);
    assert_int_equal(devices.count, 0);
}

static int tear_down(void **state)
{
    weft_devices_close(&devices);
    return ranks_tear_down(state);
}

TEST(auto_opens_every_backend_wherever_it_can)
{
    expect("auto", 1, "eth/r0 udp/r0 udp/lo tcp/r0");
    expect("", 1, "eth/r0 udp/r0 udp/lo tcp/r0");
    network_run(HERE, "ip address flush dev r0");
    expect("AUTO", 1, "eth/r0 udp/lo");
}

TEST(named_backends_are_the_only_ones_between_hosts)
{
    expect("udp", 1, "udp/r0 udp/lo");
    expect("eth", 1, "eth/r0 udp/lo");
    expect("tcp", 1, "udp/lo tcp/r0");
    expect(" UDP, eth,udp", 1, "eth/r0 udp/r0 udp/lo");
}

TEST(crowded_host_goes_without_eth_unless_it_is_named)
{
    ranks_options.eth_max_ranks = 3;
    expect("auto", 3, "eth/r0 udp/r0 udp/lo tcp/r0");
    expect("auto", 4, "udp/r0 udp/lo tcp/r0");
    expect("eth", 4, "eth/r0 udp/lo");
}

TEST(missing_privilege_is_an_error_only_if_eth_is_named)
{
    process_allow_raw_sockets(false);
    expect("auto", 1, "udp/r0 udp/lo tcp/r0");
    expect_error("eth,udp", WEFT_ERR_UNAVAILABLE, "btl_weft_backends names eth");
    assert_contains(why.string, "\n  r0: cannot open a packet socket");
}

TEST(named_backend_needs_one_rail_but_not_all)
{
    network_add_rail(1);
    network_run(HERE, "ip address flush dev r0");
    expect("udp", 1, "udp/r1 udp/lo");
    network_run(HERE, "ip address flush dev r1");
    expect_error("eth,udp", WEFT_ERR_UNAVAILABLE, "r1: it needs an IP address");
}

TEST(host_with_only_loopback_can_have_udp_but_not_eth)
{
    network_set_link(false);
    expect("udp", 1, "udp/lo");
    expect_error("eth", WEFT_ERR_UNAVAILABLE, "No interface is up");
}

TEST(unknown_backend_is_refused_with_the_choices)
{
    expect_error("upd", WEFT_ERR_INVALID, "btl_weft_backends is \"upd\"");
    assert_contains(why.string, "eth, udp, tcp, verbs.");
    expect_error("auto,udp", WEFT_ERR_INVALID, "must be auto or");
    expect_error("eth udp", WEFT_ERR_INVALID, "comma list");
}

/* No adapter is on a veth, whatever this machine has. */
TEST(verbs_without_an_adapter_is_an_error_only_if_it_is_named)
{
    expect("auto", 1, "eth/r0 udp/r0 udp/lo tcp/r0");
    assert_int_equal(cache.budget, 0);
    expect_error("verbs,udp", WEFT_ERR_UNAVAILABLE, "btl_weft_backends names verbs");
    assert_contains(why.string, "\n  r0: ");
}

TEST(adapter_on_the_worst_rail_beats_every_backend_on_the_best_at_every_size)
{
    weft_device adapter = {.backend = &weft_backend_verbs};

    weft_devices_add(&(weft_devices){0}, &adapter, WEFT_RAILS_MAX - 1);
    expect("auto", 1, "eth/r0 udp/r0 udp/lo tcp/r0");
    for (size_t i = 0; i < devices.count; i++) {
        const weft_device_attr *other = &devices.items[i]->attr;
        assert_true(adapter.attr.quick_cost < other->quick_cost);
        assert_true(adapter.attr.bulk_cost < other->bulk_cost);
        assert_true(adapter.attr.large_cost < other->large_cost);
    }
}

TEST(full_port_range_is_an_error_even_with_auto)
{
    ranks_options.port_min = 5000;
    ranks_options.port_range = 1;
    require(rank_open(&alice, HERE) == WEFT_OK);
    expect_error("auto", WEFT_ERR_INVALID, "backend udp on r0: cannot bind any UDP port");
}

TEST(costs_favour_the_better_rail_then_eth_for_delay_and_udp_for_bulk)
{
    network_add_rail(1);
    expect("auto", 1, "eth/r0 eth/r1 udp/r0 udp/r1 udp/lo tcp/r0 tcp/r1");
    const weft_device_attr *eth = &devices.items[0]->attr;
    const weft_device_attr *udp = &devices.items[2]->attr;
    assert_true(eth->quick_cost < udp->quick_cost);
    assert_true(udp->bulk_cost < eth->bulk_cost);
    assert_true(udp->quick_cost < devices.items[1]->attr.quick_cost);
    assert_true(eth->bulk_cost < devices.items[3]->attr.bulk_cost);
    const weft_device_attr *tcp = &devices.items[5]->attr;
    assert_true(udp->quick_cost < tcp->quick_cost && udp->bulk_cost < tcp->bulk_cost);
    assert_true(tcp->large_cost < udp->large_cost && udp->large_cost < eth->large_cost);
}

static const weft_device_config *open_tcp(void)
{
    require(open_devices("tcp", 1) == WEFT_OK);
    return &devices.items[1]->config;
}

TEST(connections_share_a_quarter_of_the_descriptors_unless_their_number_is_set)
{
    struct rlimit files;

    network_add_rail(1);
    process_limit_descriptors(200);
    size_t automatic = open_tcp()->max_connections;
    require(getrlimit(RLIMIT_NOFILE, &files) == 0);
    process_lift_limit();
    assert_int_equal(automatic, files.rlim_cur / 4 / 2);
    ranks_options.tcp_max_connections.value = 6;
    assert_int_equal(open_tcp()->max_connections, 6);
}

TEST(preconnect_keeps_idle_connections_open)
{
    ranks_options.tcp_idle_timeout = 3;
    assert_int_equal(open_tcp()->idle_timeout, 3 * WEFT_S);
    ranks_options.preconnect = true;
    assert_int_equal(open_tcp()->idle_timeout, 0);
}

int test_devices(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(auto_opens_every_backend_wherever_it_can, ranks_set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(named_backends_are_the_only_ones_between_hosts,
                                        ranks_set_up, tear_down),
        cmocka_unit_test_setup_teardown(crowded_host_goes_without_eth_unless_it_is_named,
                                        ranks_set_up, tear_down),
        cmocka_unit_test_setup_teardown(missing_privilege_is_an_error_only_if_eth_is_named,
                                        ranks_set_up, tear_down),
        cmocka_unit_test_setup_teardown(named_backend_needs_one_rail_but_not_all, ranks_set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(host_with_only_loopback_can_have_udp_but_not_eth,
                                        ranks_set_up, tear_down),
        cmocka_unit_test_setup_teardown(unknown_backend_is_refused_with_the_choices, ranks_set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(verbs_without_an_adapter_is_an_error_only_if_it_is_named,
                                        ranks_set_up, tear_down),
        cmocka_unit_test_setup_teardown(
            adapter_on_the_worst_rail_beats_every_backend_on_the_best_at_every_size, ranks_set_up,
            tear_down),
        cmocka_unit_test_setup_teardown(full_port_range_is_an_error_even_with_auto, ranks_set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(
            costs_favour_the_better_rail_then_eth_for_delay_and_udp_for_bulk, ranks_set_up,
            tear_down),
        cmocka_unit_test_setup_teardown(
            connections_share_a_quarter_of_the_descriptors_unless_their_number_is_set, ranks_set_up,
            tear_down),
        cmocka_unit_test_setup_teardown(preconnect_keeps_idle_connections_open, ranks_set_up,
                                        tear_down),
    };
    return cmocka_run_group_tests_name("devices", tests, NULL, NULL);
}
