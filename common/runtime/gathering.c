/* gathering.c: the report at the job's end. Each rank tells rank 0, and nobody waits for long: a
 * collective call would hang a job in which only some ranks have the setting, or have Weft. */
#include <stdio.h>
#include <stdlib.h>

#include "common/report/job.h"
#include "common/report/last_words.h"
#include "common/runtime/internal.h"

/* The waits grow by half, and so come to about two seconds. */
#define TRIES      12
#define FIRST_WAIT (8 * WEFT_MS)

static uint32_t rank_of(const weft_node *node)
{
    return (uint32_t)node->config.name;
}

bool weft_gathering_open(weft_node *node, const weft_options *options)
{
    weft_node_status *status = &node->status;

    status->started_at = weft_clock_now();
    snprintf(status->json_path, sizeof status->json_path, "%s",
             options->report_json ? options->report_json : "");
    node->options.report_json = status->json_path;
    if (rank_of(node) == 0 && node->config.job_ranks > 0 && weft_job_is_wanted(&node->options) &&
        !(status->told = calloc(node->config.job_ranks, sizeof *status->told)))
        return false;
    if (options->report || *status->json_path)
        weft_last_words_begin(weft_engine_counters(node->engine), node->config.host, rank_of(node),
                              options->report, status->json_path);
    return true;
}

bool weft_gathering_take(weft_node *node, uint32_t rank, const weft_piece *piece, size_t size)
{
    weft_told *told =
        node->status.told && rank < node->config.job_ranks ? &node->status.told[rank] : NULL;
    weft_snapshot snapshot;

    if (!told || told->last)
        return told != NULL;
    if ((!told->parcel && !(told->parcel = calloc(1, sizeof *told->parcel))) ||
        !weft_parcel_add(told->parcel, piece, size, &snapshot) ||
        !(told->last = malloc(sizeof snapshot)))
        return false;
    *told->last = snapshot;
    free(told->parcel);
    told->parcel = NULL;
    return true;
}

static void tell_rank_0(weft_node *node)
{
    weft_note notes[WEFT_NOTE_WAYS];
    weft_contact contact;
    weft_pairs pairs;
    weft_time wait = FIRST_WAIT;

    if (!weft_status_find(node, 0, true, &contact, &pairs))
        return;
    weft_node_enter(node);
    for (uint16_t misses = 0; misses < TRIES && !node->status.was_heard;
         misses++, wait += wait / 2) {
        for (size_t i = weft_status_ways(node, &contact, &pairs, misses, notes); i-- > 0;)
            weft_status_send(
                node, notes[i],
                (weft_piece){.kind = WEFT_TELL,
                             .serial = (uint16_t)((size_t)misses * WEFT_NOTE_WAYS + i)});
        for (weft_time end = node->poller.now + wait;
             !node->status.was_heard && node->poller.now < end;)
            weft_poller_await(node);
    }
    pthread_mutex_unlock(&node->lock);
}

void weft_node_begin_finalize(weft_node *node)
{
    weft_node_enter(node);
    node->status.finalizing = true;
    pthread_mutex_unlock(&node->lock);
    if (rank_of(node) > 0 && node->config.find && weft_job_is_wanted(&node->options))
        tell_rank_0(node);
}

static void report_job(weft_node *node)
{
    weft_node_status *status = &node->status;
    size_t count = node->config.job_ranks;
    weft_period *ranks = calloc(count, sizeof *ranks);
    weft_snapshot own;

    if (!ranks)
        return;
    weft_status_snap(node, &own);
    for (size_t rank = 0; rank < count; rank++) {
        ranks[rank].last = rank == 0 ? &own : status->told[rank].last;
        ranks[rank].span = ranks[rank].last ? ranks[rank].last->now : 0;
    }
    weft_job_report(&(weft_job){.options = &node->options,
                                .pml = *status->pml ? status->pml : "ob1",
                                .ranks = ranks,
                                .count = count,
                                .cache_budget = node->cache.budget});
    free(ranks);
}

/* A rank that the summary lacks speaks for itself. */
void weft_gathering_report(weft_node *node)
{
    const weft_options *options = &node->options;
    /* Without MPI_Finalize the others have told nothing. If the PML has no use for us, none will.
     */
    bool sums = node->status.told && (node->status.finalizing || node->status.blind);
    bool in_summary = sums || node->status.was_heard || node->status.blind;

    if (sums)
        report_job(node);
    if (options->report && (options->report_detail.value != WEFT_DETAIL_AUTO || !in_summary))
        weft_report_rank(&node->reporter, options, node->cache.budget);
}

void weft_gathering_close(weft_node *node)
{
    weft_node_status *status = &node->status;

    weft_last_words_end();
    for (size_t rank = 0; status->told && rank < node->config.job_ranks; rank++) {
        free(status->told[rank].parcel);
        free(status->told[rank].last);
    }
    free(status->told);
}
