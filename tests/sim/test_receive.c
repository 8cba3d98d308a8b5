/* Packets that no engine of this job would send. */
#include "common/engine/state.h"
#include "tests/sim/scenario.h"

typedef struct {
    sim_host *to;
    sim_host *from;
    weft_header header;
    uint8_t bytes[512];
    uint8_t *end;
} forgery;

/* Connects two hosts, and prepares the header that the first would use. */
static void prepare(sim_world *world, forgery *packet)
{
    packet->from = sim_add_host(world);
    packet->to = sim_add_host(world);
    sim_connect(packet->from, packet->to);
    packet->header = (weft_header){.token = packet->to->engine.tokens[SIM_ETH],
                                   .route = sim_introduce(packet->from, packet->to)->paths->route};
    packet->end = packet->bytes + WEFT_WIRE_HEADER;
}

static void add_stream(forgery *packet, weft_content content, uint64_t ahead, uint32_t prefix)
{
    const weft_activity *activity = sim_introduce(packet->to, packet->from)->activity;
    uint64_t offset = activity->inboxes[content].received + ahead;

    packet->end = weft_wire_put_content(packet->bytes + WEFT_WIRE_HEADER, content, 0, offset);
    packet->end = weft_put(packet->end, prefix, WEFT_WIRE_PREFIX);
}

/* The bytes are copied to memory of their exact size, so that a sanitizer sees any overrun. */
static bool accepts_bytes(const forgery *packet, unsigned device_id, size_t length)
{
    weft_engine *engine = &packet->to->engine;
    weft_address from = sim_address(packet->from, device_id);
    weft_counters before = engine->counters;
    uint8_t *copy = sim_allocate(length);

    memcpy(copy, packet->bytes, length);
    weft_engine_receive(engine, device_id, &from, copy, length, packet->to->world->clock.now);
    free(copy);
    sim_wake(packet->to);

    bool damaged = !weft_wire_intact(packet->bytes, length) &&
                   weft_wire_peek_token(packet->bytes) == engine->tokens[device_id];
    bool accepted = engine->counters.packets_received > before.packets_received;
    assert_int_equal(engine->counters.damaged - before.damaged, damaged);
    assert_int_equal(engine->counters.rejected - before.rejected, !damaged && !accepted);
    return accepted;
}

static bool accepts(forgery *packet, unsigned device_id)
{
    weft_wire_put_header(packet->bytes, &packet->header);
    return accepts_bytes(packet, device_id, (size_t)(packet->end - packet->bytes));
}

static void check_unharmed(const forgery *packet)
{
    sim_start_mix(packet->from, packet->to, 10, 10000);
    sim_settle(packet->to->world);
}

static void wrong_token_route_or_device_is_rejected(sim_world *world)
{
    forgery packet;

    prepare(world, &packet);
    assert_true(accepts(&packet, SIM_ETH));
    add_stream(&packet, WEFT_CONTENT_MESSAGES, 0, 0);
    assert_false(accepts(&packet, SIM_UDP));
    packet.header.token = packet.to->engine.tokens[SIM_UDP];
    assert_false(accepts(&packet, SIM_UDP) || accepts(&packet, SIM_ETH));
    packet.header.token = packet.to->engine.tokens[SIM_ETH];
    for (unsigned bit = 0; bit < 64; bit++) {
        weft_header right = packet.header;
        packet.header.token ^= UINT64_C(1) << bit;
        assert_false(accepts(&packet, SIM_ETH));
        packet.header = right;
        packet.header.route ^= UINT32_C(1) << bit % 32;
        assert_false(accepts(&packet, SIM_ETH));
        packet.header = right;
    }
    check_unharmed(&packet);
}

static void junk_is_rejected_while_traffic_goes_on(sim_world *world)
{
    forgery packet;

    prepare(world, &packet);
    sim_start_mix(packet.from, packet.to, 50, 50000);
    for (int i = 0; i < 2000; i++) {
        size_t length = sim_spread(&world->random, 0, sizeof packet.bytes);
        sim_random_bytes(&world->random, packet.bytes, sizeof packet.bytes);
        packet.bytes[0] = i % 2 ? WEFT_WIRE_VERSION << 4 : packet.bytes[0];
        assert_false(accepts_bytes(&packet, SIM_ETH, length));
        sim_run_for(world, WEFT_US);
    }
    sim_settle(world);
    assert_int_equal(packet.to->engine.counters.damaged, 0);
}

/* Someone who can read the wire can do harm, but must not make the engine crash, loop or leak. */
static void junk_behind_a_right_header_is_survived(sim_world *world)
{
    static const uint8_t types[] = {1, 2, 3, 4, 6, 0x80, 0x81};
    forgery packet;
    unsigned accepted = 0;

    prepare(world, &packet);
    sim_start_mix(packet.from, packet.to, 20, 50000);
    sim_run_for(world, 100 * WEFT_US);
    sim_compute(packet.from, WEFT_NEVER);
    sim_compute(packet.to, WEFT_NEVER);
    for (int i = 0; i < 1000; i++) {
        uint8_t *frame = packet.bytes + WEFT_WIRE_HEADER;
        packet.end = frame + sim_spread(&world->random, 1, 100);
        for (uint8_t *at = frame; at < packet.end; at++)
            *at = sim_chance(&world->random, 0.6) ? 0 : (uint8_t)sim_spread(&world->random, 0, 255);
        *frame = types[sim_between(&world->random, 0, sizeof types - 1)];
        packet.header.flags = (uint8_t)sim_between(&world->random, 0, 3);
        packet.header.number = (uint32_t)sim_spread(&world->random, 0, UINT32_MAX);
        accepted += accepts(&packet, SIM_ETH);
        sim_run_for(world, 10 * WEFT_US);
    }
    assert_in_range(accepted, 1, 999);
}

static void bytes_beyond_the_windows_are_not_kept(sim_world *world)
{
    forgery packet;

    prepare(world, &packet);
    add_stream(&packet, WEFT_CONTENT_MESSAGES, 2 * (uint64_t)WEFT_MESSAGE_MAX, 0);
    assert_false(accepts(&packet, SIM_ETH));
    add_stream(&packet, WEFT_CONTENT_CONTROL, 2 * WEFT_MIB, 0);
    assert_false(accepts(&packet, SIM_ETH));
    check_unharmed(&packet);
}

static void acknowledgement_of_what_was_never_sent_is_ignored(sim_world *world)
{
    forgery packet;
    weft_ranges numbers = {.items = &(weft_range){0, 100000}, .count = 1};

    prepare(world, &packet);
    world->network.faults.outage = true;
    sim_start((sim_flow){SIM_MESSAGES, packet.to, packet.from, 1, .size = 8});
    sim_run_for(world, 10 * WEFT_US);
    packet.end = weft_wire_put_ack(packet.end, WEFT_WIRE_ACK_MIN, 0, &numbers, 0);
    assert_true(accepts(&packet, SIM_ETH));
    world->network.faults.outage = false;
    sim_settle(world);
    assert_int_equal(packet.to->engine.counters.resends, 1);
}

static void check_fails_the_peer(sim_world *world, weft_content content, uint32_t prefix)
{
    forgery packet;

    prepare(world, &packet);
    add_stream(&packet, content, 0, prefix);
    accepts(&packet, SIM_ETH);
    assert_int_equal(packet.to->failures, 1);
    assert_int_equal(packet.to->failure, WEFT_ERR_PROTOCOL);
}

static void overlong_message_fails_the_peer(sim_world *world)
{
    check_fails_the_peer(world, WEFT_CONTENT_MESSAGES, WEFT_MESSAGE_MAX + 1);
}

static void malformed_record_fails_the_peer(sim_world *world)
{
    check_fails_the_peer(world, WEFT_CONTENT_CONTROL, (uint32_t)WEFT_RECORD_READ << 24);
}

int test_receive(void)
{
    const struct CMUnitTest tests[] = {
        SIM_SCENARIO(wrong_token_route_or_device_is_rejected, 1),
        SIM_SCENARIO(junk_is_rejected_while_traffic_goes_on, 5),
        SIM_SCENARIO(junk_behind_a_right_header_is_survived, 30),
        SIM_SCENARIO(bytes_beyond_the_windows_are_not_kept, 1),
        SIM_SCENARIO(acknowledgement_of_what_was_never_sent_is_ignored, 1),
        SIM_SCENARIO(overlong_message_fails_the_peer, 1),
        SIM_SCENARIO(malformed_record_fails_the_peer, 1),
    };
    return cmocka_run_group_tests_name("receive", tests, NULL, NULL);
}
