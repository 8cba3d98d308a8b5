#include "tools/tune/summary.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#define FILE_FORMAT 1

static void print_load(FILE *file, const tune_outcome *outcome, int load, const char *margin)
{
    static const char *const names[] = {"latency", "message rate", "bandwidth"};
    static const char *const units[] = {"us", "k/s", "MB/s"};
    tune_pattern pattern = tune_loads[load].pattern;
    double before = outcome->before.seconds[load];
    double after = outcome->after.seconds[load];

    fprintf(file, "%s%-12s %4s %-4s %10.1f %10.1f %7.2fx\n", margin, names[pattern],
            tune_size_word(tune_loads[load].size).string, units[pattern], tune_figure(load, before),
            tune_figure(load, after), before / after);
}

/* Each line begins with `margin`. */
static void print_tables(FILE *file, const tune_summary *summary, const char *margin)
{
    const tune_outcome *outcome = &summary->outcome;
    const tune_series *gain = &outcome->gain;

    fprintf(file, "%s%-22s %10s %10s %8s\n", margin, "", "before", "after", "speed");
    for (tune_variable variable = 0; variable < TUNE_VARIABLES; variable++)
        fprintf(file, "%s%-22s %10s %10s\n", margin, tune_variables[variable].name,
                tune_value_word(&outcome->start, variable).string,
                tune_value_word(&outcome->best, variable).string);
    for (int load = 0; load < TUNE_LOADS; load++)
        print_load(file, outcome, load, margin);
    if (gain->count == 1)
        fprintf(file, "%sOver all loads: %+.1f%%, in one pair of trials.\n", margin,
                tune_percent(gain->mean));
    else if (gain->count > 1)
        fprintf(file, "%sOver all loads: %+.1f%%, with noise of %.1f%% in %d pairs of trials.\n",
                margin, tune_percent(gain->mean), tune_percent(tune_series_error(gain)),
                gain->count);
    else
        fprintf(file, "%sNo gain stood above the noise, so nothing was changed.\n", margin);
    if (outcome->unsearched == 0)
        return;
    fprintf(file, "%sThere was no time for", margin);
    for (int i = TUNE_VARIABLES - outcome->unsearched; i < TUNE_VARIABLES; i++)
        fprintf(file, " %s%s", tune_variables[i].name, i + 1 < TUNE_VARIABLES ? "," : ".");
    fputs(" Raise --time.\n", file);
}

/* Whether a whole search has ended where it began, at the defaults. */
static bool keeps_defaults(const tune_outcome *outcome)
{
    tune_settings defaults = tune_defaults();

    return outcome->unsearched == 0 && memcmp(&outcome->start, &defaults, sizeof defaults) == 0 &&
           memcmp(&outcome->best, &defaults, sizeof defaults) == 0;
}

/* Both series read only this much alike: NAME=VALUE with no space, comments on lines of their own,
 * and a line feed at the very end. No line is blank: once an editor has saved it with CRLF, a blank
 * one is an error. */
void tune_summary_print_file(FILE *file, const void *context)
{
    const tune_summary *summary = context;
    const tune_cluster *cluster = &summary->cluster;
    time_t now = time(NULL);
    char date[32];

    strftime(date, sizeof date, "%Y-%m-%d %H:%M UTC", gmtime(&now));
    fprintf(file,
            "# weft-tune format %d\n"
            "# Settings for mpirun --tune, measured between %s and %s on %s\n"
            "# by " TUNE_VERSION ". Open MPI 5 allows no space around \"=\".\n#\n",
            FILE_FORMAT, cluster->hosts[0], cluster->hosts[1], date);
    print_tables(file, summary, "# ");
    /* To name the defaults would hold them against a later release's. */
    for (tune_variable variable = 0;
         variable < TUNE_VARIABLES && !keeps_defaults(&summary->outcome); variable++)
        fprintf(file, "#\n# %s\n" WEFT_OPTION_PREFIX "%s=%s\n", tune_variables[variable].meaning,
                tune_variables[variable].name,
                tune_value_word(&summary->outcome.best, variable).string);
    if (cluster->others.length > 0)
        fprintf(file, "#\n# Not searched: these were yours, and held in every trial.\n%s",
                cluster->others.string);
}

static void print_advice(FILE *file, const tune_summary *summary)
{
    const tune_command *command = summary->command;
    const char *old_file = tune_command_tune_file(command);

    fprintf(file, "\nWrote %s. Use it with: mpirun --tune %s ...\n", command->output,
            command->output);
    if (old_file)
        fprintf(file,
                "It takes the place of --tune %s, but holds only Weft's own variables and "
                "eager_limit.\nCopy any other lines into it.\n",
                old_file);
    for (tune_variable variable = 0; variable < TUNE_VARIABLES; variable++) {
        const char *name = tune_variables[variable].name;
        weft_text exported = {0};
        if (summary->outcome.best.of[variable] == summary->outcome.start.of[variable])
            continue;
        weft_text_add(&exported, "OMPI_MCA_" WEFT_OPTION_PREFIX "%s", name);
        if (tune_command_sets(command, name))
            fprintf(file,
                    "Take " WEFT_OPTION_PREFIX "%s off your command line: it would override the "
                    "file.\n",
                    name);
        if (getenv(exported.string))
            fprintf(file, "Unset %s: it would override the file.\n", exported.string);
    }
}

void tune_summary_print(FILE *file, const tune_summary *summary)
{
    if (keeps_defaults(&summary->outcome)) {
        fprintf(file,
                "The defaults are best here: no change stood above the noise.\nYou need no --tune. "
                "%s has the figures, and sets none of them.\n",
                summary->command->output);
        return;
    }
    print_tables(file, summary, "");
    print_advice(file, summary);
}
