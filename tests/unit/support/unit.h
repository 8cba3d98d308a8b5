/* unit.h: cmocka, and the little that every unit test needs beside it. */
#ifndef WEFT_UNIT_H
#define WEFT_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "common/base/units.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)

/* An assertion that the static analyser knows to end the test. */
#define require(condition) ((condition) ? (void)0 : unit_fail(#condition, __FILE__, __LINE__))
_Noreturn void unit_fail(const char *what, const char *file, int line);

#define assert_contains(text, part) unit_contains(text, part, __FILE__, __LINE__)
void unit_contains(const char *text, const char *part, const char *file, int line);

/* Takes a pattern of test names from the command line, and ends a program that hangs. */
void unit_start(int argc, char **argv);

/* Says why nothing can be tested, and returns the exit status: a skip, or with CI=true a failure.
 */
int unit_skip(const char *reason);

/* UNIT_NOISE_SIZE random bytes, the same in every run. */
#define UNIT_NOISE_SIZE (4 * WEFT_MIB)
const uint8_t *unit_noise(void);

/* A bound against hangs: `patience` fails the test once the deadline has passed. */
weft_time unit_deadline(void);
#define patience(deadline) require(unit_in_time(deadline))
bool unit_in_time(weft_time deadline);

void unit_sleep(weft_time span);

#endif
