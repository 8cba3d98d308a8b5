/* osc_atomics.c: faults in how osc/rdma uses a BTL's atomics, all in osc_rdma_accumulate.c. */
#include "component/quirks/osc.h"

/* 4.1.1 to 4.1.4 may do a short accumulate as one atomic operation for each element. That leaks a
 * buffer for each operation that the BTL lacks, and a long MPI_Get_accumulate fetches rubbish into
 * its tail. Open MPI's commits 58ac9692d3 and 0a0d64f6c6 fix it. */
void mca_btl_weft_osc_avoid_atomic_accumulates(void)
{
    const mca_base_var_t *most = weft_compat_variable("osc", "rdma", "network_max_amo");

    if (mca_btl_weft_is_4_1(1, 4) && most && !weft_compat_is_set(most))
        most->mbv_storage->ulval = 0;
}

/* For a narrow element, ompi_osc_rdma_fetch_and_op_cas swaps the aligned 8 bytes around it, even
 * beyond the window's ends. 4.1.4 and 5.0.10 were read, and no upstream report is known. */
void mca_btl_weft_osc_cover_words(void **base, size_t *size)
{
    size_t before = (uintptr_t)*base % sizeof(uint64_t);

    *base = (char *)*base - before;
    *size = weft_round_up(before + *size, sizeof(uint64_t));
}

/* Up to 4.1.4, MPI_Compare_and_swap in a window within one host comes to the BTL with no handle,
 * for memory that this rank has mapped. Open MPI's commit 0512c135a7 fixes it. If the BTL refuses,
 * osc/rdma takes a lock that the ranks with a handle ignore, so only a misaligned word is refused.
 */
bool mca_btl_weft_osc_apply_here(const weft_atomic *atomic, uint64_t address, size_t width,
                                 void *result)
{
    if (address % width != 0)
        return false;
    void *word = (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
    weft_atomic_store_result(result, width, weft_atomic_apply(atomic, word, width));
    return true;
}
