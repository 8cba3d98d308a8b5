#include "common/report/job.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "common/base/json.h"
#include "common/report/advice.h"

#define WAYS_MAX 32

/* The rank that sent most is named if it sent this many times the mean of the others. */
#define BUSIER 4

typedef struct {
    size_t heard;
    size_t hosts;
    uint64_t bytes; /* between hosts */
    uint64_t peers;
    weft_counters counters;
    size_t way_count;
    weft_snapshot_device ways[WAYS_MAX];
    weft_text transport;
    weft_outlier link;
    weft_text busiest;
    weft_text advice;
} totals;

static void add_device(totals *all, const weft_snapshot_device *device)
{
    weft_snapshot_device *way = all->ways;

    while (way < all->ways + all->way_count &&
           (strcmp(way->rail, device->rail) != 0 || strcmp(way->backend, device->backend) != 0))
        way++;
    if (way < all->ways + all->way_count)
        way->bytes_sent += device->bytes_sent;
    else if (all->way_count < WAYS_MAX)
        all->ways[all->way_count++] = *device;
}

static bool is_first_of_host(const weft_job *job, size_t rank)
{
    for (size_t i = rank; i-- > 0;)
        if (job->ranks[i].last &&
            strcmp(job->ranks[i].last->host, job->ranks[rank].last->host) == 0)
            return false;
    return true;
}

static void add_rank(totals *all, const weft_snapshot *rank)
{
    all->heard++;
    all->bytes += rank->bytes_sent;
    all->peers += rank->peers;
    for (const weft_counter *row = weft_counter_table; row->name; row++)
        *(uint64_t *)((char *)&all->counters + row->offset) +=
            weft_counter_value(&rank->counters, row);
    for (unsigned i = 0; i < rank->device_count; i++)
        add_device(all, &rank->devices[i]);
}

static void name_transport(const weft_job *job, totals *all)
{
    bool ob1 = strcmp(job->pml, "ob1") == 0;

    if (job->obstacle)
        weft_text_add(&all->transport, "Weft carried nothing: %s.", job->obstacle);
    else if (!ob1)
        weft_text_add(&all->transport,
                      "Weft carried %s: pml/%s had the messages. For Weft, pass --mca pml ob1.",
                      all->bytes ? "only one-sided traffic" : "nothing", job->pml);
    else if (all->bytes > 0)
        weft_text_add(&all->transport, "Weft carried %s between hosts.",
                      weft_text_of_bytes(all->bytes).string);
    else if (all->hosts == 1 && all->heard == job->count)
        weft_text_add(&all->transport,
                      "Weft carried nothing between hosts: all ranks were on one.");
    else
        weft_text_add(&all->transport,
                      "Weft carried nothing between hosts: no message crossed, or another BTL took "
                      "them. --mca btl_base_verbose 10 says why.");
}

static void name_busiest(const weft_job *job, totals *all)
{
    for (size_t rank = 0; rank < job->count && all->heard > 2; rank++) {
        const weft_snapshot *last = job->ranks[rank].last;
        if (last && last->bytes_sent > WEFT_MIB &&
            last->bytes_sent / BUSIER > (all->bytes - last->bytes_sent) / (all->heard - 1) &&
            !all->busiest.length)
            weft_text_add(&all->busiest, "Rank %zu, on %s, sent %" PRIu64 "%% of the bytes.", rank,
                          last->host, 100 * last->bytes_sent / all->bytes);
    }
}

static void add_up(const weft_job *job, totals *all)
{
    for (size_t rank = 0; job->ranks && rank < job->count; rank++) {
        if (!job->ranks[rank].last)
            continue;
        all->hosts += is_first_of_host(job, rank);
        add_rank(all, job->ranks[rank].last);
    }
    name_transport(job, all);
    if (!job->ranks)
        return;
    name_busiest(job, all);
    weft_outliers_find(job->ranks, job->count, &all->link);
    weft_advise(&(weft_evidence){.counters = &all->counters,
                                 .options = job->options,
                                 .peers = all->peers,
                                 .rails = weft_max(all->way_count / 2, 1),
                                 .cache_budget = job->cache_budget},
                &all->advice);
}

static void print_text(FILE *out, const weft_job *job, const totals *all)
{
    const weft_counters *sum = &all->counters;

    fprintf(out, "weft: summary of %zu ranks", job->count);
    if (all->heard == job->count)
        fprintf(out, all->hosts == 1 ? " on %zu host" : " on %zu hosts", all->hosts);
    fprintf(out, ". %s\n", all->transport.string);
    if (all->heard > 0 && all->heard < job->count && strcmp(job->pml, "ob1") == 0)
        fprintf(out, "weft:   %zu ranks did not report, and are not counted.\n",
                job->count - all->heard);
    if (all->bytes == 0)
        return;
    for (const weft_snapshot_device *way = all->ways; way < all->ways + all->way_count; way++)
        fprintf(out, "weft:   %-10s %s %s: %s\n", way == all->ways ? "bytes" : "", way->rail,
                way->backend, weft_text_of_bytes(way->bytes_sent).string);
    fprintf(out,
            "weft:   messages   %" PRIu64 " in one packet, %" PRIu64
            " up to the eager limit, %" PRIu64 " larger\n",
            sum->tiny_messages - weft_min(sum->tiny_messages, sum->large_messages),
            sum->small_messages, sum->large_messages);
    fprintf(out, "weft:   resends    %" PRIu64 " of %" PRIu64 " packets; %" PRIu64 " failovers\n",
            sum->resends, sum->packets_sent, sum->failovers);
    if (all->link.words.length > 0)
        fprintf(out, "weft:   outlier    %s\n", all->link.words.string);
    if (all->busiest.length > 0)
        fprintf(out, "weft:   outlier    %s\n", all->busiest.string);
    for (const char *line = all->advice.string; *line; line += strcspn(line, "\n") + 1)
        fprintf(out, "weft:   advice     %.*s\n", (int)strcspn(line, "\n"), line);
}

static void print_json(FILE *out, const weft_job *job, const totals *all)
{
    fprintf(out, "{\"ranks\":%zu,\"ranks_heard\":%zu,\"hosts\":%zu,\"bytes\":%" PRIu64, job->count,
            all->heard, all->hosts, all->bytes);
    weft_json_member(out, "pml", job->pml);
    weft_json_member(out, "transport", all->transport.string);
    weft_json_member(out, "outlying_link", all->link.words.string);
    weft_json_member(out, "outlying_rank", all->busiest.string);
    fputs(",\"devices\":[", out);
    for (const weft_snapshot_device *way = all->ways; way < all->ways + all->way_count; way++) {
        fprintf(out, "%s{\"bytes\":%" PRIu64, way == all->ways ? "" : ",", way->bytes_sent);
        weft_json_member(out, "rail", way->rail);
        weft_json_member(out, "backend", way->backend);
        fputc('}', out);
    }
    fputs("],\"counters\":{", out);
    for (const weft_counter *row = weft_counter_table; row->name; row++)
        fprintf(out, "%s\"%s\":%" PRIu64, row == weft_counter_table ? "" : ",", row->name,
                weft_counter_value(&all->counters, row));
    fputs("},\"advice\":[", out);
    for (const char *line = all->advice.string; *line; line += strcspn(line, "\n") + 1) {
        fputs(line == all->advice.string ? "" : ",", out);
        weft_json_string(out, (weft_slice){line, strcspn(line, "\n")});
    }
    fputs("]}\n", out);
}

static void write_json(const char *path, const weft_job *job, const totals *all)
{
    FILE *file = fopen(path, "we");

    if (file)
        print_json(file, job, all);
    if (!file || fclose(file) != 0)
        fprintf(stderr, "weft: cannot write %s: %s. Check btl_weft_report_json.\n", path,
                strerror(errno));
}

void weft_job_report(const weft_job *job)
{
    const weft_options *options = job->options;
    totals *all = calloc(1, sizeof *all);
    char *text = NULL;
    size_t length = 0;
    /* In one write, or other output may come between its lines. */
    FILE *out = all ? open_memstream(&text, &length) : NULL;

    if (out) {
        add_up(job, all);
        if (weft_job_wants_text(options))
            print_text(out, job, all);
        if (fclose(out) == 0)
            fputs(text, stderr);
        if (weft_job_wants_json(options))
            write_json(options->report_json, job, all);
    }
    free(text);
    free(all);
}
