/* messages.c: single blocking messages between the two ranks. */

#include "benchmarks/bare.h"

void bench_send(bench_run *run)
{
    if (run->bare)
        run->bare->send(run);
    else
        MPI_Send(run->outgoing, run->size, MPI_BYTE, run->peer, BENCH_TAG_DATA, MPI_COMM_WORLD);
    run->payload += (uint64_t)run->size;
}

void bench_receive(bench_run *run)
{
    if (run->bare)
        run->bare->receive(run);
    else
        MPI_Recv(run->incoming, run->size, MPI_BYTE, run->peer, BENCH_TAG_DATA, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
}

void bench_signal_peer(const bench_run *run)
{
    MPI_Send(NULL, 0, MPI_BYTE, run->peer, BENCH_TAG_CONTROL, MPI_COMM_WORLD);
}

void bench_await_peer(const bench_run *run)
{
    MPI_Recv(NULL, 0, MPI_BYTE, run->peer, BENCH_TAG_CONTROL, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}
