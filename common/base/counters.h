/* counters.h: what a process counts, in one table. */
#ifndef WEFT_COUNTERS_H
#define WEFT_COUNTERS_H

#include <stdint.h>

#define WEFT_COUNTERS(X)                                                                           \
    X(tiny_messages)       /* sent, fitting one envelope */                                        \
    X(small_messages)      /* sent eagerly in several packets */                                   \
    X(held_messages)       /* held back to leave packed with the rest of a burst */                \
    X(gets)                /* begun here: one for each large message received */                   \
    X(puts)                /* begun here */                                                        \
    X(atomics)             /* likewise */                                                          \
    X(packets_sent)        /* of every kind */                                                     \
    X(packets_received)    /* and accepted */                                                      \
    X(send_calls)          /* batches handed to a backend */                                       \
    X(lone_acks)           /* packets that carried acknowledgements only */                        \
    X(pings)               /* packets sent because an acknowledgement was late */                  \
    X(resends)             /* packets taken for lost, whose data was framed again */               \
    X(duplicates)          /* packets received whose data had all arrived before */                \
    X(credit_stalls)       /* times that a message had to wait for the receiver's credit */        \
    X(pool_overruns)       /* packets dropped by the kernel because every envelope was full */     \
    X(connections)         /* made or accepted, by backends that have them */                      \
    X(resets)              /* connections that broke */                                            \
    X(placed_bytes)        /* read by the kernel straight into the user's buffer */                \
    X(pinned_bytes)        /* sent from the user's pages with no copy */                           \
    X(registrations)       /* of the user's memory with an adapter */                              \
    X(cache_hits)          /* times that it was registered already */                              \
    X(cache_evictions)     /* registrations dropped to make room */                                \
    X(cache_invalidations) /* registrations dropped because their memory was given back */         \
    X(pin_failures)        /* times that memory could not be registered, and was copied */         \
    X(rdma_reads)          /* posted here */                                                       \
    X(rdma_writes)         /* likewise */                                                          \
    X(failovers)           /* times that a path fell silent, and its traffic moved to another */   \
    X(repairs)             /* times that such a path came back */                                  \
    X(mtu_drops)           /* times that a path was found to drop long packets */                  \
    X(naps)                /* times that a waiting rank gave up its CPU */                         \
    X(damaged)             /* packets and frames with a wrong checksum */                          \
    X(rejected)            /* packets that were malformed or meant for someone else */             \
    X(helper_polls)        /* polls made by the helper thread while the program computed */

typedef struct {
#define WEFT_COUNTER_FIELD(name) uint64_t name;
    WEFT_COUNTERS(WEFT_COUNTER_FIELD)
#undef WEFT_COUNTER_FIELD
} weft_counters;

#endif
