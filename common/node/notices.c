/* notices.c: what the user hears of the network while the job goes on.
 *
 * The engine speaks of paths, and one cable has many: one for each backend and each rank at its far
 * end. So news is kept by host and rail, and only a change in that is told. */
#include <stdlib.h>

#include "common/node/internal.h"

/* The least time between two complaints of one kind. */
#define REPEAT_AFTER (10 * WEFT_S)

typedef struct weft_news {
    struct weft_news *next;
    const weft_host *host;
    unsigned rail;
    const weft_device *failed; /* the latest, while the rail is down; otherwise NULL */
    const weft_device *substitute;
    weft_time told_down_at;
    weft_time told_mtu_at;
    bool told_down;
} weft_news;

static weft_news *news_of(weft_node *node, const weft_host *host, const weft_device *device)
{
    weft_news *news = node->notices.news;

    while (news && (news->host != host || news->rail != device->rail.index))
        news = news->next;
    if (!news && (news = malloc(sizeof *news))) {
        *news = (weft_news){.next = node->notices.news, .host = host, .rail = device->rail.index};
        node->notices.news = news;
    }
    return news;
}

static bool may_repeat(const weft_node *node, weft_time *told_at)
{
    if (*told_at && node->poller.now < *told_at + REPEAT_AFTER)
        return false;
    *told_at = node->poller.now;
    return true;
}

static void tell_change(weft_node *node, weft_news *news)
{
    weft_text text = {0};
    char rail[IF_NAMESIZE] = "?";

    if (news->told_down == (news->failed != NULL))
        return;
    if (news->failed && !may_repeat(node, &news->told_down_at)) {
        node->notices.held_back = true;
        return;
    }
    for (size_t i = 0; i < node->devices.count; i++)
        if (node->devices.items[i]->rail.index == news->rail)
            memcpy(rail, node->devices.items[i]->rail.name, sizeof rail);
    if (news->failed)
        weft_text_add(&text,
                      "lost the path to %s over %s (%s); going on over %s (%s). Check that link: "
                      "it will be used again once it works.",
                      news->host->name, rail, news->failed->backend->name,
                      news->substitute->rail.name, news->substitute->backend->name);
    else
        weft_text_add(&text, "the path to %s over %s works again.", news->host->name, rail);
    news->told_down = news->failed != NULL;
    weft_report(node, &text);
}

void weft_notices_on_mtu(weft_node *node, const weft_host *host, const weft_device *device,
                         unsigned length)
{
    weft_news *news = news_of(node, host, device);
    weft_text text = {0};

    if (!news || !may_repeat(node, &news->told_mtu_at))
        return;
    weft_text_add(&text,
                  "packets longer than %u bytes do not reach %s over %s (%s); sending shorter "
                  "ones. Give both hosts and the switches between them the same MTU.",
                  length, host->name, device->rail.name, device->backend->name);
    weft_report(node, &text);
}

/* The lane that was last heard from. Another may be as dead, and not yet known to be. */
static const weft_path *substitute_for(const weft_activity *activity)
{
    const weft_lane *best = activity->lanes;

    WEFT_EACH_LANE (lane, activity)
        if (weft_max(lane->quick->traffic->answered_at, lane->bulk->traffic->answered_at) >
            weft_max(best->quick->traffic->answered_at, best->bulk->traffic->answered_at))
            best = lane;
    return best->bulk;
}

static void on_path(weft_node *node, const weft_peer *peer, const weft_path *path, bool down)
{
    const weft_device *device = node->devices.items[path->carrier];
    weft_news *news = news_of(node, peer->host, device);

    if (!news)
        return;
    news->failed = down ? device : NULL;
    news->substitute = node->devices.items[substitute_for(peer->activity)->carrier];
    tell_change(node, news);
}

void weft_notices_take(void *context, const weft_peer *peer, const weft_path *path,
                       weft_notice notice)
{
    weft_node *node = context;

    switch (notice) {
    case WEFT_NOTICE_DOWN:
    case WEFT_NOTICE_BACK:
        on_path(node, peer, path, notice == WEFT_NOTICE_DOWN);
        break;
    case WEFT_NOTICE_MTU:
        weft_notices_on_mtu(node, peer->host, node->devices.items[path->carrier],
                            path->mtu.current);
        break;
    case WEFT_NOTICE_UNANSWERED:
        weft_seeking_on_unanswered(node, peer);
        break;
    case WEFT_NOTICE_STALLED:
        if (may_repeat(node, &node->notices.told_stall_at))
            weft_report_stall(node, peer);
        break;
    }
}

void weft_notices_catch_up(weft_node *node)
{
    if (!node->notices.held_back)
        return;
    node->notices.held_back = false;
    for (weft_news *news = node->notices.news; news; news = news->next)
        tell_change(node, news);
}

void weft_notices_destroy(weft_notices *notices)
{
    for (weft_news *news = notices->news, *next; news; news = next) {
        next = news->next;
        free(news);
    }
}
