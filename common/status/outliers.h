/* outliers.h: finding the links that are far slower or lossier than the rest, from snapshots. */
#ifndef WEFT_OUTLIERS_H
#define WEFT_OUTLIERS_H

#include "common/base/text.h"
#include "common/status/snapshot.h"

/* One rank over some time. */
typedef struct {
    const weft_snapshot *first; /* NULL for the job's start */
    const weft_snapshot *last;  /* NULL if nothing is known of it */
    weft_time span;
} weft_period;

typedef struct {
    const char *hosts[2]; /* to blame; the second is NULL if one is. Both are if none stands out */
    weft_text words;      /* one sentence */
} weft_outlier;

/* `ranks` are those of one job, in order. */
void weft_outliers_find(const weft_period *ranks, size_t count, weft_outlier *found);

#endif
