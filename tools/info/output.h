/* output.h: what the reports share. */
#ifndef WEFT_INFO_OUTPUT_H
#define WEFT_INFO_OUTPUT_H

#include <stdbool.h>
#include <stdio.h>

#include "common/base/bytes.h"

/* Tells the user, and ends the process with status 1. */
__attribute__((format(printf, 1, 2))) _Noreturn void info_die(const char *format, ...);

/* As calloc and open_memstream, but they end the process when out of memory. */
void *info_allocate(size_t count, size_t size);
FILE *info_open_text(char **text, size_t *length);

/* Takes the next line off `text`, without its end. False if there is none. */
bool info_next_line(const char **text, weft_slice *line);

/* Prints a paragraph from `column`, where the line stands, and ends the line. Further lines begin
 * at that column too. */
void info_wrap(FILE *out, int column, weft_slice text);

static inline weft_slice info_slice_of(const char *string)
{
    return (weft_slice){string, strlen(string)};
}

void info_json_string(FILE *out, weft_slice text);

/* Prints `,"key":` and the string, or null for NULL or an empty one. */
void info_json_member(FILE *out, const char *key, const char *string);

/* The same for a number, of which 0 stands for null. */
void info_json_figure(FILE *out, const char *key, double value, int decimals);

#endif
