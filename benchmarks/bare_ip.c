/* bare_ip.c: a connected TCP or UDP socket, on the interface's IPv4 address. */

#include "benchmarks/bare.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/udp.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <unistd.h>

#define PIPE_BYTES       (1 << 20)
#define UDP_HEADERS      28
#define UDP_RUN_BYTES    (65535 - UDP_HEADERS)
#define UDP_RUN_PACKETS  64
#define UDP_FLIGHT_BYTES (512 << 10)

static struct {
    int fd;
    int pipe[2];
    int segment; /* udp: bytes in a packet */
    int flight;  /* udp: bytes that the peer's buffer has room for */
} way;

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static void set_option(int level, int name, int value)
{
    bench_bare_require(setsockopt(way.fd, level, name, &value, sizeof value) == 0, "setsockopt");
}

static struct ifreq ask_interface(const char *interface, unsigned long question)
{
    struct ifreq request = {0};
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", interface);
    bench_bare_require(ioctl(way.fd, question, &request) == 0, interface);
    return request;
}

/* Rank 1 accepts a stream; any other socket connects. */
static void connect_ranks(const bench_run *run, const char *interface, int type)
{
    bool listens = type == SOCK_STREAM && run->rank == 1;
    way.fd = socket(AF_INET, type, 0);
    bench_bare_require(way.fd >= 0, "socket");
    struct sockaddr address = ask_interface(interface, SIOCGIFADDR).ifr_addr;
    socklen_t length = sizeof address;

    bench_bare_require(bind(way.fd, &address, length) == 0 &&
                           getsockname(way.fd, &address, &length) == 0 &&
                           (!listens || listen(way.fd, 1) == 0),
                       "cannot bind a socket");
    bench_bare_swap(run, &address, sizeof address);
    if (listens)
        way.fd = accept(way.fd, NULL, NULL);
    bench_bare_require(listens ? way.fd >= 0 : connect(way.fd, &address, length) == 0,
                       "cannot connect the ranks");
}

static void send_all(const void *bytes, size_t length)
{
    bench_bare_require(send(way.fd, bytes, length, MSG_NOSIGNAL) == (ssize_t)length, "send");
}

static size_t receive_some(void *bytes, size_t room)
{
    for (bench_wait wait = {0};; bench_bare_keep_waiting(&wait)) {
        ssize_t length = recv(way.fd, bytes, room, MSG_DONTWAIT);
        if (length > 0)
            return (size_t)length;
        if (length == 0)
            bench_abort("the peer has gone");
        bench_bare_require(errno == EAGAIN, "recv");
    }
}

static void receive_message(bench_run *run)
{
    for (size_t done = 0; done < (size_t)run->size;)
        done += receive_some(run->incoming + done, (size_t)run->size - done);
}

static void send_message(bench_run *run)
{
    send_all(run->outgoing, (size_t)run->size);
}

static void tcp_open(const bench_run *run, const char *interface)
{
    connect_ranks(run, interface, SOCK_STREAM);
    set_option(IPPROTO_TCP, TCP_NODELAY, 1);
}

static void tcp_send_window(bench_run *run)
{
    char answer;
    for (int i = 0; i < BENCH_WINDOW; i++)
        run->bare->send(run);
    receive_some(&answer, 1);
}

static void tcp_receive_window(bench_run *run)
{
    for (int i = 0; i < BENCH_WINDOW; i++)
        receive_message(run);
    send_all("", 1);
}

static void pinned_open(const bench_run *run, const char *interface)
{
    tcp_open(run, interface);
    bench_bare_require(pipe(way.pipe) == 0 && fcntl(way.pipe[1], F_SETPIPE_SZ, PIPE_BYTES) > 0,
                       "cannot make a pipe of 1 MiB");
}

static void pinned_send(bench_run *run)
{
    for (size_t done = 0; done < (size_t)run->size;) {
        struct iovec rest = {run->outgoing + done, (size_t)run->size - done};
        ssize_t pinned = vmsplice(way.pipe[1], &rest, 1, 0);
        bench_bare_require(pinned > 0 &&
                               splice(way.pipe[0], NULL, way.fd, NULL, (size_t)pinned, 0) == pinned,
                           "splice");
        done += (size_t)pinned;
    }
}

static void udp_open(const bench_run *run, const char *interface)
{
    int granted = 0;
    connect_ranks(run, interface, SOCK_DGRAM);
    way.segment = ask_interface(interface, SIOCGIFMTU).ifr_mtu - UDP_HEADERS;
    set_option(IPPROTO_UDP, UDP_GRO, 1);
    set_option(SOL_SOCKET, SO_RCVBUF, 4 * UDP_FLIGHT_BYTES);
    getsockopt(way.fd, SOL_SOCKET, SO_RCVBUF, &granted, &(socklen_t){sizeof granted});
    /* The kernel charges a packet up to twice its length, and frees the charge late. */
    way.flight = (int)smaller((size_t)granted / 4, UDP_FLIGHT_BYTES);
    MPI_Allreduce(MPI_IN_PLACE, &way.flight, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
}

/* One call for as many packets as the kernel will cut it into. */
static void udp_send_run(char *bytes, size_t length)
{
    union {
        char space[CMSG_SPACE(sizeof(uint16_t))];
        struct cmsghdr header;
    } control = {.header = {.cmsg_len = CMSG_LEN(sizeof(uint16_t)),
                            .cmsg_level = IPPROTO_UDP,
                            .cmsg_type = UDP_SEGMENT}};
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, length},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};

    if (length <= (size_t)way.segment) {
        send_all(bytes, length);
        return;
    }
    memcpy(CMSG_DATA(&control.header), &(uint16_t){(uint16_t)way.segment}, sizeof(uint16_t));
    bench_bare_require(sendmsg(way.fd, &message, 0) == (ssize_t)length, "cannot send a run");
}

/* An adapter may join several reports into one datagram. The last is the newest. */
static uint64_t udp_receive_report(void)
{
    uint64_t reports[UDP_RUN_PACKETS] = {0};
    return reports[(receive_some(reports, sizeof reports) - 1) / sizeof *reports];
}

/* The receiver reports how much it has had, so that its buffer never overflows. */
static void udp_send_window(bench_run *run)
{
    size_t size = (size_t)run->size;
    size_t segment = (size_t)way.segment;
    size_t room = smaller(UDP_RUN_BYTES, (size_t)way.flight / 4 * 3);
    size_t most = segment * smaller(room / segment, UDP_RUN_PACKETS);
    uint64_t sent = 0;
    uint64_t received = 0;

    while (sent < size * BENCH_WINDOW) {
        size_t length = smaller(most, size - sent % size);
        while (sent + length > received + (size_t)way.flight)
            received = udp_receive_report();
        udp_send_run(run->outgoing + sent % size, length);
        sent += length;
    }
    while (received < sent)
        received = udp_receive_report();
}

/* A datagram may run past the end of a message, for which the buffer has slack. */
static void udp_receive_window(bench_run *run)
{
    uint64_t total = (uint64_t)run->size * BENCH_WINDOW;
    uint64_t reported = 0;

    for (uint64_t received = 0; received < total;) {
        received += receive_some(run->incoming + received % (size_t)run->size, BENCH_SLACK_BYTES);
        if (received >= total || received - reported >= (size_t)way.flight / 4) {
            send_all(&received, sizeof received);
            reported = received;
        }
    }
}

const bench_bare bench_bare_tcp = {"tcp",           tcp_open,        send_message,
                                   receive_message, tcp_send_window, tcp_receive_window};
const bench_bare bench_bare_tcp_pinned = {"tcp-pinned",    pinned_open,     pinned_send,
                                          receive_message, tcp_send_window, tcp_receive_window};
const bench_bare bench_bare_udp = {"udp",           udp_open,        send_message,
                                   receive_message, udp_send_window, udp_receive_window};
