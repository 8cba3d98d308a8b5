/* children.c: child processes of a rank whose memory is registered. Copy-on-write must not part
 * the parent from the pages that the device holds, and the child must still have its copy. */

#include "recycle.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CHILD_STATUS = 7
};

/* It looks only once the parent has gone on, and has closed the pipe. */
static _Noreturn void be_child(uint8_t *data, const uint8_t *expected, const int parent[2])
{
    char nothing;

    close(parent[1]);
    bool intact = read(parent[0], &nothing, 1) == 0 && memcmp(data, expected, options.size) == 0;

    memset(data, 0, options.size);
    free(data);
    _exit(intact ? CHILD_STATUS : EXIT_FAILURE);
}

static void require_child_lived(int status)
{
    if (!WIFEXITED(status) || WEXITSTATUS(status) != CHILD_STATUS)
        job_fail("the child ended with the wait status %#x", (unsigned)status);
}

static void transfer_beside_child(uint8_t *data, size_t turn)
{
    message expected = message_outgoing(recycle_transfer(data, turn));
    int ends[2];
    int status;

    recycle_require(pipe(ends) == 0, "pipe");
    pid_t child = fork();

    recycle_require(child >= 0, "fork");
    if (child == 0)
        be_child(data, expected.memory.data, ends);
    recycle_transfer(data, turn);
    label last = recycle_transfer(data, turn + 1);

    close(ends[0]);
    close(ends[1]);
    recycle_require(waitpid(child, &status, 0) == child, "waitpid");
    require_child_lived(status);
    pattern_check(last, data);
    message_sent(expected);
}

void case_fork(void)
{
    uint8_t *data = job_allocate(1, options.size);

    for (size_t turn = 0; turn < options.count; turn++)
        transfer_beside_child(data, turn);
    free(data);
}

/* The pages at the ends of the receive buffer hold other things too. Parent and child write
 * there, which is what would part the parent from a pinned page. */
static void fork_while_receiving(uint8_t *block, size_t turn)
{
    label id = from(recycle_peer(), TAG_DATA, turn, options.size);
    batch outgoing = {0};
    MPI_Request request;
    int done = 0;

    pattern_spoil(id, block + 1);
    MPI_Irecv(block + 1, (int)id.size, MPI_BYTE, recycle_peer(), id.tag, MPI_COMM_WORLD, &request);
    batch_send(&outgoing, to(recycle_peer(), TAG_DATA, turn, options.size));
    while (!done) {
        int status;
        block[0] = CHILD_STATUS;
        pid_t child = fork();

        recycle_require(child >= 0, "fork");
        if (child == 0)
            _exit((*(volatile uint8_t *)block)++);
        block[id.size + 1]++;
        recycle_require(waitpid(child, &status, 0) == child, "waitpid");
        require_child_lived(status);
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    }
    pattern_check(id, block + 1);
    job_count(recycle_peer(), id.size);
    batch_wait(&outgoing);
}

void case_fork_in_flight(void)
{
    uint8_t *block = job_allocate(1, options.size + 2);

    for (size_t turn = 0; turn < options.count; turn++)
        fork_while_receiving(block, turn);
    free(block);
}

void case_system(void)
{
    for (size_t turn = 0; turn < options.count; turn++) {
        batch both = {0};

        batch_receive(&both, from(recycle_peer(), TAG_DATA, turn, options.size));
        batch_send(&both, to(recycle_peer(), TAG_DATA, turn, options.size));
        MPI_Barrier(MPI_COMM_WORLD);
        require_child_lived(system("exit 7")); /* NOLINT(cert-env33-c): the call under test */
        batch_wait(&both);
    }
}
