/* addresses.c: any bytes as a contact, a call or a notice of verbs, or an
 * Ethernet frame. An input is the kind, and those bytes. */
#include <stdlib.h>

#include "common/backends/eth/frame.h"
#include "common/backends/verbs/wire.h"
#include "common/runtime/internal.h"
#include "tests/fuzz/victim.h"

#define RAILS 3 /* the last is loopback */

static weft_node node;
static weft_engine engine;
static fuzz_victim owner; /* of the node's engine, for its hooks only */

static weft_rail rail_of(unsigned index, uint8_t host)
{
    weft_rail rail = {.address_count = 2, .loopback = index == RAILS - 1};

    rail.addresses[0] =
        (weft_subnet){weft_ip_from_v4((uint8_t[]){10, 0, (uint8_t)index, host}), 120};
    rail.addresses[1] = (weft_subnet){{{0xfe, 0x80, [15] = host}}, 64};
    return rail;
}

/* A node with a device of each backend on each rail, none of which is open. */
static void open_node(uint8_t host)
{
    weft_engine_config config = victim_config(&owner);
    weft_device_attr attr = config.devices[VICTIM_UDP];

    weft_node_wire_up(&node, &(weft_node_config){.name = 1, .host = "victim"}, &engine);
    for (unsigned rail = 0; rail < RAILS; rail++)
        for (const weft_backend *const *backend = weft_backends; *backend; backend++) {
            weft_device *device = malloc(sizeof *device);
            FUZZ_REQUIRE(device);
            *device = (weft_device){.backend = *backend, .rail = rail_of(rail, host)};
            attr.rail = (uint8_t)rail;
            device->attr = config.devices[node.devices.count] = attr;
            if ((*backend)->over_ip)
                memcpy(&device->address, weft_rail_ip(&device->rail), sizeof(weft_ip));
            device->address.bytes[sizeof(weft_ip)] = host;
            node.devices.items[node.devices.count++] = device;
        }
    owner.engine.config = config;
    weft_engine_init(&engine, &config);
}

/* The peer never answers, so each of its addresses comes to be tried. */
static void close_node(void)
{
    for (uint32_t i = 0; i < engine.directory.count; i++) {
        weft_candidates_on_unanswered(&node.candidates, engine.directory.peers[i]);
        weft_engine_advance(&engine, weft_clock_now() + WEFT_S);
    }
    weft_candidates_destroy(&node.candidates);
    weft_engine_destroy(&engine);
    while (node.devices.count > 0)
        free(node.devices.items[--node.devices.count]);
}

static void describe(const weft_address *address)
{
    weft_text text = {0};

    for (const weft_backend *const *backend = weft_backends; *backend; backend++)
        if ((*backend)->describe)
            (*backend)->describe(address, &text);
    weft_verbs_describe(address, &text);
}

static void take_contact(weft_slice bytes)
{
    weft_contact contact = {0};
    weft_contact again = {0};
    uint8_t encoded[WEFT_CONTACT_MAX];
    weft_peer *peer;

    if (!weft_contact_decode(bytes.data, bytes.length, &contact))
        return;
    FUZZ_REQUIRE(weft_contact_decode(encoded, weft_contact_encode(&contact, encoded), &again));
    FUZZ_REQUIRE(contact.secret == again.secret && strcmp(contact.host, again.host) == 0 &&
                 memcmp(contact.entries, again.entries, sizeof contact.entries) == 0);
    for (size_t i = 0; i < contact.count; i++)
        describe(&contact.entries[i].address);
    open_node(1);
    weft_node_connect(&node, 2, bytes.data, bytes.length, contact.secret % 2, &peer);
    close_node();
}

static void take_call(weft_slice bytes)
{
    weft_verbs_call call;
    weft_verbs_route route;
    uint8_t encoded[WEFT_VERBS_CALL_SIZE];

    if (!weft_verbs_take_call(bytes, &call))
        return;
    weft_verbs_put_call(encoded, &call);
    FUZZ_REQUIRE(memcmp(encoded, bytes.data, sizeof encoded) == 0);

    weft_verbs_endpoint from = weft_verbs_endpoint_of(&call.from);
    weft_verbs_endpoint to = weft_verbs_endpoint_of(&call.to);
    weft_address address = weft_verbs_address_of(&from);
    FUZZ_REQUIRE(memcmp(&address, &call.from, sizeof address) == 0);
    FUZZ_REQUIRE(weft_verbs_first_psn(call.generation) <= WEFT_VERBS_MASK_24);
    weft_verbs_route_between(&from, &to, false, &route);
    describe(&call.from);
}

static void take_notice(weft_slice bytes)
{
    weft_reader in = weft_reader_of(bytes.data, bytes.length);
    uint32_t value = (uint32_t)weft_take(&in, 4);
    weft_verbs_notice notice;

    if (!weft_verbs_take_notice(value, fuzz_take_rest(&in), &notice))
        return;
    FUZZ_REQUIRE(weft_verbs_notice_of(notice.kind, notice.number) == value);
    FUZZ_REQUIRE(notice.place.length <= WEFT_VERBS_BODY_MAX &&
                 notice.head.length <= WEFT_VERBS_HEAD_MAX);
    FUZZ_REQUIRE(notice.head.length == 0 || fuzz_lies_in(notice.head, bytes));
}

static void take_frame(weft_slice bytes)
{
    weft_address from;
    weft_slice packet;

    if (!weft_eth_frame_read(bytes.data, bytes.length, &from, &packet))
        return;
    FUZZ_REQUIRE(fuzz_lies_in(packet, bytes));
    describe(&from);
}

/* --- Seeds --- */

static uint8_t *put_contact(uint8_t *out)
{
    open_node(2);
    out += weft_node_contact(&node, out);
    close_node();
    return out;
}

static uint8_t *put_call(uint8_t *out)
{
    weft_verbs_endpoint end = {.gid = rail_of(0, 2).addresses[0].ip, .qpn = 17, .key = 5};
    weft_verbs_call call = {.from = weft_verbs_address_of(&end),
                            .to = weft_verbs_address_of(&end),
                            .generation = 1,
                            .qpn = 18,
                            .max_packet = 9000,
                            .mtu = 3};

    weft_verbs_put_call(out, &call);
    return out + WEFT_VERBS_CALL_SIZE;
}

static uint8_t *put_notice(uint8_t *out)
{
    out = weft_put(out, weft_verbs_notice_of(WEFT_VERBS_OFFER, 1), 4);
    weft_verbs_put_place(out, &(weft_verbs_place){.address = 4096, .key = 1, .length = 100});
    return victim_put_header(out + WEFT_VERBS_PLACE_SIZE, VICTIM_VERBS, 0, 0);
}

static uint8_t *put_frame(uint8_t *out)
{
    weft_packet packet = {.head = (const uint8_t *)"packet", .head_length = 6};
    return out + weft_eth_frame_write(out, &(weft_address){{2}}, &(weft_address){{4}}, &packet);
}

static const struct {
    void (*take)(weft_slice bytes);
    uint8_t *(*put)(uint8_t *out);
} kinds[] = {{take_contact, put_contact},
             {take_call, put_call},
             {take_notice, put_notice},
             {take_frame, put_frame}};

void fuzz_run(weft_reader *input)
{
    size_t kind = weft_take(input, 1) % WEFT_COUNT_OF(kinds);
    weft_slice bytes = fuzz_take_rest(input);
    uint8_t *copy = fuzz_isolate(bytes);

    kinds[kind].take((weft_slice){copy, bytes.length});
    free(copy);
}

void fuzz_write_seeds(void)
{
    uint8_t bytes[FUZZ_INPUT_MAX];

    for (size_t kind = 0; kind < WEFT_COUNT_OF(kinds); kind++)
        fuzz_seed(bytes, kinds[kind].put(weft_put(bytes, kind, 1)));
}
