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

static int compare_figures(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;

    return (a > b) - (a < b);
}

void info_sort(double *figures, size_t count)
{
    qsort(figures, count, sizeof *figures, compare_figures);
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
