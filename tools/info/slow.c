#include "tools/info/slow.h"

#include <stdlib.h>

#include "tools/info/output.h"

#define SLOWER     4 /* than the upper quartile: one host in three has two thirds of the pairs */
#define NAMED_MOST 6

/* By its best path in each direction, and then by the worse direction. 0 if none works. */
static double bandwidth_of(const info_pair *pair)
{
    double best[2] = {0, 0};

    for (const info_path *path = pair->paths; path < pair->paths + pair->count; path++)
        for (int way = 0; way < 2 && info_path_works(path); way++)
            best[way] = path->bandwidth[way] > best[way] ? path->bandwidth[way] : best[way];
    return best[best[1] < best[0]];
}

static double usual_bandwidth(const info_map *map)
{
    double *all = info_allocate(map->count * map->count / 2, sizeof *all);
    size_t count = 0;

    INFO_EACH_PAIR (map, first, second) {
        all[count] = bandwidth_of(info_map_pair(map, first, second));
        count += all[count] > 0;
    }
    info_sort(all, count);

    double usual = all[count * 3 / 4];
    free(all);
    return usual;
}

/* Whether it is slow to every other host. If so `best` is its best bandwidth to any. */
static bool is_slow_host(const info_map *map, size_t host, double limit, double *best)
{
    *best = 0;
    for (size_t other = 0; other < map->count; other++) {
        double bandwidth = other == host ? 0 : bandwidth_of(info_map_pair(map, host, other));
        *best = bandwidth > *best ? bandwidth : *best;
    }
    return *best > 0 && *best < limit;
}

weft_text info_name_slow(const info_map *map)
{
    double usual = usual_bandwidth(map);
    bool *slow = info_allocate(map->count, sizeof *slow);
    weft_text text = {0};
    size_t named = 0;

    for (size_t host = 0; host < map->count; host++) {
        double best;
        slow[host] = is_slow_host(map, host, usual / SLOWER, &best);
        if (slow[host] && named++ < NAMED_MOST)
            weft_text_add(&text, "%s%s has %.1f MB/s", named > 1 ? "; " : "", map->hosts[host].name,
                          best);
    }
    INFO_EACH_PAIR (map, first, second) {
        double bandwidth = bandwidth_of(info_map_pair(map, first, second));
        if (bandwidth > 0 && bandwidth < usual / SLOWER && !slow[first] && !slow[second] &&
            named++ < NAMED_MOST)
            weft_text_add(&text, "%s%s and %s have %.1f MB/s between them", named > 1 ? "; " : "",
                          map->hosts[first].name, map->hosts[second].name, bandwidth);
    }
    if (named > NAMED_MOST)
        weft_text_add(&text, "; and %zu more", named - NAMED_MOST);
    if (named > 0)
        weft_text_add(
            &text,
            ", where others have %.0f. Check the links with ethtool, and that the hosts are idle.",
            usual);
    free(slow);
    return text;
}
