/* main.c: the tests of the node that need a network. An argument is a pattern of test names. */
#include "tests/unit/groups.h"
#include "tests/unit/support/network.h"

int main(int argc, char **argv)
{
    const char *obstacle = network_isolate();
    int failed = 0;

    if (obstacle)
        return unit_skip(obstacle);
    unit_start(argc, argv);
    failed += test_interfaces();
    failed += test_devices();
    failed += test_node();
    failed += test_connect();
    failed += test_networks();
    failed += test_report();
    failed += test_nap();
    failed += test_poller();
    failed += test_tcp_paths();
    for (size_t row = 0; row == 0 || weft_backends[row - 1]; row++) {
        /* This network has no adapter. tests/guest runs whole jobs on one. */
        if (weft_backends[row] && weft_backends[row]->adapter)
            continue;
        const char *backends = weft_backends[row] ? weft_backends[row]->name : "auto";
        print_message("With backends=%s:\n", backends);
        failed += test_progress(backends);
        failed += test_helper(backends);
        failed += test_async(backends);
        failed += test_checksum(backends);
    }
    return failed != 0;
}
