/* Everything at once: random settings, workloads and faults. */
#include "tests/sim/allocator.h"
#include "tests/sim/scenario.h"

static double maybe(sim_random *random, double most)
{
    return sim_chance(random, 0.5) ? most * (double)sim_spread(random, 1, 1000) / 1000 : 0;
}

static void choose_device(sim_random *random, sim_settings *settings, unsigned index, bool adapters)
{
    weft_device_attr *attr = &settings->engine.devices[index];

    attr->max_packet = (uint32_t)sim_spread(random, WEFT_PACKET_MIN, 9000);
    attr->capacity = (uint32_t)sim_spread(random, 4, 1024);
    attr->run_count = (uint32_t)sim_between(random, 1, 64);
    attr->run_bytes = (uint32_t)sim_between(random, attr->max_packet, 65507);
    attr->quick_cost = (uint32_t)sim_between(random, 0, 3);
    attr->bulk_cost = (uint32_t)sim_between(random, 0, 3);
    attr->large_cost = (uint32_t)sim_between(random, 0, 3);
    if (attr->lossless) {
        attr->max_long = (uint32_t)sim_spread(random, 9000, 512 * WEFT_KIB);
        attr->must_pin = adapters && sim_chance(random, 0.7);
        attr->pin_threshold = sim_spread(random, 0, 256 * WEFT_KIB);
        settings->probe_times[index] =
            sim_chance(random, 0.5) ? WEFT_PROBE_ON_DEMAND : WEFT_PROBE_AT_ONCE;
    }
    settings->delays[index] = sim_spread(random, WEFT_US, 500 * WEFT_US);
    settings->rails[index] = (unsigned)sim_between(random, 0, 2);
}

/* In every other world. An adapter cannot be stopped by withdrawing a region, so none is there. */
static bool has_adapters(const sim_world *world)
{
    return world->seed % 2 == 1;
}

static void add_random_host(sim_world *world)
{
    sim_random *random = &world->random;
    sim_settings *settings = &world->settings;

    settings->device_count = (unsigned)sim_between(random, 1, SIM_DEVICES_MAX);
    for (unsigned i = 0; i < settings->device_count; i++)
        choose_device(random, settings, i, has_adapters(world));
    settings->engine.credit_window = sim_spread(random, WEFT_KIB, WEFT_MIB);
    settings->engine.transfer_budget = sim_spread(random, 4 * WEFT_KIB, 4 * WEFT_MIB);
    settings->engine.coalesce = sim_chance(random, 0.8);
    settings->engine.checking = sim_chance(random, 0.2) ? WEFT_CHECK_AUTO : WEFT_CHECK_NONE;
    settings->engine.large_threshold = sim_spread(random, 0, 256 * WEFT_KIB);
    settings->engine.connect_timeout = settings->engine.peer_timeout;
    settings->link.rate = sim_spread(random, SIM_GIGABIT / 10, 40 * SIM_GIGABIT);
    settings->link.send_queue = sim_spread(random, 10 * WEFT_KIB, WEFT_MIB);
    settings->link.switch_queue = sim_spread(random, 10 * WEFT_KIB, WEFT_MIB);
    settings->lag = sim_spread(random, 0, 500 * WEFT_US);
    sim_add_host(world);
}

static sim_host *any_host(sim_world *world)
{
    return world->hosts[sim_between(&world->random, 0, world->host_count - 1)];
}

static void start_random_flow(sim_world *world)
{
    sim_random *random = &world->random;
    sim_flow flow = {.kind = (sim_kind)sim_between(random, SIM_MESSAGES, SIM_OFFERS)};

    flow.from = any_host(world);
    flow.to = any_host(world);
    flow.max_size = sim_spread(random, 16, 300000);
    flow.count = sim_spread(random, 1, weft_min(600, 2000000 / flow.max_size));
    flow.outstanding = (unsigned)sim_spread(random, 1, 600);
    flow.hold = sim_chance(random, 0.5) ? 1 : maybe(random, 1);
    flow.try_first = maybe(random, 1);
    flow.burst = (unsigned)sim_spread(random, 1, 64);
    flow.gap = sim_chance(random, 0.3) ? sim_spread(random, 1, 700 * WEFT_MS) : 0;
    flow.unannounced = sim_chance(random, 0.5);
    if (sim_chance(random, 0.3))
        flow.flaw = (sim_flaw)weft_min(sim_between(random, SIM_DEAD_KEY, 10), SIM_WITHDRAWN);
    if (flow.flaw == SIM_WITHDRAWN && has_adapters(world))
        flow.flaw = SIM_SOUND;
    flow.withdraw_within = sim_spread(random, 1, 20 * WEFT_MS);
    flow.match_within = sim_chance(random, 0.5) ? sim_spread(random, 1, 100 * WEFT_MS) : 0;
    flow.decline = maybe(random, 0.5);
    flow.truncate = maybe(random, 1);
    sim_start(flow);
}

static void choose_faults(sim_world *world)
{
    sim_random *random = &world->random;
    sim_faults *faults = &world->network.faults;

    faults->loss = maybe(random, 0.25);
    faults->burst = maybe(random, 0.01);
    faults->burst_length = (unsigned)sim_spread(random, 2, 30);
    faults->duplicate = maybe(random, 0.3);
    faults->duplicate_delay = sim_spread(random, 1, 3 * WEFT_S);
    faults->reorder = maybe(random, 0.5);
    faults->reorder_delay = sim_spread(random, 1, 20 * WEFT_MS);
    faults->refusal = maybe(random, 0.5);
    faults->damage = maybe(random, 0.1);
    faults->reset = maybe(random, 0.1);
    faults->silent_resets = sim_chance(random, 0.5);
    faults->straggle = sim_spread(random, 0, WEFT_S);
    faults->unreachable = maybe(random, 1);
    faults->unpinnable = maybe(random, 1);
}

static void spoil_link(sim_world *world)
{
    sim_random *random = &world->random;
    sim_host *host = any_host(world);
    unsigned rail = (unsigned)sim_between(random, 0, 2);
    sim_link_faults faults = {.mute = sim_chance(random, 0.3)};

    faults.deaf = sim_chance(random, 0.3);
    faults.loss = maybe(random, 0.5);
    faults.mtu = sim_chance(random, 0.4) ? sim_spread(random, WEFT_PACKET_MIN, 9000) : 0;
    sim_set_link(host, rail, faults);
}

/* A low MTU stays. */
static void mend_links(sim_world *world)
{
    for (unsigned i = 0; i < world->host_count; i++)
        for (unsigned rail = 0; rail < SIM_DEVICES_MAX; rail++)
            sim_set_link(world->hosts[i], rail,
                         (sim_link_faults){.mtu = world->hosts[i]->links[rail].faults.mtu});
}

static void disturb(sim_world *world)
{
    weft_time span = sim_spread(&world->random, 10 * WEFT_US, 3 * WEFT_S);

    switch (sim_between(&world->random, 0, 8)) {
    case 0:
        sim_pause(any_host(world), span);
        break;
    case 1:
        sim_compute(any_host(world), span);
        break;
    case 2:
        world->network.faults.outage = true;
        sim_run_for(world, span);
        world->network.faults.outage = false;
        break;
    case 3:
        choose_faults(world);
        break;
    case 4:
    case 5:
        spoil_link(world);
        break;
    default:
        start_random_flow(world);
    }
}

static void start_chaos(sim_world *world)
{
    sim_random *random = &world->random;

    if (sim_chance(random, 0.5))
        world->settings.engine.origin = (UINT64_C(1) << 48) - sim_spread(random, 1, 100000);
    for (unsigned i = 0; i < SIM_DEVICES_MAX; i++)
        world->settings.engine.devices[i].lossless = sim_chance(random, 0.35);
    for (uint64_t count = sim_between(random, 2, 5); count > 0; count--)
        add_random_host(world);
    choose_faults(world);
    for (int i = 0; i < 4; i++)
        start_random_flow(world);
    for (int i = 0; i < 20; i++) {
        sim_run_for(world, sim_spread(random, 0, sim_chance(random, 0.1) ? WEFT_S : 2 * WEFT_MS));
        disturb(world);
    }
    mend_links(world);
}

static void any_mix_of_faults_delivers_everything(sim_world *world)
{
    start_chaos(world);
    sim_settle(world);
}

static void closing_in_the_midst_of_any_mix_is_safe(sim_world *world)
{
    start_chaos(world);
    for (unsigned i = 0; i < world->host_count; i++) {
        sim_close(world->hosts[i]);
        sim_run_for(world, sim_spread(&world->random, 0, 10 * WEFT_MS));
    }
    sim_run_for(world, 5 * WEFT_S);
    for (unsigned i = 0; i < world->host_count; i++) {
        assert_true(world->hosts[i]->left_at);
        assert_int_equal(world->hosts[i]->failures, 0);
    }
}

static void every_counter_wraps(sim_world *world)
{
    const uint64_t wrap = UINT64_C(1) << WEFT_WIRE_OFFSET_BITS;

    world->settings.engine.origin = wrap - sim_between(&world->random, 1, 40);
    world->settings.engine.credit_window = 16 * WEFT_KIB;
    world->network.faults = (sim_faults){.loss = 0.05,
                                         .duplicate = 0.1,
                                         .duplicate_delay = WEFT_S,
                                         .reorder = 0.1,
                                         .reorder_delay = 200 * WEFT_US};
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);
    const weft_peer *peer = sim_introduce(a, b);

    sim_start_mix(a, b, 100, 32 * WEFT_KIB);
    sim_start((sim_flow){SIM_OFFERS, a, b, 100, .size = 1, .max_size = 32 * WEFT_KIB});
    sim_start_ping_pong(a, b, 100, 8);
    sim_settle(world);
    /* Amid the mix, few packets may have taken the quick path. */
    sim_start_ping_pong(a, b, 50, 8);
    sim_settle(world);
    assert_true(peer->sent[WEFT_CONTENT_MESSAGES] > wrap &&
                peer->sent[WEFT_CONTENT_CONTROL] > wrap);
    assert_in_range(peer->next_id, 1, 10000);
    WEFT_EACH_PATH (path, peer)
        assert_in_range(path->next_number, 1, 100000);
}

static void hundreds_of_hosts_exchange_with_their_neighbours(sim_world *world)
{
    const unsigned count = 256;

    world->network.faults.loss = 0.01;
    sim_add_hosts(world, count);
    for (unsigned i = 0; i < count; i++)
        for (unsigned distance = 1; distance < count; distance *= 4)
            sim_start((sim_flow){(sim_kind)(distance % 7 % 3), world->hosts[i],
                                 world->hosts[(i + distance) % count], 4, .max_size = 20000});
    sim_settle(world);
    for (unsigned i = 0; i < count; i++)
        assert_in_range(world->hosts[i]->peak_bytes, 1, 512 * WEFT_KIB);
}

/* Fifteen hosts flood one that computes, with far more than it would be decent to hold. */
static void check_flood_is_bounded(sim_world *world)
{
    const unsigned senders = 15;
    const size_t window = 4 * WEFT_KIB;
    const size_t longest = 2000;
    weft_engine_config *config = &world->settings.engine;

    for (unsigned i = 0; i < world->settings.device_count; i++) {
        config->devices[i].max_packet = WEFT_PACKET_MIN;
        config->devices[i].capacity = 16;
    }
    config->credit_window = window;
    config->transfer_budget = 4 * WEFT_KIB;
    world->settings.link.send_queue = 4 * WEFT_KIB;
    sim_host *sink = sim_add_host(world);
    sim_compute(sink, 200 * WEFT_MS);
    for (unsigned i = 0; i < senders; i++) {
        sim_host *host = sim_add_host(world);
        sim_start((sim_flow){SIM_MESSAGES, host, sink, 1000, 200, longest, .outstanding = 1000});
        sim_start((sim_flow){SIM_PUTS, host, sink, 3, .size = 2 * SIM_LARGE});
    }
    sim_settle(world);
    assert_true(sim_counters(world).credit_stalls >= senders);
    /* The pool rounds sizes up, and each active peer has its own state too. */
    assert_in_range(sink->peak_bytes, senders * window, senders * (2 * (window + longest) + 8192));
    for (unsigned i = 1; i <= senders; i++)
        assert_in_range(world->hosts[i]->peak_bytes, 1, 128 * WEFT_KIB);
}

static void flood_into_the_smallest_pools_stays_bounded(sim_world *world)
{
    sim_add_tcp(world);
    check_flood_is_bounded(world);
    assert_true(world->network.tally.pool_drops > 0);
}

static void flood_into_the_smallest_socket_buffers_stays_bounded(sim_world *world)
{
    sim_use_only_tcp(world);
    check_flood_is_bounded(world);
    assert_true(world->network.tally.refused > 0);
    assert_int_equal(sim_counters(world).resends, 0);
}

static void running_out_of_memory_anywhere_is_reported(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);

    world->network.faults.loss = 0.05;
    sim_start_mix(a, b, 30, 32 * WEFT_KIB);
    sim_start((sim_flow){SIM_OFFERS, a, b, 30, 1, 32 * WEFT_KIB, .match_within = WEFT_MS});
    sim_allocator.fail_at = sim_allocator.calls + sim_between(&world->random, 1, 80);
    sim_run_for(world, 3 * WEFT_S);
    assert_true(sim_allocator.calls >= sim_allocator.fail_at);
    assert_true(a->failure == WEFT_ERR_NO_MEMORY || b->failure == WEFT_ERR_NO_MEMORY);
}

static void same_seed_gives_the_same_run(sim_world *world)
{
    sim_world *twin = sim_world_create(world->seed);

    twin->random = world->random;
    twin->clock.now = world->clock.now;
    any_mix_of_faults_delivers_everything(world);
    any_mix_of_faults_delivers_everything(twin);
    assert_int_equal(twin->clock.now, world->clock.now);
    assert_memory_equal(&twin->network.tally, &world->network.tally, sizeof(sim_tally));
    sim_world_destroy(twin);
}

int test_mixes(void)
{
    const struct CMUnitTest tests[] = {
        SIM_SCENARIO(any_mix_of_faults_delivers_everything, 250),
        SIM_SCENARIO(closing_in_the_midst_of_any_mix_is_safe, 50),
        SIM_SCENARIO(every_counter_wraps, 10),
        SIM_SCENARIO(hundreds_of_hosts_exchange_with_their_neighbours, 1),
        SIM_SCENARIO(flood_into_the_smallest_pools_stays_bounded, 2),
        SIM_SCENARIO(flood_into_the_smallest_socket_buffers_stays_bounded, 2),
        SIM_SCENARIO(running_out_of_memory_anywhere_is_reported, 100),
        SIM_SCENARIO(same_seed_gives_the_same_run, 3),
    };
    return cmocka_run_group_tests_name("mixes", tests, NULL, NULL);
}
