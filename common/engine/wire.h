/* wire.h: the packet format of docs/wire-format.md, and nothing about what packets mean. */
#ifndef WEFT_WIRE_H
#define WEFT_WIRE_H

#include "common/engine/engine.h"
#include "common/memory/ranges.h"

#define WEFT_WIRE_HEADER      17
#define WEFT_WIRE_CHECKSUM    4
#define WEFT_WIRE_CREDIT      7  /* a credit frame */
#define WEFT_WIRE_CONTENT_MAX 9  /* what a stream or data frame puts before its payload */
#define WEFT_WIRE_FLOW        2  /* what precedes the acknowledgement of a flow */
#define WEFT_WIRE_ACK_MIN     15 /* room that an acknowledgement needs for its first range */
#define WEFT_WIRE_HELLO_MAX   (WEFT_WIRE_HEADER + WEFT_WIRE_CHECKSUM + 40 + WEFT_HOST_MAX)
#define WEFT_WIRE_ACKS_MAX    4  /* acknowledgement frames in a packet */
#define WEFT_WIRE_RANGES_MAX  32 /* ranges in one of them */
#define WEFT_WIRE_OFFSET_BITS 48 /* of a stream offset */
#define WEFT_WIRE_NUMBER_BITS 32 /* of a packet number */
#define WEFT_WIRE_FLOW_SHIFT  28 /* a header's route has the packet's flow above this */
#define WEFT_WIRE_UNROUTED    UINT32_MAX

/* In a stream each message follows a prefix: three bytes of length and one of tag. */
#define WEFT_WIRE_PREFIX 4

/* All that precedes a tiny message when it carries the usual acknowledgement. */
#define WEFT_WIRE_TINY_OVERHEAD 36

enum {
    WEFT_WIRE_NUMBERED = 1, /* the packet has a number, and is to be acknowledged */
    WEFT_WIRE_URGENT = 2,   /* ...without delay */
    WEFT_WIRE_CHECKED = 4,  /* a checksum follows the header */
    WEFT_WIRE_LIVE = 8,     /* a long packet's body may have changed since it was summed */
};

/* What a packet's payload is part of. The two streams come first: they index arrays. */
typedef enum {
    WEFT_CONTENT_MESSAGES, /* the stream of the user's messages */
    WEFT_CONTENT_CONTROL,  /* the stream of the engine's own records */
    WEFT_CONTENT_DATA,     /* a chunk of a get or a put */
    WEFT_CONTENT_NONE,
} weft_content;

#define WEFT_STREAMS 2

typedef struct {
    uint64_t token;  /* of the receiver's device */
    uint32_t route;  /* the receiver's name for the path, or WEFT_WIRE_UNROUTED */
    uint32_t number; /* the low bits */
    uint8_t flags;
} weft_header;

/* All that a stranger needs in order to answer. */
typedef struct {
    uint64_t name;
    uint64_t masked_secret; /* the sender's */
    uint64_t credit;
    uint32_t route; /* the sender's name for the path */
    uint32_t max_packet;
    uint32_t capacity;
    uint8_t device_id; /* the sender's */
    uint8_t rail;      /* of that device */
    uint8_t checking;  /* a weft_checking */
    bool wants_answer;
    bool unlikely; /* the path was tried only as a last resort */
    char host[WEFT_HOST_MAX];
} weft_hello;

/* What precedes a note's body. */
typedef struct {
    uint64_t name;
    uint64_t masked_secret; /* these three are the sender's */
    uint8_t device_id;
} weft_wire_note;

typedef struct {
    uint32_t largest; /* the low bits */
    uint32_t delay_us;
    uint8_t path;
    uint8_t flow;
    uint8_t count;
    /* Distances below `largest`, nearest first; the first range starts at 0. */
    weft_range below[WEFT_WIRE_RANGES_MAX];
} weft_ack;

/* A decoded packet. A part is valid only if the field that announces it says so. */
typedef struct {
    weft_header header;
    bool has_hello;
    bool has_note; /* its body is the payload */
    bool has_credit;
    bool has_close;
    uint8_t ack_count;
    weft_content content;
    uint32_t chunk;  /* for WEFT_CONTENT_DATA */
    uint64_t offset; /* in the chunk, or the low bits of that in the stream */
    uint64_t credit; /* the low bits */
    weft_slice payload;
    uint32_t body_checksum; /* of a long packet that is checked */
    weft_hello hello;
    weft_wire_note note;
    weft_ack acks[WEFT_WIRE_ACKS_MAX];
} weft_frames;

/* Hellos go to addresses that are only candidates, where a stranger may be listening. So no packet
 * shows a secret. A token opens only the device that the packet was meant for, and the sender's
 * secret lies under a mask that only the receiver's can remove. */
uint64_t weft_wire_token(uint64_t receiver_secret, unsigned receiver_device);
uint64_t weft_wire_mask(uint64_t receiver_secret, uint64_t sender_name);

/* Checks a whole packet and takes it apart. Safe for any bytes. `frames` points into `packet`. */
bool weft_wire_decode(const uint8_t *packet, size_t length, weft_frames *frames);

/* The same for the head of a packet whose payload lies elsewhere. `frames` gets no pointer to it.
 */
bool weft_wire_decode_head(weft_slice head, size_t payload_length, weft_frames *frames);

/* Fills in the checksum of a packet whose header says that it has one. */
void weft_wire_seal(uint8_t *head, size_t head_length, weft_slice payload);

/* The same for a long packet. Its head must be believed before its body is stored, so each has a
 * checksum of its own. The body's goes in the last bytes of the head. */
void weft_wire_seal_long(uint8_t *head, size_t head_length, weft_slice body);

/* False if the packet, or the head of a long one, says that it has a checksum, and that is wrong.
 * Safe for any bytes. */
bool weft_wire_intact(const uint8_t *packet, size_t length);

/* The token of what is at least a header long, whatever else may be wrong with it. */
static inline uint64_t weft_wire_peek_token(const uint8_t *packet)
{
    return weft_peek(packet + 1, 8);
}

/* Each writer returns the position after what it wrote. */
uint8_t *weft_wire_put_header(uint8_t *out, const weft_header *header);
uint8_t *weft_wire_put_hello(uint8_t *out, const weft_hello *hello);
uint8_t *weft_wire_put_note(uint8_t *out, const weft_wire_note *note);
uint8_t *weft_wire_put_credit(uint8_t *out, uint64_t limit);
uint8_t *weft_wire_put_close(uint8_t *out);

/* The acknowledgement that must follow is of this flow of its path. */
uint8_t *weft_wire_put_flow(uint8_t *out, uint8_t flow);

/* Whatever follows this frame is ignored. */
uint8_t *weft_wire_put_padding(uint8_t *out);

/* The payload follows this frame, and ends the packet. `chunk` matters for data only. */
uint8_t *weft_wire_put_content(uint8_t *out, weft_content content, uint32_t chunk, uint64_t offset);

static inline size_t weft_wire_content_size(weft_content content)
{
    return content == WEFT_CONTENT_DATA ? WEFT_WIRE_CONTENT_MAX : 1 + WEFT_WIRE_OFFSET_BITS / 8;
}

static inline size_t weft_wire_header_size(bool checked)
{
    return WEFT_WIRE_HEADER + (checked ? WEFT_WIRE_CHECKSUM : 0);
}

/* Makes the head of one packet that of another, unsealed. Its only frame, which has payload, begins
 * at `frame`. */
static inline void weft_wire_patch(uint8_t *head, uint8_t *frame, weft_content content,
                                   uint64_t number, uint64_t offset, bool urgent)
{
    head[0] = (uint8_t)((head[0] & ~WEFT_WIRE_URGENT) | (urgent ? WEFT_WIRE_URGENT : 0));
    weft_put(head + WEFT_WIRE_HEADER - 4, number, 4);
    if (content == WEFT_CONTENT_DATA)
        weft_put(frame + WEFT_WIRE_CONTENT_MAX - 4, offset, 4);
    else
        weft_put(frame + 1, offset, WEFT_WIRE_OFFSET_BITS / 8);
}

/* Writes as many of the highest ranges of `numbers`, which is not empty, as fit in `room`, which is
 * at least WEFT_WIRE_ACK_MIN. */
uint8_t *weft_wire_put_ack(uint8_t *out, size_t room, uint8_t path, const weft_ranges *numbers,
                           uint32_t delay_us);

/* The value nearest to `expected` whose low `bits` bits are `low`. */
static inline uint64_t weft_wire_expand(uint64_t low, unsigned bits, uint64_t expected)
{
    uint64_t half = UINT64_C(1) << (bits - 1);
    uint64_t lowest = expected > half ? expected - half : 0;
    return lowest + ((low - lowest) & (2 * half - 1));
}

#endif
