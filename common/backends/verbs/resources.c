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

static void *pin_pages(void *context, void *base, size_t length, bool writable)
{
    const weft_verbs_device *verbs = context;
    int access =
        IBV_ACCESS_REMOTE_READ | (writable ? IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE : 0);

    if (length > verbs->limits.max_mr_size)
        return NULL;
    return weft_ibv.reg_mr(verbs->pd, base, length, access);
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

    return weft_ibv.create_qp(verbs->pd, &wanted);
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
        weft_ibv.destroy_qp(trial);
    return trial != NULL;
}

/* A child has no use for the pools, and must not leave the parent with a copy that is not pinned.
 */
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
    verbs->config.cache->pool_bytes += bytes;
    return true;
}

static weft_status explain_no_plan(const weft_verbs_device *verbs, size_t room, weft_text *why)
{
    if (verbs->plan.bytes <= room) {
        weft_text_add(why, "the queues of %s are too small. Use another backend.",
                      verbs->site.context->device->name);
        return WEFT_ERR_UNAVAILABLE;
    }
    weft_text_add(
        why,
        "the memlock limit of %zu KiB leaves no room for the envelopes. Raise it to 8 MiB "
        "or more (ulimit -l, or memlock in /etc/security/limits.conf), also for the "
        "daemon that starts the ranks.",
        (size_t)(weft_locked_rlimit() / WEFT_KIB));
    return WEFT_ERR_NO_MEMORY;
}

/* The program may have locked memory of its own, so a plan that fits the limit can still fail. */
static weft_status make_pools(weft_verbs_device *verbs, weft_text *why)
{
    const weft_device_config *config = &verbs->config;
    weft_verbs_wishes wishes = {
        .envelope_size = config->envelope_size,
        .envelope_count = config->envelope_count,
        .room =
            weft_verbs_room(weft_locked_limit(), config->cache->pool_bytes, verbs->site.sharers),
        .page = (size_t)sysconf(_SC_PAGESIZE),
        .max_srq_wr = (size_t)verbs->limits.max_srq_wr,
        .max_qp_wr = (size_t)verbs->limits.max_qp_wr,
        .max_cqe = (size_t)verbs->limits.max_cqe};

    wishes.room = weft_min(wishes.room, verbs->limits.max_mr_size);
    for (; weft_verbs_make_plan(&wishes, &verbs->plan); wishes.room = verbs->plan.bytes / 2) {
        if (lock_pools(verbs))
            return WEFT_OK;
        if (errno != ENOMEM && errno != EPERM)
            return weft_verbs_failure("register the envelopes", why);
    }
    return explain_no_plan(verbs, wishes.room, why);
}

static bool never_block(int fd)
{
    return fcntl(fd, F_SETFL, O_NONBLOCK) == 0 && fcntl(fd, F_SETFD, FD_CLOEXEC) == 0;
}

static bool make_queues(weft_verbs_device *verbs)
{
    struct ibv_context *context = verbs->site.context;
    struct ibv_srq_init_attr shared = {.attr = {.max_wr = verbs->plan.receives, .max_sge = 1}};

    verbs->channel = weft_ibv.create_comp_channel(context);
    if (!verbs->channel || !never_block(verbs->channel->fd) || !never_block(context->async_fd))
        return false;
    verbs->cq = weft_ibv.create_cq(context, (int)verbs->plan.completions, NULL, verbs->channel, 0);
    verbs->srq = verbs->cq ? weft_ibv.create_srq(verbs->pd, &shared) : NULL;
    if (!verbs->srq || !find_max_inline(verbs) || !weft_verbs_datagrams_open(verbs))
        return false;
    for (uint32_t i = 0; i < verbs->plan.receives; i++)
        if (!weft_verbs_post_envelopes(verbs, &i, 1))
            return false;
    weft_verbs_watch_envelopes(verbs);
    return true;
}

static bool take_address(weft_verbs_device *verbs)
{
    weft_verbs_endpoint endpoint = {
        .gid = verbs->site.gid.gid, .qpn = verbs->datagrams.qp->qp_num, .lid = verbs->site.lid};
    uint32_t random[2];

    if (getrandom(random, sizeof random, 0) != sizeof random)
        return false;
    endpoint.key = random[0] & WEFT_VERBS_MASK_24;
    verbs->generation = random[1];
    verbs->device.address = weft_verbs_address_of(&endpoint);
    return true;
}

weft_status weft_verbs_acquire(weft_verbs_device *verbs, weft_text *why)
{
    struct ibv_context *context = verbs->site.context;
    struct ibv_port_attr port;

    verbs->domain = (weft_rcache_domain){.context = verbs, .pin = pin_pages, .unpin = unpin_pages};
    weft_rcache_attach(verbs->config.cache, &verbs->domain);
    if (weft_ibv.query_device(context, &verbs->limits) != 0 ||
        !weft_verbs_query_port(context, verbs->site.port, &port) ||
        !(verbs->pd = weft_ibv.alloc_pd(context)))
        return weft_verbs_failure("use the RDMA device", why);
    if (verbs->limits.max_srq == 0) {
        weft_text_add(why, "%s has no shared receive queues. Use another backend.",
                      context->device->name);
        return WEFT_ERR_UNAVAILABLE;
    }
    verbs->always_global = port.flags & IBV_QPF_GRH_REQUIRED;
    verbs->device.carrier.max_long = (uint32_t)weft_min(WEFT_VERBS_BODY_MAX, port.max_msg_sz);

    weft_status status = make_pools(verbs, why);
    if (status != WEFT_OK)
        return status;
    verbs->spares = calloc(verbs->plan.sends, sizeof *verbs->spares);
    if (!verbs->spares)
        return weft_backend_no_memory(why);
    for (; verbs->spare_count < verbs->plan.sends; verbs->spare_count++)
        verbs->spares[verbs->spare_count] =
            weft_verbs_envelope(verbs, verbs->plan.receives + verbs->spare_count);
    if (!make_queues(verbs) || !take_address(verbs))
        return weft_verbs_failure("make the adapter's queues", why);
    verbs->device.carrier.max_packet = verbs->plan.max_packet;
    verbs->device.envelopes = verbs->plan.receives;
    verbs->device.fd = verbs->channel->fd;
    verbs->device.other_fd = context->async_fd;
    return WEFT_OK;
}

void weft_verbs_relinquish(weft_verbs_device *verbs)
{
    weft_verbs_datagrams_close(verbs);
    weft_rcache_detach(&verbs->domain);
    if (verbs->srq)
        weft_ibv.destroy_srq(verbs->srq);
    if (verbs->cq)
        weft_ibv.destroy_cq(verbs->cq);
    if (verbs->channel)
        weft_ibv.destroy_comp_channel(verbs->channel);
    if (verbs->mr) {
        weft_ibv.dereg_mr(verbs->mr);
        munmap(verbs->memory, verbs->plan.bytes);
        verbs->config.cache->pool_bytes -= verbs->plan.bytes;
    }
    if (verbs->pd)
        weft_ibv.dealloc_pd(verbs->pd);
    weft_ibv.close_device(verbs->site.context);
    free(verbs->spares);
}
