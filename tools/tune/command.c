#include "tools/tune/command.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/tune/statistics.h"

static const char help[] =
    "Usage: weft-tune [OPTION...] [--] [mpirun] MPIRUN-ARGUMENT...\n"
    "\n"
    "Finds the settings with which Weft is quickest between two hosts, and writes them to\n"
    "a file for mpirun --tune. Give the arguments that you run a job with, but no program.\n"
    "Any of Weft's settings among them are the starting point.\n"
    "\n"
    "  -o, --output FILE        the file to write (default: weft-tuned.conf)\n"
    "  -f, --force              replace that file if it exists\n"
    "  --time SECONDS           how long to take, roughly (default: 120)\n"
    "  --trial-timeout SECONDS  end a trial that takes longer (default: 30)\n"
    "  --sweep NAME[=VALUE,...] do not search: measure each value of one variable, and\n"
    "                           write CSV to standard output, or to --output\n"
    "  --rounds N               how often a sweep measures each value (default: 3)\n"
    "  -v, --verbose            show each trial's command, and what it prints\n"
    "  -h, --help               print this\n"
    "  --version                print the version\n"
    "\n"
    "Examples:\n"
    "  weft-tune -- mpirun --host a,b --mca pml ob1\n"
    "  mpirun --host a,b --mca pml ob1 --tune weft-tuned.conf ./app\n"
    "  weft-tune --sweep eager_limit=16k,64k,256k -- mpirun --host a,b >eager.csv\n";

/* Options that begin mpirun's arguments with no "--" before them. Any other is likely a typo. */
static const char *const openers[] = {"H",        "N",           "bind-to", "c",    "gmca", "host",
                                      "hostfile", "machinefile", "map-by",  "mca",  "n",    "np",
                                      "npernode", "prefix",      "prtemca", "tune", "x",    NULL};

/* Those that take no value, so that a word after one is a program. */
static const char *const switches[] = {
    "allow-run-as-root", "display-map", "nolocal",          "oversubscribe",     "pernode",
    "report-bindings",   "tag-output",  "timestamp-output", "use-hwthread-cpus", NULL};

/* Those that take a name and a value. */
static const char *const setters[] = {"gmca", "gomca", "mca", "omca", "pmixmca", "prtemca", NULL};

static const char *const launchers[] = {"mpiexec",        "mpiexec.openmpi", "mpirun",
                                        "mpirun.openmpi", "orterun",         NULL};

/* Our own options, none of which mpirun has. */
static const char *const only_ours[] = {"force",         "o", "rounds", "sweep", "time",
                                        "trial-timeout", NULL};

static void say(const char *format, va_list arguments)
{
    fputs("weft-tune: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
}

void tune_complain(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
}

__attribute__((format(printf, 1, 2))) static _Noreturn void refuse(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
    fputs("See weft-tune --help.\n", stderr);
    exit(2);
}

/* Whether the word, up to any "=", is this name. */
static bool is_named(const char *word, const char *name)
{
    size_t length = strcspn(word, "=");

    return length == strlen(name) && strncmp(word, name, length) == 0;
}

static bool is_among(const char *word, const char *const *names)
{
    while (*names && !is_named(word, *names))
        names++;
    return *names != NULL;
}

/* mpirun takes one dash or two. */
static bool is_option(const char *word, const char *const *names)
{
    return word[0] == '-' && is_among(word + strspn(word, "-"), names);
}

static const char *after_prefix(const char *word, const char *prefix)
{
    return word && strncmp(word, prefix, strlen(prefix)) == 0 ? word + strlen(prefix) : NULL;
}

bool tune_command_sets(const tune_command *command, const char *name)
{
    for (int i = 1; i < command->launcher_count; i++) {
        const char *word = command->launcher[i];
        if (!is_option(command->launcher[i - 1], setters))
            word = after_prefix(word, "OMPI_MCA_");
        word = after_prefix(word, WEFT_OPTION_PREFIX);
        if (word && is_named(word, name))
            return true;
    }
    return false;
}

const char *tune_command_tune_file(const tune_command *command)
{
    for (int i = 1; i < command->launcher_count; i++) {
        const char *word = command->launcher[i];
        if (is_option(word, (const char *const[]){"tune", NULL}))
            return strchr(word, '=') ? strchr(word, '=') + 1 : command->launcher[i + 1];
    }
    return NULL;
}

/* A program among mpirun's arguments would be run in place of ours. What comes before the word
 * mpirun belongs to a wrapper, and is not checked. */
static void check_launcher(char **words, int count)
{
    bool value_may_follow = false;
    int i = 0;

    while (i < count && !is_among(basename(words[i]), launchers))
        i++;
    while (++i < count) {
        const char *word = words[i];
        if (is_option(word, only_ours))
            refuse("%s is an option of weft-tune, and must come before those of mpirun.", word);
        if (word[0] != '-' && !value_may_follow)
            refuse("leave out \"%s\" and what follows it: weft-tune runs a program of its own.",
                   word);
        value_may_follow = word[0] == '-' && !strchr(word, '=') && !is_option(word, switches) &&
                           !is_option(word, setters);
        i += is_option(word, setters) ? 2 : 0;
    }
    if (i > count && count > 1 && is_option(words[count - 2], setters))
        refuse("%s %s needs a value.", words[count - 2], words[count - 1]);
}

static void add_sweep_value(tune_command *command, const char *text)
{
    const weft_option *option = command->swept;
    weft_text why = {0};
    uint64_t value = WEFT_AUTO;

    if (command->value_count == TUNE_SWEEP_MAX)
        refuse("--sweep takes up to %d values.", TUNE_SWEEP_MAX);
    if (option->type != WEFT_OPTION_LIST && !tune_parse_value(option, text, &value, &why))
        refuse("%s", why.string);

    tune_word *word = &command->values[command->value_count++];
    if (value != WEFT_AUTO && option->type != WEFT_OPTION_WORD)
        snprintf(word->string, sizeof word->string, "%" PRIu64, value);
    else if (strlen(text) < sizeof word->string && !strpbrk(text, "\" \t\r\n"))
        memcpy(word->string, text, strlen(text) + 1);
    else
        refuse("--sweep cannot take the value \"%s\": it is too long, or not one word.", text);
}

static void parse_sweep(tune_command *command, const char *text)
{
    const char *list = strchr(text, '=');
    const char *bare = after_prefix(text, WEFT_OPTION_PREFIX);
    char word[128];

    if (command->swept)
        refuse("--sweep takes one variable, and may be given once.");
    text = bare ? bare : text;
    snprintf(word, sizeof word, "%.*s", (int)strcspn(text, "="), text);
    command->swept = tune_option_named(word);
    if (!command->swept)
        refuse("Weft has no variable \"%s\". The nearest is %s.", word,
               weft_option_nearest(word)->name);

    tune_variable variable = tune_variable_named(word);
    if (list) {
        for (list++; weft_option_next_word(&list, word, sizeof word);)
            add_sweep_value(command, word);
    } else if (variable < TUNE_VARIABLES) {
        for (const uint64_t *value = tune_variables[variable].candidates; *value; value++)
            add_sweep_value(command, tune_size_word(*value).string);
    }
    if (command->value_count == 0)
        refuse("--sweep needs values for this variable, as in %s=A,B,C.", command->swept->name);
}

static int parse_count(const char *option, const char *text, int most)
{
    char *end;
    long value = strtol(text, &end, 10);

    if (*end || value < 1 || value > most)
        refuse("%s is \"%s\", but must be a whole number from 1 to %d.", option, text, most);
    return (int)value;
}

/* The value of the option at `*words`, after "=" or in the next word, which is then used up. */
static const char *take_value(char ***words)
{
    const char *option = **words;
    const char *equals = strchr(option, '=');
    const char *value = equals ? equals + 1 : *++*words;

    if (!value || !*value || strcmp(value, "--") == 0)
        refuse("%s needs a value.", option);
    return value;
}

static bool is(const char *word, const char *brief, const char *name)
{
    return strcmp(word, brief) == 0 || strcmp(word, name) == 0;
}

/* False if the word is no option of ours. */
static bool take_option(tune_command *command, char ***words)
{
    const int day = 24 * 3600;
    const char *word = **words;

    if (is(word, "-h", "--help"))
        exit(fputs(help, stdout) < 0);
    if (is(word, "-V", "--version"))
        exit(puts(TUNE_VERSION) < 0);
    if (is(word, "-f", "--force"))
        command->force = true;
    else if (is(word, "-v", "--verbose"))
        command->verbose = true;
    else if (is_named(word, "-o") || is_named(word, "--output"))
        command->output = take_value(words);
    else if (is_named(word, "--time"))
        command->seconds = parse_count("--time", take_value(words), day);
    else if (is_named(word, "--trial-timeout"))
        command->trial_timeout = parse_count("--trial-timeout", take_value(words), day);
    else if (is_named(word, "--rounds"))
        command->rounds = parse_count("--rounds", take_value(words), TUNE_RESULTS_MAX);
    else if (is_named(word, "--sweep"))
        parse_sweep(command, take_value(words));
    else
        return false;
    return true;
}

void tune_command_parse(tune_command *command, int argc, char **argv)
{
    char **words = argv + 1;

    *command = (tune_command){.seconds = 120, .trial_timeout = 30};
    while (*words && take_option(command, &words))
        words++;
    if (*words && strcmp(*words, "--") == 0)
        words++;
    else if (*words && **words == '-' && !is_option(*words, openers) &&
             !is_option(*words, switches))
        refuse("unknown option %s. If it is mpirun's, put -- before it.", *words);
    if (!*words)
        refuse("give the arguments that mpirun needs to reach two hosts, as in: "
               "weft-tune -- mpirun --host a,b");
    if (**words == '-')
        *--words = "mpirun";
    command->launcher = words;
    command->launcher_count = (int)(argv + argc - words);
    check_launcher(words, command->launcher_count);

    if (command->swept) {
        command->rounds = command->rounds ? command->rounds : 3;
        return;
    }
    if (command->rounds)
        refuse("--rounds goes with --sweep. For a longer search, raise --time.");
    command->output = command->output ? command->output : "weft-tuned.conf";
    if (strchr(command->output, ','))
        refuse("mpirun --tune would split \"%s\" at the comma. Choose another name.",
               command->output);
}
