#include "common/engine/directory.h"

#include <stdio.h>

#include "tests/unit/engine/fixture.h"

#define COUNT 5000
#define HOSTS 2000 /* more than there are buckets */

static void peers_are_found_by_name_and_index_as_the_directory_grows(unit_fixture *unit)
{
    weft_directory directory = {0};
    uint64_t stride = UINT64_C(1) << sim_between(unit->random, 0, 40);
    weft_peer *peers[COUNT];
    char host[16];

    for (unsigned i = 0; i < COUNT; i++) {
        snprintf(host, sizeof host, "node%u", i % HOSTS);
        assert_null(weft_directory_find(&directory, i * stride));
        peers[i] = weft_directory_add(&directory, i * stride, host);
        SIM_REQUIRE(peers[i] != NULL);
        assert_string_equal(peers[i]->host->name, host);
    }
    for (unsigned i = 0; i < COUNT; i++) {
        assert_ptr_equal(weft_directory_find(&directory, i * stride), peers[i]);
        assert_ptr_equal(directory.peers[i], peers[i]);
        assert_int_equal(peers[i]->index, i);
        assert_ptr_equal(peers[i]->host, peers[i % HOSTS]->host);
    }
    weft_directory_destroy(&directory);
    assert_null(weft_directory_find(&directory, 0));
}

static void overlong_host_names_are_cut_short(void **state)
{
    weft_directory directory = {0};
    char host[2 * WEFT_HOST_MAX] = {0};

    (void)state;
    memset(host, 'h', sizeof host - 1);

    const weft_peer *first = weft_directory_add(&directory, 1, host);
    host[WEFT_HOST_MAX - 1] = '\0';
    const weft_peer *second = weft_directory_add(&directory, 2, host);
    SIM_REQUIRE(first && second);
    assert_string_equal(first->host->name, host);
    assert_ptr_equal(first->host, second->host);
    weft_directory_destroy(&directory);
}

int test_directory(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(peers_are_found_by_name_and_index_as_the_directory_grows, 3),
        cmocka_unit_test(overlong_host_names_are_cut_short),
    };
    return cmocka_run_group_tests_name("directory", tests, NULL, NULL);
}
