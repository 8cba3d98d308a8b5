/* main.c: the tests of verbs on a real device, which WEFT_TEST_RDMA_DEVICE names. All their packets
 * go from that device to itself. An argument is a pattern of test names. */
#include <stdio.h>

#include "common/discovery/interfaces.h"
#include "tests/unit/verbs/rig.h"

static bool is_on(const weft_rail *rail, const char *adapter)
{
    weft_verbs_hca hca;

    if (weft_verbs_open_hca(rail, true, &hca, &(weft_text){0}) != WEFT_OK)
        return false;
    bool same = strcmp(hca.context->device->name, adapter) == 0;
    weft_ibv.close_device(hca.context);
    return same;
}

static bool find_rail(const char *adapter)
{
    size_t count = 0;
    weft_interface *interfaces = weft_interfaces_list(&count);

    for (size_t i = 0; i < count && !bench_adapter_rail.index; i++)
        if (interfaces[i].up && is_on(&interfaces[i].rail, adapter))
            bench_adapter_rail = interfaces[i].rail;
    free(interfaces);
    return bench_adapter_rail.index != 0;
}

int main(int argc, char **argv)
{
    const char *adapter = getenv("WEFT_TEST_RDMA_DEVICE");

    if (!adapter)
        return unit_skip("name an RDMA device in WEFT_TEST_RDMA_DEVICE, or use scripts/guest.");
    if (!find_rail(adapter)) {
        fprintf(stderr, "%s has no interface that is up and has an address.\n", adapter);
        return EXIT_FAILURE;
    }
    unit_start(argc, argv);
    int failed = test_conformance(&weft_backend_verbs);
    failed += test_verbs_transfers();
    failed += test_verbs_limits();
    failed += test_verbs_connections();
    return failed != 0;
}
