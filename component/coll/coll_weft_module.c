/* coll_weft_module.c: the module that stands before Open MPI's own on one communicator. */
#include <stdlib.h>

#include "component/coll/coll_weft.h"

static void construct(mca_coll_weft_module_t *module)
{
    *module = (mca_coll_weft_module_t){.super = module->super};
}

static void retain(mca_coll_base_module_t *previous)
{
    OBJ_RETAIN(previous);
}

static void release(mca_coll_base_module_t *previous)
{
    OBJ_RELEASE(previous);
}

/* Visits the module that stands behind ours, for each operation that we have. */
static void each_previous(mca_coll_weft_module_t *module, void (*visit)(mca_coll_base_module_t *))
{
#define X(name)                                                                                    \
    if (module->super.coll_##name)                                                                 \
        visit(module->previous.coll_##name##_module);
    MCA_COLL_WEFT_OPERATIONS(X)
#undef X
}

static void destruct(mca_coll_weft_module_t *module)
{
    each_previous(module, release);
    free(module->layout);
}

static OBJ_CLASS_INSTANCE(mca_coll_weft_module_t, mca_coll_base_module_t, construct, destruct);

/* If the user's list of components leaves an operation to none before us, Open MPI says so. */
static bool takes(const mca_coll_weft_module_t *module, mca_coll_weft_operation operation,
                  const mca_coll_base_module_t *previous)
{
    return previous && module->offered & 1U << operation;
}

/* Modules are enabled from the lowest priority up. */
static int enable(mca_coll_base_module_t *base, ompi_communicator_t *communicator)
{
    mca_coll_weft_module_t *module = (mca_coll_weft_module_t *)base;

    module->previous = *communicator->c_coll;
#define X(name)                                                                                    \
    if (takes(module, MCA_COLL_WEFT_##name, module->previous.coll_##name##_module))                \
        base->coll_##name = mca_coll_weft_##name;
    MCA_COLL_WEFT_OPERATIONS(X)
#undef X
    each_previous(module, retain);
    return OMPI_SUCCESS;
}

mca_coll_base_module_t *mca_coll_weft_module_new(unsigned offered)
{
    mca_coll_weft_module_t *module = OBJ_NEW(mca_coll_weft_module_t);

    if (!module)
        return NULL;
    module->super.coll_module_enable = enable;
    module->offered = offered;
    return &module->super;
}

mca_coll_weft_module_t *mca_coll_weft_enter(mca_coll_base_module_t *base,
                                            ompi_communicator_t *communicator)
{
    mca_coll_weft_module_t *module = (mca_coll_weft_module_t *)base;

    if (!module->layout)
        module->layout = mca_coll_weft_roster_layout(communicator->c_local_group);
    return module->layout ? module : NULL;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): it names a member, and a variable */
#define SWAP(member)                                                                               \
    __typeof__(chosen->member) member = chosen->member;                                            \
    chosen->member = module->previous.member;                                                      \
    module->previous.member = member;
/* NOLINTEND(bugprone-macro-parentheses) */

void mca_coll_weft_swap(mca_coll_weft_module_t *module, ompi_communicator_t *communicator)
{
    mca_coll_base_comm_coll_t *chosen = communicator->c_coll;

#define X(name)                                                                                    \
    if (module->super.coll_##name) {                                                               \
        SWAP(coll_##name)                                                                          \
        SWAP(coll_##name##_module)                                                                 \
    }
    MCA_COLL_WEFT_OPERATIONS(X)
#undef X
}
