#include "tools/info/output.h"

#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#define WIDTH       100 /* of a line of output */
#define COLUMN_MOST 40  /* the deepest indent, which leaves room for the text */

void info_die(const char *format, ...)
{
    char host[256] = "";
    char message[1024];
    va_list arguments;

    gethostname(host, sizeof host - 1);
    va_start(arguments, format);
    /* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized) */
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fflush(stdout);
    fprintf(stderr, "weft-info: %s: %s\n", host, message);
    _exit(EXIT_FAILURE);
}

static void *need(void *memory)
{
    if (!memory)
        info_die("out of memory. Give the process more.");
    return memory;
}

void *info_allocate(size_t count, size_t size)
{
    return need(calloc(count ? count : 1, size));
}

FILE *info_open_text(char **text, size_t *length)
{
    return need(open_memstream(text, length));
}

bool info_next_line(const char **text, weft_slice *line)
{
    *line = (weft_slice){*text, strcspn(*text, "\n")};
    if (!**text)
        return false;
    *text += line->length;
    *text += **text == '\n';
    return true;
}

void info_wrap(FILE *out, int column, weft_slice text)
{
    const char *next = text.data;
    const char *end = next + text.length;
    int indent = column > COLUMN_MOST ? COLUMN_MOST : column;
    bool fresh = true;
    bool line_ends = false;

    while (next < end) {
        int length = 0;
        while (next + length < end && next[length] != ' ' && next[length] != '\n')
            length++;
        if (length > 0) {
            if (!fresh && (line_ends || column + 1 + length > WIDTH))
                column = fprintf(out, "\n%*s", indent, "") - 1;
            else if (!fresh)
                column += fprintf(out, " ");
            column += fprintf(out, "%.*s", length, next);
            fresh = line_ends = false;
        }
        line_ends |= next + length < end && next[length] == '\n';
        next += length + (next + length < end);
    }
    fputc('\n', out);
}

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
void info_json_string(FILE *out, weft_slice text)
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

void info_json_member(FILE *out, const char *key, const char *string)
{
    fprintf(out, ",\"%s\":", key);
    if (string && *string)
        info_json_string(out, info_slice_of(string));
    else
        fputs("null", out);
}

void info_json_figure(FILE *out, const char *key, double value, int decimals)
{
    if (value > 0)
        fprintf(out, ",\"%s\":%.*f", key, decimals, value);
    else
        fprintf(out, ",\"%s\":null", key);
}
