/* counted.c: exactly the traffic that was asked for, so that a test can predict a transport's
 * counters. --scale does not apply. */

#include "cases.h"
#include "job.h"
#include "message.h"
#include "options.h"

enum {
    STREAM_WINDOW = 64
};

void case_pingpong(void)
{
    int last = job.ranks - 1;

    for (size_t round = 0; round < options.count; round++) {
        if (job.rank == 0) {
            message_send(to(last, TAG_DATA, round, options.size));
            message_receive(from(last, TAG_DATA, round, options.size));
        } else if (job.rank == last) {
            message_receive(from(0, TAG_DATA, round, options.size));
            message_send(to(0, TAG_DATA, round, options.size));
        }
    }
}

static void send_window(int peer, size_t first, size_t end)
{
    batch sends = {0};

    for (size_t round = first; round < end; round++)
        batch_send(&sends, to(peer, TAG_DATA, round, options.size));
    batch_wait(&sends);
    cue_receive(peer);
}

static void receive_window(int peer, size_t first, size_t end)
{
    batch receives = {0};

    for (size_t round = first; round < end; round++)
        batch_receive(&receives, from(peer, TAG_DATA, round, options.size));
    batch_wait(&receives);
    cue_send(peer);
}

void case_stream(void)
{
    int last = job.ranks - 1;

    for (size_t first = 0; first < options.count; first += STREAM_WINDOW) {
        size_t end = first + STREAM_WINDOW < options.count ? first + STREAM_WINDOW : options.count;

        if (job.rank == 0)
            send_window(last, first, end);
        else if (job.rank == last)
            receive_window(0, first, end);
    }
}

void case_all_to_all(void)
{
    for (size_t round = 0; round < options.count; round++) {
        batch all = {0};

        for (int step = 1; step < job.ranks; step++) {
            int peer = (job.rank + step) % job.ranks;

            batch_receive(&all, from(peer, TAG_DATA, round, options.size));
            batch_send(&all, to(peer, TAG_DATA, round, options.size));
        }
        batch_wait(&all);
    }
}
