/* random.c: a seeded mix of sizes, modes and peers. All ranks walk one list of transfers in the
 * same order, so the earliest unfinished one can always proceed and blocking calls are safe. */

#include <stdbool.h>

#include "cases.h"
#include "job.h"
#include "message.h"

enum {
    EPOCH = 48, /* transfers between two waits */
    TAGS = 3
};

typedef struct {
    label id;
    bool synchronous, send_blocks, receive_blocks;
    bool late; /* the receive is posted only at the end of the epoch */
} transfer;

static transfer plan(size_t round)
{
    uint64_t draw = pattern_mix(job.seed, round);
    uint64_t choices = pattern_mix(draw, 0);
    int sender = (int)(pattern_mix(draw, 1) % job.ranks);
    int distance = 1 + (int)(pattern_mix(draw, 2) % (job.ranks - 1));
    bool late = (choices & 3) == 0, big = (choices >> 8) % 8 == 0;
    /* Late transfers have tags of their own, or a later receive would take their message. */
    int tag = TAG_SPARE + (int)(pattern_mix(draw, 3) % TAGS) + (late ? TAGS : 0);
    size_t size = pattern_size(pattern_mix(draw, 4), big ? 2 * MIB : 32 * KIB);

    return (transfer){.id = {sender, (sender + distance) % job.ranks, tag, round, size},
                      .synchronous = (choices >> 2 & 3) == 0,
                      .send_blocks = !late && (choices >> 4 & 3) == 0,
                      .receive_blocks = (choices >> 6 & 3) == 0,
                      .late = late};
}

static void start_send(batch *pending, transfer next)
{
    if (next.send_blocks)
        (next.synchronous ? message_ssend : message_send)(next.id);
    else
        (next.synchronous ? batch_ssend : batch_send)(pending, next.id);
}

static void start_receive(batch *pending, transfer next)
{
    if (next.receive_blocks)
        message_receive(next.id);
    else
        batch_receive(pending, next.id);
}

static void run_epoch(size_t first)
{
    batch pending = {0};

    for (size_t round = first; round < first + EPOCH; round++) {
        transfer next = plan(round);

        if (next.id.sender == job.rank)
            start_send(&pending, next);
        else if (next.id.receiver == job.rank && !next.late)
            start_receive(&pending, next);
    }
    for (size_t round = first; round < first + EPOCH; round++) {
        transfer next = plan(round);

        if (next.id.receiver == job.rank && next.late)
            start_receive(&pending, next);
    }
    batch_wait(&pending);
}

void case_random(void)
{
    for (size_t epoch = 0; epoch < job_scaled(200); epoch++)
        run_epoch(epoch * EPOCH);
}
