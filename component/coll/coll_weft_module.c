/* coll_weft_module.c: the module that stands before Open MPI's own on one communicator. */
#include <stdlib.h>

#include "component/coll/coll_weft.h"

/* Visits the module that stands behind ours, for each operation that we have. */
static void each_previous(mca_coll_weft_module_t *module, void (*visit)(void *))
{
#define X(name)                                                                                    \
    if (module->super.coll_##name)                                                                 \
        visit(module->previous.coll_##name##_module);
    MCA_COLL_WEFT_OPERATIONS(X)
#undef X
}

static void destruct(opal_object_t *object)
{
    mca_coll_weft_module_t *module = (mca_coll_weft_module_t *)object;

    if (!WEFT_OPEN_MPI_6)
        each_previous(module, weft_object_release);
    free(module->layout);
}

static opal_class_t module_class = {.cls_name = "mca_coll_weft_module_t",
                                    .cls_parent = &mca_coll_base_module_t_class,
                                    .cls_destruct = destruct,
                                    .cls_sizeof = sizeof(mca_coll_weft_module_t)};

/* If the user's list of components leaves an operation to none before us, Open MPI says so. */
static bool takes(const mca_coll_weft_module_t *module, mca_coll_weft_operation operation,
                  const mca_coll_base_module_t *previous)
{
    return previous && module->offered & 1U << operation;
}

/* From 6.0 a module does this, and undoes it, in place of Open MPI. No references are counted: all
 * modules last as long as their communicator. */
static void install(mca_coll_weft_module_t *module, ompi_communicator_t *communicator)
{
#define X(name)                                                                                    \
    if (module->super.coll_##name) {                                                               \
        communicator->c_coll->coll_##name = module->super.coll_##name;                             \
        communicator->c_coll->coll_##name##_module = &module->super;                               \
    }
    MCA_COLL_WEFT_OPERATIONS(X)
#undef X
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
    if (WEFT_OPEN_MPI_6)
        install(module, communicator);
    else
        each_previous(module, weft_object_retain);
    return OMPI_SUCCESS;
}

/* In the reverse order. */
static int disable(mca_coll_base_module_t *base, ompi_communicator_t *communicator)
{
    mca_coll_weft_module_t *module = (mca_coll_weft_module_t *)base;
    mca_coll_base_comm_coll_t *chosen = communicator->c_coll;

#define X(name)                                                                                    \
    if (chosen->coll_##name##_module == base) {                                                    \
        chosen->coll_##name = module->previous.coll_##name;                                        \
        chosen->coll_##name##_module = module->previous.coll_##name##_module;                      \
    }
    MCA_COLL_WEFT_OPERATIONS(X)
#undef X
    return OMPI_SUCCESS;
}

mca_coll_base_module_t *mca_coll_weft_module_new(unsigned offered)
{
    mca_coll_weft_module_t *module = weft_object_new(&module_class);

    if (!module)
        return NULL;
    module->super.coll_module_enable = enable;
    module->super.coll_module_disable = WEFT_OPEN_MPI_6 ? disable : NULL;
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
