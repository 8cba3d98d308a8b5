/* report.c: how the node speaks to the user, and what it says when a peer does not answer. */
#include <inttypes.h>
#include <stdio.h>

#include "common/node/internal.h"

void weft_tell_user(const char *host, uint64_t name, const char *message)
{
    char line[sizeof(weft_text) + 256];

    /* In one write, or lines of different ranks mix: newer glibc's fprintf makes one for each 128
     * bytes. */
    snprintf(line, sizeof line, "weft: %.200s, rank %" PRIu32 ": %s\n", host, (uint32_t)name,
             message);
    fputs(line, stderr);
}

void weft_report(const weft_node *node, const weft_text *text)
{
    weft_tell_user(node->engine.config.host, node->engine.config.name, text->string);
}

void weft_report_add_peer(const weft_peer *peer, weft_text *text)
{
    weft_text_add(text, "%s, rank %" PRIu32, peer->host->name, (uint32_t)peer->name);
}

void weft_report_add_address(const weft_device *device, const weft_address *address,
                             weft_text *text)
{
    weft_text_add(text, "%s %s ", device->rail.name, device->backend->name);
    device->backend->describe(address, text);
}

static void add_path_states(const weft_node *node, const weft_peer *peer, weft_text *text)
{
    WEFT_EACH_PATH (path, peer) {
        const weft_device *device = node->devices.items[path->carrier];
        if (!path->proven && path->probes == 0)
            continue;
        if (!weft_text_list_goes_on(text))
            return;
        weft_text_add(text, "\n  ");
        weft_report_add_address(device, &path->address, text);
        if (path->proven)
            weft_text_add(text, "  worked once; packets of up to %u bytes", path->mtu.current);
        else
            weft_text_add(text, "  no answer to %s%u probes",
                          path->probes == UINT8_MAX ? "over " : "", path->probes);
        if (device->last_error)
            weft_text_add(text, " (%s)", strerror(device->last_error));
    }
}

void weft_report_stall(const weft_node *node, const weft_peer *peer)
{
    const weft_engine_config *config = &node->engine.config;
    weft_time timeout = peer->contacted ? config->peer_timeout : config->connect_timeout;
    weft_text text = {0};

    weft_text_add(&text, "%s", peer->contacted ? "" : "no path yet to ");
    weft_report_add_peer(peer, &text);
    weft_text_add(
        &text, "%s %" PRIu64 " s, on any path. Check that host and its links. Still trying",
        peer->contacted ? ", has not answered for" : ": no answer for", WEFT_WARN_AFTER / WEFT_S);
    if (timeout)
        weft_text_add(&text, ", until btl_weft_%s_timeout (%" PRIu64 " s)",
                      peer->contacted ? "peer" : "connect", timeout / WEFT_S);
    weft_text_add(&text, ".");
    weft_report(node, &text);
}

void weft_report_failure(const weft_node *node, const weft_peer *peer, weft_status status)
{
    const weft_engine_config *config = &node->engine.config;
    weft_text text = {0};

    if (status == WEFT_ERR_UNREACHABLE) {
        weft_text_add(&text, "no path to ");
        weft_report_add_peer(peer, &text);
        weft_text_add(&text, ", after %" PRIu64 " s.", config->connect_timeout / WEFT_S);
        add_path_states(node, peer, &text);
        weft_text_add(&text,
                      "\nA firewall is likely: open a range of UDP or TCP ports, and set "
                      "btl_weft_port_min and btl_weft_port_range. eth needs both hosts on "
                      "one Ethernet segment. To wait longer, raise btl_weft_connect_timeout.");
    } else if (status == WEFT_ERR_TIMEOUT) {
        weft_report_add_peer(peer, &text);
        weft_text_add(&text, ", has taken no data for %" PRIu64 " s.",
                      config->peer_timeout / WEFT_S);
        add_path_states(node, peer, &text);
        weft_text_add(&text, "\nCheck that the host is up, its links, and any firewall between. To "
                             "wait longer, raise btl_weft_peer_timeout.");
    } else if (status == WEFT_ERR_PROTOCOL) {
        weft_report_add_peer(peer, &text);
        weft_text_add(&text, ", sent data that makes no sense. Check that both hosts have the same "
                             "Weft, and that the network between them does not damage packets.");
    } else {
        weft_text_add(&text, "out of memory. Give the rank more, or lower btl_weft_credit_window.");
    }
    weft_report(node, &text);
}
