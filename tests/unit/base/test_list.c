#include "common/base/list.h"
#include "tests/unit/groups.h"

typedef struct {
    char letter;
    weft_link link;
} item;

static weft_link list;
static item items[4];

static void fill(size_t count)
{
    weft_list_init(&list);
    for (size_t i = 0; i < WEFT_COUNT_OF(items); i++) {
        items[i].letter = (char)('a' + i);
        weft_list_init(&items[i].link);
        if (i < count)
            weft_list_append(&list, &items[i].link);
    }
}

static void expect(const char *letters)
{
    assert_int_equal(weft_list_empty(&list), !*letters);
    WEFT_LIST_EACH (at, &list) {
        require(*letters);
        assert_int_equal(WEFT_CONTAINER(at, item, link)->letter, *letters++);
        assert_ptr_equal(at->next->previous, at);
        assert_ptr_equal(at->previous->next, at);
    }
    assert_string_equal(letters, "");
}

TEST(items_go_where_they_are_inserted)
{
    fill(2);
    weft_list_insert_after(&list, &items[2].link);
    weft_list_insert_after(&items[0].link, &items[3].link);
    expect("cadb");
}

TEST(removing_twice_is_harmless)
{
    fill(3);
    assert_true(weft_list_linked(&items[1].link));
    for (int i = 0; i < 2; i++) {
        weft_list_remove(&items[1].link);
        assert_false(weft_list_linked(&items[1].link));
        expect("ac");
    }
}

TEST(popping_goes_from_the_front_until_nothing_is_left)
{
    fill(3);
    for (size_t i = 0; i < 3; i++) {
        assert_ptr_equal(WEFT_LIST_FIRST(&list, item, link), &items[i]);
        assert_ptr_equal(weft_list_pop(&list), &items[i].link);
        assert_false(weft_list_linked(&items[i].link));
        expect(&"abc"[i + 1]);
    }
    assert_null(weft_list_pop(&list));
    assert_null(WEFT_LIST_FIRST(&list, item, link));
}

int test_list(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(items_go_where_they_are_inserted),
        cmocka_unit_test(removing_twice_is_harmless),
        cmocka_unit_test(popping_goes_from_the_front_until_nothing_is_left),
    };
    return cmocka_run_group_tests_name("list", tests, NULL, NULL);
}
