#include "common/engine/rma/records.h"
#include "tests/unit/engine/fixture.h"

#define ID "\x04\x03\x02\x01"
#define MEMORY                                                                                     \
    "\x07\0\0\0\x01\0\0\0"                                                                         \
    "\0\x10\0\0\0\0\0\x02"
#define FIELDS      .id = 0x01020304, .key = 0x100000007, .offset = 0x0200000000001000
#define BYTES(text) text, sizeof(text) - 1

static const struct golden {
    weft_record record;
    const char *bytes;
    size_t length;
} goldens[] = {
    {{1, FIELDS, .length = 0x10000, .whole = 0x600000002, .position = 0x5050505050505050},
     BYTES(ID MEMORY "\0\0\x01\0"
                     "\x02\0\0\0\x06\0\0\0"
                     "PPPPPPPP")},
    {{2, FIELDS, .length = 0x500000000, .source = 0x300000009},
     BYTES(ID MEMORY "\0\0\0\0\x05\0\0\0"
                     "\x09\0\0\0\x03\0\0\0")},
    {{3, FIELDS, .length = 1, .data = "x"}, BYTES(ID MEMORY "x")},
    {{4, .id = 0x01020304}, BYTES(ID)},
    {{5, .id = 0x01020304}, BYTES(ID)},
    {{6, FIELDS, .length = 4,
      .atomic = {0x4f4f4f4f4f4f4f4f, 0x4343434343434343, WEFT_ATOMIC_COMPARE_SWAP}},
     BYTES(ID MEMORY "\x04\x05"
                     "OOOOOOOO"
                     "CCCCCCCC")},
    {{7, .id = 0x01020304, .value = 0x5656565656565656}, BYTES(ID "VVVVVVVV")},
    {{8, .id = 0x01020304, .value = 0x5656565656565656}, BYTES(ID "VVVVVVVV")},
    {{9, .id = 0x01020304, .key = 0x4b4b4b4b4b4b4b4b, .whole = 0x5757575757575757,
      .length = 0x10000},
     BYTES(ID "KKKKKKKKWWWWWWWW\0\0\x01\0")},
    {{10, .id = 0x01020304}, BYTES(ID)},
    {{11, .id = 0x01020304}, BYTES(ID)},
    {{12, FIELDS, .length = 0x400}, BYTES(ID MEMORY "\0\x04")},
    {{13, .id = 0x01020304, .length = 1, .data = "x"}, BYTES(ID "x")},
};

#define GOLDENS_END (goldens + WEFT_COUNT_OF(goldens))

static void records_are_written_as_the_golden_bytes(void **state)
{
    (void)state;
    for (const struct golden *golden = goldens; golden < GOLDENS_END; golden++) {
        uint8_t out[WEFT_RECORD_HEAD_MAX];
        size_t head = golden->length - (golden->record.data != NULL);
        assert_int_equal(weft_record_put(out, &golden->record) - out, head);
        assert_memory_equal(out, golden->bytes, head);
    }
}

static void golden_bytes_decode_to_their_records(void **state)
{
    (void)state;
    for (const struct golden *golden = goldens; golden < GOLDENS_END; golden++) {
        const weft_record *wanted = &golden->record;
        weft_record record;
        SIM_REQUIRE(weft_record_decode(wanted->type, golden->bytes, golden->length, &record));
        assert_int_equal(record.type, wanted->type);
        assert_int_equal(record.id, wanted->id);
        assert_int_equal(record.key, wanted->key);
        assert_int_equal(record.offset, wanted->offset);
        assert_int_equal(record.length, wanted->length);
        assert_int_equal(record.whole, wanted->whole);
        assert_int_equal(record.position, wanted->position);
        assert_int_equal(record.source, wanted->source);
        assert_int_equal(record.atomic.kind, wanted->atomic.kind);
        assert_int_equal(record.atomic.operand, wanted->atomic.operand);
        assert_int_equal(record.atomic.compare, wanted->atomic.compare);
        assert_int_equal(record.value, wanted->value);
        assert_ptr_equal(record.data, wanted->data ? golden->bytes + golden->length - 1 : NULL);
    }
}

static bool decodes(unsigned type, const void *bytes, size_t length)
{
    uint8_t *copy = unit_exact_copy(bytes, length);
    weft_record record;
    bool decoded = weft_record_decode(type, copy, length, &record);

    free(copy);
    return decoded;
}

static void every_truncation_and_a_spare_byte_are_rejected(void **state)
{
    (void)state;
    for (const struct golden *golden = goldens; golden < GOLDENS_END; golden++) {
        weft_record_type type = golden->record.type;
        for (size_t cut = 0; cut < golden->length; cut++)
            assert_false(decodes(type, golden->bytes, cut));
        assert_int_equal(decodes(type, golden->bytes, golden->length + 1),
                         golden->record.data != NULL);
    }
}

static void unknown_types_and_empty_transfers_are_rejected(void **state)
{
    (void)state;
    for (unsigned type = 0; type < 256; type++)
        assert_int_equal(decodes(type, BYTES(ID)),
                         type == WEFT_RECORD_DONE || type == WEFT_RECORD_REFUSED ||
                             type == WEFT_RECORD_WITHDRAWN || type == WEFT_RECORD_DECLINED);
    assert_false(decodes(WEFT_RECORD_READ_INLINE, BYTES(ID MEMORY "\x01\x04")));
    assert_false(decodes(WEFT_RECORD_READ, BYTES(ID MEMORY "\0\0\0\0"
                                                           "WWWWWWWWPPPPPPPP")));
    assert_false(decodes(WEFT_RECORD_WRITE, BYTES(ID MEMORY "\0\0\0\0\0\0\0\0"
                                                            "SSSSSSSS")));
    assert_false(decodes(WEFT_RECORD_ATOMIC, BYTES(ID MEMORY "\x05\0"
                                                             "OOOOOOOOCCCCCCCC")));
    assert_false(decodes(WEFT_RECORD_ATOMIC, BYTES(ID MEMORY "\x08\x06"
                                                             "OOOOOOOOCCCCCCCC")));
}

int test_records(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_are_written_as_the_golden_bytes),
        cmocka_unit_test(golden_bytes_decode_to_their_records),
        cmocka_unit_test(every_truncation_and_a_spare_byte_are_rejected),
        cmocka_unit_test(unknown_types_and_empty_transfers_are_rejected),
    };
    return cmocka_run_group_tests_name("records", tests, NULL, NULL);
}
