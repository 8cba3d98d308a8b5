#include "tools/tune/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/clock.h"

/* For mpirun to end its ranks on other hosts and remove its files. */
#define GRACE (5 * WEFT_S)

static const int interruptions[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};

typedef struct {
    pid_t pid; /* and the id of its process group */
    int output;
    int signals;
    bool ended;
    int status;
    int interruption;
    void (*on_line)(void *context, const char *line);
    void *context;
    size_t length;
    char line[4096];
} child;

/* A signal that is ignored, as under nohup, stays ignored. */
static sigset_t interruption_set(void)
{
    struct sigaction action;
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < WEFT_COUNT_OF(interruptions); i++)
        if (sigaction(interruptions[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&set, interruptions[i]);
    return set;
}

void tune_hold_interruptions(sigset_t *before)
{
    sigset_t set = interruption_set();

    sigprocmask(SIG_BLOCK, &set, before);
}

/* In a group of its own, so that a wrapper's children can be ended with it, and so that mpirun gets
 * one signal for one Ctrl-C: on a second it leaves without cleaning up. */
static _Noreturn void become(char *const *command, const sigset_t *mask, int output, int failure)
{
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);

    if (setpgid(0, 0) == 0 && prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 &&
        dup2(nothing, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
        dup2(output, STDERR_FILENO) >= 0 && sigprocmask(SIG_SETMASK, mask, NULL) == 0)
        execvp(command[0], command);

    int error = errno;
    _exit(write(failure, &error, sizeof error) == sizeof error ? 127 : 126);
}

/* Returns an errno, or 0. */
static int start(child *c, char *const *command, const sigset_t *mask)
{
    int output[2];
    int failure[2];
    int error = 0;

    if (pipe2(output, O_CLOEXEC) != 0)
        return errno;
    c->output = output[0];
    if (pipe2(failure, O_CLOEXEC) != 0) {
        error = errno;
        close(output[1]);
        return error;
    }
    c->pid = fork();
    if (c->pid == 0)
        become(command, mask, output[1], failure[1]);
    error = c->pid < 0 ? errno : 0;
    close(output[1]);
    close(failure[1]);
    if (c->pid > 0 && read(failure[0], &error, sizeof error) > 0)
        waitpid(c->pid, NULL, 0);
    close(failure[0]);
    fcntl(c->output, F_SETFL, O_NONBLOCK);
    return error;
}

static void end_line(child *c)
{
    c->line[c->length] = '\0';
    c->length = 0;
    c->on_line(c->context, c->line);
}

/* Takes as much as a pipe holds. */
static void read_output(child *c)
{
    char bytes[65536];
    ssize_t count = c->output < 0 ? -1 : read(c->output, bytes, sizeof bytes);

    for (ssize_t i = 0; i < count; i++)
        if (bytes[i] == '\n')
            end_line(c);
        else if (bytes[i] != '\r' && c->length < sizeof c->line - 1)
            c->line[c->length++] = bytes[i];
    if (count == 0) {
        close(c->output);
        c->output = -1;
    }
}

/* Waits for something to happen, and takes note of it. False once the deadline has passed. */
static bool attend(child *c, weft_time deadline)
{
    struct pollfd watched[] = {{.fd = c->output, .events = POLLIN},
                               {.fd = c->signals, .events = POLLIN}};
    struct signalfd_siginfo info;
    int status;

    if (weft_clock_now() >= deadline)
        return false;
    /* Nothing announces the end of a member of the group that is not our child. */
    poll(watched, WEFT_COUNT_OF(watched), 100);
    while (read(c->signals, &info, sizeof info) > 0)
        if (info.ssi_signo != SIGCHLD)
            c->interruption = (int)info.ssi_signo;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        if (pid == c->pid) {
            c->ended = true;
            c->status = status;
        }
    read_output(c);
    return true;
}

static void end_group(child *c, int signal_number)
{
    weft_time deadline = weft_clock_now() + GRACE;

    if (kill(-c->pid, signal_number) != 0)
        return;
    /* It is stopped if ssh has asked the terminal for a password. */
    kill(-c->pid, SIGCONT);
    while (kill(-c->pid, 0) == 0 && attend(c, deadline))
        continue;
}

static tune_exit supervise(child *c, double seconds)
{
    weft_time deadline = weft_clock_now() + (weft_time)(seconds * WEFT_S);

    while (!c->ended && !c->interruption && attend(c, deadline))
        continue;

    bool in_time = c->ended;
    end_group(c, SIGTERM);
    end_group(c, SIGKILL);
    if (c->length > 0)
        end_line(c);
    if (!in_time)
        return (tune_exit){TUNE_TIMED_OUT, 0};
    return WIFEXITED(c->status) ? (tune_exit){TUNE_EXITED, WEXITSTATUS(c->status)}
                                : (tune_exit){TUNE_KILLED, WTERMSIG(c->status)};
}

tune_exit tune_process_run(char *const *command, double seconds,
                           void (*on_line)(void *context, const char *line), void *context)
{
    child c = {.output = -1, .on_line = on_line, .context = context};
    sigset_t awaited = interruption_set();
    sigset_t before;

    /* Orphans come to us, or they might stay in the group as zombies. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    signal(SIGCHLD, SIG_DFL);
    sigaddset(&awaited, SIGCHLD);
    sigprocmask(SIG_BLOCK, &awaited, &before);
    c.signals = signalfd(-1, &awaited, SFD_CLOEXEC | SFD_NONBLOCK);

    int error = c.signals < 0 ? errno : start(&c, command, &before);
    tune_exit result = error ? (tune_exit){TUNE_NOT_STARTED, error} : supervise(&c, seconds);
    if (c.output >= 0)
        close(c.output);
    if (c.signals >= 0)
        close(c.signals);
    if (c.interruption) {
        fputs("\nweft-tune: interrupted. Nothing was written.\n", stderr);
        raise(c.interruption);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    return result;
}
