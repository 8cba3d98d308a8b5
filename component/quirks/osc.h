/* osc.h: the work-rounds for osc/rdma. */
#ifndef BTL_WEFT_QUIRKS_OSC_H
#define BTL_WEFT_QUIRKS_OSC_H

#include "component/abi/osc.h"
#include "component/quirks/quirks.h"

/* --- osc_window.c, which applies the others --- */

typedef struct {
    weft_link link;
    ompi_win_t *win;
    ompi_osc_base_module_t rdma; /* osc/rdma's own functions for it */
    weft_key attachments;        /* 0 if osc/rdma keeps them */
    ompi_communicator_t *posts;  /* NULL if osc/rdma sends them */
} mca_btl_weft_window;

extern ompi_osc_base_component_t mca_btl_weft_osc_rdma; /* as it was before the wrapping */

/* osc/rdma keeps its handles private. To learn one, set `least` and clear `handle`: that becomes
 * the first handle of at least so many bytes that this thread registers for a window. */
extern _Thread_local struct mca_btl_weft_osc_capture {
    size_t least;
    const mca_btl_base_registration_handle_t *handle;
} mca_btl_weft_osc_capture;

/* Wraps osc/rdma's functions, if it is open. A second call does no harm. */
void mca_btl_weft_osc_wrap(void);

/* Any window of osc/rdma's has a record, until it is freed. */
mca_btl_weft_window *mca_btl_weft_osc_find(const ompi_win_t *win);

/* --- osc_choice.c --- */

/* Tells the other ranks what they must know to choose as this one does. */
void mca_btl_weft_osc_publish(void);
__typeof__(*mca_btl_weft_osc_rdma.osc_query) mca_btl_weft_osc_query;

/* Whether osc/rdma would use Weft for a window, and whether Weft should then hide from it. The
 * second is collective. */
bool mca_btl_weft_osc_would_take_weft(ompi_communicator_t *comm);
bool mca_btl_weft_osc_should_hide(ompi_communicator_t *comm);

/* --- osc_atomics.c --- */

void mca_btl_weft_osc_avoid_atomic_accumulates(void);

/* Widens a window's memory, before it is registered. */
void mca_btl_weft_osc_cover_words(void **base, size_t *size);

/* For an operation with no remote handle. False if it must be refused. */
bool mca_btl_weft_osc_apply_here(const weft_atomic *atomic, uint64_t address, size_t width,
                                 void *result);

/* --- osc_attach.c --- */

/* For a new dynamic window, whose attachments Weft then keeps. */
void mca_btl_weft_osc_take_attachments(mca_btl_weft_window *window);

int mca_btl_weft_osc_attach(ompi_win_t *win, void *base, size_t size);
int mca_btl_weft_osc_detach(ompi_win_t *win, const void *base);

/* --- osc_backing_file.c --- */

/* Call these before and after making a window. */
void mca_btl_weft_osc_enter_own_folder(void);
void mca_btl_weft_osc_leave_own_folder(void);

/* --- osc_deadlock.c --- */

/* Call the first as each atomic operation begins. Give its answer to the second as the operation
 * completes; that may change the result. */
bool mca_btl_weft_osc_is_deadlocked(const weft_peer *peer, const weft_request *request);
void mca_btl_weft_osc_on_result(const weft_peer *peer, const weft_request *request,
                                bool deadlocked);

/* --- osc_posts.c --- */

/* Collective, for a new window. */
int mca_btl_weft_osc_take_posts(mca_btl_weft_window *window, ompi_communicator_t *comm);

int mca_btl_weft_osc_post(ompi_group_t *group, int modes, ompi_win_t *win);
int mca_btl_weft_osc_start(ompi_group_t *group, int modes, ompi_win_t *win);

/* --- osc_rank_map.c --- */

/* Collective, for a new window. `state` is the first handle that this rank was given for it. */
void mca_btl_weft_osc_fix_rank_map(ompi_communicator_t *comm,
                                   const mca_btl_base_registration_handle_t *state);

#endif
