/* output.h: what the reports share. */
#ifndef WEFT_INFO_OUTPUT_H
#define WEFT_INFO_OUTPUT_H

#include <stdbool.h>
#include <stdio.h>

#include "common/base/json.h"

/* Tells the user, and ends the process with status 1. */
__attribute__((format(printf, 1, 2))) _Noreturn void info_die(const char *format, ...);

/* As calloc and open_memstream, but they end the process when out of memory. */
void *info_allocate(size_t count, size_t size);
FILE *info_open_text(char **text, size_t *length);

/* Into rising order. */
void info_sort(double *figures, size_t count);

/* Takes the next line off `text`, without its end. False if there is none. */
bool info_next_line(const char **text, weft_slice *line);

/* Prints a paragraph from `column`, where the line stands, and ends the line. Further lines begin
 * at that column too. */
void info_wrap(FILE *out, int column, weft_slice text);

#endif
