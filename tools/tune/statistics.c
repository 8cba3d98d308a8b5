#include "tools/tune/statistics.h"

#include <math.h>
#include <stdlib.h>

/* Student's t at 99.5%, one-sided, by the number of pairs. */
static const double critical[TUNE_PAIRS_MAX + 1] = {
    [TUNE_PAIRS_MIN] = 9.92, 5.84, 4.60, 4.03, 3.71, 3.50, 3.36, 3.25};

void tune_series_add(tune_series *series, double sample)
{
    double distance = sample - series->mean;

    series->count++;
    series->mean += distance / series->count;
    series->squares += distance * (sample - series->mean);
}

double tune_series_error(const tune_series *series)
{
    return series->count < 2 ? 0 : sqrt(series->squares / (series->count - 1) / series->count);
}

tune_verdict tune_judge(const tune_series *gains)
{
    double error = tune_series_error(gains);

    if (gains->count < TUNE_PAIRS_MIN)
        return TUNE_UNDECIDED;
    if (gains->mean >= TUNE_GAIN_MIN &&
        gains->mean > critical[weft_min((uint64_t)gains->count, TUNE_PAIRS_MAX)] * error)
        return TUNE_GAIN;
    /* Giving up on what looks hopeless leaves the time to other candidates. */
    if (gains->count >= TUNE_PAIRS_MAX || gains->mean <= 0 || gains->mean + error < TUNE_GAIN_MIN)
        return TUNE_NO_GAIN;
    return TUNE_UNDECIDED;
}

double tune_log_speed(const tune_result *result, tune_load_set loads)
{
    tune_series speeds = {0};

    for (int load = 0; load < TUNE_LOADS; load++)
        if (tune_has_load(loads, load))
            tune_series_add(&speeds, log(tune_loads[load].size * 1e-6 / result->seconds[load]));
    return speeds.mean;
}

double tune_gain(const tune_result *from, const tune_result *to, tune_load_set loads)
{
    return tune_log_speed(to, loads) - tune_log_speed(from, loads);
}

double tune_percent(double gain)
{
    return 100 * expm1(gain);
}

static int compare(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;

    return (a > b) - (a < b);
}

double tune_median(double *samples, size_t count)
{
    qsort(samples, count, sizeof *samples, compare);
    return (samples[(count - 1) / 2] + samples[count / 2]) / 2;
}

tune_result tune_median_result(const tune_result *results, int count)
{
    tune_result median;

    for (int load = 0; load < TUNE_LOADS; load++) {
        double samples[TUNE_RESULTS_MAX];
        for (int i = 0; i < count; i++)
            samples[i] = results[i].seconds[load];
        median.seconds[load] = tune_median(samples, (size_t)count);
    }
    return median;
}
