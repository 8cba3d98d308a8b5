/* weft-info: what Weft can use on this host, and under mpirun, between all hosts. */
#include <errno.h>
#include <getopt.h>
#include <stdlib.h>

#include "component/abi/check.h"
#include "tools/info/host_report.h"
#include "tools/info/output.h"
#include "tools/info/survey.h"

#define TIMEOUT_DEFAULT 3 /* seconds: outlasts ARP's retries, and a lost SYN's */
#define TIMEOUT_MOST    3600

static const char usage[] =
    "Usage: weft-info [OPTION...]\n"
    "       mpirun --host A,B,... weft-info [OPTION...]\n"
    "       srun --mpi=pmix -N COUNT weft-info [OPTION...]\n"
    "\n"
    "Alone, lists this host's interfaces and the backends that Weft can use on each, and for the\n"
    "others the cause and the fix. It sends nothing. Under mpirun, checks every path between "
    "every\n"
    "pair of hosts, and prints its MTU, latency and bandwidth. It reads the btl_weft_ variables "
    "as\n"
    "a job does.\n"
    "\n"
    "  --json             print one JSON object; the manual page lists its keys\n"
    "  --verbose          list every path, even between more than 3 hosts\n"
    "  --timeout SECONDS  how long a path may be silent before it counts as broken (default 3)\n"
    "  --help             print this\n"
    "  --version          print the version\n"
    "\n"
    "The status is 0 if a job could run, 1 if a setting is wrong, a host has no network or a pair\n"
    "has no path, and 2 for a usage error.\n";

typedef struct {
    bool json;
    bool verbose;
    weft_time timeout;
} arguments;

static _Noreturn void refuse(const char *complaint, const char *word)
{
    fprintf(stderr, "weft-info: %s \"%s\". See weft-info --help.\n", complaint, word);
    exit(2);
}

static weft_time parse_timeout(const char *word)
{
    char *end;
    double seconds = strtod(word, &end);

    if (*end || !(seconds >= 0.5 && seconds <= TIMEOUT_MOST))
        refuse("--timeout must be from 0.5 to 3600 seconds, not", word);
    return (weft_time)(seconds * WEFT_S);
}

static arguments parse_arguments(int argc, char **argv)
{
    static const struct option flags[] = {
        {"json", no_argument, NULL, 'j'},          {"verbose", no_argument, NULL, 'v'},
        {"timeout", required_argument, NULL, 't'}, {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},       {0}};
    arguments chosen = {.timeout = TIMEOUT_DEFAULT * WEFT_S};

    for (int flag, at = 1; (flag = getopt_long(argc, argv, "+:h", flags, NULL)) != -1;
         at = optind) {
        switch (flag) {
        case 'j':
            chosen.json = true;
            break;
        case 'v':
            chosen.verbose = true;
            break;
        case 't':
            chosen.timeout = parse_timeout(optarg);
            break;
        case 'h':
            exit(fputs(usage, stdout) < 0);
        case 'V':
            exit(puts("weft-info (Weft) " PACKAGE_VERSION) < 0);
        default:
            refuse(flag == ':' ? "a value must follow" : "there is no option", argv[at]);
        }
    }
    if (optind < argc)
        refuse("there is no use for the argument", argv[optind]);
    return chosen;
}

static int conclude(const info_map *map)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        info_die("cannot write the report: %s.", strerror(errno));
    return info_map_ok(map) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int check_host(const arguments *chosen, size_t ranks)
{
    info_settings settings;
    info_host host;
    info_map map;

    info_settings_read(&settings);
    info_host_open(&host, &settings, ranks, (weft_device_hooks){0});
    info_map_init(&map, 1);
    map.hosts[0] = info_member_of(&host);
    if (chosen->json)
        info_map_print_json(stdout, &map);
    else
        info_host_print(stdout, &host);

    int status = conclude(&map);
    info_map_destroy(&map);
    info_host_close(&host);
    return status;
}

/* Only rank 0 has a status to give: if another failed first, mpirun could cut the map short. */
static int check_hosts(const arguments *chosen, const info_job *job)
{
    info_settings settings;
    info_host host;
    info_prober prober;
    info_map map;

    info_settings_read(&settings);
    info_host_open(&host, &settings, job->host_ranks, info_prober_hooks(&prober));
    info_prober_open(&prober, &host, job->rank);
    bool whole = info_survey(job, &prober, chosen->timeout, &map);
    info_host_close(&host);
    if (job->rank != 0)
        return EXIT_SUCCESS;

    /* Whoever reads the map may be slow, and the others must not take that for a hang. */
    if (whole)
        info_survey_dismiss();
    info_launcher_stop_alarm();
    if (chosen->json)
        info_map_print_json(stdout, &map);
    else
        info_map_print(stdout, &map, chosen->verbose);
    int status = conclude(&map);
    info_map_destroy(&map);
    if (!whole)
        info_die("a host has stopped answering, so the map is incomplete.");
    return status;
}

static int run_as_rank(const arguments *chosen)
{
    info_job job = info_launcher_join(info_survey_rank_timeout(chosen->timeout));
    int status = EXIT_SUCCESS;

    if (job.host_ranks == job.size && job.rank == 0)
        status = check_host(chosen, job.size);
    else if (job.host_ranks < job.size && job.leads)
        status = check_hosts(chosen, &job);
    else
        info_survey_stand_by(&job);
    info_launcher_leave(job.rank == 0);
    return status;
}

int main(int argc, char **argv)
{
    arguments chosen = parse_arguments(argc, argv);
    weft_text why = {0};

    if (!weft_abi_matches(&why))
        info_die("Weft cannot be used: %s", why.string);
    if (info_launcher_present()) {
        info_settings_keep_btls();
        return run_as_rank(&chosen);
    }
    if (!info_settings_begin())
        info_die("Open MPI cannot read its settings. Check that ompi_info runs.");
    int status = check_host(&chosen, 1);
    info_settings_end();
    return status;
}
