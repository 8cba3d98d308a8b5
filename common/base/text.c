#include "common/base/text.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/base/units.h"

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
