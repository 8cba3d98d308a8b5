# The collectives' schedules, for any number of hosts and ranks, without MPI.

check_PROGRAMS += tests/unit/coll/test_coll
TESTS += tests/unit/coll/test_coll
tests_unit_coll_test_coll_CPPFLAGS = $(unit_cppflags)
tests_unit_coll_test_coll_LDADD = $(unit_libraries) -lcmocka -lm
tests_unit_coll_test_coll_SOURCES = \
    tests/unit/coll/main.c \
    tests/unit/coll/ranks.c \
    tests/unit/coll/ranks.h \
    tests/unit/coll/test_costs.c \
    tests/unit/coll/test_results.c
