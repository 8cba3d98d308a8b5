/* btl_weft_contacts.c: exchanging contacts with the other ranks, through the launcher. */
#include <stdlib.h>

#include "component/quirks/quirks.h"

/* The usual key holds the component's version. With one for all versions, ranks that differ find
 * each other's contacts, and can say what is wrong. */
#define FIRST_KEY "btl.weft"
#define KEY_MAX   32

/* MPI sessions may start the component again, with a new contact, while the launcher goes on
 * serving the old one. The ranks of a job start together, so the count of starts makes a new key.
 */
static const char *later_key(char key[KEY_MAX])
{
    snprintf(key, KEY_MAX, FIRST_KEY ".%u", mca_btl_weft.starts);
    return key;
}

/* A rank publishes its node's contact, and then one byte of these. With no node it publishes that
 * byte alone, so that its peers find the key at once. */
enum {
    TAKES_RDMA = 1,
    SENDS_BY_WEFT = 2, /* where btl/tcp is loaded too, these say what its exclusivity leaves */
    SENDS_BY_TCP = 4,
    SENDS = SENDS_BY_WEFT | SENDS_BY_TCP,
};

static uint8_t flags_at_start;

static uint8_t own_flags(void)
{
    const mca_base_var_t *tcp = weft_compat_variable("btl", "tcp", "exclusivity");
    const mca_btl_base_module_t *weft = &mca_btl_weft.super;
    uint8_t flags = weft->btl_flags & MCA_BTL_FLAGS_RDMA ? TAKES_RDMA : 0;

    if (tcp && weft->btl_exclusivity >= *(const unsigned *)tcp->mbv_storage)
        flags |= SENDS_BY_WEFT;
    if (tcp && weft->btl_exclusivity <= *(const unsigned *)tcp->mbv_storage)
        flags |= SENDS_BY_TCP;
    return flags;
}

int mca_btl_weft_publish_contact(void)
{
    uint8_t contact[WEFT_CONTACT_MAX + 1];
    char key[KEY_MAX];
    size_t length = mca_btl_weft.node ? weft_node_contact(mca_btl_weft.node, contact) : 0;

    contact[length] = flags_at_start = own_flags();
    int status = weft_launcher_publish(FIRST_KEY, contact, length + 1);
    if (status == OPAL_SUCCESS && mca_btl_weft.starts > 1)
        status = weft_launcher_publish(later_key(key), contact, length + 1);
    return status;
}

static uint8_t *look_up(const opal_proc_t *proc, size_t *length)
{
    char key[KEY_MAX];

    if (mca_btl_weft.starts == 1 || proc->proc_name.jobid != weft_own_name().jobid)
        return weft_look_up(proc, FIRST_KEY, length);
    if (!opal_pmix_base_async_modex)
        return weft_look_up(proc, later_key(key), length);

    /* With no fence the rank may still be in an earlier session. If it had Weft then, wait. */
    void *earlier = weft_look_up(proc, FIRST_KEY, length);
    if (!earlier)
        return NULL;
    free(earlier);
    return weft_launcher_get(proc, later_key(key), NULL, length);
}

/* ob1 hangs or crashes when a step of a rendezvous arrives by a BTL that it does not use itself. */
static bool differ_in_order(uint8_t ours, uint8_t theirs)
{
    return ours & SENDS && theirs & SENDS && (ours ^ theirs) & SENDS;
}

void *mca_btl_weft_find_contact(const opal_proc_t *proc, size_t *length, bool *takes_rdma)
{
    uint8_t *contact = look_up(proc, length);
    const char *obstacle = NULL;

    if (!contact || *length <= 1)
        obstacle = "it runs without Weft";
    else if (differ_in_order(flags_at_start, contact[*length - 1]))
        obstacle = "its exclusivity for Weft and btl/tcp puts them in another order";
    if (obstacle) {
        mca_btl_weft_log("rank %u is left to another BTL: %s", proc->proc_name.vpid, obstacle);
        free(contact);
        return NULL;
    }
    *takes_rdma = contact[--*length] & TAKES_RDMA;
    return contact;
}

void *mca_btl_weft_find_rank(uint32_t rank, bool may_wait, size_t *length)
{
    opal_proc_t proc = {.proc_name = {.jobid = weft_own_name().jobid, .vpid = rank}};
    char key[KEY_MAX];
    void *contact = may_wait && mca_btl_weft.starts == 1
                        ? look_up(&proc, length)
                        : weft_look_up_at_once(
                              &proc, mca_btl_weft.starts == 1 ? FIRST_KEY : later_key(key), length);

    *length -= *length > 0;
    return contact;
}
