/* main.c: runs every scenario, or those that match a pattern. See harness.h. */
#include "tests/sim/allocator.h"
#include "tests/sim/scenario.h"

void sim_scenario_run(const sim_seeded *test, uint64_t seed)
{
    sim_world *world = sim_world_create(seed);

    sim_allocator = (sim_allocator_state){0};
    ((const sim_scenario *)test)->play(world);
    sim_world_destroy(world);
}

int main(int argc, char **argv)
{
#define LIST_SUITE(name) test_##name,
    static sim_suite *const suites[] = {SIM_SUITES(LIST_SUITE) NULL};

    return sim_main(argc, argv, suites);
}
