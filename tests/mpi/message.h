/* message.h: checked point-to-point messages on MPI_COMM_WORLD, singly or in batches. */
#ifndef EXERCISE_MESSAGE_H
#define EXERCISE_MESSAGE_H

#include <mpi.h>

#include "buffer.h"

enum {
    TAG_DATA,
    TAG_CUE,  /* an empty message that tells the peer to go on */
    TAG_SPARE /* the first of those that a case may number for itself */
};

typedef struct {
    label id;
    buffer memory;
} message;

/* Labels for a message from this rank, and for one to it. */
label to(int peer, int tag, size_t round, size_t size);
label from(int peer, int tag, size_t round, size_t size);

/* A buffer that holds the pattern, and one in which no byte is right yet. */
message message_outgoing(label id);
message message_incoming(label id);

/* Scribbles over the buffer, so that a transport that still reads it sends damage; frees it. */
void message_sent(message sent);

/* Checks the status, every byte and the guards; counts the payload and frees the buffer. */
void message_received(message received, const MPI_Status *status);

/* Each of these is one blocking call with all of the above around it. */
void message_send(label id);
void message_ssend(label id);
void message_receive(label id);

void cue_send(int peer);
void cue_receive(int peer);

/* Non-blocking operations in progress. Starts as {0}. */
typedef struct {
    message *messages;
    MPI_Request *requests;
    int count, capacity;
} batch;

void batch_send(batch *pending, label id);
void batch_ssend(batch *pending, label id);
void batch_receive(batch *pending, label id);

/* Scribbles over or checks each buffer as soon as its own request completes. Empties the batch. */
void batch_wait(batch *pending);

#endif
