/* request.h: a send, a get, a put or an atomic operation, from when it is handed in until it
 * completes. */
#ifndef WEFT_REQUEST_H
#define WEFT_REQUEST_H

#include "common/base/list.h"
#include "common/base/status.h"
#include "common/engine/atomics.h"
#include "common/engine/outbox.h"
#include "common/memory/regions.h"

/* The same length of memory here and at a peer. */
typedef struct {
    void *local;
    size_t length;
    weft_key key;    /* the peer's region */
    uint64_t offset; /* in that region */
} weft_span;

/* The caller owns the request, and keeps it and the memory that it names until it completes. */
typedef struct weft_request {
    /* The caller sets these. The engine never calls `done`: it queues the completed request. */
    void (*done)(struct weft_request *request);
    union {
        weft_outgoing message; /* for a send */
        struct {
            weft_span span;     /* for the others */
            weft_atomic atomic; /* `span.local` takes the word as it was, or is NULL */
        };
    };

    /* The engine sets these. */
    weft_link link;
    weft_status status;
    bool complete;
    bool on_behalf; /* not the caller's: a get by which this end carries out a peer's put */
    bool is_atomic;
    uint32_t id;        /* of a put or an atomic operation */
    uint32_t chunks;    /* of a get: asked for and not yet here */
    uint64_t position;  /* a send: the stream offset after it. A get: bytes asked for so far */
    weft_key local_key; /* the region that holds `span.local`, where a peer depends on one */
} weft_request;

#endif
