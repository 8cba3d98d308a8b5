/* command.h: the command line: our own options, and what we need to know of mpirun's. */
#ifndef TUNE_COMMAND_H
#define TUNE_COMMAND_H

#include "tools/tune/space.h"

#define TUNE_VERSION "weft-tune (Weft) " PACKAGE_VERSION

#define TUNE_SWEEP_MAX 64

typedef struct {
    const char *output; /* NULL for a sweep to standard output */
    bool force;
    bool verbose;
    double seconds;
    double trial_timeout;
    int rounds;
    const weft_option *swept; /* or NULL to search */
    int value_count;
    tune_word values[TUNE_SWEEP_MAX]; /* numbers are in plain digits */
    char **launcher;                  /* the program and its arguments */
    int launcher_count;
} tune_command;

/* Exits after --help, --version and a usage error. `argv` may be changed, and must last. */
void tune_command_parse(tune_command *command, int argc, char **argv);

/* Whether the launcher's arguments set this variable of Weft's. */
bool tune_command_sets(const tune_command *command, const char *name);

/* The value of the launcher's --tune, or NULL. */
const char *tune_command_tune_file(const tune_command *command);

__attribute__((format(printf, 1, 2))) void tune_complain(const char *format, ...);

#endif
