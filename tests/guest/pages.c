/* pages.c: every way in which other pages come to stand at an address that was registered. With a
 * stale registration, the device would send the old pages, or receive into them. */

#include "recycle.h"

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    ROTATING_BUFFERS = 8,
    USUAL_MMAP_MAX = 65536,
    DONTNEED_LOCKED = 24 /* of madvise, and unknown to older C libraries */
};

#define HEAP_SLACK (16 * MIB)

/* Returns where the buffer is afterwards. */
typedef uint8_t *renewal(uint8_t *data, size_t turn);

static size_t page(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static size_t length(void)
{
    return (options.size + page() - 1) / page() * page();
}

static uint8_t *map(void *address, size_t bytes, int flags)
{
    void *data =
        mmap(address, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);

    recycle_require(data != MAP_FAILED, "mmap");
    return data;
}

static uint8_t *map_anywhere(void)
{
    return map(NULL, length(), 0);
}

/* Not MAP_FIXED, which is a release by itself, and so would hide one that was missed. */
static void fill_hole(uint8_t *address, size_t bytes)
{
    map(address, bytes, MAP_FIXED_NOREPLACE);
}

static void unmap(uint8_t *data, size_t bytes)
{
    recycle_require(munmap(data, bytes) == 0, "munmap");
}

/* The second transfer of a turn finds the buffer in the cache, which shows that there is one. */
static uint8_t *take_turns(uint8_t *data, renewal *renew)
{
    for (size_t turn = 0; turn < options.count; turn++) {
        recycle_transfer(data, turn);
        recycle_transfer(data, turn + 1);
        data = renew(data, turn);
    }
    recycle_transfer(data, options.count);
    return data;
}

static void take_turns_mapped(renewal *renew)
{
    unmap(take_turns(map_anywhere(), renew), length());
}

void case_keep(void)
{
    uint8_t *data = map_anywhere();

    for (size_t turn = 0; turn < options.count; turn++)
        recycle_transfer(data, turn);
    unmap(data, length());
}

/* With a gap after each, so that no cache can take them for one. */
void case_rotate(void)
{
    uint8_t *block = map(NULL, 2 * length() * ROTATING_BUFFERS, 0);

    for (size_t turn = 0; turn < options.count; turn++)
        recycle_transfer(block + 2 * length() * (turn % ROTATING_BUFFERS), turn);
    unmap(block, 2 * length() * ROTATING_BUFFERS);
}

static uint8_t *unmap_all(uint8_t *data, size_t turn)
{
    (void)turn;
    unmap(data, length());
    fill_hole(data, length());
    return data;
}

void case_munmap(void)
{
    take_turns_mapped(unmap_all);
}

static uint8_t *unmap_one_page(uint8_t *data, size_t turn)
{
    size_t last = length() / page() - 1;
    uint8_t *hole = data + last * (turn % 3) / 2 * page();

    unmap(hole, page());
    fill_hole(hole, page());
    return data;
}

void case_munmap_part(void)
{
    take_turns_mapped(unmap_one_page);
}

static void *unmap_as_thread(void *data)
{
    return unmap_all(data, 0);
}

static uint8_t *unmap_in_thread(uint8_t *data, size_t turn)
{
    pthread_t thread;

    (void)turn;
    if (pthread_create(&thread, NULL, unmap_as_thread, data) != 0)
        job_fail("cannot start a thread");
    pthread_join(thread, NULL);
    return data;
}

void case_munmap_thread(void)
{
    take_turns_mapped(unmap_in_thread);
}

static uint8_t *map_over(uint8_t *data, size_t turn)
{
    (void)turn;
    return map(data, length(), MAP_FIXED);
}

void case_mmap_over(void)
{
    take_turns_mapped(map_over);
}

static uint8_t *move(uint8_t *source, uint8_t *target)
{
    void *moved = mremap(source, length(), length(), MREMAP_MAYMOVE | MREMAP_FIXED, target);

    recycle_require(moved == target, "mremap");
    return target;
}

static uint8_t *move_away(uint8_t *data, size_t turn)
{
    uint8_t *elsewhere = move(data, map_anywhere());

    (void)turn;
    fill_hole(data, length());
    unmap(elsewhere, length());
    return data;
}

void case_mremap_away(void)
{
    take_turns_mapped(move_away);
}

static uint8_t *move_onto(uint8_t *data, size_t turn)
{
    (void)turn;
    return move(map_anywhere(), data);
}

void case_mremap_onto(void)
{
    take_turns_mapped(move_onto);
}

static uint8_t *shrink_and_grow(uint8_t *data, size_t turn)
{
    (void)turn;
    recycle_require(mremap(data, length(), page(), 0) == data, "mremap");
    recycle_require(mremap(data, page(), length(), 0) == data, "mremap");
    return data;
}

void case_mremap_shrink(void)
{
    take_turns_mapped(shrink_and_grow);
}

static uint8_t *drop_pages(uint8_t *data, size_t turn)
{
    (void)turn;
    recycle_require(madvise(data, length(), MADV_DONTNEED) == 0, "madvise");
    return data;
}

void case_madvise(void)
{
    take_turns_mapped(drop_pages);
}

static uint8_t *drop_locked_pages(uint8_t *data, size_t turn)
{
    (void)turn;
    recycle_require(syscall(SYS_madvise, data, length(), DONTNEED_LOCKED) == 0, "madvise");
    return data;
}

void case_madvise_locked(void)
{
    take_turns_mapped(drop_locked_pages);
}

static int file;

static void take_turns_in_file(int sharing, renewal *renew)
{
    file = memfd_create("recycle", MFD_CLOEXEC);
    recycle_require(ftruncate(file, (off_t)length()) == 0, "ftruncate");
    uint8_t *data = mmap(NULL, length(), PROT_READ | PROT_WRITE, sharing, file, 0);

    recycle_require(data != MAP_FAILED, "mmap");
    unmap(take_turns(data, renew), length());
    close(file);
}

static uint8_t *truncate_file(uint8_t *data, size_t turn)
{
    (void)turn;
    recycle_require(ftruncate(file, 0) == 0 && ftruncate(file, (off_t)length()) == 0, "ftruncate");
    return data;
}

void case_truncate(void)
{
    take_turns_in_file(MAP_SHARED, truncate_file);
}

void case_truncate_private(void)
{
    take_turns_in_file(MAP_PRIVATE, truncate_file);
}

static uint8_t *punch_hole(uint8_t *data, size_t turn)
{
    int mode = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;

    (void)turn;
    recycle_require(fallocate(file, mode, 0, (off_t)page()) == 0, "fallocate");
    return data;
}

void case_punch(void)
{
    take_turns_in_file(MAP_SHARED, punch_hole);
}

static uint8_t *protect_and_allow(uint8_t *data, size_t turn)
{
    (void)turn;
    recycle_require(mprotect(data, length(), PROT_READ) == 0, "mprotect");
    recycle_require(mprotect(data, length(), PROT_READ | PROT_WRITE) == 0, "mprotect");
    return data;
}

void case_mprotect(void)
{
    take_turns_mapped(protect_and_allow);
}

static uint8_t *attach_segment(uint8_t *address)
{
    int segment = shmget(IPC_PRIVATE, length(), 0600);
    uint8_t *data = shmat(segment, address, 0);

    recycle_require((intptr_t)data != -1, "shmat");
    shmctl(segment, IPC_RMID, NULL);
    return data;
}

static uint8_t *change_segment(uint8_t *data, size_t turn)
{
    (void)turn;
    recycle_require(shmdt(data) == 0, "shmdt");
    return attach_segment(data);
}

void case_shmdt(void)
{
    shmdt(take_turns(attach_segment(NULL), change_segment));
}

static uint8_t *move_break(intptr_t bytes)
{
    uint8_t *before = sbrk(bytes);

    recycle_require((intptr_t)before != -1, "sbrk");
    return before;
}

static void shrink_heap(const uint8_t *data)
{
    if (move_break(0) != data + length())
        job_fail("malloc has grown the heap beyond the buffer");
    move_break(-(intptr_t)length());
}

static uint8_t *shrink_and_grow_heap(uint8_t *data, size_t turn)
{
    (void)turn;
    shrink_heap(data);
    return move_break((intptr_t)length());
}

void case_sbrk(void)
{
    /* Leaves malloc so much room below the buffer that it needs none above. */
    mallopt(M_TRIM_THRESHOLD, 4 * HEAP_SLACK);
    mallopt(M_MMAP_MAX, 0);
    void *volatile slack = job_allocate(1, HEAP_SLACK);
    free(slack);
    mallopt(M_MMAP_MAX, USUAL_MMAP_MAX);

    move_break((intptr_t)(page() - (uintptr_t)move_break(0) % page()));
    shrink_heap(take_turns(move_break((intptr_t)length()), shrink_and_grow_heap));
}

static uint8_t *reallocate(uint8_t *data, size_t turn)
{
    (void)turn;
    free(data);
    malloc_trim(0);
    return job_allocate(1, options.size);
}

void case_free(void)
{
    /* Or the first free would raise the threshold, and the heap would serve the next buffer. */
    mallopt(M_MMAP_THRESHOLD, (int)options.size);
    malloc_trim(0);
    free(take_turns(job_allocate(1, options.size), reallocate));
}

void case_trim(void)
{
    mallopt(M_MMAP_MAX, 0);
    free(take_turns(job_allocate(1, options.size), reallocate));
    mallopt(M_MMAP_MAX, USUAL_MMAP_MAX);
}
