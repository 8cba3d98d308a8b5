/* trace.h: what happens to paths and peers, as lines of JSON for the config's `trace`. Events have
 * the names of qlog 0.3 where it has them. They hold numbers and fixed words, and never a payload,
 * a secret or a token. docs/tracing.md describes them. */
#ifndef WEFT_TRACE_H
#define WEFT_TRACE_H

#include "common/engine/directory.h"

/* All that tracing costs while it is off. */
#define WEFT_TRACE(event, engine, ...)                                                             \
    (__builtin_expect(!(engine)->config.trace, 1) ? (void)0                                        \
                                                  : weft_trace_##event(engine, __VA_ARGS__))

void weft_trace_path_state(const weft_engine *engine, const weft_peer *peer, const weft_path *path,
                           weft_path_state old, weft_time now);

/* The oldest packet in flight is about to be given up. */
void weft_trace_packet_lost(const weft_engine *engine, const weft_peer *peer, const weft_path *path,
                            weft_time now);
void weft_trace_probe_timeout(const weft_engine *engine, const weft_peer *peer,
                              const weft_path *path, weft_time now);

/* The window and the round trip. Most calls write nothing. */
void weft_trace_metrics(const weft_engine *engine, const weft_peer *peer, const weft_path *path,
                        weft_time now);
void weft_trace_mtu(const weft_engine *engine, const weft_peer *peer, const weft_path *path,
                    weft_time now);

/* `what` is "silent", "stalled" or "timed_out". */
void weft_trace_peer(const weft_engine *engine, const weft_peer *peer, const char *what,
                     weft_time now);

#endif
