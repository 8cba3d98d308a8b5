#include <arpa/inet.h>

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

TEST(ethernet_interface_is_described_in_full)
{
    network_set_mtu(4000);
    weft_interface r0 = find("r0", 1);
    assert_true(r0.up && r0.rail.ethernet && r0.rail.near && !r0.rail.loopback);
    assert_int_equal(r0.rail.index, if_nametoindex("r0"));
    assert_int_equal(r0.rail.mtu, 4000);
    assert_int_equal(r0.rail.speed, 10000);
    assert_int_equal(r0.rail.ipv4, inet_addr("10.0.0.1"));
    assert_int_equal(r0.rail.netmask, inet_addr("255.255.255.0"));
    assert_memory_equal(r0.rail.mac, "\2\0\0\0\0\1", 6);
}

TEST(loopback_is_no_ethernet_and_has_no_speed)
{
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
    assert_int_equal(alias.rail.ipv4, inet_addr("10.7.0.1"));
    assert_int_equal(alias.rail.index, find("r0", 2).rail.index);
}

TEST(interface_with_no_address_is_listed_and_borrows_none)
{
    network_add_rail(1);
    network_add_rail(10);
    network_run(HERE, "ip address flush dev r1");
    assert_int_equal(find("r1", 1).rail.ipv4, 0);
    assert_int_equal(find("r10", 1).rail.ipv4, inet_addr("10.10.0.1"));
}

TEST(interface_without_a_carrier_is_not_up)
{
    network_run(THERE, "ip link set r0 down");
    for (weft_time deadline = unit_deadline(); find("r0", 1).up; unit_sleep(WEFT_MS))
        patience(deadline);
}

int test_interfaces(void)
{
    const struct CMUnitTest tests[] = {
        RANKS_TEST(ethernet_interface_is_described_in_full, "auto"),
        RANKS_TEST(loopback_is_no_ethernet_and_has_no_speed, "auto"),
        RANKS_TEST(each_address_has_an_entry_under_its_label, "auto"),
        RANKS_TEST(interface_with_no_address_is_listed_and_borrows_none, "auto"),
        RANKS_TEST(interface_without_a_carrier_is_not_up, "auto"),
    };
    return cmocka_run_group_tests_name("interfaces", tests, NULL, NULL);
}
