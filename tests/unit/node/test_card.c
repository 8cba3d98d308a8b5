#include "common/node/card.h"
#include "tests/unit/groups.h"

static weft_card card;
static uint8_t bytes[WEFT_CARD_MAX + 64];

static size_t encode(size_t count, size_t host_length)
{
    card = (weft_card){.secret = 0xfedcba9876543210, .count = count};
    memset(card.host, 'h', host_length);
    for (size_t i = 0; i < count; i++) {
        weft_card_entry *entry = &card.entries[i];
        *entry = (weft_card_entry){
            .backend = (uint8_t)(i + 1), .rail = (uint8_t)i, .loopback = i % 2, .crowded = i % 3};
        memset(&entry->address, (int)i + 1, sizeof entry->address);
        memcpy(&entry->ip, unit_noise() + i, sizeof entry->ip);
    }
    return weft_card_encode(&card, bytes);
}

/* From a copy of the exact size, so that a sanitizer sees any read past its end. */
static bool decode(size_t length, weft_card *out)
{
    uint8_t *copy = malloc(length ? length : 1);

    require(copy);
    memcpy(copy, bytes, length);
    bool valid = weft_card_decode(copy, length, out);
    free(copy);
    return valid;
}

TEST(card_of_any_size_comes_back_the_same)
{
    for (size_t count = 0; count <= WEFT_CARRIERS_MAX; count++) {
        weft_card copy;
        require(decode(encode(count, 2 * count), &copy));
        assert_int_equal(copy.secret, card.secret);
        assert_string_equal(copy.host, card.host);
        assert_int_equal(copy.count, count);
        for (size_t i = 0; i < count; i++)
            assert_memory_equal(&copy.entries[i], &card.entries[i],
                                offsetof(weft_card_entry, crowded) + sizeof(bool));
    }
}

TEST(largest_card_fills_the_stated_maximum)
{
    assert_int_equal(encode(WEFT_CARRIERS_MAX, WEFT_HOST_MAX - 1), WEFT_CARD_MAX);
}

TEST(card_of_any_other_length_is_refused)
{
    for (size_t count = 0; count < 4; count++) {
        size_t whole = encode(count, 5);
        for (size_t length = 0; length < whole + 30; length++)
            assert_int_equal(decode(length, &card), length == whole);
    }
}

TEST(card_of_another_version_is_refused)
{
    size_t length = encode(1, 5);

    bytes[0]++;
    assert_false(decode(length, &card));
}

TEST(card_with_too_many_devices_or_too_long_a_name_is_refused)
{
    size_t empty = encode(0, 0);
    size_t entry = encode(1, 0) - empty;
    size_t length = encode(WEFT_CARRIERS_MAX, 0);

    bytes[empty - 1]++;
    assert_false(decode(length + entry, &card));

    length = encode(0, WEFT_HOST_MAX - 1);
    bytes[empty - 2]++;
    bytes[length] = 0;
    assert_false(decode(length + 1, &card));
}

TEST(entry_goes_without_its_last_zeros_and_a_repeated_ip_address)
{
    size_t whole = encode(1, 0);
    weft_card_entry *entry = card.entries;
    weft_card copy;

    entry->address = (weft_address){0};
    memcpy(&entry->address, &entry->ip, sizeof entry->ip);
    entry->address.bytes[17] = 1;
    size_t length = weft_card_encode(&card, bytes);
    assert_int_equal(length, whole - sizeof entry->ip - 6);
    require(decode(length, &copy));
    assert_memory_equal(copy.entries, entry, sizeof *entry);
}

TEST(entry_with_an_impossible_rail_or_address_is_refused)
{
    size_t empty = encode(0, 0);
    size_t length = encode(1, 0);

    bytes[empty + 1] = WEFT_CARRIERS_MAX;
    assert_false(decode(length, &card));
    encode(1, 0);
    bytes[empty + 3]++;
    assert_false(decode(length + 1, &card));
}

int test_card(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(card_of_any_size_comes_back_the_same),
        cmocka_unit_test(largest_card_fills_the_stated_maximum),
        cmocka_unit_test(card_of_any_other_length_is_refused),
        cmocka_unit_test(card_of_another_version_is_refused),
        cmocka_unit_test(card_with_too_many_devices_or_too_long_a_name_is_refused),
        cmocka_unit_test(entry_goes_without_its_last_zeros_and_a_repeated_ip_address),
        cmocka_unit_test(entry_with_an_impossible_rail_or_address_is_refused),
    };
    return cmocka_run_group_tests_name("card", tests, NULL, NULL);
}
