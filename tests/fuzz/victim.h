/* victim.h: an engine whose one peer is played by the fuzzer. It starts in contact on every
 * device, with regions exposed and a request of each kind outstanding, and is the same for every
 * input. */
#ifndef FUZZ_VICTIM_H
#define FUZZ_VICTIM_H

#include "common/engine/rma/records.h"
#include "common/engine/state.h"
#include "tests/fuzz/areas.h"

/* The first two share a rail. */
enum {
    VICTIM_UDP,
    VICTIM_TCP,
    VICTIM_OTHER_UDP,
    VICTIM_VERBS,
    VICTIM_DEVICES,
};

/* What its first requests are, which take their ids in this order. The get has two chunks. */
enum {
    VICTIM_PUT,
    VICTIM_ATOMIC,
    VICTIM_GET,
    VICTIM_SEND,
    VICTIM_REQUESTS,
};

enum {
    VICTIM_WINDOW, /* grants everything */
    VICTIM_READ_ONLY,
    VICTIM_WRITE_ONLY,
    VICTIM_REGIONS,
};

#define VICTIM_CHUNK 2048

typedef struct {
    weft_engine engine;
    weft_peer *peer;
    weft_time now;
    weft_key keys[VICTIM_REGIONS];
    weft_request requests[VICTIM_REQUESTS];
    bool busy[VICTIM_REQUESTS];
    unsigned full;      /* a bit for each device whose backend takes no packet */
    unsigned failures;  /* of peers */
    uint32_t delivered; /* a digest of the messages, each as its stream held it */
} fuzz_victim;

/* What an engine needs of its owner, who here sends nothing anywhere. */
weft_engine_config victim_config(fuzz_victim *victim);

void victim_open(fuzz_victim *victim, bool checksum);
void victim_close(fuzz_victim *victim);

/* Lets time pass, and takes the messages and the completions. */
void victim_poll(fuzz_victim *victim, weft_time span);

void victim_receive(fuzz_victim *victim, unsigned device_id, weft_slice packet);

/* The engine's answer, once it is seen to lie in memory that the peer may write. */
uint8_t *victim_locate(fuzz_victim *victim, unsigned device_id, weft_slice head,
                       size_t body_length);

/* Does nothing while that slot's request is outstanding. */
void victim_request(fuzz_victim *victim, unsigned slot, unsigned kind, size_t length);

/* Withdraws a region, or if that has been done exposes it again. */
void victim_toggle_region(fuzz_victim *victim, unsigned region);

/* --- What the peer would write. Each returns the position after it. --- */

uint8_t *victim_put_header(uint8_t *out, unsigned device_id, uint32_t number, uint8_t flags);
uint8_t *victim_put_hello(uint8_t *out, unsigned device_id, uint64_t name, bool checksum);

/* A record of each type, as the control stream holds them. The long put takes the next chunk. */
uint8_t *victim_put_records(uint8_t *out);

/* Atomic operations of each kind, on words of either width and any alignment. */
uint8_t *victim_put_atomics(uint8_t *out);

/* A few messages, as their stream holds them. */
uint8_t *victim_put_messages(uint8_t *out);

#endif
