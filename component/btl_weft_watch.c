/* btl_weft_watch.c: for wait=sleep, whether other BTLs have traffic.
 *
 * Open MPI does not tell one BTL what the others found. But they all deliver through one table, so
 * a note is taken on the way to each of ob1's handlers. */
#include <stdatomic.h>

#include "component/btl_weft.h"

#define TAGS 16 /* from MCA_BTL_TAG_PML */

static mca_btl_base_module_recv_cb_fn_t handlers[TAGS];
static atomic_bool seen;

static void note_and_pass_on(WEFT_COMPAT_HANDLER_PARAMETERS)
{
    atomic_store_explicit(&seen, true, memory_order_relaxed);
    handlers[WEFT_COMPAT_HANDLER_TAG - MCA_BTL_TAG_PML](WEFT_COMPAT_HANDLER_ARGUMENTS);
}

bool mca_btl_weft_watch(void *context)
{
    mca_btl_active_message_callback_t *table =
        &mca_btl_base_active_message_trigger[MCA_BTL_TAG_PML];

    (void)context;
    /* ob1 registers its handlers again whenever it adds processes. */
    for (int i = 0; i < TAGS; i++) {
        if (table[i].cbfunc && table[i].cbfunc != note_and_pass_on) {
            handlers[i] = table[i].cbfunc;
            __atomic_store_n(&table[i].cbfunc, note_and_pass_on, __ATOMIC_RELEASE);
        }
    }
    return atomic_exchange_explicit(&seen, false, memory_order_relaxed);
}

void mca_btl_weft_watch_end(void)
{
    mca_btl_active_message_callback_t *table =
        &mca_btl_base_active_message_trigger[MCA_BTL_TAG_PML];

    for (int i = 0; i < TAGS; i++)
        if (table[i].cbfunc == note_and_pass_on)
            table[i].cbfunc = handlers[i];
}
