/* old_kernel.c: preloaded, it makes the kernel seem to lack what the variable LACKS lists. Each
 * process says once on standard output what it was refused. */
#include <dlfcn.h>
#include <errno.h>
#include <linux/tcp.h>
#include <linux/udp.h>
#include <netinet/in.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORTED   __attribute__((visibility("default")))
#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

typedef enum {
    SEGMENT,
    GRO,
    AIO,
    AIO_POLL,
    BIND,
    WINDOW,
    FEATURES
} feature;

static bool refuses(feature which, int error)
{
    static const char *const names[] = {"segment", "gro", "contexts", "poll", "bind", "window"};
    static atomic_bool said[FEATURES];
    const char *list = getenv("LACKS");

    if (!list || !strstr(list, names[which]))
        return false;
    if (!atomic_exchange(&said[which], true))
        dprintf(STDOUT_FILENO, "refused %s=1\n", names[which]);
    errno = error;
    return true;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved */
EXPORTED int setsockopt(int fd, int level, int name, const void *value, socklen_t size)
{
    if ((level == IPPROTO_UDP && name == UDP_SEGMENT && refuses(SEGMENT, ENOPROTOOPT)) ||
        (level == IPPROTO_UDP && name == UDP_GRO && refuses(GRO, ENOPROTOOPT)) ||
        (level == SOL_SOCKET && name == SO_BINDTODEVICE && refuses(BIND, EPERM)))
        return -1;
    return REAL(setsockopt)(fd, level, name, value, size);
}

EXPORTED int getsockopt(int fd, int level, int name, void *value, socklen_t *size)
{
    const socklen_t shorter = offsetof(struct tcp_info, tcpi_snd_wnd);

    if (level == IPPROTO_TCP && name == TCP_INFO && *size > shorter && refuses(WINDOW, 0))
        *size = shorter;
    return REAL(getsockopt)(fd, level, name, value, size);
}

EXPORTED long syscall(long number, ...)
{
    long given[6];
    va_list arguments;

    if ((number == SYS_io_setup && refuses(AIO, ENOSYS)) ||
        (number == SYS_io_submit && refuses(AIO_POLL, EINVAL)))
        return -1;
    va_start(arguments, number);
    for (size_t i = 0; i < sizeof given / sizeof *given; i++)
        given[i] = va_arg(arguments, long);
    va_end(arguments);
    return REAL(syscall)(number, given[0], given[1], given[2], given[3], given[4], given[5]);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
