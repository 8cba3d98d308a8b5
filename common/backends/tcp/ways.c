/* ways.c: what outlasts a connection: the MTU of the way to a host, and calls to be made again. */
#include <errno.h>
#include <stdlib.h>

#include "common/backends/tcp/internal.h"

#define RECALL_EVERY (200 * WEFT_MS)

weft_tcp_way *weft_tcp_way_to(weft_tcp_device *tcp, const weft_address *peer, bool make)
{
    weft_ip ip = weft_inet_ip(peer);

    for (weft_tcp_way *way = tcp->ways; way; way = way->next)
        if (weft_ip_equal(&way->ip, &ip))
            return way;

    weft_tcp_way *way = make ? malloc(sizeof *way) : NULL;
    if (way) {
        *way = (weft_tcp_way){.next = tcp->ways, .ip = ip};
        tcp->ways = way;
    }
    return way;
}

void weft_tcp_doubt(weft_tcp_device *tcp, const weft_address *peer)
{
    weft_tcp_way *way = weft_tcp_way_to(tcp, peer, true);

    if (way)
        way->doubted = true;
}

typedef struct {
    weft_link link;
    weft_address peer;
    weft_time due;
    bool kept;
} recall;

/* Any call is made again once if it breaks. One that the peer depends on is made until it is
 * refused, since then the peer is gone. */
static bool needs_recall(const weft_tcp_connection *connection, int error)
{
    bool refused = error == ECONNREFUSED || (!connection->greeted && error == ECONNRESET);

    return connection->outgoing && connection->state == WEFT_TCP_OPEN && error && !refused &&
           (connection->greeted || (connection->kept && error != EPROTO));
}

void weft_tcp_plan_recall(weft_tcp_device *tcp, const weft_tcp_connection *connection, int error)
{
    recall *call = needs_recall(connection, error) ? malloc(sizeof *call) : NULL;

    if (!call)
        return;
    *call = (recall){.peer = connection->peer,
                     .due = tcp->now + (connection->greeted ? 0 : RECALL_EVERY),
                     .kept = connection->kept};
    weft_list_append(&tcp->recalls, &call->link);
    /* The peer may have reset it for being stuck, and be unable to find out why. */
    if (error == ECONNRESET || error == EPIPE)
        weft_tcp_doubt(tcp, &connection->peer);
}

void weft_tcp_recall(weft_tcp_device *tcp)
{
    for (weft_link *at = tcp->recalls.next, *next; at != &tcp->recalls; at = next) {
        recall *call = WEFT_CONTAINER(at, recall, link);
        next = at->next;
        if (tcp->now < call->due)
            continue;
        weft_tcp_connection *connection = weft_tcp_find(tcp, &call->peer);
        if (!connection)
            connection = weft_tcp_connect(tcp, &call->peer, WEFT_TCP_PATIENCE_WANTED);
        if (connection && connection->outgoing && call->kept)
            weft_tcp_keep(connection);
        call->due = tcp->now + RECALL_EVERY;
        if (connection || !call->kept) {
            weft_list_remove(at);
            free(call);
        }
    }
}

void weft_tcp_forget_ways(weft_tcp_device *tcp)
{
    for (weft_link *link; (link = weft_list_pop(&tcp->recalls));)
        free(WEFT_CONTAINER(link, recall, link));
    while (tcp->ways) {
        weft_tcp_way *way = tcp->ways;
        tcp->ways = way->next;
        free(way);
    }
}
