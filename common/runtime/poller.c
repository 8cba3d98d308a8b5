/* poller.c: which devices to look at, and when to keep house.
 *
 * Every poll looks at every way that a packet can come. A ring is memory, and so is a silent socket
 * once it is watched (see readiness.h). A socket is read from when it is ready until it is
 * empty. */
#include "common/runtime/internal.h"

_Static_assert(WEFT_FDS_MAX <= WEFT_READINESS_MAX, "a place for each descriptor");

#define QUIET_AFTER (2 * WEFT_MS) /* with no packet, after which shared memory matters more */

#define MAINTAIN_EVERY (500 * WEFT_US) /* the timers outside the engine count milliseconds */
#define OVERDUE        (4 * WEFT_MS)   /* as late as the helper thread would be */

#define HURRY_FOR (100 * WEFT_US) /* a cold exchange, with ranks that are not quite in step */

/* Calls are skipped only in a tight loop, where the next one is sure to come soon. */
#define TIGHT_LOOP (5 * WEFT_US)
#define STRIDE_MAX 16

typedef struct {
    weft_node *node;
    unsigned device_id;
} arrival;

void weft_poller_init(weft_node *node)
{
    weft_poller *poller = &node->poller;

    for (size_t i = 0; i < node->devices.count; i++) {
        const weft_device *device = node->devices.items[i];
        int fds[WEFT_DEVICE_FDS] = {device->fd, device->other_fd};
        poller->rings |= (uint32_t)device->backend->free_poll << i;
        for (size_t k = 0; k < WEFT_DEVICE_FDS; k++) {
            size_t place = i * WEFT_DEVICE_FDS + k;
            poller->fds[place] = (struct pollfd){.fd = fds[k], .events = POLLIN};
            poller->sockets |= (uint64_t)(fds[k] >= 0 && !device->backend->free_poll) << place;
        }
    }
    poller->stride = 1;
    weft_readiness_open(&poller->readiness, (unsigned)__builtin_popcountll(poller->sockets));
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

static void take_packet(void *context, const weft_address *from, const uint8_t *packet,
                        size_t length)
{
    const arrival *where = context;
    weft_node *node = where->node;

    weft_engine_receive(node->engine, where->device_id, from, packet, length, node->poller.now);
}

static size_t receive(weft_node *node, unsigned device_id)
{
    weft_device *device = node->devices.items[device_id];
    return device->backend->receive(device, take_packet, &(arrival){node, device_id});
}

static size_t read_socket(weft_node *node, unsigned place)
{
    weft_poller *poller = &node->poller;
    unsigned device_id = place / WEFT_DEVICE_FDS;

    node->devices.items[device_id]->skipped = place % WEFT_DEVICE_FDS ? WEFT_FD : WEFT_OTHER_FD;
    size_t packets = receive(node, device_id);
    /* To watch takes a system call too, which can wait if the reply has just come. */
    if (packets > 0)
        poller->read_at[place] = poller->now;
    else if (poller->read_at[place] < poller->back_at || !weft_poller_is_hurried(poller))
        weft_readiness_watch(&poller->readiness, place, poller->fds[place].fd);
    return packets;
}

size_t weft_poller_receive(weft_node *node, bool all)
{
    weft_poller *poller = &node->poller;
    size_t packets = 0;

    if (weft_node_holding(node)) {
        weft_node_set_holding(node, false);
        weft_engine_flush(node->engine, poller->now);
    }
    for (uint32_t rings = poller->rings; rings; rings &= rings - 1)
        packets += receive(node, (unsigned)__builtin_ctz(rings));
    weft_readiness_collect(&poller->readiness, poller->now);

    /* A message in hand is delivered first: it may say where the data on another socket belongs.
     * But no socket waits twice. */
    uint64_t unread = poller->sockets & ~poller->readiness.watched;
    all |= poller->passed_over;
    for (; unread && (all || packets == 0 || !weft_engine_peek_message(node->engine));
         unread &= unread - 1)
        packets += read_socket(node, (unsigned)__builtin_ctzll(unread));
    poller->passed_over = unread != 0;
    if (packets > 0) {
        poller->used_at = poller->now;
        weft_engine_check_memory(node->engine);
    }
    return packets;
}

static void maintain(weft_node *node)
{
    weft_time now = node->poller.maintained_at = node->poller.now;

    if (weft_links_maintain(&node->links, node->engine, &node->devices, now))
        weft_readiness_cancel(&node->poller.readiness);
    weft_rcache_collect(&node->cache);
    weft_candidates_maintain(&node->candidates, now);
    weft_presence_maintain(&node->presence, now);
    weft_notices_catch_up(&node->notices, now);
    for (size_t i = 0; i < node->devices.count; i++) {
        weft_device *device = node->devices.items[i];
        if (device->backend->maintain)
            device->backend->maintain(device);
    }
}

bool weft_poller_is_hurried(const weft_poller *poller)
{
    return poller->used_at >= poller->back_at && poller->now < poller->back_at + HURRY_FOR;
}

void weft_poller_keep_house(weft_node *node, bool may_wait)
{
    weft_poller *poller = &node->poller;

    if (may_wait && poller->now < poller->kept_at + OVERDUE) {
        weft_engine_flush(node->engine, poller->now);
        return;
    }
    poller->kept_at = poller->now;
    if (poller->now >= poller->maintained_at + MAINTAIN_EVERY)
        maintain(node);
    weft_engine_advance(node->engine, poller->now);
}

void weft_poller_run(weft_node *node)
{
    weft_poller_receive(node, true);
    weft_poller_keep_house(node, false);
}

void weft_poller_await(weft_node *node)
{
    /* The helper thread may take the very packet that we wait for, so look again soon. */
    weft_time deadline = weft_poller_arm(
        node, weft_min(weft_engine_deadline(node->engine), node->poller.now + WEFT_MS));

    pthread_mutex_unlock(&node->lock);
    weft_helper_await_packets(node, deadline);
    weft_node_enter(node);
    weft_poller_run(node);
}

unsigned weft_poller_skips(weft_node *node, weft_time absence)
{
    weft_poller *poller = &node->poller;
    bool tight = absence < TIGHT_LOOP;

    poller->stride = tight && poller->now > poller->used_at + QUIET_AFTER
                         ? (unsigned)weft_min(poller->stride + 1, STRIDE_MAX)
                         : 1;
    return poller->stride - 1;
}
