#include "common/engine/stream/inbox.h"

#include "common/base/units.h"

typedef struct {
    weft_link link;
    weft_range range;
    uint8_t data[];
} segment;

static segment *segment_of(weft_link *link)
{
    return WEFT_CONTAINER(link, segment, link);
}

static void drop_first_segment(weft_inbox *inbox, weft_pool *pool)
{
    segment *first = segment_of(weft_list_pop(&inbox->early));
    size_t length = first->range.end - first->range.start;

    inbox->early_bytes -= length;
    weft_pool_put(pool, first, sizeof *first + length);
}

void weft_message_free(weft_message *message, weft_pool *pool)
{
    weft_pool_put(pool, message, sizeof *message + message->length);
}

void weft_inbox_init(weft_inbox *inbox, struct weft_peer *peer, uint64_t offset)
{
    *inbox = (weft_inbox){.peer = peer, .received = offset};
    weft_list_init(&inbox->early);
}

void weft_inbox_destroy(weft_inbox *inbox, weft_pool *pool)
{
    while (!weft_list_empty(&inbox->early))
        drop_first_segment(inbox, pool);
    if (inbox->partial)
        weft_message_free(inbox->partial, pool);
    weft_inbox_init(inbox, inbox->peer, inbox->received);
}

/* Copies those of the bytes that no segment holds yet. Works down from the high end, where new
 * bytes usually belong. */
static weft_status keep_early(weft_inbox *inbox, weft_pool *pool, uint64_t offset, weft_slice bytes)
{
    uint64_t end = offset + bytes.length;

    for (weft_link *at = inbox->early.previous; end > offset; at = at->previous) {
        weft_range below = at == &inbox->early ? (weft_range){0, 0} : segment_of(at)->range;
        uint64_t start = weft_max(offset, below.end);
        if (start < end) {
            segment *hole = weft_pool_get(pool, sizeof *hole + (end - start));
            if (!hole)
                return WEFT_ERR_NO_MEMORY;
            hole->range = (weft_range){start, end};
            memcpy(hole->data, (const uint8_t *)bytes.data + (start - offset), end - start);
            weft_list_insert_after(at, &hole->link);
            inbox->early_bytes += end - start;
        }
        end = weft_min(end, below.start);
    }
    return WEFT_OK;
}

/* Gathers the prefix, which may be split like anything else. Sets `partial` once it is whole. */
static weft_status read_prefix(weft_inbox *inbox, weft_pool *pool, weft_reader *in)
{
    size_t taken = weft_min(WEFT_WIRE_PREFIX - inbox->prefix_length, in->left);
    const uint8_t *prefix = weft_take_bytes(in, taken);

    inbox->received += taken;
    if (taken < WEFT_WIRE_PREFIX) {
        memcpy(inbox->prefix + inbox->prefix_length, prefix, taken);
        inbox->prefix_length = (inbox->prefix_length + taken) % WEFT_WIRE_PREFIX;
        if (inbox->prefix_length > 0)
            return WEFT_OK;
        prefix = inbox->prefix;
    }

    uint32_t length = (uint32_t)weft_peek(prefix, WEFT_WIRE_PREFIX) & 0xffffff;
    if (length > WEFT_MESSAGE_MAX)
        return WEFT_ERR_PROTOCOL;
    weft_message *message = weft_pool_get(pool, sizeof *message + length);
    if (!message)
        return WEFT_ERR_NO_MEMORY;
    message->peer = inbox->peer;
    message->end = inbox->received + length;
    message->length = length;
    message->tag = prefix[3];
    inbox->partial = message;
    return WEFT_OK;
}

/* Takes bytes that start at or below `received`. */
static weft_status read_in_order(weft_inbox *inbox, weft_pool *pool, uint64_t offset,
                                 weft_slice bytes, weft_link *complete)
{
    weft_reader in = weft_reader_of(bytes.data, bytes.length);

    weft_take_bytes(&in, weft_min(inbox->received - offset, in.left));
    while (in.left > 0) {
        weft_status status = inbox->partial ? WEFT_OK : read_prefix(inbox, pool, &in);
        weft_message *message = inbox->partial;
        if (!message)
            return status;

        size_t missing = message->end - inbox->received;
        size_t taken = weft_min(missing, in.left);
        memcpy(message->data + (message->length - missing), weft_take_bytes(&in, taken), taken);
        inbox->received += taken;
        if (taken == missing) {
            weft_list_append(complete, &message->link);
            inbox->partial = NULL;
        }
    }
    return WEFT_OK;
}

weft_status weft_inbox_add(weft_inbox *inbox, weft_pool *pool, uint64_t offset, weft_slice bytes,
                           weft_link *complete)
{
    if (offset > inbox->received)
        return keep_early(inbox, pool, offset, bytes);

    weft_status status = read_in_order(inbox, pool, offset, bytes, complete);
    while (status == WEFT_OK && weft_inbox_has_gap(inbox)) {
        const segment *first = segment_of(inbox->early.next);
        if (first->range.start > inbox->received)
            break;
        bytes = (weft_slice){first->data, first->range.end - first->range.start};
        status = read_in_order(inbox, pool, first->range.start, bytes, complete);
        drop_first_segment(inbox, pool);
    }
    return status;
}
