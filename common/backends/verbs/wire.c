#include "common/backends/verbs/wire.h"

#define CALL_FORMAT 1
#define MTU_MAX     5

weft_address weft_verbs_address_of(const weft_verbs_endpoint *endpoint)
{
    weft_address address;
    uint8_t *out = weft_put_bytes(address.bytes, &endpoint->gid, sizeof endpoint->gid);

    out = weft_put(out, endpoint->qpn, 3);
    out = weft_put(out, endpoint->lid, 2);
    weft_put(out, endpoint->key, 8);
    return address;
}

weft_verbs_endpoint weft_verbs_endpoint_of(const weft_address *address)
{
    const uint8_t *rest = address->bytes + sizeof(weft_verbs_gid);
    weft_verbs_endpoint endpoint = {.qpn = (uint32_t)weft_peek(rest, 3),
                                    .lid = (uint16_t)weft_peek(rest + 3, 2),
                                    .key = weft_peek(rest + 5, 8)};

    memcpy(&endpoint.gid, address->bytes, sizeof endpoint.gid);
    return endpoint;
}

void weft_verbs_describe(const weft_address *address, weft_text *text)
{
    weft_verbs_endpoint endpoint = weft_verbs_endpoint_of(address);

    if (endpoint.lid)
        weft_text_add(text, "lid %u", endpoint.lid);
    else
        weft_ip_describe(&endpoint.gid, text);
    weft_text_add(text, " qp %u", endpoint.qpn);
}

bool weft_verbs_route_between(const weft_verbs_endpoint *from, const weft_verbs_endpoint *to,
                              bool always_global, weft_verbs_route *route)
{
    bool one_subnet = memcmp(&from->gid, &to->gid, WEFT_VERBS_PREFIX_SIZE) == 0;

    *route =
        (weft_verbs_route){.global = always_global || !from->lid || !one_subnet, .lid = to->lid};
    return !from->lid == !to->lid && weft_ip_is_v4(&from->gid) == weft_ip_is_v4(&to->gid);
}

void weft_verbs_put_call(uint8_t *out, const weft_verbs_call *call)
{
    out = weft_put(out, CALL_FORMAT, 1);
    out = weft_put(out, call->hang_up, 1);
    out = weft_put(out, call->mtu, 1);
    out = weft_put(out, call->reads, 1);
    out = weft_put(out, call->qpn, 4);
    out = weft_put(out, call->max_packet, 4);
    out = weft_put(out, call->generation, 8);
    out = weft_put(out, call->your_generation, 8);
    out = weft_put_bytes(out, &call->from, sizeof call->from);
    weft_put_bytes(out, &call->to, sizeof call->to);
}

bool weft_verbs_take_call(weft_slice bytes, weft_verbs_call *call)
{
    weft_reader reader = weft_reader_of(bytes.data, bytes.length);

    if (bytes.length != WEFT_VERBS_CALL_SIZE || weft_take(&reader, 1) != CALL_FORMAT)
        return false;
    uint64_t kind = weft_take(&reader, 1);
    call->hang_up = kind == 1;
    call->mtu = (uint8_t)weft_take(&reader, 1);
    call->reads = (uint8_t)weft_take(&reader, 1);
    call->qpn = (uint32_t)weft_take(&reader, 4);
    call->max_packet = (uint32_t)weft_take(&reader, 4);
    call->generation = weft_take(&reader, 8);
    call->your_generation = weft_take(&reader, 8);
    memcpy(&call->from, reader.next, sizeof call->from);
    memcpy(&call->to, reader.next + sizeof call->from, sizeof call->to);
    if (kind > 1 || call->generation == 0)
        return false;
    /* Queue pairs 0 and 1 belong to the subnet's management, and the last number to multicast. */
    return call->hang_up || (call->qpn > 1 && call->qpn < WEFT_VERBS_MASK_24 && call->mtu >= 1 &&
                             call->mtu <= MTU_MAX && call->max_packet >= WEFT_PACKET_MIN);
}

/* Scattered, so that a late packet of one connection is unlikely to fit the next. */
uint32_t weft_verbs_first_psn(uint64_t generation)
{
    return (uint32_t)(generation * UINT64_C(0x9e3779b97f4a7c15) >> 40);
}

void weft_verbs_put_place(uint8_t *out, const weft_verbs_place *place)
{
    out = weft_put(out, place->address, 8);
    out = weft_put(out, place->key, 4);
    weft_put(out, place->length, 4);
}

bool weft_verbs_take_notice(uint32_t value, weft_slice bytes, weft_verbs_notice *notice)
{
    weft_reader reader = weft_reader_of(bytes.data, bytes.length);
    weft_verbs_place *place = &notice->place;
    uint32_t kind = value >> 24;

    if (kind == WEFT_VERBS_PACKET || kind > WEFT_VERBS_BYE)
        return false;
    *notice = (weft_verbs_notice){.kind = kind, .number = value & WEFT_VERBS_MASK_24};
    if (kind != WEFT_VERBS_OFFER && kind != WEFT_VERBS_INVITE)
        return bytes.length == 0;
    place->address = weft_take(&reader, 8);
    place->key = (uint32_t)weft_take(&reader, 4);
    place->length = (uint32_t)weft_take(&reader, 4);
    notice->head = (weft_slice){reader.next, reader.left};
    return !reader.failed && place->length > 0 && place->length <= WEFT_VERBS_BODY_MAX &&
           reader.left <= (kind == WEFT_VERBS_OFFER ? WEFT_VERBS_HEAD_MAX : 0);
}
