#include "common/report/report.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define LINE_MAX_BYTES (sizeof(weft_text) + 256)

/* Launchers forward a rank's pipe in pieces of 4,096 bytes, and mix the pieces of different ranks.
 * So a long report waits for the launcher, for a second in all, or its lines would be cut. */
static void await_launcher(void)
{
    static int milliseconds_left = 1000;
    struct stat about;
    int backlog = 0;

    if (fstat(STDERR_FILENO, &about) != 0 || !S_ISFIFO(about.st_mode))
        return;
    for (; milliseconds_left > 0 && ioctl(STDERR_FILENO, FIONREAD, &backlog) == 0 &&
           backlog + LINE_MAX_BYTES > 4096;
         milliseconds_left--)
        usleep(1000);
}

void weft_tell_user(const char *host, uint64_t name, const char *message)
{
    char line[LINE_MAX_BYTES];

    /* In one write, or lines of different ranks mix: newer glibc's fprintf makes one for each 128
     * bytes. */
    snprintf(line, sizeof line, "weft: %.200s, rank %" PRIu32 ": %s\n", host, (uint32_t)name,
             message);
    fputs(line, stderr);
}

void weft_report(const weft_reporter *reporter, const char *format, ...)
{
    const weft_engine_config *config = weft_engine_describe(reporter->engine).config;
    weft_text text = {0};
    va_list arguments;

    va_start(arguments, format);
    weft_text_vadd(&text, format, arguments);
    va_end(arguments);
    if (reporter->draining)
        await_launcher();
    weft_tell_user(config->host, config->name, text.string);
}

weft_text weft_peer_label(const weft_peer *peer)
{
    weft_peer_info info = weft_peer_describe(peer);
    weft_text text = {0};

    weft_text_add(&text, "%s, rank %" PRIu32, info.host, (uint32_t)info.name);
    return text;
}

static void add_path_states(const weft_reporter *reporter, const weft_peer *peer, weft_text *text)
{
    WEFT_EACH_PATH_INFO (path, peer) {
        const weft_send_error *latest = &reporter->errors[path.device_id];
        int error = weft_presence_error(reporter->presence, peer, path.id);
        /* The device's latest error may be about another peer. */
        if (!error && memcmp(&latest->to, path.address, sizeof latest->to) == 0)
            error = latest->error;
        if (path.state == WEFT_PATH_PROBING && path.probes == 0)
            continue;
        if (!weft_text_list_goes_on(text))
            return;
        weft_text_add(
            text, "\n  %s",
            weft_device_label(reporter->devices->items[path.device_id], path.address).string);
        if (path.state != WEFT_PATH_PROBING)
            weft_text_add(text, "  worked once; packets of up to %u bytes", path.mtu);
        else
            weft_text_add(text, "  no answer to %s%u probes",
                          path.probes == UINT8_MAX ? "over " : "", path.probes);
        if (error)
            weft_text_add(text, " (%s)", strerror(error));
    }
}

#define IF_FIREWALL                                                                                \
    " If there is a firewall, open a range of ports, and set btl_weft_port_min and "               \
    "btl_weft_port_range."

static const char *const findings[] = {
    [WEFT_PRESENCE_UNASKED] =
        "Without the tcp backend Weft cannot tell why. Check that the rank is not stopped, that "
        "its host is up, and its links." IF_FIREWALL,
    [WEFT_PRESENCE_SILENT] = "Its host does not answer either, so Weft cannot tell why. Check "
                             "that the host is up, and its links." IF_FIREWALL,
    [WEFT_PRESENCE_UNREACHABLE] = "The network reports that its host cannot be reached. Check that "
                                  "the host is up, its links, and the routes to it." IF_FIREWALL,
    [WEFT_PRESENCE_REFUSED] = "Its host refuses calls to it: the rank has ended, or a firewall "
                              "rejects them." IF_FIREWALL,
    [WEFT_PRESENCE_ENDED] = "It has ended, or is in another network namespace of this host.",
    [WEFT_PRESENCE_RUNNING] = ("The rank is running, so the network drops or damages its packets. "
                               "Check the links' error counters and MTUs."),
};

static const char *timeout_name(const weft_reporter *reporter, const weft_peer *peer)
{
    return weft_engine_awaits_repair(reporter->engine, peer) ? "btl_weft_peer_timeout"
                                                             : "btl_weft_connect_timeout";
}

void weft_report_stall(const weft_reporter *reporter, const weft_peer *peer)
{
    weft_time timeout = weft_engine_timeout(reporter->engine, peer);
    bool contacted = weft_peer_describe(peer).contacted;
    weft_text until = {0};

    if (timeout)
        weft_text_add(&until, ", until %s (%" PRIu64 " s)", timeout_name(reporter, peer),
                      timeout / WEFT_S);
    weft_report(reporter,
                "%s%s%s %" PRIu64 " s, on any path. Check that host and its links. Still trying%s.",
                contacted ? "" : "no path yet to ", weft_peer_label(peer).string,
                contacted ? ", has not answered for" : ": no answer for", WEFT_WARN_AFTER / WEFT_S,
                until.string);
}

void weft_report_undelivered(const weft_reporter *reporter, const weft_peer *peer)
{
    weft_report(reporter,
                "%s, has ended, and the last messages to it may not have arrived. If it needed "
                "them, have both ranks call MPI_Barrier before they finalize.",
                weft_peer_label(peer).string);
}

/* That a peer has timed out: the state of each path, the likely cause, and what to do. */
static void report_timeout(const weft_reporter *reporter, const weft_peer *peer, bool unreachable)
{
    weft_presence_finding finding = weft_presence_of(reporter->presence, peer);
    weft_text text = {0};

    weft_text_add(&text,
                  unreachable ? "no path to %s, after %" PRIu64 " s."
                              : "%s, has taken no data for %" PRIu64 " s.",
                  weft_peer_label(peer).string,
                  weft_engine_timeout(reporter->engine, peer) / WEFT_S);
    add_path_states(reporter, peer, &text);
    weft_text_add(&text, "\n%s%s",
                  reporter->draining ? "The last messages to it may not have arrived. " : "",
                  findings[finding]);
    if (finding != WEFT_PRESENCE_ENDED)
        weft_text_add(&text, "%s To wait longer, raise %s.",
                      weft_peer_describe(peer).contacted
                          ? ""
                          : " If that host can only call out, set btl_weft_preconnect to 1.",
                      timeout_name(reporter, peer));
    weft_report(reporter, "%s", text.string);
}

void weft_report_failure(const weft_reporter *reporter, const weft_peer *peer, weft_status status)
{
    if (status == WEFT_ERR_UNREACHABLE || status == WEFT_ERR_TIMEOUT)
        report_timeout(reporter, peer, status == WEFT_ERR_UNREACHABLE);
    else if (status == WEFT_ERR_PROTOCOL)
        weft_report(reporter,
                    "%s, sent data that makes no sense. Check that both hosts have the same Weft, "
                    "and that the network between them does not damage packets.",
                    weft_peer_label(peer).string);
    else
        weft_report(reporter,
                    "out of memory. Give the rank more, or lower btl_weft_credit_window.");
}
