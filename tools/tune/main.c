/* main.c: weft-tune, which finds the settings that suit a cluster. See weft-tune.1. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "tools/tune/file.h"
#include "tools/tune/measure.h"
#include "tools/tune/summary.h"
#include "tools/tune/sweep.h"

static bool run(void *trials, const tune_settings *settings, tune_load_set loads,
                tune_result *result)
{
    char texts[TUNE_VARIABLES][64];
    char *assignments[TUNE_VARIABLES + 1] = {0};

    for (tune_variable variable = 0; variable < TUNE_VARIABLES; variable++) {
        snprintf(texts[variable], sizeof texts[variable], "%s=%s", tune_variables[variable].name,
                 tune_value_word(settings, variable).string);
        assignments[variable] = texts[variable];
    }
    return tune_trials_run(trials, assignments, loads, result);
}

static double seconds(void *trials)
{
    return tune_trials_seconds(trials);
}

static void begin(void *trials, const char *step)
{
    ((tune_trials *)trials)->step = step;
}

static void tell(void *trials, const char *finding)
{
    tune_trials_tell(trials, "%s", finding);
}

static bool search(tune_trials *trials, tune_summary *summary)
{
    const tune_command *command = summary->command;
    const tune_bench bench = {trials, run, seconds, begin, tell};

    if (!tune_search(&bench, &summary->cluster.start, command->seconds, &summary->outcome)) {
        tune_trials_tell(trials, "giving up, since settings that had worked now keep failing");
        tune_trials_explain(trials);
        return false;
    }
    tune_trials_tell(trials, "done, after %d trials", trials->count);

    /* First, since a reader of our output that has gone would end us. */
    if (!tune_file_write(command->output, command->force, tune_summary_print_file, summary))
        return false;
    tune_summary_print(stdout, summary);
    return true;
}

/* The launcher that has started this process as a rank, or NULL. A step of one task may be the
 * user's shell, as from srun --pty. */
static const char *launcher_above(void)
{
    const char *tasks = getenv("SLURM_STEP_NUM_TASKS");

    if (getenv("OMPI_COMM_WORLD_RANK"))
        return "mpirun";
    return getenv("PMIX_RANK") && tasks && strcmp(tasks, "1") != 0 ? "srun" : NULL;
}

int main(int argc, char **argv)
{
    const char *launcher = launcher_above();
    tune_command command;
    tune_summary summary = {.command = &command};
    tune_trials trials;

    if (argc > 1 && strcmp(argv[1], TUNE_AS_RANK) == 0)
        return tune_rank_main(argc - 2, argv + 2);
    tune_command_parse(&command, argc, argv);
    if (launcher) {
        tune_complain("it starts jobs itself, so do not run it under %s. Write: "
                      "weft-tune -- %s ARGUMENT...",
                      launcher, launcher);
        return 2;
    }
    if ((command.output && !tune_file_check(command.output, command.force)) ||
        !tune_trials_open(&trials, &command, &summary.cluster) ||
        !(command.swept ? tune_sweep(&trials) : search(&trials, &summary)))
        return EXIT_FAILURE;
    if (fflush(stdout) != 0 || ferror(stdout)) {
        tune_complain("cannot write to standard output: %s.", strerror(errno));
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
