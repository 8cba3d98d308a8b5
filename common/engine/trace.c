#include "common/engine/trace.h"

#include <inttypes.h>

#include "common/base/text.h"
#include "common/engine/state.h"

/* A steady path writes little, so that a bounded file reaches far back. */
#define METRICS_WHILE_CHANGING WEFT_MS
#define METRICS_WHILE_STEADY   (100 * WEFT_MS)

/* Not with %f, whose decimal point depends on the program's locale. */
#define MILLISECONDS          "%" PRIu64 ".%06" PRIu64
#define IN_MILLISECONDS(time) (uint64_t)(time) / WEFT_MS, (uint64_t)(time) % WEFT_MS

static void begin(weft_text *line, const char *name, const weft_peer *peer, const weft_path *path,
                  weft_time now)
{
    weft_text_add(line, "{\"time\":" MILLISECONDS ",\"name\":\"%s\",\"job\":%u,\"peer\":%u",
                  IN_MILLISECONDS(now), name, (unsigned)(peer->name >> 32), (unsigned)peer->name);
    if (path)
        weft_text_add(line, ",\"path\":%u,\"device\":%u", path->id, path->device_id);
    if (path && weft_path_flow(path))
        weft_text_add(line, ",\"flow\":%u", weft_path_flow(path));
    weft_text_add(line, ",\"data\":{");
}

#define WRITE_EVENT(name, path, ...)                                                               \
    do {                                                                                           \
        weft_text line = {0};                                                                      \
        begin(&line, name, peer, path, now);                                                       \
        weft_text_add(&line, __VA_ARGS__);                                                         \
        weft_text_add(&line, "}}\n");                                                              \
        engine->config.trace(engine->config.context, line.string, line.length);                    \
    } while (0)

void weft_trace_path_state(const weft_engine *engine, const weft_peer *peer, const weft_path *path,
                           weft_path_state old, weft_time now)
{
    static const char *const names[] = {[WEFT_PATH_PROBING] = "probing",
                                        [WEFT_PATH_VALID] = "valid",
                                        [WEFT_PATH_SUSPECT] = "suspect",
                                        [WEFT_PATH_DOWN] = "down"};

    WRITE_EVENT("weft:path_state_updated", path, "\"old\":\"%s\",\"new\":\"%s\"", names[old],
                names[path->state]);
}

void weft_trace_packet_lost(const weft_engine *engine, const weft_peer *peer, const weft_path *path,
                            weft_time now)
{
    const weft_flight *flight = &path->traffic->flight;
    const weft_sent *sent = weft_flight_at(flight, flight->first);

    WRITE_EVENT("recovery:packet_lost", path,
                "\"header\":{\"packet_number\":%" PRIu64 "},\"payload_length\":%" PRIu32
                ",\"is_mtu_probe_packet\":%s",
                flight->first, sent->length, sent->is_probe ? "true" : "false");
}

void weft_trace_probe_timeout(const weft_engine *engine, const weft_peer *peer,
                              const weft_path *path, weft_time now)
{
    WRITE_EVENT("recovery:loss_timer_updated", path,
                "\"timer_type\":\"pto\",\"event_type\":\"expired\",\"pto_count\":%u",
                path->traffic->liveness.pto_count);
}

void weft_trace_metrics(const weft_engine *engine, const weft_peer *peer, const weft_path *path,
                        weft_time now)
{
    weft_traffic *traffic = path->traffic;
    uint32_t cwnd = traffic->congestion.cwnd;

    if (now < traffic->traced_at +
                  (cwnd == traffic->traced_cwnd ? METRICS_WHILE_STEADY : METRICS_WHILE_CHANGING))
        return;
    traffic->traced_at = now;
    traffic->traced_cwnd = cwnd;
    WRITE_EVENT("recovery:metrics_updated", path,
                "\"congestion_window\":%" PRIu64 ",\"window_packets\":%" PRIu32
                ",\"packets_in_flight\":%" PRIu32 ",\"smoothed_rtt\":" MILLISECONDS
                ",\"latest_rtt\":" MILLISECONDS,
                (uint64_t)cwnd * path->mtu.current, cwnd, traffic->flight.count,
                IN_MILLISECONDS(path->rtt.smoothed), IN_MILLISECONDS(traffic->latest_rtt));
}

void weft_trace_mtu(const weft_engine *engine, const weft_peer *peer, const weft_path *path,
                    weft_time now)
{
    if (path->traffic->lossless)
        WRITE_EVENT("connectivity:mtu_updated", path, "\"new\":%u", path->connection_mtu);
    else
        WRITE_EVENT("connectivity:mtu_updated", path, "\"old\":%u,\"new\":%u", path->mtu.allowed,
                    path->mtu.current);
}

void weft_trace_peer(const weft_engine *engine, const weft_peer *peer, const char *what,
                     weft_time now)
{
    WRITE_EVENT("weft:peer_unanswered", NULL, "\"verdict\":\"%s\"", what);
}
