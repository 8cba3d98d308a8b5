/* ob1 starts the BTLs, and in all releases ompi_mpi_init calls no collective component and no hook
 * between that and the launcher's exchange. That is a limit and not a fault, and no upstream report
 * is known. What depends on the BTLs can be published only then, so Weft wraps ob1's start. */
#include "component/quirks/ob1_start.h"

#include "component/compat.h"

static mca_pml_base_component_init_fn_t ob1_init;
static void (*after)(bool started);

static mca_pml_base_component_t *ob1(void)
{
    return (mca_pml_base_component_t *)weft_compat_find_component(&ompi_pml_base_framework, "ob1");
}

bool weft_ob1_is_open(void)
{
    return ob1();
}

static mca_pml_base_module_t *start(int *priority, bool progress_threads, bool mpi_threads)
{
    mca_pml_base_module_t *pml = ob1_init(priority, progress_threads, mpi_threads);

    after(pml);
    return pml;
}

void weft_ob1_after_start(void (*then)(bool started))
{
    after = then;
    if (ob1()->pmlm_init != start) {
        ob1_init = ob1()->pmlm_init;
        ob1()->pmlm_init = start;
    }
}
