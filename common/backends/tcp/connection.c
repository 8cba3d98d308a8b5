/* connection.c: one connection, from its socket to its end. */
#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "common/backends/tcp/internal.h"

#define REOPEN_EVERY (200 * WEFT_MS) /* so that a call that fails at once does not spin */

weft_tcp_connection *weft_tcp_adopt(weft_tcp_device *tcp, int fd, bool outgoing)
{
    weft_tcp_connection *connection = malloc(sizeof *connection);
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = connection};

    if (!connection || epoll_ctl(tcp->device.fd, EPOLL_CTL_ADD, fd, &event) != 0) {
        free(connection);
        close(fd);
        errno = ENOMEM;
        return NULL;
    }
    weft_inet_set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    *connection = (weft_tcp_connection){.fd = fd,
                                        .events = event.events,
                                        .opened_at = tcp->now,
                                        .called_at = tcp->now,
                                        .used_at = tcp->now,
                                        .outgoing = outgoing,
                                        .established = !outgoing};
    weft_list_insert_after(&tcp->connections, &connection->link);
    tcp->counts[outgoing]++;
    tcp->device.config.counters->connections += outgoing;
    return connection;
}

void weft_tcp_keep(weft_tcp_connection *connection)
{
    connection->kept = true;
    if (connection->outgoing)
        weft_tcp_keep_alive(connection->fd);
}

static void drop_socket(weft_tcp_device *tcp, weft_tcp_connection *connection, bool reset)
{
    if (connection->fd < 0)
        return;
    /* Closing would not take it out of the set while a forked child has the socket too. */
    epoll_ctl(tcp->device.fd, EPOLL_CTL_DEL, connection->fd, NULL);
    weft_tcp_hang_up(connection->fd, reset);
    connection->fd = -1;
}

void weft_tcp_redial(weft_tcp_device *tcp, weft_tcp_connection *connection)
{
    struct epoll_event event = {.events = connection->events, .data.ptr = connection};

    drop_socket(tcp, connection, true);
    connection->fd = weft_tcp_dial(&tcp->device.rail, &connection->peer, connection->mtu);
    if (connection->fd < 0 ||
        epoll_ctl(tcp->device.fd, EPOLL_CTL_ADD, connection->fd, &event) != 0) {
        weft_tcp_abort(tcp, connection, errno);
        return;
    }
    weft_inet_set_option(connection->fd, IPPROTO_TCP, TCP_NODELAY, 1);
    if (connection->kept)
        weft_tcp_keep(connection);
}

void weft_tcp_close(weft_tcp_device *tcp, weft_tcp_connection *connection)
{
    drop_socket(tcp, connection, false);
    connection->call_at = 0;
    connection->state = WEFT_TCP_DEAD;
    tcp->counts[connection->outgoing]--;
    weft_list_remove(&connection->link);
    weft_list_append(&tcp->dead, &connection->link);
}

/* The peer may have something to send, and be unable to call us. So a call of ours that breaks is
 * made again once. If the peer depends on it, it is made until refused: the peer is then gone. */
static bool needs_reopening(const weft_tcp_connection *connection, int error)
{
    bool refused = error == ECONNREFUSED || (!connection->greeted && error == ECONNRESET);

    return connection->outgoing && connection->state == WEFT_TCP_OPEN && error && !refused &&
           (connection->greeted || (connection->kept && error != EPROTO));
}

void weft_tcp_abort(weft_tcp_device *tcp, weft_tcp_connection *connection, int error)
{
    if (connection->state == WEFT_TCP_DEAD)
        return;
    if (error && (connection->outgoing || connection->greeted))
        tcp->device.last_error = error;
    tcp->device.config.counters->resets += error && connection->greeted;
    connection->lost_data = connection->outgoing || connection->greeted;
    connection->peer_reset = connection->greeted && (error == ECONNRESET || error == EPIPE);
    /* After a plain close the peer would believe that all it sent had been taken, and the kernel
     * would go on reading pinned pages. */
    drop_socket(tcp, connection, true);
    bool reopen = needs_reopening(connection, error);
    weft_tcp_close(tcp, connection);
    if (reopen)
        connection->call_at = tcp->now + (connection->greeted ? 0 : REOPEN_EVERY);
}

void weft_tcp_update(weft_tcp_device *tcp, weft_tcp_connection *connection)
{
    if (connection->state == WEFT_TCP_RETIRING && !connection->unsent) {
        shutdown(connection->fd, SHUT_WR);
        connection->state = WEFT_TCP_SHUT;
    }
    if (connection->state == WEFT_TCP_SHUT && connection->ended)
        weft_tcp_close(tcp, connection);
    if (connection->state == WEFT_TCP_DEAD)
        return;

    bool writes = connection->full && connection->state != WEFT_TCP_SHUT;
    struct epoll_event event = {.events =
                                    (connection->ended ? 0 : EPOLLIN) | (writes ? EPOLLOUT : 0),
                                .data.ptr = connection};
    if (event.events == connection->events)
        return;
    connection->events = event.events;
    if (epoll_ctl(tcp->device.fd, EPOLL_CTL_MOD, connection->fd, &event) != 0)
        weft_tcp_abort(tcp, connection, errno);
}

void weft_tcp_retire(weft_tcp_device *tcp, weft_tcp_connection *connection)
{
    if (connection->state == WEFT_TCP_OPEN) {
        connection->state = WEFT_TCP_RETIRING;
        connection->used_at = tcp->now;
    }
    weft_tcp_update(tcp, connection);
}

void weft_tcp_reap(weft_tcp_device *tcp, bool tell)
{
    for (weft_link *link; (link = weft_list_pop(&tcp->dead));) {
        weft_tcp_connection *connection = weft_tcp_connection_of(link);
        weft_event event = {.kind = WEFT_EVENT_RESET,
                            .by_callee = connection->peer_reset && connection->call_at};
        if (tell && connection->lost_data)
            weft_device_report(&tcp->device, &connection->peer, event);
        weft_tcp_parser_destroy(&connection->parser);
        free(connection->unsent);
        if (tell && connection->call_at)
            weft_list_append(&tcp->to_reopen, link);
        else
            free(connection);
    }
}

/* Returns whether the old connection has a successor now. */
static bool reopen(weft_tcp_device *tcp, const weft_tcp_connection *old)
{
    weft_tcp_connection *connection = weft_tcp_find(tcp, &old->peer);

    if (!connection)
        connection = weft_tcp_connect(tcp, &old->peer, false);
    if (connection && connection->outgoing && old->outgoing && old->kept)
        weft_tcp_keep(connection);
    return connection != NULL;
}

void weft_tcp_reopen_due(weft_tcp_device *tcp)
{
    for (weft_link *at = tcp->to_reopen.next, *next; at != &tcp->to_reopen; at = next) {
        weft_tcp_connection *old = weft_tcp_connection_of(at);
        next = at->next;
        if (tcp->now < old->call_at)
            continue;
        old->call_at = tcp->now + REOPEN_EVERY;
        if (reopen(tcp, old) || !old->kept) {
            weft_list_remove(at);
            free(old);
        }
    }
}

void weft_tcp_reconnect(weft_device *device, const weft_address *peer, bool reset)
{
    weft_tcp_device *tcp = weft_tcp_enter(device);
    weft_tcp_connection *old = weft_tcp_find(tcp, peer);

    if (!old)
        return;
    if (reset)
        weft_tcp_abort(tcp, old, ETIMEDOUT);
    else
        weft_tcp_retire(tcp, old);
    /* At once, since the peer may be waiting for it. */
    reopen(tcp, old);
}
