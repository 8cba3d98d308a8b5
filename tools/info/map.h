/* map.h: what was found between all hosts. */
#ifndef WEFT_INFO_MAP_H
#define WEFT_INFO_MAP_H

#include <net/if.h>
#include <stdio.h>

#include "common/engine/engine.h"

typedef enum {
    INFO_OK,
    INFO_NARROW,  /* it works, but drops packets that the interface at one end would send */
    INFO_STALLED, /* probes are answered, but data does not get through */
    INFO_SILENT,
} info_verdict;

/* From the first host of a pair. A figure is 0 if it could not be measured. It is sent between
 * ranks as raw bytes, since Open MPI too needs hosts of one architecture. */
typedef struct {
    char rails[2][IF_NAMESIZE]; /* the first host's, and the second's */
    char backend[8];
    char address[64]; /* the second's */
    info_verdict verdict;
    int error; /* an errno that the kernel gave for it, or 0 */
    uint32_t mtu;
    double latency;      /* microseconds, one way */
    double bandwidth[2]; /* MB/s, from the first host and from the second */
} info_path;

static inline bool info_path_works(const info_path *path)
{
    return path->verdict <= INFO_NARROW;
}

typedef struct {
    bool checked; /* otherwise one of the hosts stopped answering the launcher */
    size_t count;
    info_path *paths;
} info_pair;

typedef struct {
    char name[WEFT_HOST_MAX];
    bool failed; /* no job could use its network */
    bool lost;   /* it stopped answering the launcher */
    char *brief; /* as info_host_print_brief has it */
    char *json;
} info_member;

typedef struct {
    size_t count;
    info_member *hosts;
    info_pair *pairs;
} info_map;

/* In either order. */
static inline info_pair *info_map_pair(const info_map *map, size_t one, size_t other)
{
    size_t second = weft_max(one, other);
    return &map->pairs[second * (second - 1) / 2 + weft_min(one, other)];
}

#define INFO_EACH_PAIR(map, first, second)                                                         \
    for (size_t first = 0; (first) < (map)->count; (first)++)                                      \
        for (size_t second = (first) + 1; (second) < (map)->count; (second)++)

/* Makes room for that many hosts, with nothing known of them. */
void info_map_init(info_map *map, size_t count);
void info_map_destroy(info_map *map);

size_t info_pair_working(const info_pair *pair);

/* Whether a job could run on all of the hosts. */
bool info_map_ok(const info_map *map);

void info_map_print_json(FILE *out, const info_map *map);

/* map_report.c. Between more than a few hosts, lists each path only if `verbose`. */
void info_map_print(FILE *out, const info_map *map, bool verbose);

#endif
