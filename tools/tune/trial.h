/* trial.h: one measurement, as a fresh MPI job, and the display of progress through them. */
#ifndef TUNE_TRIAL_H
#define TUNE_TRIAL_H

#include <limits.h>

#include "tools/tune/command.h"
#include "tools/tune/process.h"

/* What the check found. */
typedef struct {
    char hosts[2][256];
    tune_settings start;
    weft_text others; /* a line NAME=VALUE for each other variable that is not at its default */
} tune_cluster;

typedef struct {
    const tune_command *command;
    char program[PATH_MAX];
    weft_time began;
    int count;
    const char *step; /* shown as progress */
    bool terminal;
    bool shown; /* the line of progress is on the terminal */
    /* Of the latest trial that failed: */
    tune_exit exit;
    weft_text output;
} tune_trials;

/* Runs a trial with the user's arguments alone, to see that Weft carries it between two hosts.
 * If not, it says why and returns false. */
bool tune_trials_open(tune_trials *trials, const tune_command *command, tune_cluster *cluster);

/* `assignments` are up to TUNE_VARIABLES of NAME=VALUE, and a NULL. */
bool tune_trials_run(tune_trials *trials, char *const *assignments, tune_load_set loads,
                     tune_result *result);

/* Prints how the latest failure came about, with what mpirun said. */
void tune_trials_explain(tune_trials *trials);

double tune_trials_seconds(const tune_trials *trials);

/* Prints a line of progress that stays. */
__attribute__((format(printf, 2, 3))) void tune_trials_tell(tune_trials *trials, const char *format,
                                                            ...);

#endif
