#include "common/report/advice.h"

#include <inttypes.h>

#include "common/base/units.h"

/* Fewer events than this cost nothing that a user would notice. */
#define FEW 16

/* Below these, it is the setting that makes messages take a slower protocol, and not their size. */
#define SHORT_ENVELOPE  1400
#define LOW_EAGER_LIMIT (16 * WEFT_KIB)

/* To one peer on one rail: two ranks that connect at once make two, and that may happen again. */
#define USUAL_CONNECTIONS 4

static bool exceeds(uint64_t events, uint64_t whole, unsigned percent)
{
    return events >= FEW && events > whole / 100 * percent;
}

static void advise_on_sizes(const weft_counters *counts, const weft_options *options,
                            weft_text *lines)
{
    uint64_t messages = counts->tiny_messages + counts->small_messages;

    if (exceeds(counts->pool_overruns, counts->packets_received, 1))
        weft_text_add(
            lines,
            "%" PRIu64 " packets found every envelope full (pool_overruns). Raise "
            "btl_weft_envelope_count from %zu; udp may also need a higher net.core.rmem_max.\n",
            counts->pool_overruns, options->envelope_count);
    if (exceeds(counts->credit_stalls, messages, 1))
        weft_text_add(lines,
                      "messages waited %" PRIu64 " times for credit (credit_stalls). Unless the "
                      "receivers were just slow to receive, raise their btl_weft_credit_window.\n",
                      counts->credit_stalls);
    if (options->envelope_size < SHORT_ENVELOPE && exceeds(counts->small_messages, messages, 10))
        weft_text_add(lines,
                      "%" PRIu64 " messages did not fit one envelope (small_messages). Raise "
                      "btl_weft_envelope_size from %zu.\n",
                      counts->small_messages, options->envelope_size);
    if (options->eager_limit < LOW_EAGER_LIMIT && exceeds(counts->large_messages, messages, 10))
        weft_text_add(lines,
                      "%" PRIu64 " messages waited for their receive (large_messages). Raise "
                      "btl_weft_eager_limit from %zu.\n",
                      counts->large_messages, options->eager_limit);
}

void weft_advise(const weft_evidence *evidence, weft_text *lines)
{
    const weft_counters *counts = evidence->counters;
    uint64_t usual = USUAL_CONNECTIONS * evidence->peers * evidence->rails + 2 * counts->resets;
    uint64_t uncached = evidence->cache_budget ? counts->cache_evictions : counts->registrations;

    advise_on_sizes(counts, evidence->options, lines);
    if (counts->connections >= usual + FEW)
        weft_text_add(lines,
                      "%" PRIu64 " connections were opened for %" PRIu64 " peers (connections). "
                      "Raise btl_weft_tcp_max_connections, or btl_weft_tcp_idle_timeout.\n",
                      counts->connections, evidence->peers);
    if (exceeds(uncached, counts->registrations + counts->cache_hits, 10))
        weft_text_add(lines,
                      "%" PRIu64 " registrations could not be kept (%s). Raise "
                      "btl_weft_rcache_max_bytes from %" PRIu64 ", and ulimit -l with it.\n",
                      uncached, evidence->cache_budget ? "cache_evictions" : "registrations",
                      evidence->cache_budget);
    if (counts->pin_failures >= FEW)
        weft_text_add(lines,
                      "memory could not be pinned %" PRIu64 " times, and was copied "
                      "(pin_failures). Raise ulimit -l, or btl_weft_pin_threshold.\n",
                      counts->pin_failures);
    if (counts->damaged > 0)
        weft_text_add(
            lines,
            "%" PRIu64 " packets arrived with a wrong checksum (damaged). Check the links%s.\n",
            counts->damaged,
            evidence->options->checksum.value
                ? ", the switches and the NICs"
                : ", and unset btl_weft_checksum so that every backend finds such damage");
}
