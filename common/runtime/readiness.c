#include "common/runtime/readiness.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define POLL_EVERY WEFT_US /* several times what the call takes */

/* What a context points to: struct aio_ring in Linux's fs/aio.c. No header has it, but libaio and
 * QEMU read it too, so it is fixed for as long as its magic and features are. */
typedef struct {
    unsigned id, size, head, tail;
    unsigned magic, compatible_features, incompatible_features, header_length;
    struct io_event events[];
} completion_ring;

#define RING_MAGIC   0xa10a10a1
#define COMMAND_POLL 5 /* IOCB_CMD_POLL, which Linux has from 4.19 on */

static completion_ring *ring_of(const weft_readiness *readiness)
{
    return (completion_ring *)readiness->context; /* NOLINT(performance-no-int-to-ptr) */
}

/* Valgrind knows no IOCB_CMD_POLL, and would print a line for each watch. */
static bool is_under_valgrind(void)
{
    const char *preloaded = getenv("LD_PRELOAD");
    return preloaded && strstr(preloaded, "vgpreload");
}

void weft_readiness_open(weft_readiness *readiness, unsigned count)
{
    *readiness = (weft_readiness){0};
    if (!is_under_valgrind() && syscall(SYS_io_setup, count, &readiness->context) == 0 &&
        (ring_of(readiness)->magic != RING_MAGIC || ring_of(readiness)->incompatible_features))
        weft_readiness_close(readiness);
}

void weft_readiness_close(weft_readiness *readiness)
{
    if (readiness->context)
        syscall(SYS_io_destroy, readiness->context);
    readiness->context = 0;
}

void weft_readiness_watch(weft_readiness *readiness, unsigned place, int fd)
{
    struct iocb *request = &readiness->requests[place];

    *request = (struct iocb){.aio_data = place,
                             .aio_lio_opcode = COMMAND_POLL,
                             .aio_fildes = (uint32_t)fd,
                             .aio_buf = POLLIN};
    readiness->watched |= UINT64_C(1) << place;
    if (readiness->context && syscall(SYS_io_submit, readiness->context, 1L, &request) != 1)
        weft_readiness_close(readiness);
}

static void poll_watched(weft_readiness *readiness)
{
    struct pollfd fds[WEFT_READINESS_MAX];
    uint64_t watched = readiness->watched;
    nfds_t count = 0;

    for (uint64_t left = watched; left; left &= left - 1)
        fds[count++] = (struct pollfd){
            .fd = (int)readiness->requests[__builtin_ctzll(left)].aio_fildes, .events = POLLIN};
    if (count == 0 || poll(fds, count, 0) <= 0)
        return;
    for (const struct pollfd *fd = fds; watched; watched &= watched - 1, fd++)
        if (fd->revents)
            readiness->watched &= ~(UINT64_C(1) << __builtin_ctzll(watched));
}

void weft_readiness_collect(weft_readiness *readiness, weft_time now)
{
    completion_ring *ring = ring_of(readiness);

    if (!ring) {
        if (now >= readiness->polled_at + POLL_EVERY) {
            readiness->polled_at = now;
            poll_watched(readiness);
        }
        return;
    }
    for (unsigned head = ring->head; head != __atomic_load_n(&ring->tail, __ATOMIC_ACQUIRE);) {
        readiness->watched &= ~(UINT64_C(1) << ring->events[head].data);
        head = (head + 1) % ring->size;
        __atomic_store_n(&ring->head, head, __ATOMIC_RELEASE);
    }
}

void weft_readiness_cancel(weft_readiness *readiness)
{
    for (uint64_t left = readiness->watched; left && readiness->context; left &= left - 1)
        syscall(SYS_io_cancel, readiness->context, &readiness->requests[__builtin_ctzll(left)],
                &(struct io_event){0});
}
