#include "tests/fuzz/fuzz.h"

#include <sanitizer/common_interface_defs.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/base/units.h"

uint32_t __real_weft_crc32c(uint32_t crc, const void *data, size_t length);
uint32_t __wrap_weft_crc32c(uint32_t crc, const void *data, size_t length);
int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char *seed_folder;

uint32_t fuzz_digest(uint32_t digest, weft_slice bytes)
{
    return bytes.length > 0 ? __real_weft_crc32c(digest, bytes.data, bytes.length) : digest;
}

/* It still reads all that it is asked to. */
uint32_t __wrap_weft_crc32c(uint32_t crc, const void *data, size_t length)
{
    fuzz_digest(crc, (weft_slice){data, length});
    return 0;
}

void fuzz_fail(const char *condition, const char *file, int line)
{
    char message[512];

    /* Standard error may be closed, to silence the product's messages. */
    snprintf(message, sizeof message, "%s:%d: %s does not hold", file, line, condition);
    __sanitizer_report_error_summary(message);
    abort();
}

void fuzz_seed(const uint8_t *start, const uint8_t *end)
{
    static unsigned count;
    char path[4096];
    size_t length = (size_t)(end - start);

    snprintf(path, sizeof path, "%s/seed-%02u", seed_folder, count++);
    FILE *file = fopen(path, "wb");
    FUZZ_REQUIRE(file && length <= FUZZ_INPUT_MAX && fwrite(start, 1, length, file) == length);
    FUZZ_REQUIRE(fclose(file) == 0);
}

uint8_t *fuzz_put_piece(uint8_t *out, const uint8_t *start, const uint8_t *end)
{
    size_t length = (size_t)(end - start);
    return weft_put_bytes(weft_put(out, length, 2), start, length);
}

weft_slice fuzz_take_piece(weft_reader *input)
{
    size_t length = weft_take(input, 2);

    length = weft_min(length, input->left);
    return (weft_slice){weft_take_bytes(input, length), length};
}

uint8_t *fuzz_isolate(weft_slice bytes)
{
    uint8_t *copy = malloc(bytes.length); /* NOLINT(clang-analyzer-optin.portability.UnixAPI) */

    FUZZ_REQUIRE(copy);
    weft_put_bytes(copy, bytes.data, bytes.length);
    return copy;
}

/* libFuzzer ignores flags that begin with two dashes. */
int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    static const char flag[] = "--write-seeds=";

    if (*argc != 2 || strncmp((*argv)[1], flag, sizeof flag - 1) != 0)
        return 0;
    seed_folder = (*argv)[1] + sizeof flag - 1;
    fuzz_write_seeds();
    exit(EXIT_SUCCESS);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    weft_reader input = weft_reader_of(data, size);

    fuzz_run(&input);
    return 0;
}
