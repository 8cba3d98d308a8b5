/* callers.c: serving weft-status. The rank passes its asks on and the answers back, and judges
 * nothing. */
#include <errno.h>
#include <unistd.h>

#include "common/runtime/internal.h"

/* A caller that has asked nothing for this long has been suspended, and gives up its place. */
#define IDLE_SECONDS 5

void weft_callers_open(weft_node *node)
{
    weft_door_name name = {.user = geteuid(),
                           .job = (unsigned)(node->config.name >> 32),
                           .size = (unsigned)node->config.job_ranks,
                           .rank = (unsigned)node->config.name,
                           .pid = (unsigned)getpid()};
    struct sockaddr_un address;
    socklen_t length = weft_door_address(&name, &address);
    int fd = node->config.find && name.size > 0
                 ? socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)
                 : -1;

    if (fd >= 0 && bind(fd, (struct sockaddr *)&address, length) == 0 && listen(fd, SOMAXCONN) == 0)
        node->status.door = fd;
    else if (fd >= 0)
        close(fd);
}

/* A caller that does not read loses replies, and holds nobody up. */
static void reply(const weft_caller *caller, const weft_door_reply *message, size_t length)
{
    send(caller->fd, message, WEFT_DOOR_HEAD + length, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void weft_callers_pass(weft_node *node, uint32_t rank, const weft_piece *piece, size_t size)
{
    weft_door_reply message = {.kind = WEFT_DOOR_PIECE, .rank = rank, .piece = *piece};

    if (piece->asker < WEFT_CALLERS_MAX && node->status.callers[piece->asker].open)
        reply(&node->status.callers[piece->asker], &message, size);
}

static void tell_place(const weft_caller *caller, uint32_t rank, const weft_contact *contact,
                       const weft_pairs *pairs)
{
    weft_door_reply message;

    memset(&message, 0, sizeof message);
    message.kind = WEFT_DOOR_PLACE;
    message.rank = rank;
    memcpy(message.place.host, contact->host, sizeof message.place.host);
    for (const weft_pair *pair = pairs->items;
         pair < pairs->items + pairs->count && message.place.count < WEFT_DOOR_PROBES; pair++) {
        const weft_device *device = caller->node->devices.items[pair->ours];
        if (device->backend != &weft_backend_tcp || pair->reserve)
            continue;
        message.place.rails[message.place.count] = device->rail;
        message.place.addresses[message.place.count++] = contact->entries[pair->theirs].address;
    }
    reply(caller, &message, sizeof message.place);
}

static void pass_on(const weft_caller *caller, const weft_door_ask *ask)
{
    weft_node *node = caller->node;
    weft_piece piece = {
        .kind = WEFT_ASK, .asker = (uint8_t)(caller - node->status.callers), .serial = ask->serial};
    weft_slice body = {&piece, WEFT_PIECE_HEAD};
    bool own = ask->rank == (uint32_t)node->config.name;
    weft_note notes[WEFT_NOTE_WAYS];
    weft_contact contact;
    weft_pairs pairs;

    if (!own && !weft_status_find(node, ask->rank, false, &contact, &pairs))
        return;
    weft_node_enter(node);
    if (own)
        weft_status_on_note(node, &(weft_note){.name = node->config.name, .body = body});
    else if (ask->wants_place)
        tell_place(caller, ask->rank, &contact, &pairs);
    for (size_t i = own ? 0 : weft_status_ways(node, &contact, &pairs, ask->misses, notes);
         i-- > 0;) {
        notes[i].body = body;
        weft_engine_send_note(node->engine, &notes[i]);
    }
    pthread_mutex_unlock(&node->lock);
}

static void *serve(void *argument)
{
    weft_caller *caller = argument;
    weft_node *node = caller->node;
    weft_door_ask ask;

    pthread_setname_np(pthread_self(), "weft-status");
    setsockopt(caller->fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = IDLE_SECONDS},
               sizeof(struct timeval));
    reply(caller, &(weft_door_reply){.kind = WEFT_DOOR_GREETING, .version = WEFT_DOOR_VERSION},
          sizeof(uint32_t));
    for (ssize_t length; (length = recv(caller->fd, &ask, sizeof ask, 0)) == sizeof ask ||
                         (length < 0 && errno == EINTR);)
        if (length > 0)
            pass_on(caller, &ask);
    pthread_mutex_lock(&node->lock);
    caller->open = false;
    close(caller->fd);
    pthread_mutex_unlock(&node->lock);
    return NULL;
}

/* With the lock, which a caller that is no longer open will not take again. */
static bool start(weft_node *node, int fd)
{
    for (weft_caller *caller = node->status.callers;
         caller < node->status.callers + WEFT_CALLERS_MAX; caller++) {
        if (caller->open)
            continue;
        if (caller->started)
            pthread_join(caller->thread, NULL);
        *caller = (weft_caller){.node = node, .fd = fd};
        return caller->open = caller->started =
                   weft_thread_start(&caller->thread, serve, caller) == 0;
    }
    return false;
}

bool weft_callers_admit(weft_node *node)
{
    int fd = accept4(node->status.door, NULL, NULL, SOCK_CLOEXEC);

    if (fd < 0)
        return errno == EAGAIN;
    bool admitted = weft_door_is_own(fd);
    if (admitted) {
        pthread_mutex_lock(&node->lock);
        admitted = !node->status.closed && start(node, fd);
        pthread_mutex_unlock(&node->lock);
    }
    if (!admitted)
        close(fd);
    return admitted;
}

void weft_node_dismiss_callers(weft_node *node)
{
    weft_caller *callers = node->status.callers;

    pthread_mutex_lock(&node->lock);
    node->status.closed = true;
    for (weft_caller *caller = callers; caller < callers + WEFT_CALLERS_MAX; caller++)
        if (caller->open)
            shutdown(caller->fd, SHUT_RDWR);
    pthread_mutex_unlock(&node->lock);
    for (weft_caller *caller = callers; caller < callers + WEFT_CALLERS_MAX; caller++) {
        if (caller->started)
            pthread_join(caller->thread, NULL);
        caller->started = false;
    }
}
