#include "common/base/text.h"

#include <stdio.h>

#include "common/base/units.h"

#define LIST_RESERVE 512 /* bytes for one more item, and for the advice after the list */

void weft_text_vadd(weft_text *text, const char *format, va_list arguments)
{
    size_t room = sizeof text->string - text->length;
    int length = vsnprintf(text->string + text->length, room, format, arguments);

    if (length > 0)
        text->length += weft_min((size_t)length, room - 1);
}

void weft_text_add(weft_text *text, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    weft_text_vadd(text, format, arguments);
    va_end(arguments);
}

bool weft_text_list_goes_on(weft_text *text)
{
    if (text->length + LIST_RESERVE <= sizeof text->string)
        return true;
    weft_text_add(text, " (and more)");
    return false;
}

weft_text weft_text_of_bytes(uint64_t bytes)
{
    const char *unit = "kMGTPE";
    double amount = (double)bytes / 1000;
    weft_text text = {0};

    for (; amount >= 999.95; unit++)
        amount /= 1000;
    weft_text_add(&text, "%.1f %cB", amount, *unit);
    return text;
}
