#include "common/node/advice.h"

#include <inttypes.h>

#include "common/base/units.h"

/* Fewer events than this cost nothing that a user would notice. */
#define FEW 16

/* Below these, it is the setting that makes messages take a slower protocol, and not their size. */
#define SHORT_ENVELOPE  1400
#define LOW_EAGER_LIMIT (16 * WEFT_KIB)

/* A pair of ranks that call each other at once make two on a rail. */
#define USUAL_CONNECTIONS 4

static bool exceeds(uint64_t events, uint64_t whole, unsigned percent)
{
    return events >= FEW && events > whole / 100 * percent;
}

static uint64_t messages(const weft_counters *counters)
{
    return counters->tiny_messages + counters->small_messages;
}

static bool on_overruns(const weft_evidence *evidence, weft_text *text)
{
    const weft_counters *counters = evidence->counters;

    if (!exceeds(counters->pool_overruns, counters->packets_received, 1))
        return false;
    weft_text_add(text,
                  "%" PRIu64 " packets found every envelope full (pool_overruns). Raise "
                  "btl_weft_envelope_count from %zu; udp may also need a higher net.core.rmem_max.",
                  counters->pool_overruns, evidence->options->envelope_count);
    return true;
}

static bool on_stalls(const weft_evidence *evidence, weft_text *text)
{
    const weft_counters *counters = evidence->counters;

    if (!exceeds(counters->credit_stalls, messages(counters), 1))
        return false;
    weft_text_add(text,
                  "messages waited %" PRIu64 " times for credit (credit_stalls). Unless the "
                  "receivers were just slow to receive, raise their btl_weft_credit_window.",
                  counters->credit_stalls);
    return true;
}

static bool on_short_envelopes(const weft_evidence *evidence, weft_text *text)
{
    const weft_counters *counters = evidence->counters;

    if (evidence->options->envelope_size >= SHORT_ENVELOPE ||
        !exceeds(counters->small_messages, messages(counters), 10))
        return false;
    weft_text_add(text,
                  "%" PRIu64 " messages did not fit one envelope (small_messages). Raise "
                  "btl_weft_envelope_size from %zu.",
                  counters->small_messages, evidence->options->envelope_size);
    return true;
}

static bool on_rendezvous(const weft_evidence *evidence, weft_text *text)
{
    const weft_counters *counters = evidence->counters;

    if (evidence->options->eager_limit >= LOW_EAGER_LIMIT ||
        !exceeds(counters->large_messages, messages(counters), 10))
        return false;
    weft_text_add(text,
                  "%" PRIu64 " messages waited for their receive (large_messages). Raise "
                  "btl_weft_eager_limit from %zu.",
                  counters->large_messages, evidence->options->eager_limit);
    return true;
}

static bool on_reconnecting(const weft_evidence *evidence, weft_text *text)
{
    const weft_counters *counters = evidence->counters;
    uint64_t usual = USUAL_CONNECTIONS * evidence->peers * evidence->rails + 2 * counters->resets;

    if (counters->connections < usual + FEW)
        return false;
    weft_text_add(text,
                  "%" PRIu64 " connections were opened for %" PRIu64 " peers (connections). Raise "
                  "btl_weft_tcp_max_connections, or btl_weft_tcp_idle_timeout.",
                  counters->connections, evidence->peers);
    return true;
}

static bool on_registering(const weft_evidence *evidence, weft_text *text)
{
    const weft_counters *counters = evidence->counters;
    uint64_t uncached =
        evidence->cache_budget ? counters->cache_evictions : counters->registrations;

    if (!exceeds(uncached, counters->registrations + counters->cache_hits, 10))
        return false;
    weft_text_add(text,
                  "%" PRIu64 " registrations could not be kept (%s). Raise "
                  "btl_weft_rcache_max_bytes from %" PRIu64 ", and ulimit -l with it.",
                  uncached, evidence->cache_budget ? "cache_evictions" : "registrations",
                  evidence->cache_budget);
    return true;
}

static bool on_pin_failures(const weft_evidence *evidence, weft_text *text)
{
    if (evidence->counters->pin_failures < FEW)
        return false;
    weft_text_add(text,
                  "memory could not be pinned %" PRIu64 " times, and was copied (pin_failures). "
                  "Raise ulimit -l, or btl_weft_pin_threshold.",
                  evidence->counters->pin_failures);
    return true;
}

static bool on_damage(const weft_evidence *evidence, weft_text *text)
{
    if (evidence->counters->damaged == 0 || evidence->options->checksum)
        return false;
    weft_text_add(text,
                  "%" PRIu64 " packets arrived with a wrong checksum (damaged). Check the links, "
                  "and set btl_weft_checksum to 1 so that every backend finds such damage.",
                  evidence->counters->damaged);
    return true;
}

weft_advice_rule *const weft_advice_rules[] = {on_overruns,     on_stalls,       on_short_envelopes,
                                               on_rendezvous,   on_reconnecting, on_registering,
                                               on_pin_failures, on_damage,       NULL};
