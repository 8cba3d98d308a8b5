#include "common/engine/quickest.h"

#include "common/engine/batch.h"
#include "common/engine/paths.h"
#include "common/engine/state.h"

/* A survey waits until the quickest path has sent this many packets, and this much time has passed.
 * The backends of one rail differ less than rails do, and so are worth fewer pings. */
#define SURVEY_PACKETS 256
#define LANES_EVERY    (10 * WEFT_MS)
#define BACKENDS_EVERY (100 * WEFT_MS)

/* A later lane takes over if it answers in half of the time, less the margin. */
#define LANE_MARGIN (10 * WEFT_US)

/* A later backend does if its one ping beats the best of the present one's packets by an eighth,
 * this often in a row. A peer that computes stretches any other measure. */
#define BACKEND_WINS 3

static bool take_turn(weft_survey *survey, const weft_activity *activity, weft_time every,
                      weft_time now)
{
    uint64_t number = activity->lanes.quick->traffic->flight.next;

    if (now < survey->at + every || number - survey->number < SURVEY_PACKETS)
        return false;
    *survey = (weft_survey){now, number};
    return true;
}

/* It is as long as the packets that the path would carry. */
static void ping(weft_engine *engine, weft_activity *activity, weft_path *path, weft_time now)
{
    if (path != activity->lanes.quick && weft_flight_empty(&path->traffic->flight))
        weft_batch_send_padded(engine, activity, path,
                               (uint16_t)weft_min(activity->lanes.tiny_size, path->mtu.current),
                               false, now);
}

static void prefer(weft_engine *engine, weft_activity *activity, weft_path *quickest)
{
    weft_lanes_prefer(engine, activity, quickest, WEFT_ROLE_TINY);
    activity->surveys.of_lanes.number = activity->surveys.of_backends.number =
        quickest->traffic->flight.next;
}

/* Or what is left of it from before a pause. 0 if the path was never timed. */
static weft_time latest_rtt(const weft_path *path)
{
    return path->traffic->latest_rtt ? path->traffic->latest_rtt : path->rtt.smoothed;
}

/* An idle lane answers sooner than a busy one, so one that is known to be narrow never wins. A lane
 * that ranks higher only has to be as quick, so that chance cannot displace it for good. */
static bool is_quicker(const weft_lane *lane, const weft_lane *present)
{
    weft_time answer = latest_rtt(lane->quick);
    weft_time usual = present->quick->rtt.smoothed;
    uint64_t megabits = weft_meter_megabits(&lane->bulk->traffic->lane.rate);
    bool sooner = lane < present ? answer < weft_min(usual, latest_rtt(present->quick))
                                 : 2 * answer + LANE_MARGIN < usual;

    return answer > 0 && sooner &&
           (megabits == 0 ||
            2 * megabits > weft_meter_megabits(&present->bulk->traffic->lane.rate));
}

static void survey_lanes(weft_engine *engine, weft_activity *activity, weft_time now)
{
    const weft_lane *present = weft_lanes_of(engine, activity, activity->lanes.quick);
    weft_path *winner = NULL;

    WEFT_EACH_LANE (lane, activity)
        if (lane != present && is_quicker(lane, present))
            winner = lane->quick;
    if (winner)
        prefer(engine, activity, winner);
    WEFT_EACH_LANE (lane, activity)
        ping(engine, activity, lane->quick, now);
}

/* A stream of the kernel's is never the quickest, and a ping would keep its connection open. */
static bool is_sibling(const weft_engine *engine, const weft_path *path, const weft_path *present)
{
    return path != present && weft_path_usable(path) && !weft_path_flow(path) &&
           !engine->config.devices[path->device_id].can_probe &&
           weft_paths_share_rails(engine, path, present);
}

/* Here too, one that ranks higher only has to be as quick. */
static bool beats(const weft_engine *engine, weft_path *path, const weft_path *present)
{
    weft_timing *timing = &path->traffic->timing;
    weft_time answer = timing->least_rtt;

    if (weft_lanes_cost(engine, path, WEFT_ROLE_TINY) <
        weft_lanes_cost(engine, present, WEFT_ROLE_TINY))
        return answer > 0 && answer < weft_min(present->rtt.smoothed, latest_rtt(present));
    timing->wins = answer > 0 && answer + answer / 8 < present->traffic->timing.least_rtt
                       ? timing->wins + 1
                       : 0;
    return timing->wins >= BACKEND_WINS;
}

static void survey_backends(weft_engine *engine, weft_activity *activity, weft_time now)
{
    weft_path *present = activity->lanes.quick;
    weft_path *winner = NULL;

    WEFT_EACH_PATH (path, activity->peer) {
        if (!is_sibling(engine, path, present))
            continue;
        winner = beats(engine, path, present) ? path : winner;
        path->traffic->timing.least_rtt = 0;
        ping(engine, activity, path, now);
    }
    present->traffic->timing = (weft_timing){0};
    if (winner) {
        prefer(engine, activity, winner);
        engine->counters.backend_changes++;
    }
}

void weft_quickest_on_timer(weft_engine *engine, weft_activity *activity, weft_time now)
{
    weft_surveys *surveys = &activity->surveys;

    if (activity->lanes.count > 1 && take_turn(&surveys->of_lanes, activity, LANES_EVERY, now))
        survey_lanes(engine, activity, now);
    if (activity->lanes.count > 0 &&
        take_turn(&surveys->of_backends, activity, BACKENDS_EVERY, now))
        survey_backends(engine, activity, now);
}
