#include "tools/tune/sweep.h"

#include <math.h>

#include "tools/tune/file.h"
#include "tools/tune/statistics.h"

typedef struct {
    bool failed;
    tune_series speeds;
    tune_result results[TUNE_RESULTS_MAX];
} row;

static row rows[TUNE_SWEEP_MAX];

static void print_row(FILE *file, const row *r)
{
    if (r->failed) {
        fputs(",0,,", file);
        for (int load = 0; load < TUNE_LOADS; load++)
            fputc(',', file);
        return;
    }

    tune_result median = tune_median_result(r->results, r->speeds.count);
    fprintf(file, ",%d,%.3f,", r->speeds.count, exp(tune_log_speed(&median, TUNE_ALL_LOADS)));
    if (r->speeds.count > 1)
        fprintf(file, "%.1f", tune_percent(tune_series_error(&r->speeds)));
    for (int load = 0; load < TUNE_LOADS; load++)
        fprintf(file, ",%.3f", tune_figure(load, median.seconds[load]));
}

static void print_csv(FILE *file, const void *context)
{
    static const char *const names[] = {"latency", "rate", "bandwidth"};
    static const char *const units[] = {"us", "k_per_s", "mb_per_s"};
    const tune_command *command = context;

    fputs("variable,value,trials,score,noise_percent", file);
    for (const tune_load *load = tune_loads; load < tune_loads + TUNE_LOADS; load++)
        fprintf(file, ",%s_%u_%s", names[load->pattern], (unsigned)load->size,
                units[load->pattern]);
    for (int i = 0; i < command->value_count; i++) {
        fprintf(file, "\n%s,%s", command->swept->name, command->values[i].string);
        print_row(file, &rows[i]);
    }
    fputc('\n', file);
}

static void measure(tune_trials *trials, int index)
{
    const tune_command *command = trials->command;
    row *r = &rows[index];
    tune_result *result = &r->results[r->speeds.count];
    weft_text assignment = {0};

    weft_text_add(&assignment, "%s=%s", command->swept->name, command->values[index].string);
    if (tune_trials_run(trials, (char *[]){assignment.string, NULL}, TUNE_ALL_LOADS, result)) {
        tune_series_add(&r->speeds, tune_log_speed(result, TUNE_ALL_LOADS));
        return;
    }
    r->failed = true;
    tune_trials_tell(trials, "%s: dropped, since its trial failed", assignment.string);
    tune_trials_explain(trials);
}

bool tune_sweep(tune_trials *trials)
{
    const tune_command *command = trials->command;
    int count = command->value_count;
    bool any = false;

    trials->step = command->swept->name;
    for (int round = 1; round <= command->rounds; round++) {
        double began = tune_trials_seconds(trials);
        /* Back and forth, so that a drift in the machine favours no value. */
        for (int i = 0; i < count; i++) {
            int index = round % 2 ? i : count - 1 - i;
            if (!rows[index].failed)
                measure(trials, index);
        }
        tune_trials_tell(trials, "round %d of %d is done", round, command->rounds);
        if (round < command->rounds && 2 * tune_trials_seconds(trials) - began > command->seconds) {
            tune_trials_tell(trials, "there is no time for another. Raise --time");
            break;
        }
    }
    for (int i = 0; i < count; i++)
        any |= !rows[i].failed;
    if (!any) {
        tune_complain("no value of %s could be measured.", command->swept->name);
        return false;
    }
    if (command->output)
        return tune_file_write(command->output, command->force, print_csv, command);
    print_csv(stdout, command);
    return true;
}
