#include "common/backends/tcp/pin.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/units.h"

#define PIPE_BYTES WEFT_MIB /* the most that Linux gives a user by default */

void weft_tcp_pipe_close(weft_tcp_pipe *pipe)
{
    if (pipe->open) {
        close(pipe->ends[0]);
        close(pipe->ends[1]);
        close(pipe->sink);
    }
    pipe->open = false;
}

static bool have_pipe(weft_tcp_pipe *pipe)
{
    if (pipe->open || pipe->impossible)
        return pipe->open;
    pipe->sink = open("/dev/null", O_WRONLY | O_CLOEXEC);
    pipe->open = pipe->sink >= 0 && pipe2(pipe->ends, O_NONBLOCK | O_CLOEXEC) == 0;
    if (!pipe->open && pipe->sink >= 0)
        close(pipe->sink);
    /* With a small pipe the calls cost more than the copy. */
    if (pipe->open && fcntl(pipe->ends[1], F_SETPIPE_SZ, (int)PIPE_BYTES) < 0)
        weft_tcp_pipe_close(pipe);
    /* A shortage of descriptors may pass. */
    pipe->impossible = !pipe->open && errno != EMFILE && errno != ENFILE;
    return pipe->open;
}

/* splice has no MSG_NOSIGNAL. A SIGPIPE that was pending already is the program's, and stays. */
static ssize_t splice_quietly(const weft_tcp_pipe *pipe, int fd, size_t length)
{
    sigset_t only_pipe;
    sigset_t before;
    sigset_t pending;

    sigemptyset(&only_pipe);
    sigaddset(&only_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &only_pipe, &before);
    bool was_blocked = sigismember(&before, SIGPIPE);
    bool was_pending = was_blocked && sigpending(&pending) == 0 && sigismember(&pending, SIGPIPE);

    ssize_t sent = splice(pipe->ends[0], NULL, fd, NULL, length, SPLICE_F_NONBLOCK);
    int error = errno;
    /* The signal also comes with a short count, if the connection broke part of the way. */
    if (sent != (ssize_t)length && !was_pending)
        sigtimedwait(&only_pipe, NULL, &(struct timespec){0});
    if (!was_blocked)
        pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = error;
    return sent;
}

static void discard(weft_tcp_pipe *pipe, size_t length)
{
    int error = errno;

    if (splice(pipe->ends[0], NULL, pipe->sink, NULL, length, SPLICE_F_NONBLOCK) != (ssize_t)length)
        weft_tcp_pipe_close(pipe);
    errno = error;
}

ssize_t weft_tcp_send_pinned(weft_tcp_pipe *pipe, int fd, weft_slice bytes)
{
    struct iovec pages = {(void *)bytes.data, bytes.length};
    ssize_t pinned = have_pipe(pipe) ? vmsplice(pipe->ends[1], &pages, 1, SPLICE_F_NONBLOCK) : -1;

    if (pinned <= 0)
        return send(fd, bytes.data, bytes.length, MSG_NOSIGNAL);

    ssize_t sent = splice_quietly(pipe, fd, (size_t)pinned);
    if (sent < pinned)
        discard(pipe, (size_t)(sent > 0 ? pinned - sent : pinned));
    return sent;
}
