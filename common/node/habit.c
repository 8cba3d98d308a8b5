#include "common/node/habit.h"

#define LEFT_AFTER (100 * WEFT_US) /* with no send and no poll */
#define OWED_LEAST 1
#define OWED_MOST  64

/* Setting the helper's alarm costs as much as sending a packet. A program that has polled after
 * this many bursts gets a longer one, which serves several of them. */
#define TRUSTED_AFTER     16
#define WARY_PATIENCE     (50 * WEFT_US)
#define TRUSTING_PATIENCE (400 * WEFT_US)

static bool is_trusted(const weft_habit *habit)
{
    return habit->prompt >= habit->owed + TRUSTED_AFTER;
}

static bool has_left(const weft_habit *habit, weft_time now)
{
    return now > habit->last_send + LEFT_AFTER;
}

static void end_burst(weft_habit *habit, weft_time now)
{
    if (habit->sends > 1 && has_left(habit, now)) {
        /* One lapse after a good record is as likely the scheduler's doing. */
        uint64_t owed = is_trusted(habit) ? 0 : UINT64_C(2) * habit->owed;
        habit->owed = (unsigned)weft_clamp(owed, OWED_LEAST, OWED_MOST);
        habit->prompt = 0;
    } else if (habit->sends > 1 && !is_trusted(habit)) {
        habit->prompt++;
    }
    habit->sends = 0;
    habit->off_core = 0;
}

bool weft_habit_needs_cpu_time(const weft_habit *habit, bool sending, weft_time now)
{
    if (habit->sends == 0 || is_trusted(habit))
        return false;
    return has_left(habit, now) ? habit->off_core > 0 : sending && habit->off_core == 0;
}

void weft_habit_on_cpu_time(weft_habit *habit, weft_time cpu, weft_time now)
{
    weft_time off_core = now - weft_min(now - 1, cpu);

    if (habit->off_core == 0) {
        habit->off_core = off_core;
    } else if (!has_left(habit, now - (off_core - weft_min(off_core, habit->off_core)))) {
        habit->sends = 0;
        habit->off_core = 0;
    }
}

bool weft_habit_on_send(weft_habit *habit, weft_time now)
{
    if (has_left(habit, now))
        end_burst(habit, now);
    habit->last_send = now;
    habit->sends += habit->sends < 2;
    return habit->prompt > habit->owed;
}

void weft_habit_on_poll(weft_habit *habit, weft_time now)
{
    if (habit->sends > 0)
        end_burst(habit, now);
}

weft_time weft_habit_patience(const weft_habit *habit)
{
    return is_trusted(habit) ? TRUSTING_PATIENCE : WARY_PATIENCE;
}
