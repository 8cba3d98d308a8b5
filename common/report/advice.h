/* advice.h: what a rank's counters say about its settings. */
#ifndef WEFT_ADVICE_H
#define WEFT_ADVICE_H

#include "common/base/counters.h"
#include "common/settings/options.h"

typedef struct {
    const weft_counters *counters;
    const weft_options *options;
    uint64_t peers; /* in contact */
    uint64_t rails;
    uint64_t cache_budget;
} weft_evidence;

/* Adds a line for each setting that has slowed the job. The line names the counter that shows it,
 * and the variable to change. */
void weft_advise(const weft_evidence *evidence, weft_text *lines);

#endif
