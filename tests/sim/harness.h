/* harness.h: cmocka, with tests that run once for each of several seeds.
 *
 * A failure prints its seed. WEFT_SIM_SEEDS=N raises every test to N seeds, and WEFT_SIM_SEED=N
 * runs that seed alone. A program's one argument is a pattern for the tests to run: 'late_*'.
 * WEFT_SIM_TRACE=DIR has each simulated host write a trace there. */
#ifndef SIM_HARNESS_H
#define SIM_HARNESS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

/* Unlike cmocka's own, these are known to the compiler and the analyser not to return. */
__attribute__((noreturn, format(printf, 3, 4))) void sim_fail_at(const char *file, int line,
                                                                 const char *format, ...);
#define SIM_FAIL(...)          sim_fail_at(__FILE__, __LINE__, __VA_ARGS__)
#define SIM_REQUIRE(condition) sim_require(condition, #condition, __FILE__, __LINE__)

static inline void sim_require(int holds, const char *text, const char *file, int line)
{
    if (!holds)
        sim_fail_at(file, line, "%s does not hold", text);
}

/* Zeroed memory, to be freed with free(). */
__attribute__((returns_nonnull)) void *sim_allocate(size_t size);

/* The first member of whatever a kind of test needs to know. */
typedef struct sim_seeded {
    void (*run)(const struct sim_seeded *test, uint64_t seed);
    uint64_t seeds;
} sim_seeded;

void sim_seeded_run(void **state);
int sim_seeded_report(void **state);

#define SIM_SEEDED_TEST(title, seeded)                                                             \
    {                                                                                              \
        .name = (title), .test_func = sim_seeded_run, .teardown_func = sim_seeded_report,          \
        .initial_state = (seeded)                                                                  \
    }

typedef int sim_suite(void);

/* Runs the suites, which end with NULL, and returns the program's exit status. */
int sim_main(int argc, char **argv, sim_suite *const *suites);

#endif
