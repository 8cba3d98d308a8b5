/* map_report.c: the map for a person. Pairs of hosts with the same result share a line. */
#include <stdlib.h>

#include "common/base/text.h"
#include "tools/info/map.h"
#include "tools/info/output.h"
#include "tools/info/slow.h"

#define LISTED_HOSTS 3  /* up to this many, every path gets a line */
#define GRID_HOSTS   40 /* beyond this many, a grid is too wide */
#define NAMED_MOST   12 /* hosts or pairs in one sentence */

/* Paths between rails of the same names, on the same backend. */
static int compare_kinds(const info_path *a, const info_path *b)
{
    int order = strcmp(a->rails[0], b->rails[0]);

    order = order ? order : strcmp(a->rails[1], b->rails[1]);
    return order ? order : strcmp(a->backend, b->backend);
}

typedef struct {
    const info_path *path;
    size_t first;
    size_t second;
} entry;

/* Some paths, with the hosts that they join. */
typedef struct {
    entry *items;
    size_t count;
} entries;

static int compare_by_pair(const void *left, const void *right)
{
    const entry *a = left;
    const entry *b = right;

    if (a->first != b->first)
        return a->first < b->first ? -1 : 1;
    if (a->second != b->second)
        return a->second < b->second ? -1 : 1;
    return compare_kinds(a->path, b->path);
}

static int compare_by_kind(const void *left, const void *right)
{
    int order = compare_kinds(((const entry *)left)->path, ((const entry *)right)->path);
    return order ? order : compare_by_pair(left, right);
}

static entries list_entries(const info_map *map)
{
    entries all = {0};

    INFO_EACH_PAIR (map, first, second)
        all.count += info_map_pair(map, first, second)->count;
    all.items = info_allocate(all.count, sizeof *all.items);
    all.count = 0;
    INFO_EACH_PAIR (map, first, second) {
        const info_pair *pair = info_map_pair(map, first, second);
        for (size_t i = 0; i < pair->count; i++)
            all.items[all.count++] = (entry){&pair->paths[i], first, second};
    }
    return all;
}

/* Takes the first kind off entries that are sorted by kind. */
static entries next_kind(entries *rest)
{
    entries kind = {rest->items, 0};

    while (kind.count < rest->count &&
           compare_kinds(kind.items[0].path, kind.items[kind.count].path) == 0)
        kind.count++;
    *rest = (entries){rest->items + kind.count, rest->count - kind.count};
    return kind;
}

static weft_text rails_of(const info_path *path)
{
    weft_text text = {0};

    weft_text_add(&text, "%s", path->rails[0]);
    if (strcmp(path->rails[0], path->rails[1]) != 0)
        weft_text_add(&text, "/%s", path->rails[1]);
    return text;
}

static int rails_width(entries all)
{
    size_t width = strlen("rail");

    for (size_t i = 0; i < all.count; i++)
        width = weft_max(width, rails_of(all.items[i].path).length);
    return (int)width;
}

static int decimals(double figure)
{
    return figure < 100;
}

/* --- Hosts --- */

static bool has_line(const char *lines, weft_slice wanted)
{
    for (weft_slice line; info_next_line(&lines, &line);)
        if (line.length == wanted.length && memcmp(line.data, wanted.data, line.length) == 0)
            return true;
    return false;
}

/* Once for all the hosts that have it, at the first of them. */
static void print_host_line(FILE *out, const info_map *map, size_t host, weft_slice line)
{
    weft_text text = {0};
    size_t count = 0;

    for (size_t i = 0; i < map->count; i++) {
        if (!has_line(map->hosts[i].brief, line))
            continue;
        if (i < host)
            return;
        if (count++ < NAMED_MOST)
            weft_text_add(&text, "%s%s", count > 1 ? ", " : "", map->hosts[i].name);
    }
    if (count > NAMED_MOST)
        weft_text_add(&text, " and %zu more", count - NAMED_MOST);
    if (count == map->count) {
        text = (weft_text){0};
        weft_text_add(&text, "all");
    }
    info_wrap(out, fprintf(out, "  %s: ", text.string), line);
}

static void print_hosts(FILE *out, const info_map *map)
{
    fputs("\nHosts\n", out);
    for (size_t i = 0; i < map->count; i++) {
        const char *lines = map->hosts[i].brief;
        for (weft_slice line; info_next_line(&lines, &line);)
            print_host_line(out, map, i, line);
    }
}

/* --- Paths --- */

static void print_path(FILE *out, const info_path *path, int width)
{
    fprintf(out, "  %-*s  %-7s", width, rails_of(path).string, path->backend);
    if (info_path_works(path))
        fprintf(out, "  %5u  %10.*f  %8.*f  %8.*f%s", path->mtu, decimals(path->latency),
                path->latency, decimals(path->bandwidth[0]), path->bandwidth[0],
                decimals(path->bandwidth[1]), path->bandwidth[1],
                path->verdict == INFO_NARROW ? "  NARROW" : "");
    else
        fprintf(out, "  BROKEN: %s %s",
                path->verdict == INFO_SILENT ? "no answer from" : "data stalls to", path->address);
    if (path->error)
        fprintf(out, " (%s)", strerror(path->error));
    fputc('\n', out);
}

static void print_paths(FILE *out, const info_map *map, entries all)
{
    int width = rails_width(all);

    qsort(all.items, all.count, sizeof *all.items, compare_by_pair);
    for (const entry *at = all.items; at < all.items + all.count; at++) {
        if (at == all.items || at->first != at[-1].first || at->second != at[-1].second)
            fprintf(out, "\n%s to %s\n  %-*s  backend    MTU  latency us  MB/s out   MB/s in\n",
                    map->hosts[at->first].name, map->hosts[at->second].name, width, "rail");
        print_path(out, at->path, width);
    }
}

static double median(double *figures, size_t count)
{
    info_sort(figures, count);
    return figures[count / 2];
}

static double bandwidth_of(const info_path *path)
{
    return path->bandwidth[path->bandwidth[1] < path->bandwidth[0]];
}

static void print_kind(FILE *out, const info_map *map, entries kind, int width)
{
    double *latencies = info_allocate(2 * kind.count, sizeof *latencies);
    double *bandwidths = latencies + kind.count;
    const entry *slowest = NULL;
    uint32_t mtu = UINT32_MAX;
    size_t count = 0;

    for (const entry *at = kind.items; at < kind.items + kind.count; at++) {
        if (!info_path_works(at->path))
            continue;
        latencies[count] = at->path->latency;
        bandwidths[count++] = bandwidth_of(at->path);
        mtu = (uint32_t)weft_min(mtu, at->path->mtu);
        if (!slowest || bandwidth_of(at->path) < bandwidth_of(slowest->path))
            slowest = at;
    }
    fprintf(out, "  %-*s  %-7s  %5zu/%-5zu", width, rails_of(kind.items->path).string,
            kind.items->path->backend, count, kind.count);
    if (slowest) {
        double latency = median(latencies, count);
        double bandwidth = median(bandwidths, count);
        fprintf(out, "  %5u  %7.*f %7.*f  %7.*f %7.*f  %s to %s\n", mtu, decimals(latency), latency,
                decimals(latencies[count - 1]), latencies[count - 1], decimals(bandwidth),
                bandwidth, decimals(bandwidths[0]), bandwidths[0], map->hosts[slowest->first].name,
                map->hosts[slowest->second].name);
    } else {
        fputs("  BROKEN\n", out);
    }
    free(latencies);
}

static void print_kinds(FILE *out, const info_map *map, entries all)
{
    int width = rails_width(all);

    fprintf(out, "\n%-*s                pairs     least     latency us          MB/s\n", width + 2,
            "Paths");
    fprintf(out, "  %-*s  backend    working      MTU   median   worst   median   worst  slowest\n",
            width, "rail");
    while (all.count > 0)
        print_kind(out, map, next_kind(&all), width);
}

static char mark_of(const info_pair *pair)
{
    size_t working = info_pair_working(pair);

    if (!pair->checked)
        return '?';
    if (working == 0)
        return 'X';
    return "0123456789+"[weft_min(working, 10)];
}

static void print_grid(FILE *out, const info_map *map)
{
    int width = 0;

    for (size_t i = 0; i < map->count; i++)
        width = (int)weft_max((size_t)width, strlen(map->hosts[i].name));
    fprintf(out, "\nWorking paths between each pair (X: none, +: over 9, ?: not checked)\n  %*s",
            width + 4, "");
    for (size_t i = 0; i < map->count; i++)
        fprintf(out, " %zu", i % 10);
    for (size_t row = 0; row < map->count; row++) {
        fprintf(out, "\n  %2zu %-*s ", row, width, map->hosts[row].name);
        for (size_t i = 0; i < map->count; i++)
            fprintf(out, " %c", i == row ? '.' : mark_of(info_map_pair(map, row, i)));
    }
    fputc('\n', out);
}

/* --- Problems --- */

/* Names some pairs in few words: one host's fault shows in all of its pairs. */
static void add_pairs(weft_text *text, const info_map *map, entries pairs)
{
    size_t *degrees = info_allocate(map->count, sizeof *degrees);
    size_t whole = map->count - 1;
    size_t named = 0;

    for (size_t i = 0; i < pairs.count; i++) {
        degrees[pairs.items[i].first]++;
        degrees[pairs.items[i].second]++;
    }
    if (map->count > 2 && pairs.count == map->count * whole / 2) {
        weft_text_add(text, "any two hosts");
        free(degrees);
        return;
    }
    for (size_t i = 0; map->count > 2 && i < map->count; i++)
        if (degrees[i] == whole && named++ < NAMED_MOST)
            weft_text_add(text, "%s%s and every other host", named > 1 ? "; " : "",
                          map->hosts[i].name);
    for (const entry *at = pairs.items; at < pairs.items + pairs.count; at++)
        if ((map->count == 2 || weft_max(degrees[at->first], degrees[at->second]) < whole) &&
            named++ < NAMED_MOST)
            weft_text_add(text, "%s%s and %s", named > 1 ? "; " : "", map->hosts[at->first].name,
                          map->hosts[at->second].name);
    if (named > NAMED_MOST)
        weft_text_add(text, "; and %zu more", named - NAMED_MOST);
    free(degrees);
}

/* Which pairs of a kind have the verdict; empty if none does. */
static weft_text describe_trouble(const info_map *map, entries kind, info_verdict verdict)
{
    static const char *const words[] = {[INFO_NARROW] = "a smaller MTU",
                                        [INFO_STALLED] = "data stalls",
                                        [INFO_SILENT] = "no answer"};
    entries pairs = {info_allocate(kind.count, sizeof(entry)), 0};
    weft_text text = {0};

    for (size_t i = 0; i < kind.count; i++)
        if (kind.items[i].path->verdict == verdict)
            pairs.items[pairs.count++] = kind.items[i];
    if (pairs.count > 0) {
        weft_text_add(&text, "%s between ", words[verdict]);
        add_pairs(&text, map, pairs);
    }
    free(pairs.items);
    return text;
}

/* A rail's backends that have the same trouble share a line. Returns whether there was any. */
static bool print_troubles(FILE *out, const info_map *map, entries rest, info_verdict verdict)
{
    bool any = false;

    while (rest.count > 0) {
        entries kind = next_kind(&rest);
        weft_text trouble = describe_trouble(map, kind, verdict);
        weft_text line = rails_of(kind.items->path);
        size_t length = line.length;
        if (trouble.length == 0)
            continue;
        weft_text_add(&line, " (%s", kind.items->path->backend);
        for (entries ahead = rest; ahead.count > 0; rest = ahead) {
            kind = next_kind(&ahead);
            weft_text rails = rails_of(kind.items->path);
            if (rails.length != length || strncmp(rails.string, line.string, length) != 0 ||
                strcmp(describe_trouble(map, kind, verdict).string, trouble.string) != 0)
                break;
            weft_text_add(&line, " %s", kind.items->path->backend);
        }
        weft_text_add(&line, "): %s.", trouble.string);
        info_wrap(out, fprintf(out, "  "), weft_slice_of(line.string));
        any = true;
    }
    return any;
}

static void print_problems(FILE *out, const info_map *map, entries all)
{
    static const char *const advice[] = {
        [INFO_NARROW] = "Weft sends shorter packets there. Give the hosts and the switches between "
                        "them the same MTU.",
        [INFO_STALLED] = "Probes pass there. Look for heavy loss, or for something that drops long "
                         "packets. On a very slow link, raise --timeout.",
        [INFO_SILENT] = "If a whole rail is silent, check its links, or leave it out with "
                        "btl_weft_if_exclude. If udp or tcp is, open ports in the firewall and set "
                        "btl_weft_port_min and btl_weft_port_range. eth does not cross routers."};
    bool headed = false;

    for (size_t i = 0; !headed && i < all.count; i++)
        headed = all.items[i].path->verdict != INFO_OK;
    fputs(headed ? "\nProblems\n" : "", out);
    for (info_verdict verdict = INFO_SILENT; verdict > INFO_OK; verdict--)
        if (print_troubles(out, map, all, verdict))
            info_wrap(out, fprintf(out, "    "), weft_slice_of(advice[verdict]));
}

static void print_conclusion(FILE *out, const info_map *map)
{
    entries cut = {info_allocate(map->count * map->count / 2, sizeof(entry)), 0};
    bool strangers = false;
    size_t failed = 0;
    weft_text text = {0};

    INFO_EACH_PAIR (map, first, second) {
        const info_pair *pair = info_map_pair(map, first, second);
        if (map->hosts[first].failed || map->hosts[second].failed)
            continue;
        if (pair->checked && info_pair_working(pair) == 0)
            cut.items[cut.count++] = (entry){NULL, first, second};
        strangers |= pair->checked && pair->count == 0;
    }
    fputc('\n', out);
    for (size_t i = 0; i < map->count; i++) {
        failed += map->hosts[i].failed;
        if (map->hosts[i].lost)
            fprintf(out, "FAILED: %s stopped answering through the launcher. Check that host.\n",
                    map->hosts[i].name);
    }
    if (failed > 0)
        fprintf(out, "FAILED: no job can use %zu of the %zu hosts. See ERROR under Hosts.\n",
                failed, map->count);
    if (cut.count > 0) {
        weft_text_add(&text, "no path between ");
        add_pairs(&text, map, cut);
        weft_text_add(&text, ".%s",
                      strangers ? " Some have no backend or kind of address in common: run "
                                  "weft-info alone on each."
                                : "");
        info_wrap(out, fprintf(out, "FAILED: "), weft_slice_of(text.string));
    }
    text = info_name_slow(map);
    if (text.length > 0)
        info_wrap(out, fprintf(out, "SLOW: "), weft_slice_of(text.string));
    if (info_map_ok(map))
        fputs(text.length > 0 ? "Every pair of hosts has a path.\n"
                              : "OK: every pair of hosts has a path.\n",
              out);
    free(cut.items);
}

void info_map_print(FILE *out, const info_map *map, bool verbose)
{
    entries all = list_entries(map);

    fprintf(out, "Weft " PACKAGE_VERSION " on %zu hosts\n", map->count);
    print_hosts(out, map);
    if (verbose || map->count <= LISTED_HOSTS)
        print_paths(out, map, all);
    qsort(all.items, all.count, sizeof *all.items, compare_by_kind);
    if (map->count > LISTED_HOSTS && all.count > 0)
        print_kinds(out, map, all);
    if (map->count > LISTED_HOSTS && map->count <= GRID_HOSTS)
        print_grid(out, map);
    print_problems(out, map, all);
    print_conclusion(out, map);
    free(all.items);
}
