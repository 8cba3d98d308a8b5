#include "common/backends/netlink.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/units.h"

#define BUFFER_SIZE (32 * WEFT_KIB) /* the most that the kernel puts in one datagram of a dump */
#define ROW_MAX     (4 * WEFT_KIB)  /* a longer notification counts as lost */

typedef struct {
    size_t header_size;
    weft_netlink_visitor *visit;
    void *context;
    bool done;
} dump;

static bool take_rows(dump *table, const uint8_t *next, size_t left)
{
    size_t front = NLMSG_SPACE(table->header_size);

    while (left >= NLMSG_HDRLEN && !table->done) {
        const struct nlmsghdr *row = (const void *)next;
        if (row->nlmsg_len < NLMSG_HDRLEN || row->nlmsg_len > left ||
            row->nlmsg_type == NLMSG_ERROR) {
            errno = EPROTO;
            return false;
        }
        table->done = row->nlmsg_type == NLMSG_DONE;
        if (!table->done && row->nlmsg_len >= front)
            table->visit(table->context, next + NLMSG_HDRLEN,
                         (weft_slice){next + front, row->nlmsg_len - front});
        size_t step = weft_min(NLMSG_ALIGN(row->nlmsg_len), left);
        next += step;
        left -= step;
    }
    return true;
}

void weft_netlink_add(void *message, uint16_t type, const void *value, size_t length)
{
    struct nlmsghdr *front = message;
    struct rtattr attribute = {.rta_len = (uint16_t)RTA_LENGTH(length), .rta_type = type};
    uint8_t *out = (uint8_t *)message + front->nlmsg_len;

    weft_put_bytes(weft_put_bytes(out, &attribute, sizeof attribute), value, length);
    front->nlmsg_len += (uint32_t)RTA_SPACE(length);
}

bool weft_netlink_ask(const struct nlmsghdr *request, size_t header_size,
                      weft_netlink_visitor *visit, void *context)
{
    dump state = {.header_size = header_size, .visit = visit, .context = context};
    int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);

    if (fd < 0)
        return false;
    uint8_t *buffer = malloc(BUFFER_SIZE);
    bool good = buffer && send(fd, request, request->nlmsg_len, 0) > 0;
    while (good && !state.done) {
        ssize_t length = recv(fd, buffer, BUFFER_SIZE, 0);
        good = length > 0 ? take_rows(&state, buffer, (size_t)length) : errno == EINTR;
        state.done |= length > 0 && !(request->nlmsg_flags & NLM_F_DUMP);
    }
    int error = errno;
    free(buffer);
    close(fd);
    errno = error;
    return good;
}

bool weft_netlink_dump(uint16_t table, size_t header_size, weft_netlink_visitor *visit,
                       void *context)
{
    /* No table has a larger header than that of the links. */
    struct {
        struct nlmsghdr front;
        struct ifinfomsg header;
    } request = {.front = {.nlmsg_len = (uint32_t)NLMSG_LENGTH(header_size),
                           .nlmsg_type = table,
                           .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP}};

    return weft_netlink_ask(&request.front, header_size, visit, context);
}

int weft_netlink_subscribe(uint32_t groups)
{
    struct sockaddr_nl address = {.nl_family = AF_NETLINK, .nl_groups = groups};
    int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE);

    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    int error = errno;
    close(fd);
    errno = error;
    return -1;
}

bool weft_netlink_take_news(int fd, uint16_t type, size_t header_size, weft_netlink_visitor *visit,
                            void *context)
{
    dump state = {.header_size = header_size, .visit = visit, .context = context};
    /* Each datagram is one row. */
    union {
        struct nlmsghdr front;
        uint8_t bytes[ROW_MAX];
    } row;
    bool whole = true;

    for (;;) {
        ssize_t length = recv(fd, &row, sizeof row, 0);
        if (length < 0 && errno == ENOBUFS)
            whole = false;
        else if (length < (ssize_t)sizeof row.front)
            return whole;
        else if (row.front.nlmsg_type == type)
            whole &= take_rows(&state, row.bytes, (size_t)length);
    }
}

weft_slice weft_netlink_find(weft_slice attributes, unsigned type)
{
    const uint8_t *next = attributes.data;

    for (size_t left = attributes.length; left >= sizeof(struct rtattr);) {
        const struct rtattr *attribute = (const void *)next;
        if (attribute->rta_len < sizeof *attribute || attribute->rta_len > left)
            break;
        if ((attribute->rta_type & (unsigned)NLA_TYPE_MASK) == type)
            return (weft_slice){attribute + 1, attribute->rta_len - sizeof *attribute};
        size_t step = weft_min(RTA_ALIGN(attribute->rta_len), left);
        next += step;
        left -= step;
    }
    return (weft_slice){0};
}

uint32_t weft_netlink_number(weft_slice attributes, unsigned type)
{
    weft_slice value = weft_netlink_find(attributes, type);
    uint32_t number = 0;

    if (value.length == sizeof number)
        memcpy(&number, value.data, sizeof number);
    return number;
}

typedef struct {
    unsigned interface;
    bool found;
} search;

static void visit_neighbour(void *context, const void *header, weft_slice attributes)
{
    const struct ndmsg *neighbour = header;
    search *wanted = context;

    (void)attributes;
    wanted->found |=
        (!wanted->interface || (unsigned)neighbour->ndm_ifindex == wanted->interface) &&
        neighbour->ndm_state & NUD_INCOMPLETE;
}

bool weft_netlink_seeks_neighbour(unsigned interface)
{
    search wanted = {.interface = interface};

    weft_netlink_dump(RTM_GETNEIGH, sizeof(struct ndmsg), visit_neighbour, &wanted);
    return wanted.found;
}
