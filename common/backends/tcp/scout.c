#include "common/backends/tcp/scout.h"

#include <stdlib.h>

#include "common/backends/tcp/frames.h"
#include "common/backends/tcp/socket.h"

#define SEGMENTS       3 /* so that ordinary loss seldom takes them all */
#define HANDSHAKE_WAIT (150 * WEFT_MS)
#define SEGMENT_WAIT   (45 * WEFT_MS) /* a new connection delays no acknowledgement */

bool weft_tcp_scout_start(weft_tcp_scout *scout, const weft_rail *rail, const weft_address *peer,
                          unsigned mtu, bool loaded, weft_time now)
{
    int fd = weft_tcp_dial(rail, peer, mtu);

    *scout = (weft_tcp_scout){.out = fd >= 0, .loaded = loaded, .fd = fd, .started = now};
    return scout->out;
}

void weft_tcp_scout_stop(weft_tcp_scout *scout)
{
    if (scout->out)
        weft_tcp_hang_up(scout->fd, true);
    scout->out = false;
}

/* One packet that holds the peer's address, and then zeros. */
static bool send_load(const weft_tcp_scout *scout, const weft_address *peer)
{
    weft_packet packet = {.head = peer->bytes, .head_length = sizeof *peer};
    size_t length = weft_max(SEGMENTS * (size_t)scout->mss, WEFT_TCP_PREFIX + sizeof *peer);
    uint8_t *bytes = calloc(1, length);

    if (!bytes)
        return false;
    weft_packet_copy(weft_tcp_put_prefix(bytes, &packet), &packet);
    bool sent = send(scout->fd, bytes, length, MSG_NOSIGNAL) > 0;
    free(bytes);
    return sent;
}

bool weft_tcp_is_scout(const weft_address *ours, const uint8_t *packet, size_t length)
{
    return length == sizeof *ours && memcmp(packet, ours, length) == 0;
}

static weft_tcp_verdict judge(weft_tcp_scout *scout, const weft_address *peer, weft_time rtt,
                              weft_time now)
{
    weft_tcp_health health = weft_tcp_health_of(scout->fd);
    weft_time waited = now - scout->started;

    if (health.connecting)
        return waited < HANDSHAKE_WAIT + 4 * rtt ? WEFT_SCOUT_PENDING : WEFT_SCOUT_NO_ANSWER;
    /* The peer resets a scout as soon as it has read its first packet. The SYN counts as a byte. */
    if (scout->mss && (health.acknowledged > 1 || health.sacked))
        return WEFT_SCOUT_PASSED;
    if (!health.open)
        return WEFT_SCOUT_NO_ANSWER;
    if (!scout->loaded)
        return WEFT_SCOUT_PASSED;
    if (scout->mss)
        return waited < SEGMENT_WAIT + 4 * health.rtt ? WEFT_SCOUT_PENDING : WEFT_SCOUT_TOO_LONG;
    scout->mss = health.mss;
    scout->started = now;
    return send_load(scout, peer) ? WEFT_SCOUT_PENDING : WEFT_SCOUT_NO_ANSWER;
}

weft_tcp_verdict weft_tcp_scout_look(weft_tcp_scout *scout, const weft_address *peer, weft_time rtt,
                                     weft_time now)
{
    weft_tcp_verdict verdict = judge(scout, peer, rtt, now);

    if (verdict != WEFT_SCOUT_PENDING)
        weft_tcp_scout_stop(scout);
    return verdict;
}
