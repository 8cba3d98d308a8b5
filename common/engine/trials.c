#include "common/engine/trials.h"

#include "common/engine/paths.h"
#include "common/engine/state.h"

/* A spell lasts this long, and has this many bytes. A trial that does badly ends at a quarter. */
#define SPELL       (20 * WEFT_MS)
#define SPELL_BYTES (128 * WEFT_KIB)
#define BAD_PERCENT 70

/* The rate to one peer says nothing if the process sends this many times as much in all. It then
 * has many flows anyway. */
#define OTHERS_MOST 4

#define GIVE_UP_AFTER (4 * WEFT_S) /* on a trial whose traffic has ended */

/* Of the rate before, what each change must reach. Chance must not displace the backend that ranks
 * higher for good, so that only has to be as quick, and any other has to win twice. */
#define FEWER_PERCENT        90
#define HIGHER_RANK_PERCENT  95
#define LOWER_RANK_ADVANTAGE 20

#define MANY_FLOWS 5 /* in one lane */

#define RIVAL_RESTS WEFT_S /* after it was down */

/* The wait for a change doubles with each failure. Scouts cost a few pings, and the others up to a
 * spell at a lower rate, which is about a hundredth of the first wait. */
#define FAILURES_MAX 7
static const weft_time first_waits[WEFT_CHANGES] = {[WEFT_MORE_FLOWS] = 2 * SPELL,
                                                    [WEFT_FEWER_FLOWS] = 2 * WEFT_S,
                                                    [WEFT_OTHER_BACKEND] = WEFT_S / 2};

static bool is_due(const weft_trials *trials, weft_change change)
{
    unsigned failures = trials->changes[change].failures;

    if (change == WEFT_MORE_FLOWS && failures == 0)
        return true;
    return trials->changes[change].waited >= first_waits[change] << failures;
}

static void note_failure(weft_trials *trials, weft_change change)
{
    trials->changes[change].waited = 0;
    trials->changes[change].failures += trials->changes[change].failures < FAILURES_MAX;
}

static void note_success(weft_trials *trials, weft_change change)
{
    trials->changes[change].waited = trials->changes[change].failures = 0;
}

static weft_meter *meter_of(weft_trials *trials, unsigned role)
{
    return role == WEFT_ROLE_LARGE ? &trials->large : &trials->small;
}

static void begin_spell(const weft_engine *engine, weft_trials *trials, weft_meter *meter,
                        weft_time at)
{
    *meter = (weft_meter){.counted_to = at};
    trials->own_bytes = 0;
    trials->all_bytes = engine->delivered;
}

static void settle(weft_engine *engine, weft_trials *trials, weft_change change, uint64_t needed,
                   weft_time now)
{
    engine->counters.trials++;
    trials->stage = WEFT_TRIAL_SETTLING;
    trials->change = change;
    trials->needed = (uint32_t)weft_min(needed, UINT32_MAX);
    trials->changed_at = now;
    trials->deadline = now + GIVE_UP_AFTER;
}

static unsigned count_flows(const weft_activity *activity, weft_flow_duty duty)
{
    unsigned count = 0;

    WEFT_EACH_FLOW (path, activity)
        count += path->traffic->flow.duty == duty;
    return count;
}

/* Each lane's new flows must add half of what one of the old ones carries. Beside many, the port
 * may have little more than that to give. */
static void try_more_flows(weft_engine *engine, weft_activity *activity, unsigned lanes_widened,
                           weft_time now)
{
    weft_trials *trials = &activity->trials;
    unsigned carrying = count_flows(activity, WEFT_FLOW_CARRYING);
    uint64_t each = trials->before / (activity->lanes.count + carrying);
    uint64_t gain = lanes_widened * each / (carrying < MANY_FLOWS * activity->lanes.count ? 2 : 5);

    settle(engine, trials, WEFT_MORE_FLOWS, trials->before + weft_max(gain, 1), now);
}

static bool try_fewer_flows(weft_engine *engine, weft_activity *activity, weft_time now)
{
    unsigned count = 0;

    WEFT_EACH_FLOW (path, activity)
        if (path->traffic->flow.duty == WEFT_FLOW_CARRYING && count++ % 2 == 0)
            path->traffic->flow.duty = WEFT_FLOW_RESTING;
    if (count > 0)
        settle(engine, &activity->trials, WEFT_FEWER_FLOWS,
               (uint64_t)activity->trials.before * FEWER_PERCENT / 100, now);
    return count > 0;
}

static const weft_path *holder_of(const weft_lane *lane, unsigned role)
{
    return role == WEFT_ROLE_LARGE ? lane->large : lane->small;
}

static bool is_rival(const weft_engine *engine, const weft_activity *activity,
                     const weft_path *path, weft_time now)
{
    if (!weft_path_usable(path) || weft_path_flow(path) ||
        engine->config.devices[path->device_id].pays_by_packet)
        return false;

    const weft_lane *lane = weft_lanes_of(engine, activity, path);
    const weft_liveness *liveness = &path->traffic->liveness;
    return lane && holder_of(lane, activity->trials.role) != path &&
           (liveness->flaps == 0 || now >= liveness->changed_at + RIVAL_RESTS) &&
           weft_paths_reaches(engine, path);
}

/* They take turns, but one that has won goes again. */
static weft_path *next_rival(const weft_engine *engine, const weft_activity *activity,
                             weft_time now)
{
    unsigned from = activity->trials.rival_id + !activity->trials.has_won;
    weft_path *first = NULL;

    WEFT_EACH_PATH (path, activity->peer) {
        if (!is_rival(engine, activity, path, now))
            continue;
        if (path->id >= from)
            return path;
        first = first ? first : path;
    }
    return first;
}

static bool try_other_backend(weft_engine *engine, weft_activity *activity, weft_time now)
{
    weft_trials *trials = &activity->trials;

    if (count_flows(activity, WEFT_FLOW_CARRYING) > 0)
        return false;
    weft_hello_widen(engine, activity, true, now);
    weft_path *rival = next_rival(engine, activity, now);
    if (!rival)
        return false;

    const weft_path *holder = holder_of(weft_lanes_of(engine, activity, rival), trials->role);
    bool ranks_higher = weft_lanes_cost(engine, rival, trials->role) <
                        weft_lanes_cost(engine, holder, trials->role);
    unsigned percent =
        ranks_higher ? HIGHER_RANK_PERCENT : 100 + LOWER_RANK_ADVANTAGE / activity->lanes.count;

    trials->has_won = ranks_higher || (trials->has_won && trials->rival_id == rival->id);
    trials->rival_id = rival->id;
    activity->lanes.rival = rival;
    activity->lanes.rival_role = trials->role;
    weft_lanes_choose(engine, activity);
    settle(engine, trials, WEFT_OTHER_BACKEND, (uint64_t)trials->before * percent / 100, now);
    return true;
}

static bool send_scouts(weft_engine *engine, weft_activity *activity, weft_time now)
{
    if (count_flows(activity, WEFT_FLOW_CARRYING) >= WEFT_CARRYING_MAX ||
        !weft_scouts_send(engine, activity, now))
        return false;
    activity->trials.stage = WEFT_TRIAL_SCOUTING;
    activity->trials.change = WEFT_MORE_FLOWS;
    activity->trials.deadline = now + weft_scouts_interval(activity);
    return true;
}

static void begin_trial(weft_engine *engine, weft_activity *activity, weft_time now)
{
    weft_trials *trials = &activity->trials;

    for (weft_change change = 0; change < WEFT_CHANGES; change++) {
        if (!is_due(trials, change))
            continue;
        if (change == WEFT_MORE_FLOWS    ? send_scouts(engine, activity, now)
            : change == WEFT_FEWER_FLOWS ? try_fewer_flows(engine, activity, now)
                                         : try_other_backend(engine, activity, now)) {
            weft_schedule(engine, activity, trials->deadline);
            return;
        }
        note_failure(trials, change);
    }
}

static void conclude_flows(weft_engine *engine, weft_activity *activity, bool stays)
{
    WEFT_EACH_FLOW (path, activity) {
        weft_flow *flow = &path->traffic->flow;
        if (flow->duty != WEFT_FLOW_ON_TRIAL && flow->duty != WEFT_FLOW_RESTING)
            continue;
        bool added = flow->duty == WEFT_FLOW_ON_TRIAL;
        flow->duty = added == stays ? WEFT_FLOW_CARRYING : WEFT_FLOW_SPARE;
        if (stays && added)
            flow->parent->width += flow->parent->width < WEFT_FLOWS - 1;
        else if (stays)
            flow->parent->width -= flow->parent->width > 0;
        engine->counters.flows_added += stays && added;
    }
}

static void conclude_backend(weft_engine *engine, weft_activity *activity, bool won)
{
    weft_trials *trials = &activity->trials;
    weft_path *rival = activity->lanes.rival;

    activity->lanes.rival = NULL;
    if (won && trials->has_won) {
        weft_lanes_prefer(engine, activity, rival, trials->role);
        engine->counters.backend_changes++;
        note_success(trials, WEFT_OTHER_BACKEND);
    } else {
        weft_lanes_choose(engine, activity);
    }
    trials->has_won = won && !trials->has_won;
}

static void conclude(weft_engine *engine, weft_activity *activity, bool won, weft_time now)
{
    weft_trials *trials = &activity->trials;

    if (trials->change == WEFT_OTHER_BACKEND) {
        won &= weft_path_usable(activity->lanes.rival);
        conclude_backend(engine, activity, won);
    } else {
        conclude_flows(engine, activity, won);
        if (won)
            note_success(trials, WEFT_FEWER_FLOWS);
        if (won && trials->change == WEFT_MORE_FLOWS)
            note_success(trials, WEFT_MORE_FLOWS);
    }
    if (!won)
        note_failure(trials, trials->change);
    trials->stage = WEFT_TRIAL_NONE;
    trials->changed_at = won && !trials->has_won ? trials->changed_at : now;
    *meter_of(trials, trials->role) = (weft_meter){0};
}

static bool has_settled(const weft_activity *activity, const weft_delivery *delivery)
{
    weft_time changed_at = activity->trials.changed_at;

    WEFT_EACH_PATH (path, activity->peer) {
        const weft_flight *flight = weft_path_usable(path) ? &path->traffic->flight : NULL;
        if (flight && !weft_flight_empty(flight) &&
            weft_flight_at(flight, flight->first)->sent_at < changed_at)
            return false;
    }
    return delivery->sent_at >= changed_at;
}

static bool has_spell(const weft_meter *meter, unsigned fraction)
{
    return meter->time >= SPELL / fraction && meter->bytes >= SPELL_BYTES / fraction;
}

static void end_spell(weft_engine *engine, weft_activity *activity, unsigned role, weft_time now)
{
    weft_trials *trials = &activity->trials;
    weft_meter *meter = meter_of(trials, role);
    bool telling = engine->delivered - trials->all_bytes <= OTHERS_MOST * trials->own_bytes;

    for (weft_change change = 0; change < WEFT_CHANGES; change++)
        trials->changes[change].waited += meter->time;
    trials->role = (uint8_t)role;
    trials->before = weft_meter_megabits(meter);
    begin_spell(engine, trials, meter, meter->counted_to);
    if (telling && activity->peer->state == WEFT_PEER_OPEN)
        begin_trial(engine, activity, now);
}

void weft_trials_on_delivery(weft_engine *engine, weft_activity *activity,
                             const weft_delivery *delivery, weft_time now)
{
    weft_trials *trials = &activity->trials;
    weft_meter *meter = meter_of(trials, delivery->role);
    bool on_trial = trials->stage != WEFT_TRIAL_NONE;

    engine->delivered += delivery->bytes;
    trials->own_bytes += delivery->bytes;
    if (on_trial && (delivery->role != trials->role || trials->stage == WEFT_TRIAL_SCOUTING))
        return;
    /* A spell begins with an arrival, so that it counts no bytes that were on their way before. */
    if (trials->stage == WEFT_TRIAL_SETTLING || (meter->counted_to == 0 && trials->changed_at)) {
        if (!has_settled(activity, delivery))
            return;
        begin_spell(engine, trials, meter, delivery->arrived_at);
        trials->stage = on_trial ? WEFT_TRIAL_METERING : WEFT_TRIAL_NONE;
        return;
    }
    weft_meter_add(meter, delivery->bytes, delivery->sent_at, delivery->arrived_at);
    if (!on_trial && has_spell(meter, 1))
        end_spell(engine, activity, delivery->role, now);
    else if (on_trial && has_spell(meter, 1))
        conclude(engine, activity, weft_meter_megabits(meter) >= trials->needed, now);
    else if (on_trial && has_spell(meter, 4) &&
             weft_meter_megabits(meter) < (uint64_t)trials->before * BAD_PERCENT / 100)
        conclude(engine, activity, false, now);
}

void weft_trials_on_timer(weft_engine *engine, weft_activity *activity, weft_time now)
{
    weft_trials *trials = &activity->trials;
    unsigned lanes_widened = 0;

    if (now < weft_trials_deadline(trials))
        return;
    if (trials->stage == WEFT_TRIAL_SCOUTING && !weft_scouts_look(engine, activity, &lanes_widened))
        trials->deadline = now + weft_scouts_interval(activity);
    else if (lanes_widened > 0)
        try_more_flows(engine, activity, lanes_widened, now);
    else
        conclude(engine, activity, false, now);
}
