/* weft-rawsock: opens the eth backend's packet sockets for a process that may not.
 *
 * It runs with CAP_NET_RAW for a caller who has none, so it takes no input: no interface, no
 * station and no filter. Whatever fails, no socket leaves without a locked filter. */
#include <errno.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/backends/eth/filter.h"
#include "common/backends/eth/grant.h"

static const char usage[] =
    "Usage: weft-rawsock [--help | --version]\n"
    "\n"
    "Gives a rank without CAP_NET_RAW the packet sockets of Weft's eth backend. They receive only\n"
    "that rank's frames, but can send any frame. Weft runs this itself, once an administrator has\n"
    "enabled it for a group: see weft-rawsock(1). weft-info says whether that has been done.\n";

static bool lock_filter(int fd)
{
    return setsockopt(fd, SOL_SOCKET, SO_LOCK_FILTER, &(int){1}, sizeof(int)) == 0;
}

/* They are not bound, so no frame can be queued on them from before their filters. */
static bool open_sockets(int *fds, uint8_t *station)
{
    for (int i = 0; i < WEFT_ETH_SOCKETS; i++)
        if ((fds[i] = weft_eth_socket()) < 0)
            return false;
    return weft_eth_filter_new_station(fds[WEFT_ETH_RECEIVER], station) &&
           weft_eth_filter_nothing(fds[WEFT_ETH_BATCHER]) && lock_filter(fds[WEFT_ETH_RECEIVER]) &&
           lock_filter(fds[WEFT_ETH_BATCHER]);
}

/* Before anything is written, since the caller chose what the standard descriptors lead to. */
static bool drop_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};

    return syscall(SYS_capset, &header, none) == 0;
}

static bool output_is_unix_socket(void)
{
    int domain = AF_UNSPEC;

    getsockopt(STDOUT_FILENO, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){sizeof domain});
    return domain == AF_UNIX;
}

static bool answer(weft_eth_grant *grant, const int *fds)
{
    weft_eth_grant_control control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){grant, sizeof *grant},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    struct cmsghdr *rights = CMSG_FIRSTHDR(&message);

    *rights = (struct cmsghdr){.cmsg_len = CMSG_LEN(WEFT_ETH_SOCKETS * sizeof *fds),
                               .cmsg_level = SOL_SOCKET,
                               .cmsg_type = SCM_RIGHTS};
    if (grant->error)
        message.msg_controllen = 0;
    else
        memcpy(CMSG_DATA(rights), fds, WEFT_ETH_SOCKETS * sizeof *fds);
    return sendmsg(STDOUT_FILENO, &message, MSG_DONTWAIT | MSG_NOSIGNAL) == sizeof *grant;
}

static int explain(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--help") == 0)
        return fputs(usage, stdout) < 0;
    if (argc == 2 && strcmp(argv[1], "--version") == 0)
        return puts("weft-rawsock (Weft) " PACKAGE_VERSION) < 0;
    fputs(usage, stderr);
    return 2;
}

int main(int argc, char **argv)
{
    weft_eth_grant grant = {.version = WEFT_ETH_GRANT_VERSION};
    int fds[WEFT_ETH_SOCKETS] = {0};
    bool asked = argc == 1 && output_is_unix_socket();
    bool set_uid = geteuid() != getuid();

    if (prctl(PR_SET_DUMPABLE, 0) != 0)
        return 1;
    if (asked && !set_uid && !open_sockets(fds, grant.station))
        grant.error = errno ? errno : EIO;
    if (setuid(getuid()) != 0 || !drop_capabilities())
        return 1;
    if (set_uid) {
        fputs("weft-rawsock: will not run set-user-ID, which grants far more than it needs. Give "
              "it CAP_NET_RAW instead: see weft-rawsock(1).\n",
              stderr);
        return 1;
    }
    if (!asked)
        return explain(argc, argv);
    return !answer(&grant, fds) || grant.error;
}
