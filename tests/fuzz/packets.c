/* packets.c: any packets, through the engine's whole receive path. An input is a series of steps,
 * so that packets meet deadlines, new requests, and regions that have just been withdrawn. */
#include <stdlib.h>

#include "tests/fuzz/victim.h"

#define STEPS_MAX 256

/* A step is a byte with its kind, a byte with a device or the like, and perhaps more. */
enum {
    STEP_PACKET,  /* a piece */
    STEP_LONG,    /* three bytes with the body's length, and a piece with the head */
    STEP_BORROW,  /* likewise */
    STEP_REPAY,   /* whether the body arrived */
    STEP_POLL,    /* after a power of two of microseconds */
    STEP_REGION,  /* withdrawn or exposed */
    STEP_REQUEST, /* its slot and kind, and two bytes of length */
    STEP_FULL,    /* which backends take nothing */
    STEP_SUSPECT,
    STEP_GREET,
    STEP_CLOSE,
    STEP_KINDS,
};

static fuzz_victim victim;

static struct {
    weft_loan loan;
    weft_slice head; /* empty while nothing is lent */
    size_t body_length;
} lent;

static void take_long(weft_reader *input, unsigned device_id)
{
    size_t body_length = weft_take(input, 3);
    weft_slice head = fuzz_take_piece(input);
    uint8_t *copy = fuzz_isolate(head);

    head.data = copy;
    uint8_t *body = victim_locate(&victim, device_id, head, body_length);
    if (body)
        memset(body, 1, body_length);
    weft_engine_receive_placed(&victim.engine, device_id, head, body_length, victim.now);
    free(copy);
}

static void repay(bool arrived)
{
    if (lent.head.length > 0)
        weft_engine_repay(&victim.engine, VICTIM_VERBS, &lent.loan, lent.head, lent.body_length,
                          arrived, victim.now);
    lent.head.length = 0;
}

static void borrow(weft_reader *input)
{
    size_t body_length = weft_take(input, 3);
    weft_slice head = fuzz_take_piece(input);

    repay(true);
    if (!weft_engine_borrow(&victim.engine, VICTIM_VERBS, head, body_length, &lent.loan))
        return;
    FUZZ_REQUIRE(areas_grant(lent.loan.whole, WEFT_ACCESS_WRITE));
    FUZZ_REQUIRE(fuzz_lies_in((weft_slice){lent.loan.memory, body_length}, lent.loan.whole));
    lent.head = head;
    lent.body_length = body_length;
}

static void take_step(weft_reader *input)
{
    unsigned kind = (unsigned)weft_take(input, 1) % STEP_KINDS;
    unsigned detail = (unsigned)weft_take(input, 1);
    unsigned device_id = detail % VICTIM_DEVICES;

    switch (kind) {
    case STEP_PACKET:
        victim_receive(&victim, device_id, fuzz_take_piece(input));
        break;
    case STEP_LONG:
        take_long(input, device_id);
        break;
    case STEP_BORROW:
        borrow(input);
        break;
    case STEP_REPAY:
        repay(detail % 2);
        break;
    case STEP_POLL:
        victim_poll(&victim, WEFT_US << detail % 23);
        break;
    case STEP_REGION:
        victim_toggle_region(&victim, detail % VICTIM_REGIONS);
        break;
    case STEP_REQUEST:
        victim_request(&victim, detail % VICTIM_REQUESTS, detail / 16 % VICTIM_REQUESTS,
                       1 + weft_take(input, 2) % AREA_LENGTH_MAX);
        break;
    case STEP_FULL:
        victim.full = detail;
        break;
    case STEP_SUSPECT:
        weft_engine_on_event(&victim.engine, device_id | 1,
                             &(weft_address){{(uint8_t)(device_id | 1)}},
                             &(weft_event){.kind = WEFT_EVENT_RESET}, victim.now);
        break;
    case STEP_GREET:
        weft_engine_greet(&victim.engine, victim.peer, victim.now);
        break;
    default:
        weft_engine_close(&victim.engine, victim.now);
    }
}

void fuzz_run(weft_reader *input)
{
    victim_open(&victim, weft_take(input, 1) % 2);
    for (unsigned step = 0; step < STEPS_MAX && input->left > 0; step++)
        take_step(input);
    repay(false);
    victim_close(&victim);
}

/* --- Seeds --- */

static struct {
    uint8_t bytes[FUZZ_INPUT_MAX];
    uint8_t *end;
    uint8_t packet[FUZZ_INPUT_MAX];
    uint8_t flags;
    uint32_t numbers[VICTIM_DEVICES];
} seed;

static void begin_seed(bool checksum)
{
    memset(&seed, 0, sizeof seed);
    seed.end = weft_put(seed.bytes, checksum, 1);
    seed.flags = WEFT_WIRE_NUMBERED | (checksum ? WEFT_WIRE_CHECKED : 0);
}

static void add_step(unsigned kind, unsigned detail)
{
    seed.end = weft_put(weft_put(seed.end, kind, 1), detail, 1);
}

static uint8_t *begin_packet(unsigned device_id)
{
    return victim_put_header(seed.packet, device_id, seed.numbers[device_id]++, seed.flags);
}

static void add_packet(unsigned device_id, const uint8_t *end)
{
    add_step(STEP_PACKET, device_id);
    seed.end = fuzz_put_piece(seed.end, seed.packet, end);
}

static void add_data(unsigned step, unsigned device_id, uint32_t chunk, size_t offset,
                     size_t length)
{
    uint8_t *end = weft_wire_put_content(begin_packet(device_id), WEFT_CONTENT_DATA, chunk, offset);

    if (step == STEP_PACKET) {
        add_packet(device_id, end + length);
        return;
    }
    if (seed.flags & WEFT_WIRE_CHECKED)
        end = weft_put(end, 0, WEFT_WIRE_CHECKSUM);
    add_step(step, device_id);
    seed.end = fuzz_put_piece(weft_put(seed.end, length, 3), seed.packet, end);
}

/* Acknowledges packets from `first` on each path, as many as `count` but for the second. */
static void add_acks(unsigned device_id, uint64_t first, uint64_t count)
{
    weft_range items[] = {{first, first + 1}, {first + 2, first + count}};
    weft_ranges numbers = {.items = items, .count = count > 2 ? 2 : 1};
    uint8_t *end = begin_packet(device_id);

    for (unsigned path = 0; path < VICTIM_DEVICES; path++)
        end = weft_wire_put_ack(end, 64, (uint8_t)path, &numbers, 10);
    add_packet(device_id, weft_wire_put_credit(end, 10000 * count));
    add_step(STEP_POLL, 6);
}

static void seed_transfers(bool checksum)
{
    begin_seed(checksum);
    add_data(STEP_PACKET, VICTIM_UDP, VICTIM_GET + 1, 480, 20);
    add_data(STEP_BORROW, VICTIM_VERBS, VICTIM_GET, 1024, 1024);
    add_data(STEP_LONG, VICTIM_TCP, VICTIM_GET, 0, VICTIM_CHUNK);
    add_step(STEP_REPAY, 1);
    add_packet(VICTIM_UDP, victim_put_records(weft_wire_put_content(begin_packet(VICTIM_UDP),
                                                                    WEFT_CONTENT_CONTROL, 0, 0)));
    add_step(STEP_POLL, 3);
    add_data(STEP_PACKET, VICTIM_OTHER_UDP, VICTIM_GET + 2, 0, 90);
    add_step(STEP_REGION, checksum ? VICTIM_WRITE_ONLY : VICTIM_READ_ONLY);
    add_data(STEP_PACKET, VICTIM_OTHER_UDP, VICTIM_GET + 2, 90, 7);
    for (unsigned count = 1; count < 16; count += 2)
        add_acks(count / 2 % VICTIM_DEVICES, 0, count);
    fuzz_seed(seed.bytes, seed.end);
}

static void seed_messages(void)
{
    begin_seed(false);
    for (unsigned i = 0; i < 3; i++) {
        uint8_t *stream = seed.packet + WEFT_WIRE_HEADER + weft_wire_content_size(0);
        uint8_t *end = victim_put_messages(stream);
        weft_wire_put_content(begin_packet(i), WEFT_CONTENT_MESSAGES, 0,
                              (2 - i) * (uint64_t)(end - stream));
        add_packet(i, end);
    }
    add_step(STEP_REQUEST, VICTIM_SEND * 16 + VICTIM_SEND);
    seed.end = weft_put(seed.end, 5000, 2);
    add_acks(VICTIM_UDP, 0, 5);
    add_packet(VICTIM_UDP, weft_wire_put_close(begin_packet(VICTIM_UDP)));
    fuzz_seed(seed.bytes, seed.end);
}

/* One rail answers and the other does not; then neither does. */
static void seed_outage(void)
{
    begin_seed(false);
    seed.flags |= WEFT_WIRE_URGENT;
    for (unsigned number = 0; number < 16; number++) {
        weft_ranges numbers = {.items = &(weft_range){0, number + 1}, .count = 1};
        add_step(STEP_POLL, 15);
        add_packet(VICTIM_OTHER_UDP, weft_wire_put_ack(begin_packet(VICTIM_OTHER_UDP), 64,
                                                       VICTIM_OTHER_UDP, &numbers, 0));
    }
    add_step(STEP_SUSPECT, VICTIM_TCP);
    add_step(STEP_GREET, 0);
    for (unsigned i = 0; i < 24; i++)
        add_step(STEP_POLL, 20);
    fuzz_seed(seed.bytes, seed.end);
}

static void seed_stranger(void)
{
    begin_seed(false);
    add_packet(VICTIM_UDP, victim_put_hello(seed.packet, VICTIM_UDP, 3, false));
    add_packet(VICTIM_TCP, weft_wire_put_padding(begin_packet(VICTIM_TCP)) + 20);
    add_step(STEP_FULL, 1);
    add_step(STEP_CLOSE, 0);
    add_acks(VICTIM_TCP, 0, 3);
    fuzz_seed(seed.bytes, seed.end);
}

void fuzz_write_seeds(void)
{
    seed_transfers(false);
    seed_transfers(true);
    seed_messages();
    seed_outage();
    seed_stranger();
}
