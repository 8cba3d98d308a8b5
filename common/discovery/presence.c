#include "common/discovery/presence.h"

#include <errno.h>
#include <stdlib.h>

#include "common/backends/backend.h"
#include "common/backends/udp/inspect.h"

#define POLL_EVERY (50 * WEFT_MS) /* a poll costs system calls, and timeouts are whole seconds */

/* Until the first probe. Most silences end sooner, and the shortest timeout is 1 s. */
#define FIRST_AFTER (200 * WEFT_MS)

/* A round of probes outlasts the kernel's three tries at ARP, so that their failure is seen. */
#define ROUND_LASTS (3500 * WEFT_MS)
#define ROUND_EVERY WEFT_S

/* A firewall that rejects a connection may say "no route to host" too, but says it at once. */
#define ARP_TAKES WEFT_S

#define TARGETS_MAX 8 /* for one peer: a path on each rail, at a descriptor each */

/* A path by which the peer's kernel can be probed: one of tcp's, or udp's within the host. */
typedef struct {
    weft_path_info path; /* as of the round's start */
    weft_tcp_probe probe;
    weft_tcp_probe outcome; /* of the latest probe that has ended */
    bool local;
    bool slow; /* a probe has taken as long as ARP does to fail */
} target;

/* The probing of one silent peer, in rounds. */
typedef struct {
    weft_link link;
    weft_peer *peer;
    const char *host;
    weft_time due; /* the end of the round, or else the start of the next */
    unsigned count;
    target targets[TARGETS_MAX];
} peer_check;

static peer_check *check_of(const weft_link *link)
{
    return WEFT_CONTAINER(link, peer_check, link);
}

void weft_presence_init(weft_presence *presence, weft_engine *engine, const weft_devices *devices)
{
    *presence = (weft_presence){.engine = engine, .devices = devices};
    weft_list_init(&presence->waiting);
    weft_list_init(&presence->probing);
}

static peer_check *find_check(const weft_presence *presence, const weft_peer *peer)
{
    const weft_link *lists[] = {&presence->probing, &presence->waiting};

    for (size_t i = 0; i < WEFT_COUNT_OF(lists); i++)
        WEFT_LIST_EACH (at, lists[i])
            if (check_of(at)->peer == peer)
                return check_of(at);
    return NULL;
}

void weft_presence_on_unanswered(weft_presence *presence, weft_peer *peer, weft_time now)
{
    peer_check *check = find_check(presence, peer) ? NULL : malloc(sizeof *check);

    if (!check)
        return;
    *check =
        (peer_check){.peer = peer, .host = weft_peer_describe(peer).host, .due = now + FIRST_AFTER};
    weft_list_append(&presence->waiting, &check->link);
}

static bool can_probe(const weft_presence *presence, const weft_path_info *path)
{
    const weft_device *device = presence->devices->items[path->device_id];
    return device->backend == &weft_backend_tcp || device->rail.loopback;
}

static target *target_of(peer_check *check, unsigned path_id)
{
    for (unsigned i = 0; check && i < check->count; i++)
        if (check->targets[i].path.id == path_id)
            return &check->targets[i];
    return NULL;
}

static void find_targets(const weft_presence *presence, peer_check *check, bool validated)
{
    WEFT_EACH_PATH_INFO (path, check->peer) {
        if ((path.state != WEFT_PATH_PROBING) != validated || !can_probe(presence, &path))
            continue;
        target *known = target_of(check, path.id);
        if (known)
            known->path = path;
        else if (check->count < TARGETS_MAX)
            check->targets[check->count++].path = path;
    }
}

/* A host has one round at a time, so that probes add little to its load and to our descriptors. */
static void begin_round(weft_presence *presence, peer_check *check, weft_time now)
{
    WEFT_LIST_EACH (at, &presence->probing)
        if (check_of(at)->host == check->host)
            return;
    find_targets(presence, check, true);
    find_targets(presence, check, false);
    for (target *at = check->targets; at < check->targets + check->count; at++) {
        const weft_rail *rail = &presence->devices->items[at->path.device_id]->rail;
        at->local = rail->loopback;
        at->probe = (weft_tcp_probe){.fd = -1};
        if (!at->local)
            weft_tcp_probe_start(&at->probe, rail, at->path.address, 0);
    }
    check->due = now + ROUND_LASTS;
    weft_list_remove(&check->link);
    weft_list_append(&presence->probing, &check->link);
}

static void end_probe(target *at)
{
    weft_tcp_probe_end(&at->probe);
    at->outcome = at->probe;
}

static void end_round(peer_check *check)
{
    for (unsigned i = 0; i < check->count; i++)
        end_probe(&check->targets[i]);
    weft_list_remove(&check->link);
}

/* Within the host the engine's own packets serve as the probe: see if the peer has read them. */
static weft_tcp_probe probe_locally(const weft_address *address)
{
    static const weft_tcp_probe outcomes[] = {
        [WEFT_UDP_UNKNOWN] = {WEFT_TCP_PROBE_SILENT, .fd = -1},
        [WEFT_UDP_CLOSED] = {WEFT_TCP_PROBE_FAILED, .fd = -1, .error = ECONNREFUSED},
        [WEFT_UDP_EMPTY] = {WEFT_TCP_PROBE_RUNNING, .fd = -1},
        [WEFT_UDP_UNREAD] = {WEFT_TCP_PROBE_HELD, .fd = -1},
    };
    return outcomes[weft_udp_inspect(address)];
}

/* Returns whether the round goes on. It does for as long as the peer's kernel holds a probe. */
static bool poll_round(weft_presence *presence, peer_check *check, weft_time now)
{
    bool held = false;
    bool pending = false;
    bool running = false;

    for (target *at = check->targets; at < check->targets + check->count; at++) {
        if (at->local)
            at->probe = probe_locally(at->path.address);
        else
            weft_tcp_probe_poll(&at->probe, at->path.address);
        at->slow |= at->probe.fd >= 0 && now + ROUND_LASTS >= check->due + ARP_TAKES;
        if (at->probe.state != WEFT_TCP_PROBE_HELD && (at->probe.fd < 0 || now >= check->due))
            end_probe(at);
        held |= at->probe.state == WEFT_TCP_PROBE_HELD;
        running |= at->probe.state == WEFT_TCP_PROBE_RUNNING && at->path.state != WEFT_PATH_PROBING;
        pending |= at->probe.fd >= 0;
    }
    if (held)
        weft_engine_excuse(presence->engine, check->peer, now - presence->polled_at, now);
    return (pending || held) && !running;
}

static bool seems_cut_off(const weft_presence *presence, const peer_check *check)
{
    bool slow = false;

    for (const target *at = check->targets; at < check->targets + check->count; at++) {
        if (at->outcome.error == EHOSTUNREACH && !at->slow)
            return false;
        slow |= at->slow;
    }
    return slow && weft_presence_of(presence, check->peer) == WEFT_PRESENCE_UNREACHABLE;
}

static void drop(peer_check *check)
{
    end_round(check);
    free(check);
}

void weft_presence_maintain(weft_presence *presence, weft_time now)
{
    if (now < presence->polled_at + POLL_EVERY)
        return;
    for (weft_link *at = presence->probing.next, *next; at != &presence->probing; at = next) {
        peer_check *check = check_of(at);
        next = at->next;
        if (weft_peer_describe(check->peer).silent && poll_round(presence, check, now))
            continue;
        end_round(check);
        check->due = now + ROUND_EVERY;
        weft_list_append(&presence->waiting, at);
        if (seems_cut_off(presence, check))
            weft_engine_presume_outage(check->peer);
    }
    for (weft_link *at = presence->waiting.next, *next; at != &presence->waiting; at = next) {
        next = at->next;
        if (!weft_peer_describe(check_of(at)->peer).silent)
            drop(check_of(at));
        else if (now >= check_of(at)->due)
            begin_round(presence, check_of(at), now);
    }
    presence->polled_at = now;
}

static weft_presence_finding finding_at(const target *at)
{
    int error = at->outcome.error;

    /* An unlikely address may be that of another process, as on the bridges of containers. */
    if (at->path.probe_time == WEFT_PROBE_LAST && at->path.state == WEFT_PATH_PROBING)
        return WEFT_PRESENCE_UNASKED;
    if (at->outcome.state == WEFT_TCP_PROBE_RUNNING)
        return WEFT_PRESENCE_RUNNING;
    if (error == ECONNREFUSED)
        return at->local ? WEFT_PRESENCE_ENDED : WEFT_PRESENCE_REFUSED;
    return error == EHOSTUNREACH || error == ENETUNREACH ? WEFT_PRESENCE_UNREACHABLE
                                                         : WEFT_PRESENCE_SILENT;
}

weft_presence_finding weft_presence_of(const weft_presence *presence, const weft_peer *peer)
{
    peer_check *check = find_check(presence, peer);
    weft_presence_finding best = WEFT_PRESENCE_UNASKED;
    bool silence = false;

    WEFT_EACH_PATH_INFO (path, peer) {
        const target *at = target_of(check, path.id);
        weft_presence_finding finding = at                           ? finding_at(at)
                                        : can_probe(presence, &path) ? WEFT_PRESENCE_SILENT
                                                                     : WEFT_PRESENCE_UNASKED;
        silence |= finding == WEFT_PRESENCE_SILENT;
        best = finding > best ? finding : best;
    }
    /* An interface that leads nowhere says nothing about one that is silent. */
    return best == WEFT_PRESENCE_UNREACHABLE && silence ? WEFT_PRESENCE_SILENT : best;
}

int weft_presence_error(const weft_presence *presence, const weft_peer *peer, unsigned path_id)
{
    const target *at = target_of(find_check(presence, peer), path_id);
    return at && at->outcome.state == WEFT_TCP_PROBE_FAILED ? at->outcome.error : 0;
}

void weft_presence_destroy(weft_presence *presence)
{
    weft_link *link;

    while ((link = weft_list_pop(&presence->probing)) || (link = weft_list_pop(&presence->waiting)))
        drop(check_of(link));
}
