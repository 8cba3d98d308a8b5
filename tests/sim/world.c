#include "tests/sim/world.h"

#include <stdio.h>

#include "tests/sim/harness.h"
#include "tests/sim/stream.h"

#define POLL_COST   WEFT_US
#define HELPER_LAG  (3 * WEFT_MS)
#define RECEIVE_MAX 64 /* from one port in one poll */

static const sim_settings defaults = {
    .engine = {.devices = {[SIM_ETH] = {.max_packet = 1486,
                                        .capacity = 1024,
                                        .run_bytes = 8 * 1486,
                                        .run_count = 8,
                                        .bulk_cost = 1,
                                        .pays_by_packet = true},
                           [SIM_UDP] = {.max_packet = 1472,
                                        .capacity = 1024,
                                        .run_bytes = 65507,
                                        .run_count = 64,
                                        .quick_cost = 1,
                                        .has_flows = true,
                                        .flows = WEFT_FLOWS - 1}},
               .credit_window = WEFT_MIB,
               .transfer_budget = 4 * WEFT_MIB,
               .connect_timeout = 20 * WEFT_S,
               .peer_timeout = 300 * WEFT_S,
               .coalesce = true},
    .device_count = 2,
    .delays = {[SIM_ETH] = 6 * WEFT_US, [SIM_UDP] = 10 * WEFT_US},
    .link = {.rate = 10 * SIM_GIGABIT, .send_queue = 4 * WEFT_MIB, .switch_queue = 64 * WEFT_MIB},
    .lag = 2 * WEFT_US,
};

static const uint16_t plateaus[] = {1500, 1400, 1280, 1000, 576, 0};

static const weft_device_attr tcp = {.max_packet = 8192,
                                     .max_long = 512 * WEFT_KIB,
                                     .pin_threshold = 128 * WEFT_KIB,
                                     .capacity = 4096,
                                     .run_bytes = 64 * WEFT_KIB,
                                     .run_count = 64,
                                     .quick_cost = 2,
                                     .bulk_cost = 1,
                                     .plateaus = plateaus,
                                     .lossless = true,
                                     .can_probe = true};

static void poll_host(void *subject);

static void plan_poll(sim_host *host, weft_time at)
{
    sim_world *world = host->world;

    at = weft_max(weft_max(at, world->clock.now + POLL_COST), host->paused_until);
    if (at == WEFT_NEVER)
        return;

    bool computing = at < host->computing_until;
    weft_time lag = computing ? HELPER_LAG : host->settings.lag;
    if (host->poll_at <= at + lag)
        return;
    host->poll_at = at + sim_between(&world->random, 0, lag);
    sim_clock_plan(&world->clock, host->poll_at, poll_host, host);
}

static void on_arrival(void *subject)
{
    plan_poll(subject, 0);
}

void sim_wake(sim_host *host)
{
    plan_poll(host, 0);
}

static void note_peaks(sim_host *host)
{
    host->peak_bytes = weft_max(host->peak_bytes, host->engine.pool.used_bytes);
    host->peak_asked = weft_max(host->peak_asked, host->engine.budget.asked);
}

/* Returns when there is more. */
static weft_time receive(sim_host *host, sim_port *port)
{
    sim_packet *packet;

    if (port->limits.lossless)
        return sim_stream_read(port, &host->engine);
    for (unsigned i = 0; i < RECEIVE_MAX && (packet = sim_port_take(port)); i++) {
        weft_engine_receive(&host->engine, port->device_id, &packet->from->address, packet->bytes,
                            packet->length, host->world->clock.now);
        free(packet);
    }
    return port->pooled > 0 ? 0 : WEFT_NEVER;
}

static weft_time run_program(sim_host *host)
{
    const sim_program *program = &host->program;
    weft_message *message;
    weft_request *request;

    while ((message = weft_engine_take_message(&host->engine))) {
        SIM_REQUIRE(program->deliver != NULL);
        program->deliver(program->context, message);
        weft_engine_release(&host->engine, message);
    }
    while ((request = weft_engine_take_completed(&host->engine)))
        request->done(request);

    weft_time next = program->step ? program->step(program->context) : WEFT_NEVER;
    return weft_list_empty(&host->engine.completed) ? next : 0;
}

static void poll_host(void *subject)
{
    sim_host *host = subject;
    weft_time now = host->world->clock.now;
    weft_time next = WEFT_NEVER;

    /* An earlier poll has taken this one's place. */
    if (now != host->poll_at)
        return;
    host->poll_at = WEFT_NEVER;
    if (now < host->paused_until) {
        sim_wake(host);
        return;
    }
    for (unsigned device_id = 0; device_id < host->settings.device_count; device_id++)
        next = weft_min(next, receive(host, &host->ports[device_id]));
    if (now >= host->computing_until) {
        weft_engine_note_poll(&host->engine, now);
        weft_engine_note_absence(&host->engine, host->absence, now);
        host->absence = 0;
    } else {
        weft_engine_fetch_ahead(&host->engine);
    }
    weft_engine_advance(&host->engine, now);
    note_peaks(host);
    next = weft_min(next, now < host->computing_until ? host->computing_until : run_program(host));
    note_peaks(host);
    if (host->leave_at && (host->engine.closing == 0 || now >= host->leave_at)) {
        host->left_at = now;
        host->paused_until = WEFT_NEVER;
    } else if (host->leave_at) {
        next = weft_min(next, host->leave_at);
    }
    plan_poll(host, weft_min(next, weft_engine_deadline(&host->engine)));
}

weft_address sim_address(const sim_host *host, unsigned device_id)
{
    weft_address address = {0};

    weft_put(weft_put(address.bytes, host->index, 4), device_id, 1);
    return address;
}

static size_t emit(void *context, unsigned device_id, const weft_address *to,
                   const weft_packet *packets, size_t count)
{
    sim_host *host = context;
    uint64_t index = weft_peek(to->bytes, 4);

    SIM_REQUIRE(device_id < host->settings.device_count && index < host->world->host_count);

    sim_port *from = &host->ports[device_id];
    return (from->limits.lossless ? sim_stream_send : sim_port_send)(
        from, &host->world->hosts[index]->ports[to->bytes[4]], packets, count);
}

static bool reach(void *context, unsigned device_id, const weft_address *to)
{
    sim_host *host = context;
    sim_network *network = &host->world->network;
    bool refused = sim_chance(network->random, network->faults.unreachable);

    SIM_REQUIRE(device_id < host->settings.device_count && to->bytes[4] < SIM_DEVICES_MAX);
    network->tally.unreached += refused;
    return !refused;
}

static sim_port *port_at(const sim_world *world, const weft_address *address)
{
    return &world->hosts[weft_peek(address->bytes, 4)]->ports[address->bytes[4]];
}

static void disconnect(void *context, unsigned device_id, const weft_address *address)
{
    sim_host *host = context;

    SIM_REQUIRE(host->ports[device_id].limits.lossless);
    sim_stream_disconnect(&host->ports[device_id], port_at(host->world, address));
}

static void reconnect(void *context, unsigned device_id, const weft_address *address, bool reset)
{
    sim_host *host = context;
    sim_stream_reconnect(&host->ports[device_id], port_at(host->world, address), reset);
}

static bool probe(void *context, unsigned device_id, const weft_address *address, unsigned mtu)
{
    sim_host *host = context;
    return sim_stream_probe(&host->ports[device_id], port_at(host->world, address), mtu);
}

static bool pin(void *context, unsigned device_id, const weft_address *to, weft_slice whole,
                weft_slice piece)
{
    sim_host *host = context;
    sim_network *network = &host->world->network;
    bool refused = sim_chance(network->random, network->faults.unpinnable);
    uintptr_t offset = (uintptr_t)piece.data - (uintptr_t)whole.data;

    SIM_REQUIRE(host->ports[device_id].limits.must_pin && to->bytes[4] < SIM_DEVICES_MAX);
    SIM_REQUIRE(offset < whole.length && piece.length <= whole.length - offset);
    network->tally.longest_pin = weft_max(network->tally.longest_pin, whole.length);
    network->tally.unpinned += refused;
    return !refused;
}

static weft_time cpu_time(void *context)
{
    const sim_host *host = context;

    return host->world->clock.now - weft_min(host->paused_for, host->world->clock.now);
}

static void on_notice(void *context, weft_peer *peer, const weft_notice *notice)
{
    sim_host *host = context;

    SIM_REQUIRE(peer && notice->device_id < host->settings.device_count);
    host->notices[notice->kind]++;
}

static void on_failure(void *context, const weft_peer *peer, weft_status status)
{
    sim_host *host = context;

    SIM_REQUIRE(peer || status == WEFT_ERR_NO_MEMORY);
    host->failures++;
    host->failure = status;
    host->failed_at = host->world->clock.now;
}

static void on_trace(void *context, const char *line, size_t length)
{
    SIM_REQUIRE(weft_trace_file_write(&((sim_host *)context)->trace, line, length));
}

/* The seed stands for the job. */
static bool open_trace(sim_host *host, const char *name)
{
    const char *folder = host->settings.trace ? host->settings.trace : getenv("WEFT_SIM_TRACE");
    weft_text why = {0};

    if (!folder || !*folder)
        return false;
    if (!weft_trace_file_open(&host->trace, folder, host->world->seed << 32 | host->index, name, 0,
                              &why))
        SIM_FAIL("%s", why.string);
    for (unsigned id = 0; id < host->settings.device_count; id++) {
        char link[16];
        snprintf(link, sizeof link, "link%u", host->settings.rails[id]);
        weft_trace_file_add_device(&host->trace, id,
                                   host->ports[id].limits.lossless ? "stream" : "datagrams", link);
    }
    return true;
}

void sim_add_tcp(sim_world *world)
{
    sim_settings *settings = &world->settings;
    weft_device_attr *devices = settings->engine.devices;

    devices[SIM_TCP] = tcp;
    devices[SIM_ETH].bulk_cost = devices[SIM_ETH].large_cost = 2;
    devices[SIM_UDP].large_cost = 1;
    /* A simulated connection takes no time from datagrams, so any flow beside it would gain. */
    devices[SIM_UDP].flows = 0;
    settings->engine.large_threshold = SIM_LARGE;
    settings->delays[SIM_TCP] = 12 * WEFT_US;
    settings->probe_times[SIM_TCP] = WEFT_PROBE_ON_DEMAND;
    settings->device_count = 3;
}

void sim_use_only_tcp(sim_world *world)
{
    world->settings.engine.devices[0] = tcp;
    world->settings.device_count = 1;
}

void sim_add_rail(sim_world *world)
{
    sim_settings *settings = &world->settings;
    unsigned count = settings->device_count;

    SIM_REQUIRE(2 * count <= SIM_DEVICES_MAX);
    for (unsigned i = 0; i < count; i++) {
        weft_device_attr *twin = &settings->engine.devices[count + i];
        *twin = settings->engine.devices[i];
        twin->quick_cost += count;
        twin->bulk_cost += count;
        twin->large_cost += count;
        settings->delays[count + i] = settings->delays[i];
        settings->probe_times[count + i] = settings->probe_times[i];
        settings->rails[count + i] = 1;
    }
    settings->device_count *= 2;
}

sim_host *sim_add_host(sim_world *world)
{
    SIM_REQUIRE(world->host_count < SIM_HOSTS_MAX);

    sim_host *host = sim_allocate(sizeof *host);
    const sim_settings *settings = &host->settings;
    weft_engine_config config = world->settings.engine;

    host->world = world;
    host->index = world->host_count++;
    host->settings = world->settings;
    host->poll_at = WEFT_NEVER;
    world->hosts[host->index] = host;
    for (unsigned i = 0; i < SIM_DEVICES_MAX; i++) {
        config.devices[i].rail = (uint8_t)settings->rails[i];
        host->links[i] = settings->link;
        host->ports[i] = (sim_port){.network = &world->network,
                                    .link = &host->links[settings->rails[i]],
                                    .host = host->index,
                                    .device_id = i,
                                    .address = sim_address(host, i),
                                    .limits = config.devices[i],
                                    .delay = settings->delays[i],
                                    .engine = &host->engine,
                                    .on_arrival = on_arrival,
                                    .owner = host};
        weft_list_init(&host->ports[i].pool);
        weft_list_init(&host->ports[i].streams);
        weft_list_init(&host->ports[i].probes);
    }
    config.name = host->index;
    config.secret = sim_next(&world->random);
    snprintf(config.host, sizeof config.host, "host%u", host->index);
    config.context = host;
    config.emit = emit;
    config.reach = reach;
    config.disconnect = disconnect;
    config.reconnect = reconnect;
    config.probe = probe;
    config.pin = pin;
    config.cpu_time = cpu_time;
    config.notice = on_notice;
    config.fail = on_failure;
    config.check_invariants = true;
    config.trace = open_trace(host, config.host) ? on_trace : NULL;
    weft_engine_init(&host->engine, &config);
    return host;
}

void sim_add_hosts(sim_world *world, unsigned count)
{
    while (count-- > 0)
        sim_add_host(world);
}

weft_peer *sim_introduce(sim_host *host, const sim_host *other)
{
    const weft_engine_config *contact = &other->engine.config;
    weft_peer *peer =
        weft_engine_add_peer(&host->engine, contact->name, contact->secret, contact->host);
    uint64_t shared = weft_min(host->settings.device_count, other->settings.device_count);

    SIM_REQUIRE(peer != NULL);
    for (unsigned device_id = 0; device_id < shared; device_id++) {
        weft_address address = sim_address(other, device_id);
        weft_engine_add_path(&host->engine, peer, device_id, device_id, &address,
                             host->settings.probe_times[device_id]);
    }
    return peer;
}

void sim_set_link(sim_host *host, unsigned rail, sim_link_faults faults)
{
    host->links[rail].faults = faults;
    /* Connections that stood still may move again. */
    for (unsigned i = 0; i < host->world->host_count; i++)
        sim_wake(host->world->hosts[i]);
}

static weft_time after(const sim_world *world, weft_time span)
{
    return span == WEFT_NEVER ? WEFT_NEVER : world->clock.now + span;
}

void sim_pause(sim_host *host, weft_time span)
{
    host->paused_until = after(host->world, span);
    host->paused_for += span == WEFT_NEVER ? 0 : span;
    sim_wake(host);
}

void sim_compute(sim_host *host, weft_time span)
{
    host->computing_until = after(host->world, span);
    host->absence = span;
    sim_wake(host);
}

void sim_close(sim_host *host)
{
    host->leave_at = after(host->world, SIM_LINGER);
    weft_engine_close(&host->engine, host->world->clock.now);
    sim_wake(host);
}

void sim_run_for(sim_world *world, weft_time span)
{
    weft_time end = world->clock.now + span;

    while (sim_clock_step(&world->clock, end))
        continue;
    world->clock.now = end;
}

sim_world *sim_world_create(uint64_t seed)
{
    sim_world *world = sim_allocate(sizeof *world);

    world->seed = world->random.state = seed;
    world->clock.now = sim_spread(&world->random, 1, 1000000 * WEFT_S);
    world->settings = defaults;
    sim_network_init(&world->network, &world->clock, &world->random);
    return world;
}

static void destroy_host(sim_host *host)
{
    weft_trace_file_close(&host->trace);
    assert_int_equal(host->engine.pool.used_bytes, 0);
    if (host->program.destroy)
        host->program.destroy(host->program.context);
    for (unsigned i = 0; i < SIM_DEVICES_MAX; i++) {
        sim_stream_destroy_all(&host->ports[i]);
        while (host->ports[i].pooled > 0)
            free(sim_port_take(&host->ports[i]));
    }
}

void sim_world_destroy(sim_world *world)
{
    /* One host's engine may hold a request of another's program. */
    for (unsigned i = 0; i < world->host_count; i++)
        weft_engine_destroy(&world->hosts[i]->engine);
    for (unsigned i = 0; i < world->host_count; i++)
        destroy_host(world->hosts[i]);
    for (unsigned i = 0; i < world->host_count; i++)
        free(world->hosts[i]);
    sim_network_destroy(&world->network);
    sim_clock_destroy(&world->clock);
    free(world);
}
