# The engine's parts, each alone. Those that only work in a whole engine are tested in tests/sim.

check_PROGRAMS += tests/unit/engine/parts
TESTS += tests/unit/engine/parts
tests_unit_engine_parts_CPPFLAGS = $(AM_CPPFLAGS)
tests_unit_engine_parts_LDFLAGS = $(harness_ldflags)
tests_unit_engine_parts_LDADD = $(harness_libs) -lcmocka
tests_unit_engine_parts_SOURCES = \
    tests/unit/engine/fixture.h \
    tests/unit/engine/main.c \
    tests/unit/engine/test_acks.c \
    tests/unit/engine/test_backlog.c \
    tests/unit/engine/test_burst.c \
    tests/unit/engine/test_congestion.c \
    tests/unit/engine/test_directory.c \
    tests/unit/engine/test_flight.c \
    tests/unit/engine/test_inbox.c \
    tests/unit/engine/test_liveness.c \
    tests/unit/engine/test_loss.c \
    tests/unit/engine/test_outbox.c \
    tests/unit/engine/test_path.c \
    tests/unit/engine/test_pmtu.c \
    tests/unit/engine/test_ranges.c \
    tests/unit/engine/test_records.c \
    tests/unit/engine/test_rtt.c \
    tests/unit/engine/test_timers.c \
    tests/unit/engine/test_wire.c
