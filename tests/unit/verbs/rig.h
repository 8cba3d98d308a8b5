/* rig.h: the bench, with what verbs needs beside it: places for long packets, and a look inside.
 *
 * A long packet's body goes from `source` to the same offset in `landing`. */
#ifndef WEFT_UNIT_RIG_H
#define WEFT_UNIT_RIG_H

#include "common/backends/backend.h"
#include "common/backends/verbs/internal.h"
#include "tests/unit/backends/bench.h"

#define RIG_BYTES (WEFT_MIB + 8 * WEFT_KIB)
#define RIG_LONGS 64

typedef struct {
    uint8_t *source;
    uint8_t *landing;
    bool is_put; /* of the loans to come */

    size_t borrowed;
    size_t lost; /* repaid, but not arrived */
    struct {
        size_t offset;
        size_t shorts_missing;
    } arrived[RIG_LONGS]; /* as many as bench.repaid */
} rig_state;

extern rig_state rig;

#define RIG_TEST(name)                                                                             \
    cmocka_unit_test_prestate_setup_teardown(name, rig_set_up, rig_tear_down,                      \
                                             (void *)&weft_backend_verbs)
int rig_set_up(void **state);
int rig_tear_down(void **state);

static inline weft_verbs_device *rig_inside(weft_device *device)
{
    return (weft_verbs_device *)device;
}

/* It must be there. */
weft_verbs_connection *rig_connection(weft_device *from, const weft_device *to);

/* Opens tx and rx, and waits until both know that they are connected. */
void rig_open_pair(void);

/* Has one device receive and do what is due, while the others stand still. */
void rig_poll(weft_device *device);
#define rig_poll_until(device, condition)                                                          \
    for (weft_time rig_deadline = unit_deadline(); !(condition); rig_poll(device))                 \
    patience(rig_deadline)

bool rig_pin(size_t offset, size_t length);

/* Pins a long packet, and returns whether tx took it. */
bool rig_offer(size_t offset, size_t length);

/* Moves one, waits for its release, and checks every byte of it and the one after. */
void rig_move(size_t offset, size_t length);

/* Sends a short packet, polling for as long as it is refused. */
void rig_send(weft_device *from, const weft_device *to, size_t length);

/* Takes away the process's exemption from the memlock limit, and sets that, until the test ends.
 * The first call changes the credentials, and devices that are open by then can make no more calls.
 */
void rig_limit_locked_memory(size_t bytes);

#endif
