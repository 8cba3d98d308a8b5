/* Memory is registered for write-protection, and none is ever protected. So no page fault comes
 * here, and only the events of munmap, mremap, madvise and their kin do.
 *
 * Whoever caused an event may hold any lock, malloc's or the node's, while it waits for the reader.
 * So the reader takes no lock, allocates nothing and waits for nobody. */
#include "common/memory/monitor.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/units.h"

/* The kernel that runs us may be newer than the headers. */
#ifndef UFFD_USER_MODE_ONLY
#define UFFD_USER_MODE_ONLY 1
#endif
#ifndef UFFD_FEATURE_WP_HUGETLBFS_SHMEM
#define UFFD_FEATURE_WP_HUGETLBFS_SHMEM (1 << 12)
#endif
#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102
#endif
#ifndef UFFDIO_CONTINUE
struct uffdio_continue {
    struct uffdio_range range;
    __u64 mode;
    __s64 mapped;
};
#define UFFDIO_CONTINUE _IOWR(UFFDIO, 0x07, struct uffdio_continue)
#endif

#define EVENTS (UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMAP | UFFD_FEATURE_EVENT_REMOVE)

/* Asked for only to refuse older kernels. There a write after mprotect may move the process to a
 * copy of a pinned page, with no event. */
#define LINUX_5_19 UFFD_FEATURE_WP_HUGETLBFS_SHMEM

#define YIELDS_MAX 64 /* to a thread that is unmapping; then the memory counts as unwatched */

static const weft_pages everything = {0, UINTPTR_MAX};

static struct uffdio_range range_of(weft_pages pages)
{
    return (struct uffdio_range){.start = pages.start, .len = pages.end - pages.start};
}

static void note_loss(weft_monitor *monitor, uintptr_t start, uintptr_t end)
{
    unsigned written = monitor->written;

    if (written - monitor->taken == WEFT_MONITOR_LOSSES) {
        monitor->overflowed = true;
        return;
    }
    monitor->losses[written % WEFT_MONITOR_LOSSES] = (weft_pages){start, end};
    monitor->written = written + 1;
}

static void note_event(weft_monitor *monitor, const struct uffd_msg *event)
{
    if (event->event == UFFD_EVENT_REMAP) {
        uintptr_t length = event->arg.remap.len;
        note_loss(monitor, event->arg.remap.from, event->arg.remap.from + length);
        note_loss(monitor, event->arg.remap.to, event->arg.remap.to + length);
    } else {
        note_loss(monitor, event->arg.remove.start, event->arg.remove.end);
    }
}

/* The read lets the waiting thread go on, perhaps to a look-up, before the loss is in the ring. */
static void read_event(weft_monitor *monitor)
{
    struct uffd_msg event;

    monitor->passes++;
    if (read(monitor->fd, &event, sizeof event) == sizeof event)
        note_event(monitor, &event);
    monitor->passes++;
}

static void *run(void *context)
{
    weft_monitor *monitor = context;
    struct pollfd fds[] = {{.fd = monitor->fd, .events = POLLIN},
                           {.fd = monitor->stop_fd, .events = POLLIN}};

    while (poll(fds, WEFT_COUNT_OF(fds), -1) < 0 || !fds[1].revents)
        read_event(monitor);
    /* Ending a thread frees its stack, which would wait for ever for that event to be read. */
    close(monitor->fd);
    return NULL;
}

/* The program's signals are not ours to handle, and a thread inherits its mask. */
static bool start_reader(weft_monitor *monitor)
{
    sigset_t all;
    sigset_t before;

    monitor->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (monitor->stop_fd < 0)
        return false;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&monitor->reader, NULL, run, monitor);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error)
        close(monitor->stop_fd);
    return !error;
}

/* From Linux 6.13, MADV_GUARD_INSTALL drops pages with no event. With a length of 0 the call only
 * tests whether the kernel has it. */
bool weft_monitor_is_reliable(void)
{
    return madvise(NULL, 0, MADV_GUARD_INSTALL) != 0;
}

void weft_monitor_start(weft_monitor *monitor)
{
    struct uffdio_api api = {.api = UFFD_API, .features = EVENTS | LINUX_5_19};

    if (monitor->running)
        return;
    monitor->fd = (int)syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY);
    if (monitor->fd < 0)
        return;
    monitor->running = ioctl(monitor->fd, UFFDIO_API, &api) == 0 && start_reader(monitor);
    if (!monitor->running)
        close(monitor->fd);
}

bool weft_monitor_watch(weft_monitor *monitor, weft_pages pages)
{
    struct uffdio_register wish = {.range = range_of(pages), .mode = UFFDIO_REGISTER_MODE_WP};

    return monitor->running && ioctl(monitor->fd, UFFDIO_REGISTER, &wish) == 0;
}

/* UFFDIO_CONTINUE does nothing to anonymous memory, but the way in which it fails tells much:
 *   EAGAIN  an event has yet to be read. Its addresses may have been mapped again already;
 *   ENOENT  the pages are not all in one watched mapping. shmat(SHM_REMAP) sends no event;
 *   EINVAL  they are, and it is anonymous. */
static int probe(const weft_monitor *monitor, weft_pages pages)
{
    struct uffdio_continue request = {.range = range_of(pages)};

    for (int yields = 0; ioctl(monitor->fd, UFFDIO_CONTINUE, &request) != 0; yields++) {
        if (errno != EAGAIN || yields == YIELDS_MAX)
            return errno;
        sched_yield();
    }
    return 0;
}

/* A buffer may lie across mappings, as in a heap that has grown. Halving finds where they meet. */
bool weft_monitor_covers(weft_monitor *monitor, weft_pages pages)
{
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);

    for (weft_pages part = pages; monitor->running;) {
        int answer = probe(monitor, part);
        uintptr_t half = (part.end - part.start) / page / 2 * page;
        if (answer == EINVAL && part.end == pages.end)
            return true;
        if (answer == EINVAL)
            part = (weft_pages){part.end, pages.end};
        else if (answer == ENOENT && half > 0)
            part.end -= half;
        else
            break;
    }
    return false;
}

bool weft_monitor_take_loss(weft_monitor *monitor, weft_pages *lost)
{
    for (unsigned pass = monitor->passes; pass % 2 && monitor->passes == pass;)
        sched_yield();
    if (monitor->overflowed) {
        monitor->overflowed = false;
        *lost = everything;
        return true;
    }
    unsigned taken = monitor->taken;
    if (taken == monitor->written)
        return false;
    *lost = monitor->losses[taken % WEFT_MONITOR_LOSSES];
    monitor->taken = taken + 1;
    return true;
}

/* UFFDIO_UNREGISTER works on another userfaultfd's mapping too. Watching one fails, so that tells
 * which are ours. */
static void unwatch(void *context, const weft_mapping *mapping)
{
    weft_monitor *monitor = context;
    struct uffdio_range range = range_of(mapping->pages);

    if (mapping->kind == WEFT_MAPPING_ANONYMOUS && weft_monitor_watch(monitor, mapping->pages))
        ioctl(monitor->fd, UFFDIO_UNREGISTER, &range);
}

/* Closing is not enough while a forked child has the descriptor too: munmap would wait for ever. */
void weft_monitor_stop(weft_monitor *monitor)
{
    if (!monitor->running)
        return;
    weft_mappings_visit(everything, unwatch, monitor);
    while (probe(monitor, (weft_pages){0}) == EAGAIN)
        continue;
    eventfd_write(monitor->stop_fd, 1);
    pthread_join(monitor->reader, NULL);
    close(monitor->stop_fd);
    monitor->running = false;
}
