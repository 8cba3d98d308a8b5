/* Checksums, and packets that are damaged on their way. */
#include "tests/sim/filters.h"
#include "tests/sim/scenario.h"

/* One of the hosts asks for checksums, or both do. */
static void add_checking_hosts(sim_world *world)
{
    uint64_t askers = sim_between(&world->random, 1, 3);

    for (unsigned i = 0; i < 2; i++) {
        world->settings.engine.checksum = askers >> i & 1;
        sim_add_host(world);
    }
}

static bool is_unchecked(const sim_packet *packet, const weft_frames *frames)
{
    (void)packet;
    return !(frames->header.flags & WEFT_WIRE_CHECKED);
}

static void either_end_turns_checksums_on_for_that_pair_alone(sim_world *world)
{
    sim_rule unchecked = {.match = is_unchecked};

    sim_add_tcp(world);
    sim_host *plain = sim_add_host(world);
    sim_host *other = sim_add_host(world);
    world->settings.engine.checksum = true;
    sim_apply(world, &unchecked);
    for (int asker_begins = 0; asker_begins < 2; asker_begins++) {
        sim_host *asker = sim_add_host(world);
        sim_start((sim_flow){SIM_PUTS, asker_begins ? asker : plain, asker_begins ? plain : asker,
                             2, WEFT_MIB, .unannounced = true});
        sim_settle(world);
        assert_true(sim_path(asker, plain, SIM_TCP)->proven);
    }
    assert_int_equal(unchecked.seen, 0);
    assert_int_equal(world->network.tally.long_packets, 0);

    sim_start((sim_flow){SIM_PUTS, plain, other, 2, .size = WEFT_MIB});
    sim_settle(world);
    assert_true(unchecked.seen > 0 && world->network.tally.long_packets > 0);
    assert_int_equal(sim_counters(world).rejected + sim_counters(world).damaged, 0);
}

/* Ahead of each packet, its receiver gets a copy for each bit of it, with that bit wrong. */
static bool offer_damaged_copies(void *context, const sim_packet *packet, const weft_frames *frames)
{
    sim_world *world = context;
    weft_engine *engine = &world->hosts[packet->to->host]->engine;
    uint8_t *copy = sim_allocate(packet->length);
    weft_counters wanted = engine->counters;

    (void)frames;
    memcpy(copy, packet->bytes, packet->length);
    for (size_t bit = 0; bit < 8 * packet->length; bit++) {
        copy[bit / 8] ^= (uint8_t)(1 << bit % 8);
        weft_engine_receive(engine, packet->to->carrier, &packet->from->address, copy,
                            packet->length, world->clock.now);
        copy[bit / 8] = packet->bytes[bit / 8];
    }
    free(copy);
    /* The one without the flag cannot be told from a packet that never had a checksum. */
    wanted.rejected++;
    wanted.damaged += 8 * packet->length - 1;
    assert_memory_equal(&engine->counters, &wanted, sizeof wanted);
    return false;
}

static void no_packet_is_taken_with_any_one_bit_wrong(sim_world *world)
{
    sim_add_tcp(world);
    world->settings.engine.large_threshold = 2000;
    world->settings.engine.credit_window = 4 * WEFT_KIB;
    for (unsigned i = 0; i < world->settings.carrier_count; i++)
        world->settings.engine.carriers[i].max_packet = WEFT_PACKET_MIN;
    add_checking_hosts(world);
    world->network.faults =
        (sim_faults){.loss = 0.05, .filter = offer_damaged_copies, .context = world};
    sim_start_mix(world->hosts[0], world->hosts[1], 10, 4000);
    sim_start((sim_flow){SIM_GETS, world->hosts[0], world->hosts[1], 2, 4000, .gap = WEFT_S});
    sim_settle(world);
    sim_close(world->hosts[0]);
    sim_settle(world);
    assert_int_equal(sim_counters(world).rejected, world->network.tally.sent);
}

static void check_damage_is_mended(sim_world *world)
{
    add_checking_hosts(world);
    world->network.faults.damage = 0.1;
    sim_start_mix(world->hosts[0], world->hosts[1], 30, 300000);
    sim_settle(world);

    weft_counters counters = sim_counters(world);
    assert_true(counters.damaged > 0 && counters.resends > 0);
    assert_int_equal(counters.damaged + counters.rejected, world->network.tally.damaged);
}

static void damaged_packets_are_dropped_and_sent_again(sim_world *world)
{
    sim_add_tcp(world);
    check_damage_is_mended(world);
}

static void damaged_packets_are_sent_again_on_a_lossless_carrier(sim_world *world)
{
    sim_use_only_tcp(world);
    check_damage_is_mended(world);
}

static void damaged_hellos_teach_nothing_even_if_nobody_asked_for_checksums(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);

    world->network.faults.damage = 1;
    sim_start((sim_flow){SIM_MESSAGES, a, b, 1, 8, .unannounced = true});
    sim_run_for(world, 10 * WEFT_S);
    assert_true(b->engine.counters.damaged > 0);
    assert_int_equal(b->engine.directory.count, 0);
    assert_int_equal(b->engine.counters.packets_sent, 0);
    world->network.faults.damage = 0;
    sim_settle(world);
}

static void hello_without_a_checksum_is_rejected(sim_world *world)
{
    sim_host *host = sim_add_host(world);
    weft_engine *engine = &host->engine;
    weft_hello hello = {.receiver_secret = engine->config.secret, .max_packet = WEFT_PACKET_MIN};
    uint8_t bytes[WEFT_WIRE_HELLO_MAX];

    for (unsigned checked = 0; checked < 2; checked++) {
        weft_header header = {.token = (uint32_t)engine->config.secret,
                              .route = WEFT_WIRE_UNROUTED,
                              .flags = checked ? WEFT_WIRE_CHECKED : 0};
        uint8_t *end = weft_wire_put_hello(weft_wire_put_header(bytes, &header), &hello);
        if (checked)
            weft_wire_seal(bytes, (size_t)(end - bytes), (weft_slice){0});
        weft_engine_receive(engine, SIM_ETH, &host->ports[SIM_ETH].address, bytes,
                            (size_t)(end - bytes), world->clock.now);
        assert_int_equal(engine->directory.count, checked);
    }
}

static void checksum_counts_against_the_size_of_a_tiny_message(sim_world *world)
{
    add_checking_hosts(world);
    sim_host *a = world->hosts[0];
    sim_host *b = world->hosts[1];
    sim_connect(a, b);

    size_t most =
        sim_path(a, b, SIM_ETH)->mtu.current - WEFT_WIRE_TINY_OVERHEAD - WEFT_WIRE_CHECKSUM;
    for (unsigned over = 0; over < 2; over++) {
        sim_flow *flow = sim_start((sim_flow){SIM_MESSAGES, a, b, 1, most + over, .try_first = 1});
        sim_finish(world);
        assert_int_equal(flow->tried, !over);
        assert_int_equal(a->engine.counters.small_messages, over);
    }
}

int test_checksum(void)
{
    const struct CMUnitTest tests[] = {
        SIM_SCENARIO(either_end_turns_checksums_on_for_that_pair_alone, 2),
        SIM_SCENARIO(no_packet_is_taken_with_any_one_bit_wrong, 6),
        SIM_SCENARIO(damaged_packets_are_dropped_and_sent_again, 10),
        SIM_SCENARIO(damaged_packets_are_sent_again_on_a_lossless_carrier, 10),
        SIM_SCENARIO(damaged_hellos_teach_nothing_even_if_nobody_asked_for_checksums, 5),
        SIM_SCENARIO(checksum_counts_against_the_size_of_a_tiny_message, 3),
        SIM_SCENARIO(hello_without_a_checksum_is_rejected, 1),
    };
    return cmocka_run_group_tests_name("checksum", tests, NULL, NULL);
}
