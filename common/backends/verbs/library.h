/* library.h: libibverbs, loaded when it is first needed, so that the component runs without it.
 *
 * The calls of the data path are inline in its header and go straight to the provider. Only the
 * others are here. */
#ifndef WEFT_VERBS_LIBRARY_H
#define WEFT_VERBS_LIBRARY_H

#include <infiniband/verbs.h>

#include "common/base/text.h"

#define WEFT_IBV_CALLS(X)                                                                          \
    X(is_fork_initialized, ibv_is_fork_initialized)                                                \
    X(get_device_list, ibv_get_device_list)                                                        \
    X(free_device_list, ibv_free_device_list)                                                      \
    X(open_device, ibv_open_device)                                                                \
    X(close_device, ibv_close_device)                                                              \
    X(query_device, ibv_query_device)                                                              \
    X(query_port, ibv_query_port)                                                                  \
    X(query_pkey, ibv_query_pkey)                                                                  \
    X(query_gid, _ibv_query_gid_ex)                                                                \
    X(query_gid_table, _ibv_query_gid_table)                                                       \
    X(get_async_event, ibv_get_async_event)                                                        \
    X(ack_async_event, ibv_ack_async_event)                                                        \
    X(alloc_pd, ibv_alloc_pd)                                                                      \
    X(dealloc_pd, ibv_dealloc_pd)                                                                  \
    X(reg_mr, ibv_reg_mr)                                                                          \
    X(dereg_mr, ibv_dereg_mr)                                                                      \
    X(create_comp_channel, ibv_create_comp_channel)                                                \
    X(destroy_comp_channel, ibv_destroy_comp_channel)                                              \
    X(create_cq, ibv_create_cq)                                                                    \
    X(destroy_cq, ibv_destroy_cq)                                                                  \
    X(get_cq_event, ibv_get_cq_event)                                                              \
    X(ack_cq_events, ibv_ack_cq_events)                                                            \
    X(create_srq, ibv_create_srq)                                                                  \
    X(modify_srq, ibv_modify_srq)                                                                  \
    X(destroy_srq, ibv_destroy_srq)                                                                \
    X(create_qp, ibv_create_qp)                                                                    \
    X(modify_qp, ibv_modify_qp)                                                                    \
    X(destroy_qp, ibv_destroy_qp)                                                                  \
    X(create_ah, ibv_create_ah)                                                                    \
    X(destroy_ah, ibv_destroy_ah)

typedef struct {
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define WEFT_IBV_FIELD(field, symbol) __typeof__(symbol) *field;
    WEFT_IBV_CALLS(WEFT_IBV_FIELD)
#undef WEFT_IBV_FIELD
} weft_ibv_calls;

extern weft_ibv_calls weft_ibv;

/* Fills in weft_ibv, or adds the cause and the fix to `why`. The library is never unloaded. */
bool weft_ibv_load(weft_text *why);

#endif
