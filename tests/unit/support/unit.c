#include "tests/unit/support/unit.h"

#include <stdio.h>
#include <unistd.h>

#include "common/base/clock.h"

#define PROGRAM_SECONDS 600
#define WAIT_MAX        (30 * WEFT_S)
#define AUTOMAKE_SKIP   77

static uint8_t noise[UNIT_NOISE_SIZE];

void unit_fail(const char *what, const char *file, int line)
{
    _assert_true(0, what, file, line);
    abort();
}

void unit_contains(const char *text, const char *part, const char *file, int line)
{
    if (strstr(text, part))
        return;
    print_message("\"%s\" is not in \"%s\"\n", part, text);
    unit_fail(part, file, line);
}

void unit_start(int argc, char **argv)
{
    uint64_t value = 1;

    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    alarm(PROGRAM_SECONDS);
    for (size_t i = 0; i < sizeof noise; i++) {
        value = value * 6364136223846793005U + 1442695040888963407U;
        noise[i] = (uint8_t)(value >> 56);
    }
}

int unit_skip(const char *reason)
{
    const char *ci = getenv("CI");

    fprintf(stderr, "skipped: %s\n", reason);
    return ci && strcmp(ci, "true") == 0 ? EXIT_FAILURE : AUTOMAKE_SKIP;
}

const uint8_t *unit_noise(void)
{
    return noise;
}

weft_time unit_deadline(void)
{
    return weft_clock_now() + WAIT_MAX;
}

bool unit_in_time(weft_time deadline)
{
    return weft_clock_now() < deadline;
}

void unit_sleep(weft_time span)
{
    struct timespec time = weft_timespec_of(span);
    nanosleep(&time, NULL);
}
