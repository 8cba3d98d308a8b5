/* test_wire.c: addresses, routes, calls and notices. */
#include "common/backends/verbs/wire.h"
#include "tests/unit/groups.h"
#include "tests/unit/support/network.h"

static weft_verbs_endpoint endpoint(const char *gid, uint16_t lid)
{
    return (weft_verbs_endpoint){network_ip(gid), 0xabcdef, lid, 0xfedcba9876543210};
}

static void assert_described(weft_verbs_endpoint original, const char *expected)
{
    weft_address address = weft_verbs_address_of(&original);
    weft_verbs_endpoint copy = weft_verbs_endpoint_of(&address);
    weft_text text = {0};

    assert_true(weft_ip_equal(&copy.gid, &original.gid));
    assert_true(copy.qpn == original.qpn && copy.lid == original.lid && copy.key == original.key);
    weft_verbs_describe(&address, &text);
    assert_string_equal(text.string, expected);
}

TEST(address_holds_an_endpoint_and_its_description_keeps_the_key_secret)
{
    assert_described(endpoint("10.0.0.1", 0), "10.0.0.1 qp 11259375");
    assert_described(endpoint("fd00::1", 0), "fd00::1 qp 11259375");
    assert_described(endpoint("fe80::2:c903:0:1", 0xbfff), "lid 49151 qp 11259375");
}

static weft_verbs_route route;

static bool routes(weft_verbs_endpoint from, weft_verbs_endpoint to, bool always_global)
{
    return weft_verbs_route_between(&from, &to, always_global, &route);
}

TEST(infiniband_goes_by_lid_alone_within_a_subnet_and_roce_always_by_gid)
{
    assert_true(routes(endpoint("fe80::1", 3), endpoint("fe80::2", 7), false));
    assert_true(!route.global && route.lid == 7);
    assert_true(routes(endpoint("fe80::1", 3), endpoint("fe80::2", 7), true));
    assert_true(route.global && route.lid == 7);
    assert_true(routes(endpoint("fe80::1", 3), endpoint("fec0::2", 7), false));
    assert_true(route.global);
    assert_true(routes(endpoint("10.0.0.1", 0), endpoint("10.0.0.2", 0), false));
    assert_true(route.global && route.lid == 0);
}

TEST(no_route_joins_unlike_networks)
{
    assert_false(routes(endpoint("fe80::1", 3), endpoint("fe80::2", 0), false));
    assert_false(routes(endpoint("fe80::1", 0), endpoint("fe80::2", 3), false));
    assert_false(routes(endpoint("10.0.0.1", 0), endpoint("fd00::2", 0), false));
}

static const weft_verbs_call good = {.from = {{1, [23] = 2}},
                                     .to = {{3, [23] = 4}},
                                     .generation = UINT64_C(0x1122334455667788),
                                     .your_generation = UINT64_MAX,
                                     .qpn = 0xfffffe,
                                     .max_packet = 9000,
                                     .mtu = 5,
                                     .reads = 16};

static bool survives(weft_verbs_call call)
{
    uint8_t bytes[WEFT_VERBS_CALL_SIZE];

    weft_verbs_put_call(bytes, &call);
    return weft_verbs_take_call((weft_slice){bytes, sizeof bytes}, &call);
}

TEST(call_comes_back_whole_and_only_at_its_length)
{
    uint8_t bytes[WEFT_VERBS_CALL_SIZE + 1] = {0};
    weft_verbs_call call;

    weft_verbs_put_call(bytes, &good);
    for (size_t length = 0; length <= sizeof bytes; length++)
        assert_int_equal(weft_verbs_take_call((weft_slice){bytes, length}, &call),
                         length == WEFT_VERBS_CALL_SIZE);
    assert_memory_equal(&call.from, &good.from, sizeof call.from);
    assert_memory_equal(&call.to, &good.to, sizeof call.to);
    assert_true(call.generation == good.generation && call.your_generation == UINT64_MAX);
    assert_true(call.qpn == good.qpn && call.max_packet == 9000 && call.mtu == 5);
    assert_true(call.reads == 16 && !call.hang_up);
    for (size_t field = 0; field < 2; field++) {
        weft_verbs_put_call(bytes, &good);
        bytes[field] = 2;
        assert_false(weft_verbs_take_call((weft_slice){bytes, WEFT_VERBS_CALL_SIZE}, &call));
    }
}

TEST(call_with_a_field_out_of_range_is_refused)
{
    weft_verbs_call calls[] = {good, good, good, good, good, good};

    calls[0].generation = 0;
    calls[1].qpn = 1;
    calls[2].qpn = 0xffffff;
    calls[3].mtu = 0;
    calls[4].mtu = 6;
    calls[5].max_packet = WEFT_PACKET_MIN - 1;
    for (size_t i = 0; i < WEFT_COUNT_OF(calls); i++)
        assert_false(survives(calls[i]));
    assert_true(survives((weft_verbs_call){.hang_up = true, .generation = 1}));
}

static weft_verbs_notice notice;

static bool takes(unsigned kind, uint32_t body_length, size_t length)
{
    static uint8_t bytes[2 * WEFT_VERBS_HEAD_MAX];

    weft_verbs_put_place(bytes, &(weft_verbs_place){UINT64_MAX - 1, 0x89abcdef, body_length});
    return weft_verbs_take_notice(weft_verbs_notice_of(kind, 0x7f123456),
                                  (weft_slice){bytes, length}, &notice);
}

TEST(notice_has_just_the_bytes_that_its_kind_needs)
{
    for (unsigned kind = 0; kind <= UINT8_MAX; kind++) {
        bool known = kind != WEFT_VERBS_PACKET && kind <= WEFT_VERBS_BYE;
        size_t least = kind == WEFT_VERBS_OFFER || kind == WEFT_VERBS_INVITE ? 16 : 0;
        size_t most = least + (kind == WEFT_VERBS_OFFER ? WEFT_VERBS_HEAD_MAX : 0);
        for (size_t length = 0; length < 300; length++)
            assert_int_equal(takes(kind, 1, length), known && length >= least && length <= most);
    }
}

TEST(offer_comes_back_whole_and_its_body_is_bounded)
{
    assert_false(takes(WEFT_VERBS_OFFER, 0, 20));
    assert_false(takes(WEFT_VERBS_OFFER, WEFT_VERBS_BODY_MAX + 1, 20));
    require(takes(WEFT_VERBS_OFFER, WEFT_VERBS_BODY_MAX, 20));
    assert_true(notice.kind == WEFT_VERBS_OFFER && notice.number == 0x123456);
    assert_true(notice.place.address == UINT64_MAX - 1 && notice.place.key == 0x89abcdef);
    assert_int_equal(notice.head.length, 4);
    assert_int_equal(weft_verbs_beyond(1, 0x7ffffffe), 3);
}

int test_verbs_wire(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(address_holds_an_endpoint_and_its_description_keeps_the_key_secret),
        cmocka_unit_test(infiniband_goes_by_lid_alone_within_a_subnet_and_roce_always_by_gid),
        cmocka_unit_test(no_route_joins_unlike_networks),
        cmocka_unit_test(call_comes_back_whole_and_only_at_its_length),
        cmocka_unit_test(call_with_a_field_out_of_range_is_refused),
        cmocka_unit_test(notice_has_just_the_bytes_that_its_kind_needs),
        cmocka_unit_test(offer_comes_back_whole_and_its_body_is_bounded),
    };
    return cmocka_run_group_tests_name("verbs wire", tests, NULL, NULL);
}
