/* device.c: two ranks move data from and to an accelerator's memory, which only Open MPI 5 knows.
 * Usage: device messages|windows
 *
 * The accelerator is made here. Its addresses are pages that allow no access, so any load, store or
 * system call on them fails, and its copy routine finds their contents in a second mapping. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#if OMPI_MAJOR_VERSION >= 5
#include <dlfcn.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "component/abi/runtime.h"

#define ARENA   (20 << 20)
#define GUARD   64
#define SECONDS 120

/* Tiny, eager, by rendezvous, and more than two of Weft's pieces. */
static const int sizes[] = {8, 200, 3000, 30000, 300000, 9000008};

static unsigned char *device, *shadow, host[ARENA];
static size_t copied; /* by the accelerator */
static int rank;

static bool is_on_device(const void *address)
{
    return (uintptr_t)address - (uintptr_t)device < ARENA;
}

static unsigned char *contents(const void *address)
{
    return is_on_device(address) ? shadow + ((const unsigned char *)address - device)
                                 : (unsigned char *)address;
}

static int check_address(const void *address, int *id, uint64_t *flags)
{
    *id = 0;
    *flags = 0;
    return is_on_device(address);
}

static int copy(int to_id, int from_id, void *to, const void *from, size_t size, int type)
{
    (void)to_id;
    (void)from_id;
    (void)type;
    copied += size;
    memmove(contents(to), contents(from), size);
    return 0;
}

static void require(bool holds, const char *what, int size)
{
    if (holds)
        return;
    fprintf(stderr, "rank %d, %d bytes: %s\n", rank, size, what);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

static void install_accelerator(void)
{
    device = mmap(NULL, ARENA, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    shadow = malloc(ARENA);
    require(device != MAP_FAILED && shadow, "no memory", ARENA);
    /* It is in a library that only libmpi is linked to. */
    opal_accelerator_base_module_t *accelerator = dlsym(RTLD_DEFAULT, "opal_accelerator");
    accelerator->check_addr = check_address;
    accelerator->mem_copy = copy;
    accelerator->mem_move = copy;
}

/* Never 0, which is what a buffer is cleared to. */
static unsigned char byte_at(int index, int size)
{
    return (unsigned char)(1 + (index + size) % 251);
}

static void fill(void *buffer, int size)
{
    unsigned char *bytes = contents(buffer);

    for (int i = 0; i < size; i++)
        bytes[i] = byte_at(i, size);
}

static void clear(void *buffer, int size)
{
    memset(contents(buffer), 0, (size_t)size + GUARD);
}

static void check(const void *buffer, int size)
{
    const unsigned char *bytes = contents(buffer);

    for (int i = 0; i < size + GUARD; i++)
        require(bytes[i] == (i < size ? byte_at(i, size) : 0), "a byte is wrong", size);
    printf("ok device bytes=%d\n", size);
}

static void pass_message(void *from, void *to, int size)
{
    MPI_Request request;

    if (rank == 0) {
        fill(from, size);
        MPI_Send(from, size, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        MPI_Issend(from, size, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        return;
    }
    for (int i = 0; i < 2; i++) {
        clear(to, size);
        MPI_Recv(to, size, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        check(to, size);
    }
}

static void messages(int size)
{
    pass_message(host, device, size);
    pass_message(device, host, size);
    pass_message(device, device, size);
}

/* Open MPI allows no window on a device, but an origin may be there. */
static void windows(int size)
{
    MPI_Win window;

    clear(host, size);
    MPI_Win_create(host, size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    fill(device, size);
    MPI_Win_fence(0, window);
    MPI_Put(device, size, MPI_BYTE, !rank, 0, size, MPI_BYTE, window);
    MPI_Win_fence(0, window);
    check(host, size);
    clear(device, size);
    MPI_Get(device, size, MPI_BYTE, !rank, 0, size, MPI_BYTE, window);
    MPI_Win_fence(0, window);
    check(device, size);
    MPI_Win_free(&window);
}

int main(int count, char **arguments)
{
    bool one_sided = count > 1 && strcmp(arguments[1], "windows") == 0;

    alarm(SECONDS);
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    install_accelerator();
    /* With a path open, a tiny message is sent at once. */
    MPI_Barrier(MPI_COMM_WORLD);
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        copied = 0;
        (one_sided ? windows : messages)(sizes[i]);
        require(copied >= (size_t)sizes[i], "the accelerator was not used", sizes[i]);
    }
    MPI_Finalize();
    return EXIT_SUCCESS;
}

#else

int main(void)
{
    fputs("this Open MPI has no accelerators\n", stderr);
    return EXIT_FAILURE;
}

#endif
