/* verdict.c: from the ranks' snapshots to the one thing that the job's owner should know. */
#include <inttypes.h>

#include "tools/status/job.h"

/* A rank stands still if all its looks agree, from early in the survey to late. So all that do were
 * waiting at one and the same time. */
#define LOOKS_BEGIN_BY (400 * WEFT_MS)
#define LOOKS_LAST_FOR (700 * WEFT_MS)
#define LOOKS_END_FROM (700 * WEFT_MS) /* before the last answer */

#define OUTSIDE_AFTER WEFT_S

void status_take(status_rank *rank, const weft_snapshot *snapshot)
{
    if (!rank->answered)
        rank->first = *snapshot;
    /* An older look was taken for an earlier question. */
    bool looked = rank->answered && snapshot->looked_at >= rank->first.now;
    if (looked && rank->first_look_at)
        rank->changed |= snapshot->look.fingerprint != rank->last.look.fingerprint;
    else if (looked)
        rank->first_look_at = snapshot->looked_at;
    rank->changed |= snapshot->unacknowledged || (looked && snapshot->look.receiving);
    rank->last = *snapshot;
    rank->answered = true;
    snprintf(rank->host, sizeof rank->host, "%.64s", snapshot->host);
}

static bool stands_still(const status_rank *rank)
{
    const weft_snapshot *last = &rank->last;

    return !rank->changed && rank->first_look_at &&
           rank->first_look_at < rank->first.now + LOOKS_BEGIN_BY &&
           last->looked_at >= rank->first.now + LOOKS_LAST_FOR &&
           last->looked_at + LOOKS_END_FROM >= last->now;
}

static uint64_t messages_of(const weft_snapshot *snapshot)
{
    return snapshot->counters.tiny_messages + snapshot->counters.small_messages;
}

static status_state state_of(const status_rank *rank)
{
    const weft_snapshot *last = &rank->last;

    if (last->finalizing)
        return STATUS_FINALIZING;
    if (last->blind || messages_of(last) != messages_of(&rank->first))
        return STATUS_RUNNING;
    if (status_time_outside(rank) >= OUTSIDE_AFTER)
        return STATUS_OUTSIDE;
    return stands_still(rank) && last->look.wait_count > 0 ? STATUS_WAITING : STATUS_RUNNING;
}

static bool blame_state(status_job *job, bool *blamed, status_state state)
{
    bool any = false;

    for (size_t rank = 0; rank < job->size; rank++)
        any |= blamed[rank] = job->ranks[rank].state == state;
    return any;
}

static bool find_stopped(status_job *job, bool *blamed)
{
    if (!blame_state(job, blamed, STATUS_STOPPED))
        return false;
    weft_text_add(&job->verdict, "STOPPED: %s, on %s, as by a signal or a debugger.",
                  status_name_ranks(blamed, job->size).string,
                  status_name_hosts(job, blamed).string);
    return true;
}

/* If several hosts are silent and no other answers, it is this one that is cut off. */
static bool is_cut_off_here(const status_job *job)
{
    const char *here = job->ranks[job->asked_through].host;
    const char *silent = NULL;
    bool several = false;

    for (const status_rank *rank = job->ranks; rank < job->ranks + job->size; rank++) {
        if (rank->answered && strcmp(rank->host, here) != 0)
            return false;
        if (rank->state != STATUS_UNREACHABLE)
            continue;
        several |= silent && strcmp(silent, rank->host) != 0;
        silent = rank->host;
    }
    return several;
}

static bool find_unreachable(status_job *job, bool *blamed)
{
    const char *from = job->ranks[job->asked_through].host;
    bool any = blame_state(job, blamed, STATUS_UNREACHABLE);

    if (any && is_cut_off_here(job)) {
        for (size_t rank = 0; rank < job->size; rank++)
            blamed[rank] = strcmp(job->ranks[rank].host, from) == 0;
        from = "any other host";
    }
    /* Two other hosts may have lost each other, while both answer us. Over a slow link, a peer
     * is silent again and again, but answers in between. */
    for (const status_rank *rank = job->ranks; rank < job->ranks + job->size && !any; rank++) {
        size_t peer = (size_t)rank->last.silent_peer;
        if (rank->answered && peer < job->size && rank->last.heard_at < rank->first.now &&
            job->ranks[peer].state != STATUS_ENDED) {
            any = blamed[peer] = true;
            from = rank->host;
        }
    }
    if (any)
        weft_text_add(
            &job->verdict,
            "UNREACHABLE: %s, with %s, cannot be reached from %s. Check the host and its links.",
            status_name_hosts(job, blamed).string, status_name_ranks(blamed, job->size).string,
            from);
    return any;
}

#define EACH_WAIT(wait, rank)                                                                      \
    for (const weft_wait *(wait) = (rank)->last.look.waits;                                        \
         (wait) < (rank)->last.look.waits + (rank)->last.look.wait_count; (wait)++)

static bool is_in(const status_job *job, const bool *set, int32_t peer)
{
    return peer >= 0 && (size_t)peer < job->size && set[peer];
}

/* Whether the rank cannot go on unless one of the set does. MPI_Finalize sends no more messages. */
static bool is_held_by(const status_job *job, const status_rank *rank, const bool *set)
{
    bool all = true;
    bool any = false;

    if (rank->state == STATUS_FINALIZING)
        return !rank->changed;
    if (rank->state != STATUS_WAITING || rank->last.look.until == WEFT_UNTIL_UNKNOWN)
        return false;
    EACH_WAIT (wait, rank) {
        all &= is_in(job, set, wait->peer);
        any |= is_in(job, set, wait->peer);
    }
    return rank->last.look.until == WEFT_UNTIL_ALL ? any : all;
}

/* Leaves in the set those that one of its members waits for, and then those on a cycle. A rank in
 * MPI_Finalize makes a cycle with whoever waits for it directly. */
static bool prune_tails(const status_job *job, bool *set)
{
    bool *awaited = status_allocate(job->size, sizeof *awaited);
    bool pruned = false;

    for (size_t i = 0; i < job->size; i++) {
        if (!set[i] || job->ranks[i].state == STATUS_FINALIZING)
            continue;
        EACH_WAIT (wait, &job->ranks[i]) {
            if (!is_in(job, set, wait->peer))
                continue;
            awaited[wait->peer] = true;
            awaited[i] |= job->ranks[wait->peer].state == STATUS_FINALIZING;
        }
    }
    for (size_t i = 0; i < job->size; i++) {
        pruned |= set[i] && !awaited[i];
        set[i] &= awaited[i];
    }
    free(awaited);
    return pruned;
}

static bool find_deadlock(status_job *job, bool *blamed)
{
    bool changed = true;

    memset(blamed, true, job->size);
    while (changed) {
        changed = false;
        for (size_t i = 0; i < job->size; i++) {
            bool held = blamed[i] && is_held_by(job, &job->ranks[i], blamed);
            changed |= held != blamed[i];
            blamed[i] = held;
        }
    }
    while (prune_tails(job, blamed))
        continue;

    const bool *first = memchr(blamed, true, job->size);
    if (!first)
        return false;
    bool alone = first == memrchr(blamed, true, job->size);
    weft_text_add(&job->verdict, "DEADLOCK: %s %s.", status_name_ranks(blamed, job->size).string,
                  alone ? "waits for itself" : "wait for each other");
    return true;
}

static bool find_slow_link(status_job *job, bool *blamed)
{
    weft_period *periods = status_allocate(job->size, sizeof *periods);
    weft_outlier found;

    for (size_t i = 0; i < job->size; i++) {
        const status_rank *rank = &job->ranks[i];
        if (rank->answered && rank->last.now > rank->first.now)
            periods[i] = (weft_period){&rank->first, &rank->last, rank->last.now - rank->first.now};
    }
    weft_outliers_find(periods, job->size, &found);
    free(periods);
    for (size_t i = 0; i < job->size; i++)
        for (int end = 0; end < 2; end++)
            blamed[i] |= found.hosts[end] && strcmp(job->ranks[i].host, found.hosts[end]) == 0;
    if (found.hosts[0])
        weft_text_add(&job->verdict, "SLOW LINK: %s Check its speed and its errors with ethtool.",
                      found.words.string);
    return found.hosts[0] != NULL;
}

/* How many are in MPI_Finalize, if all the rest are outside MPI; otherwise 0. */
static size_t count_finalizing_if_last(const status_job *job)
{
    size_t count = 0;

    for (const status_rank *rank = job->ranks; rank < job->ranks + job->size; rank++) {
        if (rank->state != STATUS_FINALIZING && rank->state != STATUS_OUTSIDE)
            return 0;
        count += rank->state == STATUS_FINALIZING;
    }
    return count;
}

/* A rank that waits on MPI_ANY_SOURCE waits for nobody in particular. */
static bool find_outside(status_job *job, bool *blamed)
{
    weft_time longest = 0;
    size_t waiting = 0;

    for (const status_rank *rank = job->ranks; rank < job->ranks + job->size; rank++) {
        if (rank->state != STATUS_WAITING)
            continue;
        waiting++;
        EACH_WAIT (wait, rank) {
            if (wait->peer < 0 || (size_t)wait->peer >= job->size ||
                job->ranks[wait->peer].state != STATUS_OUTSIDE)
                continue;
            blamed[wait->peer] = true;
            longest = weft_max(longest, status_time_outside(&job->ranks[wait->peer]));
        }
    }
    if (longest == 0 && (waiting = count_finalizing_if_last(job)) > 0 &&
        blame_state(job, blamed, STATUS_OUTSIDE))
        for (size_t rank = 0; rank < job->size; rank++)
            longest = weft_max(longest, blamed[rank] ? status_time_outside(&job->ranks[rank]) : 0);
    if (longest > 0)
        weft_text_add(&job->verdict, "OUTSIDE MPI: %s, on %s, for %" PRIu64 " s. %zu %s waiting.",
                      status_name_ranks(blamed, job->size).string,
                      status_name_hosts(job, blamed).string, longest / WEFT_S, waiting,
                      waiting == 1 ? "rank is" : "ranks are");
    return longest > 0;
}

static bool find_running(status_job *job, bool *blamed)
{
    bool moves =
        blame_state(job, blamed, STATUS_RUNNING) || blame_state(job, blamed, STATUS_OUTSIDE);

    memset(blamed, false, job->size);
    if (job->messages_a_second > 0)
        weft_text_add(&job->verdict, "RUNNING: %.0f messages and %s a second between hosts.",
                      job->messages_a_second,
                      weft_text_of_bytes((uint64_t)job->bytes_a_second).string);
    else if (moves)
        weft_text_add(&job->verdict, "RUNNING: no message between hosts in the last second.");
    else
        weft_text_add(
            &job->verdict,
            "RUNNING, as far as can be shown: no rank moves, but no cycle of waits is certain.");
    return true;
}

void status_judge(status_job *job)
{
    static const struct {
        status_kind kind;
        bool (*find)(status_job *job, bool *blamed);
    } in_order[] = {
        {STATUS_IS_STOPPED, find_stopped},     {STATUS_IS_UNREACHABLE, find_unreachable},
        {STATUS_IS_DEADLOCK, find_deadlock},   {STATUS_IS_SLOW_LINK, find_slow_link},
        {STATUS_IS_OUTSIDE_MPI, find_outside}, {STATUS_IS_RUNNING, find_running}};
    bool *blamed = status_allocate(job->size, sizeof *blamed);

    for (status_rank *rank = job->ranks; rank < job->ranks + job->size; rank++) {
        if (!rank->answered)
            continue;
        double seconds = (double)weft_max(rank->last.now - rank->first.now, 1) / WEFT_S;
        rank->state = state_of(rank);
        job->bytes_a_second += (double)(rank->last.bytes_sent - rank->first.bytes_sent) / seconds;
        job->messages_a_second +=
            (double)(messages_of(&rank->last) - messages_of(&rank->first)) / seconds;
    }
    for (size_t i = 0; !job->verdict.length; i++) {
        memset(blamed, false, job->size);
        if (in_order[i].find(job, blamed))
            job->kind = in_order[i].kind;
    }
    for (size_t rank = 0; rank < job->size; rank++)
        job->ranks[rank].blamed = blamed[rank];
    free(blamed);
}
