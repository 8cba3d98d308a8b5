#include "common/node/rails.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define WORD_MAX 64

/* One word of if_include or if_exclude. */
typedef struct {
    char word[WORD_MAX];
    bool is_network;
    uint32_t network; /* both in network order */
    uint32_t netmask;
} pattern;

typedef struct {
    const weft_interface *items;
    size_t count;
} host;

/* False if the word is meant as a network but is none. */
static bool parse_network(pattern *out)
{
    char *slash = strchr(out->word, '/');
    char *end;

    out->is_network = slash != NULL;
    if (!slash)
        return inet_pton(AF_INET, out->word, &out->network) != 1;
    *slash = '\0';
    bool valid = inet_pton(AF_INET, out->word, &out->network) == 1;
    *slash = '/';
    unsigned long bits = strtoul(slash + 1, &end, 10);
    if (!valid || !isdigit((unsigned char)slash[1]) || *end || bits > 32)
        return false;
    out->netmask = htonl((uint32_t)(UINT64_C(0xffffffff) << (32 - bits)));
    return true;
}

static bool matches(const pattern *wanted, const weft_interface *interface)
{
    const weft_rail *rail = &interface->rail;

    if (wanted->is_network)
        return rail->ipv4 && ((rail->ipv4 ^ wanted->network) & wanted->netmask) == 0;
    return strcmp(wanted->word, rail->name) == 0 || strcmp(wanted->word, interface->label) == 0;
}

static bool listed(const char *list, const weft_interface *interface)
{
    pattern wanted;

    while (weft_option_next_word(&list, wanted.word, sizeof wanted.word))
        if (parse_network(&wanted) && matches(&wanted, interface))
            return true;
    return false;
}

static bool is_empty(const char *list)
{
    char word[WORD_MAX];
    return !weft_option_next_word(&list, word, sizeof word);
}

static void add_interfaces(host here, weft_text *why)
{
    weft_text_add(why, " This host has:");
    for (size_t i = 0; i < here.count && weft_text_list_goes_on(why); i++) {
        const weft_interface *interface = &here.items[i];
        char ip[INET_ADDRSTRLEN];
        weft_text_add(why, "%s %s", i > 0 ? "," : "", interface->label);
        if (interface->rail.ipv4)
            weft_text_add(why, " %s/%d", inet_ntop(AF_INET, &interface->rail.ipv4, ip, sizeof ip),
                          __builtin_popcount(interface->rail.netmask));
        if (!interface->up)
            weft_text_add(why, " (down)");
    }
    weft_text_add(why, ".");
}

/* A name that is unknown is likely a typo. Excluding it does no harm, so that is only a warning. */
static weft_status check_list(const char *variable, const char *list, bool must_exist, host here,
                              weft_text *why)
{
    pattern wanted;

    while (weft_option_next_word(&list, wanted.word, sizeof wanted.word)) {
        if (!parse_network(&wanted)) {
            *why = (weft_text){0}; /* an earlier warning would bury the error */
            weft_text_add(why,
                          WEFT_OPTION_PREFIX "%s holds \"%s\", which is neither an interface's "
                                             "name nor an IPv4 network such as 192.168.0.0/16.",
                          variable, wanted.word);
            return WEFT_ERR_INVALID;
        }
        bool known = wanted.is_network;
        for (size_t i = 0; !known && i < here.count; i++)
            known = matches(&wanted, &here.items[i]);
        if (known || why->length > 0)
            continue;
        weft_text_add(why, WEFT_OPTION_PREFIX "%s names \"%s\", which is not an interface here.",
                      variable, wanted.word);
        add_interfaces(here, why);
        weft_text_add(why, " Correct it, or give a network if names differ between hosts.");
        if (must_exist)
            return WEFT_ERR_INVALID;
    }
    return WEFT_OK;
}

/* Excluding one address excludes its interface. */
static bool excluded(const char *list, host here, unsigned index)
{
    for (size_t i = 0; i < here.count; i++)
        if (here.items[i].rail.index == index && listed(list, &here.items[i]))
            return true;
    return false;
}

static bool better(const weft_rail *a, const weft_rail *b)
{
    /* An interface with no address is often a port of some bridge, and leads nowhere. */
    if (!a->ipv4 != !b->ipv4)
        return a->ipv4;
    if (a->speed != b->speed)
        return a->speed > b->speed;
    return a->near && !b->near;
}

/* An interface's first address is its rail's. */
static void add_rail(weft_rails *rails, const weft_rail *rail)
{
    size_t place = rails->count;

    for (size_t i = 0; i < rails->count; i++)
        if (rails->items[i].index == rail->index)
            return;
    for (; place > 0 && better(rail, &rails->items[place - 1]); place--)
        rails->items[place] = rails->items[place - 1];
    rails->items[place] = *rail;
    rails->count += rails->count < WEFT_RAILS_MAX;
}

static weft_status check_lists(const weft_options *options, host here, weft_text *why)
{
    if (is_empty(options->if_include))
        return check_list("if_exclude", options->if_exclude, false, here, why);
    if (is_empty(options->if_exclude))
        return check_list("if_include", options->if_include, true, here, why);
    weft_text_add(why, "btl_weft_if_include and btl_weft_if_exclude are both set. Use only one.");
    return WEFT_ERR_INVALID;
}

weft_status weft_rails_choose(weft_rails *rails, const weft_interface *interfaces, size_t count,
                              const weft_options *options, weft_text *why)
{
    host here = {interfaces, count};
    const weft_rail *loopback = NULL;
    bool all = is_empty(options->if_include);
    bool found = all;
    weft_status status = check_lists(options, here, why);

    if (status != WEFT_OK)
        return status;
    rails->count = 0;
    rails->excluded = false;
    for (const weft_interface *interface = interfaces; interface < interfaces + count;
         interface++) {
        const weft_rail *rail = &interface->rail;
        bool included = interface->up && (all || listed(options->if_include, interface));
        found |= included;
        if (rail->loopback && interface->up && !loopback)
            loopback = rail;
        if (!included || rail->loopback)
            continue;
        if (excluded(options->if_exclude, here, rail->index))
            rails->excluded = true;
        else
            add_rail(rails, rail);
    }
    if (loopback)
        rails->items[rails->count++] = *loopback;
    if (found)
        return WEFT_OK;
    weft_text_add(why, "btl_weft_if_include is \"%.200s\", which matches no interface that is up.",
                  options->if_include);
    add_interfaces(here, why);
    return WEFT_ERR_INVALID;
}
