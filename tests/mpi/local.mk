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
    tests/mpi/bystander.c \
    tests/mpi/collective_figures.c \
    tests/mpi/collective_mixes.c \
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
    tests/mpi/stopped.c \
    tests/mpi/threads.c \
    tests/mpi/waiting.c
tests_mpi_exercise_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
tests_mpi_exercise_LDADD = $(MPI_LIBS)

# Libraries that tests preload into it or its launcher, and so built along with it.
check_PROGRAMS += tests/mpi/small_buffers.so tests/mpi/keep_memory.so
tests_mpi_small_buffers_so_SOURCES = tests/mpi/small_buffers.c
tests_mpi_small_buffers_so_LDFLAGS = -shared
tests_mpi_keep_memory_so_SOURCES = tests/mpi/keep_memory.c
tests_mpi_keep_memory_so_LDFLAGS = -shared
EXTRA_tests_mpi_exercise_DEPENDENCIES = tests/mpi/small_buffers.so tests/mpi/keep_memory.so

check_PROGRAMS += tests/mpi/sessions
tests_mpi_sessions_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
tests_mpi_sessions_LDADD = $(MPI_LIBS)

check_PROGRAMS += tests/mpi/last_word
tests_mpi_last_word_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
tests_mpi_last_word_LDADD = $(MPI_LIBS)

check_PROGRAMS += tests/mpi/counters
tests_mpi_counters_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
tests_mpi_counters_LDADD = $(MPI_LIBS)

check_PROGRAMS += tests/mpi/truncation tests/mpi/other_layout.so
tests_mpi_truncation_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
tests_mpi_truncation_LDADD = $(MPI_LIBS)
EXTRA_tests_mpi_truncation_DEPENDENCIES = tests/mpi/other_layout.so
tests_mpi_other_layout_so_SOURCES = tests/mpi/other_layout.c
tests_mpi_other_layout_so_CPPFLAGS = $(mca_btl_weft_so_CPPFLAGS)
tests_mpi_other_layout_so_CFLAGS = $(COMMON_CFLAGS)
tests_mpi_other_layout_so_LDFLAGS = -shared
tests_mpi_other_layout_so_LDADD = $(MPI_LIBS)

check_PROGRAMS += tests/mpi/larger_class.so
tests_mpi_larger_class_so_SOURCES = tests/mpi/larger_class.c
tests_mpi_larger_class_so_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
tests_mpi_larger_class_so_LDFLAGS = -shared

check_PROGRAMS += tests/mpi/old_kernel.so
tests_mpi_old_kernel_so_SOURCES = tests/mpi/old_kernel.c
tests_mpi_old_kernel_so_LDFLAGS = -shared

check_PROGRAMS += tests/mpi/windows
tests_mpi_windows_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
tests_mpi_windows_LDADD = $(MPI_LIBS)

check_PROGRAMS += tests/mpi/device
tests_mpi_device_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
tests_mpi_device_LDADD = $(MPI_LIBS)

check_PROGRAMS += tests/mpi/survivors
tests_mpi_survivors_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
tests_mpi_survivors_LDADD = $(MPI_LIBS)

check_PROGRAMS += tests/mpi/stuck
tests_mpi_stuck_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
tests_mpi_stuck_LDADD = $(MPI_LIBS)
