#include "common/node/rails.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/units.h"

#define WORD_MAX 64

/* One word of if_include or if_exclude. */
typedef struct {
    char word[WORD_MAX];
    bool is_network;
    weft_subnet network;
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
        return !weft_ip_parse(out->word, &out->network.ip);
    *slash = '\0';
    bool valid = weft_ip_parse(out->word, &out->network.ip);
    *slash = '/';
    unsigned skipped = strchr(out->word, ':') ? 0 : WEFT_IPV4_AFTER;
    unsigned long bits = strtoul(slash + 1, &end, 10);
    if (!valid || !isdigit((unsigned char)slash[1]) || *end || bits > WEFT_IP_BITS - skipped)
        return false;
    out->network.prefix = (uint8_t)(skipped + bits);
    return true;
}

static bool matches(const pattern *wanted, const weft_interface *interface)
{
    const weft_rail *rail = &interface->rail;

    if (wanted->is_network)
        return rail->address_count > 0 && weft_subnet_holds(&wanted->network, weft_rail_ip(rail));
    return fnmatch(wanted->word, rail->name, 0) == 0 ||
           fnmatch(wanted->word, interface->label, 0) == 0;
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
        weft_text_add(why, "%s %s", i > 0 ? "," : "", interface->label);
        if (interface->rail.address_count > 0) {
            weft_text_add(why, " ");
            weft_subnet_describe(&interface->rail.addresses[0], why);
        }
        if (interface->member)
            weft_text_add(why, " (in a bridge or bond)");
        else if (!interface->up)
            weft_text_add(why, interface->waiting ? " (no carrier)" : " (down)");
    }
    weft_text_add(why, ".");
}

#define USUAL_EXCLUSIONS                                                                           \
    "lo,sppp,docker*,br-*,virbr*,veth*,vnet*,vmnet*,vboxnet*,lxcbr*,lxdbr*,podman*,cni*,flannel*," \
    "cali*,tun*,tap*"

/* People exclude these everywhere, whether or not a host has them today. */
static bool is_usual_exclusion(const char *name)
{
    char usual[WORD_MAX];

    for (const char *list = USUAL_EXCLUSIONS; weft_option_next_word(&list, usual, sizeof usual);)
        if (fnmatch(usual, name, 0) == 0)
            return true;
    return false;
}

/* An unknown name is likely a typo, which would put the traffic where the user does not want it.
 * A network or a wildcard may match nothing, which serves hosts that differ. */
static weft_status check_list(const char *variable, const char *list, bool excludes, host here,
                              weft_text *why)
{
    pattern wanted;

    while (weft_option_next_word(&list, wanted.word, sizeof wanted.word)) {
        bool valid = parse_network(&wanted);
        bool known = wanted.is_network || strchr(wanted.word, '*') ||
                     (excludes && is_usual_exclusion(wanted.word));
        for (size_t i = 0; !known && i < here.count; i++)
            known = matches(&wanted, &here.items[i]);
        if (valid && known)
            continue;
        weft_text_add(why, WEFT_OPTION_PREFIX "%s %s ", variable, valid ? "names" : "holds");
        weft_option_quote(wanted.word, why);
        if (!valid) {
            weft_text_add(why, ", which is neither an interface's name nor a network such as "
                               "192.168.0.0/16 or fd00::/8.");
            return WEFT_ERR_INVALID;
        }
        weft_text_add(why, ", which is not an interface here.");
        add_interfaces(here, why);
        weft_text_add(why,
                      " Correct it. If only some hosts have it, end it in * or give a network.");
        return WEFT_ERR_INVALID;
    }
    return WEFT_OK;
}

/* An interface with all of its addresses that the lists allow. */
typedef struct {
    weft_interface interface;
    bool allowed;
    bool excluded;
} candidate;

/* Excluding one address excludes its interface, unless it is link-local, as one of each's is. */
static candidate gather(host entries, const weft_options *options)
{
    candidate out = {.interface = entries.items[0]};
    weft_rail *rail = &out.interface.rail;
    bool all = is_empty(options->if_include);

    rail->addresses[0] = (weft_subnet){0};
    rail->address_count = 0;
    for (const weft_interface *entry = entries.items; entry < entries.items + entries.count;
         entry++) {
        weft_interface bare = *entry;
        bare.rail.address_count = 0;
        bool barred = listed(options->if_exclude, entry);
        out.excluded |= barred && (!weft_ip_is_link_local(weft_rail_ip(&entry->rail)) ||
                                   listed(options->if_exclude, &bare));
        if (!all && !listed(options->if_include, entry))
            continue;
        out.allowed = true;
        rail->crowded |= entry->rail.crowded;
        rail->floating &= entry->rail.floating || rail->address_count > 0;
        if (barred || entry->rail.address_count == 0)
            continue;
        /* The link-local address comes last, and is worth more than a ninth of another kind. */
        if (rail->address_count < WEFT_RAIL_ADDRESSES)
            rail->addresses[rail->address_count++] = entry->rail.addresses[0];
        else if (weft_ip_is_link_local(weft_rail_ip(&entry->rail)))
            rail->addresses[WEFT_RAIL_ADDRESSES - 1] = entry->rail.addresses[0];
    }
    return out;
}

static bool has_chosen_address(const weft_interface *interface)
{
    return weft_ip_is_routable(weft_rail_ip(&interface->rail));
}

static bool is_live(const weft_interface *interface)
{
    return interface->up && (!interface->dead_end || interface->rail.floating);
}

/* With no carrier it must at least have been set up for use. */
static bool is_usable(const weft_interface *interface, bool asked_for)
{
    return !interface->member && (interface->up || (interface->waiting && !interface->dead_end &&
                                                    (asked_for || has_chosen_address(interface))));
}

/* How well it would serve, if it leads to the peer. The highest is best. */
static uint64_t merit(const weft_interface *interface)
{
    return (uint64_t)(interface->up && !interface->dead_end) << 34 |
           (uint64_t)has_chosen_address(interface) << 33 | (uint64_t)interface->rail.speed << 1 |
           interface->rail.near;
}

/* How likely it is to lead to another host, and then its merit. */
static uint64_t promise(const weft_interface *interface)
{
    const bool evidence[] = {is_live(interface), has_chosen_address(interface), interface->hardware,
                             interface->rail.routed, interface->has_neighbours};
    uint64_t score = 0;

    for (size_t i = 0; i < WEFT_COUNT_OF(evidence); i++)
        score = score << 1 | evidence[i];
    return score << 35 | merit(interface);
}

/* Moves the last of the items forward, past those that score lower. */
static void sort_in(weft_interface *items, size_t last, uint64_t (*score)(const weft_interface *))
{
    weft_interface item = items[last];

    for (; last > 0 && score(&item) > score(&items[last - 1]); last--)
        items[last] = items[last - 1];
    items[last] = item;
}

static bool looks_useful(const weft_interface *interface)
{
    return is_live(interface) && has_chosen_address(interface);
}

static void add_spare(weft_rails *rails, const weft_rail *rail, size_t address, size_t cable,
                      bool missed)
{
    if (rails->spare_count == WEFT_SPARES_MAX) {
        rails->missed += missed;
        return;
    }
    weft_spare *spare = &rails->spares[rails->spare_count++];
    *spare = (weft_spare){.rail = *rail, .cable = (uint8_t)cable, .missed = missed};
    spare->rail.addresses[0] = rail->addresses[address];
    spare->rail.addresses[address] = rail->addresses[0];
    spare->rail.spare = true;
}

static void add_spare_addresses(weft_rails *rails, const weft_interface *kept, bool link_local)
{
    for (size_t address = 1; address < WEFT_RAIL_ADDRESSES; address++)
        for (size_t i = 0; i < rails->count; i++)
            if (!kept[i].dead_end && address < kept[i].rail.address_count &&
                weft_ip_is_link_local(&kept[i].rail.addresses[address].ip) == link_local)
                add_spare(rails, &kept[i].rail, address, i, false);
}

static void add_spare_interfaces(weft_rails *rails, host usable, bool useful)
{
    for (size_t i = rails->count; i < usable.count; i++)
        if (looks_useful(&usable.items[i]) == useful)
            add_spare(rails, &usable.items[i].rail, 0, WEFT_RAILS_MAX + 1 + rails->spare_count,
                      useful);
}

/* Takes the usable interfaces, the most promising first. */
static void fill(weft_rails *rails, weft_interface *usable, size_t count)
{
    rails->count = weft_min(count, WEFT_RAILS_MAX);
    for (size_t i = 0; i < rails->count; i++)
        sort_in(usable, i, merit);
    for (size_t i = 0; i < rails->count; i++)
        rails->items[i] = usable[i].rail;
    add_spare_interfaces(rails, (host){usable, count}, true);
    add_spare_addresses(rails, usable, false);
    add_spare_addresses(rails, usable, true);
    add_spare_interfaces(rails, (host){usable, count}, false);
}

/* The entries of the interface that `first` begins. */
static host entries_from(const weft_interface *first, host here)
{
    host entries = {first, 1};

    while (first + entries.count < here.items + here.count &&
           first[entries.count].rail.index == first->rail.index)
        entries.count++;
    return entries;
}

/* Returns whether any interface is both allowed and usable, loopback included. */
static bool choose(weft_rails *rails, host here, const weft_options *options,
                   weft_interface *usable)
{
    const weft_rail *loopback = NULL;
    size_t count = 0;
    bool found = false;

    for (size_t i = 0; i < here.count;) {
        host entries = entries_from(&here.items[i], here);
        candidate next = gather(entries, options);
        i += entries.count;
        if (next.interface.rail.loopback && next.interface.up)
            loopback = &entries.items[0].rail;
        if (!next.allowed || !is_usable(&next.interface, !is_empty(options->if_include)))
            continue;
        found = true;
        if (next.interface.rail.loopback)
            continue;
        rails->excluded |= next.excluded;
        if (!next.excluded) {
            usable[count] = next.interface;
            sort_in(usable, count++, promise);
        }
    }
    fill(rails, usable, count);
    if (loopback)
        rails->items[rails->count++] = *loopback;
    return found;
}

static weft_status check_lists(const weft_options *options, host here, weft_text *why)
{
    if (is_empty(options->if_include))
        return check_list("if_exclude", options->if_exclude, true, here, why);
    if (is_empty(options->if_exclude))
        return check_list("if_include", options->if_include, false, here, why);
    weft_text_add(why, "btl_weft_if_include and btl_weft_if_exclude are both set. Use only one.");
    return WEFT_ERR_INVALID;
}

weft_status weft_rails_choose(weft_rails *rails, const weft_interface *interfaces, size_t count,
                              const weft_options *options, weft_text *why)
{
    host here = {interfaces, count};
    weft_status status = check_lists(options, here, why);

    if (status != WEFT_OK)
        return status;
    weft_interface *usable = calloc(count + 1, sizeof *usable);
    if (!usable) {
        weft_text_add(why, "out of memory. Give the rank more.");
        return WEFT_ERR_NO_MEMORY;
    }
    *rails = (weft_rails){0};
    bool found = choose(rails, here, options, usable);
    free(usable);
    if (found || is_empty(options->if_include))
        return WEFT_OK;
    weft_text_add(why, "btl_weft_if_include is ");
    weft_option_quote(options->if_include, why);
    weft_text_add(why, ", which matches no interface that is up.");
    add_interfaces(here, why);
    return WEFT_ERR_INVALID;
}
