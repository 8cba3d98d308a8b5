noinst_PROGRAMS += benchmarks/weft-bench
benchmarks_weft_bench_SOURCES = \
    benchmarks/alltoall.c \
    benchmarks/bare.c \
    benchmarks/bare.h \
    benchmarks/bare_ip.c \
    benchmarks/bare_ring.c \
    benchmarks/bench.h \
    benchmarks/burst.c \
    benchmarks/crowd.c \
    benchmarks/latency.c \
    benchmarks/lockstep.c \
    benchmarks/memory.c \
    benchmarks/messages.c \
    benchmarks/overlap.c \
    benchmarks/stream.c \
    benchmarks/timing.c \
    benchmarks/trace.c \
    benchmarks/waits.c \
    benchmarks/weft-bench.c
benchmarks_weft_bench_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
benchmarks_weft_bench_LDADD = $(MPI_LIBS)

EXTRA_DIST += benchmarks/compare benchmarks/driver benchmarks/rails

noinst_PROGRAMS += benchmarks/bare-tcp
benchmarks_bare_tcp_SOURCES = benchmarks/bare-tcp.c

EXTRA_DIST += benchmarks/tuning
