#include "common/base/text.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/base/units.h"

#define ITEM_AND_ADVICE 512

void weft_text_add(weft_text *text, const char *format, ...)
{
    size_t room = sizeof text->string - text->length;
    va_list arguments;

    va_start(arguments, format);
    int length = vsnprintf(text->string + text->length, room, format, arguments);
    va_end(arguments);
    if (length > 0)
        text->length += weft_min((size_t)length, room - 1);
}

bool weft_text_list_goes_on(weft_text *text)
{
    if (text->length + ITEM_AND_ADVICE <= sizeof text->string)
        return true;
    weft_text_add(text, " (and more)");
    return false;
}
