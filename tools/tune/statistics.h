/* statistics.h: telling a gain from noise. Gains are natural logarithms of ratios of speed, so that
 * each load counts alike, and twice as fast is as good as twice as slow is bad. */
#ifndef TUNE_STATISTICS_H
#define TUNE_STATISTICS_H

#include "tools/tune/space.h"

/* The fewest and the most pairs of trials in a comparison. */
#define TUNE_PAIRS_MIN 3
#define TUNE_PAIRS_MAX 10

/* A smaller gain is not worth leaving a setting for, however certain. */
#define TUNE_GAIN_MIN 0.03

/* Empty when zeroed. */
typedef struct {
    int count;
    double mean;
    double squares; /* of the distances from the mean */
} tune_series;

typedef enum {
    TUNE_UNDECIDED,
    TUNE_GAIN,
    TUNE_NO_GAIN,
} tune_verdict;

void tune_series_add(tune_series *series, double sample);

/* The standard error of the mean, or 0 with fewer than two samples. */
double tune_series_error(const tune_series *series);

/* Judges the gains of the pairs of trials so far. Never undecided at TUNE_PAIRS_MAX. */
tune_verdict tune_judge(const tune_series *gains);

/* The logarithm of the geometric mean of the loads' speeds, in MB/s. */
double tune_log_speed(const tune_result *result, tune_load_set loads);

double tune_gain(const tune_result *from, const tune_result *to, tune_load_set loads);

double tune_percent(double gain);

/* Sorts the samples, of which there must be one. */
double tune_median(double *samples, size_t count);

/* The median of each load, over up to TUNE_RESULTS_MAX results. */
#define TUNE_RESULTS_MAX 100
tune_result tune_median_result(const tune_result *results, int count);

#endif
