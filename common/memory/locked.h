/* locked.h: how much memory this process may lock, which an adapter's registrations count against.
 */
#ifndef WEFT_LOCKED_H
#define WEFT_LOCKED_H

#include <stddef.h>

/* All of the host's memory, in bytes. */
size_t weft_host_memory(void);

/* RLIMIT_MEMLOCK, in bytes. */
size_t weft_locked_rlimit(void);

/* That, or SIZE_MAX for a process that is exempt. */
size_t weft_locked_limit(void);

/* What a registration cache may keep under `limit`, beside `pools` and the adapters' own queues.
 * However high the limit, the caches of a host's `ranks` leave it most of its `memory`. */
size_t weft_locked_budget(size_t limit, size_t pools, size_t memory, size_t ranks);

#endif
