/* tcp_bench.h: what the tests of the tcp backend need beside the bench. */
#ifndef WEFT_UNIT_TCP_BENCH_H
#define WEFT_UNIT_TCP_BENCH_H

#include "common/backends/backend.h"
#include "common/backends/tcp/internal.h"
#include "tests/unit/backends/bench.h"

#define TCP_TEST(name) BENCH_TEST(name, &weft_backend_tcp)

static inline unsigned tcp_count(const weft_device *device)
{
    const weft_tcp_device *tcp = (const weft_tcp_device *)device;
    return tcp->counts[0] + tcp->counts[1];
}

static inline weft_tcp_connection *tcp_between(weft_device *from, const weft_device *to)
{
    weft_tcp_connection *connection = weft_tcp_find((weft_tcp_device *)from, &to->address);

    require(connection);
    return connection;
}

/* The kernel sends a reset, and fails the socket at this end too. */
static inline void tcp_reset(weft_device *from, const weft_device *to)
{
    struct sockaddr nowhere = {.sa_family = AF_UNSPEC};
    require(connect(tcp_between(from, to)->fd, &nowhere, sizeof nowhere) == 0);
}

#endif
