/* crc32c.c: that the CRC picks the method named in the argument, and that this agrees with the
 * tables. It does without cmocka, which a cross compiler lacks. */
#include "common/base/crc32c.h"

#include <stdio.h>
#include <string.h>

/* Every length up to several rounds, and then in steps past several blocks. */
#define EVERY_LENGTH 1000
#define LONGEST      120000

static const char *const methods[] = {[WEFT_CRC32C_TABLES] = "tables",
                                      [WEFT_CRC32C_SERIAL] = "serial",
                                      [WEFT_CRC32C_FUSED] = "fused",
                                      [WEFT_CRC32C_WIDE] = "wide"};

static int fail(const char *what, size_t length)
{
    fprintf(stderr, "the CRC of %zu bytes %s\n", length, what);
    return 1;
}

int main(int argc, char **argv)
{
    static uint8_t bytes[LONGEST + 16];
    const char *method = methods[weft_crc32c_method_in_use()];
    uint32_t crc = 1;

    if (argc != 2 || strcmp(argv[1], method) != 0) {
        fprintf(stderr, "the method is %s, which was not expected\n", method);
        return 1;
    }
    if (weft_crc32c(0, "123456789", 9) != 0xe3069283)
        return fail("is not the published one", 9);
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)(crc = weft_crc32c_portable(crc, &i, sizeof i));
    for (size_t length = 0; length <= LONGEST; length += length < EVERY_LENGTH ? 1 : 997) {
        const uint8_t *data = bytes + length % 13;
        uint32_t expected = weft_crc32c_portable(crc, data, length);
        if (weft_crc32c(crc, data, length) != expected)
            return fail("differs from the tables'", length);
        crc = expected;
    }
    return 0;
}
