/* timing.c: repeats a step for a given time, and keeps what each repetition took. */

#include "benchmarks/bench.h"

#include <stdlib.h>
#include <time.h>

#define MAX_STEPS     (1 << 21)
#define WARM_UP_SHARE 0.2

double bench_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

double bench_spin(double seconds)
{
    double start = bench_now();
    while (bench_now() - start < seconds) {
    }
    return start;
}

void bench_sleep(double seconds)
{
    time_t whole = (time_t)seconds;
    nanosleep(&(struct timespec){whole, (long)((seconds - (double)whole) * 1e9)}, NULL);
}

/* Batches at most double, so that a few lucky steps on a lossy link cannot commit us to many. */
static int next_batch(size_t done, double elapsed, double seconds)
{
    if (done == 0)
        return 1;
    if (elapsed >= seconds)
        return 0;
    double batch = (seconds - elapsed) / (elapsed / (double)done);
    if (batch > (double)done)
        batch = (double)done;
    if (batch > (double)(MAX_STEPS - done))
        batch = (double)(MAX_STEPS - done);
    return (int)batch;
}

/* Rank 0 announces the steps in batches, which keeps the decision to stop out of the steps. */
static size_t repeat_for(bench_run *run, bench_step *step, double seconds, double *values)
{
    double start = bench_now();
    size_t done = 0;
    for (;;) {
        int batch = next_batch(done, bench_now() - start, seconds);
        MPI_Bcast(&batch, 1, MPI_INT, 0, run->timers);
        if (batch == 0)
            return done;
        while (batch-- > 0)
            values[done++] = step(run);
    }
}

static int compare_values(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

void bench_summarize(bench_samples *samples)
{
    qsort(samples->values, samples->count, sizeof(double), compare_values);
    for (size_t i = 0; i < samples->count; i++)
        samples->sum += samples->values[i];
}

static bench_samples sample_for(bench_run *run, bench_step *step, double seconds)
{
    bench_samples samples = {.values = malloc(MAX_STEPS * sizeof(double))};
    if (!samples.values)
        bench_abort("out of memory");
    samples.count = repeat_for(run, step, seconds, samples.values);
    return samples;
}

void bench_warm_up(bench_run *run, bench_step *step)
{
    free(sample_for(run, step, run->seconds * WARM_UP_SHARE).values);
}

bench_samples bench_measure(bench_run *run, bench_step *step)
{
    bench_samples samples = sample_for(run, step, run->seconds);
    bench_summarize(&samples);
    return samples;
}

bench_samples bench_repeat(bench_run *run, bench_step *step)
{
    bench_warm_up(run, step);
    return bench_measure(run, step);
}

bench_samples bench_measure_jointly(bench_run *run, bench_step *step)
{
    bench_samples samples = sample_for(run, step, run->seconds);
    MPI_Allreduce(MPI_IN_PLACE, samples.values, (int)samples.count, MPI_DOUBLE, MPI_SUM,
                  run->timers);
    bench_summarize(&samples);
    return samples;
}

bench_samples bench_repeat_jointly(bench_run *run, bench_step *step)
{
    bench_warm_up(run, step);
    return bench_measure_jointly(run, step);
}

double bench_percentile(const bench_samples *samples, unsigned percent)
{
    return samples->values[(samples->count * percent + 99) / 100 - 1];
}
