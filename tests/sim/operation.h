/* operation.h: one message, get or put of a flow, from its start until it has been checked. */
#ifndef SIM_OPERATION_H
#define SIM_OPERATION_H

#include "tests/sim/workload.h"

/* The operations that one host has begun. */
typedef struct {
    weft_link live;
    weft_link watched; /* finished transfers, whose buffers must not change */
    unsigned watched_count;
    weft_link *undelivered; /* messages, in order, by receiver; SIM_HOSTS_MAX lists */
} sim_operations;

void sim_operations_init(sim_operations *operations);
void sim_operations_destroy(sim_operations *operations);

void sim_operation_begin(sim_operations *operations, sim_flow *flow);

/* Checks that a message is the next that the owner of `operations` sent to `receiver`. */
void sim_operation_deliver(sim_operations *operations, const sim_host *receiver,
                           const weft_message *message);

#endif
