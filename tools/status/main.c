/* weft-status: why a job that runs on this host is stuck or slow. See weft-status.1. */
#include <getopt.h>
#include <limits.h>
#include <unistd.h>

#include "tools/status/doors.h"

#define EXIT_USAGE 2

static const char usage[] =
    "Usage: weft-status [OPTION...] [JOB]\n"
    "\n"
    "Run it on any host of a job of yours that uses Weft. It asks every rank, and says within a "
    "few\n"
    "seconds whether the job is deadlocked, waits for a rank, has lost a host or a link, or "
    "moves.\n"
    "JOB is needed only if you have several here, which it then lists. A rank's process id will "
    "do.\n"
    "\n"
    "  --watch    ask again and again, until the job ends\n"
    "  --json     print one JSON object for each time; the manual page lists its keys\n"
    "  --help     print this\n"
    "  --version  print the version\n"
    "\n"
    "The status is 0 if there is a verdict, whichever it is, 1 if there is none, and 2 for a "
    "usage\n"
    "error.\n";

typedef struct {
    bool watch;
    bool json;
    bool has_job;
    unsigned job;
} arguments;

static arguments parse_arguments(int argc, char **argv)
{
    static const struct option flags[] = {{"watch", no_argument, NULL, 'w'},
                                          {"json", no_argument, NULL, 'j'},
                                          {"help", no_argument, NULL, 'h'},
                                          {"version", no_argument, NULL, 'V'},
                                          {0}};
    arguments chosen = {0};

    for (int flag; (flag = getopt_long(argc, argv, "h", flags, NULL)) != -1;) {
        if (flag == 'h')
            exit(fputs(usage, stdout) < 0);
        if (flag == 'V')
            exit(puts("weft-status (Weft) " PACKAGE_VERSION) < 0);
        if (flag == '?')
            errx(EXIT_USAGE, "see weft-status --help.");
        chosen.watch |= flag == 'w';
        chosen.json |= flag == 'j';
    }
    if (optind == argc)
        return chosen;

    const char *word = argv[optind];
    unsigned long long job = strtoull(word, NULL, 10);
    if (optind + 1 < argc || !*word || word[strspn(word, "0123456789")] || job > UINT_MAX)
        errx(EXIT_USAGE, "it takes one job, by the number that weft-status alone lists.");
    chosen.has_job = true;
    chosen.job = (unsigned)job;
    return chosen;
}

/* Those of one job, from the first of them on. */
static status_doors same_job(status_doors all, size_t first)
{
    status_doors some = {all.items + first, 1};

    while (first + some.count < all.count && some.items[some.count].job == some.items->job)
        some.count++;
    return some;
}

static _Noreturn void list_jobs(status_doors all)
{
    for (size_t first = 0; first < all.count; first += same_job(all, first).count) {
        const weft_door_name *door = &all.items[first];
        char program[32];
        status_name_program(door->pid, program, sizeof program);
        fprintf(stderr, "  weft-status %-10u  # %s, %u ranks; rank %u is process %u\n", door->job,
                program, door->size, door->rank, door->pid);
    }
    exit(EXIT_FAILURE);
}

/* Empty if the job that was named is not here. */
static status_doors choose(status_doors all, const arguments *chosen)
{
    for (size_t first = 0; first < all.count;) {
        status_doors some = same_job(all, first);
        bool named = some.items->job == chosen->job;
        for (size_t i = 0; i < some.count; i++)
            named |= some.items[i].pid == chosen->job;
        if (chosen->has_job ? named : some.count == all.count)
            return some;
        first += some.count;
    }
    return (status_doors){0};
}

static _Noreturn void explain_choice(status_doors all, const arguments *chosen)
{
    if (all.count == 0)
        errx(EXIT_FAILURE,
             "no job of yours uses Weft on this host. Run it on one of the job's hosts, as the "
             "job's owner. If the job is here, weft-info says whether it can have Weft.");
    if (chosen->has_job)
        warnx("job %u is not here. These are:", chosen->job);
    else
        warnx("you have several jobs here. Choose one:");
    list_jobs(all);
}

static void print(status_job *job, const arguments *chosen)
{
    status_judge(job);
    if (chosen->json) {
        status_print_json(stdout, job);
    } else {
        fputs(chosen->watch && isatty(STDOUT_FILENO) ? "\033[H\033[2J" : "", stdout);
        status_print_screen(stdout, job);
        fputs(chosen->watch ? "\n" : "", stdout);
    }
    if (fflush(stdout) != 0)
        err(EXIT_FAILURE, "cannot write to standard output");
}

int main(int argc, char **argv)
{
    arguments chosen = parse_arguments(argc, argv);

    for (bool first = true; first || chosen.watch; first = false) {
        status_doors all = status_find_doors();
        status_doors doors = choose(all, &chosen);
        status_job job = {0};
        if (doors.count == 0 && first)
            explain_choice(all, &chosen);
        bool asked = doors.count > 0 && status_ask(&job, doors);
        if (asked)
            print(&job, &chosen);
        else if (first)
            errx(EXIT_FAILURE,
                 "no rank of job %u here goes on answering. It may be ending, or have 4 other "
                 "weft-status at each rank.",
                 job.id);
        chosen = (arguments){.watch = chosen.watch && doors.count > 0,
                             .json = chosen.json,
                             .has_job = true,
                             .job = job.id};
        free(job.ranks);
        free(all.items);
        if (chosen.watch)
            sleep(1);
    }
    return EXIT_SUCCESS;
}
