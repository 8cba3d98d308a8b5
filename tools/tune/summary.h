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

/* The settings and the figures, before and after. Each line begins with `margin`. */
void tune_summary_print_tables(FILE *file, const tune_summary *summary, const char *margin);

/* The file for mpirun --tune. Takes a tune_summary. */
void tune_summary_print_file(FILE *file, const void *context);

/* How to use that file, and what of the user's own would override it. */
void tune_summary_print_advice(FILE *file, const tune_summary *summary);

#endif
