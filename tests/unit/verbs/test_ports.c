/* test_ports.c: the choice of adapter, port and GID, on hosts that are only tables. */
#include "common/backends/verbs/ports.h"
#include "tests/unit/groups.h"
#include "tests/unit/support/network.h"

#define ETH0 4
#define VLAN 9

static struct {
    weft_verbs_port ports[4];
    weft_verbs_gid_entry gids[4][8];
    size_t count;
    weft_verbs_choice choice;
    weft_text why;
} host;

static int set_up(__attribute__((unused)) void **state)
{
    memset(&host, 0, sizeof host);
    return 0;
}

static weft_verbs_port *add_port(const char *adapter, uint8_t number)
{
    weft_verbs_port *port = &host.ports[host.count];

    *port = (weft_verbs_port){.number = number, .active = true, .gids = host.gids[host.count++]};
    memcpy(port->adapter, adapter, strlen(adapter) + 1);
    return port;
}

static void add_gid(weft_verbs_port *port, unsigned index, const char *address, unsigned interface,
                    bool routable)
{
    port->gids[port->gid_count++] =
        (weft_verbs_gid_entry){network_ip(address), index, interface, routable};
}

static weft_verbs_port *add_infiniband(uint8_t number, const char *gid)
{
    weft_verbs_port *port = add_port("mlx5_0", number);

    port->infiniband = true;
    port->pkeys[0] = 0xffff;
    add_gid(port, 0, gid, 0, false);
    return port;
}

static bool choose(weft_verbs_interface interface, bool software)
{
    host.why = (weft_text){0};
    return weft_verbs_choose(host.ports, host.count, &interface, software, &host.choice, &host.why);
}

static bool choose_roce(unsigned index, const char *address, bool software)
{
    return choose(
        (weft_verbs_interface){.index = index, .has_gid = true, .gid = network_ip(address)},
        software);
}

static bool choose_ipoib(const char *gid, uint16_t pkey)
{
    return choose((weft_verbs_interface){ETH0, true, true, network_ip(gid), pkey}, false);
}

TEST(gid_is_chosen_by_interface_and_address_and_v2_is_preferred_in_any_order)
{
    weft_verbs_port *port = add_port("mlx5_0", 1);

    add_gid(port, 0, "fe80::1", ETH0, true);
    add_gid(port, 2, "10.0.0.1", ETH0, false);
    add_gid(port, 3, "10.0.0.1", ETH0, true);
    add_gid(port, 5, "10.0.0.1", VLAN, true);
    add_gid(port, 6, "10.0.0.1", VLAN, false);
    add_gid(port, 9, "fd00::1", ETH0, false);
    require(choose_roce(ETH0, "10.0.0.1", false));
    assert_int_equal(host.choice.gid->index, 3);
    require(choose_roce(VLAN, "10.0.0.1", false));
    assert_int_equal(host.choice.gid->index, 5);
    require(choose_roce(ETH0, "fd00::1", false));
    assert_int_equal(host.choice.gid->index, 9);
    assert_int_equal(host.why.length, 0);
}

TEST(hardware_is_preferred_and_soft_roce_must_be_asked_for)
{
    weft_verbs_port *soft = add_port("rxe0", 1);

    soft->software = true;
    add_gid(soft, 1, "10.0.0.1", ETH0, true);
    assert_false(choose_roce(ETH0, "10.0.0.1", false));
    assert_contains(host.why.string, "rxe0 is soft-RoCE");
    assert_true(choose_roce(ETH0, "10.0.0.1", true));

    weft_verbs_port *hard = add_port("mlx4_0", 2);
    add_gid(hard, 1, "10.0.0.1", ETH0, false);
    *add_port("rxe1", 1) = *soft;
    for (int named = 0; named < 2; named++) {
        require(choose_roce(ETH0, "10.0.0.1", named));
        assert_ptr_equal(host.choice.port, hard);
    }
}

TEST(infiniband_port_is_found_by_its_guid_whatever_the_subnet_prefix)
{
    add_infiniband(1, "fec0::2:c903:0:1");
    const weft_verbs_port *second = add_infiniband(2, "fec0::2:c903:0:2");

    require(choose_ipoib("fe80::2:c903:0:2", 0xffff));
    assert_ptr_equal(host.choice.port, second);
    assert_false(choose_ipoib("fec0::2:c903:0:3", 0xffff));
    assert_false(choose_roce(0, "fec0::2:c903:0:2", true));
}

TEST(partition_is_that_of_the_interface_and_full_membership_is_preferred)
{
    weft_verbs_port *port = add_infiniband(1, "fe80::1");

    port->pkeys[2] = 0x0005;
    port->pkeys[3] = 0x0006;
    port->pkeys[7] = 0x8006;
    port->pkeys[8] = 0x0006;
    require(choose_ipoib("fe80::1", 0x8005));
    assert_int_equal(host.choice.pkey_index, 2);
    require(choose_ipoib("fe80::1", 0x8006));
    assert_int_equal(host.choice.pkey_index, 7);
    assert_false(choose_ipoib("fe80::1", 0x8007));
    assert_contains(host.why.string, "partition 0x8007");
    assert_false(choose_ipoib("fe80::1", 0x8000));
}

TEST(missing_piece_is_named)
{
    weft_verbs_port *roce = add_port("mlx5_1", 1);

    add_infiniband(2, "fe80::2")->active = false;
    add_gid(roce, 0, "fe80::1", ETH0, true);
    assert_false(choose_ipoib("fe80::2", 0xffff));
    assert_contains(host.why.string, "port 2 of mlx5_0 is down");
    assert_contains(host.why.string, "subnet manager");
    assert_false(choose_roce(VLAN, "10.0.0.1", true));
    assert_contains(host.why.string,
                    "no RDMA device is on this interface. Port 2 of mlx5_0 is down");
    assert_false(choose_roce(ETH0, "10.0.0.1", true));
    assert_contains(host.why.string, "mlx5_1 has no GID for the address 10.0.0.1");
    assert_false(choose((weft_verbs_interface){.index = ETH0}, true));
    assert_contains(host.why.string, "has no IP address");
    roce->active = false;
    assert_false(choose_roce(ETH0, "fe80::1", true));
    assert_contains(host.why.string, "port 1 of mlx5_1 is down");
}

int test_verbs_ports(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(
            gid_is_chosen_by_interface_and_address_and_v2_is_preferred_in_any_order, set_up),
        cmocka_unit_test_setup(hardware_is_preferred_and_soft_roce_must_be_asked_for, set_up),
        cmocka_unit_test_setup(infiniband_port_is_found_by_its_guid_whatever_the_subnet_prefix,
                               set_up),
        cmocka_unit_test_setup(partition_is_that_of_the_interface_and_full_membership_is_preferred,
                               set_up),
        cmocka_unit_test_setup(missing_piece_is_named, set_up),
    };
    return cmocka_run_group_tests_name("verbs ports", tests, NULL, NULL);
}
