#include "window.h"

#include <stdlib.h>
#include <string.h>

#include "buffer.h"
#include "job.h"
#include "options.h"

enum {
    MOST_KEPT = 32,
    MARGIN = 64 /* on each side of the data, inside the window */
};

typedef enum {
    ALLOCATED,
    CREATED,
    DYNAMIC,
    FLAVOURS
} flavour;

static const char *const names[FLAVOURS] = {"allocated", "created", "dynamic"};

/* Reads the name at `*list`, and moves past it and its comma. */
static flavour read_flavour(const char **list)
{
    size_t length = strcspn(*list, ",");

    for (flavour kind = 0; kind < FLAVOURS; kind++) {
        if (strlen(names[kind]) == length && strncmp(*list, names[kind], length) == 0) {
            *list += length + ((*list)[length] == ',');
            return kind;
        }
    }
    job_fail("--windows takes allocated, created and dynamic, not '%s'", *list);
}

static window open_window(flavour kind, size_t size)
{
    window shared = {
        .size = size, .starts = job_allocate(job.ranks, sizeof(MPI_Aint)), .serial = kind};
    MPI_Aint whole = (MPI_Aint)size + 2L * MARGIN;
    MPI_Aint start = MARGIN;
    uint8_t *block = kind == ALLOCATED ? NULL : job_allocate(1, whole);

    if (kind == ALLOCATED) {
        MPI_Win_allocate(whole, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &block, &shared.handle);
    } else if (kind == CREATED) {
        MPI_Win_create(block, whole, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &shared.handle);
    } else {
        MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &shared.handle);
        MPI_Win_attach(shared.handle, block, whole);
        MPI_Get_address(block + MARGIN, &start);
    }
    memset(block, GUARD_BYTE, whole);
    shared.data = block + MARGIN;
    MPI_Allgather(&start, 1, MPI_AINT, shared.starts, 1, MPI_AINT, MPI_COMM_WORLD);
    return shared;
}

static void close_window(flavour kind, window *shared)
{
    uint8_t *block = shared->data - MARGIN;

    MPI_Barrier(MPI_COMM_WORLD);
    for (size_t i = 0; i < MARGIN; i++)
        if (block[i] != GUARD_BYTE || shared->data[shared->size + i] != GUARD_BYTE)
            job_fail("window %zu: a byte outside the data was overwritten", shared->serial);
    if (kind == DYNAMIC)
        MPI_Win_detach(shared->handle, block);
    MPI_Win_free(&shared->handle);
    if (kind != ALLOCATED)
        free(block);
    free(shared->starts);
}

/* Under --keep, the windows that are open. */
static struct {
    void (*use)(const window *shared);
    flavour kind;
    window shared;
} kept[MOST_KEPT];
static size_t kept_count;

static int close_kept(MPI_Comm self, int key, void *value, void *context)
{
    (void)self;
    (void)key;
    (void)value;
    (void)context;
    for (size_t i = 0; i < kept_count; i++)
        close_window(kept[i].kind, &kept[i].shared);
    return MPI_SUCCESS;
}

static const window *keep_window(flavour kind, size_t size, void (*use)(const window *shared))
{
    for (size_t i = 0; i < kept_count; i++) {
        if (kept[i].use == use && kept[i].kind == kind) {
            memset(kept[i].shared.data, GUARD_BYTE, size);
            MPI_Barrier(MPI_COMM_WORLD);
            return &kept[i].shared;
        }
    }
    if (kept_count == 0) {
        int key;

        /* MPI_Finalize begins by deleting these attributes. */
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, close_kept, &key, NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
        MPI_Comm_free_keyval(&key);
    }
    if (kept_count == MOST_KEPT)
        job_fail("cannot keep more than %d windows", MOST_KEPT);
    kept[kept_count].use = use;
    kept[kept_count].kind = kind;
    kept[kept_count].shared = open_window(kind, size);
    return &kept[kept_count++].shared;
}

void window_try_flavours(size_t size, void (*use)(const window *shared))
{
    const char *list = options.windows;

    /* Ranks of a host share one allocation, so an odd size would misalign the next one's part. */
    size = (size + MARGIN - 1) / MARGIN * MARGIN;
    do {
        flavour kind = read_flavour(&list);

        if (options.keep) {
            use(keep_window(kind, size, use));
        } else {
            window shared = open_window(kind, size);

            use(&shared);
            close_window(kind, &shared);
        }
    } while (*list);
}

MPI_Aint window_at(const window *shared, int rank, size_t offset)
{
    return shared->starts[rank] + (MPI_Aint)offset;
}

static void post_and_start(const window *shared)
{
    MPI_Group everyone;

    MPI_Win_get_group(shared->handle, &everyone);
    MPI_Win_post(everyone, 0, shared->handle);
    MPI_Win_start(everyone, 0, shared->handle);
    MPI_Group_free(&everyone);
}

void epoch_begin(const window *shared, epoch_style style)
{
    if (style == EPOCH_FENCE) {
        MPI_Win_fence(MPI_MODE_NOPRECEDE, shared->handle);
    } else if (style == EPOCH_POST_START) {
        post_and_start(shared);
    } else if (style == EPOCH_LOCK_EACH) {
        MPI_Barrier(MPI_COMM_WORLD);
        /* All take them in the same order, so they cannot deadlock. */
        for (int rank = 0; rank < job.ranks; rank++)
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, shared->handle);
    } else {
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Win_lock_all(0, shared->handle);
    }
}

void epoch_end(const window *shared, epoch_style style)
{
    if (style == EPOCH_FENCE) {
        MPI_Win_fence(MPI_MODE_NOSUCCEED, shared->handle);
    } else if (style == EPOCH_POST_START) {
        MPI_Win_complete(shared->handle);
        MPI_Win_wait(shared->handle);
    } else if (style == EPOCH_LOCK_EACH) {
        for (int rank = job.ranks - 1; rank >= 0; rank--)
            MPI_Win_unlock(rank, shared->handle);
        MPI_Barrier(MPI_COMM_WORLD);
    } else {
        MPI_Win_unlock_all(shared->handle);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}
