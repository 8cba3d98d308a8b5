/* locked.h: how much memory this process may lock. An adapter's registrations count against it. */
#ifndef WEFT_LOCKED_H
#define WEFT_LOCKED_H

#include <stddef.h>

/* All of the host's memory, in bytes. */
size_t weft_host_memory(void);

/* RLIMIT_MEMLOCK, in bytes. */
size_t weft_locked_rlimit(void);

/* The same, or SIZE_MAX for a process with CAP_IPC_LOCK. */
size_t weft_locked_limit(void);

/* What `limit` leaves for a registration cache, beside what is `reserved` for envelopes and queues,
 * and an eighth for the program. */
size_t weft_locked_spare(size_t limit, size_t reserved);

/* The same, but the caches of a host's `ranks` together get at most a quarter of its `memory`. */
size_t weft_locked_budget(size_t limit, size_t reserved, size_t memory, size_t ranks);

#endif
