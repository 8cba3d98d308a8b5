/* small_buffers.c: preloaded, it grants socket buffers as a kernel with the usual net.core.rmem_max
 * and wmem_max would. Those two cannot be set for one network namespace. */

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static const unsigned usual_limit = 208 * 1024;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
__attribute__((visibility("default"))) int setsockopt(int fd, int level, int name,
                                                      const void *value, socklen_t length)
{
    unsigned asked;

    if (level == SOL_SOCKET && (name == SO_RCVBUFFORCE || name == SO_SNDBUFFORCE)) {
        errno = EPERM;
        return -1;
    }
    if (level == SOL_SOCKET && (name == SO_RCVBUF || name == SO_SNDBUF) && length == sizeof asked) {
        memcpy(&asked, value, sizeof asked);
        if (asked > usual_limit)
            value = &usual_limit;
    }
    return (int)syscall(SYS_setsockopt, fd, level, name, value, length);
}
