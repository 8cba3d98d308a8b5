/* load.c: more traffic at once than a transport's windows, pools and queues can hold. */

#include "cases.h"
#include "job.h"
#include "message.h"
#include "options.h"

enum {
    BURST_WINDOW = 400,
    FLOOD_WINDOW = 2048,
    FLOOD_NAP_MS = 150,
    LARGE_MESSAGES = 4,
    INCAST_WINDOW = 16
};

/* One tag for all, so that a message out of order lands in the wrong buffer. */
static label up_to(size_t most, int sender, int receiver, size_t round)
{
    label id = {sender, receiver, TAG_DATA, round, 0};

    id.size = pattern_size(pattern_key(id), most);
    return id;
}

static void exchange_bursts(int peer)
{
    /* Tiny only, which a transport may pack; then larger ones between them, which break packs. */
    static const size_t largest[] = {16, 256, 4 * KIB, 96 * KIB};
    size_t windows = COUNT_OF(largest) * job_share(15);

    for (size_t window = 0; window < windows; window++) {
        size_t most = largest[window % COUNT_OF(largest)];
        size_t first = window * BURST_WINDOW;
        batch both = {0};

        for (size_t round = first; round < first + BURST_WINDOW; round++)
            batch_receive(&both, up_to(most, peer, job.rank, round));
        for (size_t round = first; round < first + BURST_WINDOW; round++)
            batch_send(&both, up_to(most, job.rank, peer, round));
        batch_wait(&both);
    }
}

void case_burst(void)
{
    job_meet_peers(exchange_bursts);
}

static label flood_label(int sender, int receiver, size_t round)
{
    return (label){sender, receiver, TAG_DATA, round, options.eager - round % 16};
}

static void send_flood(int receiver, size_t count, int window)
{
    batch sends = {0};

    for (size_t round = 0; round < count; round++) {
        batch_send(&sends, flood_label(job.rank, receiver, round));
        if (sends.count == window)
            batch_wait(&sends);
    }
    batch_wait(&sends);
}

static void receive_flood(size_t count)
{
    job_nap(FLOOD_NAP_MS);
    for (size_t round = 0; round < count; round++)
        for (int sender = 0; sender < job.ranks; sender++)
            if (sender != job.rank)
                message_receive(flood_label(sender, job.rank, round));
}

static void flood(int receiver, int window)
{
    size_t count = 1 + job_share(32 * MIB) / options.eager;

    MPI_Barrier(MPI_COMM_WORLD);
    if (job.rank == receiver)
        receive_flood(count);
    else
        send_flood(receiver, count, window);
}

void case_flood(void)
{
    /* A sender that waits for each message feels back-pressure; one that does not must queue. */
    flood(0, 1);
    flood(job.ranks - 1, FLOOD_WINDOW);
}

/* The sender is left with a large message unfetched, and with more eager ones than it has credit
 * for. */
void case_late_receiver(void)
{
    int last = job.ranks - 1;
    size_t count = 1 + job_scaled(8 * MIB) / options.eager;
    batch pending = {0};

    MPI_Barrier(MPI_COMM_WORLD);
    if (job.rank == 0) {
        batch_send(&pending, to(last, TAG_SPARE, 0, 4 * MIB));
        send_flood(last, count, FLOOD_WINDOW);
    } else if (job.rank == last) {
        batch_receive(&pending, from(0, TAG_SPARE, 0, 4 * MIB));
        job_nap((unsigned)options.pause);
        for (size_t round = 0; round < count; round++)
            message_receive(flood_label(0, last, round));
    }
    batch_wait(&pending);
}

static void exchange_large(int peer)
{
    batch both = {0};

    for (size_t round = 0; round < LARGE_MESSAGES; round++) {
        size_t size = job_share((round + 1) * 4 * MIB) + round * 4099;

        batch_send(&both, to(peer, TAG_DATA, round, size));
        batch_receive(&both, from(peer, TAG_DATA, round, size));
    }
    batch_wait(&both);
}

void case_large(void)
{
    job_meet_peers(exchange_large);
}

static void incast(int receiver, size_t first_round, size_t size)
{
    size_t end = first_round + INCAST_WINDOW;
    batch pending = {0};

    for (int sender = 0; job.rank == receiver && sender < job.ranks; sender++)
        for (size_t round = first_round; sender != receiver && round < end; round++)
            batch_receive(&pending, from(sender, TAG_DATA, round, size));
    MPI_Barrier(MPI_COMM_WORLD);
    for (size_t round = first_round; job.rank != receiver && round < end; round++)
        batch_send(&pending, to(receiver, TAG_DATA, round, size));
    batch_wait(&pending);
}

void case_incast(void)
{
    const size_t sizes[] = {64, 1400, 8000, 30000, job_scaled(256 * KIB)};
    size_t waves = job_share(8);

    for (size_t wave = 0; wave < waves; wave++)
        for (size_t i = 0; i < COUNT_OF(sizes); i++)
            incast((int)(wave % job.ranks), wave * INCAST_WINDOW, sizes[i]);
}
