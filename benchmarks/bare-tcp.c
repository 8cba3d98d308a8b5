/* bare-tcp.c: the three ways of giving TCP a large buffer, in turn, on a bare socket.
 *
 * Run it as `scripts/cluster run -- benchmarks/bare-tcp`. It enters the cluster's two hosts. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "common/base/clock.h"

#define ROUNDS          9
#define BUFFERS_A_ROUND 256
#define TIME_LIMIT      60 /* seconds */

enum {
    COPY,
    VMSPLICE,
    ZEROCOPY,
    WAYS
};

static _Alignas(4096) char buffer[WEFT_MIB];

static void require(bool done, const char *what)
{
    if (!done) {
        perror(what);
        exit(EXIT_FAILURE);
    }
}

static int socket_on(const char *host)
{
    int fd = open(host, O_RDONLY);

    require(fd >= 0 && setns(fd, CLONE_NEWNET) == 0, "bare-tcp: not inside scripts/cluster run");
    close(fd);
    return socket(AF_INET, SOCK_STREAM, 0);
}

static void start_on_core(int core)
{
    cpu_set_t cores = {0};

    CPU_SET(core, &cores);
    sched_setaffinity(0, sizeof cores, &cores);
    alarm(TIME_LIMIT);
    memset(buffer, 'w', sizeof buffer);
}

/* Spins, as a rank does. */
static void receive_rounds(int fd)
{
    for (int round = 0; round < ROUNDS * WAYS; round++) {
        for (size_t done = 0; done < BUFFERS_A_ROUND * sizeof buffer;) {
            size_t at = done % sizeof buffer;
            ssize_t got = recv(fd, buffer + at, sizeof buffer - at, MSG_DONTWAIT);
            require(got != 0, "bare-tcp: the sender has gone");
            done += got > 0 ? (size_t)got : 0;
        }
        require(write(fd, "", 1) == 1, "bare-tcp: write");
    }
}

static ssize_t send_some(int fd, int way, const int *ends, struct iovec bytes)
{
    char notices[256];

    if (way == COPY)
        return send(fd, bytes.iov_base, bytes.iov_len, 0);
    if (way == VMSPLICE) {
        ssize_t pinned = vmsplice(ends[1], &bytes, 1, 0);
        return pinned > 0 && splice(ends[0], NULL, fd, NULL, (size_t)pinned, 0) == pinned ? pinned
                                                                                          : -1;
    }
    (void)recvmsg(fd, &(struct msghdr){.msg_control = notices, .msg_controllen = sizeof notices},
                  MSG_ERRQUEUE);
    return send(fd, bytes.iov_base, bytes.iov_len, MSG_ZEROCOPY);
}

/* Returns MB/s. */
static double send_round(int fd, int way, const int *ends)
{
    weft_time start = weft_clock_now();
    size_t done = 0;
    char reply;

    while (done < BUFFERS_A_ROUND * sizeof buffer) {
        size_t at = done % sizeof buffer;
        ssize_t sent = send_some(fd, way, ends, (struct iovec){buffer + at, sizeof buffer - at});
        require(sent > 0, "bare-tcp: send");
        done += (size_t)sent;
    }
    require(read(fd, &reply, 1) == 1, "bare-tcp: read");
    return (double)done * 1e3 / (double)(weft_clock_now() - start);
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void send_rounds(int fd)
{
    static const char *const names[WAYS] = {"copy", "vmsplice", "MSG_ZEROCOPY"};
    double speeds[WAYS][ROUNDS];
    double ratios[WAYS][ROUNDS];
    int ends[2];

    require(pipe(ends) == 0 && fcntl(ends[1], F_SETPIPE_SZ, (int)sizeof buffer) > 0,
            "bare-tcp: pipe");
    require(setsockopt(fd, SOL_SOCKET, SO_ZEROCOPY, &(int){1}, sizeof(int)) == 0,
            "bare-tcp: SO_ZEROCOPY");
    for (int round = 0; round < ROUNDS; round++) {
        for (int way = 0; way < WAYS; way++) {
            speeds[way][round] = send_round(fd, way, ends);
            ratios[way][round] = speeds[way][round] / speeds[COPY][round];
        }
    }
    for (int way = 0; way < WAYS; way++) {
        qsort(speeds[way], ROUNDS, sizeof(double), ascending);
        qsort(ratios[way], ROUNDS, sizeof(double), ascending);
        printf("%-13s %6.0f MB/s (%.2fx)\n", names[way], speeds[way][ROUNDS / 2],
               ratios[way][ROUNDS / 2]);
    }
}

int main(void)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(5000), .sin_addr.s_addr = inet_addr("10.1.0.2")};
    int listener = socket_on("/run/netns/h1");
    int sender = socket_on("/run/netns/h0");

    require(bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
                listen(listener, 1) == 0 &&
                connect(sender, (struct sockaddr *)&address, sizeof address) == 0,
            "bare-tcp: cannot connect the hosts");
    int receiver = accept(listener, NULL, NULL);
    pid_t child = fork();
    require(receiver >= 0 && child >= 0, "bare-tcp: cannot start the receiver");
    start_on_core(child == 0);
    if (child == 0)
        receive_rounds(receiver);
    else
        send_rounds(sender);
    return EXIT_SUCCESS;
}
