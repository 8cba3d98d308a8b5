/* threads.c: several threads in MPI at once, each talking to its twin on the same peer. */

#include <pthread.h>
#include <string.h>

#include "cases.h"
#include "job.h"
#include "message.h"

enum {
    THREADS = 4,
    WINDOW = 32
};

typedef struct {
    pthread_t thread;
    int peer, tag;
} worker;

static label mixed(int sender, int receiver, int tag, size_t round)
{
    label id = {sender, receiver, tag, round, 0};

    id.size = pattern_size(pattern_key(id), 256 * KIB);
    return id;
}

static void *work(void *argument)
{
    const worker *self = argument;

    for (size_t window = 0; window < job_share(12); window++) {
        batch pending = {0};

        for (size_t round = window * WINDOW; round < (window + 1) * WINDOW; round++) {
            label out = mixed(job.rank, self->peer, self->tag, round);

            batch_receive(&pending, mixed(self->peer, job.rank, self->tag, round));
            /* Blocking sends take another route through Open MPI. Few, since each may cost a time
             * slice when threads outnumber cores. */
            if (round % WINDOW == 0)
                message_send(out);
            else
                batch_send(&pending, out);
        }
        batch_wait(&pending);
    }
    return NULL;
}

static void exchange_in_threads(int peer)
{
    worker workers[THREADS];

    for (int i = 0; i < THREADS; i++) {
        workers[i] = (worker){.peer = peer, .tag = TAG_SPARE + i};
        int error = pthread_create(&workers[i].thread, NULL, work, &workers[i]);

        if (error)
            job_fail("cannot start a thread: %s", strerror(error));
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
}

void case_threads(void)
{
    job_meet_peers(exchange_in_threads);
}
