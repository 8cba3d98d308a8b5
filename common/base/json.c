#include "common/base/json.h"

/* The length of the UTF-8 character of several bytes that begins here, or 0 if there is none. */
static size_t sequence_length(const uint8_t *bytes, size_t left)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t length = (size_t)__builtin_clz(~((uint32_t)bytes[0] << 24));
    uint32_t code = bytes[0] & (0x7fU >> length);

    if (length < 2 || length > 4 || length > left)
        return 0;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    return code < least[length] || code > 0x10ffff || code >> 11 == 0xd800 >> 11 ? 0 : length;
}

/* Names and settings may be any bytes. */
void weft_json_string(FILE *out, weft_slice text)
{
    const uint8_t *bytes = text.data;

    fputc('"', out);
    for (size_t i = 0; i < text.length;) {
        size_t length = sequence_length(bytes + i, text.length - i);
        if (length > 0)
            fwrite(bytes + i, 1, length, out);
        else if (bytes[i] == '"' || bytes[i] == '\\')
            fprintf(out, "\\%c", bytes[i]);
        else if (bytes[i] < ' ' || bytes[i] > '~')
            fprintf(out, "\\u%04x", bytes[i]);
        else
            fputc(bytes[i], out);
        i += length > 0 ? length : 1;
    }
    fputc('"', out);
}

void weft_json_member(FILE *out, const char *key, const char *string)
{
    fprintf(out, ",\"%s\":", key);
    if (string && *string)
        weft_json_string(out, weft_slice_of(string));
    else
        fputs("null", out);
}

void weft_json_figure(FILE *out, const char *key, double value, int decimals)
{
    if (value > 0)
        fprintf(out, ",\"%s\":%.*f", key, decimals, value);
    else
        fprintf(out, ",\"%s\":null", key);
}
