/* poller.c: which devices to look at, and when.
 *
 * A ring costs nothing to look at. A socket costs a system call, which delays whatever arrives
 * elsewhere meanwhile, shared memory included. So only a socket in use is read by itself, and the
 * others are swept together every so often. */
#include "common/node/internal.h"

#define HOT_FOR     (200 * WEFT_US)
#define QUIET_AFTER (2 * WEFT_MS)
#define SWEEP_MIXED (5 * WEFT_US)  /* while rings and sockets take turns */
#define SWEEP_RINGS (25 * WEFT_US) /* while only rings are in use */
#define SWEEP_QUIET (50 * WEFT_US)

/* Between two reads of a socket in use lies this part of the time for which all have been silent.
 * A message is late by no more than that, and a loop of MPI_Test is spared most system calls. */
#define SILENCE_PARTS 32

#define MAINTAIN_EVERY (500 * WEFT_US)

/* Calls are skipped only in a tight loop, where the next one is sure to come soon. */
#define TIGHT_LOOP (5 * WEFT_US)
#define STRIDE_MAX 16

typedef struct {
    weft_node *node;
    unsigned carrier;
} arrival;

void weft_poller_init(weft_node *node)
{
    for (size_t i = 0; i < node->devices.count; i++) {
        const weft_device *device = node->devices.items[i];
        node->poller.rings |= (uint32_t)device->backend->free_poll << i;
        node->poller.fds[i][0] = (struct pollfd){.fd = device->fd, .events = POLLIN};
        node->poller.fds[i][1] = (struct pollfd){.fd = device->other_fd, .events = POLLIN};
    }
    node->poller.stride = 1;
}

static void note_use(weft_poller *poller, unsigned carrier)
{
    poller->used_at[carrier] = poller->now;
    poller->latest = carrier;
    if (!(poller->rings >> carrier & 1))
        poller->socket_used_at = poller->now;
}

static bool is_quiet(const weft_poller *poller)
{
    return poller->now > poller->used_at[poller->latest] + QUIET_AFTER;
}

size_t weft_poller_emit(void *context, unsigned carrier, const weft_address *to,
                        const weft_packet *packets, size_t count)
{
    weft_node *node = context;
    weft_device *device = node->devices.items[carrier];

    note_use(&node->poller, carrier);
    return device->backend->send(device, to, packets, count);
}

bool weft_poller_reach(void *context, unsigned carrier, const weft_address *to)
{
    const weft_node *node = context;
    weft_device *device = node->devices.items[carrier];

    return !device->backend->reach || device->backend->reach(device, to);
}

void weft_poller_disconnect(void *context, unsigned carrier, const weft_address *address)
{
    const weft_node *node = context;
    weft_device *device = node->devices.items[carrier];

    if (device->backend->disconnect)
        device->backend->disconnect(device, address);
}

bool weft_poller_pin(void *context, unsigned carrier, const weft_address *to, weft_slice whole,
                     weft_slice piece)
{
    const weft_node *node = context;
    weft_device *device = node->devices.items[carrier];

    return device->backend->pin(device, to, whole, piece);
}

weft_time weft_poller_arm(weft_node *node, weft_time deadline)
{
    for (size_t i = 0; i < node->devices.count; i++) {
        weft_device *device = node->devices.items[i];
        if (device->backend->arm && !device->backend->arm(device))
            deadline = 0;
    }
    return deadline;
}

static unsigned carrier_of(const weft_node *node, const weft_device *device)
{
    unsigned carrier = 0;

    while (node->devices.items[carrier] != device)
        carrier++;
    return carrier;
}

static uint8_t *locate(void *context, weft_device *device, weft_slice head, size_t body_length)
{
    weft_node *node = context;
    return weft_engine_locate(&node->engine, carrier_of(node, device), head, body_length);
}

static void placed(void *context, weft_device *device, weft_slice head, size_t body_length)
{
    weft_node *node = context;
    weft_engine_receive_placed(&node->engine, carrier_of(node, device), head, body_length,
                               node->poller.now);
}

static bool borrow(void *context, weft_device *device, weft_slice head, size_t body_length,
                   weft_loan *loan)
{
    weft_node *node = context;
    return weft_engine_borrow(&node->engine, carrier_of(node, device), head, body_length, loan);
}

static void repay(void *context, weft_device *device, weft_loan *loan, weft_slice head,
                  size_t body_length, bool arrived)
{
    weft_node *node = context;
    weft_engine_repay(&node->engine, carrier_of(node, device), loan, head, body_length, arrived,
                      node->poller.now);
}

static void broken(void *context, weft_device *device, const weft_address *address)
{
    weft_node *node = context;
    weft_engine_suspect(&node->engine, carrier_of(node, device), address);
}

static void narrowed(void *context, weft_device *device, const weft_address *address, unsigned mtu)
{
    weft_node *node = context;
    const weft_peer *peer = weft_engine_peer_at(&node->engine, carrier_of(node, device), address);

    if (peer)
        weft_notices_on_mtu(node, peer->host, device, mtu);
}

weft_device_hooks weft_poller_hooks(weft_node *node)
{
    return (weft_device_hooks){.context = node,
                               .locate = locate,
                               .placed = placed,
                               .borrow = borrow,
                               .repay = repay,
                               .broken = broken,
                               .narrowed = narrowed};
}

static void take_packet(void *context, const weft_address *from, const uint8_t *packet,
                        size_t length)
{
    const arrival *where = context;
    weft_node *node = where->node;

    weft_engine_receive(&node->engine, where->carrier, from, packet, length, node->poller.now);
}

static size_t receive(weft_node *node, unsigned carrier)
{
    weft_device *device = node->devices.items[carrier];
    size_t count = device->backend->receive(device, take_packet, &(arrival){node, carrier});

    if (count > 0)
        note_use(&node->poller, carrier);
    return count;
}

/* Looks with one call at the sockets that have not just been read. */
static size_t sweep(weft_node *node, uint32_t already_read)
{
    weft_poller *poller = &node->poller;
    struct pollfd fds[WEFT_CARRIERS_MAX][WEFT_DEVICE_FDS];
    unsigned carriers[WEFT_CARRIERS_MAX];
    nfds_t count = 0;
    size_t packets = 0;

    for (unsigned i = 0; i < node->devices.count; i++) {
        if (!(already_read >> i & 1)) {
            memcpy(fds[count], poller->fds[i], sizeof fds[count]);
            carriers[count++] = i;
        }
    }
    poller->swept_at = poller->now;
    node->engine.gap_seen = false;
    if (count == 0 || poll((struct pollfd *)fds, count * WEFT_DEVICE_FDS, 0) <= 0)
        return 0;
    for (nfds_t i = 0; i < count; i++)
        if (fds[i][0].revents || fds[i][1].revents)
            packets += receive(node, carriers[i]);
    return packets;
}

static weft_time sweep_interval(const weft_node *node)
{
    const weft_poller *poller = &node->poller;

    /* Beside a socket that is being read, a sweep delays more than it is likely to find. */
    if (!(poller->rings >> poller->latest & 1))
        return SWEEP_QUIET;
    return poller->now < poller->socket_used_at + QUIET_AFTER ? SWEEP_MIXED : SWEEP_RINGS;
}

static bool is_read_due(const weft_poller *poller)
{
    weft_time silence = poller->now - weft_min(poller->socket_used_at, poller->now);
    return poller->now >= poller->read_at + silence / SILENCE_PARTS;
}

static size_t receive_some(weft_node *node, bool all)
{
    weft_poller *poller = &node->poller;
    bool quiet = is_quiet(poller);
    bool due = !quiet && is_read_due(poller);
    uint32_t read = poller->rings;
    size_t packets = 0;

    for (uint32_t rings = poller->rings; rings; rings &= rings - 1)
        packets += receive(node, (unsigned)__builtin_ctz(rings));
    /* With a packet in hand, the rest can wait for the next call, unless a flood starves them. */
    for (unsigned i = 0; due && packets == 0 && i < node->devices.count; i++) {
        if (!(read >> i & 1) &&
            (i == poller->latest || poller->now < poller->used_at[i] + HOT_FOR)) {
            packets += receive(node, i);
            read |= 1U << i;
            poller->read_at = poller->now;
        }
    }
    weft_time interval = quiet || packets > 0 ? SWEEP_QUIET : sweep_interval(node);
    if (all || node->engine.gap_seen || poller->now >= poller->swept_at + interval)
        packets += sweep(node, read);
    return packets;
}

static void maintain(weft_node *node)
{
    node->poller.maintained_at = node->poller.now;
    weft_rcache_collect(&node->cache);
    weft_seeking_maintain(node);
    weft_notices_catch_up(node);
    for (size_t i = 0; i < node->devices.count; i++) {
        weft_device *device = node->devices.items[i];
        if (device->backend->maintain)
            device->backend->maintain(device);
    }
}

size_t weft_poller_run(weft_node *node, bool all)
{
    weft_time now = node->poller.now;

    if (weft_node_holding(node)) {
        weft_node_set_holding(node, false);
        weft_engine_advance(&node->engine, now);
    }
    size_t packets = receive_some(node, all);
    if (now >= node->poller.maintained_at + MAINTAIN_EVERY)
        maintain(node);
    weft_engine_advance(&node->engine, now);
    return packets;
}

unsigned weft_poller_skips(weft_node *node)
{
    weft_poller *poller = &node->poller;
    bool tight = poller->now < poller->polled_at + TIGHT_LOOP;

    poller->polled_at = poller->now;
    poller->stride =
        tight && is_quiet(poller) ? (unsigned)weft_min(poller->stride + 1, STRIDE_MAX) : 1;
    return poller->stride - 1;
}
