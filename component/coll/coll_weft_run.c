/* coll_weft_run.c: a schedule's steps as calls of the PML. */
#include <limits.h>

#include "common/coll/run.h"
#include "component/coll/coll_weft.h"

/* The far end of hcoll's billion. Open MPI's own tags will not do: some of its algorithms receive
 * from any source, and would take a message of our next call. */
#define FIRST_TAG (-INT_MAX)

typedef struct {
    ompi_communicator_t *communicator;
    MPI_Op op;
    ompi_datatype_t *type;
    bool may_block; /* there is one segment, so a wait holds up nothing else */
    int status; /* of the first step that failed. The others go on, so that none is left posted */
} caller;

static void note(caller *call, int status)
{
    if (call->status == OMPI_SUCCESS)
        call->status = status;
}

static void *begin(void *context, const weft_step *step, unsigned slot, bool synchronous)
{
    caller *call = context;
    ompi_request_t *request = NULL;
    int tag = FIRST_TAG + (int)slot;
    int status;

    if (step->kind == WEFT_STEP_RECEIVE)
        status = mca_pml.pml_irecv(step->to, step->length, MPI_BYTE, (int)step->peer, tag,
                                   call->communicator, &request);
    else
        status = mca_pml.pml_isend(step->from, step->length, MPI_BYTE, (int)step->peer, tag,
                                   synchronous ? MCA_PML_BASE_SEND_SYNCHRONOUS
                                               : MCA_PML_BASE_SEND_STANDARD,
                                   call->communicator, &request);
    note(call, status);
    return status == OMPI_SUCCESS ? request : NULL;
}

/* In Open MPI's own wait, all threads but one sleep. */
static bool is_done(void *context, void *pending)
{
    caller *call = context;
    ompi_request_t *request = pending;

    if (!call->may_block && request->req_complete != REQUEST_COMPLETED)
        return false;
    note(call, ompi_request_functions.req_wait(&request, MPI_STATUS_IGNORE));
    /* One that has failed is not freed. */
    if (request != MPI_REQUEST_NULL)
        request->req_free(&request);
    return true;
}

static void combine(void *context, const weft_step *step)
{
    caller *call = context;
    const mca_coll_base_comm_coll_t *chosen = call->communicator->c_coll;

    note(call, chosen->coll_reduce_local(step->from, step->to,
                                         (weft_count)(step->length / call->type->super.size),
                                         call->type, call->op, chosen->coll_reduce_local_module));
}

bool mca_coll_weft_serves(const mca_coll_weft_module_t *module, mca_coll_weft_operation operation,
                          weft_plan *plan, weft_coll_call call)
{
    if ((call.bytes == 0 && operation != MCA_COLL_WEFT_barrier) ||
        !weft_plan_make(plan, module->layout, call))
        return false;
    mca_coll_weft_count(operation, true);
    return true;
}

int mca_coll_weft_run(const weft_plan *plan, ompi_communicator_t *communicator, const void *input,
                      void *output, MPI_Op op, ompi_datatype_t *type)
{
    caller call = {communicator, op, type, plan->segments == 1, OMPI_SUCCESS};
    weft_run run;

    weft_run_init(&run, plan, (weft_coll_buffers){(unsigned)communicator->c_my_rank, input, output},
                  (weft_run_transport){&call, begin, is_done, combine});
    while (!weft_run_advance(&run))
        opal_progress();
    return run.failed ? OMPI_ERR_OUT_OF_RESOURCE : call.status;
}
