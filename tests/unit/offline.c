/* offline.c: the tests that open no socket. An argument is a pattern of test names. */
#include "tests/unit/groups.h"

int main(int argc, char **argv)
{
    static int (*const groups[])(void) = {
        test_bytes,      test_crc32c,     test_list,    test_text,       test_units,
        test_envelopes,  test_pool,       test_regions, test_locked,     test_verbs_ports,
        test_verbs_plan, test_verbs_wire, test_frame,   test_tcp_frames, test_advice,
        test_contact,    test_options,    test_rails};
    int failed = 0;

    unit_start(argc, argv);
    for (size_t i = 0; i < WEFT_COUNT_OF(groups); i++)
        failed += groups[i]();
    return failed != 0;
}
