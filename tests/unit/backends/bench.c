#include "tests/unit/backends/bench.h"

#include <poll.h>

#define DEVICES_MAX 16
#define LEDGER_MAX  (64 * 1024)

typedef struct {
    weft_packet packet;
    weft_address from;
    const weft_device *to; /* NULL once it has arrived */
} entry;

bench_state bench;
weft_rail bench_adapter_rail;

static weft_device *devices[DEVICES_MAX];
static size_t device_count;
static process_holdings holdings;

static struct {
    entry entries[LEDGER_MAX];
    size_t first; /* all before it have arrived */
    size_t count;
    size_t missing;
    size_t sunk;
    size_t made;
    bool located; /* a long packet, in this call of `receive` */
} ledger;

/* One long packet at a time: its head is put just before its body. */
static uint8_t landing[UINT8_MAX + WEFT_MIB];

static void sink(void *device, const weft_address *from, const uint8_t *packet, size_t length);

static uint8_t *locate(__attribute__((unused)) void *context,
                       __attribute__((unused)) weft_device *device, weft_slice head,
                       size_t body_length)
{
    require(head.length + body_length <= sizeof landing);
    ledger.located = true;
    return bench.homeless ? NULL : landing + head.length;
}

static void placed(__attribute__((unused)) void *context, weft_device *device, weft_slice head,
                   size_t body_length)
{
    memcpy(landing, head.data, head.length);
    if (bench.homeless)
        bench.dropped++;
    else
        sink(device, NULL, landing, head.length + body_length);
}

static void on_event(__attribute__((unused)) void *context,
                     __attribute__((unused)) weft_device *device, const weft_address *address,
                     const weft_event *event)
{
    bench.events[event->kind]++;
    bench.latest[event->kind] = *event;
    if (event->kind == WEFT_EVENT_RESET) {
        bench.breaks++;
        bench.broken = *address;
    }
}

static unsigned mtu(__attribute__((unused)) void *context,
                    __attribute__((unused)) weft_device *device,
                    __attribute__((unused)) const weft_address *address)
{
    return bench.mtu;
}

int bench_set_up(void **state)
{
    bench = (bench_state){
        .backend = *state,
        .config = {.envelope_size = 9000,
                   .envelope_count = 1024,
                   .port_range = UINT16_MAX,
                   .offload = true,
                   .max_connections = 64,
                   .hooks = {.locate = locate, .placed = placed, .event = on_event, .mtu = mtu},
                   .named = true,
                   .cache = &bench.cache,
                   .counters = &bench.counters}};
    weft_rcache_init(&bench.cache, &bench.counters);
    ledger.made = 0;
    if (bench.backend->adapter) {
        /* Two frames of the usual MTU. An emulated adapter is too slow for every size up to 9000.
         */
        bench.config.envelope_size = 1100;
        holdings = process_holds();
    } else {
        network_create();
    }
    return 0;
}

int bench_tear_down(__attribute__((unused)) void **state)
{
    bench_close_all();
    assert_int_equal(bench.cache.pinned_bytes + bench.cache.reserved_bytes, 0);
    if (bench.backend->adapter)
        process_assert_holds(holdings);
    else
        network_destroy();
    return 0;
}

weft_status bench_try_open(const weft_rail *rail, weft_device **device)
{
    require(device_count < DEVICES_MAX);
    bench.why = (weft_text){0};
    weft_status status = bench.backend->open(rail, &bench.config, device, &bench.why);
    if (status == WEFT_OK)
        devices[device_count++] = *device;
    return status;
}

weft_rail bench_rail(int host)
{
    return bench.backend->adapter ? bench_adapter_rail : network_rail(host, "r0");
}

weft_device *bench_open(int host)
{
    weft_rail rail = bench_rail(host);
    weft_device *device = NULL;

    if (bench_try_open(&rail, &device) != WEFT_OK)
        unit_fail(bench.why.string, __FILE__, __LINE__);
    return device;
}

void bench_open_apart(void)
{
    bench.tx = bench_open(HERE);
    bench.rx = bench_open(THERE);
}

void bench_open_pair(void)
{
    bench_open_apart();
    bench_connect(bench.tx, bench.rx);
}

void bench_connect(weft_device *from, const weft_device *to)
{
    if (bench.backend->reach)
        bench_poll_until(bench.backend->reach(from, &to->address));
}

void bench_close(weft_device *device)
{
    for (size_t i = 0; i < device_count; i++)
        if (devices[i] == device)
            devices[i] = devices[--device_count];
    bench.backend->close(device);
}

void bench_close_all(void)
{
    while (device_count > 0)
        bench.backend->close(devices[--device_count]);
    bench_forget();
}

weft_packet bench_packet(size_t head_length, size_t body_length)
{
    const uint8_t *start = unit_noise() + ledger.made++ % WEFT_MIB;

    return (weft_packet){.head = head_length ? start : NULL,
                         .body = body_length ? start + 2 * WEFT_MIB : NULL,
                         .head_length = (uint32_t)head_length,
                         .body_length = (uint32_t)body_length};
}

void bench_fill(weft_packet *packets, size_t count, size_t length)
{
    for (size_t i = 0; i < count; i++)
        packets[i] = bench_packet(weft_min(length, 20), length - weft_min(length, 20));
}

size_t bench_batch_max(size_t length)
{
    const weft_device_attr *attr = &bench.tx->attr;
    return weft_min(2 * weft_min(attr->run_count, attr->run_bytes / length), WEFT_BATCH_MAX);
}

void bench_expect(const weft_device *from, const weft_device *to, const weft_packet *packet)
{
    if (ledger.missing == 0)
        bench_forget();
    require(ledger.count < LEDGER_MAX);
    ledger.entries[ledger.count++] = (entry){*packet, from->address, to};
    ledger.missing++;
}

size_t bench_offer(weft_device *from, const weft_device *to, const weft_packet *packets,
                   size_t count)
{
    size_t taken = bench.backend->send(from, &to->address, packets, count);

    require(taken <= count);
    for (size_t i = 0; i < taken; i++)
        bench_expect(from, to, &packets[i]);
    return taken;
}

void bench_send(size_t count, size_t length)
{
    weft_packet packets[WEFT_BATCH_MAX];

    bench_fill(packets, count, length);
    assert_int_equal(bench_offer(bench.tx, bench.rx, packets, count), count);
}

static bool equal(const weft_packet *packet, const uint8_t *bytes, size_t length)
{
    size_t head = packet->head_length;

    return length == weft_packet_length(packet) &&
           (head == 0 || memcmp(bytes, packet->head, head) == 0) &&
           (head == length || memcmp(bytes + head, packet->body, length - head) == 0);
}

static void sink(void *device, const weft_address *from, const uint8_t *packet, size_t length)
{
    ledger.sunk++;
    while (ledger.first < ledger.count && !ledger.entries[ledger.first].to)
        ledger.first++;
    for (entry *sent = ledger.entries + ledger.first; sent < ledger.entries + ledger.count;
         sent++) {
        if (sent->to == device && equal(&sent->packet, packet, length)) {
            if (from)
                assert_memory_equal(from, &sent->from, sizeof *from);
            sent->to = NULL;
            ledger.missing--;
            return;
        }
    }
    fail_msg("a packet of %zu bytes arrived twice, changed or unsent", length);
}

size_t bench_receive(weft_device *device)
{
    ledger.sunk = 0;
    ledger.located = false;
    size_t repaid = bench.repaid;
    size_t count = bench.backend->receive(device, sink, device);
    ledger.sunk += bench.repaid - repaid;
    /* Progress on a long packet counts as one. */
    assert_in_range(count, ledger.sunk, ledger.sunk + (ledger.located ? 1 + bench.dropped : 0));
    return count;
}

void bench_poll(void)
{
    for (size_t i = 0; i < device_count; i++) {
        bench_receive(devices[i]);
        if (bench.backend->maintain)
            bench.backend->maintain(devices[i]);
    }
}

uint64_t bench_overruns(weft_device *device)
{
    require(bench.backend->take_overruns || device->attr.lossless);
    return bench.backend->take_overruns ? bench.backend->take_overruns(device) : 0;
}

size_t bench_missing(void)
{
    return ledger.missing;
}

void bench_forget(void)
{
    ledger.first = ledger.count = ledger.missing = 0;
}

void bench_collect(void)
{
    bench_poll_until(ledger.missing == 0);
}

void bench_pass(const weft_packet *packets, size_t count)
{
    for (weft_time deadline = unit_deadline(); count > 0;) {
        size_t taken =
            bench_offer(bench.tx, bench.rx, packets, weft_min(count, bench.rx->attr.capacity));
        patience(deadline);
        if (taken == 0)
            bench_poll();
        bench_collect();
        packets += taken;
        count -= taken;
    }
}

void bench_pass_equal(size_t count, size_t length)
{
    weft_packet packets[WEFT_BATCH_MAX];

    bench_fill(packets, count, length);
    bench_pass(packets, count);
}

bool bench_readable(int fd, int milliseconds)
{
    struct pollfd wanted = {.fd = fd, .events = POLLIN};
    return poll(&wanted, 1, milliseconds) == 1 && wanted.revents & POLLIN;
}
