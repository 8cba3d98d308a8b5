EXTRA_DIST += \
    docs/architecture.md \
    docs/bcast.svg \
    docs/collectives.md \
    docs/contributing.md \
    docs/counters.md \
    docs/failover.svg \
    docs/from-btl-tcp.md \
    docs/installing.md \
    docs/latency.svg \
    docs/limits.md \
    docs/mpi.md \
    docs/performance.md \
    docs/rails.md \
    docs/security.md \
    docs/status.md \
    docs/tracing.md \
    docs/troubleshooting.md \
    docs/tuning.md \
    docs/variables.md \
    docs/verbs.md \
    docs/wire-format.md

noinst_PROGRAMS += docs/variables
docs_variables_SOURCES = docs/variables.c
docs_variables_LDADD = common/libweft.a

.PHONY: update-docs
update-docs: docs/variables
	docs/variables >$(top_srcdir)/docs/variables.md
