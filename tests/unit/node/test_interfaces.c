#include "tests/unit/node/ranks.h"

/* The last entry with this label, of which there must be `total`. */
static weft_interface find(const char *label, size_t total)
{
    weft_interface found = {0};
    size_t matches = 0;
    size_t count = 0;

    network_enter(HERE);
    weft_interface *list = weft_interfaces_list(&count);
    for (size_t i = 0; i < count; i++) {
        if (strcmp(list[i].label, label) == 0) {
            found = list[i];
            matches++;
        }
    }
    free(list);
    assert_int_equal(matches, total);
    return found;
}

static void expect_address(weft_interface interface, const char *address)
{
    weft_text text = {0};

    assert_int_equal(interface.rail.address_count, 1);
    weft_subnet_describe(interface.rail.addresses, &text);
    assert_string_equal(text.string, address);
}

TEST(ethernet_interface_is_described_in_full)
{
    network_set_mtu(4000);
    weft_interface r0 = find("r0", 1);
    assert_true(r0.up && r0.rail.ethernet && r0.rail.near && !r0.rail.loopback);
    assert_int_equal(r0.rail.index, if_nametoindex("r0"));
    assert_int_equal(r0.rail.mtu, 4000);
    assert_int_equal(r0.rail.speed, 10000);
    expect_address(r0, "10.0.0.1/24");
    assert_memory_equal(r0.rail.mac, "\2\0\0\0\0\1", 6);
}

TEST(loopback_is_no_ethernet_and_has_no_speed)
{
    network_run(HERE, "ip -6 address flush dev lo");
    weft_interface lo = find("lo", 1);

    assert_true(lo.up && lo.rail.loopback && !lo.rail.ethernet);
    assert_int_equal(lo.rail.speed, 0);
}

TEST(each_address_has_an_entry_under_its_label)
{
    network_run(HERE, "ip address add 10.7.0.1/16 dev r0 label r0:7 && "
                      "ip address add 10.8.0.1/16 dev r0");
    weft_interface alias = find("r0:7", 1);
    assert_string_equal(alias.rail.name, "r0");
    expect_address(alias, "10.7.0.1/16");
    assert_int_equal(alias.rail.index, find("r0", 2).rail.index);
}

TEST(interface_with_no_address_is_listed_and_borrows_none)
{
    network_add_rail(1);
    network_add_rail(10);
    network_run(HERE, "ip address flush dev r1");
    assert_int_equal(find("r1", 1).rail.address_count, 0);
    expect_address(find("r10", 1), "10.10.0.1/24");
}

TEST(interface_without_a_carrier_is_not_up)
{
    network_run(THERE, "ip link set r0 down");
    for (weft_time deadline = unit_deadline(); find("r0", 1).up; unit_sleep(WEFT_MS))
        patience(deadline);
    assert_true(find("r0", 1).waiting);
    network_set_link(false);
    assert_false(find("r0", 1).waiting);
}

TEST(addresses_are_listed_with_the_most_dependable_first)
{
    weft_text listed = {0};
    size_t count = 0;

    network_add_ipv6(0, false);
    network_run(HERE, "cd /proc/sys/net/ipv6/conf/r0 && echo 1 >accept_dad && "
                      "echo 10000 >dad_transmits && ip address add fd00:7::1/64 dev r0 && "
                      "ip address add fd00:8::1/64 dev r0 nodad preferred_lft 0");
    weft_interface *list = weft_interfaces_list(&count);
    for (size_t i = 0; i < count; i++) {
        weft_text_add(&listed, " ");
        weft_subnet_describe(list[i].rail.addresses, &listed);
    }
    free(list);
    assert_contains(listed.string, " 10.0.0.1/24 fd00::1/64 fd00:7::1/64 fd00:8::1/64 fe80::1/64");
}

TEST(address_that_another_host_has_is_left_out)
{
    network_add_ipv6(0, false);
    network_run(HERE, "echo 1 >/proc/sys/net/ipv6/conf/r0/accept_dad && "
                      "ip address add fd00::2/64 dev r0 && for i in $(seq 600); do "
                      "ip address | grep -q dadfailed && exit; sleep 0.05; done; false");
    find("r0", 3);
}

TEST(bridge_takes_its_ports_and_leads_where_they_do)
{
    network_run(HERE, "ip link add empty up type bridge && ip link add full up type bridge && "
                      "ip link add v0 type veth peer name v1 && ip link set r0 master full");
    assert_true(find("r0", 1).member);
    assert_false(find("full", 1).member || find("full", 1).dead_end || find("full", 1).hardware);
    assert_true(find("empty", 1).dead_end && find("v0", 1).dead_end);
}

TEST(gateway_and_neighbours_are_noticed)
{
    network_add_rail(1);
    network_run(HERE, "ip route add default via 10.1.0.2 && "
                      "ip neighbour add 10.0.0.2 lladdr 02:00:00:00:00:02 dev r0 nud stale");
    assert_true(find("r1", 1).rail.routed && !find("r1", 1).has_neighbours);
    assert_true(!find("r0", 1).rail.routed && find("r0", 1).has_neighbours);
}

TEST(two_interfaces_on_one_network_are_crowded)
{
    network_add_rail(1);
    network_run(HERE, "ip address add 10.0.0.9/24 dev r0 label r0:1");
    assert_false(find("r0", 1).rail.crowded);
    network_run(HERE, "ip address add 10.0.0.3/24 dev r1 label r1:1");
    assert_true(find("r0", 1).rail.crowded && find("r1:1", 1).rail.crowded);
}

int test_interfaces(void)
{
    const struct CMUnitTest tests[] = {
        RANKS_TEST(ethernet_interface_is_described_in_full, "auto"),
        RANKS_TEST(loopback_is_no_ethernet_and_has_no_speed, "auto"),
        RANKS_TEST(each_address_has_an_entry_under_its_label, "auto"),
        RANKS_TEST(interface_with_no_address_is_listed_and_borrows_none, "auto"),
        RANKS_TEST(interface_without_a_carrier_is_not_up, "auto"),
        RANKS_TEST(addresses_are_listed_with_the_most_dependable_first, "auto"),
        RANKS_TEST(address_that_another_host_has_is_left_out, "auto"),
        RANKS_TEST(bridge_takes_its_ports_and_leads_where_they_do, "auto"),
        RANKS_TEST(gateway_and_neighbours_are_noticed, "auto"),
        RANKS_TEST(two_interfaces_on_one_network_are_crowded, "auto"),
    };
    return cmocka_run_group_tests_name("interfaces", tests, NULL, NULL);
}
