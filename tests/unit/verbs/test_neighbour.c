/* test_neighbour.c: asking the kernel for a peer's Ethernet address without waiting for it. */
#include <errno.h>

#include "common/backends/verbs/neighbour.h"
#include "tests/unit/groups.h"
#include "tests/unit/support/network.h"

static int set_up(__attribute__((unused)) void **state)
{
    network_create();
    return 0;
}

static int tear_down(__attribute__((unused)) void **state)
{
    network_destroy();
    return 0;
}

static unsigned rail;

static int resolve(const char *from, const char *to)
{
    weft_ip source = network_ip(from);
    weft_ip destination = network_ip(to);

    return weft_verbs_resolve(rail, &source, &destination);
}

static void assert_resolves(const char *from, const char *to, const char *neighbour)
{
    for (weft_time deadline = unit_deadline(); resolve(from, to) != 0; unit_sleep(WEFT_MS))
        patience(deadline);
    network_run(HERE, "ip neighbour show %s dev r0 | grep -q 02:00:00:00:00:02", neighbour);
}

TEST(peer_that_answers_is_resolved_and_one_that_does_not_is_not_waited_for)
{
    network_add_ipv6(0, false);
    rail = network_rail(HERE, "r0").index;
    assert_resolves("10.0.0.1", "10.0.0.2", "10.0.0.2");
    assert_resolves("fd00::1", "fd00::2", "fd00::2");
    assert_resolves("fe80::1", "fe80::2", "fe80::2");
    for (int again = 0; again < 2; again++) {
        assert_int_equal(resolve("10.0.0.1", "10.0.0.3"), EHOSTUNREACH);
        assert_int_equal(resolve("fd00::1", "fd00::3"), EHOSTUNREACH);
    }
}

TEST(peer_behind_a_router_needs_only_the_router)
{
    rail = network_rail(HERE, "r0").index;
    network_run(HERE, "ip route add 10.8.0.0/16 via 10.0.0.2");
    network_run(HERE, "ip route add 10.9.0.0/16 via 10.0.0.3");
    assert_resolves("10.0.0.1", "10.8.0.1", "10.0.0.2");
    assert_int_equal(resolve("10.0.0.1", "10.9.0.1"), EHOSTUNREACH);
}

TEST(own_addresses_need_nothing_and_a_link_that_is_down_leads_nowhere)
{
    rail = network_rail(HERE, "r0").index;
    network_run(HERE, "ip address add 10.0.0.7/24 dev r0");
    assert_int_equal(resolve("10.0.0.1", "10.0.0.1"), 0);
    assert_int_equal(resolve("10.0.0.1", "10.0.0.7"), 0);
    network_set_link(false);
    assert_int_equal(resolve("10.0.0.1", "10.0.0.2"), ENETUNREACH);
}

int test_verbs_neighbour(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(
            peer_that_answers_is_resolved_and_one_that_does_not_is_not_waited_for, set_up,
            tear_down),
        cmocka_unit_test_setup_teardown(peer_behind_a_router_needs_only_the_router, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(
            own_addresses_need_nothing_and_a_link_that_is_down_leads_nowhere, set_up, tear_down),
    };
    return cmocka_run_group_tests_name("verbs neighbour", tests, NULL, NULL);
}
