/* process.h: this process, the others, and groups of them. */
#ifndef WEFT_ABI_PROCESS_H
#define WEFT_ABI_PROCESS_H

#include "component/abi/object.h"

typedef struct {
    uint32_t jobid, vpid;
} opal_process_name_t;

typedef struct opal_proc_t {
    opal_list_item_t super;
    opal_process_name_t proc_name;
    uint32_t unused_architecture;
    uint16_t proc_flags;
    void *unused[WEFT_OPEN_MPI_5 ? 1 : 2];
} opal_proc_t;

enum {
    OPAL_PROC_ON_NODE = 12,
    OMPI_PROC_ENDPOINT_TAG_BML = 0
};

typedef struct {
    opal_proc_t super;
#if WEFT_OPEN_MPI_5
    bool unused_active;
#endif
    void *proc_endpoints[OMPI_PROC_ENDPOINT_TAG_BML + 1];
    char unused_rest;
} ompi_proc_t;

typedef struct {
#if WEFT_OPEN_MPI_5
    uint64_t unused_names[34];
    char *nodename, *unused_folders[3];
    uint32_t num_local_peers;
    uint16_t my_local_rank;
    uint32_t unused_ranks[7], num_procs;
    uint64_t unused[9];
#else
    char *nodename, *unused_folders[2];
    int32_t num_local_peers, my_local_rank;
    char *unused;
#endif
} opal_process_info_t;

extern opal_process_info_t opal_process_info;
extern opal_proc_t *opal_proc_local_get(void);

/* Where that process has no record yet, the first gives NULL and the second makes one. */
extern opal_proc_t *ompi_proc_lookup(opal_process_name_t name);
extern opal_proc_t *(*opal_proc_for_name)(opal_process_name_t name);

static inline opal_process_name_t weft_own_name(void)
{
    return opal_proc_local_get()->proc_name;
}

static inline bool weft_shares_host(const opal_proc_t *proc)
{
    return (proc->proc_flags & OPAL_PROC_ON_NODE) == OPAL_PROC_ON_NODE;
}

/* --- Groups --- */

enum {
    OMPI_GROUP_DENSE = 1 << 2
};

typedef struct ompi_group_t {
    opal_object_t super;
    int grp_proc_count, unused_numbers[2];
    ompi_proc_t **grp_proc_pointers; /* only if it is dense */
    uint32_t grp_flags;
    struct ompi_group_t *grp_parent_group_ptr;
    void *unused[WEFT_OPEN_MPI_5 ? 3 : 2];
} ompi_group_t;

extern int ompi_group_translate_ranks(ompi_group_t *from, int count, const int *ranks,
                                      ompi_group_t *to, int *translated);

typedef struct {
    opal_process_name_t name;
    const opal_proc_t *proc; /* NULL for a process of another host that has no record yet */
} weft_member;

/* In place of a record that was missing when it was made, a group holds the name as an odd number.
 */
static inline weft_member weft_group_member(ompi_group_t *group, int rank)
{
    for (; !(group->grp_flags & OMPI_GROUP_DENSE); group = group->grp_parent_group_ptr)
        ompi_group_translate_ranks(group, 1, &(int){rank}, group->grp_parent_group_ptr, &rank);

    const ompi_proc_t *entry = group->grp_proc_pointers[rank];
    uint64_t bits = (uintptr_t)entry;
    if (bits % 2 == 0)
        return (weft_member){entry->super.proc_name, &entry->super};

    opal_process_name_t name = {(bits & 0xffff0000) | (bits & 0xffff) >> 1, (uint32_t)(bits >> 32)};
    return (weft_member){name, ompi_proc_lookup(name)};
}

static inline const opal_proc_t *weft_group_proc(ompi_group_t *group, int rank)
{
    weft_member member = weft_group_member(group, rank);

    return member.proc ? member.proc : opal_proc_for_name(member.name);
}

#if WEFT_OPEN_MPI_ULFM
extern WEFT_WEAK bool ompi_ftmpi_enabled;
extern WEFT_WEAK ompi_group_t *ompi_group_all_failed_procs;
extern WEFT_WEAK opal_mutex_t ompi_group_afp_mutex; /* for that group */
#endif

#endif
