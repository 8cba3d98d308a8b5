#include "common/backends/eth/rawsock.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <link.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/backends/errors.h"
#include "common/base/clock.h"

#ifndef WEFT_BINDIR
#define WEFT_BINDIR "/usr/local/bin"
#endif

#define PROGRAM     "weft-rawsock"
#define ANSWER_WAIT (5 * WEFT_S) /* it may be loaded from a slow network file system */
#define EXIT_WAIT   WEFT_S       /* it exits as soon as it has answered */

/* If the program has hung once, it is not tried again for the other rails. */
static bool has_hung;

static bool is_auto(const char *setting)
{
    return !*setting || strcasecmp(setting, "auto") == 0;
}

bool weft_rawsock_is_valid(const char *setting)
{
    return is_auto(setting) || strcasecmp(setting, "none") == 0 || *setting == '/';
}

/* --- Finding it --- */

static int visit_object(struct dl_phdr_info *object, size_t size, void *name)
{
    uintptr_t here = (uintptr_t)&has_hung - object->dlpi_addr;

    (void)size;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_type == PT_LOAD &&
            here - object->dlpi_phdr[i].p_vaddr < object->dlpi_phdr[i].p_memsz) {
            *(const char **)name = *object->dlpi_name ? object->dlpi_name : "/proc/self/exe";
            return 1;
        }
    }
    return 0;
}

static void go_up(char *folder)
{
    char *slash = strrchr(folder, '/');

    if (slash)
        *slash = '\0';
}

/* Whether the folder is PREFIX/lib/openmpi, or the like. Two levels above any other folder may lie
 * a stranger's files. */
static bool is_under_prefix(const char *folder)
{
    const char *tail = strrchr(folder, '/');

    while (tail && tail > folder && *--tail != '/')
        continue;
    return tail && fnmatch("/lib*/openmpi", tail, FNM_PATHNAME) == 0;
}

typedef enum {
    ABSENT,
    NOT_ENABLED,
    FORBIDDEN,
    READY,
} readiness;

typedef struct {
    readiness state;
    char path[PATH_MAX];
} finding;

static readiness inspect(const char *path, bool named)
{
    struct stat file;

    if (stat(path, &file) != 0)
        return errno == EACCES && named ? FORBIDDEN : ABSENT;
    if (!named && getxattr(path, "security.capability", NULL, 0) <= 0)
        return NOT_ENABLED;
    return access(path, X_OK) == 0 ? READY : FORBIDDEN;
}

static void consider(finding *best, const char *folder, const char *name)
{
    char path[PATH_MAX];

    if (best->state == READY || snprintf(path, sizeof path, "%s%s", folder, name) >= PATH_MAX)
        return;
    readiness state = inspect(path, false);
    if (state > best->state) {
        best->state = state;
        memcpy(best->path, path, sizeof path);
    }
}

/* An installation may have been moved, so where this code was loaded from counts first. */
static void search(finding *best)
{
    const char *object = NULL;
    char folder[PATH_MAX];

    if (dl_iterate_phdr(visit_object, &object) && realpath(object, folder)) {
        go_up(folder);
        consider(best, folder, "/" PROGRAM);
        if (is_under_prefix(folder)) {
            go_up(folder);
            go_up(folder);
            consider(best, folder, "/bin/" PROGRAM);
        }
    }
    consider(best, WEFT_BINDIR, "/" PROGRAM);
}

static bool find(const char *setting, finding *found, weft_text *why)
{
    found->state = ABSENT;
    if (is_auto(setting)) {
        memcpy(found->path, PROGRAM, sizeof PROGRAM);
        search(found);
    } else if (*setting == '/') {
        snprintf(found->path, sizeof found->path, "%s", setting);
        found->state = inspect(setting, true);
    } else {
        weft_text_add(why, "btl_weft_rawsock is none: set it to auto to use " PROGRAM ".");
        return false;
    }
    if (found->state == ABSENT)
        weft_text_add(why, "%.300s was not found: install it, or name it in btl_weft_rawsock.",
                      found->path);
    else if (found->state == NOT_ENABLED)
        weft_text_add(why, "%.300s is not enabled: an administrator can do that (man " PROGRAM ").",
                      found->path);
    else if (found->state == FORBIDDEN)
        weft_text_add(why, "This user may not run %.300s: ask to join its group.", found->path);
    return found->state == READY;
}

/* --- Running it --- */

/* Not by fork: a rank may be large, have threads, and have pages registered with an adapter.
 * Returns an errno. */
static int start(char *path, int channel, pid_t *child)
{
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);

    if (error)
        return error;
    error = posix_spawn_file_actions_adddup2(&actions, channel, STDOUT_FILENO);
    if (!error)
        error = posix_spawn(child, path, &actions, NULL, (char *[]){path, NULL}, (char *[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static bool await_answer(int channel)
{
    weft_time end = weft_clock_now() + ANSWER_WAIT;

    for (weft_time now; (now = weft_clock_now()) < end;)
        if (poll(&(struct pollfd){.fd = channel, .events = POLLIN}, 1,
                 (int)((end - now) / WEFT_MS) + 1) > 0)
            return true;
    return false;
}

/* A program that ignores SIGCHLD, or waits for any child, may have had ours already. Its id may
 * then be another's, so it is signalled only straight after it was seen to be still there. */
static bool reap(pid_t child, weft_time timeout)
{
    weft_time end = weft_clock_now() + timeout;

    while (waitpid(child, NULL, WNOHANG) == 0) {
        if (weft_clock_now() >= end)
            return false;
        nanosleep(&(struct timespec){.tv_nsec = 100 * WEFT_US}, NULL);
    }
    return true;
}

/* Leaves the version 0 if the message is no grant. */
static weft_eth_grant take_grant(int channel, int fds[WEFT_ETH_SOCKETS])
{
    weft_eth_grant grant = {0};
    weft_eth_grant_control control;
    struct msghdr message = {.msg_iov = &(struct iovec){&grant, sizeof grant},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    ssize_t length = recvmsg(channel, &message, MSG_DONTWAIT | MSG_TRUNC | MSG_CMSG_CLOEXEC);
    const struct cmsghdr *rights = length < 0 ? NULL : CMSG_FIRSTHDR(&message);
    int received[sizeof control / sizeof(int)];
    size_t count = 0;

    if (rights && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS) {
        count = (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(received, CMSG_DATA(rights), count * sizeof(int));
    }
    if (length != sizeof grant || grant.version != WEFT_ETH_GRANT_VERSION)
        grant.version = 0;
    else if (!grant.error && count != WEFT_ETH_SOCKETS)
        grant.error = message.msg_flags & MSG_CTRUNC ? EMFILE : EPROTO;

    if (grant.version && !grant.error)
        memcpy(fds, received, WEFT_ETH_SOCKETS * sizeof(int));
    else
        while (count > 0)
            close(received[--count]);
    return grant;
}

static weft_status judge(const char *path, const weft_eth_grant *grant, weft_text *why)
{
    if (has_hung) {
        weft_text_add(why, "%.300s did not answer in %d s: check its file system.", path,
                      (int)(ANSWER_WAIT / WEFT_S));
    } else if (!grant->version) {
        weft_text_add(why, "%.300s is not this version's " PROGRAM ": install that.", path);
    } else if (grant->error == EPERM) {
        weft_text_add(why,
                      "%.300s did not get it either: it must be enabled (man " PROGRAM "), on a "
                      "file system without nosuid, and run without no_new_privs.",
                      path);
    } else if (grant->error) {
        weft_text_add(why, "%.300s failed: ", path);
        errno = grant->error;
        return weft_backend_no_socket("packet", why);
    } else {
        return WEFT_OK;
    }
    return WEFT_ERR_UNAVAILABLE;
}

weft_status weft_rawsock_open(const char *setting, int fds[WEFT_ETH_SOCKETS], uint8_t *station,
                              weft_text *why)
{
    weft_eth_grant grant = {0};
    finding found;
    int ends[2];
    pid_t child;

    if (!find(setting, &found, why))
        return WEFT_ERR_UNAVAILABLE;
    if (has_hung)
        return judge(found.path, &grant, why);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return weft_backend_no_socket("Unix", why);

    int error = start(found.path, ends[1], &child);
    close(ends[1]);
    if (error) {
        close(ends[0]);
        weft_text_add(why, "%.300s cannot be started: %s.%s", found.path, strerror(error),
                      error == EAGAIN ? " Raise the limit on processes (ulimit -u)." : "");
        return WEFT_ERR_UNAVAILABLE;
    }
    has_hung = !await_answer(ends[0]);
    if (!has_hung)
        grant = take_grant(ends[0], fds);
    close(ends[0]);
    if (!reap(child, has_hung ? 0 : EXIT_WAIT) && kill(child, SIGKILL) == 0)
        reap(child, EXIT_WAIT);
    memcpy(station, grant.station, sizeof grant.station);
    return judge(found.path, &grant, why);
}
