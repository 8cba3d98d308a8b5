/* stopped.c: the last rank stops, as at a breakpoint, until the test continues it. */

#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#include "cases.h"
#include "job.h"
#include "message.h"

static const size_t sizes[] = {8, 20000, 3000000};

enum {
    /* For the last rank to have stopped by the time that the others act. */
    HEAD_START_MS = 300
};

static void stop(void)
{
    printf("stopping pid=%d\n", (int)getpid());
    fflush(stdout);
    raise(SIGSTOP);
}

static void start_all(batch *pending, int peer, bool sending)
{
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        if (sending)
            batch_send(pending, to(peer, TAG_DATA, i, sizes[i]));
        else
            batch_receive(pending, from(peer, TAG_DATA, i, sizes[i]));
    }
}

static void stop_last_rank(bool it_sends)
{
    int last = job.ranks - 1;
    batch pending = {0};

    if (job.rank == last) {
        for (int peer = 0; peer < last; peer++)
            start_all(&pending, peer, it_sends);
        stop();
    } else {
        job_nap(HEAD_START_MS);
        start_all(&pending, last, !it_sends);
    }
    batch_wait(&pending);
}

void case_stopped_receiver(void)
{
    stop_last_rank(false);
}

void case_stopped_sender(void)
{
    stop_last_rank(true);
}
