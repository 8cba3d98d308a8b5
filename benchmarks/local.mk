noinst_PROGRAMS += benchmarks/weft-bench
benchmarks_weft_bench_SOURCES = \
    benchmarks/alltoall.c \
    benchmarks/bare.c \
    benchmarks/bare.h \
    benchmarks/bare_ip.c \
    benchmarks/bare_ring.c \
    benchmarks/batches.c \
    benchmarks/bench.h \
    benchmarks/burst.c \
    benchmarks/collectives.c \
    benchmarks/crowd.c \
    benchmarks/latency.c \
    benchmarks/lockstep.c \
    benchmarks/memory.c \
    benchmarks/messages.c \
    benchmarks/one_sided.c \
    benchmarks/overlap.c \
    benchmarks/patterns.c \
    benchmarks/stream.c \
    benchmarks/timing.c \
    benchmarks/trace.c \
    benchmarks/turns.c \
    benchmarks/waits.c \
    benchmarks/weft-bench.c
benchmarks_weft_bench_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
benchmarks_weft_bench_LDADD = $(MPI_LIBS)

noinst_PROGRAMS += benchmarks/stopwatch.so
benchmarks_stopwatch_so_SOURCES = benchmarks/stopwatch.c
benchmarks_stopwatch_so_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
benchmarks_stopwatch_so_LDFLAGS = -shared
benchmarks_stopwatch_so_LDADD = $(MPI_LIBS)

EXTRA_DIST += benchmarks/compare benchmarks/driver benchmarks/rails \
    benchmarks/applications/fftw.c benchmarks/applications/petsc.c

noinst_PROGRAMS += benchmarks/bare-tcp
benchmarks_bare_tcp_SOURCES = benchmarks/bare-tcp.c

EXTRA_DIST += benchmarks/tuning
