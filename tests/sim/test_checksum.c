/* Checksums, and packets that are damaged on their way. */
#include "common/engine/state.h"
#include "tests/sim/filters.h"
#include "tests/sim/scenario.h"
#include "tests/sim/stream.h"

/* One of the hosts asks for checksums, or both do. */
static void add_checking_hosts(sim_world *world)
{
    uint64_t askers = sim_between(&world->random, 1, 3);

    for (unsigned i = 0; i < 2; i++) {
        world->settings.engine.checking = askers >> i & 1 ? WEFT_CHECK_AUTO : WEFT_CHECK_NONE;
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
    world->settings.engine.checking = WEFT_CHECK_AUTO;
    sim_apply(world, &unchecked);
    for (int asker_begins = 0; asker_begins < 2; asker_begins++) {
        sim_host *asker = sim_add_host(world);
        sim_start((sim_flow){SIM_PUTS, asker_begins ? asker : plain, asker_begins ? plain : asker,
                             2, WEFT_MIB, .unannounced = true});
        sim_settle(world);
        assert_int_not_equal(sim_path(asker, plain, SIM_TCP)->state, WEFT_PATH_PROBING);
    }
    assert_int_equal(unchecked.seen, 0);
    assert_true(world->network.tally.pinned > 0);

    sim_start((sim_flow){SIM_PUTS, plain, other, 2, .size = WEFT_MIB});
    sim_settle(world);
    assert_true(unchecked.seen > 0);
    assert_int_equal(sim_counters(world).rejected + sim_counters(world).damaged, 0);
}

/* Ahead of each packet, its receiver gets a copy for each bit of it, with that bit wrong. */
static bool offer_damaged_copies(void *context, const sim_packet *packet, const weft_frames *frames)
{
    sim_world *world = context;
    weft_engine *engine = &world->hosts[packet->to->host]->engine;
    unsigned device_id = packet->to->device_id;
    bool is_long = packet->length > packet->to->limits.max_packet;
    /* Of a long one, only the head is looked at before anything is stored. */
    size_t length = packet->length - (is_long ? frames->payload.length - WEFT_WIRE_CHECKSUM : 0);
    uint8_t *copy = sim_allocate(length);
    weft_slice head = {copy, length};
    weft_counters wanted = engine->counters;

    memcpy(copy, packet->bytes, length);
    for (size_t bit = 0; bit < 8 * length; bit++) {
        copy[bit / 8] ^= (uint8_t)(1 << bit % 8);
        if (is_long) {
            assert_null(weft_engine_locate(engine, device_id, head, packet->length - length));
            weft_engine_receive_placed(engine, device_id, head, packet->length - length,
                                       world->clock.now);
        } else {
            weft_engine_receive(engine, device_id, &packet->from->address, copy, length,
                                world->clock.now);
        }
        copy[bit / 8] = packet->bytes[bit / 8];
    }
    free(copy);
    /* The one without the flag cannot be told from a packet that never had a checksum. */
    size_t rejected = 1;
    /* Nor can a short one with a wrong token be told from a stranger's. */
    rejected += is_long ? 0 : 64;
    wanted.rejected += rejected;
    wanted.damaged += 8 * length - rejected;
    assert_memory_equal(&engine->counters, &wanted, sizeof wanted);
    return false;
}

static void no_packet_is_taken_with_any_one_bit_wrong(sim_world *world)
{
    sim_add_tcp(world);
    world->settings.engine.large_threshold = 2000;
    world->settings.engine.credit_window = 4 * WEFT_KIB;
    for (unsigned i = 0; i < world->settings.device_count; i++)
        world->settings.engine.devices[i].max_packet = WEFT_PACKET_MIN;
    add_checking_hosts(world);
    world->network.faults =
        (sim_faults){.loss = 0.05, .filter = offer_damaged_copies, .context = world};
    sim_start_mix(world->hosts[0], world->hosts[1], 10, 4000);
    sim_start((sim_flow){SIM_GETS, world->hosts[0], world->hosts[1], 2, 4000, .gap = WEFT_S});
    sim_settle(world);
    sim_close(world->hosts[0]);
    sim_settle(world);

    uint64_t sent = world->network.tally.sent;
    assert_int_equal(sim_counters(world).rejected,
                     sent + 64 * (sent - world->network.tally.long_packets));
}

static void check_damage_is_mended(sim_world *world)
{
    add_checking_hosts(world);
    world->network.faults.damage = 0.1;
    sim_start_mix(world->hosts[0], world->hosts[1], 30, 300000);
    sim_settle(world);

    weft_counters counters = sim_counters(world);
    assert_true(counters.damaged > 0 && counters.resends > 0);
    /* The body of a long packet that is no longer wanted is not summed. */
    assert_in_range(world->network.tally.damaged - counters.damaged - counters.rejected, 0,
                    world->network.tally.long_packets);
}

static void damaged_packets_are_dropped_and_sent_again(sim_world *world)
{
    sim_add_tcp(world);
    check_damage_is_mended(world);
}

static void damaged_packets_are_sent_again_on_a_lossless_device(sim_world *world)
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
    weft_hello hello = {.max_packet = WEFT_PACKET_MIN};
    uint8_t bytes[WEFT_WIRE_HELLO_MAX];

    for (unsigned checked = 0; checked < 2; checked++) {
        weft_header header = {.token = engine->tokens[SIM_ETH],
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

static void only_what_nothing_else_guards_is_summed_unless_an_end_asks_for_all(sim_world *world)
{
    static const bool summed[][3] = {[WEFT_GUARD_NONE] = {false, true, true},
                                     [WEFT_GUARD_ADAPTER] = {false, false, true},
                                     [WEFT_GUARD_BACKEND] = {false, false, false}};

    sim_use_only_tcp(world);
    for (unsigned i = 0; i < 27; i++) {
        unsigned guard = i / 9;
        weft_checking wishes[] = {i / 3 % 3, i % 3};
        sim_host *ends[2];
        sim_rule unchecked = {.match = is_unchecked};
        uint64_t loans = world->network.tally.loans;

        world->settings.engine.devices[0].guard = (uint8_t)guard;
        world->settings.engine.devices[0].must_pin = guard == WEFT_GUARD_ADAPTER;
        for (unsigned end = 0; end < 2; end++) {
            world->settings.engine.checking = wishes[end];
            ends[end] = sim_add_host(world);
        }
        sim_apply(world, &unchecked);
        sim_start((sim_flow){SIM_GETS, ends[0], ends[1], 1, .size = 200000});
        sim_settle(world);
        assert_int_equal(unchecked.seen == 0, summed[guard][weft_max(wishes[0], wishes[1])]);
        assert_int_equal(world->network.tally.loans > loans,
                         guard == WEFT_GUARD_ADAPTER && unchecked.seen > 0);
    }
    world->network.faults.filter = NULL;
}

/* What a broken connection still holds is read while its data comes again by another. */
static void damaged_stragglers_leave_no_wrong_byte(sim_world *world)
{
    sim_add_tcp(world);
    sim_add_rail(world);
    if (world->seed % 2) {
        weft_device_attr *adapter = &world->settings.engine.devices[SIM_TCP];
        adapter->must_pin = true;
        adapter->guard = WEFT_GUARD_ADAPTER;
    }
    add_checking_hosts(world);
    world->network.faults = (sim_faults){.damage = 0.2, .reset = 0.1, .straggle = 2 * WEFT_MS};
    for (sim_kind kind = SIM_GETS; kind <= SIM_PUTS; kind++)
        sim_start(
            (sim_flow){kind, world->hosts[0], world->hosts[1], 20, 100000, .max_size = WEFT_MIB});
    sim_settle(world);
    assert_true(world->network.tally.long_packets > 0 && world->network.tally.resets > 0);
    assert_true(sim_counters(world).damaged > 0);
}

/* --- One transfer, whose memory the scenario owns --- */

#define LENGTH 300000

static struct {
    sim_host *taker; /* of the data */
    sim_host *giver;
    weft_request request;
    uint8_t source[LENGTH];
    uint8_t target[LENGTH];
} one;

static void note_done(weft_request *request)
{
    assert_int_equal(request->status, WEFT_OK);
    one.taker->world->unfinished--;
}

/* `access` is that of the peer's region: the source of a get, or the target of a put. */
static void begin_one(sim_world *world, sim_kind kind, unsigned access)
{
    bool get = kind == SIM_GETS;

    add_checking_hosts(world);
    sim_host *origin = world->hosts[0];
    sim_host *other = world->hosts[1];
    sim_connect(origin, other);
    one.taker = get ? origin : other;
    one.giver = get ? other : origin;
    sim_random_bytes(&world->random, one.source, LENGTH);
    memset(one.target, 0, LENGTH);

    weft_key key =
        weft_regions_add(&other->engine.regions, get ? one.source : one.target, LENGTH, access);
    one.request =
        (weft_request){.done = note_done, .span = {get ? one.target : one.source, LENGTH, key}};
    world->unfinished++;
    (get ? weft_engine_get : weft_engine_put)(&origin->engine, sim_introduce(origin, other),
                                              &one.request, world->clock.now);
    sim_wake(origin);
}

/* A checked head for these bytes of the only chunk, as a long packet on device 0 has it. */
static weft_slice head_for(uint8_t *out, size_t offset, size_t length)
{
    weft_header header = {.token = one.taker->engine.tokens[0],
                          .route = sim_path(one.giver, one.taker, 0)->route,
                          .flags = WEFT_WIRE_CHECKED};
    uint8_t *end =
        weft_wire_put_content(weft_wire_put_header(out, &header), WEFT_CONTENT_DATA, 0, offset);
    weft_slice head = {out, (size_t)(end - out) + WEFT_WIRE_CHECKSUM};

    weft_wire_seal_long(out, head.length, (weft_slice){one.source + offset, length});
    return head;
}

/* Stores a body as a backend does, and returns whether the engine took the packet. */
static bool offer_long(size_t offset, size_t length, uint8_t damage)
{
    weft_engine *engine = &one.taker->engine;
    uint64_t taken = engine->counters.packets_received;
    uint8_t bytes[64];
    weft_slice head = head_for(bytes, offset, length);
    uint8_t *place = weft_engine_locate(engine, 0, head, length);

    for (size_t i = 0; place && i < length; i++)
        place[i] = one.source[offset + i] ^ damage;
    weft_engine_receive_placed(engine, 0, head, length, one.taker->world->clock.now);
    return engine->counters.packets_received > taken;
}

static void unverified_body_is_never_stored_over_bytes_that_arrived(sim_world *world)
{
    sim_use_only_tcp(world);
    begin_one(world, SIM_GETS, WEFT_ACCESS_READ);
    assert_false(offer_long(10000, 20000, 1));
    assert_true(offer_long(10000, 20000, 0));
    /* A duplicate is acknowledged, but not one that has bytes which are still wanted. */
    assert_true(offer_long(10000, 20000, 1));
    assert_true(offer_long(15000, 10000, 1));
    assert_false(offer_long(0, 10001, 1));
    assert_false(offer_long(29999, 10000, 0));
    assert_false(offer_long(0, LENGTH, 1));
    assert_memory_equal(one.target + 10000, one.source + 10000, 20000);
    assert_int_equal(one.taker->engine.counters.damaged, 1);
    sim_settle(world);
    assert_memory_equal(one.target, one.source, LENGTH);
    assert_true(offer_long(0, LENGTH, 1));
    assert_memory_equal(one.target, one.source, LENGTH);
}

static void two_gets_into_one_buffer_are_not_taken_for_damage(sim_world *world)
{
    sim_use_only_tcp(world);
    begin_one(world, SIM_GETS, WEFT_ACCESS_READ);

    weft_request second = {.done = note_done, .span = one.request.span};
    world->unfinished++;
    weft_engine_get(&one.taker->engine, sim_introduce(one.taker, one.giver), &second,
                    world->clock.now);
    assert_false(offer_long(10000, 20000, 1));
    sim_settle(world);
    assert_int_equal(one.taker->engine.counters.damaged, 0);
    assert_memory_equal(one.target, one.source, LENGTH);
}

static void unverified_body_is_never_stored_where_an_adapter_writes(sim_world *world)
{
    uint8_t bytes[64];
    weft_loan loan;
    weft_frames lent = {.offset = 10000, .payload.length = 20000};

    sim_use_only_tcp(world);
    begin_one(world, SIM_GETS, WEFT_ACCESS_READ);
    weft_engine *engine = &one.taker->engine;
    assert_false(weft_engine_borrow(engine, 0, head_for(bytes, 0, 20000), 20000, &loan));
    SIM_REQUIRE(weft_gets_lend(engine, sim_introduce(one.taker, one.giver)->activity,
                               sim_introduce(one.taker, one.giver)->paths, &lent, &loan));
    assert_false(offer_long(0, 10001, 1));
    assert_int_equal(one.target[10000], 0);
    assert_true(offer_long(0, 10000, 0));
    weft_list_remove(&loan.link);
    sim_settle(world);
    assert_memory_equal(one.target, one.source, LENGTH);
    assert_int_equal(engine->counters.damaged, 0);
}

/* A program that never stops writing: some bytes change between any sum and the kernel's read. */
static struct {
    uint8_t *memory;
    size_t (*emit)(void *, unsigned, const weft_address *, const weft_packet *, size_t);
} writer;

#define WRITTEN_EVERY 100

static void write_on(void)
{
    for (size_t at = 0; at < LENGTH; at += WRITTEN_EVERY)
        writer.memory[at]++;
}

static size_t write_and_emit(void *context, unsigned device_id, const weft_address *to,
                             const weft_packet *packets, size_t count)
{
    write_on();
    return writer.emit(context, device_id, to, packets, count);
}

static weft_counters finish_while_writing(sim_world *world, uint8_t *memory)
{
    writer.memory = memory;
    writer.emit = one.giver->engine.config.emit;
    one.giver->engine.config.emit = write_and_emit;
    for (int i = 0; i < 20000 && !one.request.complete; i++) {
        sim_run_for(world, 10 * WEFT_US);
        write_on();
    }
    assert_true(one.request.complete);
    sim_settle(world);
    for (size_t at = 0; at < LENGTH; at++)
        SIM_REQUIRE(one.target[at] == one.source[at] || at % WRITTEN_EVERY == 0);
    return sim_counters(world);
}

#define WINDOW (WEFT_ACCESS_READ | WEFT_ACCESS_WRITE)

static void get_from_a_window_that_is_being_written_loses_no_datagram(sim_world *world)
{
    begin_one(world, SIM_GETS, WINDOW);

    weft_counters counters = finish_while_writing(world, one.source);
    assert_int_equal(counters.damaged + counters.resends, 0);
}

static void window_that_changes_under_a_long_packet_is_not_taken_for_damage(sim_world *world)
{
    sim_kind kind = world->seed % 2 ? SIM_GETS : SIM_PUTS;

    sim_use_only_tcp(world);
    begin_one(world, kind, WINDOW);

    weft_counters counters =
        finish_while_writing(world, kind == SIM_GETS ? one.source : one.target);
    assert_int_equal(world->network.tally.pinned, 1);
    assert_int_equal(counters.resends, 1);
    assert_int_equal(counters.damaged, 0);
}

/* MPI forbids it, but without checksums such a program would run. */
static void send_buffer_that_is_being_written_still_arrives(sim_world *world)
{
    if (world->seed % 2)
        sim_use_only_tcp(world);
    begin_one(world, SIM_GETS, WEFT_ACCESS_READ);
    assert_true(finish_while_writing(world, one.source).resends > 0);
}

static void pinned_pages_that_change_after_their_get_are_not_taken_for_damage(sim_world *world)
{
    sim_use_only_tcp(world);
    add_checking_hosts(world);
    sim_connect(world->hosts[0], world->hosts[1]);
    world->network.faults.straggle = 50 * WEFT_MS;
    for (int i = 0; i < 20; i++) {
        sim_start((sim_flow){SIM_GETS, world->hosts[0], world->hosts[1], 1, .size = LENGTH});
        sim_run_for(world, sim_between(&world->random, 100 * WEFT_US, 200 * WEFT_US));
        sim_stream_reset(&world->hosts[0]->ports[0], &world->hosts[1]->ports[0]);
        sim_settle(world);
    }
    assert_true(world->network.tally.stale_pieces > 0);
    assert_int_equal(sim_counters(world).damaged, 0);
}

int test_checksum(void)
{
    const struct CMUnitTest tests[] = {
        SIM_SCENARIO(either_end_turns_checksums_on_for_that_pair_alone, 2),
        SIM_SCENARIO(no_packet_is_taken_with_any_one_bit_wrong, 6),
        SIM_SCENARIO(damaged_packets_are_dropped_and_sent_again, 10),
        SIM_SCENARIO(damaged_packets_are_sent_again_on_a_lossless_device, 10),
        SIM_SCENARIO(damaged_hellos_teach_nothing_even_if_nobody_asked_for_checksums, 5),
        SIM_SCENARIO(checksum_counts_against_the_size_of_a_tiny_message, 3),
        SIM_SCENARIO(hello_without_a_checksum_is_rejected, 1),
        SIM_SCENARIO(only_what_nothing_else_guards_is_summed_unless_an_end_asks_for_all, 1),
        SIM_SCENARIO(damaged_stragglers_leave_no_wrong_byte, 10),
        SIM_SCENARIO(unverified_body_is_never_stored_over_bytes_that_arrived, 1),
        SIM_SCENARIO(two_gets_into_one_buffer_are_not_taken_for_damage, 1),
        SIM_SCENARIO(unverified_body_is_never_stored_where_an_adapter_writes, 1),
        SIM_SCENARIO(get_from_a_window_that_is_being_written_loses_no_datagram, 1),
        SIM_SCENARIO(window_that_changes_under_a_long_packet_is_not_taken_for_damage, 2),
        SIM_SCENARIO(send_buffer_that_is_being_written_still_arrives, 2),
        SIM_SCENARIO(pinned_pages_that_change_after_their_get_are_not_taken_for_damage, 3),
    };
    return cmocka_run_group_tests_name("checksum", tests, NULL, NULL);
}
