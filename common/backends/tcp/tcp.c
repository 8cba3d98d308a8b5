/* tcp.c: packets as frames on TCP connections over IPv4 or IPv6.
 *
 * The backend opens a connection for the first packet, and closes it when it is idle or there are
 * too many. To the engine, a connection that breaks is only packets lost. */
#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <unistd.h>

#include "common/backends/errors.h"
#include "common/backends/tcp/internal.h"

#define LONG_PACKET  (512 * WEFT_KIB) /* with its head it fits the pipe of pin.c */
#define RUN_BYTES    (64 * WEFT_KIB)  /* the most that the kernel hands a NIC at once */
#define EVENTS_MAX   32               /* bounds the time of one `receive` */
#define WATCH_EVERY  (8 * WEFT_MS)    /* several times within a probe's shortest wait */
#define EXPIRE_EVERY (100 * WEFT_MS)  /* a tenth of the least tcp_idle_timeout */

/* Pinning is a fifth quicker than copying on some machines, and as much slower on others. */
#define PIN_THRESHOLD UINT64_MAX

/* TCP holds the sender back by itself. This only bounds what the engine keeps track of. */
#define CAPACITY 4096

/* Ethernet's MTU, room for a tunnel's headers, IPv6's least (RFC 8200, 5), and so down to the least
 * that every IPv4 host takes (RFC 791, 3.1). */
static const uint16_t plateaus[] = {1500, 1400, 1280, 1000, 576, 0};

static void tcp_close(weft_device *device)
{
    weft_tcp_device *tcp = weft_tcp_enter(device);

    while (!weft_list_empty(&tcp->connections))
        weft_tcp_close(tcp, weft_tcp_connection_of(tcp->connections.next));
    weft_tcp_reap(tcp, false);
    for (weft_link *link; (link = weft_list_pop(&tcp->to_reopen));)
        free(weft_tcp_connection_of(link));
    weft_tcp_end_probes(tcp);
    weft_tcp_pipe_close(&tcp->pipe);
    /* Without the shutdown, a forked child's copy would accept calls, and we would seem stopped. */
    if (tcp->listener >= 0) {
        shutdown(tcp->listener, SHUT_RDWR);
        close(tcp->listener);
    }
    if (device->fd >= 0)
        close(device->fd);
    free(tcp);
}

static weft_status start_listening(weft_tcp_device *tcp, weft_text *why)
{
    weft_device *device = &tcp->device;
    uint8_t *key = device->address.bytes + WEFT_INET_ADDRESS_SIZE;
    weft_status status = weft_inet_open(SOCK_STREAM, &device->rail, &tcp->device.config,
                                        &tcp->listener, &device->address, why);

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
                                .config = *config,
                                .rail = *rail,
                                .attr = {.max_packet = (uint32_t)config->envelope_size,
                                         .max_long = LONG_PACKET,
                                         .pin_threshold = PIN_THRESHOLD,
                                         .capacity = CAPACITY,
                                         .run_bytes = RUN_BYTES,
                                         .run_count = WEFT_BATCH_MAX / 2,
                                         .plateaus = plateaus,
                                         .lossless = true,
                                         .can_probe = true},
                                .fd = -1,
                                .other_fd = -1};
    tcp->listener = -1;
    tcp->limit = (unsigned)weft_max(config->max_connections / 2, 1);
    weft_list_init(&tcp->connections);
    weft_list_init(&tcp->dead);
    weft_list_init(&tcp->to_reopen);
    weft_list_init(&tcp->probes);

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
    weft_tcp_device *tcp = weft_tcp_enter(device);
    weft_tcp_connection *connection = weft_tcp_find(tcp, to);

    if (!connection && !(connection = weft_tcp_connect(tcp, to, true)))
        return weft_device_refused(device, 0, count);
    return weft_tcp_write(tcp, connection, packets, count);
}

static bool tcp_reach(weft_device *device, const weft_address *to)
{
    weft_tcp_device *tcp = weft_tcp_enter(device);
    const weft_tcp_connection *connection = weft_tcp_find(tcp, to);

    if (!connection)
        weft_tcp_connect(tcp, to, false);
    return connection && connection->greeted;
}

static size_t poll_all(weft_tcp_device *tcp, weft_sink *sink, void *context)
{
    struct epoll_event events[EVENTS_MAX];
    int count = epoll_wait(tcp->device.fd, events, EVENTS_MAX, 0);
    size_t packets = 0;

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
        /* This caller was read and has still not greeted, so a waiting one may take its place. */
        if (tcp->callers_wait && !connection->outgoing && !connection->greeted)
            weft_tcp_accept(tcp);
    }
    return packets;
}

/* Frees the dead connections. A caller that waited for a descriptor may have one of theirs. */
static void reap_and_accept(weft_tcp_device *tcp)
{
    if (tcp->callers_wait)
        weft_tcp_accept(tcp);
    weft_tcp_reap(tcp, true);
}

static size_t tcp_receive(weft_device *device, weft_sink *sink, void *context)
{
    weft_tcp_device *tcp = weft_tcp_enter(device);
    size_t packets = poll_all(tcp, sink, context);

    if (!weft_list_empty(&tcp->dead))
        reap_and_accept(tcp);
    return packets;
}

static void tcp_maintain(weft_device *device)
{
    weft_tcp_device *tcp = weft_tcp_enter(device);

    if (tcp->now >= tcp->watched_at + WATCH_EVERY) {
        tcp->watched_at = tcp->now;
        weft_tcp_watch(tcp);
        weft_tcp_reopen_due(tcp);
    }
    if (tcp->now >= tcp->expired_at + EXPIRE_EVERY) {
        tcp->expired_at = tcp->now;
        weft_tcp_expire(tcp);
    }
    reap_and_accept(tcp);
}

static bool listen_anew(weft_tcp_device *tcp)
{
    weft_device *device = &tcp->device;
    int fd = weft_inet_reopen(SOCK_STREAM, &device->rail, &device->address);

    if (fd < 0)
        return false;
    if (epoll_ctl(device->fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}) != 0) {
        close(fd);
        return false;
    }
    epoll_ctl(device->fd, EPOLL_CTL_DEL, tcp->listener, NULL);
    close(tcp->listener);
    tcp->listener = fd;
    tcp->callers_wait = false;
    return true;
}

static bool tcp_relink(weft_device *device)
{
    weft_tcp_device *tcp = weft_tcp_enter(device);

    if (!weft_inet_is_stranded(tcp->listener, &device->rail))
        return true;
    for (weft_link *at = tcp->connections.next, *next; at != &tcp->connections; at = next) {
        weft_tcp_connection *connection = weft_tcp_connection_of(at);
        next = at->next;
        if (weft_inet_is_stranded(connection->fd, &device->rail))
            weft_tcp_abort(tcp, connection, ENODEV);
    }
    return listen_anew(tcp);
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
    .disconnect = weft_tcp_disconnect,
    .reconnect = weft_tcp_reconnect,
    .probe = weft_tcp_probe_mtu,
    .relink = tcp_relink,
    .maintain = tcp_maintain,
    .describe = weft_inet_describe,
};
