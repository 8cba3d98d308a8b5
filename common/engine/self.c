#include "common/engine/self.h"

#include "common/engine/state.h"

weft_peer *weft_engine_add_self(weft_engine *engine)
{
    const weft_engine_config *config = &engine->config;
    weft_peer *self = weft_engine_add_peer(engine, config->name, config->secret, config->host);

    if (self)
        self->state = WEFT_PEER_SELF;
    return self;
}

void weft_self_send(weft_engine *engine, weft_peer *self, const weft_outgoing *outgoing)
{
    size_t length = weft_outgoing_length(outgoing);
    weft_message *message = weft_pool_get(&engine->pool, sizeof *message + length);

    if (!message)
        return;
    *message = (weft_message){.peer = self, .length = (uint32_t)length, .tag = outgoing->tag};
    uint8_t *out = message->data;
    for (size_t i = 0; i < WEFT_COUNT_OF(outgoing->parts); i++)
        out = weft_put_bytes(out, outgoing->parts[i].data, outgoing->parts[i].length);
    weft_list_append(&engine->messages, &message->link);
}

void weft_self_transfer(weft_engine *engine, weft_request *request, unsigned access)
{
    const weft_span *span = &request->span;
    uint8_t *target =
        weft_regions_find(&engine->regions, span->key, span->offset, span->length, access);

    if (target && access == WEFT_ACCESS_READ)
        memmove(span->local, target, span->length);
    else if (target && access == WEFT_ACCESS_WRITE)
        memmove(target, span->local, span->length);
    else if (target)
        weft_puts_keep_result(request, weft_atomic_apply(&request->atomic, target, span->length));
    weft_request_complete(engine, request, target ? WEFT_OK : WEFT_ERR_ACCESS);
}
