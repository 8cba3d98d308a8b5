/* btl_weft_accelerator.c: gets and puts whose local memory is an accelerator's.
 *
 * Neither the CPU nor the kernel can address it. Yet ob1 may get a message into it, and osc/rdma
 * passes on whatever origin it is given. So the data moves through host memory, in pieces. */
#include <stdlib.h>

#include "component/btl/btl_weft.h"

#define PIECE_MAX (4 * WEFT_MIB) /* the default transfer_budget: no more is in flight anyway */

typedef struct {
    weft_request piece;
    weft_request *whole;
    weft_peer *peer;
    bool is_put;
    size_t moved;
    uint8_t buffer[];
} staging;

static void copy(void *to, const void *from, size_t length)
{
    if (weft_compat_accelerator_copy(to, from, length) != OPAL_SUCCESS)
        mca_btl_weft_fail("cannot copy to or from device memory. Check that the buffer is as long "
                          "as the call says, and has not been freed.");
}

static void start_piece(staging *stage)
{
    const weft_span *whole = &stage->whole->span;
    weft_span *span = &stage->piece.span;

    *span = (weft_span){.local = stage->buffer,
                        .length = weft_min(whole->length - stage->moved, PIECE_MAX),
                        .key = whole->key,
                        .offset = whole->offset + stage->moved};
    if (stage->is_put)
        copy(stage->buffer, (char *)whole->local + stage->moved, span->length);
    (stage->is_put ? weft_node_put : weft_node_get)(mca_btl_weft.node, stage->peer, &stage->piece);
}

static void on_piece(weft_request *piece)
{
    staging *stage = WEFT_CONTAINER(piece, staging, piece);
    weft_request *whole = stage->whole;

    whole->status = piece->status;
    whole->is_atomic = false;
    if (piece->status == WEFT_OK && !stage->is_put)
        copy((char *)whole->span.local + stage->moved, stage->buffer, piece->span.length);
    stage->moved += piece->span.length;
    if (piece->status == WEFT_OK && stage->moved < whole->span.length) {
        start_piece(stage);
        return;
    }
    free(stage);
    whole->done(whole);
}

void mca_btl_weft_start_transfer(weft_peer *peer, weft_request *request, bool is_put)
{
    if (WEFT_LIKELY(!weft_compat_is_on_accelerator(request->span.local))) {
        (is_put ? weft_node_put : weft_node_get)(mca_btl_weft.node, peer, request);
        return;
    }

    staging *stage = malloc(sizeof *stage + weft_min(request->span.length, PIECE_MAX));
    if (!stage)
        mca_btl_weft_out_of_memory();
    *stage = (staging){.piece.done = on_piece, .whole = request, .peer = peer, .is_put = is_put};
    start_piece(stage);
}
