#include "common/engine/stream/burst.h"

#define SEND_GAP (30 * WEFT_US) /* longer than a turn of a loop that does little but send */

/* With no send and no poll for this long, the program is computing. */
#define POLL_GAP (100 * WEFT_US)

/* The back-off starts from one message, since a barrier between two bursts can look like a blocking
 * sender. One failure outweighs about 20 good bursts. At the most, a program that changes its ways
 * loses a few milliseconds. */
#define BACKOFF_GROWTH 4
#define BACKOFF_DECAY  16
#define BACKOFF_MAX    1024

/* Setting a timer costs as much as sending a packet. A program that has polled after this many
 * bursts gets the longer delay, so that one timer serves several of them. */
#define TRUSTED_AFTER 16
#define FLUSH_SOON    (50 * WEFT_US)
#define FLUSH_LATER   (400 * WEFT_US)

static void back_off(weft_burst *burst, uint64_t least)
{
    uint64_t grown = weft_max(least, (uint64_t)BACKOFF_GROWTH * burst->backoff);

    burst->skips = burst->backoff = (uint32_t)weft_min(grown, BACKOFF_MAX);
}

/* A pause that the scheduler made says nothing of the program, and a shared core has many. */
static bool was_off_core(weft_burst *burst, weft_time now)
{
    weft_time before = burst->off_core;

    burst->off_core = now - weft_min(now - 1, burst->cpu_time(burst->context));
    return before && burst->off_core + POLL_GAP >= before + (now - burst->sent_at);
}

static void judge(weft_burst *burst, weft_time now)
{
    if (now > burst->sent_at + POLL_GAP) {
        if (was_off_core(burst, now))
            return;
        back_off(burst, UINT64_C(2) * burst->sends);
        burst->polled = 0;
    } else if (burst->held && !burst->packed) {
        back_off(burst, 1);
    } else {
        burst->backoff -= (burst->backoff + BACKOFF_DECAY - 1) / BACKOFF_DECAY;
        burst->polled += burst->polled < TRUSTED_AFTER;
    }
}

void weft_burst_on_poll(weft_burst *burst, weft_time now)
{
    if (burst->sends > 1)
        judge(burst, now);
    burst->number++;
    burst->sends = 0;
    burst->held = burst->packed = false;
}

static bool follows(const weft_burst *burst, const weft_burst_part *part)
{
    return part->number == burst->number + 1;
}

bool weft_burst_may_hold(weft_burst *burst, const weft_burst_part *part, weft_time now)
{
    if (burst->sends > 0 && now > burst->sent_at + POLL_GAP)
        weft_burst_on_poll(burst, now);
    return follows(burst, part) && burst->skips == 0 && now < burst->sent_at + SEND_GAP;
}

void weft_burst_on_send(weft_burst *burst, weft_burst_part *part, bool held, weft_time now)
{
    if (follows(burst, part))
        burst->skips -= burst->skips > 0;
    else
        *part = (weft_burst_part){.number = burst->number + 1};
    part->held += held;
    burst->held |= held;
    burst->packed |= part->held > 1;
    burst->sends += burst->sends < BACKOFF_MAX;
    burst->sent_at = now;
}

weft_time weft_burst_flush_delay(const weft_burst *burst)
{
    return burst->polled < TRUSTED_AFTER ? FLUSH_SOON : FLUSH_LATER;
}
