/* osc_backing_file.c: on 4.1, osc/rdma names the file that a host's ranks share after the
 * communicator's id, which disjoint communicators have in common. Windows that they make at the
 * same time then fail, or share their memory. Open MPI's commit 31ee69aed3 fixes it, in 5.0.
 *
 * So while a rank makes windows, it has a folder of its own for those files. osc/rdma unlinks each
 * before it returns. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "component/quirks/osc.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static unsigned users;
static weft_text own;
static char **variable; /* osc_rdma_backing_directory, while it points to `own`; otherwise NULL */
static char *usual;

static void enter(void)
{
    const mca_base_var_t *folder = weft_compat_variable("osc", "rdma", "backing_directory");

    if (!folder || !folder->mbv_storage->stringval)
        return;
    usual = folder->mbv_storage->stringval;
    own = (weft_text){0};
    weft_text_add(&own, "%s/weft.XXXXXX", usual);
    /* If this fails, osc/rdma cannot make a file there either, and says so if it needs one. */
    if (!mkdtemp(own.string))
        return;
    variable = &folder->mbv_storage->stringval;
    *variable = own.string;
}

void mca_btl_weft_osc_enter_own_folder(void)
{
    pthread_mutex_lock(&mutex);
    if (users++ == 0 && !WEFT_OPEN_MPI_5)
        enter();
    pthread_mutex_unlock(&mutex);
}

void mca_btl_weft_osc_leave_own_folder(void)
{
    pthread_mutex_lock(&mutex);
    if (--users == 0 && variable) {
        *variable = usual;
        variable = NULL;
        rmdir(own.string);
    }
    pthread_mutex_unlock(&mutex);
}
