/* screen.c: the verdict, and a line or two for each group of ranks that are in the same state. */
#include <ctype.h>
#include <inttypes.h>

#include "tools/status/job.h"

#define LINES_MAX      20
#define NAMED_EACH_MAX 6 /* up to this many ranks are to blame, and each has its own line */

/* Names come from the program, and must not steer the terminal. */
static void print_line(FILE *out, const weft_text *line)
{
    for (const char *at = line->string; *at; at++)
        fputc(isprint((unsigned char)*at) ? *at : '?', out);
    fputc('\n', out);
}

static bool same_but_for_peer(const weft_wait *a, const weft_wait *b)
{
    return a->is_send == b->is_send &&
           (a->tag == b->tag || (a->tag < WEFT_ANY && b->tag < WEFT_ANY)) &&
           (a->peer < 0) == (b->peer < 0) && strcmp(a->communicator, b->communicator) == 0;
}

static bool are_alike(const status_rank *a, const status_rank *b)
{
    const weft_look *one = &a->last.look;
    const weft_look *other = &b->last.look;

    if (a->state != b->state || a->blamed != b->blamed)
        return false;
    return a->state != STATUS_WAITING ||
           (strcmp(one->call, other->call) == 0 && same_but_for_peer(one->waits, other->waits) &&
            !one->arrived_count == !other->arrived_count &&
            (!one->arrived_count || same_but_for_peer(one->arrived, other->arrived)));
}

/* "rank 3", "rank+1", or "ranks 0,4": of each member's first wait, or first arrival. */
static weft_text name_peers(const status_job *job, const bool *members, bool arrived)
{
    bool *peers = status_allocate(job->size, sizeof *peers);
    size_t count = 0;
    size_t offset = 0;
    bool in_step = true;
    weft_text text = {0};

    for (size_t rank = 0; rank < job->size && !text.length; rank++) {
        const weft_look *look = &job->ranks[rank].last.look;
        size_t peer = (size_t)(arrived ? look->arrived : look->waits)->peer;
        if (!members[rank])
            continue;
        if (peer >= job->size) {
            weft_text_add(&text, peer == (size_t)WEFT_ANY ? "any source" : "another job");
            continue;
        }
        peers[peer] = true;
        in_step &= count++ == 0 || offset == (peer + job->size - rank) % job->size;
        offset = (peer + job->size - rank) % job->size;
    }
    if (!text.length && count > 1 && in_step)
        weft_text_add(&text, "rank%c%zu", 2 * offset <= job->size ? '+' : '-',
                      weft_min(offset, job->size - offset));
    else if (!text.length)
        text = status_name_ranks(peers, job->size);
    free(peers);
    return text;
}

static void add_envelope(weft_text *line, const weft_wait *wait)
{
    if (wait->tag >= 0)
        weft_text_add(line, ", tag %d", wait->tag);
    else if (wait->tag == WEFT_ANY)
        weft_text_add(line, ", any tag");
    weft_text_add(line, ", on %s", wait->communicator);
}

static void add_outside(weft_text *line, const status_job *job, const bool *members)
{
    weft_time least = WEFT_NEVER;
    weft_time most = 0;

    for (size_t rank = 0; rank < job->size; rank++) {
        if (!members[rank])
            continue;
        least = weft_min(least, status_time_outside(&job->ranks[rank]) / WEFT_S);
        most = weft_max(most, status_time_outside(&job->ranks[rank]) / WEFT_S);
    }
    weft_text_add(line, "outside MPI for %" PRIu64, least);
    if (most > least)
        weft_text_add(line, " to %" PRIu64, most);
    weft_text_add(line, " s");
}

/* Returns how many lines it took. */
static unsigned print_group(FILE *out, const status_job *job, const status_rank *model,
                            const bool *members)
{
    static const char *const words[] = {[STATUS_UNKNOWN] = "no answer",
                                        [STATUS_STOPPED] = "stopped",
                                        [STATUS_UNREACHABLE] = "cannot be reached",
                                        [STATUS_ENDED] = "ended",
                                        [STATUS_RUNNING] = "running",
                                        [STATUS_OUTSIDE] = "",
                                        [STATUS_WAITING] = "",
                                        [STATUS_FINALIZING] = "in MPI_Finalize"};
    const weft_look *look = &model->last.look;
    weft_text line = {0};

    weft_text_add(&line, "%c %s (%s): %s", model->blamed ? '*' : ' ',
                  status_name_ranks(members, job->size).string,
                  status_name_hosts(job, members).string, words[model->state]);
    if (model->state == STATUS_OUTSIDE)
        add_outside(&line, job, members);
    if (model->state == STATUS_WAITING) {
        weft_text_add(&line, "in %s, %s %s", *look->call ? look->call : "MPI",
                      look->waits->is_send ? "sending to" : "waiting for",
                      name_peers(job, members, false).string);
        add_envelope(&line, look->waits);
        weft_text_add(&line, "%s", look->wait_count > 1 ? ", and more" : "");
    }
    print_line(out, &line);
    if (model->state != STATUS_WAITING || look->arrived_count == 0)
        return 1;
    line = (weft_text){0};
    weft_text_add(&line, "      arrived, but does not match: from %s",
                  name_peers(job, members, true).string);
    add_envelope(&line, look->arrived);
    print_line(out, &line);
    return 2;
}

static void print_groups(FILE *out, const status_job *job)
{
    bool *shown = status_allocate(job->size, sizeof *shown);
    bool *members = status_allocate(job->size, sizeof *members);
    size_t blamed = 0;
    size_t left = job->size;
    unsigned lines = 0;

    for (size_t rank = 0; rank < job->size; rank++)
        blamed += job->ranks[rank].blamed;
    /* Twice round: first for those to blame. */
    for (size_t turn = 0; turn < 2 * job->size && lines < LINES_MAX; turn++) {
        const status_rank *model = &job->ranks[turn % job->size];
        if (shown[turn % job->size] || (turn < job->size && !model->blamed))
            continue;
        bool alone = model->blamed && model->state == STATUS_WAITING && blamed <= NAMED_EACH_MAX;
        for (size_t rank = 0; rank < job->size; rank++) {
            members[rank] = alone ? &job->ranks[rank] == model
                                  : !shown[rank] && are_alike(model, &job->ranks[rank]);
            shown[rank] |= members[rank];
            left -= members[rank];
        }
        lines += print_group(out, job, model, members);
    }
    if (left > 0)
        fprintf(out, "  and %zu more ranks, which --json lists\n", left);
    free(members);
    free(shown);
}

void status_print_screen(FILE *out, const status_job *job)
{
    weft_text line = {0};

    print_line(out, &job->verdict);
    weft_text_add(&line, "job %u, %s, %zu ranks", job->id, job->program, job->size);
    fputc('\n', out);
    print_line(out, &line);
    print_groups(out, job);
}
