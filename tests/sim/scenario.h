/* scenario.h: what a file of scenarios needs. Each scenario is given a fresh world for each seed.
 */
#ifndef SIM_SCENARIO_H
#define SIM_SCENARIO_H

#include "tests/sim/checks.h"
#include "tests/sim/harness.h"

typedef struct {
    sim_seeded seeded;
    void (*play)(sim_world *world);
} sim_scenario;

void sim_scenario_run(const sim_seeded *test, uint64_t seed);

#define SIM_SCENARIO(play, seeds)                                                                  \
    SIM_SEEDED_TEST(#play, (&(sim_scenario){{sim_scenario_run, seeds}, play}))

/* One for each file. */
#define SIM_SUITES(X)                                                                              \
    X(atomics)                                                                                     \
    X(batch)                                                                                       \
    X(checksum)                                                                                    \
    X(close)                                                                                       \
    X(congestion)                                                                                  \
    X(connections)                                                                                 \
    X(deadlines)                                                                                   \
    X(demand)                                                                                      \
    X(failover)                                                                                    \
    X(fairness)                                                                                    \
    X(flows)                                                                                       \
    X(gets)                                                                                        \
    X(hello)                                                                                       \
    X(lanes)                                                                                       \
    X(load)                                                                                        \
    X(loans)                                                                                       \
    X(lossless)                                                                                    \
    X(messages)                                                                                    \
    X(mixes)                                                                                       \
    X(mtu)                                                                                         \
    X(offers)                                                                                      \
    X(peer)                                                                                        \
    X(puts)                                                                                        \
    X(receive)                                                                                     \
    X(recovery)                                                                                    \
    X(scale)                                                                                       \
    X(trace)                                                                                       \
    X(transmit)                                                                                    \
    X(trials)

#define SIM_DECLARE_SUITE(name) sim_suite test_##name;
SIM_SUITES(SIM_DECLARE_SUITE)

#endif
