/* main.c: runs every test, or those that match a pattern. See tests/sim/harness.h. */
#include <string.h>

#include "tests/sim/allocator.h"
#include "tests/unit/engine/fixture.h"

void unit_run(const sim_seeded *test, uint64_t seed)
{
    weft_pool pool;
    sim_random random = {seed};

    sim_allocator = (sim_allocator_state){0};
    weft_pool_init(&pool, 0);
    ((const unit_case *)test)->body(&(unit_fixture){&pool, &random});
    assert_int_equal(pool.used_bytes, 0);
    assert_int_equal(pool.exhausted, sim_allocator.fail_at > 0);
    weft_pool_destroy(&pool);
}

void unit_fail_next_allocation(void)
{
    sim_allocator.fail_at = sim_allocator.calls + 1;
}

uint8_t *unit_exact_copy(const void *bytes, size_t length)
{
    return memcpy(sim_allocate(length), bytes, length);
}

int main(int argc, char **argv)
{
#define LIST_SUITE(name) test_##name,
    static sim_suite *const suites[] = {UNIT_SUITES(LIST_SUITE) NULL};

    return sim_main(argc, argv, suites);
}
