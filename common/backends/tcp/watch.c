/* watch.c: connections that the kernel would leave stuck, or that could not be had again.
 *
 * After an outage the kernel may wait minutes before it tries again, and against a way that drops
 * long packets in silence it tries for ever. But a connection that is only slow must be left alone.
 * So one is never given up for its own silence: it is replaced when a scout has done better. */
#include <errno.h>

#include "common/backends/tcp/internal.h"

#define LOOK_EVERY (30 * WEFT_MS)

/* Without progress. The kernel resends after 200 ms, and again after 600. */
#define SCOUT_AFTER   (250 * WEFT_MS)
#define REPLACE_AFTER (700 * WEFT_MS)
#define SCOUT_EVERY   (150 * WEFT_MS)

#define FIRST_REDIAL (200 * WEFT_MS)
#define LATER_REDIAL (500 * WEFT_MS)

#define WIDEN_FIRST (2 * WEFT_S)
#define WIDEN_LAST  (16 * WEFT_S)

#define CALL_BACK_TRIES 3

/* The MTUs to fall back to. Neither family of IP needs a lower one. */
static const uint16_t rungs[] = {1500, 1400, 1280, 1000, 576};

static unsigned rung_below(const weft_tcp_device *tcp, uint32_t mss)
{
    for (size_t i = 0; i < WEFT_COUNT_OF(rungs); i++)
        if (rungs[i] - weft_tcp_overhead(&tcp->device.rail) < mss)
            return rungs[i];
    return 0;
}

static bool send_scout(weft_tcp_device *tcp, weft_tcp_connection *connection,
                       weft_tcp_errand errand, unsigned mtu)
{
    weft_tcp_watch *watch = &connection->watch;

    watch->errand = errand;
    watch->trying = (uint16_t)mtu;
    watch->scout_at = tcp->now + SCOUT_EVERY;
    return weft_tcp_scout_start(&watch->scout, &tcp->device.rail, &connection->peer, mtu,
                                errand != WEFT_TCP_CALL_BACK, tcp->now);
}

/* The new call is made at once, since the peer may be waiting for it. */
static void call_anew(weft_tcp_device *tcp, const weft_tcp_connection *old)
{
    weft_tcp_connection *connection = weft_tcp_find(tcp, &old->peer);

    if (!connection)
        connection = weft_tcp_connect(tcp, &old->peer, WEFT_TCP_PATIENCE_WANTED);
    if (connection && old->outgoing && old->kept)
        weft_tcp_keep(connection);
}

static void replace(weft_tcp_device *tcp, weft_tcp_connection *connection)
{
    weft_tcp_abort(tcp, connection, ETIMEDOUT);
    call_anew(tcp, connection);
}

static void narrow(weft_tcp_device *tcp, weft_tcp_connection *connection, unsigned mtu)
{
    const weft_device_hooks *hooks = &tcp->config.hooks;
    weft_tcp_way *way = weft_tcp_way_to(tcp, &connection->peer, true);
    bool news = way && way->mtu != mtu;

    if (news) {
        way->mtu = (uint16_t)mtu;
        way->patience = WIDEN_FIRST;
        way->widen_at = tcp->now + WIDEN_FIRST;
        way->doubted = false;
        tcp->config.counters->mtu_drops++;
    }
    replace(tcp, connection);
    if (news && hooks->narrowed)
        hooks->narrowed(hooks->context, &tcp->device, &connection->peer, mtu);
}

static bool is_stuck_for(const weft_tcp_device *tcp, const weft_tcp_watch *watch, weft_time span)
{
    return watch->unanswered && tcp->now >= watch->moved_at + span + 4 * watch->rtt;
}

/* A queue that overflows drops long packets first too. So a size counts as too long only if it
 * fails both before and after a smaller one passes. */
static void on_search(weft_tcp_device *tcp, weft_tcp_connection *connection,
                      weft_tcp_verdict verdict)
{
    weft_tcp_watch *watch = &connection->watch;
    bool own_size = watch->trying == connection->mtu;
    unsigned passed = watch->passed;
    unsigned lower = rung_below(tcp, watch->scout.mss);

    watch->passed = 0;
    if (verdict == WEFT_SCOUT_PASSED && !own_size) {
        watch->passed = watch->trying;
        send_scout(tcp, connection, watch->errand, connection->mtu);
    } else if (verdict == WEFT_SCOUT_TOO_LONG && passed) {
        narrow(tcp, connection, passed);
    } else if (verdict == WEFT_SCOUT_TOO_LONG && lower) {
        send_scout(tcp, connection, watch->errand, lower);
    } else if (verdict == WEFT_SCOUT_PASSED && is_stuck_for(tcp, watch, REPLACE_AFTER)) {
        replace(tcp, connection);
    } else if (verdict == WEFT_SCOUT_PASSED) {
        watch->scout_at = watch->moved_at + REPLACE_AFTER;
    } else if (!connection->outgoing && is_stuck_for(tcp, watch, REPLACE_AFTER) &&
               weft_tcp_health_of(connection->fd).silence < SCOUT_AFTER) {
        /* We hear the peer but cannot call it. A reset has it call us. */
        weft_tcp_abort(tcp, connection, ETIMEDOUT);
    }
}

static void on_widening(weft_tcp_device *tcp, const weft_tcp_connection *connection,
                        weft_tcp_verdict verdict)
{
    weft_tcp_way *way = weft_tcp_way_to(tcp, &connection->peer, false);

    if (way && verdict == WEFT_SCOUT_PASSED)
        way->mtu = 0;
}

static void on_call_back(weft_tcp_device *tcp, weft_tcp_connection *connection,
                         weft_tcp_verdict verdict)
{
    weft_tcp_watch *watch = &connection->watch;

    watch->calls_back = verdict == WEFT_SCOUT_PASSED ? CALL_BACK_TRIES : watch->calls_back + 1;
    if (verdict != WEFT_SCOUT_PASSED && watch->calls_back == CALL_BACK_TRIES) {
        weft_tcp_keep(connection);
        weft_tcp_greet(tcp, connection);
    }
}

static void follow_scout(weft_tcp_device *tcp, weft_tcp_connection *connection)
{
    weft_tcp_watch *watch = &connection->watch;
    weft_tcp_verdict verdict =
        weft_tcp_scout_look(&watch->scout, &connection->peer, watch->rtt, tcp->now);

    if (verdict == WEFT_SCOUT_PENDING)
        return;
    if (watch->errand == WEFT_TCP_WIDEN)
        on_widening(tcp, connection, verdict);
    else if (watch->errand == WEFT_TCP_CALL_BACK)
        on_call_back(tcp, connection, verdict);
    else
        on_search(tcp, connection, verdict);
}

/* A connection that has had nothing to deliver since the last look costs no system call. */
static void look(weft_tcp_device *tcp, weft_tcp_connection *connection)
{
    weft_tcp_watch *watch = &connection->watch;

    if ((!watch->holding && connection->used_at < watch->looked_at) ||
        (!watch->scout.out && tcp->now < watch->looked_at + LOOK_EVERY))
        return;

    weft_tcp_health health = weft_tcp_health_of(connection->fd);
    if (!watch->holding || !health.holding || health.acknowledged != watch->acknowledged) {
        watch->moved_at = tcp->now;
        if (watch->errand == WEFT_TCP_RESCUE)
            weft_tcp_scout_stop(&watch->scout);
    }
    watch->looked_at = tcp->now;
    watch->acknowledged = health.acknowledged;
    watch->rtt = health.rtt;
    watch->holding = health.holding;
    watch->unanswered = health.unanswered;
}

static void rescue(weft_tcp_device *tcp, weft_tcp_connection *connection)
{
    connection->watch.passed = 0;
    /* With no descriptor for a scout, the connection has to make room for its successor. */
    if (!send_scout(tcp, connection, WEFT_TCP_RESCUE, connection->mtu) &&
        (errno == EMFILE || errno == ENFILE) &&
        is_stuck_for(tcp, &connection->watch, REPLACE_AFTER))
        replace(tcp, connection);
}

/* The caller of a connection looks after the way that it takes. */
static void tend_way(weft_tcp_device *tcp, weft_tcp_connection *connection)
{
    weft_tcp_way *way = weft_tcp_way_to(tcp, &connection->peer, false);

    if (!way)
        return;
    if (connection->mtu && !way->mtu) {
        weft_tcp_retire(tcp, connection);
        call_anew(tcp, connection);
    } else if (way->doubted) {
        way->doubted = false;
        connection->watch.passed = 0;
        send_scout(tcp, connection, WEFT_TCP_CHECK, connection->mtu);
    } else if (connection->mtu && connection->used_at >= way->widen_at) {
        way->patience = weft_min(2 * way->patience, WIDEN_LAST);
        way->widen_at = tcp->now + way->patience;
        send_scout(tcp, connection, WEFT_TCP_WIDEN, 0);
    }
}

/* Shortly before a connection is closed for being idle, the end that accepted it finds out whether
 * it could make the next one. */
static bool should_call_back(const weft_tcp_device *tcp, const weft_tcp_connection *connection)
{
    weft_time limit = tcp->config.idle_timeout;

    return limit && connection->watch.calls_back < CALL_BACK_TRIES &&
           tcp->now >= connection->used_at + limit - weft_min(limit / 4 * 3, WEFT_S);
}

static void call_back(weft_tcp_device *tcp, weft_tcp_connection *connection)
{
    if (!send_scout(tcp, connection, WEFT_TCP_CALL_BACK, 0) && errno != EMFILE && errno != ENFILE)
        on_call_back(tcp, connection, WEFT_SCOUT_NO_ANSWER);
}

static void watch_open(weft_tcp_device *tcp, weft_tcp_connection *connection)
{
    weft_tcp_watch *watch = &connection->watch;

    look(tcp, connection);
    if (watch->scout.out)
        follow_scout(tcp, connection);
    else if (tcp->now < watch->scout_at)
        return;
    else if (is_stuck_for(tcp, watch, SCOUT_AFTER))
        rescue(tcp, connection);
    else if (connection->greeted && connection->outgoing)
        tend_way(tcp, connection);
    else if (connection->greeted && should_call_back(tcp, connection))
        call_back(tcp, connection);
}

/* Nothing has been written yet, so a new socket loses nothing. */
static void watch_call(weft_tcp_device *tcp, weft_tcp_connection *connection)
{
    weft_tcp_watch *watch = &connection->watch;

    if (tcp->now < (watch->scout_at ? watch->scout_at : connection->opened_at + FIRST_REDIAL))
        return;
    watch->scout_at = tcp->now + LATER_REDIAL;
    if (weft_tcp_health_of(connection->fd).connecting)
        weft_tcp_redial(tcp, connection);
}

/* Acting on one connection may end or reorder others, so each round marks those that it has seen.
 */
void weft_tcp_watch_all(weft_tcp_device *tcp)
{
    for (weft_link *at = tcp->connections.next; at != &tcp->connections;) {
        weft_tcp_connection *connection = weft_tcp_connection_of(at);
        bool due = connection->watch.watched_at != tcp->now;
        connection->watch.watched_at = tcp->now;
        if (connection->state != WEFT_TCP_OPEN)
            weft_tcp_scout_stop(&connection->watch.scout);
        else if (due && !connection->established)
            watch_call(tcp, connection);
        else if (due && (connection->outgoing || connection->greeted))
            watch_open(tcp, connection);
        at = connection->state == WEFT_TCP_DEAD ? tcp->connections.next : at->next;
    }
}
