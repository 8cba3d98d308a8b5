/* ask.c: asking every rank several times, and finding out why some do not answer.
 *
 * Each ask is answered at once, and has the rank's program take a new look for the next. */
#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "common/backends/tcp/probe.h"
#include "common/base/clock.h"
#include "tools/status/doors.h"

#define ROUND_LASTS (250 * WEFT_MS)
#define ROUNDS      6
#define ROUNDS_MAX  11 /* while some rank has not answered that often */
#define PROBES_FROM 4  /* the round at which the silent are probed */
#define PROBES_MAX  256

/* The answers must fit the asked rank's envelopes, beside its job's own packets. */
#define BURST       16
#define BURST_LASTS WEFT_MS

#define KNOCKS_MAX 3 /* on doors that do not open, at a second each */

typedef struct {
    weft_parcel parcel;
    int serial; /* of the latest answer, or -1 */
    uint16_t answers;
    uint8_t misses;
    weft_door_reply *place;
    bool probed;
    weft_tcp_probe probes[WEFT_DOOR_PROBES];
} respondent;

typedef struct {
    status_job *job;
    respondent *ranks;
    int fd; /* -1 once the rank that we ask through has gone */
} survey;

static void take_reply(survey *asking, const weft_door_reply *reply, size_t length)
{
    respondent *from = &asking->ranks[reply->rank];
    status_rank *rank = &asking->job->ranks[reply->rank];
    weft_snapshot snapshot;

    if (reply->kind == WEFT_DOOR_PLACE && !from->place && length == sizeof reply->place) {
        from->place = memcpy(status_allocate(1, sizeof *reply), reply, sizeof *reply);
        snprintf(rank->host, sizeof rank->host, "%.64s", reply->place.host);
    } else if (reply->kind == WEFT_DOOR_PIECE && reply->piece.serial > from->serial &&
               weft_parcel_add(&from->parcel, &reply->piece, length, &snapshot)) {
        from->serial = reply->piece.serial;
        from->answers++;
        status_take(rank, &snapshot);
    }
}

static void hang_up(survey *asking)
{
    if (asking->fd >= 0)
        close(asking->fd);
    asking->fd = -1;
}

static void listen_until(survey *asking, weft_time end)
{
    for (weft_time now; asking->fd >= 0 && (now = weft_clock_now()) < end;) {
        struct timespec wait = weft_timespec_of(end - now);
        weft_door_reply reply;
        ssize_t length;
        ppoll(&(struct pollfd){.fd = asking->fd, .events = POLLIN}, 1, &wait, NULL);
        while ((length = recv(asking->fd, &reply, sizeof reply, 0)) > 0)
            if ((size_t)length > WEFT_DOOR_HEAD && reply.rank < asking->job->size)
                take_reply(asking, &reply, (size_t)length - WEFT_DOOR_HEAD);
        if (length == 0 || errno != EAGAIN)
            hang_up(asking);
    }
}

/* A rank that takes no ask for a whole survey is taken to have gone. */
static void send_ask(survey *asking, const weft_door_ask *ask)
{
    weft_time end = weft_clock_now() + ROUNDS * ROUND_LASTS;

    while (asking->fd >= 0 && send(asking->fd, ask, sizeof *ask, MSG_NOSIGNAL) < 0) {
        if (errno != EAGAIN || weft_clock_now() > end)
            hang_up(asking);
        listen_until(asking, weft_clock_now() + BURST_LASTS);
    }
}

static void run_round(survey *asking, uint16_t round)
{
    weft_time start = weft_clock_now();

    for (uint32_t rank = 0; rank < asking->job->size && asking->fd >= 0; rank++) {
        respondent *to = &asking->ranks[rank];
        to->misses += to->serial < round - 1;
        send_ask(asking, &(weft_door_ask){.rank = rank,
                                          .serial = round,
                                          .misses = to->misses,
                                          .wants_place = !to->place});
        if (rank % BURST == BURST - 1)
            listen_until(asking, weft_clock_now() + BURST_LASTS);
    }
    listen_until(asking, weft_max(start + ROUND_LASTS, weft_clock_now() + ROUND_LASTS / 2));
}

static void probe_the_silent(survey *asking)
{
    size_t count = 0;

    for (respondent *rank = asking->ranks; rank < asking->ranks + asking->job->size; rank++) {
        if (rank->answers > 0 || !rank->place || count++ >= PROBES_MAX)
            continue;
        for (unsigned i = 0; i < weft_min(rank->place->place.count, WEFT_DOOR_PROBES); i++) {
            if (!rank->probed)
                weft_tcp_probe_start(&rank->probes[i], &rank->place->place.rails[i],
                                     &rank->place->place.addresses[i], 0);
            weft_tcp_probe_poll(&rank->probes[i], &rank->place->place.addresses[i]);
        }
        rank->probed = true;
    }
}

/* Ends the rank's probes. One that reads its probe runs, though it has not answered. */
static status_state state_by_probes(respondent *rank)
{
    status_state state = STATUS_UNREACHABLE;

    for (unsigned i = 0; i < weft_min(rank->place->place.count, WEFT_DOOR_PROBES); i++) {
        const weft_tcp_probe *probe = &rank->probes[i];
        if (probe->state == WEFT_TCP_PROBE_HELD)
            state = STATUS_STOPPED;
        else if (probe->state == WEFT_TCP_PROBE_RUNNING && state != STATUS_STOPPED)
            state = STATUS_UNKNOWN;
        else if (probe->error == ECONNREFUSED && state == STATUS_UNREACHABLE)
            state = STATUS_ENDED;
        weft_tcp_probe_end(&rank->probes[i]);
    }
    return state;
}

/* For a silent rank whose own probes say nothing: what the other ranks of its host suggest. */
static status_state sign_of_host(const status_job *job, const char *host)
{
    status_state sign = STATUS_UNREACHABLE;

    for (const status_rank *rank = job->ranks; rank < job->ranks + job->size; rank++) {
        if (strcmp(rank->host, host) != 0)
            continue;
        if (rank->state == STATUS_STOPPED)
            return STATUS_STOPPED;
        sign = rank->answered || rank->state == STATUS_ENDED ? STATUS_UNKNOWN : sign;
    }
    return sign;
}

static void explain_silence(survey *asking)
{
    status_job *job = asking->job;

    for (size_t i = 0; i < job->size; i++)
        if (asking->ranks[i].probed)
            job->ranks[i].state = state_by_probes(&asking->ranks[i]);
    for (size_t i = 0; i < job->size; i++) {
        status_rank *rank = &job->ranks[i];
        const respondent *asked = &asking->ranks[i];
        /* If the rank that we asked through went first, silence shows nothing. */
        if (rank->answered || asking->fd < 0)
            rank->state = STATUS_UNKNOWN;
        else if (asked->place && (!asked->probed || rank->state == STATUS_UNREACHABLE))
            rank->state = sign_of_host(job, rank->host);
    }
}

static void run_survey(survey *asking)
{
    bool complete = false;

    for (size_t i = 0; i < asking->job->size; i++)
        asking->ranks[i].serial = -1;
    for (uint16_t round = 0; round < ROUNDS_MAX && !complete && asking->fd >= 0; round++) {
        run_round(asking, round);
        if (round + 1 >= PROBES_FROM)
            probe_the_silent(asking);
        complete = true;
        for (size_t i = 0; i < asking->job->size; i++)
            complete &= asking->ranks[i].answers >= ROUNDS;
    }
    explain_silence(asking);
    hang_up(asking);
}

/* Here the kernel says who is stopped. Returns whether any is. */
static bool explain_own_host(status_job *job, status_doors doors)
{
    char host[WEFT_HOST_MAX] = "";
    bool any = false;

    if (*job->ranks[job->asked_through].host)
        memcpy(host, job->ranks[job->asked_through].host, sizeof host);
    else
        gethostname(host, sizeof host - 1);
    for (status_rank *rank = job->ranks; rank < job->ranks + job->size; rank++)
        if (!rank->answered && strcmp(rank->host, host) == 0)
            rank->state = STATUS_ENDED;
    for (const weft_door_name *door = doors.items; door < doors.items + doors.count; door++) {
        status_rank *rank = door->rank < job->size ? &job->ranks[door->rank] : NULL;
        bool stopped = status_is_stopped(door->pid);
        if (!rank || (rank->answered && !stopped))
            continue;
        *rank = (status_rank){.state = stopped ? STATUS_STOPPED : STATUS_UNKNOWN};
        memcpy(rank->host, host, sizeof host);
        any |= stopped;
    }
    return any;
}

bool status_ask(status_job *job, status_doors doors)
{
    survey asking = {.job = job, .fd = -1};

    job->id = doors.items->job;
    job->size = doors.items->size;
    job->ranks = status_allocate(job->size, sizeof *job->ranks);
    status_name_program(doors.items->pid, job->program, sizeof job->program);
    for (size_t i = 0, knocks = 0; i < doors.count && asking.fd < 0 && knocks < KNOCKS_MAX; i++) {
        if (doors.items[i].rank >= job->size || status_is_stopped(doors.items[i].pid))
            continue;
        job->asked_through = doors.items[i].rank;
        asking.fd = status_knock(&doors.items[i]);
        knocks++;
    }
    asking.ranks = status_allocate(job->size, sizeof *asking.ranks);
    run_survey(&asking);

    /* A job that ends meanwhile has left too little to judge. */
    bool asked = asking.ranks[job->asked_through].answers >= ROUNDS - 1;
    for (size_t i = 0; i < job->size; i++)
        free(asking.ranks[i].place);
    free(asking.ranks);
    return explain_own_host(job, doors) || asked;
}
