#include "tests/unit/coll/ranks.h"

#include "common/base/list.h"

typedef struct {
    weft_link link;
    weft_step step;
    unsigned sender, tag;
    uint8_t *copy; /* of a send that is over already */
    bool done;
} message;

typedef struct rank {
    coll_ranks *all;
    struct rank *first;
    weft_run run;
    weft_link sends, receives; /* to this rank, and not matched yet */
    size_t buffered;
    bool over;
} rank;

static message *message_of(weft_link *link)
{
    return WEFT_CONTAINER(link, message, link);
}

static void *begin(void *context, const weft_step *step, unsigned tag, bool synchronous)
{
    rank *self = context;
    rank *peer = self->first + step->peer;
    message *made = calloc(1, sizeof *made);

    require(made && peer != self && step->peer < self->all->plan->layout->ranks);
    *made = (message){.step = *step, .sender = step->peer, .tag = tag};
    if (step->kind == WEFT_STEP_RECEIVE) {
        weft_list_append(&self->receives, &made->link);
        return made;
    }
    made->sender = (unsigned)(self - self->first);
    weft_list_append(&peer->sends, &made->link);
    if (synchronous || !sim_chance(&self->all->random, self->all->buffering))
        return made;
    require((made->copy = malloc(step->length + 1)));
    made->step.from = memcpy(made->copy, step->from, step->length);
    peer->buffered += step->length;
    self->all->most_buffered = weft_max(self->all->most_buffered, peer->buffered);
    return NULL;
}

static bool is_done(void *context, void *request)
{
    bool done = ((message *)request)->done;

    (void)context;
    if (done)
        free(request);
    return done;
}

static void combine(void *context, const weft_step *step)
{
    const coll_ranks *all = ((rank *)context)->all;

    assert_int_equal(step->length % all->plan->call.element, 0);
    all->combine(step->to, step->from, step->length);
}

static message *first_like(weft_link *list, const message *model)
{
    WEFT_LIST_EACH (at, list)
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a message leaves its list before it goes */
        if (message_of(at)->sender == model->sender && message_of(at)->tag == model->tag)
            return message_of(at);
    return NULL;
}

static void deliver(rank *self, message *send, message *receive)
{
    assert_int_equal(send->step.length, receive->step.length);
    memcpy(receive->step.to, send->step.from, send->step.length);
    weft_list_remove(&send->link);
    weft_list_remove(&receive->link);
    send->done = receive->done = true;
    if (send->copy) {
        self->buffered -= send->step.length;
        free(send->copy);
        free(send);
    }
}

/* Delivers some of the messages that could arrive. Returns whether there were any. */
static bool match(rank *self)
{
    bool any = false;

    for (weft_link *at = self->receives.next, *next; at != &self->receives; at = next) {
        message *receive = message_of(at);
        message *send = first_like(&self->sends, receive);
        next = at->next;
        if (!send || first_like(&self->receives, receive) != receive)
            continue;
        any = true;
        if (sim_chance(&self->all->random, 0.5))
            deliver(self, send, receive);
    }
    return any;
}

void coll_ranks_run(coll_ranks *ranks, const weft_coll_buffers *buffers)
{
    unsigned count = ranks->plan->layout->ranks;
    rank *all = calloc(count, sizeof *all);

    require(all);
    for (rank *self = all; self < all + count; self++) {
        *self = (rank){.all = ranks, .first = all};
        weft_list_init(&self->sends);
        weft_list_init(&self->receives);
        weft_run_init(&self->run, ranks->plan, buffers[self - all],
                      (weft_run_transport){self, begin, is_done, combine});
    }
    for (bool moving = true; moving;) {
        moving = false;
        for (rank *self = all; self < all + count; self++) {
            size_t begun = self->run.begun;
            self->over = self->over || weft_run_advance(&self->run);
            moving |= self->run.begun > begun;
        }
        for (rank *self = all; self < all + count; self++)
            moving |= match(self);
    }
    for (rank *self = all; self < all + count; self++)
        require(self->over && !self->run.failed && weft_list_empty(&self->sends));
    free(all);
}

weft_layout *coll_layout(unsigned hosts, const unsigned *sizes, unsigned count)
{
    unsigned ranks = 0;

    for (unsigned host = 0; host < hosts; host++)
        ranks += sizes[host % count];
    uint64_t *names = calloc(ranks + 1, sizeof *names);
    require(names);
    for (unsigned host = 0, filled = 0; host < hosts; host++)
        for (unsigned i = 0; i < sizes[host % count]; i++)
            names[filled++] = ~(uint64_t)host;
    weft_layout *layout = weft_layout_make(names, ranks);
    require(layout);
    free(names);
    return layout;
}
