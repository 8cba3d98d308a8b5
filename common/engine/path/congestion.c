#include "common/engine/path/congestion.h"

#define INITIAL_WINDOW 32 /* RFC 9002, 7.2, has 10, for the Internet's shallower queues */
#define MINIMUM_WINDOW 2  /* 7.2 */

#define QUEUE_MAX     WEFT_MS /* what Linux's TCP keeps below itself */
#define CONGESTED_FOR WEFT_S  /* outlasts a few of that TCP's timeouts */

/* A queue of our own drains in a few rounds of cuts. One that stands for this long is somebody
 * else's, or the route has become longer (RFC 9002, 5.2). */
#define MIN_RTT_LASTS WEFT_S

/* Once a queue has overflowed, we keep to a part of it. TCP sends up to 64 KiB at once, and loses
 * all of that unless there is room. What stands even so is not of our making. */
#define DEPTH_SHARE    4
#define SHALLOW_MIN    (100 * WEFT_US) /* less is a peer's polling loop */
#define SHALLOW_WINDOW 16
#define SHALLOW_LASTS  (100 * WEFT_MS)

/* An unused window halves this often, which is the least timeout of Linux's TCP (RFC 2861, 3). */
#define IDLE_HALF_LIFE (200 * WEFT_MS)

/* The window is spread over half of the least round trip, so that slow start can still double it
 * (RFC 9002, 7.7). A burst may be one run of datagrams, since that costs no more than a packet. */
#define PACING_GAIN 2
#define BURST_MAX   64

/* A longer round trip than any cluster has is a peer that was stopped, and no reason to wait. */
#define PACED_RTT_MAX (100 * WEFT_MS)

static void set_window(weft_congestion *congestion, uint64_t cwnd)
{
    congestion->cwnd = (uint32_t)weft_clamp(cwnd, MINIMUM_WINDOW, congestion->ceiling);
}

void weft_congestion_init(weft_congestion *congestion, uint32_t ceiling, uint32_t seed,
                          weft_time now)
{
    *congestion = (weft_congestion){.ceiling = ceiling,
                                    .ssthresh = UINT32_MAX,
                                    .flows = 1,
                                    .used_at = now,
                                    .round_min_rtt = WEFT_NEVER,
                                    .min_rtt = WEFT_NEVER};
    set_window(congestion, seed ? seed : INITIAL_WINDOW);
}

void weft_congestion_share(weft_congestion *congestion, uint32_t ceiling, unsigned flows)
{
    congestion->ceiling = ceiling / flows;
    congestion->flows = flows;
    set_window(congestion, congestion->cwnd);
}

void weft_congestion_validate(weft_congestion *congestion, weft_time now)
{
    while (congestion->cwnd > INITIAL_WINDOW && now >= congestion->used_at + IDLE_HALF_LIFE) {
        /* Slow start may regain most of it. */
        congestion->ssthresh =
            (uint32_t)weft_max(congestion->ssthresh, congestion->cwnd - congestion->cwnd / 4);
        set_window(congestion, weft_max(congestion->cwnd / 2, INITIAL_WINDOW));
        congestion->used_at += IDLE_HALF_LIFE;
    }
}

void weft_congestion_on_sent(weft_congestion *congestion, uint32_t count, weft_time now)
{
    if (count < 2 || congestion->min_rtt == WEFT_NEVER)
        return;

    weft_time interval =
        weft_min(congestion->min_rtt, PACED_RTT_MAX) / PACING_GAIN / congestion->cwnd;
    weft_time saved_since = now - weft_min(now, BURST_MAX * interval);
    congestion->paced_until = weft_max(congestion->paced_until, saved_since) + count * interval;
}

void weft_congestion_on_ack(weft_congestion *congestion, uint64_t newest, uint32_t count,
                            uint32_t in_flight, weft_time now)
{
    if (!weft_congestion_busy(congestion, in_flight))
        return;
    congestion->used_at = now;
    if (newest < congestion->recovery_end)
        return;
    if (congestion->cwnd < congestion->ssthresh) {
        set_window(congestion, (uint64_t)congestion->cwnd + count);
        return;
    }
    congestion->earned += count;
    if (congestion->earned >= congestion->cwnd) {
        congestion->earned -= congestion->cwnd;
        set_window(congestion, (uint64_t)congestion->cwnd + 1);
    }
}

void weft_congestion_on_arrived(weft_congestion *congestion, weft_range numbers)
{
    const weft_range *lost = &congestion->lost;

    if (lost->end == 0 || numbers.start > lost->start || numbers.end < lost->end)
        return;
    set_window(congestion, weft_max(congestion->cwnd, congestion->prior_cwnd));
    congestion->ssthresh = congestion->prior_ssthresh;
    congestion->recovery_end = congestion->congested_until = congestion->depth = 0;
    congestion->lost = (weft_range){0, 0};
}

/* A queue spreads acknowledgements over the round trip. A process that was off its core makes as
 * long a one, but sends them all at once. */
static bool queue_stands(const weft_congestion *congestion)
{
    return congestion->round_min_rtt - congestion->min_rtt >
           weft_max(QUEUE_MAX, 2 * congestion->round_gap);
}

static bool shallow_queue_stands(const weft_congestion *congestion)
{
    weft_time least = weft_max(congestion->min_rtt / 2, SHALLOW_MIN);

    return congestion->depth && congestion->round_min_rtt - congestion->min_rtt >
                                    weft_max(congestion->depth / DEPTH_SHARE, least);
}

static void drain_queue(weft_congestion *congestion, uint32_t least_of_all_flows)
{
    uint32_t least = least_of_all_flows / congestion->flows;

    if (congestion->cwnd <= least)
        return;
    set_window(congestion, weft_max(congestion->cwnd - congestion->cwnd / 4, least));
    congestion->ssthresh = congestion->cwnd;
}

static void end_round(weft_congestion *congestion, weft_time now)
{
    if (!shallow_queue_stands(congestion))
        congestion->depth_at = now;
    else if (now >= congestion->depth_at + SHALLOW_LASTS)
        congestion->depth = 0;
    else
        drain_queue(congestion, SHALLOW_WINDOW);

    if (!queue_stands(congestion))
        congestion->min_rtt_at = now;
    else if (now >= congestion->min_rtt_at + MIN_RTT_LASTS)
        congestion->min_rtt = congestion->round_min_rtt;
    else
        drain_queue(congestion, INITIAL_WINDOW);
    congestion->round_min_rtt = WEFT_NEVER;
    congestion->round_gap = 0;
}

void weft_congestion_on_rtt(weft_congestion *congestion, uint64_t number, uint64_t next,
                            weft_time rtt, weft_time now)
{
    congestion->min_rtt = weft_min(congestion->min_rtt, rtt);
    congestion->paced_until = weft_min(congestion->paced_until, now + congestion->min_rtt);
    congestion->round_min_rtt = weft_min(congestion->round_min_rtt, rtt);
    congestion->round_gap = weft_max(congestion->round_gap, now - congestion->sampled_at);
    congestion->sampled_at = now;
    congestion->latest_rtt = rtt;
    if (number >= congestion->round_end) {
        end_round(congestion, now);
        congestion->round_end = next;
    }
}

void weft_congestion_on_loss(weft_congestion *congestion, uint64_t number, uint64_t next,
                             weft_time now)
{
    congestion->congested_until = now + CONGESTED_FOR;
    congestion->lost.end = number + 1;
    if (number < congestion->recovery_end)
        return;
    if (congestion->latest_rtt > congestion->min_rtt)
        congestion->depth = weft_max(congestion->depth - congestion->depth / 8,
                                     congestion->latest_rtt - congestion->min_rtt);
    congestion->depth_at = now;
    congestion->lost.start = number;
    congestion->prior_cwnd = congestion->cwnd;
    congestion->prior_ssthresh = congestion->ssthresh;
    /* Slow start overshoots by up to a whole window. Later CUBIC's gentler cut keeps the link full
     * (RFC 9438, 4.6). */
    uint64_t tenths = congestion->cwnd < congestion->ssthresh ? 5 : 7;
    set_window(congestion, congestion->cwnd * tenths / 10);
    congestion->ssthresh = congestion->cwnd;
    congestion->recovery_end = next;
    congestion->earned = 0;
}

void weft_congestion_on_stall(weft_congestion *congestion, weft_time now)
{
    congestion->congested_until = now + CONGESTED_FOR;
}
