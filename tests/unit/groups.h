/* groups.h: one group of tests for each file. Each returns how many of its tests failed. */
#ifndef WEFT_UNIT_GROUPS_H
#define WEFT_UNIT_GROUPS_H

#include "common/backends/backend.h"
#include "tests/unit/support/unit.h"

/* These need no network. */
int test_bytes(void);
int test_crc32c(void);
int test_list(void);
int test_text(void);
int test_units(void);
int test_envelopes(void);
int test_pool(void);
int test_regions(void);
int test_locked(void);
int test_verbs_ports(void);
int test_verbs_plan(void);
int test_verbs_wire(void);
int test_frame(void);
int test_tcp_frames(void);
int test_contact(void);
int test_options(void);
int test_rails(void);

int test_conformance(const weft_backend *backend);
int test_eth(void);
int test_udp(void);
int test_inet(const weft_backend *backend);
int test_tcp_faults(void);
int test_tcp_stream(void);
int test_tcp_table(void);
int test_verbs_neighbour(void);

/* These need userfaultfd. */
int test_rcache(void);
int test_monitor(void);

/* These need an RDMA device. */
int test_verbs_transfers(void);
int test_verbs_connections(void);
int test_verbs_limits(void);

/* `backends` is the setting that the nodes have. */
int test_interfaces(void);
int test_devices(void);
int test_networks(void);
int test_node(void);
int test_connect(void);
int test_advice(void);
int test_report(void);
int test_nap(void);
int test_poller(void);
int test_tcp_paths(void);
int test_progress(const char *backends);
int test_helper(const char *backends);
int test_async(const char *backends);
int test_checksum(const char *backends);

#endif
