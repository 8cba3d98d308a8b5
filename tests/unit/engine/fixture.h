/* fixture.h: what each test is given, for each of its seeds. The pool must be empty afterwards. */
#ifndef UNIT_ENGINE_FIXTURE_H
#define UNIT_ENGINE_FIXTURE_H

#include "common/base/units.h"
#include "common/memory/pool.h"
#include "tests/sim/harness.h"
#include "tests/sim/random.h"

typedef struct {
    weft_pool *pool;
    sim_random *random;
} unit_fixture;

typedef struct {
    sim_seeded seeded;
    void (*body)(unit_fixture *unit);
} unit_case;

void unit_run(const sim_seeded *test, uint64_t seed);

#define UNIT_TEST(body, seeds) SIM_SEEDED_TEST(#body, (&(unit_case){{unit_run, seeds}, body}))

/* Makes the next allocation from the pool fail. */
void unit_fail_next_allocation(void);

/* A copy in memory of exactly that size, so that a sanitizer sees any overrun. To be freed. */
uint8_t *unit_exact_copy(const void *bytes, size_t length);

/* One for each file. */
#define UNIT_SUITES(X)                                                                             \
    X(acks)                                                                                        \
    X(backlog)                                                                                     \
    X(burst)                                                                                       \
    X(congestion)                                                                                  \
    X(directory)                                                                                   \
    X(flight)                                                                                      \
    X(inbox)                                                                                       \
    X(liveness)                                                                                    \
    X(loss)                                                                                        \
    X(path)                                                                                        \
    X(pmtu)                                                                                        \
    X(outbox)                                                                                      \
    X(ranges)                                                                                      \
    X(records)                                                                                     \
    X(rtt)                                                                                         \
    X(timers)                                                                                      \
    X(wire)

#define UNIT_DECLARE_SUITE(name) sim_suite test_##name;
UNIT_SUITES(UNIT_DECLARE_SUITE)

#endif
