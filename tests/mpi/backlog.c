/* backlog.c: eight threads leave more messages outstanding to one peer than Open MPI's 16-bit
 * sequence numbers can tell apart. --scale does not apply. */

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "cases.h"
#include "job.h"
#include "message.h"

enum {
    THREADS = 8,
    EACH = 8500,
    LARGE_EVERY = 1000
};

typedef struct {
    pthread_t thread;
    pthread_barrier_t *all_posted;
    int peer, tag;
} sender;

static label numbered(int source, int destination, int tag, size_t round)
{
    label id = {source, destination, tag, round, 0};

    id.size = pattern_size(pattern_key(id), round % LARGE_EVERY ? 300 : 256 * KIB);
    return id;
}

static void *send_all(void *argument)
{
    const sender *self = argument;
    batch sends = {0};

    for (size_t round = 0; round < EACH; round++)
        batch_send(&sends, numbered(job.rank, self->peer, self->tag, round));
    pthread_barrier_wait(self->all_posted);
    /* Not batch_wait, which would look at every request for each that completes. */
    for (int i = 0; i < sends.count; i++) {
        MPI_Wait(&sends.requests[i], MPI_STATUS_IGNORE);
        message_sent(sends.messages[i]);
    }
    free(sends.messages);
    free(sends.requests);
    return NULL;
}

/* Always takes the oldest message, which must be the next of its thread. */
static void receive_all(int peer)
{
    size_t next[THREADS] = {0};

    for (int i = 0; i < THREADS * EACH; i++) {
        MPI_Status status;

        MPI_Probe(peer, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
        int thread = status.MPI_TAG - TAG_SPARE;

        if (thread < 0 || thread >= THREADS)
            job_fail("message %d from rank %d has tag %d", i, peer, status.MPI_TAG);
        message_receive(numbered(peer, job.rank, status.MPI_TAG, next[thread]++));
    }
}

static void exchange_backlogs(int peer)
{
    sender senders[THREADS];
    pthread_barrier_t all_posted;

    pthread_barrier_init(&all_posted, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++) {
        senders[i] = (sender){.all_posted = &all_posted, .peer = peer, .tag = TAG_SPARE + i};
        int error = pthread_create(&senders[i].thread, NULL, send_all, &senders[i]);

        if (error)
            job_fail("cannot start a thread: %s", strerror(error));
    }
    pthread_barrier_wait(&all_posted);
    receive_all(peer);
    for (int i = 0; i < THREADS; i++)
        pthread_join(senders[i].thread, NULL);
    pthread_barrier_destroy(&all_posted);
}

void case_backlog(void)
{
    job_meet_peers(exchange_backlogs);
}
