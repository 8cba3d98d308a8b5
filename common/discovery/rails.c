#include "common/discovery/rails.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/units.h"
#include "common/discovery/inherited.h"

#define WORD_MAX 64 /* holds an IPv6 network */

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

static void describe_host(host here, weft_text *why)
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

static bool matches_any(const pattern *wanted, host here, bool but_loopback)
{
    for (size_t i = 0; i < here.count; i++)
        if (!(but_loopback && here.items[i].rail.loopback) && matches(wanted, &here.items[i]))
            return true;
    return false;
}

/* One list serves hosts that differ, so a name may be another host's. But if the list names nothing
 * here but the usual, an unknown name is more likely a typo. That is an error in if_include, and
 * a warning in if_exclude. */
static weft_status check_list(const char *variable, const char *list, bool excludes, host here,
                              weft_text *why)
{
    pattern wanted;
    pattern unknown = {0};
    bool applies = false;

    while (weft_option_next_word(&list, wanted.word, sizeof wanted.word)) {
        if (!parse_network(&wanted)) {
            weft_text_add(why, WEFT_OPTION_PREFIX "%s holds ", variable);
            weft_option_quote(wanted.word, why);
            weft_text_add(why, ", which is neither an interface's name nor a network such as "
                               "192.168.0.0/16 or fd00::/8.");
            return WEFT_ERR_INVALID;
        }
        bool usual = excludes && is_usual_exclusion(wanted.word);
        applies |= !usual && matches_any(&wanted, here, true);
        if (!*unknown.word && !wanted.is_network && !strchr(wanted.word, '*') && !usual &&
            !matches_any(&wanted, here, false))
            unknown = wanted;
    }
    if (applies || !*unknown.word)
        return WEFT_OK;
    weft_text_add(why, WEFT_OPTION_PREFIX "%s names ", variable);
    weft_option_quote(unknown.word, why);
    weft_text_add(why, ", which is not an interface here, and no NIC that is.");
    describe_host(here, why);
    weft_text_add(why, " Correct it. %s ",
                  excludes ? "If only other hosts have it, end it in *."
                           : "If the hosts differ, list an interface of each, or give a network.");
    return excludes ? WEFT_OK : WEFT_ERR_INVALID;
}

/* An interface with all of its addresses that the lists allow. */
typedef struct {
    weft_interface interface;
    bool allowed;
    bool excluded;
} candidate;

/* Excluding an address excludes its interface, unless it is link-local: every interface has one. */
static candidate apply_lists(host entries, const weft_options *options)
{
    candidate out = {.interface = entries.items[0]};
    weft_rail *rail = &out.interface.rail;
    bool all = !weft_option_lists(options->if_include, NULL);

    rail->addresses[0] = (weft_subnet){0};
    rail->address_count = 0;
    rail->traffic_class = (uint8_t)options->traffic_class;
    for (const weft_interface *entry = entries.items; entry < entries.items + entries.count;
         entry++) {
        weft_interface bare = *entry;
        bare.rail.address_count = 0;
        bool listed_out = listed(options->if_exclude, entry);
        out.excluded |= listed_out && (!weft_ip_is_link_local(weft_rail_ip(&entry->rail)) ||
                                       listed(options->if_exclude, &bare));
        if (!all && !listed(options->if_include, entry))
            continue;
        out.allowed = true;
        rail->crowded |= entry->rail.crowded;
        rail->floating &= !entry->rail.crowded;
        if (listed_out || entry->rail.address_count == 0)
            continue;
        /* If there are too many, the link-local address, which comes last, replaces another. */
        if (rail->address_count < WEFT_RAIL_ADDRESSES)
            rail->addresses[rail->address_count++] = entry->rail.addresses[0];
        else if (weft_ip_is_link_local(weft_rail_ip(&entry->rail)))
            rail->addresses[WEFT_RAIL_ADDRESSES - 1] = entry->rail.addresses[0];
    }
    return out;
}

static bool has_routable_address(const weft_interface *interface)
{
    return weft_ip_is_routable(weft_rail_ip(&interface->rail));
}

static bool is_live(const weft_interface *interface)
{
    const weft_rail *rail = &interface->rail;
    bool names_host = rail->floating && rail->addresses[0].prefix == WEFT_IP_BITS;

    return interface->up && (!interface->dead_end || names_host);
}

/* An interface with no carrier may get one later. It counts if it was named or has an address. */
static bool is_usable(const weft_interface *interface, bool asked_for)
{
    bool may_lead_out = asked_for ? !interface->dead_end || interface->rail.floating
                                  : !interface->dead_end && has_routable_address(interface);

    return !interface->member && (interface->up || (interface->waiting && may_lead_out));
}

/* Sorts by being up, having an address, being no tunnel, speed and nearness, in that order. The
 * highest is best. */
static uint64_t preference(const weft_interface *interface)
{
    return (uint64_t)(interface->up && !interface->dead_end) << 35 |
           (uint64_t)has_routable_address(interface) << 34 | (uint64_t)!interface->tunnel << 33 |
           (uint64_t)interface->rail.speed << 1 | interface->rail.near;
}

/* Sorts by the evidence that it leads to another host, and then by preference. */
static uint64_t plausibility(const weft_interface *interface)
{
    const bool evidence[] = {is_live(interface), has_routable_address(interface),
                             interface->hardware, interface->rail.routed,
                             interface->has_neighbours};
    uint64_t score = 0;

    for (size_t i = 0; i < WEFT_COUNT_OF(evidence); i++)
        score = score << 1 | evidence[i];
    return score << 36 | preference(interface);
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
    return is_live(interface) && has_routable_address(interface);
}

static void add_spare(weft_rails *rails, const weft_rail *rail, size_t address, size_t rail_id,
                      bool useful)
{
    if (rails->spare_count == WEFT_SPARES_MAX) {
        rails->dropped += useful;
        return;
    }
    weft_spare *spare = &rails->spares[rails->spare_count++];
    *spare = (weft_spare){.rail = *rail, .rail_id = (uint8_t)rail_id, .useful = useful};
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

/* `usable` is sorted by plausibility. Its first few become the rails, and the rest are spares. */
static void fill(weft_rails *rails, weft_interface *usable, size_t count)
{
    rails->count = weft_min(count, WEFT_RAILS_MAX);
    for (size_t i = 0; i < rails->count; i++)
        sort_in(usable, i, preference);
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
           weft_rail_same_interface(&first[entries.count].rail, &first->rail))
        entries.count++;
    return entries;
}

static bool is_among(const weft_interface *entry, host some)
{
    for (size_t i = 0; i < some.count; i++)
        if (weft_rail_same_interface(&some.items[i].rail, &entry->rail))
            return true;
    return false;
}

/* Routes may take a floating rail's packets over any NIC, now or after a failure. So if the lists
 * leave out a NIC, rails float only where there is no other way. */
static bool must_confine(host usable, host all)
{
    bool left_out = false;
    bool other_way = false;

    for (const weft_interface *it = all.items; it < all.items + all.count; it++)
        left_out |= (it->up || it->waiting) && !it->member && !it->dead_end && !it->rail.floating &&
                    !it->rail.loopback && !is_among(it, usable);
    for (const weft_interface *it = usable.items; it < usable.items + usable.count; it++)
        other_way |= !it->rail.floating && looks_useful(it);
    return left_out && other_way;
}

/* Ties each floating interface to its own link, or drops it if that leads nowhere. */
static size_t confine(weft_interface *usable, size_t count)
{
    size_t kept = 0;

    for (size_t i = 0; i < count; i++) {
        if (usable[i].rail.floating && usable[i].dead_end)
            continue;
        usable[kept] = usable[i];
        usable[kept++].rail.floating = false;
    }
    return kept;
}

/* `here` is what btl/tcp's lists leave of `all`. Returns whether any interface is both allowed and
 * usable, loopback included. */
static bool choose(weft_rails *rails, host all, host here, const weft_options *options,
                   weft_interface *usable)
{
    const weft_rail *loopback = NULL;
    size_t count = 0;
    bool found = false;
    bool asked_for = weft_option_lists(options->if_include, NULL) ||
                     weft_option_lists(options->inherited.if_include, NULL);

    for (size_t i = 0; i < here.count;) {
        host entries = entries_from(&here.items[i], here);
        candidate next = apply_lists(entries, options);
        i += entries.count;
        if (next.interface.rail.loopback && next.interface.up)
            loopback = &entries.items[0].rail;
        if (!next.allowed || !is_usable(&next.interface, asked_for))
            continue;
        found = true;
        if (next.interface.rail.loopback)
            continue;
        rails->excluded |= next.excluded;
        if (!next.excluded) {
            usable[count] = next.interface;
            sort_in(usable, count++, plausibility);
        }
    }
    rails->confined = must_confine((host){usable, count}, all);
    fill(rails, usable, rails->confined ? confine(usable, count) : count);
    if (loopback)
        rails->items[rails->count++] = *loopback;
    return found;
}

static weft_status check_lists(const weft_options *options, host here, weft_text *why)
{
    if (!weft_option_lists(options->if_include, NULL))
        return check_list("if_exclude", options->if_exclude, true, here, why);
    if (!weft_option_lists(options->if_exclude, NULL))
        return check_list("if_include", options->if_include, false, here, why);
    weft_text_add(why, "btl_weft_if_include and btl_weft_if_exclude are both set. Use only one.");
    return WEFT_ERR_INVALID;
}

/* Copies the entries that btl/tcp's lists allow. `variable` names a list that excluded any. */
static host inherit(host here, const weft_inherited *settings, weft_interface *allowed,
                    const char **variable)
{
    size_t count = 0;

    for (size_t i = 0; i < here.count; i++) {
        const char *excluded_by =
            weft_inherited_excludes(settings, &here.items[i], here.items, here.count);
        if (!excluded_by)
            allowed[count++] = here.items[i];
        else if (!*variable)
            *variable = excluded_by;
    }
    return (host){allowed, count};
}

const weft_rail *weft_rails_find(const weft_rails *rails, const weft_interface *entry)
{
    for (size_t i = 0; i < rails->count; i++)
        if (weft_rail_same_interface(&rails->items[i], &entry->rail))
            return &rails->items[i];
    for (size_t i = 0; i < rails->spare_count; i++)
        if (weft_rail_same_interface(&rails->spares[i].rail, &entry->rail))
            return &rails->spares[i].rail;
    return NULL;
}

const char *weft_rails_why_not(const weft_rails *rails, const weft_interface *entry,
                               const weft_interface *interfaces, size_t count,
                               const weft_options *options)
{
    const char *variable = weft_inherited_excludes(&options->inherited, entry, interfaces, count);
    candidate chosen = apply_lists((host){entry, 1}, options);

    if (entry->member)
        return "it belongs to a bridge or a bond, which is used in its place.";
    if (!entry->up && !entry->waiting)
        return "it is down. Bring it up (ip link set NAME up) before the job starts.";
    if (!entry->up)
        return "it has no carrier. Check its cable and the switch's port.";
    if (variable && strcmp(variable, "btl_tcp_if_include") == 0)
        return "btl_tcp_if_include leaves it out. Add it there, or set btl_weft_if_include.";
    if (variable)
        return "btl_tcp_if_exclude leaves it out. Remove it there, or set btl_weft_if_exclude.";
    if (rails->confined && entry->rail.floating && entry->dead_end && chosen.allowed &&
        !chosen.excluded)
        return "its routes could lead over an interface that is left out. To use it, name it alone "
               "in btl_weft_if_include.";
    if (rails->spare_count == WEFT_SPARES_MAX)
        return "this host has too many interfaces, or a setting leaves it out. Name it in "
               "btl_weft_if_include.";
    if (weft_option_lists(options->if_include, NULL))
        return "btl_weft_if_include leaves it out. Add it there to use it.";
    return "btl_weft_if_exclude leaves it out. Remove it there to use it.";
}

static void log_interface(const weft_rails *rails, const weft_interface *entry, host here,
                          const weft_options *options)
{
    const weft_rail *rail = weft_rails_find(rails, entry);
    weft_text text = {0};

    if (!rail) {
        options->log("interface %s is not used: %s", entry->rail.name,
                     weft_rails_why_not(rails, entry, here.items, here.count, options));
        return;
    }
    if (rail->loopback)
        weft_text_add(&text, "used within this host: ");
    else if (rail->spare)
        weft_text_add(&text, "a spare, since %d others seem likelier: ", WEFT_RAILS_MAX);
    else
        weft_text_add(&text, "rail %td: allowed, %s, ", rail - rails->items,
                      entry->up || rail->floating ? "up" : "waiting for a carrier");
    if (rail->speed)
        weft_text_add(&text, "%u Mbit/s, ", rail->speed);
    if (rail->address_count > 0)
        weft_subnet_describe(&rail->addresses[0], &text);
    options->log("interface %s is %s%s", rail->name, text.string,
                 rail->address_count > 0 ? "" : "no IP address");
}

weft_status weft_rails_choose(weft_rails *rails, const weft_interface *interfaces, size_t count,
                              const weft_options *options, weft_text *why)
{
    host here = {interfaces, count};
    const char *variable = NULL;
    weft_status status = check_lists(options, here, why);

    if (status != WEFT_OK)
        return status;
    weft_interface *room = calloc(2 * count + 1, sizeof *room);
    if (!room) {
        weft_text_add(why, "out of memory. Give the rank more.");
        return WEFT_ERR_NO_MEMORY;
    }
    *rails = (weft_rails){0};
    bool found = choose(rails, here, inherit(here, &options->inherited, room, &variable), options,
                        room + count);
    free(room);
    for (size_t i = 0; options->log && i < count; i += entries_from(&interfaces[i], here).count)
        log_interface(rails, &interfaces[i], here, options);
    /* As under btl/tcp, a job that needs no other host runs all the same. */
    if (variable && options->inherited.explain && (rails->count == 0 || rails->items[0].loopback)) {
        weft_text_add(why, "%s leaves no interface that can reach another host.", variable);
        describe_host(here, why);
    }
    if (found || !weft_option_lists(options->if_include, NULL))
        return WEFT_OK;
    weft_option_reject("if_include", options->if_include, "which matches no interface that is up.",
                       why);
    describe_host(here, why);
    return WEFT_ERR_INVALID;
}
