/* space.h: what is searched (the variables) and what is measured (the loads). */
#ifndef TUNE_SPACE_H
#define TUNE_SPACE_H

#include <stdbool.h>

#include "common/base/units.h"
#include "common/settings/options.h"

/* In the order of the search: the eager limit decides which messages the last two apply to. */
typedef enum {
    TUNE_ENVELOPE_SIZE,
    TUNE_ENVELOPE_COUNT,
    TUNE_EAGER_LIMIT,
    TUNE_TCP_THRESHOLD,
    TUNE_PIN_THRESHOLD,
    TUNE_VARIABLES,
} tune_variable;

#define TUNE_CANDIDATES_MAX 8

typedef struct {
    const char *name;
    const char *meaning;
    uint64_t candidates[TUNE_CANDIDATES_MAX]; /* rising, until a 0 */
} tune_variable_row;

extern const tune_variable_row tune_variables[TUNE_VARIABLES];

typedef struct {
    uint64_t of[TUNE_VARIABLES]; /* or WEFT_AUTO */
} tune_settings;

typedef enum {
    TUNE_LATENCY,
    TUNE_RATE,
    TUNE_BANDWIDTH,
} tune_pattern;

typedef struct {
    tune_pattern pattern;
    uint32_t size;
} tune_load;

#define TUNE_LOADS 19
extern const tune_load tune_loads[TUNE_LOADS];

/* A bit for each load. */
typedef uint32_t tune_load_set;
#define TUNE_ALL_LOADS ((UINT32_C(1) << TUNE_LOADS) - 1)

static inline bool tune_has_load(tune_load_set set, int load)
{
    return set >> load & 1;
}

/* The outcome of a trial: the time that one message took, under each load that was run. */
typedef struct {
    double seconds[TUNE_LOADS];
} tune_result;

typedef struct {
    char string[24];
} tune_word;

/* NULL if Weft has no such variable. The name has no prefix. */
const weft_option *tune_option_named(const char *name);

/* TUNE_VARIABLES if it is not one that is searched. */
tune_variable tune_variable_named(const char *name);

/* Reads the value of a variable that is not a list, as the component would. */
bool tune_parse_value(const weft_option *option, const char *text, uint64_t *value, weft_text *why);

/* Such as 9000, 64k or auto. */
tune_word tune_size_word(uint64_t size);
tune_word tune_value_word(const tune_settings *settings, tune_variable variable);

tune_settings tune_defaults(void);

/* The loads whose messages may travel differently under the two. Empty if they are equal. */
tune_load_set tune_loads_affected(const tune_settings *a, const tune_settings *b);

/* A load's time as microseconds, thousands of messages a second or MB/s, by its pattern. */
double tune_figure(int load, double seconds);

#endif
