# Not in TESTS: the tests in this folder launch it.
check_PROGRAMS += tests/guest/recycle

tests_guest_recycle_SOURCES = \
    tests/guest/recycle.c tests/guest/recycle.h \
    tests/guest/children.c \
    tests/guest/pages.c \
    tests/mpi/buffer.c \
    tests/mpi/job.c \
    tests/mpi/message.c \
    tests/mpi/options.c \
    tests/mpi/pattern.c
tests_guest_recycle_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
tests_guest_recycle_LDADD = $(MPI_LIBS)

EXTRA_DIST += \
    tests/guest/conftest.py \
    tests/guest/hosts.py \
    tests/guest/pytest.ini \
    tests/guest/test_bond.py \
    tests/guest/test_failover.py \
    tests/guest/test_info.py \
    tests/guest/test_memory.py \
    tests/guest/test_no_device.py \
    tests/guest/test_scripts.py \
    tests/guest/test_selection.py \
    tests/guest/test_traffic.py
