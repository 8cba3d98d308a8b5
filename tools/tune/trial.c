#include "tools/tune/trial.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "tools/tune/measure.h"

/* A rank outlasts the time limit by this much, so that it is mpirun that ends it. */
#define RANK_GRACE_SECONDS 10

/* What rank 0 has answered. */
typedef struct {
    bool verbose;
    tune_cluster cluster;
    int variables; /* of cluster.start */
    bool carried;
    tune_load_set timed;
    tune_result result;
    weft_text output;
} answer;

double tune_trials_seconds(const tune_trials *trials)
{
    return (double)(weft_clock_now() - trials->began) / WEFT_S;
}

static void clear_progress(tune_trials *trials)
{
    if (trials->shown)
        fputs("\r\033[K", stderr);
    trials->shown = false;
}

void tune_trials_tell(tune_trials *trials, const char *format, ...)
{
    char line[sizeof(weft_text)];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    clear_progress(trials);
    fprintf(stderr, "%4.0f s  %s\n", tune_trials_seconds(trials), line);
}

/* Without a file's quotes and comments, and without spaces, at which Open MPI 5 ends a value. */
static weft_text bare_words(const char *list)
{
    weft_text words = {0};
    char word[sizeof words.string];

    while (weft_option_next_word(&list, word, sizeof word)) {
        weft_text_add(&words, "%s", words.length > 0 ? "," : "");
        for (const char *at = word; *at; at++)
            if (!isspace((unsigned char)*at))
                weft_text_add(&words, "%c", *at);
    }
    return words;
}

/* The standard variables are left out, since Open MPI alters them to suit each other. */
static void take_other(const weft_option *option, const char *written, weft_text *others)
{
    const weft_text words = bare_words(written);
    const char *text = words.string;
    weft_text line = {0};
    uint64_t value;
    uint64_t initial;

    if (option->standard || strcmp(option->name, "report") == 0 ||
        strcmp(option->name, "report_json") == 0)
        return;
    if (option->type == WEFT_OPTION_LIST
            ? !*text || strcmp(text, option->initial) == 0
            : !tune_parse_value(option, text, &value, &line) ||
                  !tune_parse_value(option, option->initial, &initial, &line) || value == initial)
        return;
    weft_text_add(&line, WEFT_OPTION_PREFIX "%s=%s", option->name, text);
    if (others->length + line.length + 2 < sizeof others->string)
        weft_text_add(others, "%s\n", line.string);
}

static void take_setting(answer *a, const char *name, const char *text)
{
    const weft_option *option = tune_option_named(name);
    tune_variable variable = tune_variable_named(name);
    weft_text unused = {0};

    if (variable < TUNE_VARIABLES)
        a->variables += tune_parse_value(option, text, &a->cluster.start.of[variable], &unused);
    else if (option)
        take_other(option, text, &a->cluster.others);
}

static void take_time(answer *a, const char *text)
{
    char *end;
    long load = strtol(text, &end, 10);
    double nanoseconds = strtod(end, NULL);

    if (load < 0 || load >= TUNE_LOADS || !isfinite(nanoseconds) || nanoseconds <= 0)
        return;
    a->result.seconds[load] = nanoseconds / WEFT_S;
    a->timed |= UINT32_C(1) << load;
}

/* mpirun puts its tag before each piece that it reads, and so may repeat it inside a line. */
static weft_text without_tags(const char *line)
{
    static const char tag_end[] = "<stdout>:";
    weft_text plain = {0};
    size_t tag_length = 0;

    for (const char *at; (at = strstr(line, tag_end));) {
        size_t length = (size_t)(at - line) + strlen(tag_end);
        tag_length = tag_length ? tag_length : length;
        weft_text_add(&plain, "%.*s", (int)(length - weft_min(length, tag_length)), line);
        line += length;
    }
    weft_text_add(&plain, "%s", line);
    return plain;
}

/* The mark need not begin the line: a launcher may put more before it. */
static void on_line(void *context, const char *line)
{
    const weft_text plain = without_tags(line);
    const char *said = strstr(plain.string, TUNE_MARK);
    answer *a = context;
    char name[64];
    int length;

    if (!said) {
        weft_text_add(&a->output, "  %s\n", line);
        if (a->verbose)
            fprintf(stderr, "%s\n", line);
        return;
    }
    said += strlen(TUNE_MARK);
    if (strncmp(said, "time ", 5) == 0)
        take_time(a, said + 5);
    else if (sscanf(said, "setting %63s %n", name, &length) == 1)
        take_setting(a, name, said + length);
    else if (sscanf(said, "hosts %255s %255s", a->cluster.hosts[0], a->cluster.hosts[1]) < 1)
        a->carried |= strcmp(said, "carried") == 0;
}

static void show(tune_trials *trials, char *const *words)
{
    if (trials->command->verbose) {
        fputc('+', stderr);
        for (; *words; words++)
            fprintf(stderr, " %s", *words);
        fputc('\n', stderr);
    } else if (trials->terminal) {
        fprintf(stderr, "\r\033[K%4.0f s  trial %d: %s", tune_trials_seconds(trials), trials->count,
                trials->step);
        trials->shown = true;
    }
}

static tune_exit launch(tune_trials *trials, char *mode, char *const *assignments,
                        tune_load_set loads, answer *a)
{
    const tune_command *command = trials->command;
    char set[16];
    char seconds[16];
    char *ours[] = {trials->program, TUNE_AS_RANK, set, seconds, mode};
    size_t count = (size_t)command->launcher_count;
    char **words = calloc(count + WEFT_COUNT_OF(ours) + TUNE_VARIABLES + 1, sizeof *words);

    if (!words)
        return (tune_exit){TUNE_NOT_STARTED, ENOMEM};
    snprintf(set, sizeof set, "%u", (unsigned)loads);
    snprintf(seconds, sizeof seconds, "%.0f", command->trial_timeout + RANK_GRACE_SECONDS);
    memcpy(words, command->launcher, count * sizeof *words);
    memcpy(words + count, ours, sizeof ours);
    for (count += WEFT_COUNT_OF(ours); *assignments; assignments++)
        words[count++] = *assignments;
    trials->count++;
    show(trials, words);
    a->verbose = command->verbose;

    tune_exit exit = tune_process_run(words, command->trial_timeout, on_line, a);
    free(words);
    return exit;
}

static bool ended_well(tune_exit exit)
{
    return exit.how == TUNE_EXITED && exit.code == 0;
}

static bool succeeded(tune_trials *trials, tune_exit exit, tune_load_set loads, const answer *a)
{
    if (ended_well(exit) && (a->timed & loads) == loads)
        return true;
    trials->exit = exit;
    trials->output = a->output;
    return false;
}

bool tune_trials_run(tune_trials *trials, char *const *assignments, tune_load_set loads,
                     tune_result *result)
{
    answer a = {0};
    tune_exit exit = launch(trials, "measure", assignments, loads, &a);

    *result = a.result;
    return succeeded(trials, exit, loads, &a);
}

void tune_trials_explain(tune_trials *trials)
{
    const char *launcher = trials->command->launcher[0];
    const weft_text *output = &trials->output;
    tune_exit exit = trials->exit;

    clear_progress(trials);
    if (exit.how == TUNE_NOT_STARTED) {
        tune_complain("cannot run \"%s\": %s. %s", launcher, strerror(exit.code),
                      strchr(launcher, ' ') ? "Give the command without quotes around it."
                                            : "Check its name, and PATH.");
        return;
    }
    if (exit.how == TUNE_TIMED_OUT)
        tune_complain("%s did not finish within %g s, and was ended. Check that it can start a "
                      "job with no password asked. If it is only slow, raise --trial-timeout.",
                      launcher, trials->command->trial_timeout);
    else if (ended_well(exit))
        tune_complain("%s ended with no result from the trial. Its arguments must name no "
                      "program, and must leave the output of ranks on standard output.",
                      launcher);
    else if (strstr(output->string, " weft: "))
        tune_complain("%s failed, and Weft has said why.", launcher);
    else
        tune_complain("%s failed with %s %d. It must be able to start %s on every host.", launcher,
                      exit.how == TUNE_KILLED ? "signal" : "status", exit.code, trials->program);
    if (output->length > 0 && !trials->command->verbose)
        fprintf(stderr, "It said:\n%s%s", output->string,
                output->string[output->length - 1] == '\n' ? "" : "... (--verbose shows all)\n");
}

static bool check(tune_trials *trials, tune_cluster *cluster)
{
    answer a = {0};
    tune_exit exit = launch(trials, "check", (char *[]){NULL}, TUNE_ALL_LOADS, &a);

    clear_progress(trials);
    *cluster = a.cluster;
    if (ended_well(exit) && *cluster->hosts[0] && !*cluster->hosts[1])
        tune_complain("every rank ran on %s, and Weft is tuned between hosts. Name two, with a "
                      "rank on each, as in: --host a,b -np 2",
                      cluster->hosts[0]);
    else if (!succeeded(trials, exit, TUNE_ALL_LOADS, &a))
        tune_trials_explain(trials);
    else if (a.variables < TUNE_VARIABLES)
        tune_complain("Open MPI did not load Weft on %s. Check that --mca btl does not leave it "
                      "out, and that mca_base_component_path holds the folder of mca_btl_weft.so.",
                      cluster->hosts[0]);
    else if (!a.carried)
        tune_complain("another transport, and not Weft, carried the messages between %s and %s. "
                      "Check that both have Weft, and add: --mca pml ob1 --mca btl self,vader,weft",
                      cluster->hosts[0], cluster->hosts[1]);
    else
        return true;
    return false;
}

bool tune_trials_open(tune_trials *trials, const tune_command *command, tune_cluster *cluster)
{
    *trials = (tune_trials){.command = command,
                            .began = weft_clock_now(),
                            .step = "checking the hosts",
                            .terminal = isatty(STDERR_FILENO)};
    if (readlink("/proc/self/exe", trials->program, sizeof trials->program - 1) < 0) {
        tune_complain("cannot find its own program: %s. Is /proc mounted?", strerror(errno));
        return false;
    }
    if (!check(trials, cluster))
        return false;
    tune_trials_tell(trials, "Weft carries the trials between %s and %s", cluster->hosts[0],
                     cluster->hosts[1]);
    return true;
}
