# Unit tests of everything but the engine. Those that use sockets make network namespaces of their
# own. Each program takes a pattern of test names, such as 'helper_*'.

unit_programs = tests/unit/test_offline tests/unit/test_backends tests/unit/test_node
check_PROGRAMS += $(unit_programs)
TESTS += $(unit_programs)

unit_cppflags = $(AM_CPPFLAGS)
unit_libraries = tests/unit/libsupport.a common/libweft.a
# support/process.c keeps count of the mappings, and support/network.c has each host make its own
# connections.
unit_ldflags = -Wl,--wrap=mmap,--wrap=munmap,--wrap=weft_tcp_dial

check_LIBRARIES += tests/unit/libsupport.a
tests_unit_libsupport_a_CPPFLAGS = $(unit_cppflags)
tests_unit_libsupport_a_SOURCES = \
    tests/unit/groups.h \
    tests/unit/support/network.c \
    tests/unit/support/network.h \
    tests/unit/support/process.c \
    tests/unit/support/process.h \
    tests/unit/support/unit.c \
    tests/unit/support/unit.h

tests_unit_test_offline_CPPFLAGS = $(unit_cppflags)
tests_unit_test_offline_LDFLAGS = $(unit_ldflags)
tests_unit_test_offline_LDADD = $(unit_libraries) -lcmocka
tests_unit_test_offline_SOURCES = \
    tests/unit/backends/test_frame.c \
    tests/unit/backends/test_tcp_frames.c \
    tests/unit/base/test_bytes.c \
    tests/unit/base/test_crc32c.c \
    tests/unit/base/test_list.c \
    tests/unit/base/test_text.c \
    tests/unit/base/test_units.c \
    tests/unit/memory/test_envelopes.c \
    tests/unit/memory/test_locked.c \
    tests/unit/memory/test_pool.c \
    tests/unit/memory/test_regions.c \
    tests/unit/node/test_advice.c \
    tests/unit/node/test_contact.c \
    tests/unit/node/test_options.c \
    tests/unit/node/test_rails.c \
    tests/unit/offline.c

tests_unit_test_backends_CPPFLAGS = $(unit_cppflags)
tests_unit_test_backends_LDFLAGS = $(unit_ldflags)
tests_unit_test_backends_LDADD = $(unit_libraries) -lcmocka
tests_unit_test_backends_SOURCES = \
    tests/unit/backends/bench.c \
    tests/unit/backends/bench.h \
    tests/unit/backends/main.c \
    tests/unit/backends/tcp_bench.h \
    tests/unit/backends/test_conformance.c \
    tests/unit/backends/test_eth.c \
    tests/unit/backends/test_inet.c \
    tests/unit/backends/test_tcp_faults.c \
    tests/unit/backends/test_tcp_stream.c \
    tests/unit/backends/test_tcp_table.c \
    tests/unit/backends/test_udp.c

tests_unit_test_node_CPPFLAGS = $(unit_cppflags)
tests_unit_test_node_LDFLAGS = $(unit_ldflags)
tests_unit_test_node_LDADD = $(unit_libraries) -lcmocka
tests_unit_test_node_SOURCES = \
    tests/unit/node/main.c \
    tests/unit/node/ranks.c \
    tests/unit/node/ranks.h \
    tests/unit/node/test_async.c \
    tests/unit/node/test_checksum.c \
    tests/unit/node/test_connect.c \
    tests/unit/node/test_devices.c \
    tests/unit/node/test_helper.c \
    tests/unit/node/test_interfaces.c \
    tests/unit/node/test_nap.c \
    tests/unit/node/test_networks.c \
    tests/unit/node/test_node.c \
    tests/unit/node/test_poller.c \
    tests/unit/node/test_progress.c \
    tests/unit/node/test_report.c \
    tests/unit/node/test_tcp_paths.c

# It needs userfaultfd.
check_PROGRAMS += tests/unit/test_rcache
TESTS += tests/unit/test_rcache
tests_unit_test_rcache_CPPFLAGS = $(unit_cppflags)
tests_unit_test_rcache_LDFLAGS = $(unit_ldflags)
tests_unit_test_rcache_LDADD = $(unit_libraries) -lcmocka
tests_unit_test_rcache_SOURCES = \
    tests/unit/memory/main.c \
    tests/unit/memory/test_monitor.c \
    tests/unit/memory/test_rcache.c

# It fails each call that start-up makes, in turn.
check_PROGRAMS += tests/unit/test_start_up
TESTS += tests/unit/test_start_up
tests_unit_test_start_up_CPPFLAGS = $(unit_cppflags)
tests_unit_test_start_up_LDFLAGS = $(unit_ldflags) \
    -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=reallocarray,--wrap=free \
    -Wl,--wrap=socket,--wrap=bind,--wrap=listen,--wrap=connect,--wrap=getsockname \
    -Wl,--wrap=setsockopt,--wrap=getsockopt,--wrap=send,--wrap=recv,--wrap=ioctl \
    -Wl,--wrap=epoll_create1,--wrap=epoll_ctl,--wrap=eventfd,--wrap=timerfd_create \
    -Wl,--wrap=getrandom,--wrap=pthread_create,--wrap=pthread_join,--wrap=weft_envelopes_map
tests_unit_test_start_up_LDADD = $(unit_libraries) -lcmocka
tests_unit_test_start_up_SOURCES = \
    tests/unit/node/failures.c \
    tests/unit/node/failures.h \
    tests/unit/node/ranks.c \
    tests/unit/node/test_start_up.c
