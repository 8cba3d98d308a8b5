#include "tests/unit/node/failures.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "common/memory/envelopes.h"

static _Thread_local struct {
    bool armed;
    bool lasting;
    unsigned left;
    const char *first;
} plan;

static atomic_long allocations;
static atomic_long threads;

void failures_begin(unsigned count, bool lasting)
{
    plan.armed = true;
    plan.lasting = lasting;
    plan.left = count;
    plan.first = NULL;
}

const char *failures_end(void)
{
    plan.armed = false;
    return plan.first;
}

long failures_live_allocations(void)
{
    return allocations;
}

long failures_live_threads(void)
{
    return threads;
}

static bool fails(const char *name)
{
    if (!plan.armed || (!plan.first && plan.left-- > 0))
        return false;
    plan.first = plan.first ? plan.first : name;
    plan.armed = plan.lasting;
    errno = ENOMEM;
    return true;
}

static void *note_allocation(const void *before, void *after)
{
    allocations += after && !before;
    return after;
}

static int note_thread(int change, int error)
{
    threads += error ? 0 : change;
    return error;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define WRAP(type, name, parameters, failure, success)                                             \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        return fails(#name) ? (failure) : (success);                                               \
    }
#define WRAP_CALL(type, name, parameters, arguments)                                               \
    WRAP(type, name, parameters, -1, __real_##name arguments)
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
WRAP(void *, malloc, (size_t size), NULL, note_allocation(NULL, __real_malloc(size)))
WRAP(void *, calloc, (size_t count, size_t size), NULL,
     note_allocation(NULL, __real_calloc(count, size)))
WRAP(void *, realloc, (void *old, size_t size), NULL,
     note_allocation(old, __real_realloc(old, size)))
WRAP(void *, reallocarray, (void *old, size_t count, size_t size), NULL,
     note_allocation(old, __real_reallocarray(old, count, size)))
WRAP(bool, weft_envelopes_map, (weft_envelopes *envelopes, int fd), false,
     __real_weft_envelopes_map(envelopes, fd))
WRAP(int, pthread_create,
     (pthread_t *thread, const pthread_attr_t *how, void *(*run)(void *), void *argument), EAGAIN,
     note_thread(1, __real_pthread_create(thread, how, run, argument)))

WRAP_CALL(int, socket, (int family, int type, int protocol), (family, type, protocol))
WRAP_CALL(int, bind, (int fd, const struct sockaddr *name, socklen_t size), (fd, name, size))
WRAP_CALL(int, listen, (int fd, int backlog), (fd, backlog))
WRAP_CALL(int, connect, (int fd, const struct sockaddr *name, socklen_t size), (fd, name, size))
WRAP_CALL(int, getsockname, (int fd, struct sockaddr *name, socklen_t *size), (fd, name, size))
WRAP_CALL(int, setsockopt, (int fd, int level, int name, const void *value, socklen_t size),
          (fd, level, name, value, size))
WRAP_CALL(int, getsockopt, (int fd, int level, int name, void *value, socklen_t *size),
          (fd, level, name, value, size))
WRAP_CALL(ssize_t, send, (int fd, const void *bytes, size_t size, int flags),
          (fd, bytes, size, flags))
WRAP_CALL(ssize_t, recv, (int fd, void *bytes, size_t size, int flags), (fd, bytes, size, flags))
WRAP_CALL(int, ioctl, (int fd, unsigned long request, void *argument), (fd, request, argument))
WRAP_CALL(int, epoll_create1, (int flags), (flags))
WRAP_CALL(int, epoll_ctl, (int set, int action, int fd, struct epoll_event *event),
          (set, action, fd, event))
WRAP_CALL(int, eventfd, (unsigned count, int flags), (count, flags))
WRAP_CALL(int, timerfd_create, (int clock, int flags), (clock, flags))
WRAP_CALL(ssize_t, getrandom, (void *bytes, size_t size, unsigned flags), (bytes, size, flags))
/* clang-format on */

void __real_free(void *memory);
void __wrap_free(void *memory);
int __real_pthread_join(pthread_t thread, void **result);
int __wrap_pthread_join(pthread_t thread, void **result);

void __wrap_free(void *memory)
{
    allocations -= memory != NULL;
    __real_free(memory);
}

int __wrap_pthread_join(pthread_t thread, void **result)
{
    return note_thread(-1, __real_pthread_join(thread, result));
}
