/* search.h: the search for better settings. It starts no job and reads no clock by itself.
 *
 * It first tries Weft's defaults as a whole, since bad settings can hide each other's effect. Then
 * it takes one variable at a time: a few trials pick the likeliest candidate, and fresh pairs of
 * trials decide whether that one is better. A last comparison sets the result beside the start. */
#ifndef TUNE_SEARCH_H
#define TUNE_SEARCH_H

#include "tools/tune/statistics.h"

typedef struct {
    void *context;
    /* Measures these loads at least. False if the trial failed. */
    bool (*run)(void *context, const tune_settings *settings, tune_load_set loads,
                tune_result *result);
    /* Seconds since the tuning began. */
    double (*clock)(void *context);
    /* Names the step that begins, for a display of progress. */
    void (*begin)(void *context, const char *step);
    /* Tells what a step found. */
    void (*tell)(void *context, const char *finding);
} tune_bench;

typedef struct {
    tune_settings start;
    tune_settings best;
    tune_result before;
    tune_result after;
    tune_series gain; /* over all loads, in the last comparison. Empty if nothing was changed */
    int unsearched;   /* how many variables, counted from the last, there was no time for */
} tune_outcome;

/* Takes about `seconds`, or less if there is nothing to gain. False if settings that had worked
 * went on failing, which is the fault of the cluster and not of a candidate. */
bool tune_search(const tune_bench *bench, const tune_settings *start, double seconds,
                 tune_outcome *outcome);

#endif
