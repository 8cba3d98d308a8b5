/* recycle: an MPI program that uses one address again and again, while the memory behind it
 * changes, and checks every byte. It takes the options of tests/mpi/exercise. */

#include "recycle.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    const char *name;
    void (*run)(void);
    const char *help;
} test_case;

static const test_case cases[] = {
    {"keep", case_keep, "nothing happens to the buffer"},
    {"rotate", case_rotate, "eight buffers take turns"},
    {"munmap", case_munmap, "it is unmapped, and mapped again"},
    {"munmap-part", case_munmap_part, "the same for its first, middle or last page"},
    {"munmap-thread", case_munmap_thread, "another thread does that"},
    {"mmap-over", case_mmap_over, "MAP_FIXED replaces it"},
    {"mremap-away", case_mremap_away, "its pages move, and new ones take their place"},
    {"mremap-onto", case_mremap_onto, "other pages are moved over it"},
    {"mremap-shrink", case_mremap_shrink, "it shrinks and grows in place"},
    {"madvise", case_madvise, "MADV_DONTNEED drops its pages"},
    {"madvise-locked", case_madvise_locked, "MADV_DONTNEED_LOCKED does, by a raw system call"},
    {"truncate", case_truncate, "the file that it maps is emptied"},
    {"truncate-private", case_truncate_private, "the same for a private mapping"},
    {"punch", case_punch, "a hole is punched in the file that it maps"},
    {"mprotect", case_mprotect, "it is read-only for a moment"},
    {"shmdt", case_shmdt, "another System V segment takes its place"},
    {"sbrk", case_sbrk, "the heap shrinks from under it, and grows"},
    {"free", case_free, "malloc unmaps it, and maps another"},
    {"trim", case_trim, "malloc_trim gives its part of the heap back"},
    {"fork", case_fork, "parent and child both write to it"},
    {"fork-in-flight", case_fork_in_flight, "a child is made while it is being received"},
    {"system", case_system, "a shell runs while it is being sent"},
};

void recycle_require(bool done, const char *call)
{
    if (!done)
        job_fail("%s: %s", call, strerror(errno));
}

label recycle_transfer(uint8_t *data, size_t turn)
{
    static size_t round;
    bool sends = (turn + (size_t)job.rank) % 2 == 0;
    int peer = recycle_peer();
    label id = (sends ? to : from)(peer, TAG_DATA, round++, options.size);

    if (sends) {
        pattern_fill(id, data);
        MPI_Send(data, (int)id.size, MPI_BYTE, peer, id.tag, MPI_COMM_WORLD);
    } else {
        pattern_spoil(id, data);
        MPI_Recv(data, (int)id.size, MPI_BYTE, peer, id.tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        pattern_check(id, data);
        job_count(peer, id.size);
    }
    return id;
}

static const test_case *find_case(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (strcmp(cases[i].name, name) == 0)
            return &cases[i];
    options_reject("unknown case %s", name);
}

int main(int argc, char **argv)
{
    if (argc == 1 || strcmp(argv[1], "--help") == 0) {
        puts("usage: recycle [OPTION VALUE]... CASE...\n\n"
             "Each case passes a buffer of --size bytes to and fro, for --count turns.\n"
             "Between the turns:");
        for (size_t i = 0; i < COUNT_OF(cases); i++)
            printf("  %-16s %s\n", cases[i].name, cases[i].help);
        return 0;
    }
    int first = options_parse(argc, argv);

    job_start(MPI_THREAD_SINGLE);
    if (job.ranks % 2 != 0)
        job_fail("the ranks must be even in number");
    for (int i = first; i < argc; i++) {
        const test_case *chosen = find_case(argv[i]);

        job_begin_case(chosen->name);
        chosen->run();
        job_end_case();
    }
    job_stop();
    return 0;
}
