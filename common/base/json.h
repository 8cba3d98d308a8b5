/* json.h: writing text and figures as JSON. */
#ifndef WEFT_JSON_H
#define WEFT_JSON_H

#include <stdio.h>

#include "common/base/bytes.h"

void weft_json_string(FILE *out, weft_slice text);

/* Prints `,"key":` and the string, or null for NULL or an empty one. */
void weft_json_member(FILE *out, const char *key, const char *string);

/* The same for a number, of which 0 stands for null. */
void weft_json_figure(FILE *out, const char *key, double value, int decimals);

#endif
