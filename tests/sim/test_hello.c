/* First contact. */
#include "tests/sim/filters.h"
#include "tests/sim/scenario.h"

static void simultaneous_first_contact_makes_one_peer(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);
    sim_rule hellos = {.match = sim_is_hello, .drop = sim_between(&world->random, 0, 8)};

    world->network.faults = (sim_faults){
        .duplicate = 0.3, .duplicate_delay = WEFT_MS, .reorder = 0.5, .reorder_delay = WEFT_MS};
    sim_apply(world, &hellos);
    sim_start_mix(a, b, 5, 10000);
    sim_settle(world);
    assert_int_equal(a->engine.directory.count + b->engine.directory.count, 2);
    assert_int_equal(sim_proven_paths(sim_introduce(a, b)) + sim_proven_paths(sim_introduce(b, a)),
                     4);
    assert_in_range(hellos.seen, 6, 80);
}

static void stranger_is_answered_while_the_host_computes(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);

    sim_compute(b, WEFT_S);
    sim_flow *gets = sim_start((sim_flow){SIM_GETS, a, b, 4, .size = 9000, .unannounced = true});
    sim_start((sim_flow){SIM_MESSAGES, a, b, 4, .size = 9000, .unannounced = true});
    assert_int_equal(b->engine.directory.count, 0);
    sim_run_for(world, WEFT_S / 2);
    assert_int_equal(gets->done, 4);

    const weft_peer *stranger = weft_directory_find(&b->engine.directory, a->index);
    SIM_REQUIRE(stranger != NULL);
    assert_string_equal(stranger->host->name, a->engine.config.host);
    assert_ptr_equal(sim_introduce(b, a), stranger);
    sim_start_mix(a, b, 5, 10000);
    sim_settle(world);
}

static void peers_with_different_settings_agree(sim_world *world)
{
    weft_engine_config *config = &world->settings.engine;

    config->devices[SIM_ETH].max_packet = config->devices[SIM_UDP].max_packet = 9000;
    sim_host *large = sim_add_host(world);
    config->devices[SIM_ETH].max_packet = WEFT_PACKET_MIN;
    config->devices[SIM_ETH].capacity = 16;
    config->credit_window = WEFT_KIB;
    config->transfer_budget = 4 * WEFT_KIB;
    config->coalesce = false;
    world->settings.device_count = 1;
    sim_host *small = sim_add_host(world);

    sim_start_mix(large, small, 40, 100000);
    sim_settle(world);
    assert_int_equal(sim_introduce(large, small)->paths->mtu.current, WEFT_PACKET_MIN);
    assert_int_equal(sim_counters(world).resends, 0);
    assert_int_equal(sim_counters(world).rejected, 0);
}

static void device_that_passes_nothing_is_not_used(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);
    sim_rule rule = {sim_chance(&world->random, 0.5) ? sim_is_eth : sim_is_udp, .drop = SIM_ALL};

    /* Blocked one way only, it is no more use. */
    rule.from = sim_chance(&world->random, 0.5) ? a : NULL;
    sim_apply(world, &rule);
    sim_start_mix(a, b, 20, 100000);
    sim_settle(world);
    assert_in_range(rule.seen, 1, 50);
    assert_int_equal(sim_proven_paths(sim_introduce(a, b)) + sim_proven_paths(sim_introduce(b, a)),
                     2);
    assert_int_equal(sim_counters(world).resends, 0);
}

/* Returns how many paths are proven when udp is unlikely and eth loses `drop` packets. */
static unsigned contact_with_unlikely_udp(sim_world *world, uint64_t drop)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);
    sim_rule eth = {sim_is_eth, .drop = drop};
    sim_flow *flow = sim_start((sim_flow){SIM_MESSAGES, a, b, 1, .unannounced = true});
    weft_address address = sim_address(b, SIM_UDP);

    weft_engine_add_path(&a->engine, flow->peer, SIM_UDP, SIM_UDP, &address, WEFT_PROBE_LAST);
    sim_apply(world, &eth);
    sim_settle(world);
    assert_in_range(flow->slowest, drop ? 50 * WEFT_MS : 0, 100 * WEFT_MS);
    return sim_proven_paths(flow->peer);
}

static void unlikely_path_is_tried_only_if_the_others_are_silent(sim_world *world)
{
    assert_int_equal(contact_with_unlikely_udp(world, 0), 1);
    assert_int_equal(contact_with_unlikely_udp(world, SIM_ALL), 1);
}

static void check_kept_out(sim_host *host, sim_host *other)
{
    sim_flow *flow = sim_start((sim_flow){SIM_MESSAGES, host, other, 1, .size = 8});

    sim_run_for(host->world, 21 * WEFT_S);
    assert_int_equal(flow->failure, WEFT_ERR_UNREACHABLE);
    assert_true(other->engine.counters.rejected > 0);
    assert_int_equal(other->engine.counters.packets_received, 0);
    assert_int_equal(other->engine.counters.packets_sent, 0);
}

static void hello_with_half_of_the_secret_is_rejected(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);

    sim_introduce(a, b)->secret ^= UINT64_C(1) << sim_between(&world->random, 32, 63);
    check_kept_out(a, b);
}

static void hello_under_a_known_name_with_another_secret_is_rejected(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);

    sim_introduce(b, a)->secret ^= UINT64_C(1) << sim_between(&world->random, 0, 63);
    check_kept_out(a, b);
}

/* It loses udp's hellos, as if that address were a stranger's, who tries them on the other device.
 */
static bool divert_udp(void *context, const sim_packet *packet, const weft_frames *frames)
{
    sim_world *world = context;
    weft_engine *engine = &world->hosts[packet->to->host]->engine;
    uint64_t rejected = engine->counters.rejected;

    for (unsigned host = 0; host < 2; host++)
        assert_null(memmem(packet->bytes, packet->length, &world->hosts[host]->engine.config.secret,
                           sizeof(uint64_t)));
    if (!sim_is_udp(packet, frames))
        return false;
    weft_engine_receive(engine, SIM_ETH, &packet->from->address, packet->bytes, packet->length,
                        world->clock.now);
    assert_int_equal(engine->counters.rejected, rejected + 1);
    return true;
}

static void hello_that_goes_astray_shows_no_secret_and_opens_no_other_device(sim_world *world)
{
    sim_add_hosts(world, 2);
    world->network.faults = (sim_faults){.filter = divert_udp, .context = world};
    sim_start_mix(world->hosts[0], world->hosts[1], 5, 10000);
    sim_settle(world);
    assert_true(world->network.tally.filtered > 0);
}

int test_hello(void)
{
    const struct CMUnitTest tests[] = {
        SIM_SCENARIO(simultaneous_first_contact_makes_one_peer, 30),
        SIM_SCENARIO(stranger_is_answered_while_the_host_computes, 5),
        SIM_SCENARIO(peers_with_different_settings_agree, 5),
        SIM_SCENARIO(device_that_passes_nothing_is_not_used, 6),
        SIM_SCENARIO(unlikely_path_is_tried_only_if_the_others_are_silent, 2),
        SIM_SCENARIO(hello_that_goes_astray_shows_no_secret_and_opens_no_other_device, 2),
        SIM_SCENARIO(hello_with_half_of_the_secret_is_rejected, 2),
        SIM_SCENARIO(hello_under_a_known_name_with_another_secret_is_rejected, 2),
    };
    return cmocka_run_group_tests_name("hello", tests, NULL, NULL);
}
