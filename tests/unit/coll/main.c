#include "tests/unit/coll/ranks.h"

int main(int argc, char **argv)
{
    unit_start(argc, argv);
    return test_results() + test_costs() != 0;
}
