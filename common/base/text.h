/* text.h: a message for the user, built in pieces and cut short if it grows too long. */
#ifndef WEFT_TEXT_H
#define WEFT_TEXT_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Empty when zeroed. `string` is always terminated. */
typedef struct {
    size_t length;
    char string[2048];
} weft_text;

#define WEFT_PRINTF(position) __attribute__((format(printf, position, (position) + 1)))

WEFT_PRINTF(2) void weft_text_add(weft_text *text, const char *format, ...);
void weft_text_vadd(weft_text *text, const char *format, va_list arguments);

/* Such as "14.2 kB". */
weft_text weft_text_of_bytes(uint64_t bytes);

/* Prints one line of verbose output. NULL when that is off, and the arguments are then skipped. */
typedef WEFT_PRINTF(1) void weft_logger(const char *format, ...);
#define WEFT_LOG(logger, ...) ((logger) ? (logger)(__VA_ARGS__) : (void)0)

/* Call before each item of a list that may be long. Returns false, having marked the cut, if the
 * list must end here to leave room for the advice that follows it. */
bool weft_text_list_goes_on(weft_text *text);

#endif
