# Snapshots, and weft-status's verdicts on made-up jobs.

check_PROGRAMS += tests/unit/status/test_verdict
TESTS += tests/unit/status/test_verdict
tests_unit_status_test_verdict_CPPFLAGS = $(unit_cppflags)
tests_unit_status_test_verdict_LDADD = $(unit_libraries) -lcmocka
tests_unit_status_test_verdict_SOURCES = $(status_judging_sources) tests/unit/status/test_verdict.c
