#include "tools/info/map.h"

#include <stdlib.h>

#include "tools/info/output.h"
#include "tools/info/slow.h"

static size_t pair_count(const info_map *map)
{
    return map->count * (map->count - 1) / 2;
}

void info_map_init(info_map *map, size_t count)
{
    map->count = count;
    map->hosts = info_allocate(count, sizeof *map->hosts);
    map->pairs = info_allocate(pair_count(map), sizeof *map->pairs);
}

void info_map_destroy(info_map *map)
{
    for (size_t i = 0; i < map->count; i++) {
        free(map->hosts[i].brief);
        free(map->hosts[i].json);
    }
    for (size_t i = 0; i < pair_count(map); i++)
        free(map->pairs[i].paths);
    free(map->hosts);
    free(map->pairs);
}

size_t info_pair_working(const info_pair *pair)
{
    size_t count = 0;

    for (size_t i = 0; i < pair->count; i++)
        count += info_path_works(&pair->paths[i]);
    return count;
}

bool info_map_ok(const info_map *map)
{
    for (size_t i = 0; i < map->count; i++)
        if (map->hosts[i].failed || map->hosts[i].lost)
            return false;
    for (size_t i = 0; i < pair_count(map); i++)
        if (info_pair_working(&map->pairs[i]) == 0)
            return false;
    return true;
}

static void print_two(FILE *out, const char *key, const char *first, const char *second)
{
    fprintf(out, "{\"%s\":[", key);
    weft_json_string(out, weft_slice_of(first));
    fputc(',', out);
    weft_json_string(out, weft_slice_of(second));
    fputc(']', out);
}

static void print_path(FILE *out, const info_path *path)
{
    static const char *const verdicts[] = {"ok", "narrow", "stalled", "silent"};

    print_two(out, "rails", path->rails[0], path->rails[1]);
    weft_json_member(out, "backend", path->backend);
    weft_json_member(out, "address", path->address);
    weft_json_member(out, "state", verdicts[path->verdict]);
    weft_json_member(out, "error", path->error ? strerror(path->error) : NULL);
    weft_json_figure(out, "mtu", path->mtu, 0);
    weft_json_figure(out, "latency_us", path->latency, 2);
    weft_json_figure(out, "send_mb_per_s", path->bandwidth[0], 3);
    weft_json_figure(out, "receive_mb_per_s", path->bandwidth[1], 3);
    fputc('}', out);
}

static void print_pair(FILE *out, const info_map *map, size_t first, size_t second)
{
    const info_pair *pair = info_map_pair(map, first, second);
    const char *state = info_pair_working(pair) ? "connected" : "unreachable";

    print_two(out, "hosts", map->hosts[first].name, map->hosts[second].name);
    weft_json_member(out, "state", pair->checked ? state : "unchecked");
    fputs(",\"paths\":[", out);
    for (size_t i = 0; i < pair->count; i++) {
        fputs(i ? ",\n  " : "\n  ", out);
        print_path(out, &pair->paths[i]);
    }
    fputs("]}", out);
}

void info_map_print_json(FILE *out, const info_map *map)
{
    fprintf(out, "{\"version\":\"" PACKAGE_VERSION "\",\"ok\":%s,\"hosts\":[",
            info_map_ok(map) ? "true" : "false");
    for (size_t i = 0; i < map->count; i++)
        fprintf(out, "%s\n %s", i ? "," : "", map->hosts[i].json);
    fputs("],\"pairs\":[", out);
    INFO_EACH_PAIR (map, first, second) {
        fputs(second > 1 ? ",\n " : "\n ", out);
        print_pair(out, map, first, second);
    }
    fputc(']', out);
    weft_json_member(out, "slow", info_name_slow(map).string);
    fputs("}\n", out);
}
