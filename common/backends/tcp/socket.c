#include "common/backends/tcp/socket.h"

#include <errno.h>
#include <linux/tcp.h>
#include <unistd.h>

/* The header that names these states clashes with the one that has all of tcp_info. */
enum {
    STATE_ESTABLISHED = 1,
    STATE_SYN_SENT = 2,
};

/* A host that has gone is noticed after 6 s, and four lost keep-alives do no harm. */
#define KEEP_ALIVE_EVERY 1 /* seconds */
#define KEEP_ALIVE_TRIES 5

int weft_tcp_dial(const weft_rail *rail, const weft_address *peer, unsigned mtu)
{
    weft_inet_name remote;
    socklen_t length = weft_inet_name_of(peer, rail, &remote);
    int fd = weft_inet_socket(SOCK_STREAM, rail);

    if (fd < 0)
        return -1;
    /* Leaving the port to connect lets one port serve many peers. */
    weft_inet_set_option(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
    if (mtu)
        weft_inet_set_option(fd, IPPROTO_TCP, TCP_MAXSEG, mtu - weft_tcp_overhead(rail));
    if (weft_inet_bind(fd, rail, 0) &&
        (connect(fd, &remote.any, length) == 0 || errno == EINPROGRESS))
        return fd;

    int error = errno;
    close(fd);
    errno = error;
    return -1;
}

void weft_tcp_hang_up(int fd, bool reset)
{
    if (reset)
        setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                   sizeof(struct linger));
    close(fd);
}

void weft_tcp_keep_alive(int fd)
{
    weft_inet_set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEP_ALIVE_EVERY);
    weft_inet_set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, KEEP_ALIVE_EVERY);
    weft_inet_set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, KEEP_ALIVE_TRIES);
    weft_inet_set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
}

weft_tcp_health weft_tcp_health_of(int fd)
{
    /* Before Linux 5.4 the window is not told, and stays as it is here. */
    struct tcp_info info = {.tcpi_snd_wnd = 1};

    getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    /* With the link down, or the window shut, the kernel probes in place of sending. A peer that is
     * there answers at least every other probe. */
    bool unanswered = (info.tcpi_unacked > 0 && info.tcpi_snd_wnd > 0) || info.tcpi_probes > 1;
    return (weft_tcp_health){
        .connecting = info.tcpi_state == STATE_SYN_SENT,
        .open = info.tcpi_state == STATE_ESTABLISHED,
        .holding = info.tcpi_unacked > 0 || info.tcpi_notsent_bytes > 0,
        .unanswered = unanswered,
        .sacked = info.tcpi_sacked > 0,
        .acknowledged = info.tcpi_bytes_acked,
        .mss = info.tcpi_snd_mss,
        .rtt = info.tcpi_rtt * WEFT_US,
        .silence = weft_min(info.tcpi_last_ack_recv, info.tcpi_last_data_recv) * WEFT_MS};
}
