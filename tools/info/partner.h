/* partner.h: another host, and the paths that may lead to it. */
#ifndef WEFT_INFO_PARTNER_H
#define WEFT_INFO_PARTNER_H

#include "common/discovery/pairs.h"
#include "tools/info/map.h"
#include "tools/info/prober.h"

/* What a host tells all others. */
typedef struct {
    unsigned rank;
    unsigned host_ranks;
    weft_contact contact;
    struct {
        char name[IF_NAMESIZE];
        uint32_t mtu;
    } rails[WEFT_DEVICES_MAX]; /* of each entry */
} info_introduction;

#define INFO_INTRODUCTION_MAX (10 + WEFT_CONTACT_MAX + WEFT_DEVICES_MAX * (IF_NAMESIZE + 4))

/* Writes this host's, and returns its length. */
size_t info_introduction_write(uint8_t *out, const info_prober *prober, unsigned rank);

/* False if what comes next is none, or of another version. */
bool info_introduction_read(weft_reader *in, info_introduction *introduction);

typedef struct {
    info_introduction introduction;
    weft_pairs pairs;
    info_link *links; /* one for each pair; its peer is NULL until it is probed */
} info_partner;

/* With the introduction in place: begins to probe the pairs of devices that a job tries first. */
void info_partner_open(info_partner *partner, info_prober *prober);
void info_partner_close(info_partner *partner);

/* Whether a path has been validated wherever one is expected. */
bool info_partner_complete(const info_partner *partner, const info_prober *prober);

/* Probes the unlikely pairs too, from each of our rails and backends that has found nothing. */
void info_partner_widen(info_partner *partner, info_prober *prober);

/* Ends the probing. */
void info_partner_give_up(info_partner *partner);

/* Whether a pair belongs on the map: one does for each backend between two rails that should meet,
 * or that were found to. */
bool info_partner_shows(const info_partner *partner, const info_prober *prober, size_t pair);

/* Measures that pair if it is validated, and describes it in any case. */
info_path info_partner_check(info_partner *partner, info_prober *prober, size_t pair,
                             weft_time timeout);

#endif
