/* table.c: which connections there are. Their number has a limit, so one may have to end for
 * another to begin. */
#include <errno.h>
#include <sys/epoll.h>

#include "common/backends/tcp/internal.h"

#define ACCEPT_PATIENCE WEFT_MS
#define CLAIM_LASTS     (10 * WEFT_MS)
#define FAIR_TURN       (100 * WEFT_MS) /* after this even a busy connection gives way */
#define RESTING_AFTER   (500 * WEFT_MS) /* a connection then gives back its buffer */
#define STUCK_AFTER     (10 * WEFT_S)   /* with no greeting, or no answer to a shutdown */

static bool leads_to(const weft_tcp_connection *connection, const weft_address *peer)
{
    return connection->state == WEFT_TCP_OPEN && (connection->outgoing || connection->greeted) &&
           memcmp(&connection->peer, peer, sizeof *peer) == 0;
}

/* Our own call may never be answered, though the peer's has come through. */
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

/* Then a greeting that seems late may be one that we were too busy to read. */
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
        tcp->config.counters->rejected++;
        weft_tcp_abort(tcp, caller, 0);
        return true;
    }
    return false;
}

/* Asks the least used connection of a kind to end, if it has had its chance. */
static void evict(weft_tcp_device *tcp, bool outgoing, weft_time patience)
{
    if (!outgoing && drop_silent_caller(tcp))
        return;
    for (weft_link *at = tcp->connections.previous; at != &tcp->connections; at = at->previous) {
        weft_tcp_connection *connection = weft_tcp_connection_of(at);
        bool had_turn = tcp->now >= connection->opened_at + FAIR_TURN;
        if (connection->outgoing != outgoing)
            continue;
        /* Room is on its way, unless that peer is stopped. */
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
        if (tcp->now >= connection->used_at + patience || (had_turn && patience < FAIR_TURN)) {
            weft_tcp_retire(tcp, connection);
            return;
        }
    }
}

static bool has_room(weft_tcp_device *tcp, bool outgoing, weft_time patience)
{
    if (tcp->counts[outgoing] >= tcp->limit)
        evict(tcp, outgoing, patience);
    return tcp->counts[outgoing] < tcp->limit;
}

/* The last place is kept for the first peer that had to wait, for as long as it keeps asking.
 * Otherwise the busy peer that gave way could take it back every time. */
static bool may_call(weft_tcp_device *tcp, const weft_address *peer, weft_time patience)
{
    bool room = has_room(tcp, true, patience);

    if (tcp->now < tcp->claimed_until && memcmp(&tcp->claimant, peer, sizeof *peer) != 0)
        return tcp->counts[true] + 1 < tcp->limit;
    tcp->claimant = *peer;
    tcp->claimed_until = room || patience >= FAIR_TURN ? 0 : tcp->now + CLAIM_LASTS;
    return room;
}

/* Whether a socket has just been refused because the program has used up the descriptors. We then
 * make do with those that we have, of the other kind if there is none of this. */
static bool lacks_descriptors(weft_tcp_device *tcp, bool outgoing, weft_time patience)
{
    if (errno != EMFILE && errno != ENFILE)
        return false;
    tcp->device.last_error = errno;
    evict(tcp, tcp->counts[outgoing] > 0 ? outgoing : !outgoing, patience);
    return true;
}

weft_tcp_connection *weft_tcp_connect(weft_tcp_device *tcp, const weft_address *peer,
                                      weft_time patience)
{
    if (!may_call(tcp, peer, patience)) {
        errno = EAGAIN;
        return NULL;
    }
    const weft_tcp_way *way = weft_tcp_way_to(tcp, peer, false);
    uint16_t mtu = way ? way->mtu : 0;
    int fd = weft_tcp_dial(&tcp->device.rail, peer, mtu);
    if (fd < 0) {
        errno = lacks_descriptors(tcp, true, patience) ? EAGAIN : errno;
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
    if (!has_room(tcp, false, ACCEPT_PATIENCE)) {
        keep_callers_waiting(tcp, true);
        return;
    }
    int fd = accept4(tcp->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    keep_callers_waiting(tcp, fd < 0 && lacks_descriptors(tcp, false, ACCEPT_PATIENCE));

    /* Were each silent caller's turn to begin only now, a queue of them would add up. */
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

void weft_tcp_settle_rivals(weft_tcp_device *tcp, weft_tcp_connection *connection)
{
    /* An earlier call of the peer's is one that it has given up. */
    WEFT_LIST_EACH (at, &tcp->connections) {
        weft_tcp_connection *rival = weft_tcp_connection_of(at);
        if (rival != connection && leads_to(rival, &connection->peer) &&
            (!rival->outgoing || yields(tcp, rival, connection))) {
            weft_tcp_retire(tcp, rival);
            return;
        }
    }
}

void weft_tcp_disconnect(weft_tcp_device *tcp, const weft_address *peer)
{
    for (weft_link *at = tcp->connections.next, *next; at != &tcp->connections; at = next) {
        weft_tcp_connection *connection = weft_tcp_connection_of(at);
        next = at->next;
        if (memcmp(&connection->peer, peer, sizeof *peer) != 0)
            continue;
        /* It may be given up for the very silence that an MTU black hole brings. */
        if (connection->greeted && weft_tcp_health_of(connection->fd).unanswered)
            weft_tcp_doubt(tcp, peer);
        weft_tcp_abort(tcp, connection, 0);
        connection->lost_data = false;
        connection->cut = true;
    }
}

void weft_tcp_expire(weft_tcp_device *tcp)
{
    weft_time idle_limit = tcp->config.idle_timeout;
    bool busy = false;

    for (weft_link *at = tcp->connections.next, *next; at != &tcp->connections; at = next) {
        weft_tcp_connection *connection = weft_tcp_connection_of(at);
        weft_time idle = tcp->now - connection->used_at;
        next = at->next;
        busy |= idle < RESTING_AFTER;
        if (idle >= RESTING_AFTER && weft_tcp_parser_between_frames(&connection->parser))
            weft_tcp_parser_destroy(&connection->parser);
        bool silent = !connection->greeted && tcp->now >= connection->opened_at + STUCK_AFTER;
        tcp->config.counters->rejected += silent && !connection->outgoing;
        if (silent)
            weft_tcp_abort(tcp, connection,
                           connection->established && !connection->kept ? 0 : ETIMEDOUT);
        else if (connection->state != WEFT_TCP_OPEN && idle >= STUCK_AFTER)
            weft_tcp_abort(tcp, connection, 0);
        else if (connection->greeted && !connection->kept && idle_limit && idle >= idle_limit)
            weft_tcp_retire(tcp, connection);
    }
    /* A user's pipes share a quota. */
    if (!busy)
        weft_tcp_pipe_close(&tcp->pipe);
}
