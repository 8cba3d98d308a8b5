/* test_search.c: weft-tune's search, on seeded models of a noisy cluster, in virtual time. */
#include <math.h>

#include "tests/sim/random.h"
#include "tests/unit/support/unit.h"
#include "tools/tune/search.h"

#define K     WEFT_KIB
#define SEEDS 200

typedef struct {
    sim_random random;
    bool flat;         /* no setting matters */
    double noise;      /* of a whole trial, and again of each load */
    double drift;      /* by how much each trial is quicker than the one before */
    double trial_time; /* in seconds */
    double bad_time;   /* what a trial of the bad settings takes beyond that */
    double waited;
    uint64_t fatal_size; /* an envelope_size that fails */
    int fails_from;      /* the first of the trials that all fail, or 0 */
    int fails_for;       /* how many those are */
    int lucky_until;     /* the trial until which a longer eager limit seems quicker */
    int trials;
    int fatal_trials;
    weft_text findings;
} model;

static const tune_settings bad = {{256, 4, 128, 1024 * WEFT_MIB, 0}};

/* Best with 4096 envelopes, an eager limit of 32k, tcp from 32k and pinning from 512k. Pinning
 * does nothing without tcp. */
static double true_seconds(const tune_settings *settings, int load)
{
    const uint64_t *of = settings->of;
    uint64_t size = tune_loads[load].size;
    uint64_t pin = of[TUNE_PIN_THRESHOLD] == WEFT_AUTO ? UINT64_MAX : of[TUNE_PIN_THRESHOLD];
    double packets = ceil((double)size / (double)weft_min(of[TUNE_ENVELOPE_SIZE], 1500));
    double time = (5e-6 + (double)size * 4e-10 + packets * 3e-7) *
                  (1 + 8 / sqrt((double)of[TUNE_ENVELOPE_COUNT]));

    if (size + 56 <= of[TUNE_EAGER_LIMIT])
        return time * (size >= 32 * K ? 1.4 : 1);
    time *= size < 32 * K ? 1.8 : 1;
    if (size < of[TUNE_TCP_THRESHOLD])
        return time;
    time *= size < 32 * K ? 1.3 : 0.7;
    return size < pin ? time : time * (size >= 512 * K ? 0.3 : 1.3);
}

static tune_result true_result(const tune_settings *settings)
{
    tune_result result;

    for (int load = 0; load < TUNE_LOADS; load++)
        result.seconds[load] = true_seconds(settings, load);
    return result;
}

/* About normal, but that one time in fifty it is five times as wide. */
static double disturbance(model *m)
{
    double sum = -6;

    for (int i = 0; i < 12; i++)
        sum += (double)sim_between(&m->random, 0, 1000000) / 1e6;
    return sum * m->noise * (sim_chance(&m->random, 0.02) ? 5 : 1);
}

static bool run(void *context, const tune_settings *settings, tune_load_set loads,
                tune_result *result)
{
    model *m = context;
    double shared = disturbance(m) - m->drift * ++m->trials;

    require(loads != 0);
    m->waited += memcmp(settings, &bad, sizeof bad) == 0 ? m->bad_time : 0;
    if (settings->of[TUNE_ENVELOPE_SIZE] == m->fatal_size) {
        m->fatal_trials += settings->of[TUNE_ENVELOPE_COUNT] == 1024;
        return false;
    }
    if (m->trials >= m->fails_from && m->trials < m->fails_from + m->fails_for)
        return false;
    if (settings->of[TUNE_EAGER_LIMIT] > 64 * K)
        shared += m->trials < m->lucky_until ? -0.5 : m->lucky_until ? 0.5 : 0;
    /* A load that was not asked for spoils any figure that it gets into. */
    for (int load = 0; load < TUNE_LOADS; load++)
        result->seconds[load] =
            !tune_has_load(loads, load)
                ? NAN
                : (m->flat ? 1e-5 : true_seconds(settings, load)) * exp(shared + disturbance(m));
    return true;
}

static double virtual_clock(void *context)
{
    const model *m = context;

    return (1 + m->trials) * m->trial_time + m->bad_time + m->waited;
}

static void begin(void *context, const char *step)
{
    require(context && *step);
}

static void tell(void *context, const char *finding)
{
    weft_text_add(&((model *)context)->findings, "%s\n", finding);
}

static bool search(model *m, tune_settings start, double seconds, tune_outcome *outcome)
{
    const tune_bench bench = {m, run, virtual_clock, begin, tell};

    m->trial_time = m->trial_time > 0 ? m->trial_time : 0.7;
    return tune_search(&bench, &start, seconds, outcome);
}

static double true_gain(const tune_settings *from, const tune_settings *to)
{
    tune_result old = true_result(from);
    tune_result new = true_result(to);

    return tune_gain(&old, &new, TUNE_ALL_LOADS);
}

/* By trying every combination of candidates. */
static tune_settings true_best(void)
{
    tune_settings best = bad;

    for (unsigned number = 0; number < 1U << 3 * TUNE_VARIABLES; number++) {
        tune_settings it;
        bool exists = true;
        for (int variable = 0; variable < TUNE_VARIABLES; variable++) {
            it.of[variable] = tune_variables[variable].candidates[number >> 3 * variable & 7];
            exists = exists && it.of[variable] != 0;
        }
        if (exists && true_gain(&best, &it) > 0)
            best = it;
    }
    return best;
}

static bool changed(const tune_outcome *outcome)
{
    return memcmp(&outcome->start, &outcome->best, sizeof outcome->best) != 0;
}

TEST(without_noise_it_finds_the_best_of_every_combination)
{
    tune_settings best = true_best();
    tune_outcome outcome;

    require(search(&(model){0}, bad, 120, &outcome));
    require(fabs(true_gain(&outcome.best, &best)) < 1e-9);
    require(fabs(outcome.gain.mean - true_gain(&bad, &best)) < 1e-9);
    require(fabs(tune_gain(&outcome.before, &outcome.after, TUNE_ALL_LOADS) - outcome.gain.mean) <
            1e-9);
    assert_int_equal(outcome.unsearched, 0);
}

TEST(from_bad_settings_it_comes_within_a_tenth_of_the_best_through_noise)
{
    tune_settings defaults = tune_defaults();
    tune_settings best = true_best();
    int near = 0;

    require(true_gain(&defaults, &best) > log(1.25));
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        tune_outcome outcome;
        require(search(&(model){.random = {seed}, .noise = 0.03}, bad, 120, &outcome));
        near += true_gain(&best, &outcome.best) > log(0.9);
    }
    assert_in_range(near, SEEDS * 90 / 100, SEEDS);
}

static int false_gains(model kind)
{
    int count = 0;

    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        tune_outcome outcome;
        model m = kind;
        m.random.state = seed;
        require(search(&m, tune_defaults(), 120, &outcome));
        count += changed(&outcome);
    }
    return count;
}

TEST(noise_alone_is_seldom_taken_for_a_gain)
{
    assert_in_range(false_gains((model){.flat = true, .noise = 0.03}), 0, SEEDS / 20);
    assert_in_range(false_gains((model){.flat = true, .noise = 0.3}), 0, SEEDS / 20);
}

TEST(machine_that_speeds_up_is_not_taken_for_a_gain)
{
    assert_int_equal(false_gains((model){.flat = true, .noise = 0.002, .drift = 0.05}), 0);
}

TEST(unchanged_settings_have_the_same_figures_before_and_after)
{
    tune_outcome outcome;

    require(search(&(model){.flat = true, .noise = 0.001}, tune_defaults(), 120, &outcome));
    assert_false(changed(&outcome));
    assert_int_equal(outcome.gain.count, 0);
    assert_memory_equal(&outcome.before, &outcome.after, sizeof outcome.after);
    require(fabs(outcome.before.seconds[0] / 1e-5 - 1) < 0.02);
}

TEST(gain_that_does_not_hold_in_the_last_comparison_is_undone)
{
    model always = {.flat = true, .lucky_until = 1000};
    tune_outcome outcome;

    require(search(&always, tune_defaults(), 120, &outcome));
    assert_true(changed(&outcome));

    model m = {.flat = true, .lucky_until = always.trials - 2 * outcome.gain.count + 1};
    require(search(&m, tune_defaults(), 120, &outcome));
    assert_false(changed(&outcome));
    assert_contains(m.findings.string, "did not hold");
}

TEST(candidate_that_fails_is_dropped_and_not_tried_again)
{
    model m = {.fatal_size = 4 * K};
    tune_outcome outcome;

    require(search(&m, tune_defaults(), 120, &outcome));
    assert_contains(m.findings.string, "envelope_size=4k: dropped");
    assert_int_equal(outcome.best.of[TUNE_ENVELOPE_COUNT], 4096);
    assert_int_equal(m.fatal_trials, 1);
}

TEST(failure_at_any_trial_is_survived_unless_it_lasts)
{
    model calm = {0};
    tune_outcome outcome;

    require(search(&calm, bad, 120, &outcome));
    for (int trial = 1; trial <= calm.trials; trial++) {
        assert_true(search(&(model){.fails_from = trial, .fails_for = 2}, bad, 120, &outcome));
        require(outcome.gain.mean > 0);

        model dead = {.fails_from = trial, .fails_for = 1000};
        assert_false(search(&dead, bad, 120, &outcome));
        assert_in_range(dead.trials, trial, trial + TUNE_CANDIDATES_MAX + 3);
    }
}

TEST(it_keeps_to_its_time_and_says_what_it_left_out)
{
    for (int seconds = 5; seconds <= 200; seconds += 5) {
        model m = {.random = {(uint64_t)seconds}, .noise = 0.1, .trial_time = 1.5};
        tune_outcome outcome;
        require(search(&m, bad, seconds, &outcome));
        require(virtual_clock(&m) <= seconds);
        require(isfinite(tune_log_speed(&outcome.after, TUNE_ALL_LOADS)));
        require(seconds > 15 || outcome.unsearched == TUNE_VARIABLES);
        require(seconds < 150 || outcome.unsearched == 0);
    }
}

TEST(start_whose_trials_are_slow_leaves_time_for_every_variable)
{
    model m = {.bad_time = 7};
    tune_outcome outcome;

    require(search(&m, bad, 120, &outcome));
    assert_int_equal(outcome.unsearched, 0);
    require(outcome.gain.mean > 1 && virtual_clock(&m) <= 120);
}

static tune_verdict verdict_on(const double *gains, size_t count)
{
    tune_series series = {0};

    for (size_t i = 0; i < count; i++)
        tune_series_add(&series, gains[i]);
    return tune_judge(&series);
}

#define VERDICT(...) verdict_on((double[]){__VA_ARGS__}, WEFT_COUNT_OF(((double[]){__VA_ARGS__})))

TEST(gain_must_be_repeated_worth_having_and_above_the_noise)
{
    assert_int_equal(VERDICT(1, 1), TUNE_UNDECIDED);
    assert_int_equal(VERDICT(0.10, 0.11, 0.12), TUNE_GAIN);
    assert_int_equal(VERDICT(0.01, 0.01, 0.01), TUNE_NO_GAIN);
    assert_int_equal(VERDICT(-0.3, 0.3, -0.1), TUNE_NO_GAIN);
    assert_int_equal(VERDICT(0.01, 0.11, 0.21), TUNE_UNDECIDED);
    assert_int_equal(VERDICT(0.3, -0.1, 0.3, -0.1, 0.3, -0.1, 0.3, -0.1, 0.3, -0.1), TUNE_NO_GAIN);
}

static void assert_affects(tune_variable variable, uint64_t value, uint64_t least, uint64_t most)
{
    tune_settings from = {{9000, 1024, 64 * K, 128 * K, WEFT_AUTO}};
    tune_settings to = from;

    to.of[variable] = value;
    for (int load = 0; load < TUNE_LOADS; load++) {
        uint64_t size = tune_loads[load].size;
        bool in_runs = variable == TUNE_TCP_THRESHOLD && size < 64 * K &&
                       tune_loads[load].pattern == TUNE_BANDWIDTH;
        assert_int_equal(tune_has_load(tune_loads_affected(&from, &to), load),
                         in_runs || (size >= least && size <= most));
    }
}

TEST(threshold_is_judged_by_the_sizes_that_it_moves)
{
    assert_affects(TUNE_ENVELOPE_COUNT, 256, 0, WEFT_MIB);
    assert_affects(TUNE_EAGER_LIMIT, 128 * K, 64 * K, 64 * K);
    assert_affects(TUNE_EAGER_LIMIT, 16 * K, 16 * K, 32 * K);
    assert_affects(TUNE_TCP_THRESHOLD, 16 * K, 16 * K, 64 * K);
    assert_affects(TUNE_TCP_THRESHOLD, 512 * K, 128 * K, 256 * K);
    assert_affects(TUNE_PIN_THRESHOLD, 256 * K, 64 * K, WEFT_MIB);
    assert_affects(TUNE_PIN_THRESHOLD, WEFT_AUTO, 1, 0);
}

TEST(every_candidate_is_written_so_that_weft_reads_it_back)
{
    for (tune_variable variable = 0; variable < TUNE_VARIABLES; variable++) {
        const weft_option *option = tune_option_named(tune_variables[variable].name);
        tune_settings it = tune_defaults();
        for (const uint64_t *next = tune_variables[variable].candidates; it.of[variable];
             it.of[variable] = *next++) {
            weft_text why = {0};
            uint64_t value;
            require(tune_parse_value(option, tune_value_word(&it, variable).string, &value, &why));
            assert_int_equal(value, it.of[variable]);
        }
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(without_noise_it_finds_the_best_of_every_combination),
        cmocka_unit_test(from_bad_settings_it_comes_within_a_tenth_of_the_best_through_noise),
        cmocka_unit_test(noise_alone_is_seldom_taken_for_a_gain),
        cmocka_unit_test(machine_that_speeds_up_is_not_taken_for_a_gain),
        cmocka_unit_test(unchanged_settings_have_the_same_figures_before_and_after),
        cmocka_unit_test(gain_that_does_not_hold_in_the_last_comparison_is_undone),
        cmocka_unit_test(candidate_that_fails_is_dropped_and_not_tried_again),
        cmocka_unit_test(failure_at_any_trial_is_survived_unless_it_lasts),
        cmocka_unit_test(it_keeps_to_its_time_and_says_what_it_left_out),
        cmocka_unit_test(start_whose_trials_are_slow_leaves_time_for_every_variable),
        cmocka_unit_test(gain_must_be_repeated_worth_having_and_above_the_noise),
        cmocka_unit_test(threshold_is_judged_by_the_sizes_that_it_moves),
        cmocka_unit_test(every_candidate_is_written_so_that_weft_reads_it_back),
    };

    unit_start(argc, argv);
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
