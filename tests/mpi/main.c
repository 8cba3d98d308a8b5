/* exercise: an ordinary MPI program that checks every byte it receives. See --help. */

#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cases.h"
#include "job.h"
#include "options.h"

enum {
    IN_ALL = 1 << 0,
    NEEDS_THREADS = 1 << 1,
    NEEDS_SIGNALS = 1 << 2,
    COMES_FIRST = 1 << 3,
    COMES_LAST = 1 << 4
};

typedef struct {
    const char *name;
    void (*run)(void);
    unsigned flags;
    const char *help;
} test_case;

static const test_case cases[] = {
    {"sizes", case_sizes, IN_ALL, "ping-pong and exchange at the sizes near each threshold"},
    {"datatypes", case_datatypes, IN_ALL, "vector, indexed and struct, at one end or both"},
    {"unexpected", case_unexpected, IN_ALL, "many messages arrive before any receive is posted"},
    {"wildcards", case_wildcards, IN_ALL, "any source, any tag and probes keep a sender's order"},
    {"synchronous", case_synchronous, IN_ALL, "Ssend and Issend wait for the receive"},
    {"burst", case_burst, IN_ALL, "windows of hundreds of tiny and mixed Isends"},
    {"flood", case_flood, IN_ALL, "tens of MiB of eager messages at a rank that naps"},
    {"large", case_large, IN_ALL, "several messages of many MiB at once, both ways"},
    {"incast", case_incast, IN_ALL, "all ranks send to one at the same moment"},
    {"collectives", case_collectives, IN_ALL, "bcast, allreduce, allgather, alltoall(v), barrier"},
    {"random", case_random, IN_ALL, "a seeded mix of sizes, modes and peers"},
    {"threads", case_threads, NEEDS_THREADS, "4 threads a rank, under MPI_THREAD_MULTIPLE"},
    {"coll-mix", case_coll_mix, 0, "--count seeded collectives: any ranks, order, root and type"},
    {"coll-threads", case_coll_threads, NEEDS_THREADS, "the same in 3 threads at once"},
    {"coll-bits", case_coll_bits, 0, "sums that round are alike on all ranks; prints their hash"},
    {"coll-short", case_coll_short, 0,
     "--count of: barrier if --size is 0, allreduce if 8, alltoall"},
    {"coll-huge", case_coll_huge, 0,
     "a bcast with gaps, an allreduce and an allgather above 2 GiB"},
    {"backlog", case_backlog, NEEDS_THREADS, "8 threads leave 68,000 messages outstanding"},
    {"persistent", case_persistent, 0, "standard, synchronous and ready requests, restarted"},
    {"buffered", case_buffered, 0, "Bsend, before any receive is posted"},
    {"freed", case_freed, 0, "sends whose requests are freed, and then their memory; 3 ranks"},
    {"cancelled", case_cancelled, 0, "the same for a large send that is cancelled, which fails"},
    {"self", case_self, 0, "each rank sends to itself"},
    {"huge", case_huge, 0, "one message above 4 GiB; needs 9 GiB of memory"},
    {"put-get", case_put_get, 0, "Put and Get, in each kind of window and of epoch"},
    {"put-fence", case_put_fence, 0, "--count times a window, a Put to the next rank and a fence"},
    {"accumulate", case_accumulate, 0, "Accumulate and Get_accumulate, by all ranks at once"},
    {"operations", case_operations, 0, "Fetch_and_op with each operation, width and alignment"},
    {"counter", case_counter, 0, "all draw tickets by fetch-and-op and by compare-and-swap"},
    {"mutex", case_mutex, 0, "all draw tickets under a lock: their own, and the window's"},
    {"dynamic-threads", case_dynamic_threads, NEEDS_THREADS, "threads attach to dynamic windows"},
    {"passive", case_passive, NEEDS_SIGNALS, "the last rank's window is used while it computes"},
    {"spawn", case_spawn, 0, "starts as many ranks again, and twice talks and disconnects"},
    {"spawn-here", case_spawn_here, 0, "the same, with all children on the first rank's host"},
    {"child", case_child, 0, "what those children run"},
    {"connect", case_connect, 0, "the job's halves accept, connect, talk and disconnect"},
    {"fork", case_fork, 0, "fork and system() in mid-traffic"},
    {"abort", case_abort, COMES_LAST, "the last rank calls MPI_Abort with 42 in mid-traffic"},
    {"killed", case_killed, COMES_LAST, "the last rank dies of SIGKILL in mid-traffic"},
    {"stopped-receiver", case_stopped_receiver, 0, "the last rank is sent to, and needs SIGCONT"},
    {"stopped-sender", case_stopped_sender, 0, "the same, but it has begun to send"},
    {"away", case_away, NEEDS_SIGNALS, "eager messages arrive while their sender is outside MPI"},
    {"away-at-init", case_away_at_init, NEEDS_SIGNALS | COMES_FIRST,
     "a first Send completes though its receiver left MPI after MPI_Init"},
    {"overlap", case_overlap, NEEDS_SIGNALS,
     "prints whether an Isend arrived within --pause with both ranks outside MPI"},
    {"bystander", case_bystander, NEEDS_SIGNALS,
     "the last rank's message arrives while other senders are stopped; 3 ranks"},
    {"meet", case_meet, NEEDS_SIGNALS, "two jobs, with --seed 1 and 2, wait for each other"},
    {"pingpong", case_pingpong, 0, "--count round trips between the first and the last rank"},
    {"stream", case_stream, 0, "--count Isends to the last rank; an empty reply to every 64"},
    {"all-to-all", case_all_to_all, 0, "--count times, every rank sends to all others at once"},
    {"late-receiver", case_late_receiver, 0,
     "the last rank is sent much, and computes for --pause"},
    {"long-receive", case_long_receive, 0, "prints the cost of a Recv that waits for --pause"},
    {"test-loops", case_test_loops, 0, "the same for loops round Test, without and with work"},
    {"hold", case_hold, 0, "each rank meets all peers, then prints threads, sockets and memory"},
    {"staggered", case_staggered, COMES_LAST, "ranks reach MPI_Finalize at different times"},
    {"last-word", case_last_word, NEEDS_SIGNALS | COMES_LAST,
     "the last rank waits as in meet, then sends; it needs to hear nothing more"},
};

static void print_help(void)
{
    puts("usage: exercise [OPTION VALUE]... CASE...\n\n"
         "For each case that passes, rank 0 prints `ok CASE bytes=N`. N is the payload that went\n"
         "between hosts; for collectives, the least that any algorithm could have sent.\n\n"
         "Options:");
    options_print_help();
    puts("\nCases (`all` runs those marked *):");
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        printf("%c %-13s %s\n", cases[i].flags & IN_ALL ? '*' : ' ', cases[i].name, cases[i].help);
}

static bool selects(const char *name, const test_case *row)
{
    return strcmp(name, row->name) == 0 || (strcmp(name, "all") == 0 && (row->flags & IN_ALL));
}

/* Returns the flags of the cases that `name` selects, if they can run in this position. */
static unsigned vet(const char *name, bool first, bool last)
{
    unsigned flags = 0;
    bool known = false;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        if (selects(name, &cases[i])) {
            known = true;
            flags |= cases[i].flags;
        }
    }
    if (!known)
        options_reject("unknown case %s", name);
    if ((flags & NEEDS_SIGNALS) && !options.signals)
        options_reject("%s needs --signals", name);
    if ((flags & COMES_FIRST) && !first)
        options_reject("%s must be the first case", name);
    if ((flags & COMES_LAST) && !last)
        options_reject("%s must be the last case", name);
    return flags;
}

static void run(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        if (selects(name, &cases[i])) {
            job_begin_case(cases[i].name);
            cases[i].run();
            job_end_case();
        }
    }
}

static bool repeats(double start)
{
    if (!options.until)
        return false;

    int again = job.rank == 0 && access(options.until, F_OK) != 0;

    if (again && MPI_Wtime() - start > (double)options.timeout)
        job_fail("not finished after %zu s: there is no %s", options.timeout, options.until);
    MPI_Bcast(&again, 1, MPI_INT, 0, MPI_COMM_WORLD);
    return again;
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "--help") == 0) {
        print_help();
        return 0;
    }

    int first = options_parse(argc, argv);
    unsigned flags = 0;

    if (first == argc)
        options_reject("name at least one case");
    for (int i = first; i < argc; i++)
        flags |= vet(argv[i], i == first, i == argc - 1);

    /* Any level above single makes Open MPI take locks, which is not what most users run. */
    job_start(flags & NEEDS_THREADS ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE);
    double start = MPI_Wtime();
    do {
        for (int i = first; i < argc; i++)
            run(argv[i]);
    } while (repeats(start));
    job_stop();
    return 0;
}
