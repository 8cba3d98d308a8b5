/* host_report.h: one host, for a person or for a program. */
#ifndef WEFT_INFO_HOST_REPORT_H
#define WEFT_INFO_HOST_REPORT_H

#include <stdio.h>

#include "tools/info/host.h"

void info_host_print(FILE *out, const info_host *host);

/* A line for each thing worth knowing in a map. It names no host, so that like hosts' are equal. */
void info_host_print_brief(FILE *out, const info_host *host);

/* One object. */
void info_host_print_json(FILE *out, const info_host *host);

#endif
