#include "common/discovery/inherited.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#define WORD_MAX  64 /* longer than any name or IPv4 network */
#define IPV4_BITS 32

typedef struct {
    const weft_interface *begin;
    const weft_interface *end;
} host;

/* Iterates over the interface names in a list. A network stands for the label of each of this
 * host's addresses in it. */
typedef struct {
    host here;
    const char *rest;
    char word[WORD_MAX];
    weft_subnet network;
    const weft_interface *untried; /* the next entry to match against that network; or NULL */
} names;

static bool next_word(names *list)
{
    if (!list->rest)
        return false;
    list->rest += strspn(list->rest, ",");
    size_t length = strcspn(list->rest, ",");
    snprintf(list->word, sizeof list->word, "%.*s", (int)length, list->rest);
    list->rest += length;
    return length > 0;
}

/* btl/tcp knows only IPv4 networks. It reads a prefix that is 0, or no number, as /32. */
static bool parse_network(char *word, weft_subnet *network)
{
    char *slash = strchr(word, '/');

    if (!slash || strchr(word, ':'))
        return false;
    *slash = '\0';
    unsigned long bits = strtoul(slash + 1, NULL, 10);
    network->prefix = (uint8_t)(WEFT_IPV4_AFTER + (bits && bits < IPV4_BITS ? bits : IPV4_BITS));
    return weft_ip_parse(word, &network->ip);
}

/* NULL at the end. A word that is neither a name nor a network is passed over. */
static const char *next_name(names *list)
{
    for (;;) {
        while (list->untried && list->untried < list->here.end) {
            const weft_interface *entry = list->untried++;
            if ((entry->up || entry->waiting) &&
                weft_subnet_holds(&list->network, weft_rail_ip(&entry->rail)))
                return entry->label;
        }
        if (!next_word(list))
            return NULL;
        if (isalpha((unsigned char)*list->word))
            return list->word;
        list->untried = parse_network(list->word, &list->network) ? list->here.begin : NULL;
    }
}

/* Naming an alias includes its whole interface. A list that yields no name includes everything. */
static bool is_included(names list, const weft_rail *rail)
{
    bool empty = true;

    for (const char *name; (name = next_name(&list)); empty = false) {
        if (strcmp(name, rail->name) == 0)
            return true;
        for (const weft_interface *entry = list.here.begin; entry < list.here.end; entry++)
            if (entry->rail.index == rail->index && strcmp(name, entry->label) == 0)
                return true;
    }
    return empty;
}

/* btl/tcp matches a name as a prefix of a label, and knows an interface by the label of its first
 * address. So excluding an alias leaves its interface in use. */
static bool is_excluded(names list, const weft_interface *entry)
{
    const weft_interface *first = list.here.begin;

    while (first->rail.index != entry->rail.index)
        first++;
    for (const char *name; (name = next_name(&list));)
        if (strncmp(name, first->label, strlen(name)) == 0 ||
            strncmp(name, entry->label, strlen(name)) == 0)
            return true;
    return false;
}

const char *weft_inherited_excludes(const weft_inherited *settings, const weft_interface *entry,
                                    const weft_interface *entries, size_t count)
{
    host here = {entries, entries + count};

    if (entry->rail.loopback)
        return NULL;
    if (!is_included((names){.here = here, .rest = settings->if_include}, &entry->rail))
        return "btl_tcp_if_include";
    if (is_excluded((names){.here = here, .rest = settings->if_exclude}, entry))
        return "btl_tcp_if_exclude";
    return NULL;
}
