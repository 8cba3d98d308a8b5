/* away.c: ranks that are computing, or already finalizing, when their peers need them. */

#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "away.h"
#include "cases.h"
#include "job.h"
#include "message.h"
#include "options.h"

enum {
    AWAY_MESSAGES = 24,
    WATCH_MS = 10,
    STAGGER_MS = 600 /* from the first rank's MPI_Finalize to the last one's */
};

/* A signal is a file, so that it passes between ranks without any call to MPI. */
static void signal_path(char path[PATH_MAX], int sender, int receiver)
{
    snprintf(path, PATH_MAX, "%s/signal-%d-to-%d", options.signals, sender, receiver);
}

static void create_file(const char *path)
{
    FILE *file = fopen(path, "wx");

    /* Between guests, creating a file takes two steps, and the peer may take it after the first. */
    if (file)
        fclose(file);
    else if (errno != ENOENT || access(options.signals, W_OK) != 0)
        job_fail("cannot create %s: %s", path, strerror(errno));
}

/* Takes the file away, which readies a signal for its next use. */
static bool await_file(const char *path)
{
    for (size_t waited_ms = 0; unlink(path) != 0; waited_ms++) {
        if (waited_ms >= options.patience * 1000)
            return false;
        job_nap(1);
    }
    return true;
}

void signal_give(int peer)
{
    char path[PATH_MAX];

    signal_path(path, job.rank, peer);
    create_file(path);
}

void signal_await(int peer, const char *meaning)
{
    char path[PATH_MAX];

    signal_path(path, peer, job.rank);
    if (!await_file(path))
        job_fail("after %zu s outside MPI, no signal that rank %d %s", options.patience, peer,
                 meaning);
}

static label eager(int sender, int receiver, size_t visit, size_t index)
{
    label id = {sender, receiver, TAG_DATA, visit * AWAY_MESSAGES + index, 0};

    /* Half of the visits are all tiny: that is what a transport would hold back to pack. */
    id.size = pattern_size(pattern_key(id), visit & 2 ? options.eager : 64);
    return id;
}

static void send_and_leave(int peer, size_t visit)
{
    bool blocking = visit % 2 == 0;
    batch sends = {0};

    cue_receive(peer);
    for (size_t i = 0; i < AWAY_MESSAGES; i++) {
        if (blocking)
            message_send(eager(job.rank, peer, visit, i));
        else
            batch_send(&sends, eager(job.rank, peer, visit, i));
    }
    signal_await(peer, blocking ? "received what MPI_Send sent" : "received what MPI_Isend sent");
    batch_wait(&sends);
}

static void receive_and_signal(int peer, size_t visit)
{
    cue_send(peer);
    for (size_t i = 0; i < AWAY_MESSAGES; i++)
        message_receive(eager(peer, job.rank, visit, i));
    signal_give(peer);
}

static void take_turns_away(int peer)
{
    /* Many visits, so that on a lossy network some lose their very last packet. */
    size_t visits = 4 * job_share(10);

    for (size_t visit = 0; visit < visits; visit++) {
        (job.rank < peer ? send_and_leave : receive_and_signal)(peer, visit);
        (job.rank < peer ? receive_and_signal : send_and_leave)(peer, visit);
    }
}

void case_away(void)
{
    job_meet_peers(take_turns_away);
}

/* Every other rank sends to the last, which has made no MPI call that could set up a path. */
void case_away_at_init(void)
{
    int absent = job.ranks - 1;

    if (job.rank != absent) {
        signal_await(absent, "left MPI_Init");
        message_send(to(absent, TAG_DATA, 0, options.size));
        signal_give(absent);
        return;
    }
    for (int peer = 0; peer < absent; peer++)
        signal_give(peer);
    for (int peer = 0; peer < absent; peer++)
        signal_await(peer, "completed its first MPI_Send");
    for (int peer = 0; peer < absent; peer++)
        message_receive(from(peer, TAG_DATA, 0, options.size));
}

static void send_from_outside(int peer)
{
    batch sends = {0};

    signal_await(peer, "posted its receive");
    batch_send(&sends, to(peer, TAG_DATA, 0, options.size));
    signal_give(peer);
    signal_await(peer, "stopped watching its buffer");
    batch_wait(&sends);
}

/* MPI forbids a look at the buffer, but any call that asks would itself move the data. */
static void receive_from_outside(int peer)
{
    label id = from(peer, TAG_DATA, 0, options.size);
    message expected = message_outgoing(id);
    batch receives = {0};
    bool arrived = false;

    batch_receive(&receives, id);
    signal_give(peer);
    signal_await(peer, "started its send");
    for (size_t waited_ms = 0; !arrived && waited_ms < options.pause; waited_ms += WATCH_MS) {
        job_nap(WATCH_MS);
        arrived = memcmp(receives.messages[0].memory.data, expected.memory.data, id.size) == 0;
    }
    printf("overlap rank=%d arrived=%d\n", job.rank, arrived);
    fflush(stdout);
    signal_give(peer);
    batch_wait(&receives);
    message_sent(expected);
}

static void take_turns_outside(int peer)
{
    (job.rank < peer ? send_from_outside : receive_from_outside)(peer);
    (job.rank < peer ? receive_from_outside : send_from_outside)(peer);
}

void case_overlap(void)
{
    job_meet_peers(take_turns_outside);
}

/* Each job leaves a file for each meeting, and waits until the other has done so too. */
static void meet_other_job(void)
{
    static unsigned meetings;
    char path[PATH_MAX];

    if (options.seed != 1 && options.seed != 2)
        job_fail("--seed must be 1 in one job and 2 in the other");
    meetings++;
    snprintf(path, sizeof path, "%s/meeting-%u-%zu", options.signals, meetings, options.seed);
    create_file(path);
    snprintf(path, sizeof path, "%s/meeting-%u-%zu", options.signals, meetings, 3 - options.seed);
    if (!await_file(path))
        job_fail("the other job did not come within %zu s", options.patience);
}

void case_meet(void)
{
    if (job.rank == 0)
        meet_other_job();
    MPI_Barrier(MPI_COMM_WORLD);
}

/* During the meeting, a test can cut off all that goes to the last rank. */
void case_last_word(void)
{
    int last = job.ranks - 1;

    if (job.rank == 0) {
        cue_send(last);
        message_receive(from(last, TAG_DATA, 0, options.size));
    } else if (job.rank == last) {
        cue_receive(0);
        meet_other_job();
        message_send(to(0, TAG_DATA, 0, options.size));
    }
}

/* The last rank goes first. Each leaves its parting messages with ranks that are still napping, so
 * any that are lost must be resent from inside MPI_Finalize. */
void case_staggered(void)
{
    int last = job.ranks - 1;

    MPI_Barrier(MPI_COMM_WORLD);
    job_nap((unsigned)(STAGGER_MS * (last - job.rank) / last));
    for (int peer = job.rank + 1; peer <= last; peer++)
        for (size_t i = 0; i < AWAY_MESSAGES; i++)
            message_receive(eager(peer, job.rank, 0, i));
    for (int peer = 0; peer < job.rank; peer++)
        for (size_t i = 0; i < AWAY_MESSAGES; i++)
            message_send(eager(job.rank, peer, 0, i));
}
