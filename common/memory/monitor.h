/* monitor.h: learning from the kernel, by userfaultfd, which addresses have lost their pages.
 *
 * Only private anonymous memory can be watched: anybody can truncate a file, and no event says so.
 * A thread that gives watched memory back sleeps until the monitor's own thread has read the event.
 * One thread at a time may call these. */
#ifndef WEFT_MONITOR_H
#define WEFT_MONITOR_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "common/memory/mappings.h"

#define WEFT_MONITOR_LOSSES 256 /* events in the ring. An overflow only empties the cache */

/* All zeros is one that is not running, and watches nothing. */
typedef struct {
    bool running;
    int fd;
    int stop_fd;
    pthread_t reader;

    atomic_uint passes; /* odd while the reader may hold an event that is not yet in the ring */
    atomic_uint written;
    atomic_uint taken;
    atomic_bool overflowed;
    weft_pages losses[WEFT_MONITOR_LOSSES];
} weft_monitor;

/* False if this kernel has a way of taking pages that it reports to no userfaultfd. */
bool weft_monitor_is_reliable(void);

/* Does nothing if it is running, or the kernel will not have it. */
void weft_monitor_start(weft_monitor *monitor);
void weft_monitor_stop(weft_monitor *monitor);

/* Give it a whole mapping, or pages that are watched already. Anything else would split a mapping,
 * and the program's mremap would then fail. False if the kernel refuses, as it does for memory that
 * another userfaultfd has. */
bool weft_monitor_watch(weft_monitor *monitor, weft_pages pages);

/* Whether some userfaultfd watches all these pages, and they are anonymous. If ours does, then
 * weft_monitor_take_loss will give every loss of theirs that came before this call. */
bool weft_monitor_covers(weft_monitor *monitor, weft_pages pages);

/* False when no loss is left. One may be wider than what was lost. */
bool weft_monitor_take_loss(weft_monitor *monitor, weft_pages *lost);

#endif
