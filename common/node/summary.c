/* summary.c: what report=1 prints at finalize. */
#include <inttypes.h>
#include <stdlib.h>

#include "common/node/advice.h"
#include "common/node/internal.h"

/* A full report has lines for each pair of ranks. */
#define FULL_UP_TO_RANKS 8

/* In a brief one, for each device. */
#define RANGES_MAX 4

static void report_device(const weft_node *node, const weft_device *device)
{
    weft_text text = {0};

    weft_text_add(&text, "device ");
    weft_report_add_address(device, &device->address, &text);
    weft_text_add(&text, " envelope_size=%" PRIu32, device->carrier.max_packet);
    if (weft_tally_envelopes(device) > 0)
        weft_text_add(&text, " envelope_count=%" PRIu32, weft_tally_envelopes(device));
    weft_report(node, &text);
}

static void report_path(const weft_node *node, const weft_peer *peer, const weft_path *path)
{
    weft_text text = {0};

    weft_text_add(&text, "path to ");
    weft_report_add_peer(peer, &text);
    weft_text_add(&text, ": ");
    weft_report_add_address(node->devices.items[path->carrier], &path->address, &text);
    weft_text_add(
        &text, " max_packet=%u rtt_us=%" PRIu32 " bytes_sent=%" PRIu64 " bytes_received=%" PRIu64,
        path->mtu.current, (path->rtt.smoothed + 500) / 1000, path->bytes_sent,
        path->bytes_received);
    weft_report(node, &text);
}

static void report_all_paths(const weft_node *node)
{
    const weft_directory *directory = &node->engine.directory;

    for (size_t i = 0; i < node->devices.count; i++)
        report_device(node, node->devices.items[i]);
    for (uint32_t i = 0; i < directory->count; i++)
        WEFT_EACH_PATH (path, directory->peers[i])
            if (path->proven)
                report_path(node, directory->peers[i], path);
}

static bool is_reached_by(const weft_peer *peer, size_t carrier)
{
    WEFT_EACH_PATH (path, peer)
        if (path->proven && path->carrier == carrier)
            return true;
    return false;
}

static int compare_names(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}

/* Such as "1,8-63". `others` are in other jobs, where the same numbers mean other ranks. */
static void add_ranks(weft_text *text, uint64_t *names, size_t count, size_t others)
{
    size_t first = 0;

    qsort(names, count, sizeof *names, compare_names);
    for (unsigned ranges = 0; first < count && ranges < RANGES_MAX; ranges++) {
        size_t last = first;
        while (last + 1 < count && names[last + 1] == names[last] + 1)
            last++;
        weft_text_add(text, "%s%" PRIu32, ranges ? "," : "", (uint32_t)names[first]);
        if (last > first)
            weft_text_add(text, "-%" PRIu32, (uint32_t)names[last]);
        first = last + 1;
    }
    if (first < count)
        weft_text_add(text, " and %zu more", count - first);
    if (others > 0)
        weft_text_add(text, "%s%zu of other jobs", count > 0 ? " and " : "", others);
}

static void add_bytes(weft_text *text, const char *label, uint64_t bytes)
{
    const char *unit = "kMGTPE";
    double amount = (double)bytes / 1000;

    for (; amount >= 999.95; unit++)
        amount /= 1000;
    weft_text_add(text, " %s %.1f %cB", label, amount, *unit);
}

/* One line, with the paths of each device added up. */
static void report_paths_briefly(const weft_node *node, const weft_tally *tally)
{
    const weft_directory *directory = &node->engine.directory;
    uint64_t *names = calloc(directory->count + 1, sizeof *names);
    const char *separator = "paths";
    weft_text text = {0};

    for (size_t carrier = 0; names && carrier < tally->device_count; carrier++) {
        const weft_device_tally *device = &tally->devices[carrier];
        size_t count = 0;
        size_t others = 0;
        for (uint32_t i = 0; i < directory->count; i++) {
            const weft_peer *peer = directory->peers[i];
            if (!is_reached_by(peer, carrier))
                continue;
            if (peer->name >> 32 == node->config.name >> 32)
                names[count++] = peer->name;
            else
                others++;
        }
        if (count + others == 0)
            continue;
        if (!weft_text_list_goes_on(&text))
            break;
        weft_text_add(&text, "%s %s %s to ", separator, device->rail, device->backend);
        add_ranks(&text, names, count, others);
        add_bytes(&text, "sent", device->bytes_sent);
        add_bytes(&text, "got", device->bytes_received);
        separator = ";";
    }
    if (text.length > 0)
        weft_report(node, &text);
    free(names);
}

static void report_counters(const weft_node *node, const weft_counters *counters, bool brief)
{
    weft_text text = {0};

    weft_text_add(&text, "counters");
    for (const weft_counter *row = weft_counter_table; row->name; row++) {
        uint64_t value = weft_counter_value(counters, row);
        if (value > 0 || !brief)
            weft_text_add(&text, " %s=%" PRIu64, row->name, value);
    }
    if (text.length == sizeof "counters" - 1)
        weft_text_add(&text, " all 0");
    weft_report(node, &text);
}

static void report_advice(const weft_node *node, const weft_counters *counters)
{
    weft_evidence evidence = {.counters = counters,
                              .options = &node->options,
                              .peers = node->engine.contacted,
                              .rails = 1,
                              .cache_budget = node->cache.budget};

    for (size_t i = 0; i < node->devices.count; i++) {
        const weft_device *device = node->devices.items[i];
        evidence.rails = weft_max(evidence.rails, device->carrier.rail + 1U);
    }
    for (weft_advice_rule *const *rule = weft_advice_rules; *rule; rule++) {
        weft_text text = {0};
        weft_text_add(&text, "advice: ");
        if ((*rule)(&evidence, &text))
            weft_report(node, &text);
    }
}

static bool is_brief(const weft_node *node)
{
    if (node->options.report_detail.value != WEFT_DETAIL_AUTO)
        return node->options.report_detail.value == WEFT_DETAIL_BRIEF;
    return weft_max(node->config.job_ranks, node->engine.contacted) > FULL_UP_TO_RANKS;
}

void weft_report_summary(weft_node *node)
{
    bool brief = is_brief(node);
    weft_tally tally;

    weft_node_tally(node, &tally);
    if (brief)
        report_paths_briefly(node, &tally);
    else
        report_all_paths(node);
    report_counters(node, &tally.counters, brief);
    report_advice(node, &tally.counters);
}
