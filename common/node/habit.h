/* habit.h: what the program does after a burst of sends.
 *
 * Holding a burst pays if the program then polls, as in MPI_Waitall. If it computes instead, the
 * burst waits for the helper thread, which wakes late on a busy core. Programs repeat themselves,
 * so bursts are held only for one that has lately been seen to poll after them. */
#ifndef WEFT_HABIT_H
#define WEFT_HABIT_H

#include <stdbool.h>

#include "common/base/units.h"

/* Zeroed at first. */
typedef struct {
    weft_time last_send;
    weft_time off_core; /* the thread's total, early in this burst; or 0 */
    unsigned sends;     /* in the burst so far */
    unsigned prompt;    /* bursts in a row that ended in a poll */
    unsigned owed;      /* one more than this many, and bursts are held */
} weft_habit;

/* A pause that was spent off the core says nothing of the program, and on a shared core there are
 * many. So before each send or poll that the first of these asks for, the second is to be given the
 * thread's CPU time. That is at most twice a burst, and never once the program is trusted. */
bool weft_habit_needs_cpu_time(const weft_habit *habit, bool sending, weft_time now);
void weft_habit_on_cpu_time(weft_habit *habit, weft_time cpu, weft_time now);

/* Notes a send that could be held, and returns whether it may be. */
bool weft_habit_on_send(weft_habit *habit, weft_time now);

/* That send has made its system call. Time spent in there, or off the core on the way back, is not
 * the program's. */
static inline void weft_habit_on_return(weft_habit *habit, weft_time now)
{
    habit->last_send = now;
}

void weft_habit_on_poll(weft_habit *habit, weft_time now);

/* How long after its start the helper thread should send a held burst. */
weft_time weft_habit_patience(const weft_habit *habit);

#endif
