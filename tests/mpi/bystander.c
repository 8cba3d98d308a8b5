/* bystander.c: a message from a healthy rank, while others are stopped in the middle of theirs. */

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "away.h"
#include "cases.h"
#include "job.h"
#include "message.h"
#include "options.h"

/* A child stops this process, as a debugger would, until rank 0 says. */
static void be_stopped(void)
{
    pid_t rank = getpid();
    pid_t child = fork();

    if (child < 0)
        job_fail("cannot fork: %s", strerror(errno));
    if (child == 0) {
        kill(rank, SIGSTOP);
        signal_give(0);
        signal_await(0, "received the last rank's message");
        kill(rank, SIGCONT);
        _exit(0);
    }
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
}

static void send_and_stop(void)
{
    batch sends = {0};

    message_send(to(0, TAG_DATA, 0, options.size));
    batch_send(&sends, to(0, TAG_DATA, 1, options.size));
    cue_receive(0);
    be_stopped();
    batch_wait(&sends);
}

static void receive_past_the_stopped(int last)
{
    batch stuck = {0};
    int index;
    int arrived;

    for (int peer = 1; peer < last; peer++) {
        message_receive(from(peer, TAG_DATA, 0, options.size));
        MPI_Probe(peer, TAG_DATA, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        cue_send(peer);
        signal_await(peer, "was stopped");
    }
    for (int peer = 1; peer < last; peer++)
        batch_receive(&stuck, from(peer, TAG_DATA, 1, options.size));
    cue_send(last);
    message_receive(from(last, TAG_DATA, 0, options.size));
    MPI_Testany(stuck.count, stuck.requests, &index, &arrived, MPI_STATUS_IGNORE);
    if (arrived)
        job_fail("a stopped rank's message arrived, so --size is too small or ranks are too few");
    for (int peer = 1; peer < last; peer++)
        signal_give(peer);
    batch_wait(&stuck);
}

void case_bystander(void)
{
    int last = job.ranks - 1;

    if (job.rank == 0) {
        receive_past_the_stopped(last);
    } else if (job.rank < last) {
        send_and_stop();
    } else {
        cue_receive(0);
        message_send(to(0, TAG_DATA, 0, options.size));
    }
}
