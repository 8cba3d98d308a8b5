/* words.c: naming verdicts, states, and many ranks or hosts at once. */
#include "common/status/ranks.h"
#include "tools/status/job.h"

#define HOSTS_MAX 3

const char *const status_kind_names[] = {
    [STATUS_IS_DEADLOCK] = "deadlock",   [STATUS_IS_OUTSIDE_MPI] = "outside_mpi",
    [STATUS_IS_STOPPED] = "stopped",     [STATUS_IS_UNREACHABLE] = "unreachable",
    [STATUS_IS_SLOW_LINK] = "slow_link", [STATUS_IS_RUNNING] = "running"};

const char *const status_state_names[] = {
    [STATUS_UNKNOWN] = "unknown",         [STATUS_STOPPED] = "stopped",
    [STATUS_UNREACHABLE] = "unreachable", [STATUS_ENDED] = "ended",
    [STATUS_RUNNING] = "running",         [STATUS_OUTSIDE] = "outside_mpi",
    [STATUS_WAITING] = "waiting",         [STATUS_FINALIZING] = "finalizing"};

weft_text status_name_ranks(const bool *chosen, size_t size)
{
    uint32_t *ranks = status_allocate(size, sizeof *ranks);
    weft_text text = {0};
    size_t count = 0;

    for (size_t rank = 0; rank < size; rank++)
        if (chosen[rank])
            ranks[count++] = (uint32_t)rank;
    weft_text_add(&text, "rank%s ", count == 1 ? "" : "s");
    weft_ranks_describe(ranks, count, &text);
    free(ranks);
    return text;
}

static bool is_first_of_host(const status_job *job, const bool *chosen, size_t rank)
{
    for (size_t i = rank; i-- > 0;)
        if (chosen[i] && strcmp(job->ranks[i].host, job->ranks[rank].host) == 0)
            return false;
    return *job->ranks[rank].host;
}

weft_text status_name_hosts(const status_job *job, const bool *chosen)
{
    weft_text text = {0};
    size_t count = 0;

    for (size_t rank = 0; rank < job->size; rank++)
        if (chosen[rank] && is_first_of_host(job, chosen, rank) && count++ < HOSTS_MAX)
            weft_text_add(&text, "%s%s", count > 1 ? ", " : "", job->ranks[rank].host);
    if (count == 0 || count > HOSTS_MAX) {
        text = (weft_text){0};
        weft_text_add(&text, count ? "%zu hosts" : "unknown hosts", count);
    }
    return text;
}
