/* bench.h: devices on the test network, and a ledger of the packets sent between them.
 *
 * The ledger knows each packet by its contents, since a device may reorder. A packet that arrives
 * twice, changed or unsent fails the test. */
#ifndef WEFT_UNIT_BENCH_H
#define WEFT_UNIT_BENCH_H

#include "tests/unit/groups.h"
#include "tests/unit/support/network.h"
#include "tests/unit/support/process.h"

typedef struct {
    const weft_backend *backend;
    weft_device_config config; /* for the next device */
    weft_counters counters;
    weft_rcache cache;
    weft_text why;   /* of the latest open */
    weft_device *tx; /* HERE */
    weft_device *rx; /* THERE */

    bool homeless;       /* the bodies of long packets have nowhere to go */
    size_t dropped;      /* long packets, for that reason */
    size_t repaid;       /* long packets that a test's own hooks have been given whole */
    size_t breaks;       /* resets that were reported */
    weft_address broken; /* in the latest of them */
    unsigned mtu;        /* what the hook of that name gives */
    size_t events[WEFT_EVENT_PROBE_FAILED + 1]; /* of each kind */
    weft_event latest[WEFT_EVENT_PROBE_FAILED + 1];
} bench_state;

extern bench_state bench;

/* An adapter cannot be put on the test network. Both hosts then share this rail. */
extern weft_rail bench_adapter_rail;

/* The state of such a test is its backend. */
#define BENCH_TEST(name, backend)                                                                  \
    cmocka_unit_test_prestate_setup_teardown(name, bench_set_up, bench_tear_down, (void *)(backend))
int bench_set_up(void **state);
int bench_tear_down(void **state);

/* Devices are closed when the test ends, or by bench_close_all. */
weft_status bench_try_open(const weft_rail *rail, weft_device **device);
weft_rail bench_rail(int host);
weft_device *bench_open(int host);
void bench_close(weft_device *device);
void bench_close_all(void);

/* Opens tx and rx. */
void bench_open_apart(void);

/* Does that, and connects them if the backend has connections. */
void bench_open_pair(void);
void bench_connect(weft_device *from, const weft_device *to);

/* A packet whose contents differ from those of its neighbours. */
weft_packet bench_packet(size_t head_length, size_t body_length);
void bench_fill(weft_packet *packets, size_t count, size_t length);

/* The most packets of this length that tx may be given at once. */
size_t bench_batch_max(size_t length);

/* Enters a packet in the ledger. */
void bench_expect(const weft_device *from, const weft_device *to, const weft_packet *packet);

/* Calls `send` once, enters what was taken in the ledger, and returns how many that was. */
size_t bench_offer(weft_device *from, const weft_device *to, const weft_packet *packets,
                   size_t count);

/* Offers rx `count` new packets, which must all be taken. */
void bench_send(size_t count, size_t length);

/* Calls `receive` once. */
size_t bench_receive(weft_device *device);

/* Has every device receive, and do what is due. */
void bench_poll(void);
#define bench_poll_until(condition)                                                                \
    for (weft_time poll_deadline = unit_deadline(); !(condition); bench_poll())                    \
    patience(poll_deadline)

/* Calls `take_overruns`, which only a lossless backend may lack. */
uint64_t bench_overruns(weft_device *device);

/* Packets in the ledger that have not arrived. Forgotten ones must never arrive. */
size_t bench_missing(void);
void bench_forget(void);

/* Receives until nothing is missing. */
void bench_collect(void);

/* Sends from tx to rx, and collects. */
void bench_pass(const weft_packet *packets, size_t count);
void bench_pass_equal(size_t count, size_t length);

bool bench_readable(int fd, int milliseconds);
#define bench_await(fd) require(bench_readable(fd, 30000))

#endif
