# Not in TESTS: it is the program that the MPI job tests launch.
check_PROGRAMS += tests/mpi/exercise

tests_mpi_exercise_SOURCES = \
    tests/mpi/main.c tests/mpi/cases.h \
    tests/mpi/options.c tests/mpi/options.h \
    tests/mpi/job.c tests/mpi/job.h \
    tests/mpi/pattern.c tests/mpi/pattern.h \
    tests/mpi/buffer.c tests/mpi/buffer.h \
    tests/mpi/message.c tests/mpi/message.h \
    tests/mpi/attach.c \
    tests/mpi/window.c tests/mpi/window.h \
    tests/mpi/away.c tests/mpi/away.h \
    tests/mpi/backlog.c \
    tests/mpi/collectives.c \
    tests/mpi/contention.c \
    tests/mpi/counted.c \
    tests/mpi/datatypes.c \
    tests/mpi/dynamic.c \
    tests/mpi/hold.c \
    tests/mpi/load.c \
    tests/mpi/matching.c \
    tests/mpi/modes.c \
    tests/mpi/one_sided.c \
    tests/mpi/operations.c \
    tests/mpi/processes.c \
    tests/mpi/random.c \
    tests/mpi/sizes.c \
    tests/mpi/threads.c \
    tests/mpi/waiting.c
tests_mpi_exercise_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
tests_mpi_exercise_LDADD = $(MPI_LIBS)

# A library that tests preload into it, and so built along with it.
check_PROGRAMS += tests/mpi/small_buffers.so
tests_mpi_small_buffers_so_SOURCES = tests/mpi/small_buffers.c
tests_mpi_small_buffers_so_LDFLAGS = -shared
EXTRA_tests_mpi_exercise_DEPENDENCIES = tests/mpi/small_buffers.so

check_PROGRAMS += tests/mpi/sessions
tests_mpi_sessions_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
tests_mpi_sessions_LDADD = $(MPI_LIBS)

check_PROGRAMS += tests/mpi/counters
tests_mpi_counters_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
tests_mpi_counters_LDADD = $(MPI_LIBS)
