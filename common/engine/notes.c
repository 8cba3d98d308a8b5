#include "common/engine/notes.h"

#include "common/engine/state.h"

/* Like a hello, it may reach a stranger, and so shows neither end's secret. */
void weft_engine_send_note(weft_engine *engine, const weft_note *note)
{
    const weft_engine_config *config = &engine->config;
    weft_header header = {.token = weft_wire_token(note->secret, note->remote_device),
                          .route = WEFT_WIRE_UNROUTED,
                          .flags = WEFT_WIRE_CHECKED};
    weft_wire_note frame = {.name = config->name,
                            .masked_secret =
                                config->secret ^ weft_wire_mask(note->secret, config->name),
                            .device_id = (uint8_t)note->device_id};
    uint8_t head[WEFT_PACKET_MIN - WEFT_NOTE_MAX];
    size_t length =
        (size_t)(weft_wire_put_note(weft_wire_put_header(head, &header), &frame) - head);
    weft_packet packet = {.head = head,
                          .head_length = (uint32_t)length,
                          .body = note->body.data,
                          .body_length = (uint32_t)note->body.length};

    weft_wire_seal(head, length, note->body);
    config->emit(config->context, note->device_id, note->address, &packet, 1);
}

bool weft_notes_receive(weft_engine *engine, unsigned device_id, const weft_address *from,
                        const weft_frames *frames)
{
    const weft_engine_config *config = &engine->config;
    const weft_wire_note *frame = &frames->note;
    weft_note note = {.device_id = device_id,
                      .address = from,
                      .remote_device = frame->device_id,
                      .secret = frame->masked_secret ^ weft_wire_mask(config->secret, frame->name),
                      .name = frame->name,
                      .body = frames->payload};

    if (!(frames->header.flags & WEFT_WIRE_CHECKED) || !config->note)
        return false;
    config->note(config->context, &note);
    return true;
}
