/* All hosts probe all others at once, so that broken paths cost one timeout between them. Then they
 * measure in rounds, in which each has at most one partner, so that no figure suffers from another
 * measurement on the same host.
 *
 * A host may have to wait long for one that is busy with a third. So each also publishes a
 * heartbeat, and is waited for only while that goes on. */
#include "tools/info/survey.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "tools/info/host_report.h"
#include "tools/info/output.h"
#include "tools/info/partner.h"

/* One process answers all look-ups, so they grow rarer as a wait goes on. */
#define LOOK_SOONEST (2 * WEFT_MS)
#define LOOK_LATEST  (250 * WEFT_MS)

/* A look-up blocks, and so would spoil another host's measurement of this one. So it is put off
 * until no such traffic has come for the first time, but by no more than the second. */
#define MEASURED_FOR (10 * WEFT_MS)
#define DEFER_MOST   WEFT_S

#define WIDEN_AFTER (250 * WEFT_MS) /* as in a job */

typedef struct {
    unsigned heartbeats; /* seen so far */
    bool lost;
} liveness;

typedef struct {
    const info_job *job;
    info_prober *prober;
    weft_time timeout;
    size_t count; /* of hosts */
    size_t self;
    info_partner *partners; /* by host, this one included */
    liveness *ranks;
} survey;

static const weft_slice nothing = {"", 0};

static void serve_for(survey *all, weft_time span)
{
    info_prober *prober = all->prober;
    weft_time end = weft_clock_now() + span;

    do
        info_prober_poll(prober);
    while (prober->now < end ||
           (prober->now < prober->measured_at + MEASURED_FOR && prober->now < end + DEFER_MOST));
    info_launcher_heartbeat();
}

/* Returns a record that `rank` is to publish, for free(), or NULL if that rank is lost. */
static void *await(survey *all, unsigned rank, info_key key, size_t *length)
{
    weft_time start = weft_clock_now();
    weft_time alive_at = start;
    weft_time asked_at = start - INFO_HEARTBEAT_EVERY + WEFT_S;

    for (;;) {
        void *record = info_launcher_look_up(key, length);
        weft_time now = weft_clock_now();
        if (record || all->ranks[rank].lost) {
            info_launcher_heartbeat();
            return record;
        }
        if (now >= asked_at + INFO_HEARTBEAT_EVERY) {
            asked_at = now;
            if (info_launcher_has_heartbeat(rank, &all->ranks[rank].heartbeats))
                alive_at = now;
            all->ranks[rank].lost = now >= alive_at + info_survey_rank_timeout(all->timeout);
        }
        serve_for(all, weft_clamp((now - start) / 8, LOOK_SOONEST, LOOK_LATEST));
    }
}

static bool await_flag(survey *all, unsigned rank, info_key key)
{
    size_t length;
    void *record = await(all, rank, key, &length);
    bool found = record != NULL;

    free(record);
    return found;
}

static void *await_or_die(survey *all, unsigned rank, info_key key, size_t *length)
{
    void *record = await(all, rank, key, length);

    if (!record)
        info_die("rank %u has stopped answering through the launcher. Check its host.", rank);
    return record;
}

static unsigned rank_of(const survey *all, size_t host)
{
    return all->partners[host].introduction.rank;
}

/* --- Meeting --- */

info_member info_member_of(const info_host *host)
{
    info_member member = {.failed = host->error.length > 0};
    size_t length;

    memcpy(member.name, host->name, sizeof member.name);
    FILE *out = info_open_text(&member.brief, &length);
    info_host_print_brief(out, host);
    fclose(out);
    out = info_open_text(&member.json, &length);
    info_host_print_json(out, host);
    fclose(out);
    return member;
}

void info_survey_stand_by(const info_job *job)
{
    info_launcher_publish((info_key){"contact", job->rank, 0}, nothing);
}

static void introduce_self(const survey *all)
{
    uint8_t bytes[INFO_INTRODUCTION_MAX];
    unsigned rank = all->job->rank;
    info_member member = info_member_of(all->prober->host);

    info_launcher_publish((info_key){"brief", rank, 0}, weft_slice_of(member.brief));
    info_launcher_publish((info_key){"json", rank, 0}, weft_slice_of(member.json));
    if (member.failed)
        info_launcher_publish((info_key){"failed", rank, 0}, nothing);
    info_launcher_publish((info_key){"contact", rank, 0},
                          (weft_slice){bytes, info_introduction_write(bytes, all->prober, rank)});
    free(member.brief);
    free(member.json);
}

static void read_introduction(weft_reader *in, info_introduction *introduction, unsigned ranks)
{
    if (!info_introduction_read(in, introduction) || introduction->rank >= ranks)
        info_die("another host has another version of Weft. Install the same on every host.");
}

/* Rank 0 joins the introductions into one record, or every host would look up every rank's. */
static void compile_roster(survey *all)
{
    char *roster;
    size_t size;
    FILE *out = info_open_text(&roster, &size);

    for (unsigned rank = 0, covered = 0; rank < all->job->size && covered < all->job->size;
         rank++) {
        info_introduction introduction;
        size_t length;
        void *record = await_or_die(all, rank, (info_key){"contact", rank, 0}, &length);
        weft_reader in = weft_reader_of(record, length);
        if (length > 0) {
            read_introduction(&in, &introduction, all->job->size);
            covered += introduction.host_ranks;
            fwrite(record, 1, length, out);
        }
        free(record);
    }
    fclose(out);
    info_launcher_publish((info_key){"roster", 0, 0}, (weft_slice){roster, size});
    free(roster);
}

static void read_roster(survey *all)
{
    info_introduction introduction;
    size_t length;
    void *roster = await_or_die(all, 0, (info_key){"roster", 0, 0}, &length);
    weft_reader in = weft_reader_of(roster, length);

    for (; in.left > 0; all->count++)
        read_introduction(&in, &introduction, all->job->size);
    all->partners = info_allocate(all->count, sizeof *all->partners);
    in = weft_reader_of(roster, length);
    for (size_t i = 0; i < all->count; i++) {
        read_introduction(&in, &all->partners[i].introduction, all->job->size);
        if (rank_of(all, i) == all->job->rank)
            all->self = i;
    }
    free(roster);
}

/* --- Probing and measuring --- */

static bool all_found(const survey *all)
{
    for (size_t i = 0; i < all->count; i++)
        if (!info_partner_complete(&all->partners[i], all->prober))
            return false;
    return true;
}

static void await_all(survey *all, const char *kind)
{
    info_launcher_publish((info_key){kind, all->job->rank, 0}, nothing);
    for (size_t i = 0; all->self == 0 && i < all->count; i++)
        await_flag(all, rank_of(all, i), (info_key){kind, rank_of(all, i), 0});
    if (all->self == 0)
        info_launcher_publish((info_key){kind, 0, 1}, nothing);
    else
        await_flag(all, 0, (info_key){kind, 0, 1});
}

/* Both ends call, so that a path is found where only one can. Probing goes on until the last host
 * has done, so one that began late is not taken for silent. */
static void probe_all(survey *all)
{
    weft_time start = weft_clock_now();
    bool widened = false;

    for (size_t i = 0; i < all->count; i++)
        if (i != all->self)
            info_partner_open(&all->partners[i], all->prober);
    while (!all_found(all) && weft_clock_now() < start + all->timeout) {
        if (!widened && weft_clock_now() >= start + WIDEN_AFTER) {
            for (size_t i = 0; i < all->count; i++)
                info_partner_widen(&all->partners[i], all->prober);
            widened = true;
        }
        serve_for(all, 5 * LOOK_SOONEST);
    }
    await_all(all, "probed");
}

static void measure(survey *all, size_t host)
{
    info_partner *partner = &all->partners[host];
    info_key ready = {"ready", rank_of(all, host), all->job->rank};
    bool shown[WEFT_PAIRS_MAX] = {0};
    info_path paths[WEFT_PAIRS_MAX];
    size_t count = 0;

    if (!await_flag(all, ready.first, ready))
        return;
    for (size_t i = 0; i < partner->pairs.count; i++)
        shown[i] = info_partner_shows(partner, all->prober, i);
    for (size_t i = 0; i < partner->pairs.count; i++)
        if (shown[i])
            paths[count++] = info_partner_check(partner, all->prober, i, all->timeout);
    /* What stalled because its other end has stopped says nothing about the network. */
    info_launcher_publish((info_key){"measured", all->job->rank, ready.first}, nothing);
    if (await_flag(all, ready.first, (info_key){"served", ready.first, all->job->rank}))
        info_launcher_publish((info_key){"paths", all->job->rank, ready.first},
                              (weft_slice){paths, count * sizeof *paths});
}

static void be_measured(survey *all, size_t host)
{
    unsigned self = all->job->rank;
    unsigned rank = rank_of(all, host);

    info_launcher_publish((info_key){"ready", self, rank}, nothing);
    if (await_flag(all, rank, (info_key){"measured", rank, self}))
        info_launcher_publish((info_key){"served", self, rank}, nothing);
}

static void measure_all(survey *all)
{
    for (size_t i = 0; i < all->count; i++)
        info_partner_give_up(&all->partners[i]);
    for (size_t round = 0; round < all->count; round++) {
        size_t host = (round + all->count - all->self) % all->count;
        if (host > all->self)
            measure(all, host);
        else if (host < all->self)
            be_measured(all, host);
    }
    info_launcher_publish((info_key){"done", all->job->rank, 0}, nothing);
}

/* --- Gathering --- */

static void gather_host(survey *all, size_t host, info_member *member)
{
    unsigned rank = rank_of(all, host);
    size_t length;

    memcpy(member->name, all->partners[host].introduction.contact.host, sizeof member->name);
    member->lost = !await_flag(all, rank, (info_key){"done", rank, 0});
    member->brief = await_or_die(all, rank, (info_key){"brief", rank, 0}, &length);
    member->json = await_or_die(all, rank, (info_key){"json", rank, 0}, &length);

    void *failed = info_launcher_look_up((info_key){"failed", rank, 0}, &length);
    member->failed = failed != NULL;
    free(failed);
}

static bool gather(survey *all, info_map *map)
{
    bool whole = true;

    info_map_init(map, all->count);
    for (size_t i = 0; i < all->count; i++) {
        gather_host(all, i, &map->hosts[i]);
        whole &= !map->hosts[i].lost;
    }
    INFO_EACH_PAIR (map, first, second) {
        info_pair *pair = info_map_pair(map, first, second);
        info_key key = {"paths", rank_of(all, first), rank_of(all, second)};
        size_t length = 0;
        pair->paths = info_launcher_look_up(key, &length);
        pair->checked = pair->paths != NULL;
        pair->count = pair->checked ? length / sizeof *pair->paths : 0;
        info_launcher_heartbeat();
    }
    return whole;
}

bool info_survey(const info_job *job, info_prober *prober, weft_time timeout, info_map *map)
{
    survey all = {.job = job, .prober = prober, .timeout = timeout};
    bool whole = true;
    size_t length;

    all.ranks = info_allocate(job->size, sizeof *all.ranks);
    introduce_self(&all);
    if (job->rank == 0)
        compile_roster(&all);
    read_roster(&all);
    probe_all(&all);
    measure_all(&all);
    if (job->rank == 0)
        whole = gather(&all, map);
    else
        free(await_or_die(&all, 0, (info_key){"dismissed", 0, 0}, &length));

    /* The engines may still hold the links' requests. */
    info_prober_close(prober);
    for (size_t i = 0; i < all.count; i++)
        info_partner_close(&all.partners[i]);
    free(all.partners);
    free(all.ranks);
    return whole;
}

void info_survey_dismiss(void)
{
    info_launcher_publish((info_key){"dismissed", 0, 0}, nothing);
}
