/* processes.c: ranks that fork, and ranks that end without MPI_Finalize, all in mid-traffic. */

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cases.h"
#include "job.h"
#include "message.h"

enum {
    CHILD_STATUS = 17,
    ABORT_STATUS = 42,
    DESCRIPTORS = 1024
};

static void start_traffic(batch *pending, int peer, size_t round)
{
    static const size_t sizes[] = {8, 1000, 30000, 300000, 3000000};

    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        batch_receive(pending, from(peer, TAG_DATA, round, sizes[i]));
        batch_send(pending, to(peer, TAG_DATA, round, sizes[i]));
    }
    /* The answer shows that the transfers have begun. */
    MPI_Sendrecv(NULL, 0, MPI_BYTE, peer, TAG_CUE, NULL, 0, MPI_BYTE, peer, TAG_CUE, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
}

static void expect_exit(const char *who, int status)
{
    if (!WIFEXITED(status) || WEXITSTATUS(status) != CHILD_STATUS)
        job_fail("%s ended with wait status 0x%x", who, (unsigned)status);
}

/* Checks and ruins its copies of the buffers, and lives on until the parent closes the pipe. It
 * leaves by exit, which runs every library's destructors. */
static _Noreturn void be_child(const batch *pending, int lifeline)
{
    char nothing;

    for (int i = 0; i < pending->count; i++) {
        message copy = pending->messages[i];

        if (copy.id.sender == job.rank) {
            message original = message_outgoing(copy.id);

            if (memcmp(copy.memory.data, original.memory.data, copy.id.size) != 0)
                _exit(1);
            message_sent(original);
        }
        pattern_spoil(copy.id, copy.memory.data);
    }
    exit(read(lifeline, &nothing, 1) == 0 ? CHILD_STATUS : 1);
}

static void fork_in_traffic(int peer, size_t round)
{
    batch pending = {0};
    int lifeline[2];
    int status;

    start_traffic(&pending, peer, round);
    if (pipe(lifeline) != 0)
        job_fail("cannot make a pipe: %s", strerror(errno));
    pid_t child = fork();

    if (child < 0)
        job_fail("cannot fork: %s", strerror(errno));
    if (child == 0) {
        close(lifeline[1]);
        be_child(&pending, lifeline[0]);
    }
    batch_wait(&pending);
    start_traffic(&pending, peer, round + 1);
    close(lifeline[0]);
    close(lifeline[1]);
    if (waitpid(child, &status, 0) != child)
        job_fail("cannot wait for the child: %s", strerror(errno));
    expect_exit("the child", status);
    expect_exit("the shell", system("exit 17")); /* NOLINT(cert-env33-c): it is what is tested */
    batch_wait(&pending);
}

static void fork_repeatedly(int peer)
{
    for (size_t round = 0; round < job_share(10); round++)
        fork_in_traffic(peer, 2 * round);
}

/* Open MPI's own sockets are all streams, so any other is the transport's. */
static void check_sockets_close_on_exec(void)
{
    for (int descriptor = STDERR_FILENO + 1; descriptor < DESCRIPTORS; descriptor++) {
        int type;
        socklen_t length = sizeof type;

        if (getsockopt(descriptor, SOL_SOCKET, SO_TYPE, &type, &length) == 0 &&
            type != SOCK_STREAM && fcntl(descriptor, F_GETFD) == 0)
            job_fail("a program that this rank starts would inherit socket %d", descriptor);
    }
}

void case_fork(void)
{
    job_meet_peers(fork_repeatedly);
    check_sockets_close_on_exec();
}

/* Returns on the last rank only. The others wait for a message that it never sends. */
static void strand_the_others(void)
{
    static batch pending;
    int last = job.ranks - 1;

    if (job.rank != last) {
        start_traffic(&pending, last, 0);
        cue_receive(last);
        job_fail("a message came that was never sent");
    }
    for (int peer = 0; peer < last; peer++)
        start_traffic(&pending, peer, 0);
}

void case_abort(void)
{
    strand_the_others();
    MPI_Abort(MPI_COMM_WORLD, ABORT_STATUS);
}

void case_killed(void)
{
    strand_the_others();
    raise(SIGKILL);
}
