/* All that the handler does is safe in one: it takes no lock, and formats by hand. */
#include "common/report/last_words.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base/text.h"

static _Atomic(const weft_counters *) watched;
static pid_t owner; /* a forked child has nothing to say */
static char label[300];
static char path[PATH_MAX];
static struct sigaction earlier;

static void add(weft_text *text, const char *string)
{
    while (*string && text->length < sizeof text->string)
        text->string[text->length++] = *string++;
}

static void add_number(weft_text *text, uint64_t number)
{
    char digits[21] = "";
    char *first = digits + sizeof digits - 1;

    do
        *--first = (char)('0' + number % 10);
    while ((number /= 10) > 0);
    add(text, first);
}

static void write_line(const weft_counters *counters, const char *cause)
{
    weft_text text = {0};

    add(&text, label);
    add(&text, cause);
    add(&text, ": counters");
    for (const weft_counter *row = weft_counter_table; row->name; row++) {
        if (weft_counter_value(counters, row) == 0)
            continue;
        add(&text, " ");
        add(&text, row->name);
        add(&text, "=");
        add_number(&text, weft_counter_value(counters, row));
    }
    add(&text, "\n");
    (void)!write(STDERR_FILENO, text.string, text.length);
}

static void write_json(const weft_counters *counters)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    weft_text text = {0};

    if (fd < 0)
        return;
    for (const weft_counter *row = weft_counter_table; row->name; row++) {
        add(&text, row == weft_counter_table ? "{\"counters\":{\"" : ",\"");
        add(&text, row->name);
        add(&text, "\":");
        add_number(&text, weft_counter_value(counters, row));
    }
    add(&text, "}}\n");
    (void)!write(fd, text.string, text.length);
    close(fd);
}

/* Standard error may be a pipe whose reader has gone, and that must not end the rank. */
static void speak(const char *cause)
{
    const weft_counters *counters = getpid() == owner ? atomic_exchange(&watched, NULL) : NULL;
    struct pollfd out = {.fd = STDERR_FILENO, .events = POLLOUT};

    if (counters && *path)
        write_json(counters);
    if (counters && *label && poll(&out, 1, 0) == 1 && out.revents == POLLOUT)
        write_line(counters, cause);
}

static void on_sigterm(int number, siginfo_t *info, void *context);

static bool is_installed(void)
{
    struct sigaction present;

    return sigaction(SIGTERM, NULL, &present) == 0 && present.sa_sigaction == on_sigterm;
}

/* A handler of the program's may call the one that it replaced. It would not have called the
 * default action. */
static void on_sigterm(int number, siginfo_t *info, void *context)
{
    int error = errno;

    speak("got SIGTERM");
    errno = error;
    if (earlier.sa_handler == SIG_DFL) {
        if (is_installed() && sigaction(SIGTERM, &earlier, NULL) == 0)
            raise(SIGTERM);
    } else if (earlier.sa_flags & SA_SIGINFO) {
        earlier.sa_sigaction(number, info, context);
    } else {
        earlier.sa_handler(number);
    }
}

__attribute__((destructor)) static void on_exit_of_process(void)
{
    speak("exits without MPI_Finalize");
}

void weft_last_words_begin(const weft_counters *counters, const char *host, uint32_t rank,
                           bool as_text, const char *json_path)
{
    static bool installed_once;

    *label = *path = '\0';
    if (as_text)
        snprintf(label, sizeof label, "weft: %.200s, rank %u: ", host, rank);
    if (*json_path)
        snprintf(path, sizeof path, "%s.%u", json_path, rank);
    owner = getpid();
    watched = counters;
    /* The handler stays for good, since one of the program's may have come to depend on it. */
    if (installed_once || sigaction(SIGTERM, NULL, &earlier) != 0 || earlier.sa_handler == SIG_IGN)
        return;
    installed_once = true;

    struct sigaction ours = earlier;
    ours.sa_sigaction = on_sigterm;
    ours.sa_flags |= SA_SIGINFO | (earlier.sa_handler == SIG_DFL ? SA_RESTART : 0);
    sigaction(SIGTERM, &ours, NULL);
}

void weft_last_words_end(void)
{
    watched = NULL;
}
