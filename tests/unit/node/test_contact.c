#include "common/discovery/contact.h"
#include "tests/unit/groups.h"

static weft_contact contact;
static uint8_t bytes[WEFT_CONTACT_MAX + 64];

static size_t encode(size_t count, size_t host_length)
{
    contact = (weft_contact){.secret = 0xfedcba9876543210, .count = count};
    memset(contact.host, 'h', host_length);
    for (size_t i = 0; i < count; i++) {
        weft_contact_entry *entry = &contact.entries[i];
        *entry = (weft_contact_entry){
            .backend = (uint8_t)(i + 1), .rail = (uint8_t)i, .loopback = i % 2, .crowded = i % 3};
        memset(&entry->address, (int)i + 1, sizeof entry->address);
        memcpy(&entry->ip, unit_noise() + i, sizeof entry->ip);
    }
    return weft_contact_encode(&contact, bytes);
}

/* From a copy of the exact size, so that a sanitizer sees any read past its end. */
static bool decode(size_t length, weft_contact *out)
{
    uint8_t *copy = malloc(length ? length : 1);

    require(copy);
    memcpy(copy, bytes, length);
    bool valid = weft_contact_decode(copy, length, out);
    free(copy);
    return valid;
}

TEST(contact_of_any_size_comes_back_the_same)
{
    for (size_t count = 0; count <= WEFT_DEVICES_MAX; count++) {
        weft_contact copy;
        require(decode(encode(count, 2 * count), &copy));
        assert_int_equal(copy.secret, contact.secret);
        assert_string_equal(copy.host, contact.host);
        assert_int_equal(copy.count, count);
        for (size_t i = 0; i < count; i++)
            assert_memory_equal(&copy.entries[i], &contact.entries[i],
                                offsetof(weft_contact_entry, crowded) + sizeof(bool));
    }
}

TEST(largest_contact_fills_the_stated_maximum)
{
    assert_int_equal(encode(WEFT_DEVICES_MAX, WEFT_HOST_MAX - 1), WEFT_CONTACT_MAX);
}

TEST(contact_of_any_other_length_is_refused)
{
    for (size_t count = 0; count < 4; count++) {
        size_t whole = encode(count, 5);
        for (size_t length = 0; length < whole + 30; length++)
            assert_int_equal(decode(length, &contact), length == whole);
    }
}

TEST(contact_of_another_version_is_refused)
{
    size_t length = encode(1, 5);

    bytes[0]++;
    assert_false(decode(length, &contact));
}

TEST(contact_with_too_many_devices_or_too_long_a_name_is_refused)
{
    size_t empty = encode(0, 0);
    size_t entry = encode(1, 0) - empty;
    size_t length = encode(WEFT_DEVICES_MAX, 0);

    bytes[empty - 1]++;
    assert_false(decode(length + entry, &contact));

    length = encode(0, WEFT_HOST_MAX - 1);
    bytes[empty - 2]++;
    bytes[length] = 0;
    assert_false(decode(length + 1, &contact));
}

TEST(entry_goes_without_its_last_zeros_and_a_repeated_ip_address)
{
    size_t whole = encode(1, 0);
    weft_contact_entry *entry = contact.entries;
    weft_contact copy;

    entry->address = (weft_address){0};
    memcpy(&entry->address, &entry->ip, sizeof entry->ip);
    entry->address.bytes[17] = 1;
    size_t length = weft_contact_encode(&contact, bytes);
    assert_int_equal(length, whole - sizeof entry->ip - (sizeof entry->address - 18));
    require(decode(length, &copy));
    assert_memory_equal(copy.entries, entry, sizeof *entry);
}

TEST(entry_with_an_impossible_rail_or_address_is_refused)
{
    size_t empty = encode(0, 0);
    size_t length = encode(1, 0);

    bytes[empty + 1] = WEFT_DEVICES_MAX;
    assert_false(decode(length, &contact));
    encode(1, 0);
    bytes[empty + 3]++;
    assert_false(decode(length + 1, &contact));
}

int test_contact(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(contact_of_any_size_comes_back_the_same),
        cmocka_unit_test(largest_contact_fills_the_stated_maximum),
        cmocka_unit_test(contact_of_any_other_length_is_refused),
        cmocka_unit_test(contact_of_another_version_is_refused),
        cmocka_unit_test(contact_with_too_many_devices_or_too_long_a_name_is_refused),
        cmocka_unit_test(entry_goes_without_its_last_zeros_and_a_repeated_ip_address),
        cmocka_unit_test(entry_with_an_impossible_rail_or_address_is_refused),
    };
    return cmocka_run_group_tests_name("contact", tests, NULL, NULL);
}
