/* watch.c: what the kernel shows of each connection and each probe, reported as events. */
#include <errno.h>
#include <stdlib.h>

#include "common/backends/tcp/internal.h"
#include "common/backends/tcp/probe.h"

#define SAMPLE_EVERY (10 * WEFT_MS)  /* each sample is a system call */
#define HEARD_WITHIN (250 * WEFT_MS) /* longer than a peer's first retransmission takes */

/* Linux repeats a SYN after 1 s, and then ever more rarely. A new socket sends one at once. */
#define FIRST_REDIAL (200 * WEFT_MS)
#define LATER_REDIAL (500 * WEFT_MS)

/* A probe waits this long, and four round trips, for each of its two answers. The second is above
 * Linux's delayed acknowledgement, of 40 ms. */
#define HANDSHAKE_WAIT (150 * WEFT_MS)
#define SEGMENT_WAIT   (45 * WEFT_MS)

/* Several, so that ordinary loss seldom takes them all. */
#define PROBE_SEGMENTS  3
#define CALL_BACK_TRIES 3

typedef struct {
    weft_link link;
    weft_address peer;
    weft_time deadline;
    weft_tcp_probe probe;
} timed_probe;

/* One with no `segments` only finds out whether we can call back, and is not reported. */
static bool start_probe(weft_tcp_device *tcp, const weft_address *peer, unsigned mtu,
                        unsigned segments)
{
    const weft_tcp_connection *connection = weft_tcp_find(tcp, peer);
    timed_probe *timed = malloc(sizeof *timed);

    if (!timed)
        return false;
    weft_tcp_probe_start(&timed->probe, &tcp->device.rail, peer, mtu);
    if (timed->probe.error == EMFILE || timed->probe.error == ENFILE) {
        free(timed);
        return false;
    }
    timed->probe.segments = segments;
    timed->peer = *peer;
    timed->deadline = tcp->now + HANDSHAKE_WAIT + (connection ? 4 * connection->health.rtt : 0);
    weft_list_append(&tcp->probes, &timed->link);
    return true;
}

bool weft_tcp_probe_mtu(weft_device *device, const weft_address *peer, unsigned mtu)
{
    return start_probe(weft_tcp_enter(device), peer, mtu, PROBE_SEGMENTS);
}

static void end_probe(timed_probe *timed)
{
    weft_tcp_probe_end(&timed->probe);
    weft_list_remove(&timed->link);
    free(timed);
}

void weft_tcp_end_probes(weft_tcp_device *tcp)
{
    for (weft_link *link; (link = weft_list_pop(&tcp->probes));)
        end_probe(WEFT_CONTAINER(link, timed_probe, link));
}

/* Asks the kernel about the connection, and puts the answer in the event. */
static void sample(weft_tcp_device *tcp, weft_tcp_connection *connection, weft_event *event)
{
    weft_tcp_health health = weft_tcp_health_of(connection->fd);
    /* One sample may fall between a probe of a shut window and its answer. */
    bool stalled = health.unanswered && connection->health.unanswered;

    if (!connection->health.holding || !health.holding ||
        health.acknowledged != connection->health.acknowledged)
        connection->progress_at = tcp->now;
    connection->health = health;
    connection->sampled_at = tcp->now;

    weft_time due = connection->progress_at + 4 * health.rtt;
    event->stalled_for = stalled ? tcp->now - weft_min(due, tcp->now) : 0;
    event->caller_heard = !connection->outgoing && health.silence < HEARD_WITHIN;
}

/* If we cannot call the peer, a second greeting asks it to keep the connection open. */
static void on_call_back(weft_tcp_device *tcp, weft_tcp_connection *connection, bool passed)
{
    if (passed) {
        connection->call_at = WEFT_NEVER;
    } else if (++connection->failed_calls == CALL_BACK_TRIES) {
        weft_tcp_keep(connection);
        weft_tcp_greet(tcp, connection);
    }
}

static void poll_probe(weft_tcp_device *tcp, timed_probe *timed)
{
    weft_tcp_probe *probe = &timed->probe;
    bool was_sent = probe->mss;

    weft_tcp_probe_poll(probe, &timed->peer);
    if (probe->mss && !was_sent)
        timed->deadline = tcp->now + SEGMENT_WAIT + 4 * probe->rtt;
    if (!probe->acked && probe->fd >= 0 && tcp->now < timed->deadline)
        return;

    weft_address peer = timed->peer;
    weft_tcp_connection *connection = weft_tcp_find(tcp, &peer);
    bool reported = probe->segments > 0;
    weft_event event = {.kind = probe->acked                   ? WEFT_EVENT_PROBE_ACKED
                                : probe->mss && probe->fd >= 0 ? WEFT_EVENT_PROBE_LOST
                                                               : WEFT_EVENT_PROBE_FAILED,
                        .mtu = probe->mss + weft_tcp_overhead(&tcp->device.rail)};
    /* First, so that the next probe can have its descriptor. */
    end_probe(timed);
    if (reported && connection && connection->established)
        sample(tcp, connection, &event);
    if (reported)
        weft_device_report(&tcp->device, &peer, event);
    else if (connection && !connection->outgoing)
        on_call_back(tcp, connection, event.kind != WEFT_EVENT_PROBE_FAILED);
}

/* Shortly before a connection is closed for being idle, the end that accepted it finds out whether
 * it could make the next one. */
static bool should_call_back(const weft_tcp_device *tcp, const weft_tcp_connection *connection)
{
    weft_time limit = tcp->device.config.idle_timeout;

    return limit && !connection->outgoing && !connection->kept && tcp->now >= connection->call_at &&
           tcp->now >= connection->used_at + limit - weft_min(limit / 4 * 3, WEFT_S);
}

static void watch_established(weft_tcp_device *tcp, weft_tcp_connection *connection)
{
    weft_event event = {.kind = WEFT_EVENT_STALLED};

    /* A connection that has had nothing to deliver since the last sample needs no other. */
    if ((connection->health.holding || connection->used_at >= connection->sampled_at) &&
        tcp->now >= connection->sampled_at + SAMPLE_EVERY)
        sample(tcp, connection, &event);
    if (event.stalled_for) {
        weft_device_report(&tcp->device, &connection->peer, event);
    } else if (!connection->health.unanswered && should_call_back(tcp, connection)) {
        connection->call_at = tcp->now + HANDSHAKE_WAIT;
        start_probe(tcp, &connection->peer, 0, 0);
    }
}

/* Nothing has been written yet, so a new socket loses nothing. */
static void watch_connecting(weft_tcp_device *tcp, weft_tcp_connection *connection)
{
    if (tcp->now < weft_max(connection->call_at, connection->opened_at + FIRST_REDIAL))
        return;
    connection->call_at = tcp->now + LATER_REDIAL;
    if (weft_tcp_health_of(connection->fd).connecting)
        weft_tcp_redial(tcp, connection);
}

void weft_tcp_watch(weft_tcp_device *tcp)
{
    for (weft_link *at = tcp->probes.next, *next; at != &tcp->probes; at = next) {
        next = at->next;
        poll_probe(tcp, WEFT_CONTAINER(at, timed_probe, link));
    }
    /* A connection that ends leaves the list, so the walk begins again. Those that it has seen are
     * no longer due. */
    for (weft_link *at = tcp->connections.next; at != &tcp->connections;) {
        weft_tcp_connection *connection = weft_tcp_connection_of(at);
        bool open = connection->state == WEFT_TCP_OPEN;
        if (open && !connection->established)
            watch_connecting(tcp, connection);
        else if (open && (connection->outgoing || connection->greeted))
            watch_established(tcp, connection);
        at = connection->state == WEFT_TCP_DEAD ? tcp->connections.next : at->next;
    }
}
