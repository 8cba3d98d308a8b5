/* options.h: the command line's settings, the same on every rank. */
#ifndef EXERCISE_OPTIONS_H
#define EXERCISE_OPTIONS_H

#include <stddef.h>

enum {
    MAX_THRESHOLDS = 64
};

/* options_print_help() says what each one means. */
typedef struct {
    size_t around[MAX_THRESHOLDS];
    size_t around_count;
    size_t scale;
    size_t seed;
    size_t size;
    size_t count;
    size_t eager;
    size_t pause;
    size_t patience;
    size_t timeout;
    size_t keep;
    const char *windows;
    const char *signals; /* NULL if not given */
    const char *until;   /* likewise */
} settings;

extern settings options;

/* Fills `options` and returns the index of the first argument that is not an option. */
int options_parse(int argc, char **argv);

void options_print_help(void);

/* Explains what is wrong with the command line and exits with status 2. */
_Noreturn void options_reject(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
