/* launcher.h: the only channel between the ranks: the launcher's own. It needs
 * none of the paths under test, and no BTL between hosts.
 *
 * Its calls block, so an alarm ends the process if one does not return. */
#ifndef WEFT_INFO_LAUNCHER_H
#define WEFT_INFO_LAUNCHER_H

#include "common/base/bytes.h"
#include "common/base/units.h"

#define INFO_HEARTBEAT_EVERY (3 * WEFT_S) /* several fit in the shortest timeout for a rank */

typedef struct {
    unsigned rank;
    unsigned size;
    unsigned host_ranks;
    bool leads; /* it is the first rank on its host */
} info_job;

/* Whether a launcher started this process. */
bool info_launcher_present(void);

/* Initializes MPI. `timeout` bounds each later call. */
info_job info_launcher_join(weft_time timeout);

/* Finalizes MPI, which waits for all ranks. If `bounded`, only until the timeout. */
void info_launcher_leave(bool bounded);

/* Every INFO_HEARTBEAT_EVERY, publishes that this rank is still at work. */
void info_launcher_heartbeat(void);

/* Whether a rank has done so more than `seen` times. Updates `seen`. */
bool info_launcher_has_heartbeat(unsigned rank, unsigned *seen);

/* Stops the alarm, until the next of the other calls. */
void info_launcher_stop_alarm(void);

/* A record is named by a word and two numbers, and is published once, by the rank `first`. */
typedef struct {
    const char *kind;
    unsigned first;
    unsigned second;
} info_key;

void info_launcher_publish(info_key key, weft_slice record);

/* Returns the record, with a terminator after it, for free(); or NULL if it is not there yet. */
void *info_launcher_look_up(info_key key, size_t *length);

#endif
