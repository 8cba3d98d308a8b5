/* ob1_cancel.c: letting a program free the buffer of a send that it has cancelled.
 *
 * In all releases ob1 ignores MPI_Cancel on a send: see mca_pml_ob1_send_request_cancel in
 * pml_ob1_sendreq.c. MPI 4.0 deprecates the call, and no upstream report is known. Programs that
 * use it free the request and then the buffer. That does no harm on a BTL that reads nothing until
 * the message is received, but Weft reads ahead. So it goes on from a copy. */
#include "component/quirks/ob1.h"

static _Atomic(ompi_request_cancel_fn_t) ob1_cancel;

/* ob1 offers only a buffer without gaps. */
static int cancel(ompi_request_t *request, int flag)
{
    const mca_pml_base_request_t *send = (mca_pml_base_request_t *)request;

    if (mca_btl_weft.node && request->req_complete != REQUEST_COMPLETED)
        weft_node_move_to_copy(mca_btl_weft.node,
                               (char *)send->req_addr + send->req_datatype->super.true_lb);
    return ob1_cancel(request, flag);
}

/* The request keeps our function when ob1 uses it again. */
void mca_btl_weft_watch_for_cancel(const mca_btl_base_descriptor_t *rget)
{
    ompi_request_t *request = rget->des_cbdata;

    if (request->req_cancel == cancel)
        return;
    ob1_cancel = request->req_cancel;
    request->req_cancel = cancel;
}
