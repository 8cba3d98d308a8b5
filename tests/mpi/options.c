#include "options.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_BYTES ((size_t)1 << 30) /* MPI counts are ints */

typedef struct option_row option_row;
struct option_row {
    const char *name, *unit, *preset, *help;
    void (*set)(const option_row *row, const char *text);
    size_t *number, min, max;
};

settings options;

void options_reject(const char *format, ...)
{
    char reason[256];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    fprintf(stderr, "exercise: %s (see --help)\n", reason);
    exit(2);
}

/* Reads the number at `*text`, which ends there or at `separator`, and moves past it. */
static size_t read_number(const option_row *row, const char **text, char separator)
{
    char *end;
    unsigned long long number = strtoull(*text, &end, 10);

    if (!isdigit((unsigned char)**text) || (*end && *end != separator) || number < row->min ||
        number > row->max)
        options_reject("%s takes %s from %zu to %zu, not '%s'", row->name, row->unit, row->min,
                       row->max, *text);
    *text = end;
    return number;
}

static void set_number(const option_row *row, const char *text)
{
    *row->number = read_number(row, &text, '\0');
}

static void set_around(const option_row *row, const char *text)
{
    options.around_count = 0;
    do {
        if (options.around_count == MAX_THRESHOLDS)
            options_reject("%s takes at most %d sizes", row->name, MAX_THRESHOLDS);
        options.around[options.around_count++] = read_number(row, &text, ',');
    } while (*text++ == ',');
}

static void set_signals(const option_row *row, const char *text)
{
    (void)row;
    options.signals = text;
}

static void set_until(const option_row *row, const char *text)
{
    (void)row;
    options.until = text;
}

static void set_windows(const option_row *row, const char *text)
{
    (void)row;
    options.windows = text;
}

static const option_row rows[] = {
    {"--around", "BYTES,...", "0,256,1024,1500,3000,9000,65536,1048576", "sizes: the thresholds",
     set_around, NULL, 0, MAX_BYTES},
    {"--scale", "PERCENT", "100", "how much of the usual work to do", set_number, &options.scale, 1,
     1000},
    {"--seed", "N", "1", "for contents, alignments and mixed sizes", set_number, &options.seed, 0,
     UINT32_MAX},
    {"--size", "BYTES", "8", "of each message, in the cases that have one size", set_number,
     &options.size, 0, MAX_BYTES},
    {"--count", "N", "1000", "repetitions, in the cases that mention it", set_number,
     &options.count, 0, 100000000},
    {"--eager", "BYTES", "4000", "flood, away: a size that is still sent eagerly", set_number,
     &options.eager, 64, 1 << 20},
    {"--windows", "KIND,...", "allocated,created", "or dynamic", set_windows, NULL, 0, 0},
    {"--keep", "0|1", "0", "a case that is repeated keeps its windows: osc/rdma leaks with each",
     set_number, &options.keep, 0, 1},
    {"--signals", "FOLDER", NULL, "an empty folder that all ranks see, for signals outside MPI",
     set_signals, NULL, 0, 0},
    {"--until", "FILE", NULL, "repeats the cases until FILE exists, which it must within --timeout",
     set_until, NULL, 0, 0},
    {"--pause", "MS", "1000", "time outside MPI, in the cases that mention it", set_number,
     &options.pause, 0, 3600000},
    {"--patience", "SECONDS", "10", "the longest wait for a signal", set_number, &options.patience,
     1, 3600},
    {"--timeout", "SECONDS", "120", "the longest that one case may take", set_number,
     &options.timeout, 1, 86400},
    {0},
};

static const option_row *find_row(const char *name)
{
    for (const option_row *row = rows; row->name; row++)
        if (strcmp(row->name, name) == 0)
            return row;
    options_reject("unknown option %s", name);
}

int options_parse(int argc, char **argv)
{
    int next = 1;

    for (const option_row *row = rows; row->name; row++)
        row->set(row, row->preset);
    for (; next < argc && argv[next][0] == '-'; next += 2) {
        const option_row *row = find_row(argv[next]);

        if (next + 1 == argc)
            options_reject("%s needs %s", row->name, row->unit);
        row->set(row, argv[next + 1]);
    }
    return next;
}

void options_print_help(void)
{
    for (const option_row *row = rows; row->name; row++)
        printf("  %-10s %-9s  %s [%s]\n", row->name, row->unit, row->help,
               row->preset ? row->preset : "none");
}
