/* table.c: two hash indexes over a device's connections, chained through the connections. */
#include <stdlib.h>

#include "common/backends/verbs/internal.h"

#define SIZE_LEAST 16
#define SCATTER    UINT64_C(0x9e3779b97f4a7c15)

static weft_verbs_connection **bucket(const weft_verbs_table *table, weft_verbs_index index,
                                      uint64_t key)
{
    uint64_t hash = (key ^ key >> 32) * SCATTER >> 32;
    return &table->buckets[index * table->size + (hash & (table->size - 1))];
}

/* These bytes hold the queue pair's number and the random key. */
static uint64_t key_of_address(const weft_address *address)
{
    return weft_peek(address->bytes + sizeof(weft_verbs_gid), 8);
}

static weft_verbs_connection **bucket_of(const weft_verbs_table *table, weft_verbs_index index,
                                         const weft_verbs_connection *connection)
{
    return bucket(table, index,
                  index == WEFT_VERBS_BY_QPN ? connection->qp->qp_num
                                             : key_of_address(&connection->peer));
}

static void enter(weft_verbs_table *table, weft_verbs_connection *connection)
{
    for (weft_verbs_index index = 0; index < WEFT_VERBS_INDEXES; index++) {
        weft_verbs_connection **first = bucket_of(table, index, connection);
        connection->next[index] = *first;
        *first = connection;
    }
}

static bool grow(weft_verbs_table *table)
{
    size_t size = weft_max(2 * table->size, SIZE_LEAST);
    weft_verbs_connection **buckets = calloc(WEFT_VERBS_INDEXES * size, sizeof(void *));

    if (!buckets)
        return false;
    free(table->buckets);
    table->buckets = buckets;
    table->size = size;
    WEFT_LIST_EACH (at, &table->all)
        enter(table, WEFT_CONTAINER(at, weft_verbs_connection, link));
    return true;
}

void weft_verbs_table_init(weft_verbs_table *table)
{
    *table = (weft_verbs_table){0};
    weft_list_init(&table->all);
}

void weft_verbs_table_destroy(weft_verbs_table *table)
{
    free(table->buckets);
}

bool weft_verbs_table_add(weft_verbs_table *table, weft_verbs_connection *connection)
{
    if (table->count == table->size && !grow(table))
        return false;
    enter(table, connection);
    weft_list_append(&table->all, &connection->link);
    table->count++;
    return true;
}

void weft_verbs_table_remove(weft_verbs_table *table, weft_verbs_connection *connection)
{
    for (weft_verbs_index index = 0; index < WEFT_VERBS_INDEXES; index++) {
        weft_verbs_connection **at = bucket_of(table, index, connection);
        while (*at != connection)
            at = &(*at)->next[index];
        *at = connection->next[index];
    }
    weft_list_remove(&connection->link);
    table->count--;
}

weft_verbs_connection *weft_verbs_find(const weft_verbs_table *table, const weft_address *peer)
{
    weft_verbs_connection *at =
        table->count ? *bucket(table, WEFT_VERBS_BY_ADDRESS, key_of_address(peer)) : NULL;

    while (at && (at->state == WEFT_VERBS_DRAINING || memcmp(&at->peer, peer, sizeof *peer) != 0))
        at = at->next[WEFT_VERBS_BY_ADDRESS];
    return at;
}

weft_verbs_connection *weft_verbs_find_qpn(const weft_verbs_table *table, uint32_t qpn)
{
    weft_verbs_connection *at = table->count ? *bucket(table, WEFT_VERBS_BY_QPN, qpn) : NULL;

    while (at && at->qp->qp_num != qpn)
        at = at->next[WEFT_VERBS_BY_QPN];
    return at;
}
