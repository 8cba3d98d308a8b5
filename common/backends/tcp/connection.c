/* connection.c: one connection, from its socket to its end. */
#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "common/backends/tcp/internal.h"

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
    tcp->config.counters->connections += outgoing;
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
    weft_tcp_scout_stop(&connection->watch.scout);
    connection->state = WEFT_TCP_DEAD;
    tcp->counts[connection->outgoing]--;
    weft_list_remove(&connection->link);
    weft_list_append(&tcp->dead, &connection->link);
}

void weft_tcp_abort(weft_tcp_device *tcp, weft_tcp_connection *connection, int error)
{
    if (connection->state == WEFT_TCP_DEAD)
        return;
    if (error && (connection->outgoing || connection->greeted))
        tcp->device.last_error = error;
    tcp->config.counters->resets += error && connection->greeted;
    connection->lost_data = connection->outgoing || connection->greeted;
    /* After a plain close the peer would believe that all it sent had been taken, and the kernel
     * would go on reading pinned pages. */
    drop_socket(tcp, connection, true);
    weft_tcp_plan_recall(tcp, connection, error);
    weft_tcp_close(tcp, connection);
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

void weft_tcp_bury(weft_tcp_device *tcp, bool tell)
{
    const weft_device_hooks *hooks = &tcp->config.hooks;
    weft_link *link;

    while ((link = weft_list_pop(&tcp->dead))) {
        weft_tcp_connection *connection = weft_tcp_connection_of(link);
        if (tell && connection->lost_data && hooks->broken)
            hooks->broken(hooks->context, &tcp->device, &connection->peer);
        weft_tcp_parser_destroy(&connection->parser);
        free(connection->unsent);
        free(connection);
    }
}
