/* other_traffic.c: for wait=sleep, whether other BTLs have traffic.
 *
 * In all releases opal_progress keeps to itself what each BTL found. That is a limit and not a
 * fault, and no upstream report is known. All BTLs deliver through one table, so Weft wraps ob1's
 * handlers in it. */
#include <stdatomic.h>

#include "component/quirks/quirks.h"

#define TAGS 16 /* from MCA_BTL_TAG_PML; ob1 uses fewer */

static mca_btl_base_module_recv_cb_fn_t handlers[TAGS];
static mca_btl_active_message_callback_t *const table =
    &mca_btl_base_active_message_trigger[MCA_BTL_TAG_PML];
static atomic_bool seen;

static void note_and_pass_on(WEFT_COMPAT_HANDLER_PARAMETERS)
{
    atomic_store_explicit(&seen, true, memory_order_relaxed);
    handlers[WEFT_COMPAT_HANDLER_TAG - MCA_BTL_TAG_PML](WEFT_COMPAT_HANDLER_ARGUMENTS);
}

bool mca_btl_weft_watch(void *context)
{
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
    for (int i = 0; i < TAGS; i++)
        if (table[i].cbfunc == note_and_pass_on)
            table[i].cbfunc = handlers[i];
}
