/* sizes.c: the sizes at which a transport changes protocol or starts another packet. */

#include "cases.h"
#include "job.h"
#include "message.h"
#include "options.h"

/* Thresholds include headers, so the payload that just reaches one lies somewhat below it. */
enum {
    BELOW = 80,
    ABOVE = 8
};

static void try_size(int peer, size_t size)
{
    batch both = {0};

    if (job.rank < peer) {
        message_send(to(peer, TAG_DATA, 0, size));
        message_receive(from(peer, TAG_DATA, 0, size));
    } else {
        message_receive(from(peer, TAG_DATA, 0, size));
        message_send(to(peer, TAG_DATA, 0, size));
    }
    batch_receive(&both, from(peer, TAG_DATA, 1, size));
    batch_send(&both, to(peer, TAG_DATA, 1, size));
    batch_wait(&both);
}

/* Thinned by a budget of bytes, so that small thresholds keep every size even under --scale. */
static void try_neighbourhood(int peer, size_t threshold)
{
    size_t stride = 1 + (BELOW + ABOVE) * threshold / job_share(12 * MIB);
    size_t phase = job.seed % stride;

    for (size_t size = threshold > BELOW ? threshold - BELOW : 0; size <= threshold + ABOVE; size++)
        if (size % stride == phase || size == threshold || size == threshold + 1)
            try_size(peer, size);
}

static void try_thresholds(int peer)
{
    for (size_t i = 0; i < options.around_count; i++)
        try_neighbourhood(peer, options.around[i]);
}

void case_sizes(void)
{
    job_meet_peers(try_thresholds);
}
