#include <inttypes.h>
#include <stdio.h>

#include "common/settings/options.h"
#include "tests/unit/groups.h"

#define REFUSED UINT64_C(0xdead)

static weft_options options;
static weft_text why;

static const weft_option *row_named(const char *name)
{
    const weft_option *row = weft_option_table;

    while (row->name && strcmp(row->name, name) != 0)
        row++;
    require(row->name);
    return row;
}

static size_t *value_in(weft_options *all, const weft_option *row)
{
    void *field = weft_option_field(all, row);
    return weft_option_is_text(row) ? &((weft_choice *)field)->value : field;
}

/* Returns what the option has become. A value that is refused must leave it alone, and say why. */
static uint64_t set(const weft_option *row, const char *value)
{
    size_t *field = value_in(&options, row);

    *field = REFUSED;
    why = (weft_text){0};
    weft_status status = weft_option_set(&options, row, value, &why);
    assert_int_equal(status, *field == REFUSED ? WEFT_ERR_INVALID : WEFT_OK);
    assert_int_equal(why.length > 0, status != WEFT_OK);
    return *field;
}

static uint64_t set_number(const weft_option *row, uint64_t value)
{
    char text[32];

    snprintf(text, sizeof text, "%" PRIu64, value);
    return set(row, text);
}

static void expect_each(const char *name, const char *const *spellings, uint64_t value)
{
    for (; *spellings; spellings++)
        if (set(row_named(name), *spellings) != value)
            fail_msg("\"%s\" was misread", *spellings);
}

#define EXPECT(name, value, ...) expect_each(name, (const char *const[]){__VA_ARGS__, NULL}, value)

TEST(numbers_take_every_spelling)
{
    EXPECT("tcp_threshold", 0, "0", "00", "0k", "0x0");
    EXPECT("tcp_threshold", 10, "10", "010", " 10", "10 ", "\t10\n", "0xa", "0XA");
    EXPECT("tcp_threshold", 2048, "2k", "2K", "2 k", "2kb", "2KB", "2KiB", "2kib ", "0x2k");
    EXPECT("tcp_threshold", 3 * WEFT_MIB, "3m", "3M", "3MB", "3MiB", "3072k");
    EXPECT("tcp_threshold", 1024 * WEFT_MIB, "1g", "1G", "1GiB");
}

TEST(numbers_are_never_guessed)
{
    EXPECT("tcp_threshold", REFUSED, "", " ", "k", "-1", "+1", "1.5k", "1e3", "1,000", "1 2", "0x",
           "1x", "1kk", "1ki", "1kbb", "1t", "12abc", "true", "18446744073709551616",
           "17179869184g");
}

TEST(time_takes_units_of_time_and_none_of_size)
{
    EXPECT("peer_timeout", 300, "300", "300s", "300 sec", "5m", "5M", "5 min");
    EXPECT("connect_timeout", 7200, "2h");
    EXPECT("tcp_idle_timeout", REFUSED, "1k", "5mb", "500ms", "1.5h", "1m30s", "8761h");
}

TEST(absurd_sizes_are_refused)
{
    EXPECT("pin_threshold", REFUSED, "1025g");
    EXPECT("tcp_threshold", REFUSED, "99999999g");
    EXPECT("rcache_max_bytes", REFUSED, "99999999g");
    EXPECT("get_limit", REFUSED, "1", "1023");
    EXPECT("get_limit", 0, "0");
    EXPECT("get_limit", SIZE_MAX, "18446744073709551615"); /* btl/tcp's */
}

TEST(what_a_file_leaves_around_a_value_is_dropped)
{
    EXPECT("tcp_threshold", 2048, "2k\r", "2k \t\r", "\"2k\"", "'2k'\r", "2k # small, for now");
    EXPECT("report", 1, "\"on\"", "1\t#why");
    EXPECT("tcp_threshold", REFUSED, "# 2k", "2#k", "\"\"", "\r", "\"1,000\"",
           "00000000000000000000000000000000000000000000000000000000000000001");
}

TEST(refusal_spells_out_bytes_that_would_not_show)
{
    assert_int_equal(set(row_named("tcp_threshold"), "64\xc2\xa0k\r"), REFUSED);
    assert_contains(why.string, "is \"64\\xc2\\xa0k\", but");
}

TEST(nearest_name_is_found)
{
    static const char *const pairs[][2] = {
        {"backend", "backends"},      {"eager-limit", "eager_limit"}, {"eager", "eager_limit"},
        {"IF_INCLUDE", "if_include"}, {"if_exlcude", "if_exclude"},   {"port_min_v4", "port_min"}};

    for (size_t i = 0; i < WEFT_COUNT_OF(pairs); i++)
        assert_string_equal(weft_option_nearest(pairs[i][0])->name, pairs[i][1]);
}

static const char *check(size_t host_ranks, uint64_t memory)
{
    why = (weft_text){0};
    weft_status status = weft_options_check(&options, host_ranks, memory, &why);
    assert_int_equal(status, why.length > 0 ? WEFT_ERR_INVALID : WEFT_OK);
    return why.string;
}

TEST(port_range_needs_a_start_and_must_fit)
{
    weft_options_init(&options);
    options.port_min = 65000;
    assert_string_equal(check(1, 0), "");
    options.port_range = 536;
    assert_string_equal(check(1, 0), "");
    options.port_range = 537;
    assert_contains(check(1, 0), "65000, there are only 536 ports");
    options.port_min = 0;
    assert_contains(check(1, 0), "btl_weft_port_min is 0");
}

TEST(envelopes_beyond_the_hosts_memory_are_refused_but_never_the_defaults)
{
    weft_options_init(&options);
    assert_string_equal(check(1000, WEFT_MIB), "");
    options.envelope_count = 32768;
    options.envelope_size = 32 * WEFT_KIB;
    assert_string_equal(check(4, 4096 * WEFT_MIB), "");
    assert_contains(check(5, 4096 * WEFT_MIB), "1024 MiB for each of 5 ranks");
}

TEST(switches_take_every_word_that_open_mpi_takes)
{
    EXPECT("report", 1, "1", "true", "t", "yes", "y", "on", "enabled", "TRUE", " On ");
    EXPECT("report", 0, "0", "false", "f", "no", "n", "off", "disabled", "False");
    EXPECT("report", REFUSED, "", "2", "-1", "tru", "yes,no", ",yes", "on off", "disabledness");
}

TEST(word_option_takes_just_its_words)
{
    EXPECT("wait", WEFT_WAIT_SPIN, "spin", "SPIN");
    EXPECT("wait", WEFT_WAIT_SLEEP, "sleep", " Sleep ");
    EXPECT("wait", REFUSED, "", "0", "1", "slee", "sleepy", "spin,sleep", "spin sleep", "auto");
    assert_string_equal(options.wait.text, " Sleep ");
}

TEST(auto_is_taken_only_where_it_is_offered)
{
    EXPECT("pin_threshold", WEFT_AUTO, "auto", " AUTO ");
    EXPECT("pin_threshold", 64 * WEFT_KIB, "64k");
    EXPECT("pin_threshold", REFUSED, "", "automatic", "auto,1", "-1", "18446744073709551615");
    assert_string_equal(options.pin_threshold.text, "64k");
    EXPECT("tcp_max_connections", WEFT_AUTO, "auto");
    EXPECT("tcp_threshold", REFUSED, "auto");
}

TEST(every_default_is_within_its_range)
{
    weft_options initial;

    weft_options_init(&initial);
    for (const weft_option *row = weft_option_table; row->name; row++) {
        void *field = weft_option_field(&initial, row);
        if (weft_option_is_text(row))
            assert_string_equal(*(const char **)field, row->initial);
        if (row->type == WEFT_OPTION_LIST)
            continue;
        assert_int_equal(*value_in(&initial, row), set(row, row->initial));
        assert_int_equal(why.length, 0);
    }
}

TEST(every_range_includes_its_ends_and_nothing_beyond)
{
    for (const weft_option *row = weft_option_table; row->name; row++) {
        if (row->type == WEFT_OPTION_LIST || row->type == WEFT_OPTION_WORD)
            continue;
        assert_int_equal(set_number(row, row->least), row->least);
        assert_int_equal(set_number(row, row->most), row->most);
        if (row->least > 0)
            assert_int_equal(set_number(row, row->least - 1), REFUSED);
        if (row->most < UINT64_MAX)
            assert_int_equal(set_number(row, row->most + 1), REFUSED);
    }
}

TEST(every_field_has_one_row_with_help)
{
    size_t size = 0;

    for (const weft_option *row = weft_option_table; row->name; row++) {
        bool choice = weft_option_is_text(row) && row->type != WEFT_OPTION_LIST;
        size += choice ? sizeof(weft_choice) : sizeof(size_t);
        assert_ptr_equal(row_named(row->name), row);
        assert_in_range(row->level, 1, 9);
        assert_int_equal(row->help[strlen(row->help) - 1], '.');
    }
    assert_int_equal(size + sizeof(weft_inherited) + sizeof(weft_logger *), sizeof(weft_options));
}

static void expect_refusal(const char *name, const char *value, const char *range)
{
    weft_text start = {0};

    weft_text_add(&start, "btl_weft_%s is \"%s\"", name, value);
    assert_int_equal(set(row_named(name), value), REFUSED);
    assert_contains(why.string, start.string);
    assert_contains(why.string, range);
}

TEST(refusal_names_the_variable_the_value_and_the_range)
{
    expect_refusal("envelope_size", "255", "k, m or g: 256 to 63k.");
    expect_refusal("credit_window", "1g", " 1k to 256m.");
    expect_refusal("port_min", "http", "a whole number: 0 to 65535.");
    expect_refusal("report", "maybe", " 0 or 1.");
    expect_refusal("rdma_pipeline_frag_size", "0", " 1k or more.");
    expect_refusal("put_limit", "8", ": 0, or 1k or more.");
    expect_refusal("pin_threshold", "-1", "auto, or 0 to 1024g.");
    expect_refusal("peer_timeout", "long", "seconds, which may end in s, m or h: 0 to ");
    expect_refusal("wait", "block", "must be one of spin, sleep.");
    expect_refusal("tcp_max_connections", "1", "auto, or 2 to 65536.");
}

TEST(refusal_of_a_huge_number_gives_the_limit_that_it_broke)
{
    expect_refusal("eth_max_ranks", "5000000000", " 0 to 4294967295.");
}

TEST(list_is_split_at_commas_trimmed_and_cut_to_fit)
{
    static const char *const words[] = {"eth0", "a b", "overlon", "z"};
    const char *list = " \"eth0 ,, 'a b',overlong word\t,z\" # not, these\r";
    char word[8];

    for (size_t i = 0; i < WEFT_COUNT_OF(words); i++) {
        assert_true(weft_option_next_word(&list, word, sizeof word));
        assert_string_equal(word, words[i]);
    }
    assert_false(weft_option_next_word(&list, word, sizeof word));
    list = NULL;
    assert_false(weft_option_next_word(&list, word, sizeof word));
}

int test_options(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_take_every_spelling),
        cmocka_unit_test(numbers_are_never_guessed),
        cmocka_unit_test(time_takes_units_of_time_and_none_of_size),
        cmocka_unit_test(absurd_sizes_are_refused),
        cmocka_unit_test(what_a_file_leaves_around_a_value_is_dropped),
        cmocka_unit_test(refusal_spells_out_bytes_that_would_not_show),
        cmocka_unit_test(nearest_name_is_found),
        cmocka_unit_test(port_range_needs_a_start_and_must_fit),
        cmocka_unit_test(envelopes_beyond_the_hosts_memory_are_refused_but_never_the_defaults),
        cmocka_unit_test(switches_take_every_word_that_open_mpi_takes),
        cmocka_unit_test(word_option_takes_just_its_words),
        cmocka_unit_test(auto_is_taken_only_where_it_is_offered),
        cmocka_unit_test(every_default_is_within_its_range),
        cmocka_unit_test(every_range_includes_its_ends_and_nothing_beyond),
        cmocka_unit_test(every_field_has_one_row_with_help),
        cmocka_unit_test(refusal_names_the_variable_the_value_and_the_range),
        cmocka_unit_test(refusal_of_a_huge_number_gives_the_limit_that_it_broke),
        cmocka_unit_test(list_is_split_at_commas_trimmed_and_cut_to_fit),
    };
    return cmocka_run_group_tests_name("options", tests, NULL, NULL);
}
