# The simulator: many engines in virtual time. harness.h says how to choose seeds and scenarios.

check_LIBRARIES += tests/sim/libharness.a
tests_sim_libharness_a_CPPFLAGS = $(AM_CPPFLAGS)
tests_sim_libharness_a_SOURCES = \
    tests/sim/allocator.c \
    tests/sim/allocator.h \
    tests/sim/buffer.c \
    tests/sim/buffer.h \
    tests/sim/harness.c \
    tests/sim/harness.h \
    tests/sim/random.h

# For a program that uses the harness. Its calls of malloc go to allocator.c.
harness_ldflags = -Wl,--wrap=malloc
harness_libs = common/libweft.a tests/sim/libharness.a

check_PROGRAMS += tests/sim/simulate
TESTS += tests/sim/simulate
tests_sim_simulate_CPPFLAGS = $(AM_CPPFLAGS)
tests_sim_simulate_LDFLAGS = $(harness_ldflags)
tests_sim_simulate_LDADD = $(harness_libs) -lcmocka
tests_sim_simulate_SOURCES = \
    $(world_sources) \
    tests/sim/main.c \
    tests/sim/scenario.h \
    tests/sim/test_atomics.c \
    tests/sim/test_batch.c \
    tests/sim/test_checksum.c \
    tests/sim/test_close.c \
    tests/sim/test_congestion.c \
    tests/sim/test_connections.c \
    tests/sim/test_deadlines.c \
    tests/sim/test_demand.c \
    tests/sim/test_failover.c \
    tests/sim/test_fairness.c \
    tests/sim/test_flows.c \
    tests/sim/test_gets.c \
    tests/sim/test_hello.c \
    tests/sim/test_lanes.c \
    tests/sim/test_load.c \
    tests/sim/test_loans.c \
    tests/sim/test_lossless.c \
    tests/sim/test_messages.c \
    tests/sim/test_mixes.c \
    tests/sim/test_mtu.c \
    tests/sim/test_offers.c \
    tests/sim/test_peer.c \
    tests/sim/test_puts.c \
    tests/sim/test_receive.c \
    tests/sim/test_recovery.c \
    tests/sim/test_scale.c \
    tests/sim/test_trace.c \
    tests/sim/test_transmit.c \
    tests/sim/test_trials.c

# A benchmark, which "make check" builds and does not run.
check_PROGRAMS += tests/sim/growth
tests_sim_growth_CPPFLAGS = $(AM_CPPFLAGS)
tests_sim_growth_LDFLAGS = $(harness_ldflags)
tests_sim_growth_LDADD = $(harness_libs) -lcmocka
tests_sim_growth_SOURCES = $(world_sources) tests/sim/growth.c

world_sources = \
    tests/sim/checks.c \
    tests/sim/checks.h \
    tests/sim/clock.c \
    tests/sim/clock.h \
    tests/sim/filters.c \
    tests/sim/filters.h \
    tests/sim/network.c \
    tests/sim/network.h \
    tests/sim/operation.c \
    tests/sim/operation.h \
    tests/sim/stream.c \
    tests/sim/stream.h \
    tests/sim/workload.c \
    tests/sim/workload.h \
    tests/sim/world.c \
    tests/sim/world.h
