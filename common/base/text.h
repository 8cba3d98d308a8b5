/* text.h: a message for the user, built in pieces and cut short if it grows too long. */
#ifndef WEFT_TEXT_H
#define WEFT_TEXT_H

#include <stdbool.h>
#include <stddef.h>

/* Empty when zeroed. `string` is always terminated. */
typedef struct {
    size_t length;
    char string[2048];
} weft_text;

__attribute__((format(printf, 2, 3))) void weft_text_add(weft_text *text, const char *format, ...);

/* Call before each item of a list that may be long. Returns false, having marked the cut, if the
 * list must end here to leave room for the advice that follows it. */
bool weft_text_list_goes_on(weft_text *text);

#endif
