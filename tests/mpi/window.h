/* window.h: windows of each flavour over MPI_COMM_WORLD, and epochs of each style. */
#ifndef EXERCISE_WINDOW_H
#define EXERCISE_WINDOW_H

#include <mpi.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    EPOCH_FENCE,
    EPOCH_POST_START,
    EPOCH_LOCK_EACH,
    EPOCH_LOCK_ALL,
    EPOCH_STYLES
} epoch_style;

typedef struct {
    MPI_Win handle;
    uint8_t *data; /* this rank's part, aligned for any integer */
    size_t size;
    MPI_Aint *starts; /* the displacement of each rank's `data` */
    size_t serial;    /* differs between the windows of a case */
} window;

/* Collective. Calls `use` with each kind of window in --windows, of `size` bytes a rank,
 * all GUARD_BYTE. Fails the job if the bytes on either side have changed afterwards. */
void window_try_flavours(size_t size, void (*use)(const window *shared));

/* The displacement of byte `offset` of a rank's part. */
MPI_Aint window_at(const window *shared, int rank, size_t offset);

/* Collective. Between the two calls any rank may access any part, and outside them its own part
 * directly. Under a fence or post and start, nothing else orders the ranks, so an operation that
 * completes before its data is in place is seen. */
void epoch_begin(const window *shared, epoch_style style);
void epoch_end(const window *shared, epoch_style style);

#endif
