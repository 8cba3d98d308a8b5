/* trials.h: finding how bulk data gets to a peer soonest, by trying.
 *
 * The rate is metered in spells. After a spell, one change may be made: more flows, fewer flows, or
 * another backend. Once all that was sent before it has arrived, the next spell decides whether it
 * stays. A change that fails is tried ever more rarely.
 *
 * More flows would also raise the rate on a link that is shared, at its other users' cost. So they
 * first scout: see scouts.h. */
#ifndef WEFT_TRIALS_H
#define WEFT_TRIALS_H

#include "common/engine/directory.h"

/* What one acknowledgement has shown to have arrived, in one role. */
typedef struct {
    uint64_t bytes;
    weft_time sent_at; /* the first of them */
    weft_time arrived_at;
    uint8_t role;
} weft_delivery;

typedef enum {
    WEFT_MORE_FLOWS,
    WEFT_FEWER_FLOWS,
    WEFT_OTHER_BACKEND,
    WEFT_CHANGES,
} weft_change;

typedef enum {
    WEFT_TRIAL_NONE,
    WEFT_TRIAL_SCOUTING,
    WEFT_TRIAL_SETTLING,
    WEFT_TRIAL_METERING,
} weft_trial_stage;

/* Zeroed at first. The clock of the changes is the time of all spells together. */
typedef struct {
    weft_meter small;
    weft_meter large;
    uint64_t own_bytes; /* since the latest spell ended */
    uint64_t all_bytes; /* the engine's `delivered` then */
    struct {
        weft_time waited;
        uint8_t failures;
    } changes[WEFT_CHANGES];

    weft_trial_stage stage;
    weft_change change;
    uint8_t role;
    uint8_t rival_id; /* the latest path that was tried */
    bool has_won;     /* it has, once */
    uint32_t before;  /* the rate, in megabits a second */
    uint32_t needed;  /* for the change to stay */
    weft_time changed_at;
    weft_time deadline; /* while there is a trial */
} weft_trials;

void weft_trials_on_delivery(weft_engine *engine, weft_activity *activity,
                             const weft_delivery *delivery, weft_time now);

static inline weft_time weft_trials_deadline(const weft_trials *trials)
{
    return trials->stage == WEFT_TRIAL_NONE ? WEFT_NEVER : trials->deadline;
}

void weft_trials_on_timer(weft_engine *engine, weft_activity *activity, weft_time now);

#endif
