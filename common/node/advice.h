/* advice.h: what a rank's counters say about its settings. */
#ifndef WEFT_ADVICE_H
#define WEFT_ADVICE_H

#include "common/base/counters.h"
#include "common/node/options.h"

typedef struct {
    const weft_counters *counters;
    const weft_options *options;
    uint64_t peers; /* in contact */
    uint64_t rails;
    uint64_t cache_budget;
} weft_evidence;

/* If a setting has cost the job something, adds the counter that shows it and the variable to
 * change, and returns true. */
typedef bool weft_advice_rule(const weft_evidence *evidence, weft_text *text);

/* Ends with NULL. */
extern weft_advice_rule *const weft_advice_rules[];

#endif
