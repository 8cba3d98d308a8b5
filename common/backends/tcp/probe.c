#include "common/backends/tcp/probe.h"

#include <errno.h>
#include <stdlib.h>

#include "common/backends/tcp/frames.h"
#include "common/backends/tcp/socket.h"

void weft_tcp_probe_start(weft_tcp_probe *probe, const weft_rail *rail, const weft_address *peer,
                          unsigned mtu)
{
    *probe = (weft_tcp_probe){.fd = weft_tcp_dial(rail, peer, mtu)};
    if (probe->fd < 0)
        *probe = (weft_tcp_probe){.state = WEFT_TCP_PROBE_FAILED, .fd = -1, .error = errno};
}

void weft_tcp_probe_end(weft_tcp_probe *probe)
{
    if (probe->fd >= 0)
        weft_tcp_hang_up(probe->fd, true);
    probe->fd = -1;
    if (probe->state == WEFT_TCP_PROBE_HELD)
        probe->state = WEFT_TCP_PROBE_SILENT;
}

static bool send_packet(int fd, const weft_address *peer, size_t padded_length)
{
    weft_packet packet = {.head = peer->bytes, .head_length = sizeof *peer};
    size_t length = weft_max(padded_length, WEFT_TCP_PREFIX + sizeof *peer);
    uint8_t *bytes = calloc(1, length);

    if (!bytes)
        return false;
    weft_packet_copy(weft_tcp_put_prefix(bytes, &packet), &packet);
    bool sent = send(fd, bytes, length, MSG_NOSIGNAL) > 0;
    free(bytes);
    return sent;
}

void weft_tcp_probe_poll(weft_tcp_probe *probe, const weft_address *peer)
{
    if (probe->fd < 0)
        return;

    weft_tcp_health health = weft_tcp_health_of(probe->fd);
    if (health.connecting)
        return;
    /* The SYN counts as a byte. */
    probe->acked |= health.acknowledged > 1 || health.sacked;
    if (!health.open) {
        getsockopt(probe->fd, SOL_SOCKET, SO_ERROR, &probe->error, &(socklen_t){sizeof(int)});
        bool reset = probe->error == 0 || probe->error == ECONNRESET || probe->error == EPIPE;
        probe->state = reset ? WEFT_TCP_PROBE_RUNNING : WEFT_TCP_PROBE_FAILED;
        weft_tcp_probe_end(probe);
    } else if (!probe->mss) {
        /* Without this, a host that has gone would seem to hold the connection for ever. */
        weft_tcp_keep_alive(probe->fd);
        probe->rtt = health.rtt;
        if (send_packet(probe->fd, peer, (size_t)probe->segments * health.mss))
            probe->mss = health.mss;
    } else if (!health.holding) {
        probe->state = WEFT_TCP_PROBE_HELD;
    }
}
