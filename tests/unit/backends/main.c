/* main.c: the tests of the backends. An argument is a pattern of test names. */
#include "common/backends/backend.h"
#include "tests/unit/groups.h"
#include "tests/unit/support/network.h"

int main(int argc, char **argv)
{
    const char *obstacle = network_isolate();
    int failed = 0;

    if (obstacle)
        return unit_skip(obstacle);
    unit_start(argc, argv);
    for (const weft_backend *const *row = weft_backends; *row; row++)
        failed += (*row)->adapter ? 0 : test_conformance(*row); /* test_verbs has an adapter */
    failed += test_eth();
    failed += test_udp();
    failed += test_inet(&weft_backend_udp);
    failed += test_inet(&weft_backend_tcp);
    failed += test_tcp_stream();
    failed += test_tcp_table();
    failed += test_verbs_neighbour();
    failed += test_tcp_faults();
    return failed != 0;
}
