#include "tools/tune/search.h"

#include <stdlib.h>
#include <string.h>

#define PASSES        3 /* over all variables: a change to one may move the best of another */
#define SCREEN_ROUNDS 3 /* of trials that pick a candidate, so that one lucky trial does not */
#define ATTEMPTS      3 /* at settings that have worked, before the cluster is blamed */
#define FINAL_PAIRS   5 /* of trials in the last comparison, for a usable standard error */
#define FAILED_MAX    (TUNE_VARIABLES * TUNE_CANDIDATES_MAX)

typedef struct {
    tune_settings settings;
    tune_load_set loads; /* those that it affects */
    double gain;         /* summed over those, and over the rounds */
} candidate;

typedef struct {
    const tune_bench *bench;
    tune_outcome *outcome;
    double end;
    /* Bad settings make long trials, so the start has an estimate of its own. */
    double start_time; /* of a trial of the starting values */
    double trial_time; /* of a recent trial of any others */
    int final_pairs;   /* for which time is kept back */
    bool broken;
    int failed_count;
    tune_settings failed[FAILED_MAX];
} search;

static bool same(const tune_settings *a, const tune_settings *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

static double now(const search *s)
{
    return s->bench->clock(s->bench->context);
}

static double time_of(const search *s, int trials)
{
    bool at_start = same(&s->outcome->best, &s->outcome->start);

    return trials * (at_start ? (s->start_time + s->trial_time) / 2 : s->trial_time);
}

/* What is left once the last comparison has its share. */
static double time_left(const search *s)
{
    return s->end - now(s) - s->final_pairs * (s->start_time + s->trial_time);
}

static bool affords(const search *s, int trials)
{
    return !s->broken && time_of(s, trials) <= time_left(s);
}

static bool has_failed(const search *s, const tune_settings *settings)
{
    for (int i = 0; i < s->failed_count; i++)
        if (same(&s->failed[i], settings))
            return true;
    return false;
}

static bool run(search *s, const tune_settings *settings, tune_load_set loads, tune_result *result)
{
    double *estimate = same(settings, &s->outcome->start) ? &s->start_time : &s->trial_time;
    double began = now(s);

    if (!s->bench->run(s->bench->context, settings, loads, result))
        return false;
    *estimate += (now(s) - began - *estimate) / 2;
    return true;
}

/* For settings that have worked before. */
static bool run_proven(search *s, const tune_settings *settings, tune_load_set loads,
                       tune_result *result)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++)
        if (run(s, settings, loads, result))
            return true;
    s->broken = true;
    return false;
}

static void add_changes(const tune_settings *from, const tune_settings *to, weft_text *text)
{
    for (tune_variable variable = 0; variable < TUNE_VARIABLES; variable++)
        if (from->of[variable] != to->of[variable])
            weft_text_add(text, "%s%s=%s", text->length ? " " : "", tune_variables[variable].name,
                          tune_value_word(to, variable).string);
}

static bool run_candidate(search *s, const candidate *it, tune_result *result)
{
    weft_text text = {0};

    if (run(s, &it->settings, it->loads, result))
        return true;
    if (s->failed_count < FAILED_MAX)
        s->failed[s->failed_count++] = it->settings;
    add_changes(&s->outcome->best, &it->settings, &text);
    weft_text_add(&text, ": dropped, since its trial failed");
    s->bench->tell(s->bench->context, text.string);
    return false;
}

/* The two take turns to go first, so that a drift in the machine favours neither. */
static bool run_pair(search *s, const candidate *it, tune_series *gains)
{
    bool first = gains->count % 2;
    tune_result old;
    tune_result new;

    if ((first && !run_candidate(s, it, &new)) ||
        !run_proven(s, &s->outcome->best, it->loads, &old) ||
        (!first && !run_candidate(s, it, &new)))
        return false;
    tune_series_add(gains, tune_gain(&old, &new, it->loads));
    return true;
}

/* Adopts the candidate if it proves better. The trials that picked it are not counted: the best of
 * several is likely to have been lucky. */
static bool challenge(search *s, const candidate *it, double until)
{
    tune_verdict verdict = TUNE_UNDECIDED;
    tune_series gains = {0};
    weft_text text = {0};

    while (verdict == TUNE_UNDECIDED && affords(s, 2) &&
           (gains.count < TUNE_PAIRS_MAX / 2 || now(s) < until)) {
        if (!run_pair(s, it, &gains))
            return false;
        verdict = tune_judge(&gains);
    }
    add_changes(&s->outcome->best, &it->settings, &text);
    weft_text_add(&text, ": %s", verdict == TUNE_GAIN ? "taken" : "no clear gain");
    if (gains.count > 1)
        weft_text_add(&text, " (%+.1f%% on %d of %d loads, noise %.1f%%, %d pairs)",
                      tune_percent(gains.mean), __builtin_popcount(it->loads), TUNE_LOADS,
                      tune_percent(tune_series_error(&gains)), gains.count);
    s->bench->tell(s->bench->context, text.string);
    if (verdict == TUNE_GAIN)
        s->outcome->best = it->settings;
    return verdict == TUNE_GAIN;
}

/* Of thresholds that the loads cannot tell apart, only the nearest to the present one is listed. */
static int list_candidates(const search *s, tune_variable variable, candidate *list)
{
    const tune_settings *best = &s->outcome->best;
    uint64_t present = best->of[variable] == WEFT_AUTO ? UINT64_MAX : best->of[variable];
    int count = 0;

    for (const uint64_t *value = tune_variables[variable].candidates; *value; value++) {
        candidate it = {.settings = *best};
        it.settings.of[variable] = *value;
        it.loads = tune_loads_affected(best, &it.settings);
        if (!it.loads || has_failed(s, &it.settings))
            continue;
        if (count == 0 || variable < TUNE_EAGER_LIMIT ||
            tune_loads_affected(&list[count - 1].settings, &it.settings))
            list[count++] = it;
        else if (*value <= present)
            list[count - 1] = it;
    }
    return count;
}

static int by_falling_gain(const void *left, const void *right)
{
    double a = ((const candidate *)left)->gain;
    double b = ((const candidate *)right)->gain;

    return (a < b) - (a > b);
}

/* Runs each once, sorts them, and returns how many did not fail. */
static int screen(search *s, candidate *list, int count)
{
    tune_load_set loads = 0;
    tune_result old;
    tune_result new;
    int kept = 0;

    for (int i = 0; i < count; i++)
        loads |= list[i].loads;
    if (!run_proven(s, &s->outcome->best, loads, &old))
        return 0;
    for (int i = 0; i < count && affords(s, 1); i++) {
        if (!run_candidate(s, &list[i], &new))
            continue;
        list[i].gain += tune_gain(&old, &new, list[i].loads) * __builtin_popcount(list[i].loads);
        list[kept++] = list[i];
    }
    qsort(list, (size_t)kept, sizeof *list, by_falling_gain);
    return kept;
}

typedef enum {
    KEPT,
    CHANGED,
    NO_TIME,
} step;

static step search_variable(search *s, tune_variable variable)
{
    candidate list[TUNE_CANDIDATES_MAX];
    int count = list_candidates(s, variable, list);
    double until = now(s) + time_left(s) / (TUNE_VARIABLES - variable);
    weft_text text = {0};

    if (!affords(s, count + 1 + 2 * TUNE_PAIRS_MIN))
        return NO_TIME;
    s->bench->begin(s->bench->context, tune_variables[variable].name);
    for (int round = 0; round < SCREEN_ROUNDS && count > 0; round++) {
        if (round > 0 && now(s) + time_of(s, count + 1 + 2 * TUNE_PAIRS_MIN) > until)
            break;
        count = screen(s, list, count);
        count -= count > 2 ? count / 2 : 0;
    }
    if (count > 0 && list[0].gain > 0)
        return challenge(s, &list[0], until) ? CHANGED : KEPT;
    weft_text_add(&text, "%s: nothing beat %s", tune_variables[variable].name,
                  tune_value_word(&s->outcome->best, variable).string);
    if (!s->broken)
        s->bench->tell(s->bench->context, text.string);
    return KEPT;
}

static void search_variables(search *s)
{
    bool changed = true;

    for (int pass = 0; pass < PASSES && changed; pass++) {
        changed = false;
        for (tune_variable variable = 0; variable < TUNE_VARIABLES; variable++) {
            step done = search_variable(s, variable);
            if (done == NO_TIME) {
                s->outcome->unsearched = pass == 0 ? (int)(TUNE_VARIABLES - variable) : 0;
                return;
            }
            changed |= done == CHANGED;
        }
    }
}

static void try_defaults(search *s)
{
    candidate it = {.settings = tune_defaults()};

    it.loads = tune_loads_affected(&s->outcome->best, &it.settings);
    /* If the start is slow, this is the step that gains most, and is worth a risk to the time. */
    if (!it.loads || !affords(s, TUNE_PAIRS_MIN))
        return;
    s->bench->begin(s->bench->context, "the defaults");
    challenge(s, &it, s->end);
}

/* These figures took no part in any choice, so they do not flatter the result. */
static void compare_with_start(search *s)
{
    tune_outcome *outcome = s->outcome;
    const tune_settings *sides[2] = {&outcome->start, &outcome->best};
    tune_load_set affected = tune_loads_affected(sides[0], sides[1]);
    tune_result results[2][FINAL_PAIRS];
    double gain = 0;
    int pairs = 0;

    s->bench->begin(s->bench->context, "before and after");
    for (; pairs < FINAL_PAIRS; pairs++) {
        if (pairs > 0 && now(s) + s->start_time + s->trial_time > s->end)
            break;
        for (int turn = 0; turn < (affected ? 2 : 1); turn++) {
            int side = affected ? (pairs + turn) % 2 : 0;
            if (!run_proven(s, sides[side], TUNE_ALL_LOADS, &results[side][pairs]))
                return;
        }
        if (!affected)
            continue;
        gain += tune_gain(&results[0][pairs], &results[1][pairs], affected);
        tune_series_add(&outcome->gain,
                        tune_gain(&results[0][pairs], &results[1][pairs], TUNE_ALL_LOADS));
    }
    outcome->before = tune_median_result(results[0], pairs);
    outcome->after = tune_median_result(results[gain > 0], pairs);
    if (gain > 0)
        return;
    if (affected)
        s->bench->tell(s->bench->context, "the gain did not hold, so the starting values stay");
    outcome->best = outcome->start;
    outcome->gain = (tune_series){0};
}

bool tune_search(const tune_bench *bench, const tune_settings *start, double seconds,
                 tune_outcome *outcome)
{
    search s = {.bench = bench, .outcome = outcome, .end = seconds};

    *outcome = (tune_outcome){.start = *start, .best = *start};
    /* The time so far went on the caller's check, which was one trial. */
    s.start_time = s.trial_time = now(&s);
    s.final_pairs = 1;
    try_defaults(&s);
    s.final_pairs = TUNE_PAIRS_MIN;
    search_variables(&s);
    if (!s.broken)
        compare_with_start(&s);
    return !s.broken;
}
