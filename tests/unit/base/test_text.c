#include "common/base/text.h"
#include "tests/unit/groups.h"

TEST(pieces_are_joined)
{
    weft_text text = {0};

    weft_text_add(&text, "rank %d", 12);
    weft_text_add(&text, "%s", "");
    weft_text_add(&text, " of %s", "node07");
    assert_string_equal(text.string, "rank 12 of node07");
    assert_int_equal(text.length, 17);
}

TEST(text_that_grows_too_long_is_cut_and_stays_terminated)
{
    weft_text text = {0};

    weft_text_add(&text, "%*s", (int)sizeof text.string - 3, "");
    for (int i = 0; i < 2; i++) {
        weft_text_add(&text, "abc");
        assert_int_equal(text.length, sizeof text.string - 1);
        assert_string_equal(text.string + text.length - 2, "ab");
    }
}

int test_text(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pieces_are_joined),
        cmocka_unit_test(text_that_grows_too_long_is_cut_and_stays_terminated),
    };
    return cmocka_run_group_tests_name("text", tests, NULL, NULL);
}
