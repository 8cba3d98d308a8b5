/* weft-bench.c: a small benchmark of MPI, over any transport. The command line. */

#include "benchmarks/bare.h"

#include <getopt.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_SIZE    (1L << 30)
#define MAX_SECONDS 3600
#define PAGE_BYTES  4096
#define EXIT_USAGE  2

typedef struct {
    const char *name;
    void (*measure)(bench_run *run);
    const char *help;
} bench_test;

static const bench_test tests[] = {
    {"latency", bench_latency, "half a round trip: the mean, -p50 and -p99"},
    {"beside", bench_latency_beside, "a round trip of 8 B beside a stream of SIZE: -p50, -p99"},
    {"rate", bench_rate, "messages a second, in windows of 64 MPI_Isend"},
    {"bandwidth", bench_bandwidth, "the same in MB/s"},
    {"bibandwidth", bench_bibandwidth, "both ways at once, summed"},
    {"burst-send", bench_burst_send, "64 MPI_Send, compute: how late the last is, median and -max"},
    {"burst-waitall", bench_burst_waitall, "the same with 64 MPI_Isend, MPI_Waitall, compute"},
    {"burst-isend", bench_burst_isend, "the same with 64 MPI_Isend, compute, MPI_Waitall"},
    {"memory", bench_memory, "resident, after messages up to SIZE; -rings is the packet rings"},
    {"overlap", bench_overlap, "percent of an Isend and Irecv hidden behind work of equal length"},
    {"utilization", bench_utilization, "-bandwidth times the CPU -available to work between polls"},
    {"receive-cpu", bench_receive_cpu, "percent of a core used in an MPI_Recv of S seconds"},
    {"first-message", bench_first_message, "one way, after MPI_Init; give it one size only"},
    {"first-reply", bench_first_reply, "from the call of MPI_Init to an answer; one size only"},
    {"load", bench_load, "percent of a core that a rank uses in a stream; -kernel and -bandwidth"},
    {"crowd", bench_crowd, "latency, while ranks 2 and up, contacted once, are stopped"},
    {"lockstep", bench_lockstep, "ping-pongs with no waiting in MPI, for strace or callgrind"},
    {"stall", bench_stall, "the longest time between two arrivals in a stream"},
    {"trace-stream", bench_trace_stream, "lines of \"arrived SECONDS BYTES\" for a stream"},
    {"trace-pingpong", bench_trace_pingpong, "the same for a ping-pong"},
    {"alltoall", bench_alltoall, "the mean time of MPI_Alltoall, on two ranks or more"},
    {"incast", bench_incast, "the same for a message from each other rank to rank 1"},
    {"exchange", bench_exchange, "Irecv, Isend and Waitall after a pause: the median, and -mean"},
    {"one-way", bench_one_way, "a message after earlier ones and a pause: the median, and -mean"},
    {"test-receiver", bench_test_receiver, "a batch from all to rank 1, which tests once a pause"},
    {"test-sender", bench_test_sender, "the same, but the senders test and rank 1 waits"},
    {"test-both", bench_test_both, "the same, and all ranks test"},
    {"unbroken", bench_unbroken, "messages a second in runs of --count Isends, and in the -first"},
    {"strided-put", bench_strided_put, "one operation on SIZE / 8 scattered doubles, both ways"},
    {"strided-get", bench_strided_get, "likewise"},
    {"strided-accumulate", bench_strided_accumulate, "likewise"},
    {"flood-put", bench_flood_put, "SIZE / 8 operations on one double each, under one lock"},
    {"flood-get", bench_flood_get, "likewise"},
    {"flood-accumulate", bench_flood_accumulate, "likewise"},
    {"coll-barrier", bench_coll_barrier, "the median time of the slowest rank, of two or more"},
    {"coll-bcast", bench_coll_bcast, "likewise"},
    {"coll-reduce", bench_coll_reduce, "likewise, for a sum of doubles"},
    {"coll-allreduce", bench_coll_allreduce, "likewise"},
    {"coll-once", bench_coll_use_once, "likewise, on a communicator that is made for it and freed"},
    {"coll-allgather", bench_coll_allgather, "likewise, for blocks of SIZE"},
    {"coll-alltoall", bench_coll_alltoall, "likewise"},
    {"coll-alltoallv", bench_coll_alltoallv, "likewise"},
};
#define TEST_COUNT (sizeof tests / sizeof *tests)

static void print_help(void)
{
    puts("Usage: mpirun -np 2 weft-bench [OPTION...] TEST SIZE... [TEST SIZE...]...\n\n"
         "  --seconds S    how long to measure each size (default 0.5)\n"
         "  --compute S    how long to compute after a burst (default 0.02)\n"
         "  --pause US     microseconds of computing in exchange, one-way and test-* (default 0)\n"
         "  --previous N   bytes in the messages before that of one-way (default SIZE)\n"
         "  --until FILE   ends a trace early, once FILE exists\n"
         "  --count N      ping-pongs in lockstep, or Isends in an unbroken run (default 1000)\n"
         "  --turns FILE   by which ranks on one machine keep in step, in lockstep and exchange\n"
         "  --bare WAY     sends by ring, udp, tcp or tcp-pinned and not by MPI: for latency,\n"
         "                 lockstep, rate, bandwidth and load\n"
         "  --interface I  for --bare\n");
    for (size_t i = 0; i < TEST_COUNT; i++)
        printf("  %-18s %s\n", tests[i].name, tests[i].help);
    puts("\nPrints lines of \"FIGURE SIZE VALUE UNIT\". TEST-payload is the data that rank 0 sent."
         "\nThe bursts, one-way and first-message need both ranks on one clock.");
}

void bench_print(const bench_run *run, const char *suffix, double value, const char *unit)
{
    if (run->rank != 0)
        return;
    printf("%s%s %d %.4f %s\n", run->name, suffix, run->size, value, unit);
    fflush(stdout);
}

void bench_abort(const char *cause)
{
    fprintf(stderr, "weft-bench: %s\n", cause);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    exit(EXIT_FAILURE);
}

static bool parse_seconds(const char *text, double *seconds)
{
    char *end;
    *seconds = strtod(text, &end);
    return *end == '\0' && *seconds > 0 && *seconds <= MAX_SECONDS;
}

static bool parse_size(const char *text, int *size)
{
    char *end;
    long value = strtol(text, &end, 10);
    *size = (int)value;
    return end != text && *end == '\0' && value >= 0 && value <= MAX_SIZE;
}

static const bench_test *find_test(const char *name)
{
    for (size_t i = 0; i < TEST_COUNT; i++)
        if (strcmp(tests[i].name, name) == 0)
            return &tests[i];
    return NULL;
}

/* Returns what is wrong, or NULL with `optind` at the test's name. */
static const char *parse_options(int argc, char **argv, bench_run *run, const char **interface)
{
    static const struct option options[] = {
        {"seconds", required_argument, NULL, 's'},   {"compute", required_argument, NULL, 'c'},
        {"until", required_argument, NULL, 'u'},     {"count", required_argument, NULL, 'n'},
        {"turns", required_argument, NULL, 't'},     {"bare", required_argument, NULL, 'b'},
        {"interface", required_argument, NULL, 'i'}, {"pause", required_argument, NULL, 'p'},
        {"previous", required_argument, NULL, 'v'},  {0}};
    int microseconds;
    opterr = 0;
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        switch (option) {
        case 's':
        case 'c':
            if (!parse_seconds(optarg, option == 's' ? &run->seconds : &run->compute))
                return "seconds must be above 0 and at most 3600";
            break;
        case 'n':
            if (!parse_size(optarg, &run->count))
                return "a count must be a number from 0 to 1073741824";
            break;
        case 'p':
            if (!parse_size(optarg, &microseconds))
                return "a pause must be a number of microseconds from 0 to 1073741824";
            run->pause = microseconds * 1e-6;
            break;
        case 'v':
            if (!parse_size(optarg, &run->previous))
                return "a size must be a number of bytes from 0 to 1073741824";
            break;
        case 'b':
            run->bare = bench_bare_find(optarg);
            if (!run->bare)
                return "--bare takes ring, udp, tcp or tcp-pinned";
            break;
        case 'i':
            *interface = optarg;
            break;
        case 'u':
            run->until = optarg;
            break;
        case 't':
            run->turns = optarg;
            break;
        default:
            return "an option is unknown or lacks its value";
        }
    }
    return run->bare && !*interface ? "--bare needs --interface" : NULL;
}

static bool is_collective(const bench_test *test)
{
    return test->measure == bench_alltoall || test->measure == bench_incast ||
           strncmp(test->name, "coll-", strlen("coll-")) == 0;
}

static const char *check_test(const bench_test *test, const bench_run *run)
{
    void (*measure)(bench_run *) = test->measure;
    bool many = is_collective(test) || measure == bench_crowd || measure == bench_test_receiver ||
                measure == bench_test_sender || measure == bench_test_both;
    bool bare = measure == bench_latency || measure == bench_lockstep || measure == bench_rate ||
                measure == bench_bandwidth || measure == bench_load;
    if (run->ranks < 2 || (run->ranks > 2 && !many))
        return "it needs two ranks; only alltoall, incast, coll-*, crowd and test-* take more";
    return run->bare && !bare ? "that test does not work with --bare" : NULL;
}

/* Returns what is wrong with the words from `optind` on, or NULL. */
static const char *check_tests(int argc, char **argv, bench_run *run)
{
    if (argc - optind < 2)
        return "it needs a test and a size";
    if (!find_test(argv[optind]))
        return "there is no such test";
    for (int i = optind; i < argc; i++) {
        const bench_test *test = find_test(argv[i]);
        if (test && (i + 1 == argc || find_test(argv[i + 1])))
            return "each test needs a size";
        if (test && check_test(test, run))
            return check_test(test, run);
        if (!test && !parse_size(argv[i], &run->size))
            return "a size must be a number of bytes from 0 to 1073741824";
        if (!test && run->bare && run->size == 0)
            return "--bare has no empty messages";
    }
    return NULL;
}

void *bench_allocate(size_t size)
{
    char *buffer =
        aligned_alloc(PAGE_BYTES, (size / PAGE_BYTES + 1) * PAGE_BYTES + BENCH_SLACK_BYTES);
    if (!buffer)
        bench_abort("out of memory");
    return memset(buffer, 'w', size);
}

static void run_test(const bench_test *test, bench_run run)
{
    bool in_blocks = strstr(test->name, "alltoall") || strstr(test->name, "allgather") ||
                     test->measure == bench_incast;
    size_t bytes = (size_t)run.size * (size_t)(in_blocks ? run.ranks : 1);
    if (run.previous > 0 && (size_t)run.previous > bytes)
        bytes = (size_t)run.previous;
    run.name = test->name;
    run.outgoing = bench_allocate(bytes);
    run.incoming = bench_allocate(bytes);
    test->measure(&run);
    bench_print(&run, "-payload", (double)run.payload, "bytes");
    free(run.outgoing);
    free(run.incoming);
}

static int run_job(int argc, char **argv, double launched)
{
    bench_run run = {.seconds = 0.5,
                     .compute = 0.02,
                     .previous = -1,
                     .count = 1000,
                     .launched = launched,
                     .timers = MPI_COMM_WORLD};
    const char *interface = NULL;
    MPI_Comm_size(MPI_COMM_WORLD, &run.ranks);
    MPI_Comm_rank(MPI_COMM_WORLD, &run.rank);
    run.peer = 1 - run.rank;

    const char *problem = parse_options(argc, argv, &run, &interface);
    if (!problem)
        problem = check_tests(argc, argv, &run);
    if (problem) {
        if (run.rank == 0)
            fprintf(stderr, "weft-bench: %s; see --help\n", problem);
        return EXIT_USAGE;
    }
    if (run.bare)
        run.bare->open(&run, interface);
    const bench_test *test = find_test(argv[optind]);
    for (int i = optind + 1; i < argc; i++) {
        if (parse_size(argv[i], &run.size))
            run_test(test, run);
        else
            test = find_test(argv[i]);
    }
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--help") == 0) {
        print_help();
        return EXIT_SUCCESS;
    }
    double launched = bench_now();
    MPI_Init(&argc, &argv);
    int status = run_job(argc, argv, launched);
    MPI_Finalize();
    return status;
}
