#include "tests/fuzz/victim.h"

#include <stdlib.h>

#define SECRET    UINT64_C(0x1122334455667788)
#define PEER_NAME 2

/* A regions table gives these to the first that it is asked for. */
#define FIRST_KEY(region) (UINT64_C(1) << 32 | (region))

static const weft_device_attr datagrams = {
    .max_packet = 600, .capacity = 64, .run_bytes = 4096, .run_count = 8, .large_cost = 1};
static const weft_device_attr stream = {.max_packet = 600,
                                        .max_long = 4096,
                                        .pin_threshold = 2048,
                                        .capacity = 4096,
                                        .run_bytes = 4096,
                                        .run_count = 8,
                                        .quick_cost = 1,
                                        .bulk_cost = 1,
                                        .lossless = true};

/* Whatever leaves must be a packet, and bulk data must come from memory that the peer may read. */
static void check_outgoing(const weft_packet *packet)
{
    static uint8_t whole[UINT16_MAX];
    weft_frames frames;

    FUZZ_REQUIRE(weft_packet_length(packet) <= sizeof whole);
    weft_packet_copy(whole, packet);
    FUZZ_REQUIRE(weft_wire_decode(whole, weft_packet_length(packet), &frames));
    /* A short body that is summed may go from a copy. ASan has then seen where that came from. */
    bool may_be_copy = frames.header.flags & WEFT_WIRE_CHECKED && !packet->is_long;
    weft_slice body = {packet->body, packet->body_length};
    if (frames.content == WEFT_CONTENT_DATA)
        FUZZ_REQUIRE((may_be_copy ? areas_grant_copy : areas_grant)(body, WEFT_ACCESS_READ));
}

static size_t on_emit(void *context, unsigned device_id, const weft_address *to,
                      const weft_packet *packets, size_t count)
{
    const fuzz_victim *victim = context;
    const weft_device_attr *limits = &victim->engine.config.devices[device_id];

    (void)to;
    for (const weft_packet *packet = packets; packet < packets + count; packet++) {
        FUZZ_REQUIRE(packet->is_long ? packet->body_length <= limits->max_long
                                     : weft_packet_length(packet) <= limits->max_packet);
        check_outgoing(packet);
    }
    return victim->full & 1U << device_id ? 0 : count;
}

static bool on_reach(void *context, unsigned device_id, const weft_address *to)
{
    (void)to;
    return !(((const fuzz_victim *)context)->full & 1U << device_id);
}

static void on_disconnect(void *context, unsigned device_id, const weft_address *address)
{
    (void)context;
    (void)address;
    FUZZ_REQUIRE(device_id < WEFT_DEVICES_MAX);
}

static void on_reconnect(void *context, unsigned device_id, const weft_address *address, bool reset)
{
    (void)reset;
    on_disconnect(context, device_id, address);
}

static bool on_pin(void *context, unsigned device_id, const weft_address *to, weft_slice whole,
                   weft_slice piece)
{
    FUZZ_REQUIRE(areas_grant(whole, WEFT_ACCESS_READ) && fuzz_lies_in(piece, whole));
    return on_reach(context, device_id, to);
}

static void on_notice(void *context, weft_peer *peer, const weft_notice *notice)
{
    (void)context;
    FUZZ_REQUIRE(strlen(peer->host->name) < WEFT_HOST_MAX);
    FUZZ_REQUIRE(notice->device_id < WEFT_DEVICES_MAX);
}

static void on_failure(void *context, const weft_peer *peer, weft_status status)
{
    FUZZ_REQUIRE(peer && status != WEFT_OK);
    ((fuzz_victim *)context)->failures++;
}

static weft_time cpu_time(void *context)
{
    return ((const fuzz_victim *)context)->now;
}

weft_engine_config victim_config(fuzz_victim *victim)
{
    weft_engine_config config = {.name = 1,
                                 .secret = SECRET,
                                 .host = "victim",
                                 .devices = {datagrams, stream, datagrams, stream},
                                 .credit_window = 2048,
                                 .transfer_budget = 4 * VICTIM_CHUNK,
                                 .connect_timeout = 20 * WEFT_S,
                                 .peer_timeout = 20 * WEFT_S,
                                 .large_threshold = 2048,
                                 .coalesce = true,
                                 .check_invariants = true,
                                 .cpu_time = cpu_time,
                                 .context = victim,
                                 .emit = on_emit,
                                 .reach = on_reach,
                                 .disconnect = on_disconnect,
                                 .reconnect = on_reconnect,
                                 .pin = on_pin,
                                 .notice = on_notice,
                                 .fail = on_failure};

    config.devices[VICTIM_OTHER_UDP].rail = config.devices[VICTIM_VERBS].rail = 1;
    config.devices[VICTIM_VERBS].must_pin = true;
    return config;
}

void victim_receive(fuzz_victim *victim, unsigned device_id, weft_slice packet)
{
    uint8_t *copy = fuzz_isolate(packet);

    weft_engine_receive(&victim->engine, device_id, &(weft_address){{(uint8_t)device_id}}, copy,
                        packet.length, victim->now);
    free(copy);
}

uint8_t *victim_locate(fuzz_victim *victim, unsigned device_id, weft_slice head, size_t body_length)
{
    uint8_t *body = weft_engine_locate(&victim->engine, device_id, head, body_length);

    FUZZ_REQUIRE(!body || areas_grant((weft_slice){body, body_length}, WEFT_ACCESS_WRITE));
    return body;
}

static void finish_request(fuzz_victim *victim, unsigned slot)
{
    FUZZ_REQUIRE(slot < VICTIM_REQUESTS && victim->busy[slot]);
    victim->busy[slot] = false;
    area_close(VICTIM_REGIONS + slot);
}

void victim_request(fuzz_victim *victim, unsigned slot, unsigned kind, size_t length)
{
    weft_engine *engine = &victim->engine;
    weft_request *request = &victim->requests[slot];
    bool written = kind == VICTIM_GET || kind == VICTIM_ATOMIC;

    if (victim->busy[slot])
        return;
    victim->busy[slot] = true;
    if (kind == VICTIM_ATOMIC)
        length = length % 2 ? 4 : 8;
    uint8_t *memory =
        area_open(VICTIM_REGIONS + slot, length, written ? WEFT_ACCESS_WRITE : WEFT_ACCESS_READ);
    *request = (weft_request){.span = {.local = memory, .length = length, .key = 7}};
    if (kind == VICTIM_SEND) {
        request->message = (weft_outgoing){.parts = {{memory, length}}};
        if (weft_engine_send(engine, victim->peer, request, true, victim->now) == WEFT_SEND_DONE)
            finish_request(victim, slot);
    } else if (kind == VICTIM_ATOMIC) {
        weft_engine_atomic(engine, victim->peer, request, victim->now);
    } else {
        (written ? weft_engine_get : weft_engine_put)(engine, victim->peer, request, victim->now);
    }
}

void victim_toggle_region(fuzz_victim *victim, unsigned region)
{
    static const unsigned access[] = {WEFT_ACCESS_READ | WEFT_ACCESS_WRITE | WEFT_ACCESS_ATOMIC,
                                      WEFT_ACCESS_READ, WEFT_ACCESS_WRITE};
    weft_key *key = &victim->keys[region];
    size_t length = AREA_LENGTH_MAX - 3;

    if (*key) {
        weft_regions_remove(&victim->engine.regions, *key);
        area_close(region);
        *key = 0;
        return;
    }
    *key = weft_regions_add(&victim->engine.regions, area_open(region, length, access[region]),
                            length, access[region]);
}

void victim_poll(fuzz_victim *victim, weft_time span)
{
    weft_engine *engine = &victim->engine;
    weft_message *message;
    weft_request *request;

    victim->now += span;
    weft_engine_advance(engine, victim->now);
    while ((message = weft_engine_take_message(engine))) {
        uint8_t prefix[WEFT_WIRE_PREFIX];
        weft_put(weft_put(prefix, message->length, 3), message->tag, 1);
        victim->delivered =
            fuzz_digest(fuzz_digest(victim->delivered, (weft_slice){prefix, sizeof prefix}),
                        (weft_slice){message->data, message->length});
        weft_engine_release(engine, message);
    }
    while ((request = weft_engine_take_completed(engine)))
        finish_request(victim, (unsigned)(request - victim->requests));
}

void victim_open(fuzz_victim *victim, bool checksum)
{
    weft_engine_config config = victim_config(victim);
    uint8_t hello[WEFT_WIRE_HELLO_MAX];

    *victim = (fuzz_victim){.now = WEFT_S};
    weft_engine_init(&victim->engine, &config);
    victim->peer = weft_engine_add_peer(&victim->engine, PEER_NAME, PEER_NAME, "peer");
    for (unsigned device_id = 0; device_id < VICTIM_DEVICES; device_id++) {
        uint8_t *end = victim_put_hello(hello, device_id, PEER_NAME, checksum);
        victim_receive(victim, device_id, (weft_slice){hello, (size_t)(end - hello)});
    }
    for (unsigned region = 0; region < VICTIM_REGIONS; region++)
        victim_toggle_region(victim, region);
    for (unsigned kind = 0; kind < VICTIM_REQUESTS; kind++)
        victim_request(victim, kind, kind, VICTIM_CHUNK + 500);

    /* Or the seeds would quietly stop at the door. */
    WEFT_EACH_PATH (path, victim->peer)
        FUZZ_REQUIRE(path->state != WEFT_PATH_PROBING && path->id == path->device_id);
    FUZZ_REQUIRE(victim->keys[VICTIM_WRITE_ONLY] == FIRST_KEY(VICTIM_WRITE_ONLY));
    FUZZ_REQUIRE(victim->peer->activity->gets.chunk_count == 2);
}

void victim_close(fuzz_victim *victim)
{
    victim_poll(victim, WEFT_US);
    weft_engine_destroy(&victim->engine);
    FUZZ_REQUIRE(victim->engine.pool.used_bytes == 0);
    for (unsigned area = 0; area < AREAS_MAX; area++)
        area_close(area);
}

uint8_t *victim_put_header(uint8_t *out, unsigned device_id, uint32_t number, uint8_t flags)
{
    weft_header header = {.token = weft_wire_token(SECRET, device_id),
                          .route = device_id,
                          .number = number,
                          .flags = flags};

    memset(out, 0, WEFT_WIRE_HEADER + (flags & WEFT_WIRE_CHECKED ? WEFT_WIRE_CHECKSUM : 0));
    return weft_wire_put_header(out, &header);
}

uint8_t *victim_put_hello(uint8_t *out, unsigned device_id, uint64_t name, bool checksum)
{
    weft_hello hello = {.name = name,
                        .masked_secret = name ^ weft_wire_mask(SECRET, name),
                        .credit = 4096,
                        .route = device_id,
                        .max_packet = 600,
                        .capacity = 64,
                        .device_id = (uint8_t)device_id,
                        .rail = device_id >= VICTIM_OTHER_UDP,
                        .wants_answer = true,
                        .checking = checksum ? WEFT_CHECK_ALL : WEFT_CHECK_NONE,
                        .host = "peer"};

    return weft_wire_put_hello(victim_put_header(out, device_id, 0, WEFT_WIRE_CHECKED), &hello);
}

static uint8_t *put_record(uint8_t *out, const weft_record *record)
{
    uint8_t *body = out + WEFT_WIRE_PREFIX;
    uint8_t *end = weft_put_bytes(weft_record_put(body, record), record->data,
                                  record->data ? record->length : 0);

    weft_put(weft_put(out, (uint64_t)(end - body), 3), record->type, 1);
    return end;
}

uint8_t *victim_put_records(uint8_t *out)
{
    static const weft_record records[] = {
        {WEFT_RECORD_READ, 1, FIRST_KEY(VICTIM_READ_ONLY), 100, 4000, .whole = 5000},
        {WEFT_RECORD_WRITE, 2, FIRST_KEY(VICTIM_WRITE_ONLY), 5900, 97, .source = 9},
        {WEFT_RECORD_WRITE_INLINE, 3, FIRST_KEY(VICTIM_WINDOW), 5992, 5, .data = "bytes"},
        {WEFT_RECORD_ATOMIC, 4, FIRST_KEY(VICTIM_WINDOW), 5984, 8, .atomic.operand = 1},
        {WEFT_RECORD_READ, 5, FIRST_KEY(VICTIM_WINDOW), 5990, 7, .whole = 7},
        {WEFT_RECORD_DONE, .id = VICTIM_PUT},
        {WEFT_RECORD_RESULT, .id = VICTIM_ATOMIC, .value = 5},
        {WEFT_RECORD_REFUSED, .id = VICTIM_GET + 1},
        {WEFT_RECORD_READ_INLINE, 6, FIRST_KEY(VICTIM_READ_ONLY), .offset = 100, .length = 1000},
        {WEFT_RECORD_WITHDRAWN, .id = WEFT_OFFER_BIT},
        {WEFT_RECORD_DECLINED, .id = WEFT_OFFER_BIT},
    };

    for (size_t i = 0; i < WEFT_COUNT_OF(records); i++)
        out = put_record(out, &records[i]);
    return out;
}

uint8_t *victim_put_atomics(uint8_t *out)
{
    for (unsigned i = 0; i < 2 * WEFT_ATOMIC_KINDS; i++)
        out = put_record(out,
                         &(weft_record){WEFT_RECORD_ATOMIC, i, FIRST_KEY(VICTIM_WINDOW), 5982 + i,
                                        i % 3 ? 4 : 8, .atomic.kind = i % WEFT_ATOMIC_KINDS});
    return out;
}

uint8_t *victim_put_messages(uint8_t *out)
{
    static const size_t lengths[] = {8, 0, 300, 1};
    uint8_t *offer = out;

    out = put_record(out, &(weft_record){WEFT_RECORD_OFFER, WEFT_OFFER_BIT, .key = 9, .length = 100,
                                         .whole = 5000});
    offer[WEFT_WIRE_PREFIX - 1] = WEFT_TAG_OFFER;
    for (size_t i = 0; i < WEFT_COUNT_OF(lengths); i++) {
        out = weft_put(weft_put(out, lengths[i], 3), 65 + i, 1);
        for (size_t j = 0; j < lengths[i]; j++)
            *out++ = (uint8_t)j;
    }
    return out;
}
