#include "common/report/summary.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/report/advice.h"
#include "common/status/ranks.h"

void weft_stats_take(weft_stats *stats, weft_engine *engine, const weft_devices *devices)
{
    weft_counters *counters = weft_engine_counters(engine);

    stats->device_count = devices->count;
    for (size_t i = 0; i < devices->count; i++) {
        weft_device *device = devices->items[i];
        if (device->backend->take_overruns)
            counters->pool_overruns += device->backend->take_overruns(device);
        stats->devices[i] = (struct weft_device_stats){.device = device};
    }
    for (uint32_t i = 0; i < weft_engine_describe(engine).peers; i++) {
        WEFT_EACH_PATH_INFO (path, weft_engine_peer(engine, i)) {
            stats->devices[path.device_id].proven |= path.state != WEFT_PATH_PROBING;
            stats->devices[path.device_id].bytes_sent += path.bytes_sent;
            stats->devices[path.device_id].bytes_received += path.bytes_received;
        }
    }
    stats->counters = *counters;
}

static void report_all_paths(const weft_reporter *reporter)
{
    weft_device *const *devices = reporter->devices->items;

    for (size_t i = 0; i < reporter->devices->count; i++) {
        weft_text text = weft_device_label(devices[i], &devices[i]->address);
        weft_text_add(&text, " envelope_size=%" PRIu32, devices[i]->attr.max_packet);
        if (weft_device_envelopes(devices[i]) > 0)
            weft_text_add(&text, " envelope_count=%" PRIu32, weft_device_envelopes(devices[i]));
        weft_report(reporter, "device %s", text.string);
    }
    for (uint32_t i = 0; i < weft_engine_describe(reporter->engine).peers; i++) {
        const weft_peer *peer = weft_engine_peer(reporter->engine, i);
        WEFT_EACH_PATH_INFO (path, peer)
            if (path.state != WEFT_PATH_PROBING)
                weft_report(reporter,
                            "path to %s: %s max_packet=%u rtt_us=%" PRIu64 " bytes_sent=%" PRIu64
                            " bytes_received=%" PRIu64,
                            weft_peer_label(peer).string,
                            weft_device_label(devices[path.device_id], path.address).string,
                            path.mtu, (path.smoothed_rtt + 500) / 1000, path.bytes_sent,
                            path.bytes_received);
    }
}

static bool is_reached_by(const weft_peer *peer, size_t device_id)
{
    WEFT_EACH_PATH_INFO (path, peer)
        if (path.state != WEFT_PATH_PROBING && path.device_id == device_id)
            return true;
    return false;
}

static int compare_ranks(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;

    return (a > b) - (a < b);
}

/* `others` are in other jobs, where the same numbers mean other ranks. */
static void add_ranks(weft_text *text, uint32_t *ranks, size_t count, size_t others)
{
    qsort(ranks, count, sizeof *ranks, compare_ranks);
    weft_ranks_describe(ranks, count, text);
    if (others > 0)
        weft_text_add(text, "%s%zu of other jobs", count > 0 ? " and " : "", others);
}

/* One line, with the paths of each device added up. */
static void report_paths_briefly(const weft_reporter *reporter, const weft_stats *stats)
{
    weft_engine_info engine = weft_engine_describe(reporter->engine);
    uint32_t *ranks = calloc(engine.peers + 1, sizeof *ranks);
    const char *separator = "paths";
    weft_text text = {0};

    for (size_t device_id = 0; ranks && device_id < stats->device_count; device_id++) {
        const struct weft_device_stats *sum = &stats->devices[device_id];
        size_t count = 0;
        size_t others = 0;
        for (uint32_t i = 0; i < engine.peers; i++) {
            const weft_peer *peer = weft_engine_peer(reporter->engine, i);
            if (!is_reached_by(peer, device_id))
                continue;
            if (weft_peer_describe(peer).name >> 32 == engine.config->name >> 32)
                ranks[count++] = (uint32_t)weft_peer_describe(peer).name;
            else
                others++;
        }
        if (count + others == 0)
            continue;
        if (!weft_text_list_goes_on(&text))
            break;
        weft_text_add(&text, "%s %s %s to ", separator, sum->device->rail.name,
                      sum->device->backend->name);
        add_ranks(&text, ranks, count, others);
        weft_text_add(&text, " sent %s got %s", weft_text_of_bytes(sum->bytes_sent).string,
                      weft_text_of_bytes(sum->bytes_received).string);
        separator = ";";
    }
    if (text.length > 0)
        weft_report(reporter, "%s", text.string);
    free(ranks);
}

static void report_counters(const weft_reporter *reporter, const weft_counters *counters,
                            bool brief)
{
    weft_text text = {0};

    for (const weft_counter *row = weft_counter_table; row->name; row++) {
        uint64_t value = weft_counter_value(counters, row);
        if (value > 0 || !brief)
            weft_text_add(&text, " %s=%" PRIu64, row->name, value);
    }
    weft_report(reporter, "counters%s", text.length > 0 ? text.string : " all 0");
}

static void report_advice(const weft_reporter *reporter, weft_evidence evidence)
{
    weft_text lines = {0};

    for (size_t i = 0; i < reporter->devices->count; i++)
        evidence.rails = weft_max(evidence.rails, reporter->devices->items[i]->attr.rail + 1U);
    weft_advise(&evidence, &lines);
    for (char *rest = lines.string; *rest;)
        weft_report(reporter, "advice: %s", strsep(&rest, "\n"));
}

void weft_report_rank(const weft_reporter *reporter, const weft_options *options,
                      size_t cache_budget)
{
    uint32_t contacted = weft_engine_describe(reporter->engine).contacted;
    bool brief = options->report_detail.value != WEFT_DETAIL_FULL;
    weft_stats stats;

    weft_stats_take(&stats, reporter->engine, reporter->devices);
    if (brief)
        report_paths_briefly(reporter, &stats);
    else
        report_all_paths(reporter);
    report_counters(reporter, &stats.counters, brief);
    report_advice(reporter, (weft_evidence){.counters = &stats.counters,
                                            .options = options,
                                            .peers = contacted,
                                            .rails = 1,
                                            .cache_budget = cache_budget});
}
