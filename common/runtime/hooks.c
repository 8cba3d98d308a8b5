/* hooks.c: what the engine asks of the devices, and the devices of the engine. */
#include "common/runtime/internal.h"

size_t weft_hook_emit(void *context, unsigned device_id, const weft_address *to,
                      const weft_packet *packets, size_t count)
{
    weft_node *node = context;
    weft_device *device = node->devices.items[device_id];

    node->poller.used_at = node->poller.now;
    device->last_error = 0;
    size_t taken = device->backend->send(device, to, packets, count);
    if (device->last_error)
        node->reporter.errors[device_id] = (weft_send_error){*to, device->last_error};
    weft_helper_rouse(node);
    return taken;
}

bool weft_hook_reach(void *context, unsigned device_id, const weft_address *to)
{
    const weft_node *node = context;
    weft_device *device = node->devices.items[device_id];

    return !device->backend->reach || device->backend->reach(device, to);
}

void weft_hook_disconnect(void *context, unsigned device_id, const weft_address *address)
{
    const weft_node *node = context;
    weft_device *device = node->devices.items[device_id];

    if (device->backend->disconnect)
        device->backend->disconnect(device, address);
}

void weft_hook_reconnect(void *context, unsigned device_id, const weft_address *address, bool reset)
{
    weft_device *device = ((weft_node *)context)->devices.items[device_id];
    device->backend->reconnect(device, address, reset);
}

bool weft_hook_probe(void *context, unsigned device_id, const weft_address *address, unsigned mtu)
{
    weft_device *device = ((weft_node *)context)->devices.items[device_id];
    return device->backend->probe(device, address, mtu);
}

bool weft_hook_pin(void *context, unsigned device_id, const weft_address *to, weft_slice whole,
                   weft_slice piece)
{
    const weft_node *node = context;
    weft_device *device = node->devices.items[device_id];

    return device->backend->pin(device, to, whole, piece);
}

uint32_t weft_hook_max_packet(void *context, unsigned device_id, const weft_address *to)
{
    return weft_device_max_packet(((weft_node *)context)->devices.items[device_id], to);
}

static unsigned device_id_of(const weft_node *node, const weft_device *device)
{
    unsigned device_id = 0;

    while (node->devices.items[device_id] != device)
        device_id++;
    return device_id;
}

static uint8_t *locate(void *context, weft_device *device, weft_slice head, size_t body_length)
{
    weft_node *node = context;
    return weft_engine_locate(node->engine, device_id_of(node, device), head, body_length);
}

static void placed(void *context, weft_device *device, weft_slice head, size_t body_length)
{
    weft_node *node = context;
    weft_engine_receive_placed(node->engine, device_id_of(node, device), head, body_length,
                               node->poller.now);
}

static bool borrow(void *context, weft_device *device, weft_slice head, size_t body_length,
                   weft_loan *loan)
{
    weft_node *node = context;
    return weft_engine_borrow(node->engine, device_id_of(node, device), head, body_length, loan);
}

static void repay(void *context, weft_device *device, weft_loan *loan, weft_slice head,
                  size_t body_length, bool arrived)
{
    weft_node *node = context;
    weft_engine_repay(node->engine, device_id_of(node, device), loan, head, body_length, arrived,
                      node->poller.now);
}

static void on_event(void *context, weft_device *device, const weft_address *address,
                     const weft_event *event)
{
    weft_node *node = context;
    weft_engine_on_event(node->engine, device_id_of(node, device), address, event,
                         node->poller.now);
}

static unsigned connection_mtu(void *context, weft_device *device, const weft_address *address)
{
    const weft_node *node = context;
    return weft_engine_connection_mtu(node->engine, device_id_of(node, device), address);
}

static void moved(void *context, weft_device *device, const weft_address *was,
                  const weft_address *now)
{
    weft_node *node = context;

    weft_engine_redirect(node->engine, device_id_of(node, device), was, now);
    weft_links_on_resolved(&node->links);
}

weft_device_hooks weft_hooks_of(weft_node *node)
{
    return (weft_device_hooks){.context = node,
                               .locate = locate,
                               .placed = placed,
                               .borrow = borrow,
                               .repay = repay,
                               .event = on_event,
                               .mtu = connection_mtu,
                               .moved = moved};
}
