/* btl_weft_requests.h: walking ob1's requests, as Open MPI's interface for debuggers does. */
#ifndef BTL_WEFT_REQUESTS_H
#define BTL_WEFT_REQUESTS_H

#include "component/btl/btl_weft.h"

/* Visits each request that has been started and not yet freed, complete or not. Another thread may
 * change one meanwhile, so `visit` may follow no pointer that a request holds but its process. */
void mca_btl_weft_each_request(void (*visit)(void *context, const mca_pml_base_request_t *request),
                               void *context);

#endif
