noinst_PROGRAMS += benchmarks/weft-bench
benchmarks_weft_bench_SOURCES = \
    benchmarks/alltoall.c \
    benchmarks/bench.h \
    benchmarks/burst.c \
    benchmarks/latency.c \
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

EXTRA_DIST += \
    benchmarks/compare \
    benchmarks/driver/__init__.py \
    benchmarks/driver/cluster.py \
    benchmarks/driver/contenders.py \
    benchmarks/driver/measure.py \
    benchmarks/driver/metrics.py \
    benchmarks/driver/options.py \
    benchmarks/driver/programs.py \
    benchmarks/driver/rails/__init__.py \
    benchmarks/driver/rails/experiments.py \
    benchmarks/driver/rails/flow.py \
    benchmarks/driver/rails/options.py \
    benchmarks/driver/rails/player.py \
    benchmarks/driver/rails/plot.py \
    benchmarks/driver/rails/run.py \
    benchmarks/driver/rails/table.py \
    benchmarks/driver/rails/trace.py \
    benchmarks/driver/report.py \
    benchmarks/rails

noinst_PROGRAMS += benchmarks/bare-tcp
benchmarks_bare_tcp_SOURCES = benchmarks/bare-tcp.c
