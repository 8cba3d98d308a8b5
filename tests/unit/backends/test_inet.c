/* test_inet.c: ports and addresses, asked of each backend over IP. */
#include <arpa/inet.h>

#include "common/backends/inet.h"
#include "tests/unit/backends/bench.h"

static void expect_address(const weft_device *device, const char *address)
{
    weft_text text = {0};

    bench.backend->describe(&device->address, &text);
    assert_string_equal(text.string, address);
}

TEST(ports_come_from_the_range_until_it_is_full)
{
    weft_rail rail = network_rail(HERE, "r0");

    bench.config.port_min = 5000;
    bench.config.port_range = 2;
    expect_address(bench_open(HERE), "10.0.0.1:5000");
    expect_address(bench_open(HERE), "10.0.0.1:5001");
    assert_int_equal(bench_try_open(&rail, &bench.tx), WEFT_ERR_INVALID);
    assert_contains(bench.why.string, "from 5000 to 5001");
    assert_contains(bench.why.string, "btl_weft_port_range");
}

TEST(range_ends_at_the_last_port)
{
    weft_rail rail = network_rail(HERE, "r0");

    bench.config.port_min = 65535;
    expect_address(bench_open(HERE), "10.0.0.1:65535");
    assert_int_equal(bench_try_open(&rail, &bench.tx), WEFT_ERR_INVALID);
}

TEST(address_that_has_gone_is_not_blamed_on_the_ports)
{
    weft_rail rail = network_rail(HERE, "r0");

    network_run(HERE, "ip address flush dev r0");
    for (bench.config.port_min = 0; bench.config.port_min <= 5000; bench.config.port_min += 5000) {
        assert_int_equal(bench_try_open(&rail, &bench.tx), WEFT_ERR_UNAVAILABLE);
        assert_contains(bench.why.string, "interface's address");
    }
    rail = network_rail(HERE, "r0");
    assert_int_equal(bench_try_open(&rail, &bench.tx), WEFT_ERR_UNAVAILABLE);
    assert_contains(bench.why.string, "needs an IP address");
}

TEST(port_can_be_had_again_as_soon_as_its_device_has_closed)
{
    bench.config.port_min = 5000;
    bench.config.port_range = 1;
    for (int round = 0; round < 2; round++) {
        bench_open_pair();
        bench_pass_equal(1, 100);
        bench_close_all();
    }
}

TEST(address_is_the_ip_and_port_in_network_order_and_then_zeros)
{
    const weft_address expected = {{[10] = 0xff, 0xff, 10, 0, 0, 2, 0x12, 0x34}};
    weft_inet_name given = {.v4 = {.sin_family = AF_INET,
                                   .sin_port = htons(0x1234),
                                   .sin_addr.s_addr = inet_addr("10.0.0.2")}};
    weft_address address = weft_inet_address(&given);
    weft_inet_name back;

    assert_memory_equal(&address, &expected, sizeof address);
    assert_int_equal(weft_inet_name_of(&address, &(weft_rail){0}, &back), sizeof back.v4);
    assert_memory_equal(&back, &given, sizeof back.v4);
    bench.config.port_min = 0x1234;
    assert_memory_equal(&bench_open(THERE)->address, &expected, WEFT_INET_ADDRESS_SIZE);
}

static void pass_over_ipv6(bool link_local_only, const char *address)
{
    network_add_ipv6(0, link_local_only);
    for (int host = 0; host < HOSTS; host++)
        network_run(host, "ip -4 address flush dev r0");
    bench.config.port_min = 5000;
    bench_open_pair();
    expect_address(bench.rx, address);
    for (int i = 0; i < 50; i++)
        bench_pass_equal(3, bench.tx->attr.max_packet);
}

TEST(ipv6_alone_is_enough)
{
    pass_over_ipv6(false, "[fd00::2]:5000");
}

TEST(link_local_address_alone_is_enough)
{
    pass_over_ipv6(true, "[fe80::2]:5000");
}

TEST(tentative_address_can_be_opened_and_works_once_it_is_confirmed)
{
    network_add_ipv6(0, false);
    network_run(THERE, "ip -4 address flush dev r0");
    network_run(HERE, "ip address flush dev r0 && cd /proc/sys/net/ipv6 && "
                      "echo 1 >conf/r0/accept_dad && echo 10000 >conf/r0/dad_transmits && "
                      "ip address add fd00::1/64 dev r0");
    bench.tx = bench_open(HERE);
    network_run(HERE, "ip address show dev r0 | grep -q tentative && ip address flush dev r0 && "
                      "ip address add fd00::1/64 dev r0 nodad");
    bench.rx = bench_open(THERE);
    bench_pass_equal(3, 1000);
}

int test_inet(const weft_backend *backend)
{
    const struct CMUnitTest tests[] = {
        BENCH_TEST(ports_come_from_the_range_until_it_is_full, backend),
        BENCH_TEST(range_ends_at_the_last_port, backend),
        BENCH_TEST(address_that_has_gone_is_not_blamed_on_the_ports, backend),
        BENCH_TEST(port_can_be_had_again_as_soon_as_its_device_has_closed, backend),
        BENCH_TEST(address_is_the_ip_and_port_in_network_order_and_then_zeros, backend),
        BENCH_TEST(ipv6_alone_is_enough, backend),
        BENCH_TEST(link_local_address_alone_is_enough, backend),
        BENCH_TEST(tentative_address_can_be_opened_and_works_once_it_is_confirmed, backend),
    };
    return cmocka_run_group_tests_name("inet", tests, NULL, NULL);
}
