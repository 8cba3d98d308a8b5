#include "common/backends/tcp/tcp.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <unistd.h>

#include "common/backends/errors.h"
#include "common/backends/tcp/internal.h"

#define LONG_PACKET   (512 * WEFT_KIB)
#define PIN_THRESHOLD (128 * WEFT_KIB)
#define RUN_BYTES     (64 * WEFT_KIB)
#define EVENTS_MAX    32
#define WATCH_EVERY   (8 * WEFT_MS)
#define EXPIRE_EVERY  (100 * WEFT_MS)

/* TCP holds the sender back by itself. This only bounds what the engine keeps track of. */
#define CAPACITY 4096

/* While one connection has had all the traffic, it is read directly, which saves a system call for
 * each message, and the rest are looked at only now and then. */
#define ALONE_AFTER (100 * WEFT_US)
#define POLL_EVERY  (30 * WEFT_US)

static weft_tcp_device *enter(weft_device *device)
{
    weft_tcp_device *tcp = (weft_tcp_device *)device;

    tcp->now = weft_clock_now();
    return tcp;
}

static void tcp_close(weft_device *device)
{
    weft_tcp_device *tcp = enter(device);

    while (!weft_list_empty(&tcp->connections))
        weft_tcp_close(tcp, weft_tcp_connection_of(tcp->connections.next));
    weft_tcp_bury(tcp, false);
    weft_tcp_forget_ways(tcp);
    weft_tcp_pipe_close(&tcp->pipe);
    if (tcp->listener >= 0)
        close(tcp->listener);
    if (device->fd >= 0)
        close(device->fd);
    free(tcp);
}

static weft_status start_listening(weft_tcp_device *tcp, weft_text *why)
{
    weft_device *device = &tcp->device;
    uint8_t *key = device->address.bytes + WEFT_INET_ADDRESS_SIZE;
    weft_status status = weft_inet_open(SOCK_STREAM, &device->rail, &tcp->config, &tcp->listener,
                                        &device->address, why);

    if (status != WEFT_OK)
        return status;
    device->fd = epoll_create1(EPOLL_CLOEXEC);
    if (device->fd < 0 ||
        epoll_ctl(device->fd, EPOLL_CTL_ADD, tcp->listener,
                  &(struct epoll_event){.events = EPOLLIN}) != 0 ||
        getrandom(key, WEFT_TCP_KEY_SIZE, 0) != WEFT_TCP_KEY_SIZE)
        return weft_backend_no_socket("TCP", why);
    return WEFT_OK;
}

static weft_status tcp_open(const weft_rail *rail, const weft_device_config *config,
                            weft_device **device, weft_text *why)
{
    if (rail->address_count == 0) {
        weft_text_add(why, "it needs an IP address.");
        return WEFT_ERR_UNAVAILABLE;
    }
    if (rail->loopback) {
        weft_text_add(why, "it is only for use between hosts.");
        return WEFT_ERR_UNAVAILABLE;
    }
    weft_tcp_device *tcp = calloc(1, sizeof *tcp);
    if (!tcp)
        return weft_backend_no_memory(why);
    tcp->device = (weft_device){.backend = &weft_backend_tcp,
                                .rail = *rail,
                                .carrier = {.max_packet = (uint32_t)config->envelope_size,
                                            .max_long = LONG_PACKET,
                                            .pin_threshold = PIN_THRESHOLD,
                                            .capacity = CAPACITY,
                                            .run_bytes = RUN_BYTES,
                                            .run_count = WEFT_BATCH_MAX / 2,
                                            .lossless = true},
                                .fd = -1,
                                .other_fd = -1};
    tcp->config = *config;
    tcp->listener = -1;
    tcp->limit = (unsigned)weft_max(config->max_connections / 2, 1);
    weft_list_init(&tcp->connections);
    weft_list_init(&tcp->dead);
    weft_list_init(&tcp->recalls);

    weft_status status = start_listening(tcp, why);
    if (status == WEFT_OK)
        *device = &tcp->device;
    else
        tcp_close(&tcp->device);
    return status;
}

WEFT_FAST_PATH static size_t tcp_send(weft_device *device, const weft_address *to,
                                      const weft_packet *packets, size_t count)
{
    weft_tcp_device *tcp = enter(device);
    weft_tcp_connection *connection = weft_tcp_find(tcp, to);

    if (!connection && !(connection = weft_tcp_connect(tcp, to, WEFT_TCP_PATIENCE_NEEDED)))
        return weft_device_refused(device, 0, count);
    return weft_tcp_write(tcp, connection, packets, count);
}

static bool tcp_reach(weft_device *device, const weft_address *to)
{
    weft_tcp_device *tcp = enter(device);
    const weft_tcp_connection *connection = weft_tcp_find(tcp, to);

    if (!connection)
        weft_tcp_connect(tcp, to, WEFT_TCP_PATIENCE_WANTED);
    return connection && connection->greeted;
}

static void tcp_disconnect(weft_device *device, const weft_address *address)
{
    weft_tcp_disconnect((weft_tcp_device *)device, address);
}

static size_t poll_all(weft_tcp_device *tcp, weft_sink *sink, void *context)
{
    struct epoll_event events[EVENTS_MAX];
    int count = epoll_wait(tcp->device.fd, events, EVENTS_MAX, 0);
    size_t packets = 0;

    tcp->polled_at = tcp->now;
    for (int i = 0; i < count; i++) {
        weft_tcp_connection *connection = events[i].data.ptr;
        if (!connection) {
            weft_tcp_accept(tcp);
            continue;
        }
        if (connection->state != WEFT_TCP_DEAD && !connection->ended &&
            events[i].events & ~EPOLLOUT)
            packets += weft_tcp_read(tcp, connection, sink, context);
        if (connection->state != WEFT_TCP_DEAD && connection->full && events[i].events & ~EPOLLIN)
            weft_tcp_flush(tcp, connection);
        /* What it had sent is now known to be no greeting, so it may have to give way. */
        if (tcp->callers_wait && !connection->outgoing && !connection->greeted)
            weft_tcp_accept(tcp);
    }
    return packets;
}

/* The connection to read without asking epoll, or NULL if it is time to ask. */
static weft_tcp_connection *only_busy(weft_tcp_device *tcp)
{
    weft_tcp_connection *latest = WEFT_LIST_FIRST(&tcp->connections, weft_tcp_connection, link);

    if (!latest || !latest->greeted || latest->ended || latest->full ||
        tcp->now >= tcp->polled_at + POLL_EVERY || tcp->now < tcp->shared_at + ALONE_AFTER)
        return NULL;
    return latest;
}

/* Whoever waited for a descriptor may have one now. */
static void tidy(weft_tcp_device *tcp)
{
    if (tcp->callers_wait)
        weft_tcp_accept(tcp);
    weft_tcp_bury(tcp, true);
}

static size_t tcp_receive(weft_device *device, weft_sink *sink, void *context)
{
    weft_tcp_device *tcp = enter(device);
    weft_tcp_connection *busy = only_busy(tcp);
    size_t packets = busy ? weft_tcp_read(tcp, busy, sink, context) : poll_all(tcp, sink, context);

    if (!weft_list_empty(&tcp->dead))
        tidy(tcp);
    return packets;
}

static void tcp_maintain(weft_device *device)
{
    weft_tcp_device *tcp = enter(device);

    if (tcp->now >= tcp->watched_at + WATCH_EVERY) {
        tcp->watched_at = tcp->now;
        weft_tcp_watch_all(tcp);
        weft_tcp_recall(tcp);
    }
    if (tcp->now >= tcp->expired_at + EXPIRE_EVERY) {
        tcp->expired_at = tcp->now;
        weft_tcp_expire(tcp);
    }
    tidy(tcp);
}

const weft_backend weft_backend_tcp = {
    .name = "tcp",
    .id = 3,
    .quick_rank = 3,
    .bulk_rank = 2,
    .large_rank = 1,
    .over_ip = true,
    .open = tcp_open,
    .close = tcp_close,
    .send = tcp_send,
    .receive = tcp_receive,
    .reach = tcp_reach,
    .disconnect = tcp_disconnect,
    .maintain = tcp_maintain,
    .describe = weft_inet_describe,
};
