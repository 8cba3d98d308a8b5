#include "tools/tune/space.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define K WEFT_KIB
/* As a threshold, this stands for never. */
#define GIB (1024 * WEFT_MIB)
/* What Open MPI keeps of the eager limit for its headers. */
#define HEADERS 56

/* Two ranks cannot show what a small pool or a long eager message costs a rank with many peers, so
 * the candidates stop short of both. */
const tune_variable_row tune_variables[TUNE_VARIABLES] = {
    {"envelope_size",
     "Bytes in one packet. With backends=auto, eth carries what fits one.",
     {1 * K, 2 * K, 4 * K, 9000, 32 * K}},
    {"envelope_count", "Envelopes posted on each interface.", {256, 1024, 4096}},
    {"eager_limit",
     "The largest message, with its headers, that does not wait for its receive.",
     {8 * K, 32 * K, 64 * K, 128 * K, 256 * K}},
    {"tcp_threshold",
     "Bytes from which a message, or a run of them, takes tcp, and not udp.",
     {16 * K, 32 * K, 64 * K, 128 * K, 256 * K, 512 * K, GIB}},
    {"pin_threshold",
     "Bytes from which a large message is pinned, and not copied.",
     {16 * K, 32 * K, 64 * K, 128 * K, 256 * K, 512 * K, GIB}},
};

/* Every candidate threshold has a size on either side of it. */
const tune_load tune_loads[TUNE_LOADS] = {
    {TUNE_LATENCY, 8},          {TUNE_LATENCY, 256},
    {TUNE_LATENCY, 1 * K},      {TUNE_LATENCY, 4 * K},
    {TUNE_LATENCY, 16 * K},     {TUNE_LATENCY, 32 * K},
    {TUNE_LATENCY, 64 * K},     {TUNE_LATENCY, 128 * K},
    {TUNE_LATENCY, 256 * K},    {TUNE_RATE, 8},
    {TUNE_RATE, 256},           {TUNE_RATE, 1 * K},
    {TUNE_BANDWIDTH, 4 * K},    {TUNE_BANDWIDTH, 16 * K},
    {TUNE_BANDWIDTH, 32 * K},   {TUNE_BANDWIDTH, 64 * K},
    {TUNE_BANDWIDTH, 128 * K},  {TUNE_BANDWIDTH, 256 * K},
    {TUNE_BANDWIDTH, WEFT_MIB},
};

const weft_option *tune_option_named(const char *name)
{
    for (const weft_option *option = weft_option_table; option->name; option++)
        if (strcmp(option->name, name) == 0)
            return option;
    return NULL;
}

tune_variable tune_variable_named(const char *name)
{
    tune_variable variable = 0;

    while (variable < TUNE_VARIABLES && strcmp(tune_variables[variable].name, name) != 0)
        variable++;
    return variable;
}

bool tune_parse_value(const weft_option *option, const char *text, uint64_t *value, weft_text *why)
{
    weft_options options = {0};
    const void *field = weft_option_field(&options, option);

    if (weft_option_set(&options, option, text, why) != WEFT_OK)
        return false;
    *value =
        weft_option_is_text(option) ? ((const weft_choice *)field)->value : *(const size_t *)field;
    return true;
}

tune_word tune_size_word(uint64_t size)
{
    tune_word word = {"auto"};

    if (size > 0 && size % WEFT_MIB == 0)
        snprintf(word.string, sizeof word.string, "%" PRIu64 "m", size / WEFT_MIB);
    else if (size > 0 && size % K == 0)
        snprintf(word.string, sizeof word.string, "%" PRIu64 "k", size / K);
    else if (size != WEFT_AUTO)
        snprintf(word.string, sizeof word.string, "%" PRIu64, size);
    return word;
}

tune_word tune_value_word(const tune_settings *settings, tune_variable variable)
{
    uint64_t value = settings->of[variable];
    tune_word word;

    if (variable == TUNE_PIN_THRESHOLD || (variable != TUNE_ENVELOPE_COUNT && value != WEFT_AUTO))
        return tune_size_word(value);
    snprintf(word.string, sizeof word.string, "%" PRIu64, value);
    return word;
}

tune_settings tune_defaults(void)
{
    tune_settings settings = {0};
    weft_text unused = {0};

    for (tune_variable variable = 0; variable < TUNE_VARIABLES; variable++) {
        const weft_option *option = tune_option_named(tune_variables[variable].name);
        tune_parse_value(option, option->initial, &settings.of[variable], &unused);
    }
    return settings;
}

static bool pinned_alike(uint64_t a, uint64_t b, uint64_t size)
{
    static const uint64_t automatic[] = {64 * K, GIB}; /* as verbs takes it, and as tcp does */

    for (size_t i = 0; i < WEFT_COUNT_OF(automatic); i++)
        if ((size >= (a == WEFT_AUTO ? automatic[i] : a)) !=
            (size >= (b == WEFT_AUTO ? automatic[i] : b)))
            return false;
    return true;
}

static bool travels_alike(const uint64_t *a, const uint64_t *b, int load)
{
    uint64_t size = tune_loads[load].size;
    bool eager = size + HEADERS <= a[TUNE_EAGER_LIMIT];

    if (a[TUNE_ENVELOPE_SIZE] != b[TUNE_ENVELOPE_SIZE] ||
        a[TUNE_ENVELOPE_COUNT] != b[TUNE_ENVELOPE_COUNT] ||
        eager != (size + HEADERS <= b[TUNE_EAGER_LIMIT]))
        return false;
    /* A stream of eager messages leaves in runs of any length. */
    if (eager && tune_loads[load].pattern == TUNE_BANDWIDTH)
        return a[TUNE_TCP_THRESHOLD] == b[TUNE_TCP_THRESHOLD];
    return (size >= a[TUNE_TCP_THRESHOLD]) == (size >= b[TUNE_TCP_THRESHOLD]) &&
           (eager || pinned_alike(a[TUNE_PIN_THRESHOLD], b[TUNE_PIN_THRESHOLD], size));
}

tune_load_set tune_loads_affected(const tune_settings *a, const tune_settings *b)
{
    tune_load_set set = 0;

    for (int load = 0; load < TUNE_LOADS; load++)
        if (!travels_alike(a->of, b->of, load))
            set |= UINT32_C(1) << load;
    return set;
}

double tune_figure(int load, double seconds)
{
    if (tune_loads[load].pattern == TUNE_LATENCY)
        return seconds * 1e6;
    return (tune_loads[load].pattern == TUNE_RATE ? 1e-3 : tune_loads[load].size * 1e-6) / seconds;
}
