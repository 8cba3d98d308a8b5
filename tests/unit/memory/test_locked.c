#include <sys/resource.h>

#include "common/memory/locked.h"
#include "tests/unit/groups.h"

#define MEMORY (1024 * WEFT_MIB)

TEST(budget_is_what_the_limit_leaves_but_never_much_of_the_host)
{
    assert_int_equal(weft_locked_budget(8 * WEFT_MIB, 2 * WEFT_MIB, MEMORY, 1), 5 * WEFT_MIB);
    assert_int_equal(weft_locked_budget(64 * WEFT_KIB, 60 * WEFT_KIB, MEMORY, 1), 0);
    assert_int_equal(weft_locked_budget(SIZE_MAX, 12 * WEFT_MIB, MEMORY, 0), MEMORY / 4);
    assert_int_equal(weft_locked_budget(SIZE_MAX, 12 * WEFT_MIB, MEMORY, 8), MEMORY / 32);
}

TEST(limit_is_the_soft_one)
{
    struct rlimit usual;

    require(getrlimit(RLIMIT_MEMLOCK, &usual) == 0);
    require(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){4096, usual.rlim_max}) == 0);
    size_t seen = weft_locked_rlimit();
    require(setrlimit(RLIMIT_MEMLOCK, &usual) == 0);
    assert_int_equal(seen, 4096);
}

int test_locked(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(budget_is_what_the_limit_leaves_but_never_much_of_the_host),
        cmocka_unit_test(limit_is_the_soft_one),
    };
    return cmocka_run_group_tests_name("locked", tests, NULL, NULL);
}
