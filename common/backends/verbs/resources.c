/* resources.c: what a device has of the adapter, and of locked memory. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

#include "common/backends/errors.h"
#include "common/backends/verbs/internal.h"
#include "common/memory/locked.h"

/* More would widen every entry of every send queue, and copying is cheap by then. */
#define INLINE_MOST 256
#define INLINE_STEP 32

static void note_start(void *start, const weft_mapping *mapping)
{
    *(uintptr_t *)start = mapping->pages.start;
}

/* With RDMAV_FORK_SAFE, or once any library has called ibv_fork_init, libibverbs may mark what is
 * registered MADV_DONTFORK. No call says whether it does, but the mark splits a mapping. The first
 * registration settles it for good. */
static bool withholds_from_children(struct ibv_pd *pd)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    uint8_t *pair =
        mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uintptr_t second = (uintptr_t)pair + page;
    uintptr_t start = 0;

    if (pair == MAP_FAILED)
        return false;
    struct ibv_mr *trial = weft_ibv.reg_mr(pd, pair + page, page, IBV_ACCESS_LOCAL_WRITE);
    if (trial) {
        weft_mappings_visit((weft_pages){second, second + page}, note_start, &start);
        weft_ibv.dereg_mr(trial);
    }
    munmap(pair, 2 * page);
    return start == second;
}

static void *pin_pages(void *context, void *base, size_t length, bool writable)
{
    const weft_verbs_device *verbs = context;
    int access =
        IBV_ACCESS_REMOTE_READ | (writable ? IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE : 0);

    if (length > verbs->limits.max_mr_size)
        return NULL;
    struct ibv_mr *mr = weft_ibv.reg_mr(verbs->pd, base, length, access);
    /* The kernel copies these pages for a child, and the program may need them there. */
    if (mr && verbs->withholds)
        madvise(base, length, MADV_DOFORK);
    return mr;
}

static void unpin_pages(__attribute__((unused)) void *context, void *handle)
{
    weft_ibv.dereg_mr(handle);
}

bool weft_verbs_post_envelopes(weft_verbs_device *verbs, const uint32_t *indexes, size_t count)
{
    struct ibv_recv_wr requests[WEFT_VERBS_POLL_MAX];
    struct ibv_sge pieces[WEFT_VERBS_POLL_MAX];
    struct ibv_recv_wr *failed;

    for (size_t i = 0; i < count; i++) {
        pieces[i] = (struct ibv_sge){.addr = (uintptr_t)weft_verbs_envelope(verbs, indexes[i]),
                                     .length = verbs->plan.stride,
                                     .lkey = verbs->mr->lkey};
        requests[i] =
            (struct ibv_recv_wr){.wr_id = weft_verbs_id(WEFT_VERBS_FOR_ENVELOPE, 0, indexes[i]),
                                 .next = i + 1 < count ? &requests[i + 1] : NULL,
                                 .sg_list = &pieces[i],
                                 .num_sge = 1};
    }
    return count == 0 || ibv_post_srq_recv(verbs->srq, requests, &failed) == 0;
}

/* An adapter that cannot do this only leaves overruns uncounted. */
void weft_verbs_watch_envelopes(weft_verbs_device *verbs)
{
    weft_ibv.modify_srq(verbs->srq, &(struct ibv_srq_attr){.srq_limit = 1}, IBV_SRQ_LIMIT);
}

struct ibv_qp *weft_verbs_create_qp(weft_verbs_device *verbs)
{
    struct ibv_qp_init_attr wanted = {.send_cq = verbs->cq,
                                      .recv_cq = verbs->cq,
                                      .srq = verbs->srq,
                                      .cap = {.max_send_wr = verbs->plan.depth,
                                              .max_send_sge = verbs->max_inline > 0 ? 2 : 1,
                                              .max_inline_data = verbs->max_inline},
                                      .qp_type = IBV_QPT_RC};
    weft_rcache *cache = verbs->device.config.cache;

    weft_rcache_reserve(cache, verbs->plan.connection_bytes);
    struct ibv_qp *qp = weft_ibv.create_qp(verbs->pd, &wanted);
    /* The program may have locked memory of its own, and this adapter's queues may be larger. */
    if (!qp && weft_rcache_evict_all(cache))
        qp = weft_ibv.create_qp(verbs->pd, &wanted);
    if (!qp)
        weft_rcache_unreserve(cache, verbs->plan.connection_bytes);
    return qp;
}

void weft_verbs_destroy_qp(weft_verbs_device *verbs, struct ibv_qp *qp)
{
    weft_ibv.destroy_qp(qp);
    weft_rcache_unreserve(verbs->device.config.cache, verbs->plan.connection_bytes);
}

/* No query gives the limit on inline data, so it is found by trying. That also shows at the start
 * whether a connection can be had at all. */
static bool find_max_inline(weft_verbs_device *verbs)
{
    struct ibv_qp *trial;

    verbs->max_inline = verbs->limits.max_sge >= 2 ? INLINE_MOST : 0;
    while (!(trial = weft_verbs_create_qp(verbs)) && verbs->max_inline > 0)
        verbs->max_inline -= INLINE_STEP;
    if (trial)
        weft_verbs_destroy_qp(verbs, trial);
    return trial != NULL;
}

/* A child has no use for the pools, so a fork need not copy them. */
static bool lock_pools(weft_verbs_device *verbs)
{
    size_t bytes = verbs->plan.bytes;
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        return false;
    madvise(memory, bytes, MADV_DONTFORK);
    verbs->mr = weft_ibv.reg_mr(verbs->pd, memory, bytes, IBV_ACCESS_LOCAL_WRITE);
    if (!verbs->mr) {
        int error = errno;
        munmap(memory, bytes);
        errno = error;
        return false;
    }
    verbs->memory = memory;
    weft_rcache_reserve(verbs->device.config.cache, bytes + verbs->plan.queue_bytes);
    return true;
}

static bool never_block(int fd)
{
    return fcntl(fd, F_SETFL, O_NONBLOCK) == 0 && fcntl(fd, F_SETFD, FD_CLOEXEC) == 0;
}

static bool make_channel(weft_verbs_device *verbs)
{
    struct ibv_context *context = verbs->hca.context;

    verbs->channel = weft_ibv.create_comp_channel(context);
    return verbs->channel && never_block(verbs->channel->fd) && never_block(context->async_fd);
}

static bool make_queues(weft_verbs_device *verbs)
{
    struct ibv_context *context = verbs->hca.context;
    struct ibv_srq_init_attr shared = {.attr = {.max_wr = verbs->plan.receives, .max_sge = 1}};

    verbs->cq = weft_ibv.create_cq(context, (int)verbs->plan.completions, NULL, verbs->channel, 0);
    verbs->srq = verbs->cq ? weft_ibv.create_srq(verbs->pd, &shared) : NULL;
    if (!verbs->srq || !weft_verbs_datagrams_open(verbs) || !find_max_inline(verbs))
        return false;
    for (uint32_t i = 0; i < verbs->plan.receives; i++)
        if (!weft_verbs_post_envelopes(verbs, &i, 1))
            return false;
    weft_verbs_watch_envelopes(verbs);
    return true;
}

static void drop_pools_and_queues(weft_verbs_device *verbs)
{
    weft_verbs_datagrams_close(verbs);
    if (verbs->srq)
        weft_ibv.destroy_srq(verbs->srq);
    if (verbs->cq)
        weft_ibv.destroy_cq(verbs->cq);
    if (verbs->mr) {
        weft_ibv.dereg_mr(verbs->mr);
        munmap(verbs->memory, verbs->plan.bytes);
        weft_rcache_unreserve(verbs->device.config.cache,
                              verbs->plan.bytes + verbs->plan.queue_bytes);
    }
    verbs->srq = NULL;
    verbs->cq = NULL;
    verbs->mr = NULL;
}

static weft_status explain_no_plan(const weft_verbs_device *verbs, const weft_verbs_bounds *bounds,
                                   weft_text *why)
{
    if (verbs->plan.bytes <= bounds->room && weft_verbs_plan_locks(&verbs->plan) <= bounds->limit) {
        weft_text_add(why, "the queues of %s are too small. Use another backend.",
                      verbs->hca.context->device->name);
        return WEFT_ERR_UNAVAILABLE;
    }
    weft_text_add(why,
                  "the memlock limit of %zu KiB leaves no room for the envelopes and queues. Raise "
                  "it to 8 MiB or more (ulimit -l, or memlock in /etc/security/limits.conf), also "
                  "for the daemon that starts the ranks.",
                  (size_t)(weft_locked_rlimit() / WEFT_KIB));
    return WEFT_ERR_NO_MEMORY;
}

static weft_verbs_bounds bounds_of(const weft_verbs_device *verbs)
{
    const weft_device_config *config = &verbs->device.config;
    size_t limit = weft_locked_limit();

    return (weft_verbs_bounds){
        .envelope_size = config->envelope_size,
        .envelope_count = config->envelope_count,
        .room = weft_min(weft_verbs_room(limit, verbs->hca.sharers), verbs->limits.max_mr_size),
        .limit = limit - weft_min(config->cache->reserved_bytes, limit),
        .page = (size_t)sysconf(_SC_PAGESIZE),
        .max_srq_wr = (size_t)verbs->limits.max_srq_wr,
        .max_qp_wr = (size_t)verbs->limits.max_qp_wr,
        .max_cqe = (size_t)verbs->limits.max_cqe};
}

/* The program may have locked memory of its own, so a plan that fits the limit can still fail. */
static weft_status make_pools_and_queues(weft_verbs_device *verbs, weft_text *why)
{
    weft_verbs_bounds bounds = bounds_of(verbs);

    while (weft_verbs_make_plan(&bounds, &verbs->plan)) {
        if (lock_pools(verbs) && make_queues(verbs))
            return WEFT_OK;
        if (errno != ENOMEM && errno != EPERM)
            return weft_verbs_failure(
                verbs->mr ? "make the adapter's queues" : "register the envelopes", why);
        drop_pools_and_queues(verbs);
        if (!weft_rcache_evict_all(verbs->device.config.cache))
            bounds.room = verbs->plan.bytes / 2;
    }
    return explain_no_plan(verbs, &bounds, why);
}

static bool take_address(weft_verbs_device *verbs)
{
    weft_verbs_endpoint endpoint = {
        .gid = verbs->hca.gid.gid, .qpn = verbs->datagrams.qp->qp_num, .lid = verbs->hca.lid};
    uint64_t random[2];

    if (getrandom(random, sizeof random, 0) != sizeof random)
        return false;
    endpoint.key = random[0];
    verbs->generation = (uint32_t)random[1];
    verbs->device.address = weft_verbs_address_of(&endpoint);
    return true;
}

weft_status weft_verbs_acquire(weft_verbs_device *verbs, weft_text *why)
{
    struct ibv_context *context = verbs->hca.context;
    struct ibv_port_attr port;

    verbs->domain = (weft_rcache_domain){.context = verbs, .pin = pin_pages, .unpin = unpin_pages};
    weft_rcache_attach(verbs->device.config.cache, &verbs->domain);
    if (weft_ibv.query_device(context, &verbs->limits) != 0 ||
        !weft_verbs_query_port(context, verbs->hca.port, &port) ||
        !(verbs->pd = weft_ibv.alloc_pd(context)) || !make_channel(verbs))
        return weft_verbs_failure("use the RDMA device", why);
    if (verbs->limits.max_srq == 0) {
        weft_text_add(why, "%s has no shared receive queues. Use another backend.",
                      context->device->name);
        return WEFT_ERR_UNAVAILABLE;
    }
    verbs->withholds = withholds_from_children(verbs->pd);
    verbs->always_global = port.flags & IBV_QPF_GRH_REQUIRED;
    verbs->device.attr.max_long = (uint32_t)weft_min(WEFT_VERBS_BODY_MAX, port.max_msg_sz);

    weft_status status = make_pools_and_queues(verbs, why);
    if (status != WEFT_OK)
        return status;
    verbs->spares = calloc(verbs->plan.sends, sizeof *verbs->spares);
    if (!verbs->spares)
        return weft_backend_no_memory(why);
    for (; verbs->spare_count < verbs->plan.sends; verbs->spare_count++)
        verbs->spares[verbs->spare_count] =
            weft_verbs_envelope(verbs, verbs->plan.receives + verbs->spare_count);
    if (!take_address(verbs))
        return weft_verbs_failure("draw a random key", why);
    verbs->device.attr.max_packet = verbs->plan.max_packet;
    verbs->device.envelopes = verbs->plan.receives;
    verbs->device.fd = verbs->channel->fd;
    verbs->device.other_fd = context->async_fd;
    return WEFT_OK;
}

void weft_verbs_release(weft_verbs_device *verbs)
{
    drop_pools_and_queues(verbs);
    weft_rcache_detach(&verbs->domain);
    if (verbs->channel)
        weft_ibv.destroy_comp_channel(verbs->channel);
    if (verbs->pd)
        weft_ibv.dealloc_pd(verbs->pd);
    weft_ibv.close_device(verbs->hca.context);
    free(verbs->spares);
}
