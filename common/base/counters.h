/* counters.h: what a process counts, in one table. The report, the MPI_T variables and
 * docs/counters.md come from it, so a released name never goes away. */
#ifndef WEFT_COUNTERS_H
#define WEFT_COUNTERS_H

#include <stddef.h>
#include <stdint.h>

#define WEFT_COUNTERS(X)                                                                           \
    X(tiny_messages, "Messages sent in one envelope, Open MPI's own control messages among them")  \
    X(small_messages, "Messages sent eagerly in several packets")                                  \
    X(large_messages, "Messages sent by rendezvous")                                               \
    X(held_messages, "Messages held back to leave packed with the rest of a burst")                \
    X(gets, "Gets begun here: one-sided, and one for each large message received")                 \
    X(puts, "Puts begun here")                                                                     \
    X(atomics, "Atomic operations begun here")                                                     \
    X(packets_sent, "Packets sent, of every kind")                                                 \
    X(packet_bytes, "Bytes in those packets")                                                      \
    X(packets_received, "Packets received and accepted")                                           \
    X(send_calls, "Batches of packets handed to a backend")                                        \
    X(lone_acks, "Packets sent with nothing but acknowledgements")                                 \
    X(pings, "Packets sent because an acknowledgement was late")                                   \
    X(resends, "Packets taken for lost, whose data was sent again")                                \
    X(duplicates, "Packets received whose data had all arrived before")                            \
    X(credit_stalls, "Times that a message had to wait for the receiver's credit")                 \
    X(pool_overruns, "Packets that arrived while every envelope was full")                         \
    X(connections, "Connections made or accepted, by tcp and verbs")                               \
    X(resets, "Connections that broke")                                                            \
    X(placed_bytes, "Bytes stored straight into the user's buffer")                                \
    X(pinned_bytes, "Bytes sent from the user's pages with no copy")                               \
    X(pushed_bytes, "Bytes of large messages sent before their receiver asked")                    \
    X(stashed_bytes,                                                                               \
      "Bytes of large messages that came before their receive was matched, and were copied")       \
    X(registrations, "Registrations of the user's memory with an adapter")                         \
    X(cache_hits, "Times that the memory was registered already")                                  \
    X(cache_evictions, "Registrations dropped to make room")                                       \
    X(cache_invalidations, "Registrations dropped because their memory was given back")            \
    X(pin_failures, "Times that memory could not be registered, and was copied")                   \
    X(rdma_reads, "RDMA reads posted here")                                                        \
    X(rdma_writes, "RDMA writes posted here")                                                      \
    X(searches, "Times that a peer was silent for so long that every address was tried")           \
    X(failovers, "Times that a path fell silent, and its traffic moved to another")                \
    X(repairs, "Times that such a path came back")                                                 \
    X(trials, "Times that other flows or another backend carried bulk data, to be measured")       \
    X(flows_added, "Times that a further flow raised the rate to a peer, and was kept")            \
    X(backend_changes, "Times that another backend proved quicker, and took over some sizes")      \
    X(mtu_drops, "Times that a path was found to drop long packets")                               \
    X(naps, "Times that a waiting rank gave up its CPU")                                           \
    X(damaged, "Packets and frames with a wrong checksum")                                         \
    X(rejected, "Packets and connections that were malformed or meant for someone else")           \
    X(helper_polls, "Polls made by the helper thread while the program computed")

typedef struct {
#define WEFT_COUNTER_FIELD(name, meaning) uint64_t name;
    WEFT_COUNTERS(WEFT_COUNTER_FIELD)
#undef WEFT_COUNTER_FIELD
} weft_counters;

typedef struct {
    const char *name;
    const char *meaning;
    size_t offset; /* in weft_counters */
} weft_counter;

/* Ends with a row that has no name. */
extern const weft_counter weft_counter_table[];

static inline uint64_t weft_counter_value(const weft_counters *counters, const weft_counter *row)
{
    return *(const uint64_t *)((const char *)counters + row->offset);
}

#endif
