/* summary.h: a node's statistics, and the report that btl_weft_report prints of them. */
#ifndef WEFT_SUMMARY_H
#define WEFT_SUMMARY_H

#include "common/report/report.h"

typedef struct {
    weft_counters counters;
    size_t device_count;
    /* The sum of each device's paths, with Weft's headers. */
    struct weft_device_stats {
        const weft_device *device;
        bool proven; /* any of them is. Otherwise it has sent only probes */
        uint64_t bytes_sent;
        uint64_t bytes_received;
    } devices[WEFT_DEVICES_MAX];
} weft_stats;

/* Its time grows with the number of peers. */
void weft_stats_take(weft_stats *stats, weft_engine *engine, const weft_devices *devices);

/* This rank's own lines. */
void weft_report_rank(const weft_reporter *reporter, const weft_options *options,
                      size_t cache_budget);

#endif
