/* readiness.h: learning that a descriptor has become readable, with no system call.
 *
 * Linux's asynchronous I/O can wait for a descriptor (IOCB_CMD_POLL, since 4.19). The kernel then
 * reports it in a ring in our memory, as it queues the packet, and interrupts nobody. So a silent
 * socket costs as little to look at as a packet ring does.
 *
 * Where that is missing or forbidden, the descriptors are polled every microsecond. */
#ifndef WEFT_READINESS_H
#define WEFT_READINESS_H

#include <linux/aio_abi.h>
#include <stdbool.h>

#include "common/base/units.h"

#define WEFT_READINESS_MAX 64

/* Each descriptor has a place, and a set of them has a bit for each place. */
typedef struct {
    uint64_t watched;
    aio_context_t context; /* 0 if there is none */
    weft_time polled_at;
    struct iocb requests[WEFT_READINESS_MAX];
} weft_readiness;

void weft_readiness_open(weft_readiness *readiness, unsigned count);

/* Lets go of the descriptors. It takes the kernel some milliseconds. */
void weft_readiness_close(weft_readiness *readiness);

/* Watches a descriptor that is not being watched, until it is readable or has an error. */
void weft_readiness_watch(weft_readiness *readiness, unsigned place, int fd);

/* Takes those that are ready out of `watched`. */
void weft_readiness_collect(weft_readiness *readiness, weft_time now);

/* A watch holds on to its socket, even once the descriptor names another. This has them all end
 * soon, as if they were ready. */
void weft_readiness_cancel(weft_readiness *readiness);

#endif
