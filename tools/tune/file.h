/* file.h: writing a file whole or not at all, and never over another unless told to. */
#ifndef TUNE_FILE_H
#define TUNE_FILE_H

#include <stdbool.h>
#include <stdio.h>

/* Whether tune_file_write would succeed now. Both say why not. */
bool tune_file_check(const char *path, bool replace);

/* On failure the text goes to standard output, so that the work is not lost. */
bool tune_file_write(const char *path, bool replace, void (*print)(FILE *file, const void *context),
                     const void *context);

#endif
