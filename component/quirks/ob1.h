/* ob1.h: what Weft knows of ob1's private structures, and its work-rounds. */
#ifndef BTL_WEFT_QUIRKS_OB1_H
#define BTL_WEFT_QUIRKS_OB1_H

#include "component/quirks/quirks.h"

enum {
    OB1_TAG_MATCH = MCA_BTL_TAG_PML + 1, /* a whole eager message */
    OB1_TAG_RNDV = MCA_BTL_TAG_PML + 2,  /* these two begin a rendezvous */
    OB1_TAG_RGET = MCA_BTL_TAG_PML + 3,
    OB1_TAG_ACK = MCA_BTL_TAG_PML + 4, /* a receiver asks for fragments */
    OB1_TAG_PUT = MCA_BTL_TAG_PML + 8, /* a receiver asks for a put */
};

/* From 5.0, the first messages on a communicator that was made from a group have this tag. ob1's
 * handler (mca_pml_ob1_recv_frag_callback_cid) queues one with no lock if the communicator does not
 * exist yet, so it may be lost if another thread is making that. 5.0.7 and the main branch were
 * read, and no upstream report is known. The helper thread leaves such messages to the program. */
#define OB1_TAG_UNLOCKED (WEFT_OPEN_MPI_5 ? MCA_BTL_TAG_PML + 10 : 0)

/* --- ob1_cancel.c --- */

/* Takes a descriptor that is about to be sent with OB1_TAG_RGET. */
void mca_btl_weft_watch_for_cancel(const mca_btl_base_descriptor_t *rget);

/* --- ob1_truncation.c --- */

/* A handle's `room`, where it is not a number of bytes. */
#define MCA_BTL_WEFT_ROOM_ALL     UINT64_MAX       /* the memory is not a receive's */
#define MCA_BTL_WEFT_ROOM_UNKNOWN (UINT64_MAX - 1) /* it is, and may end anywhere */

/* Takes the arguments of a get for a receive. Returns how many bytes fit at `local_address`, or
 * MCA_BTL_WEFT_ROOM_UNKNOWN. */
uint64_t mca_btl_weft_room_for_get(const void *local_address, uint64_t remote_address,
                                   const void *remote_handle, const void *data);

/* These see a message with OB1_TAG_PUT or OB1_TAG_ACK before it leaves, and may change it. */
void mca_btl_weft_amend_put_request(const mca_btl_base_segment_t *message);
void mca_btl_weft_amend_ack(const mca_btl_base_segment_t *message);

#endif
