/* main.c: the tests of the registration cache. An argument is a pattern of test names. */
#include "common/memory/monitor.h"
#include "tests/unit/groups.h"

int main(int argc, char **argv)
{
    static weft_monitor trial;

    weft_monitor_start(&trial);
    if (!trial.running)
        return unit_skip("userfaultfd is forbidden here, or the kernel is too old.");
    weft_monitor_stop(&trial);
    unit_start(argc, argv);
    return test_rcache() + test_monitor() != 0;
}
