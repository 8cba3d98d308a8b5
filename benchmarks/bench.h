/* bench.h: the parts of weft-bench. All ranks make every call; rank 0 times and prints. */

#ifndef WEFT_BENCH_H
#define WEFT_BENCH_H

#include <mpi.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Messages in a window or a burst, as in the OSU Micro-Benchmarks. */
#define BENCH_WINDOW 64
/* Beyond the end of each buffer: room for one datagram. */
#define BENCH_SLACK_BYTES 65536

enum {
    BENCH_TAG_DATA,
    BENCH_TAG_CONTROL
};

/* One test at one size. */
typedef struct {
    const char *name;
    int rank;
    int ranks;
    int peer;          /* in a test of two ranks */
    int size;          /* bytes in a message */
    double seconds;    /* how long to measure */
    double compute;    /* seconds outside MPI after a burst */
    double pause;      /* seconds outside MPI before a message, or between two tests */
    int previous;      /* bytes in the messages before a one-way one; -1 for `size` */
    const char *until; /* a file that ends a trace by being there, or NULL */
    const char *turns; /* a file that the ranks share, or NULL */
    atomic_long *turn; /* the counter in it, while that is open */
    int count;         /* of ping-pongs in lockstep, or of messages in an unbroken run */
    double launched;   /* when MPI_Init was called */
    MPI_Comm timers;   /* the ranks that repeat a step together */
    const struct bench_bare *bare; /* carries the messages in place of MPI, or NULL */
    char *outgoing;                /* `size` bytes each; in a test of many ranks, for each rank */
    char *incoming;
    uint64_t payload; /* bytes of data sent so far, warm-up included */
    uint64_t work;    /* operations of computing beside a transfer, at one go */
    uint64_t slices;  /* times that they were done */
} bench_run;

/* Seconds, one value a step, in rising order. */
typedef struct {
    double *values;
    size_t count;
    double sum;
} bench_samples;

/* One repetition of a test. On rank 0 it returns the seconds to record. */
typedef double bench_step(bench_run *run);

/* timing.c */

/* Seconds on CLOCK_MONOTONIC. Unlike MPI_Wtime, it agrees between the ranks of one machine. */
double bench_now(void);

/* Keeps the core busy, as a helper thread would find it. Returns when that began. */
double bench_spin(double seconds);
void bench_sleep(double seconds);

/* Repeats `step` for about run->seconds: at least once, and a bounded number of times. The caller
 * frees `values`. */
bench_samples bench_measure(bench_run *run, bench_step *step);
void bench_warm_up(bench_run *run, bench_step *step);

/* Warms up, then measures. */
bench_samples bench_repeat(bench_run *run, bench_step *step);

/* The same two, where a step's seconds are the sum of what it returns on all ranks. */
bench_samples bench_measure_jointly(bench_run *run, bench_step *step);
bench_samples bench_repeat_jointly(bench_run *run, bench_step *step);

/* Sorts the values and sums them. */
void bench_summarize(bench_samples *samples);

/* The smallest sample that `percent` of them do not exceed. */
double bench_percentile(const bench_samples *samples, unsigned percent);

/* messages.c. One message of run->size bytes, or an empty one as a signal. */

void bench_send(bench_run *run);
void bench_receive(bench_run *run);
void bench_signal_peer(const bench_run *run);
void bench_await_peer(const bench_run *run);

/* turns.c. Both ranks open and close run->turn, which starts at 0. A wait gives up after 50 ms. */

void bench_turns_open(bench_run *run);
void bench_turns_close(bench_run *run);
void bench_turns_await(const bench_run *run, long turn);

/* A barrier. */
void bench_turns_meet(const bench_run *run);

/* weft-bench.c */

/* Page-aligned and touched, so that neither placement nor page faults are measured. */
void *bench_allocate(size_t size);

/* Prints the figure named after the test and `suffix`. */
void bench_print(const bench_run *run, const char *suffix, double value, const char *unit);

/* Ends the job with a message. */
_Noreturn void bench_abort(const char *cause);

/* The tests. */

void bench_latency(bench_run *run);
void bench_latency_beside(bench_run *run);
void bench_rate(bench_run *run);
void bench_bandwidth(bench_run *run);
void bench_bibandwidth(bench_run *run);
void bench_burst_send(bench_run *run);
void bench_burst_waitall(bench_run *run);
void bench_burst_isend(bench_run *run);
void bench_memory(bench_run *run);
void bench_overlap(bench_run *run);
void bench_utilization(bench_run *run);
void bench_receive_cpu(bench_run *run);
void bench_first_message(bench_run *run);
void bench_first_reply(bench_run *run);
void bench_load(bench_run *run);
void bench_crowd(bench_run *run);
void bench_lockstep(bench_run *run);
void bench_stall(bench_run *run);
void bench_trace_stream(bench_run *run);
void bench_trace_pingpong(bench_run *run);
void bench_alltoall(bench_run *run);
void bench_incast(bench_run *run);
void bench_exchange(bench_run *run);
void bench_one_way(bench_run *run);
void bench_test_receiver(bench_run *run);
void bench_test_sender(bench_run *run);
void bench_test_both(bench_run *run);
void bench_unbroken(bench_run *run);
void bench_strided_put(bench_run *run);
void bench_strided_get(bench_run *run);
void bench_strided_accumulate(bench_run *run);
void bench_flood_put(bench_run *run);
void bench_flood_get(bench_run *run);
void bench_flood_accumulate(bench_run *run);

/* collectives.c */

#define BENCH_COLLECTIVES(X)                                                                       \
    X(barrier) X(bcast) X(reduce) X(allreduce) X(allgather) X(alltoall) X(alltoallv) X(use_once)
#define X(name) void bench_coll_##name(bench_run *run);
BENCH_COLLECTIVES(X)
#undef X

/* stream.c. Each starts BENCH_WINDOW requests. As in OSU, a window's messages share one buffer. */

void bench_window_send(bench_run *run, MPI_Request *requests);
void bench_window_receive(bench_run *run, MPI_Request *requests);

/* A step: one window in each direction at once. */
double bench_window_exchange(bench_run *run);

#endif
