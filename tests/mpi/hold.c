/* hold.c: what a rank holds once it has talked to every peer. The figures are the whole process's,
 * Open MPI's own included, so compare them between jobs. */

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cases.h"
#include "job.h"
#include "message.h"

typedef struct {
    int all, local, tcp, udp, packet, netlink, other;
} socket_counts;

static int *counter_for(socket_counts *counts, int family, int type)
{
    if (family == AF_UNIX)
        return &counts->local;
    if (family == AF_PACKET)
        return &counts->packet;
    if (family == AF_NETLINK)
        return &counts->netlink;
    if (family != AF_INET && family != AF_INET6)
        return &counts->other;
    return type == SOCK_STREAM ? &counts->tcp : type == SOCK_DGRAM ? &counts->udp : &counts->other;
}

/* -1 if the descriptor is not a socket. */
static int socket_option(int descriptor, int name)
{
    int value;
    socklen_t length = sizeof value;

    return getsockopt(descriptor, SOL_SOCKET, name, &value, &length) == 0 ? value : -1;
}

static socket_counts count_sockets(void)
{
    socket_counts counts = {0};
    DIR *folder = opendir("/proc/self/fd");

    if (!folder)
        job_fail("cannot open /proc/self/fd: %s", strerror(errno));
    for (const struct dirent *entry; (entry = readdir(folder));) {
        int descriptor = entry->d_name[0] == '.' ? -1 : atoi(entry->d_name);
        int family = socket_option(descriptor, SO_DOMAIN);

        if (family >= 0) {
            counts.all++;
            ++*counter_for(&counts, family, socket_option(descriptor, SO_TYPE));
        }
    }
    closedir(folder);
    return counts;
}

static long status_field(const char *name)
{
    FILE *file = fopen("/proc/self/status", "r");
    char line[256];
    long value = -1;

    if (!file)
        job_fail("cannot open /proc/self/status: %s", strerror(errno));
    while (value < 0 && fgets(line, sizeof line, file))
        if (strncmp(line, name, strlen(name)) == 0)
            value = atol(line + strlen(name));
    fclose(file);
    if (value < 0)
        job_fail("no %s in /proc/self/status", name);
    return value;
}

static void greet(int peer)
{
    batch both = {0};

    batch_receive(&both, from(peer, TAG_DATA, 0, 64));
    batch_send(&both, to(peer, TAG_DATA, 0, 64));
    batch_wait(&both);
}

void case_hold(void)
{
    job_meet_peers(greet);
    socket_counts sockets = count_sockets();

    printf("hold rank=%d pid=%ld threads=%ld sockets=%d unix=%d tcp=%d udp=%d packet=%d netlink=%d "
           "other=%d rss_kib=%ld hwm_kib=%ld\n",
           job.rank, (long)getpid(), status_field("Threads:"), sockets.all, sockets.local,
           sockets.tcp, sockets.udp, sockets.packet, sockets.netlink, sockets.other,
           status_field("VmRSS:"), status_field("VmHWM:"));
    fflush(stdout);
    /* No rank may close anything while another is still counting. */
    MPI_Barrier(MPI_COMM_WORLD);
}
