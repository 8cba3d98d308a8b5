#include <arpa/inet.h>
#include <stdio.h>

#include "common/node/rails.h"
#include "tests/unit/groups.h"

static weft_interface interfaces[200];
static size_t count;
static weft_rails rails;
static weft_text why;

/* An alias follows its interface. Networks are /24. */
static weft_interface *add(const char *label, const char *ip, uint32_t speed)
{
    weft_interface *added = &interfaces[count++];

    *added = (weft_interface){.rail = {.index = strchr(label, ':') ? added[-1].rail.index : count,
                                       .speed = speed,
                                       .ipv4 = ip ? inet_addr(ip) : 0,
                                       .netmask = ip ? htonl(0xffffff00) : 0,
                                       .loopback = strcmp(label, "lo") == 0},
                              .up = true};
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

TEST(every_interface_that_is_up_is_one_rail)
{
    expect(NULL, NULL, "eth0 eth1 eth10 lo");
    expect("", " , ", "eth0 eth1 eth10 lo");
    assert_int_equal(rails.items[0].ipv4, inet_addr("10.0.0.1"));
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
    assert_int_equal(rails.items[0].ipv4, inet_addr("192.168.7.1"));
    expect("192.168.0.0/16", NULL, "eth0 lo");
    assert_int_equal(rails.items[0].ipv4, inet_addr("192.168.7.1"));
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

TEST(typo_in_if_include_is_an_error_that_lists_the_interfaces)
{
    expect_error("eth0,eht1", NULL, "btl_weft_if_include names \"eht1\"");
    assert_contains(why.string, "eth0:1 192.168.7.1/24, eth1 10.0.1.1/24, eth2 10.0.2.1/24 (down)");
}

TEST(typo_in_if_exclude_is_a_warning)
{
    expect(NULL, "eht1,eth0", "eth1 eth10 lo");
    assert_contains(why.string, "btl_weft_if_exclude names \"eht1\"");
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
        "10.0.0/8", "10.0.0.256/8", "/8",          "eth0/24",     "10.0.0.0/4294967304"};

    for (size_t i = 0; i < WEFT_COUNT_OF(words); i++) {
        expect_error(words[i], NULL, "btl_weft_if_include holds");
        expect_error(NULL, words[i], "btl_weft_if_exclude holds");
        assert_contains(why.string, words[i]);
    }
}

TEST(error_is_not_buried_in_an_earlier_warning)
{
    expect_error(NULL, "eht1,10.0.0.0/33", "10.0.0.0/33");
    assert_null(strstr(why.string, "eht1"));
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
        cmocka_unit_test_setup(typo_in_if_exclude_is_a_warning, set_up),
        cmocka_unit_test_setup(advice_survives_a_long_list_of_interfaces, set_up),
        cmocka_unit_test_setup(malformed_network_is_an_error_in_either_list, set_up),
        cmocka_unit_test_setup(error_is_not_buried_in_an_earlier_warning, set_up),
        cmocka_unit_test_setup(including_nothing_that_is_up_is_an_error, set_up),
        cmocka_unit_test_setup(setting_both_lists_is_an_error, set_up),
        cmocka_unit_test_setup(order_is_by_address_then_speed_then_nearness, set_up),
        cmocka_unit_test_setup(only_the_best_rails_are_kept, set_up),
    };
    return cmocka_run_group_tests_name("rails", tests, NULL, NULL);
}
