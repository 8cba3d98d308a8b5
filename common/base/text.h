/* text.h: a message for the user, built in pieces and cut short if it grows too long. */
#ifndef WEFT_TEXT_H
#define WEFT_TEXT_H

#include <stddef.h>

/* Empty when zeroed. `string` is always terminated. */
typedef struct {
    size_t length;
    char string[2048];
} weft_text;

__attribute__((format(printf, 2, 3))) void weft_text_add(weft_text *text, const char *format, ...);

#endif
