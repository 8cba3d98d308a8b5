#include "tests/unit/verbs/rig.h"

#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define HEAD_LENGTH 4

rig_state rig;

static struct rlimit usual_limit;

static size_t offset_of(weft_slice head)
{
    assert_int_equal(head.length, HEAD_LENGTH);
    return weft_peek(head.data, HEAD_LENGTH);
}

static bool borrow(__attribute__((unused)) void *context,
                   __attribute__((unused)) weft_device *device, weft_slice head, size_t body_length,
                   weft_loan *loan)
{
    if (bench.homeless)
        return false;
    require(offset_of(head) + body_length <= RIG_BYTES);
    *loan = (weft_loan){.memory = rig.landing + offset_of(head),
                        .whole = {rig.landing, RIG_BYTES},
                        .is_put = rig.is_put};
    rig.borrowed++;
    return true;
}

static void note_arrival(weft_slice head)
{
    rig.arrived[bench.repaid % RIG_LONGS].offset = offset_of(head);
    rig.arrived[bench.repaid++ % RIG_LONGS].shorts_missing = bench_missing();
}

static void repay(__attribute__((unused)) void *context,
                  __attribute__((unused)) weft_device *device, weft_loan *loan, weft_slice head,
                  size_t body_length, bool arrived)
{
    assert_ptr_equal(loan->memory, rig.landing + offset_of(head));
    if (arrived) {
        assert_true(memcmp(loan->memory, rig.source + offset_of(head), body_length) == 0);
        note_arrival(head);
    } else {
        rig.lost++;
    }
}

static void placed(__attribute__((unused)) void *context,
                   __attribute__((unused)) weft_device *device, weft_slice head,
                   __attribute__((unused)) size_t body_length)
{
    bench.dropped++;
    note_arrival(head);
}

static uint8_t *map(void)
{
    void *memory =
        mmap(NULL, RIG_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    require(memory != MAP_FAILED);
    return memory;
}

static void allow_any_locking(bool allow)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

    require(syscall(SYS_capget, &header, sets) == 0);
    uint32_t before = sets[0].effective;
    sets[0].effective &= ~CAP_TO_MASK(CAP_IPC_LOCK);
    sets[0].effective |= allow ? sets[0].permitted & CAP_TO_MASK(CAP_IPC_LOCK) : 0;
    require(sets[0].effective == before || syscall(SYS_capset, &header, sets) == 0);
}

void rig_limit_locked_memory(size_t bytes)
{
    allow_any_locking(false);
    require(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){bytes, usual_limit.rlim_max}) == 0);
}

int rig_set_up(void **state)
{
    rig = (rig_state){.source = map(), .landing = map()};
    memcpy(rig.source, unit_noise(), RIG_BYTES);
    require(getrlimit(RLIMIT_MEMLOCK, &usual_limit) == 0);
    bench_set_up(state);
    bench.config.envelope_count = 64;
    bench.config.hooks.borrow = borrow;
    bench.config.hooks.repay = repay;
    bench.config.hooks.placed = placed;
    bench.cache.budget = 4 * RIG_BYTES;
    return 0;
}

int rig_tear_down(void **state)
{
    allow_any_locking(true);
    require(setrlimit(RLIMIT_MEMLOCK, &usual_limit) == 0);
    bench_tear_down(state);
    munmap(rig.source, RIG_BYTES);
    munmap(rig.landing, RIG_BYTES);
    return 0;
}

weft_verbs_connection *rig_connection(weft_device *from, const weft_device *to)
{
    weft_verbs_connection *connection = weft_verbs_find(&rig_inside(from)->table, &to->address);

    require(connection);
    return connection;
}

void rig_open_pair(void)
{
    bench_open_pair();
    bench_connect(bench.rx, bench.tx);
}

void rig_poll(weft_device *device)
{
    bench_receive(device);
    bench.backend->maintain(device);
}

bool rig_pin(size_t offset, size_t length)
{
    return bench.backend->pin(bench.tx, &bench.rx->address, (weft_slice){rig.source, RIG_BYTES},
                              (weft_slice){rig.source + offset, length});
}

bool rig_offer(size_t offset, size_t length)
{
    uint8_t head[HEAD_LENGTH];
    weft_packet packet = {.head = head,
                          .head_length = sizeof head,
                          .body = rig.source + offset,
                          .body_length = (uint32_t)length,
                          .is_long = true,
                          .pin = true};

    weft_put(head, offset, sizeof head);
    require(rig_pin(offset, length));
    return bench.backend->send(bench.tx, &bench.rx->address, &packet, 1) == 1;
}

void rig_move(size_t offset, size_t length)
{
    size_t before = bench.repaid;
    uint8_t fence = (uint8_t)~rig.source[offset + length];

    memset(rig.landing + offset, 0, length);
    rig.landing[offset + length] = fence;
    bench_poll_until(rig_offer(offset, length));
    bench_poll_until(bench.repaid > before && bench.cache.pinned_bytes == bench.cache.idle_bytes);
    assert_int_equal(bench.repaid, before + 1);
    assert_int_equal(rig.landing[offset + length], fence);
}

void rig_send(weft_device *from, const weft_device *to, size_t length)
{
    weft_packet packet;

    bench_fill(&packet, 1, length);
    bench_poll_until(bench_offer(from, to, &packet, 1) == 1);
}
