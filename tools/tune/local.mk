bin_PROGRAMS += weft-tune
dist_man1_MANS += tools/tune/weft-tune.1

# These start no process and know no MPI, and have unit tests.
tune_pure_sources = \
    tools/tune/search.c \
    tools/tune/search.h \
    tools/tune/space.c \
    tools/tune/space.h \
    tools/tune/statistics.c \
    tools/tune/statistics.h

weft_tune_SOURCES = \
    $(tune_pure_sources) \
    tools/tune/command.c \
    tools/tune/command.h \
    tools/tune/file.c \
    tools/tune/file.h \
    tools/tune/inspect.c \
    tools/tune/inspect.h \
    tools/tune/main.c \
    tools/tune/measure.c \
    tools/tune/measure.h \
    tools/tune/process.c \
    tools/tune/process.h \
    tools/tune/summary.c \
    tools/tune/summary.h \
    tools/tune/sweep.c \
    tools/tune/sweep.h \
    tools/tune/trial.c \
    tools/tune/trial.h
weft_tune_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
weft_tune_LDADD = common/libweft.a $(MPI_LIBS) -lm

profiledir = $(pkgdatadir)
dist_profile_DATA = config/low-latency.conf config/low-memory.conf config/shared-cpus.conf
