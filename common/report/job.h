/* job.h: one summary for a whole job, which its rank 0 gives. */
#ifndef WEFT_JOB_H
#define WEFT_JOB_H

#include "common/settings/options.h"
#include "common/status/outliers.h"

typedef struct {
    const weft_options *options;
    const char *pml;      /* Open MPI's name for what has the messages */
    const char *obstacle; /* why Weft was not even started, or NULL */
    const weft_period *ranks;
    size_t count;
    uint64_t cache_budget;
} weft_job;

static inline bool weft_job_wants_text(const weft_options *options)
{
    return options->report && options->report_detail.value == WEFT_DETAIL_AUTO;
}

static inline bool weft_job_wants_json(const weft_options *options)
{
    return options->report_json && *options->report_json;
}

/* Whether the settings ask for it, in either form. */
static inline bool weft_job_is_wanted(const weft_options *options)
{
    return weft_job_wants_text(options) || weft_job_wants_json(options);
}

/* Prints it on standard error, writes it as JSON, or both. */
void weft_job_report(const weft_job *job);

#endif
