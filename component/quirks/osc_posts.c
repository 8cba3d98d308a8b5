/* osc_posts.c: in all releases, osc/rdma has room at each rank for 32 notices of MPI_Win_post, and
 * takes them out only in that rank's own post or start. A further MPI_Win_post waits for room,
 * perhaps for ever, although MPI says that it does not block: see ompi_osc_rdma_post_peer in
 * osc_rdma_active_target.c. No upstream report is known. osc/pt2pt has no such limit.
 *
 * So in a larger window the notices are empty messages, and osc/rdma is told to send none. */
#include "component/quirks/osc.h"

#define SLOTS 32 /* OMPI_OSC_RDMA_POST_PEER_MAX */

int mca_btl_weft_osc_take_posts(mca_btl_weft_window *window, ompi_communicator_t *comm)
{
    /* A duplicate would run the program's attribute callbacks. */
    return comm->c_local_group->grp_proc_count > SLOTS ? PMPI_Comm_split(comm, 0, 0, &window->posts)
                                                       : MPI_SUCCESS;
}

static int send_notice(int rank, MPI_Comm posts)
{
    MPI_Request request;
    int status = PMPI_Isend(NULL, 0, MPI_BYTE, rank, 0, posts, &request);

    return status == MPI_SUCCESS ? PMPI_Request_free(&request) : status;
}

static int await_notice(int rank, MPI_Comm posts)
{
    return PMPI_Recv(NULL, 0, MPI_BYTE, rank, 0, posts, MPI_STATUS_IGNORE);
}

static int for_each_member(MPI_Group group, MPI_Comm posts, int (*act)(int rank, MPI_Comm posts))
{
    MPI_Group all;
    int status = PMPI_Comm_group(posts, &all);

    if (status != MPI_SUCCESS)
        return status;
    for (int member = 0; member < group->grp_proc_count && status == MPI_SUCCESS; member++) {
        int rank;
        status = PMPI_Group_translate_ranks(group, 1, &member, all, &rank);
        if (status == MPI_SUCCESS)
            status = act(rank, posts);
    }
    PMPI_Group_free(&all);
    return status;
}

int mca_btl_weft_osc_post(ompi_group_t *group, int modes, ompi_win_t *win)
{
    const mca_btl_weft_window *window = mca_btl_weft_osc_find(win);

    if (!window->posts || modes & MPI_MODE_NOCHECK)
        return window->rdma.osc_post(group, modes, win);

    int status = window->rdma.osc_post(group, modes | MPI_MODE_NOCHECK, win);
    return status == OMPI_SUCCESS ? for_each_member(group, window->posts, send_notice) : status;
}

int mca_btl_weft_osc_start(ompi_group_t *group, int modes, ompi_win_t *win)
{
    const mca_btl_weft_window *window = mca_btl_weft_osc_find(win);

    if (!window->posts || modes & MPI_MODE_NOCHECK)
        return window->rdma.osc_start(group, modes, win);

    int status = window->rdma.osc_start(group, modes | MPI_MODE_NOCHECK, win);
    return status == OMPI_SUCCESS ? for_each_member(group, window->posts, await_notice) : status;
}
