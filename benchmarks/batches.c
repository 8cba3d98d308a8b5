/* batches.c: many messages at one go, each with a buffer of its own and its receive posted.
 *
 * Rank 1 receives and holds the clock. Every other rank sends. */

#include "benchmarks/bench.h"

#include <stdlib.h>

#define RECEIVER 1

/* A batch is this many bytes in all, as far as a sender's count of messages allows. */
#define POLLED_BYTES    (8 << 20)
#define POLLED_MESSAGES 512
#define UNBROKEN_BYTES  (64 << 20)

static struct {
    int count;  /* of messages from each sender */
    bool polls; /* this rank calls MPI_Testall between pauses, and not MPI_Waitall */
    char *data;
    MPI_Request *requests;
} batch;

static void open_batch(const bench_run *run, int bytes, int most, bool polls)
{
    int senders = run->ranks - 1;
    int count = bytes / senders / (run->size > 0 ? run->size : 1);
    count = count < most ? count : most;
    batch.count = count > 1 ? count : 1;
    batch.polls = polls;

    size_t messages = (size_t)batch.count * (size_t)(run->rank == RECEIVER ? senders : 1);
    batch.data = bench_allocate(messages * (size_t)run->size);
    batch.requests = bench_allocate(messages * sizeof(MPI_Request));
}

static void close_batch(void)
{
    free(batch.data);
    free(batch.requests);
}

static char *message_at(const bench_run *run, int index)
{
    return batch.data + (size_t)index * (size_t)run->size;
}

/* Several senders may share a core. They sleep, so that one's pause is not added to another's. */
static void complete(const bench_run *run, int count)
{
    if (!batch.polls) {
        MPI_Waitall(count, batch.requests, MPI_STATUSES_IGNORE);
        return;
    }
    for (int done = 0; !done;) {
        if (run->ranks > 2 && run->rank != RECEIVER)
            bench_sleep(run->pause);
        else
            bench_spin(run->pause);
        MPI_Testall(count, batch.requests, &done, MPI_STATUSES_IGNORE);
    }
}

static void send_batch(bench_run *run)
{
    bench_await_peer(run);
    for (int i = 0; i < batch.count; i++)
        MPI_Isend(message_at(run, i), run->size, MPI_BYTE, RECEIVER, BENCH_TAG_DATA, MPI_COMM_WORLD,
                  &batch.requests[i]);
    complete(run, batch.count);
    bench_signal_peer(run);
    run->payload += (uint64_t)run->size * (uint64_t)batch.count;
}

static void with_each_sender(const bench_run *run, void (*act)(const bench_run *))
{
    bench_run pair = *run;
    for (pair.peer = 0; pair.peer < run->ranks; pair.peer++)
        if (pair.peer != RECEIVER)
            act(&pair);
}

/* The time ends when every rank knows that its part is done. */
static double receive_batch(const bench_run *run)
{
    int posted = 0;
    for (int sender = 0; sender < run->ranks; sender++)
        for (int i = 0; i < batch.count && sender != RECEIVER; i++, posted++)
            MPI_Irecv(message_at(run, posted), run->size, MPI_BYTE, sender, BENCH_TAG_DATA,
                      MPI_COMM_WORLD, &batch.requests[posted]);
    double start = bench_now();
    with_each_sender(run, bench_signal_peer);
    complete(run, posted);
    with_each_sender(run, bench_await_peer);
    return bench_now() - start;
}

static double move_batch(bench_run *run)
{
    if (run->rank == RECEIVER)
        return receive_batch(run);
    run->peer = RECEIVER;
    send_batch(run);
    return 0;
}

/* Not the median, which would be a whole number of pauses. */
static double mean_seconds(bench_run *run)
{
    bench_samples samples = bench_repeat_jointly(run, move_batch);
    free(samples.values);
    return samples.sum / (double)samples.count;
}

static void measure_polled(bench_run *run, bool polls)
{
    open_batch(run, POLLED_BYTES, POLLED_MESSAGES, polls);
    bench_print(run, "", mean_seconds(run) * 1e3, "ms");
    close_batch();
}

void bench_test_receiver(bench_run *run)
{
    measure_polled(run, run->rank == RECEIVER);
}

void bench_test_sender(bench_run *run)
{
    measure_polled(run, run->rank != RECEIVER);
}

void bench_test_both(bench_run *run)
{
    measure_polled(run, true);
}

/* In the first run the pools of requests and of buffers grow, and a program may have no other. */
void bench_unbroken(bench_run *run)
{
    open_batch(run, UNBROKEN_BYTES, run->count, false);
    MPI_Barrier(MPI_COMM_WORLD);
    double first = move_batch(run);
    MPI_Bcast(&first, 1, MPI_DOUBLE, RECEIVER, MPI_COMM_WORLD);
    bench_samples samples = bench_measure_jointly(run, move_batch);
    bench_print(run, "", (double)samples.count * batch.count / samples.sum, "messages/s");
    bench_print(run, "-first", batch.count / first, "messages/s");
    free(samples.values);
    close_batch();
}
