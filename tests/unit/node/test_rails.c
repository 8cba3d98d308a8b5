#include <stdio.h>

#include "common/discovery/rails.h"
#include "tests/unit/groups.h"
#include "tests/unit/support/network.h"

static weft_interface interfaces[200];
static size_t count;
static weft_rails rails;
static weft_text why;

/* A further address follows its interface. Networks are /24 or /64. */
static weft_interface *add(const char *label, const char *ip, uint32_t speed)
{
    weft_interface *added = &interfaces[count++];
    bool further = strchr(label, ':') || (count > 1 && strcmp(added[-1].rail.name, label) == 0);

    *added = (weft_interface){.rail = {.index = further ? added[-1].rail.index : count,
                                       .speed = speed,
                                       .address_count = ip != NULL,
                                       .loopback = strcmp(label, "lo") == 0},
                              .up = true};
    if (ip)
        added->rail.addresses[0] = (weft_subnet){network_ip(ip), strchr(ip, ':') ? 64 : 120};
    snprintf(added->label, sizeof added->label, "%s", label);
    memcpy(added->rail.name, label, strcspn(label, ":"));
    return added;
}

static int set_up(__attribute__((unused)) void **state)
{
    count = 0;
    add("lo", "127.0.0.1", 0);
    add("eth0", "10.0.0.1", 1000);
    add("eth0:1", "192.168.7.1", 1000);
    add("eth1", "10.0.1.1", 1000);
    add("eth2", "10.0.2.1", 1000)->up = false;
    add("eth10", NULL, 1000);
    return 0;
}

static weft_status choose(const char *include, const char *exclude)
{
    weft_options options = {.if_include = include, .if_exclude = exclude};

    why = (weft_text){0};
    return weft_rails_choose(&rails, interfaces, count, &options, &why);
}

static void expect(const char *include, const char *exclude, const char *names)
{
    weft_text chosen = {0};

    assert_int_equal(choose(include, exclude), WEFT_OK);
    for (size_t i = 0; i < rails.count; i++)
        weft_text_add(&chosen, "%s%s", i ? " " : "", rails.items[i].name);
    assert_string_equal(chosen.string, names);
}

static void expect_error(const char *include, const char *exclude, const char *message)
{
    assert_int_equal(choose(include, exclude), WEFT_ERR_INVALID);
    assert_contains(why.string, message);
}

/* The spares, each as its name, its rail's id and its address. */
static void expect_spares(const char *spares)
{
    weft_text text = {0};

    for (size_t i = 0; i < rails.spare_count; i++) {
        const weft_spare *spare = &rails.spares[i];
        weft_text_add(&text, "%s%s/%u/", i ? " " : "", spare->rail.name, spare->rail_id);
        weft_ip_describe(weft_rail_ip(&spare->rail), &text);
    }
    assert_string_equal(text.string, spares);
}

static void expect_first_address(const char *address)
{
    weft_ip ip = network_ip(address);
    assert_memory_equal(weft_rail_ip(rails.items), &ip, sizeof ip);
}

TEST(every_interface_that_is_up_is_one_rail)
{
    expect(NULL, NULL, "eth0 eth1 eth10 lo");
    expect("", " , ", "eth0 eth1 eth10 lo");
    expect_first_address("10.0.0.1");
    assert_int_equal(why.length, 0);
}

TEST(names_match_whole)
{
    expect("eth1", NULL, "eth1 lo");
    expect("eth10, eth0,eth2", NULL, "eth0 eth10 lo");
    expect(NULL, "eth1", "eth0 eth10 lo");
}

TEST(networks_match_by_prefix)
{
    expect("10.0.1.0/24", NULL, "eth1 lo");
    expect("10.0.1.77/23", NULL, "eth0 eth1 lo");
    expect("10.0.0.1/32,172.16.0.0/12", NULL, "eth0 lo");
    expect("0.0.0.0/0", NULL, "eth0 eth1 lo");
    expect(NULL, "10.0.0.0/8", "eth10 lo");
}

TEST(including_an_alias_uses_its_address)
{
    expect("eth0:1", NULL, "eth0 lo");
    expect_first_address("192.168.7.1");
    expect("192.168.0.0/16", NULL, "eth0 lo");
    expect_first_address("192.168.7.1");
}

TEST(excluding_an_alias_excludes_its_interface)
{
    expect(NULL, "eth0:1", "eth1 eth10 lo");
    expect(NULL, "192.168.7.0/24", "eth1 eth10 lo");
}

TEST(loopback_heeds_no_list_but_must_be_up)
{
    expect(NULL, "lo,127.0.0.1/8", "eth0 eth1 eth10 lo");
    expect("lo", NULL, "lo");
    interfaces[0].up = false;
    expect(NULL, NULL, "eth0 eth1 eth10");
}

TEST(one_list_serves_hosts_whose_interfaces_differ)
{
    expect("ens5,eth1,ib0", NULL, "eth1 lo");
    assert_string_equal(why.string, "");
    expect(NULL, "lo,eno1,eth0", "eth1 eth10 lo");
    assert_string_equal(why.string, "");
}

TEST(typo_in_if_include_is_an_error_that_lists_the_interfaces)
{
    expect_error("lo,eht1", NULL, "btl_weft_if_include names \"eht1\"");
    assert_contains(why.string, "eth0:1 192.168.7.1/24, eth1 10.0.1.1/24, eth2 10.0.2.1/24 (down)");
}

TEST(typo_in_if_exclude_is_a_warning_that_lists_the_interfaces)
{
    expect(NULL, "lo,eht1", "eth0 eth1 eth10 lo");
    assert_contains(why.string, "btl_weft_if_exclude names \"eht1\"");
    assert_contains(why.string, "eth1 10.0.1.1/24");
}

TEST(usual_virtual_interfaces_may_be_excluded_where_they_are_absent)
{
    expect(NULL, "lo,sppp,docker0,virbr0,br-5f2a", "eth0 eth1 eth10 lo");
    assert_string_equal(why.string, "");
    expect_error("docker0", NULL, "btl_weft_if_include names \"docker0\"");
}

TEST(wildcard_matches_any_number_of_interfaces)
{
    expect("eth1*,ens*", NULL, "eth1 eth10 lo");
    expect(NULL, "ib0*,eth1*", "eth0 lo");
    expect_error("ens*", NULL, "matches no interface");
}

TEST(advice_survives_a_long_list_of_interfaces)
{
    while (count < WEFT_COUNT_OF(interfaces))
        add("veth0123456789a", "172.117.100.100", 0);
    expect_error("eht1", NULL, "Correct it");
}

TEST(malformed_network_is_an_error_in_either_list)
{
    static const char *const words[] = {
        "10.0.0.1", "10.0.0.0/",    "10.0.0.0/33", "10.0.0.0/-8", "10.0.0.0/8x",
        "10.0.0/8", "10.0.0.256/8", "/8",          "eth0/24",     "10.0.0.0/4294967304",
        "fd00::1",  "fd00::/129",   "fd00:/8"};

    for (size_t i = 0; i < WEFT_COUNT_OF(words); i++) {
        expect_error(words[i], NULL, "btl_weft_if_include holds");
        expect_error(NULL, words[i], "btl_weft_if_exclude holds");
        assert_contains(why.string, words[i]);
    }
}

TEST(including_nothing_that_is_up_is_an_error)
{
    expect_error("eth2", NULL, "matches no interface that is up");
    expect_error("172.16.0.0/12", NULL, "matches no interface that is up");
}

TEST(setting_both_lists_is_an_error)
{
    expect_error("eth0", "eth1", "both set");
}

TEST(order_is_by_address_then_speed_then_nearness)
{
    add("bare", NULL, 100000);
    add("near", "10.0.3.1", 1000)->rail.near = true;
    add("fast", "10.0.4.1", 10000);
    expect(NULL, NULL, "fast near eth0 eth1 bare eth10 lo");
}

TEST(only_the_best_rails_are_kept)
{
    for (char name[] = "a"; name[0] <= 'i'; name[0]++)
        add(name, "10.1.0.1", 2000 + (uint32_t)name[0]);
    add("slow", "10.2.0.1", 10);
    expect(NULL, NULL, "i h g f e d c lo");
    expect_spares("b/8/10.1.0.1 a/9/10.1.0.1 eth0/10/10.0.0.1 eth1/11/10.0.1.1 slow/12/10.2.0.1 "
                  "eth10/13/::");
}

TEST(evidence_outweighs_speed_when_there_are_too_many)
{
    count = 0;
    for (char name[] = "a"; name[0] <= 'z'; name[0]++)
        add(name, "10.1.0.1", 10000)->dead_end = name[0] < 'h';
    for (char name[] = "A"; name[0] <= 'Z'; name[0]++)
        add(name, "10.1.0.1", 10000);
    add("heard", "10.2.0.1", 30)->has_neighbours = true;
    add("routed", "10.3.0.1", 20)->rail.routed = true;
    add("nic", "10.4.0.1", 10)->hardware = true;
    expect(NULL, NULL, "h i j k heard routed nic");
    assert_int_equal(rails.spare_count, WEFT_SPARES_MAX);
    assert_int_equal(rails.dropped, 19 + 26 - 4 - WEFT_SPARES_MAX);
}

TEST(member_of_a_bridge_or_bond_is_no_rail)
{
    add("port", "10.0.5.1", 1000)->member = true;
    expect(NULL, NULL, "eth0 eth1 eth10 lo");
    expect_error("port", NULL, "port 10.0.5.1/24 (in a bridge or bond)");
}

TEST(interface_that_awaits_a_carrier_comes_last_if_it_is_set_up_or_named)
{
    interfaces[4].waiting = true;
    weft_interface *bare = add("bare", NULL, 0);
    weft_interface *empty = add("empty", "172.17.0.1", 0);
    bare->up = empty->up = false;
    bare->waiting = empty->waiting = empty->dead_end = true;
    expect(NULL, NULL, "eth0 eth1 eth10 eth2 lo");
    expect("bare", NULL, "bare lo");
}

static void add_dual_stack(void)
{
    add("dual", "10.0.6.1", 10000);
    add("dual", "fd00:6::1", 10000);
    add("dual", "fe80::6", 10000);
}

TEST(further_addresses_are_spares_of_the_same_rail)
{
    add_dual_stack();
    expect(NULL, NULL, "dual eth0 eth1 eth10 lo");
    assert_int_equal(rails.items[0].address_count, 3);
    expect_spares("dual/0/fd00:6::1 eth0/1/192.168.7.1 dual/0/fe80::6");
}

TEST(lists_take_ipv6_networks)
{
    add_dual_stack();
    expect("fd00::/8", NULL, "dual lo");
    expect_first_address("fd00:6::1");
    expect_spares("");
    expect("::/0", NULL, "dual lo");
    expect_spares("dual/0/fe80::6");
    expect_error("fd00:4::/31", NULL, "dual fd00:6::1/64");
    expect(NULL, "fd00:7::/31", "eth0 eth1 eth10 lo");
}

TEST(excluding_link_local_addresses_leaves_their_interfaces)
{
    add_dual_stack();
    expect(NULL, "fe80::/10,eth0", "dual eth1 eth10 lo");
    expect_spares("dual/0/fd00:6::1");
    add("local", "fe80::7", 0);
    expect(NULL, "local", "dual eth0 eth1 eth10 lo");
}

int test_rails(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(every_interface_that_is_up_is_one_rail, set_up),
        cmocka_unit_test_setup(names_match_whole, set_up),
        cmocka_unit_test_setup(networks_match_by_prefix, set_up),
        cmocka_unit_test_setup(including_an_alias_uses_its_address, set_up),
        cmocka_unit_test_setup(excluding_an_alias_excludes_its_interface, set_up),
        cmocka_unit_test_setup(loopback_heeds_no_list_but_must_be_up, set_up),
        cmocka_unit_test_setup(typo_in_if_include_is_an_error_that_lists_the_interfaces, set_up),
        cmocka_unit_test_setup(typo_in_if_exclude_is_a_warning_that_lists_the_interfaces, set_up),
        cmocka_unit_test_setup(one_list_serves_hosts_whose_interfaces_differ, set_up),
        cmocka_unit_test_setup(usual_virtual_interfaces_may_be_excluded_where_they_are_absent,
                               set_up),
        cmocka_unit_test_setup(wildcard_matches_any_number_of_interfaces, set_up),
        cmocka_unit_test_setup(advice_survives_a_long_list_of_interfaces, set_up),
        cmocka_unit_test_setup(malformed_network_is_an_error_in_either_list, set_up),
        cmocka_unit_test_setup(including_nothing_that_is_up_is_an_error, set_up),
        cmocka_unit_test_setup(setting_both_lists_is_an_error, set_up),
        cmocka_unit_test_setup(order_is_by_address_then_speed_then_nearness, set_up),
        cmocka_unit_test_setup(only_the_best_rails_are_kept, set_up),
        cmocka_unit_test_setup(evidence_outweighs_speed_when_there_are_too_many, set_up),
        cmocka_unit_test_setup(member_of_a_bridge_or_bond_is_no_rail, set_up),
        cmocka_unit_test_setup(interface_that_awaits_a_carrier_comes_last_if_it_is_set_up_or_named,
                               set_up),
        cmocka_unit_test_setup(further_addresses_are_spares_of_the_same_rail, set_up),
        cmocka_unit_test_setup(lists_take_ipv6_networks, set_up),
        cmocka_unit_test_setup(excluding_link_local_addresses_leaves_their_interfaces, set_up),
    };
    return cmocka_run_group_tests_name("rails", tests, NULL, NULL);
}
