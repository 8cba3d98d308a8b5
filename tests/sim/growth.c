/* growth.c: a benchmark, not a test. Prints how the CPU time and the engine's memory grow when the
 * work grows tenfold. The time includes the simulator's, which is in proportion to the packets.
 *
 * `growth ROW FACTOR` does one row's work once, FACTOR times as large as usual, for a profiler. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "tests/sim/checks.h"

#define ROUNDS 5

static void peers(sim_world *world, uint64_t count)
{
    sim_add_hosts(world, 1 + (unsigned)count);
    for (unsigned i = 1; i <= count; i++)
        sim_start((sim_flow){SIM_MESSAGES, world->hosts[i], world->hosts[0], 50, .size = 1000,
                             .burst = 1, .gap = count * 2 * WEFT_US});
}

static void all_at_once(sim_world *world, sim_kind kind, uint64_t count, size_t size)
{
    sim_add_hosts(world, 2);
    sim_start((sim_flow){kind, world->hosts[0], world->hosts[1], count, .size = size,
                         .outstanding = (unsigned)count});
}

static void messages(sim_world *world, uint64_t count)
{
    all_at_once(world, SIM_MESSAGES, count, 100);
}

static void gets(sim_world *world, uint64_t count)
{
    all_at_once(world, SIM_GETS, count, 2000);
}

static void mebibytes(sim_world *world, uint64_t count)
{
    all_at_once(world, SIM_GETS, 1, count * WEFT_MIB);
}

static const struct load {
    const char *name;
    void (*start)(sim_world *world, uint64_t count);
    uint64_t usual;
} loads[] = {
    {"active peers", peers, 400},
    {"outstanding messages", messages, 50000},
    {"outstanding gets", gets, 5000},
    {"MiB in one message", mebibytes, 32},
};

typedef struct {
    double seconds;
    size_t bytes;
} cost;

static cost measure(const struct load *load, uint64_t count)
{
    sim_world *world = sim_world_create(1);

    load->start(world, count);
    clock_t start = clock();
    sim_finish(world);
    cost spent = {(double)(clock() - start) / CLOCKS_PER_SEC, world->hosts[0]->peak_bytes};
    sim_settle(world);
    sim_world_destroy(world);
    return spent;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void print_table(void)
{
    printf("%-22s %8s %8s %14s %10s %10s\n", "load", "usual", "tenfold", "time, a median", "KiB",
           "KiB");
    for (const struct load *load = loads; load < loads + WEFT_COUNT_OF(loads); load++) {
        double ratios[ROUNDS];
        cost usual;
        cost tenfold;
        for (int i = 0; i < ROUNDS; i++) {
            usual = measure(load, load->usual);
            tenfold = measure(load, 10 * load->usual);
            ratios[i] = tenfold.seconds / usual.seconds;
        }
        qsort(ratios, ROUNDS, sizeof *ratios, ascending);
        printf("%-22s %8u %8u %13.1fx %10zu %10zu\n", load->name, (unsigned)load->usual,
               10 * (unsigned)load->usual, ratios[ROUNDS / 2], usual.bytes / 1024,
               tenfold.bytes / 1024);
    }
}

int main(int argc, char **argv)
{
    size_t row = argc == 3 ? strtoul(argv[1], NULL, 10) : 0;
    uint64_t factor = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;

    if (argc == 1) {
        print_table();
    } else if (row >= 1 && row <= WEFT_COUNT_OF(loads) && factor >= 1 && factor <= 100) {
        measure(&loads[row - 1], factor * loads[row - 1].usual);
    } else {
        fprintf(stderr, "usage: growth [ROW FACTOR], from 1 to %zu and from 1 to 100\n",
                WEFT_COUNT_OF(loads));
        return 2;
    }
    return 0;
}
