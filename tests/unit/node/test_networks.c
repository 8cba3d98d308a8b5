/* test_networks.c: two nodes on odd networks, with no option but the backends. */
#include "tests/unit/node/ranks.h"

#define BULK (100 * WEFT_KIB)

static void pass_both_ways(void)
{
    ranks_pass(&alice, &bob, BULK);
    ranks_pass(&bob, &alice, BULK);
}

/* Counts alice's paths whose description holds `part`. */
static size_t count_paths(const char *part, bool only_proven)
{
    size_t count = 0;

    pthread_mutex_lock(&alice.node->lock);
    WEFT_EACH_PATH (path, alice.peer) {
        const weft_device *device = alice.node->devices.items[path->device_id];
        weft_text text = {0};
        weft_text_add(&text, "%s %s ", device->backend->name, device->rail.name);
        device->backend->describe(&path->address, &text);
        count += strstr(text.string, part) && (path->state != WEFT_PATH_PROBING || !only_proven);
    }
    pthread_mutex_unlock(&alice.node->lock);
    return count;
}

static void pass_until_proven(const char *part)
{
    for (weft_time deadline = unit_deadline(); count_paths(part, true) == 0; unit_sleep(WEFT_MS)) {
        patience(deadline);
        pass_both_ways();
    }
}

TEST(dual_stack_rail_offers_one_family_until_that_fails)
{
    network_add_ipv6(0, false);
    ranks_open();
    assert_int_equal(count_paths("", false), 1);
    assert_int_equal(count_paths("10.0.0.2", false), 1);
    pass_both_ways();
    network_drop(THERE, "meta nfproto ipv4");
    pass_both_ways();
    assert_true(count_paths("[f", true) > 0);
    network_repair(THERE);
}

TEST(family_that_is_filtered_from_the_start_is_passed_over)
{
    network_add_ipv6(0, false);
    network_drop(THERE, "meta nfproto ipv4");
    ranks_open();
    pass_both_ways();
    assert_int_equal(count_paths("10.0.0.2", true), 0);
    network_repair(THERE);
}

TEST(rail_with_a_filtered_family_is_used_though_another_rail_works)
{
    network_add_rail(1);
    network_add_ipv6(1, false);
    network_drop(THERE, "iifname r1 meta nfproto ipv4");
    ranks_open();
    pass_until_proven("r1 [f");
    network_repair(THERE);
}

TEST(dual_stack_host_reaches_one_with_either_family_alone)
{
    network_add_ipv6(0, false);
    network_run(THERE, "ip -4 address flush dev r0");
    ranks_open();
    assert_int_equal(count_paths("[fd00::2]", false), 1);
    pass_both_ways();
    rank_close(&alice);
    rank_close(&bob);

    network_run(THERE, "echo 1 >/proc/sys/net/ipv6/conf/all/disable_ipv6 && "
                       "ip address add 10.0.0.2/24 dev r0");
    ranks_open();
    pass_both_ways();
}

TEST(hosts_with_no_family_in_common_meet_by_link_local_address)
{
    network_add_ipv6(0, false);
    network_run(HERE, "ip address delete fd00::1/64 dev r0");
    network_run(THERE, "ip -4 address flush dev r0");
    ranks_open();
    pass_both_ways();
    assert_int_equal(count_paths("[fe80::2]", true), 1);
}

TEST(of_several_addresses_the_one_on_the_peers_network_is_tried_first)
{
    network_run(HERE, "ip address flush dev r0 && for net in 7 8 0 9; do "
                      "ip address add 10.$net.0.1/24 dev r0; done");
    ranks_open();
    assert_int_equal(count_paths("", false), 1);
    assert_true(alice.peer->paths->device_id > 1);
    pass_both_ways();
}

/* Leaves one working rail, which comes last and looks just like the others. */
static void add_decoys(unsigned count)
{
    for (unsigned number = 1; number <= count; number++)
        network_add_rail(number);
    network_run(HERE, "ip link delete r0");
    network_add_rail(count + 1);
    for (int host = 0; host < HOSTS; host++)
        network_run(host, "for n in $(seq %u); do tc qdisc add dev r$n root pfifo limit 0; done",
                    count);
}

TEST(only_working_interface_is_found_behind_a_dozen_others)
{
    add_decoys(12);
    process_begin_capture();
    ranks_open();
    pass_both_ways();
    assert_string_equal(process_end_capture(), "");
    assert_true(count_paths(" r13 ", true) > 0);
}

TEST(interfaces_that_are_left_out_are_named)
{
    add_decoys(10);
    process_begin_capture();
    /* Spares get a sixteenth of them, which is then too few for all. */
    process_limit_descriptors(24);
    weft_status status = rank_open(&alice, HERE);
    process_lift_limit();
    assert_contains(process_end_capture(), "too many interfaces to try them all. Left out: r");
    assert_int_equal(status, WEFT_OK);
}

TEST(interface_that_gets_its_carrier_late_is_used)
{
    network_add_rail(1);
    network_run(THERE, "ip link set r1 down");
    network_run(HERE, "while ip link show r1 | grep -q 'state UP'; do sleep 0.01; done");
    require(rank_open(&alice, HERE) == WEFT_OK);
    network_run(THERE, "ip link set r1 up");
    network_rail(THERE, "r1");
    require(rank_open(&bob, THERE) == WEFT_OK);
    require(rank_connect(&alice, &bob, false) == WEFT_OK);
    require(rank_connect(&bob, &alice, false) == WEFT_OK);
    pass_until_proven(" r1 ");
}

static void share_a_subnet(void)
{
    network_add_rail(1);
    for (int host = 0; host < HOSTS; host++)
        network_run(host,
                    "ip address flush dev r1 && ip address add 10.0.0.%d/24 dev r1 && "
                    "for f in /proc/sys/net/ipv4/conf/*/rp_filter; do echo 0 >$f; done",
                    host + 11);
}

static void use_and_lose_each_nic(void)
{
    ranks_open();
    pass_until_proven(" r0 ");
    pass_until_proven(" r1 ");
    for (int rail = 0; rail < 2; rail++) {
        network_drop(THERE, rail ? "iifname r1" : "iifname r0");
        for (int round = 0; round < 20; round++)
            pass_both_ways();
        network_repair(THERE);
    }
}

TEST(two_nics_on_one_subnet_both_carry_traffic_and_either_may_fail)
{
    share_a_subnet();
    use_and_lose_each_nic();
}

TEST(two_nics_on_one_subnet_go_by_link_local_address_if_they_can)
{
    share_a_subnet();
    network_add_ipv6(0, true);
    network_add_ipv6(1, true);
    ranks_open();
    assert_int_equal(count_paths("10.0.0.", false), 0);
    rank_close(&alice);
    rank_close(&bob);
    use_and_lose_each_nic();
}

TEST(loopback_is_never_tried_for_another_host)
{
    network_drop(THERE, "meta l4proto udp numgen inc mod 1000 < 10");
    ranks_open();
    pass_both_ways();
    network_repair(THERE);
    assert_int_equal(count_paths(" lo ", false) + count_paths("127.", false), 0);
}

#define OVER_IP(name) RANKS_TEST(name, "udp"), RANKS_TEST(name, "tcp")

int test_networks(void)
{
    const struct CMUnitTest tests[] = {
        OVER_IP(dual_stack_rail_offers_one_family_until_that_fails),
        OVER_IP(family_that_is_filtered_from_the_start_is_passed_over),
        OVER_IP(rail_with_a_filtered_family_is_used_though_another_rail_works),
        OVER_IP(dual_stack_host_reaches_one_with_either_family_alone),
        OVER_IP(hosts_with_no_family_in_common_meet_by_link_local_address),
        OVER_IP(of_several_addresses_the_one_on_the_peers_network_is_tried_first),
        RANKS_TEST(only_working_interface_is_found_behind_a_dozen_others, "auto"),
        RANKS_TEST(only_working_interface_is_found_behind_a_dozen_others, "eth"),
        RANKS_TEST(interfaces_that_are_left_out_are_named, "eth"),
        OVER_IP(interface_that_gets_its_carrier_late_is_used),
        RANKS_TEST(interface_that_gets_its_carrier_late_is_used, "eth"),
        OVER_IP(two_nics_on_one_subnet_both_carry_traffic_and_either_may_fail),
        OVER_IP(two_nics_on_one_subnet_go_by_link_local_address_if_they_can),
        RANKS_TEST(loopback_is_never_tried_for_another_host, "udp"),
    };
    return cmocka_run_group_tests_name("networks", tests, NULL, NULL);
}
