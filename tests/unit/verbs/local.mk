# Tests of the verbs backend. Those that need no RDMA device join the other programs. test_verbs
# needs one, so it is built but is not in TESTS: scripts/check runs it in a guest.

tests_unit_test_offline_SOURCES += \
    tests/unit/verbs/test_plan.c \
    tests/unit/verbs/test_ports.c \
    tests/unit/verbs/test_wire.c
tests_unit_test_backends_SOURCES += tests/unit/verbs/test_neighbour.c

if HAVE_VERBS
check_PROGRAMS += tests/unit/test_verbs
tests_unit_test_verbs_CPPFLAGS = $(unit_cppflags)
tests_unit_test_verbs_LDFLAGS = $(unit_ldflags)
tests_unit_test_verbs_LDADD = $(unit_libraries) -lcmocka
tests_unit_test_verbs_SOURCES = \
    tests/unit/backends/bench.c \
    tests/unit/backends/test_conformance.c \
    tests/unit/verbs/main.c \
    tests/unit/verbs/rig.c \
    tests/unit/verbs/rig.h \
    tests/unit/verbs/test_connections.c \
    tests/unit/verbs/test_limits.c \
    tests/unit/verbs/test_transfers.c
endif
