EXTRA_DIST += docs/architecture.md docs/counters.md docs/failover.svg docs/mpi.md docs/performance.md \
    docs/rails.md docs/variables.md docs/verbs.md docs/wire-format.md
EXTRA_DIST += docs/contributing.md docs/installing.md

EXTRA_DIST += docs/from-btl-tcp.md docs/limits.md

noinst_PROGRAMS += docs/variables
docs_variables_SOURCES = docs/variables.c
docs_variables_LDADD = common/libweft.a

.PHONY: update-docs
update-docs: docs/variables
	docs/variables >$(top_srcdir)/docs/variables.md
EXTRA_DIST += docs/tuning.md
