/* summary.h: the outcome of a search, for the user and for mpirun. */
#ifndef TUNE_SUMMARY_H
#define TUNE_SUMMARY_H

#include <stdio.h>

#include "tools/tune/search.h"
#include "tools/tune/trial.h"

typedef struct {
    const tune_command *command;
    tune_cluster cluster;
    tune_outcome outcome;
} tune_summary;

/* The file for mpirun --tune. Takes a tune_summary. */
void tune_summary_print_file(FILE *file, const void *context);

/* The settings and the figures, how to use that file, and what of the user's own would override it.
 * Two lines, if the defaults are best. */
void tune_summary_print(FILE *file, const tune_summary *summary);

#endif
