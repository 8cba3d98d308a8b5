# weft-tune's search, against models of a cluster.

check_PROGRAMS += tests/unit/tune/test_search
TESTS += tests/unit/tune/test_search
tests_unit_tune_test_search_CPPFLAGS = $(unit_cppflags)
tests_unit_tune_test_search_LDADD = $(unit_libraries) -lcmocka -lm
tests_unit_tune_test_search_SOURCES = $(tune_pure_sources) tests/unit/tune/test_search.c
