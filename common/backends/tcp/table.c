/* table.c: which connections there are. Their number has a limit, so one may have to end for
 * another to begin. */
#include <errno.h>
#include <sys/epoll.h>

#include "common/backends/tcp/internal.h"

/* A connection gives way once it has been idle for FAIR_TURN. To an urgent call it gives way once
 * it has been idle for IDLE_ENOUGH, or has been open for FAIR_TURN. A turn is long beside the cost
 * of connecting, and short enough for a queue of peers to pass within the timeouts. */
#define FAIR_TURN   (100 * WEFT_MS)
#define IDLE_ENOUGH WEFT_MS

#define CLAIM_LASTS (10 * WEFT_MS) /* the engine tries a refused packet again every 1 ms */
/* An idle connection then frees its buffer, as the engine does for a peer. */
#define RESTING_AFTER (500 * WEFT_MS)

#define CLOSE_AFTER (10 * WEFT_S) /* with no greeting, or no answer to a shutdown */

static bool leads_to(const weft_tcp_connection *connection, const weft_address *peer)
{
    return connection->state == WEFT_TCP_OPEN && (connection->outgoing || connection->greeted) &&
           memcmp(&connection->peer, peer, sizeof *peer) == 0;
}

/* Prefers an established connection: our own call may never be answered, though the peer's has
 * come through. */
weft_tcp_connection *weft_tcp_find(weft_tcp_device *tcp, const weft_address *peer)
{
    weft_tcp_connection *call = NULL;

    WEFT_LIST_EACH (at, &tcp->connections) {
        weft_tcp_connection *connection = weft_tcp_connection_of(at);
        if (!leads_to(connection, peer))
            continue;
        if (connection->established)
            return connection;
        call = connection;
    }
    return call;
}

/* A greeting that seems late may be one that we were too busy to read. */
static bool has_unread(const weft_tcp_connection *connection)
{
    char byte;
    return recv(connection->fd, &byte, 1, MSG_PEEK) > 0;
}

/* Drops a caller that has had its turn to greet, so that no peer has to give way to it. */
static bool drop_silent_caller(weft_tcp_device *tcp)
{
    for (weft_link *at = tcp->connections.previous; at != &tcp->connections; at = at->previous) {
        weft_tcp_connection *caller = weft_tcp_connection_of(at);
        if (caller->outgoing || caller->greeted || tcp->now < caller->called_at + FAIR_TURN ||
            has_unread(caller))
            continue;
        tcp->device.config.counters->rejected++;
        weft_tcp_abort(tcp, caller, 0);
        return true;
    }
    return false;
}

/* Asks the least recently used of the outgoing, or the accepted, connections to end. */
static void evict(weft_tcp_device *tcp, bool outgoing, bool urgent)
{
    if (!outgoing && drop_silent_caller(tcp))
        return;
    for (weft_link *at = tcp->connections.previous; at != &tcp->connections; at = at->previous) {
        weft_tcp_connection *connection = weft_tcp_connection_of(at);
        bool had_turn = tcp->now >= connection->opened_at + FAIR_TURN;
        if (connection->outgoing != outgoing)
            continue;
        /* One is closing already, which makes room unless its peer is stopped. */
        if (connection->state != WEFT_TCP_OPEN) {
            if (tcp->now < connection->used_at + FAIR_TURN)
                return;
            continue;
        }
        if (outgoing ? !connection->established : !connection->greeted) {
            if (!outgoing || !had_turn || has_unread(connection))
                continue;
            weft_tcp_abort(tcp, connection, 0);
            return;
        }
        if (tcp->now >= connection->used_at + (urgent ? IDLE_ENOUGH : FAIR_TURN) ||
            (urgent && had_turn)) {
            weft_tcp_retire(tcp, connection);
            return;
        }
    }
}

/* Whether the peer has ignored the request to end for a turn. A slow one is still acknowledging,
 * and to cut it off each time might keep a long packet from ever arriving. */
static bool seems_stopped(const weft_tcp_device *tcp, const weft_tcp_connection *connection)
{
    char byte;

    return connection->state != WEFT_TCP_OPEN && tcp->now >= connection->used_at + FAIR_TURN &&
           weft_tcp_health_of(connection->fd).silence >= FAIR_TURN &&
           (connection->ended || recv(connection->fd, &byte, 1, MSG_PEEK) < 0);
}

/* Makes room by resetting a connection. The engine sends again what that loses. */
static bool drop_stopped_peer(weft_tcp_device *tcp, bool outgoing)
{
    WEFT_LIST_EACH (at, &tcp->connections) {
        weft_tcp_connection *connection = weft_tcp_connection_of(at);
        if (connection->outgoing != outgoing || !seems_stopped(tcp, connection))
            continue;
        weft_tcp_abort(tcp, connection, 0);
        return true;
    }
    return false;
}

static bool has_room(weft_tcp_device *tcp, bool outgoing, bool urgent)
{
    if (tcp->counts[outgoing] >= tcp->limit && !(urgent && drop_stopped_peer(tcp, outgoing)))
        evict(tcp, outgoing, urgent);
    if (urgent && tcp->counts[outgoing] >= tcp->limit)
        tcp->device.crowded_at = tcp->now;
    return tcp->counts[outgoing] < tcp->limit;
}

/* The last place is kept for the first peer that had to wait, for as long as it keeps asking.
 * Otherwise the busy peer that gave way could take it back every time. */
static bool may_call(weft_tcp_device *tcp, const weft_address *peer, bool urgent)
{
    bool room = has_room(tcp, true, urgent);

    if (tcp->now < tcp->claimed_until && memcmp(&tcp->claimant, peer, sizeof *peer) != 0)
        return tcp->counts[true] + 1 < tcp->limit;
    tcp->claimant = *peer;
    tcp->claimed_until = room || !urgent ? 0 : tcp->now + CLAIM_LASTS;
    return room;
}

/* Whether a socket has just been refused because the program has used up the descriptors. We then
 * make do with those that we have, of the other kind if there is none of this. */
static bool lacks_descriptors(weft_tcp_device *tcp, bool outgoing, bool urgent)
{
    if (errno != EMFILE && errno != ENFILE)
        return false;
    tcp->device.last_error = errno;
    evict(tcp, tcp->counts[outgoing] > 0 ? outgoing : !outgoing, urgent);
    return true;
}

weft_tcp_connection *weft_tcp_connect(weft_tcp_device *tcp, const weft_address *peer, bool urgent)
{
    if (!may_call(tcp, peer, urgent)) {
        errno = EAGAIN;
        return NULL;
    }
    uint16_t mtu = (uint16_t)weft_device_mtu(&tcp->device, peer);
    int fd = weft_tcp_dial(&tcp->device.rail, peer, mtu);
    if (fd < 0) {
        errno = lacks_descriptors(tcp, true, urgent) ? EAGAIN : errno;
        return NULL;
    }

    weft_tcp_connection *connection = weft_tcp_adopt(tcp, fd, true);
    if (connection) {
        connection->peer = *peer;
        connection->mtu = mtu;
        weft_tcp_greet(tcp, connection);
    }
    return connection;
}

/* A caller that cannot be accepted keeps the listener readable, which would wake us for ever. */
static void keep_callers_waiting(weft_tcp_device *tcp, bool wait)
{
    struct epoll_event event = {.events = wait ? 0 : EPOLLIN};

    if (tcp->callers_wait != wait)
        epoll_ctl(tcp->device.fd, EPOLL_CTL_MOD, tcp->listener, &event);
    tcp->callers_wait = wait;
}

void weft_tcp_accept(weft_tcp_device *tcp)
{
    if (!has_room(tcp, false, true)) {
        keep_callers_waiting(tcp, true);
        return;
    }
    int fd = accept4(tcp->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    keep_callers_waiting(tcp, fd < 0 && lacks_descriptors(tcp, false, true));

    /* Time in the listener's queue counts, or each silent caller there would take a full turn. */
    weft_tcp_connection *caller = fd >= 0 ? weft_tcp_adopt(tcp, fd, false) : NULL;
    if (caller)
        caller->called_at -= weft_min(weft_tcp_health_of(fd).silence, FAIR_TURN);
}

/* When both ends called at once, the call with shorter packets stays, since its caller had a
 * reason. Between equals, the higher address ends its own. */
static bool yields(const weft_tcp_device *tcp, const weft_tcp_connection *ours,
                   const weft_tcp_connection *theirs)
{
    if (ours->mtu != theirs->mtu)
        return theirs->mtu && (!ours->mtu || theirs->mtu < ours->mtu);
    return memcmp(&tcp->device.address, &theirs->peer, sizeof theirs->peer) > 0;
}

void weft_tcp_drop_duplicate(weft_tcp_device *tcp, weft_tcp_connection *connection)
{
    /* An earlier call of the peer's is one that it has given up. */
    WEFT_LIST_EACH (at, &tcp->connections) {
        weft_tcp_connection *other = weft_tcp_connection_of(at);
        if (other != connection && leads_to(other, &connection->peer) &&
            (!other->outgoing || yields(tcp, other, connection))) {
            weft_tcp_retire(tcp, other);
            return;
        }
    }
}

void weft_tcp_disconnect(weft_device *device, const weft_address *peer)
{
    weft_tcp_device *tcp = (weft_tcp_device *)device;

    for (weft_link *at = tcp->connections.next, *next; at != &tcp->connections; at = next) {
        weft_tcp_connection *connection = weft_tcp_connection_of(at);
        next = at->next;
        if (memcmp(&connection->peer, peer, sizeof *peer) != 0)
            continue;
        weft_tcp_abort(tcp, connection, 0);
        connection->lost_data = false;
        connection->cut = true;
    }
}

/* A call that the peer's kernel has taken is waited for, since the peer may be stopped: a new one
 * would only take another place in its listener's queue. Keep-alives tell if that kernel goes. */
static void on_no_greeting(weft_tcp_device *tcp, weft_tcp_connection *connection)
{
    if (connection->outgoing && connection->established && connection->state == WEFT_TCP_OPEN) {
        weft_tcp_keep_alive(connection->fd);
        connection->opened_at = tcp->now;
        return;
    }
    tcp->device.config.counters->rejected += !connection->outgoing;
    weft_tcp_abort(tcp, connection, connection->established && !connection->kept ? 0 : ETIMEDOUT);
}

void weft_tcp_expire(weft_tcp_device *tcp)
{
    weft_time idle_limit = tcp->device.config.idle_timeout;
    bool busy = false;

    for (weft_link *at = tcp->connections.next, *next; at != &tcp->connections; at = next) {
        weft_tcp_connection *connection = weft_tcp_connection_of(at);
        weft_time idle = tcp->now - connection->used_at;
        next = at->next;
        busy |= idle < RESTING_AFTER;
        if (idle >= RESTING_AFTER && weft_tcp_parser_between_frames(&connection->parser))
            weft_tcp_parser_destroy(&connection->parser);
        if (!connection->greeted && tcp->now >= connection->opened_at + CLOSE_AFTER)
            on_no_greeting(tcp, connection);
        else if (connection->state != WEFT_TCP_OPEN && idle >= CLOSE_AFTER)
            weft_tcp_abort(tcp, connection, 0);
        else if (connection->greeted && !connection->kept && idle_limit && idle >= idle_limit)
            weft_tcp_retire(tcp, connection);
    }
    /* A user's pipes share a quota. */
    if (!busy)
        weft_tcp_pipe_close(&tcp->pipe);
}
