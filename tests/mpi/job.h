/* job.h: this rank's place in the job, the case it is running, and how that case ends. */
#ifndef EXERCISE_JOB_H
#define EXERCISE_JOB_H

#include <stddef.h>
#include <stdint.h>

#define KIB             ((size_t)1 << 10)
#define MIB             ((size_t)1 << 20)
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

typedef struct {
    int rank, ranks;
    uint64_t host;    /* a hash of the processor name */
    const char *name; /* of the running case */
    uint64_t seed;    /* of the running case; the same on every rank */
} job_state;

extern job_state job;

/* Initialises MPI and sends nothing, so that a case sees the transport's first contact. */
void job_start(int thread_level);
void job_stop(void);

/* Starts a case, and the clock that ends the process if it hangs. */
void job_begin_case(const char *name);

/* Every other rank sends rank 0 one message of 8 + 8 * ranks bytes; rank 0 prints the verdict. */
void job_end_case(void);

/* Records payload that arrived intact. Any thread may call it. */
void job_count(int sender, size_t bytes);

/* Prints the rank, the case and the reason, and aborts the job. */
_Noreturn void job_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* `amount` under --scale; at least 1. */
size_t job_scaled(size_t amount);

/* The same, divided among this rank's peers, so that more ranks do not mean more work for each. */
size_t job_share(size_t amount);

/* Calls `meet` once for each other rank, in an order in which that rank makes the matching call.
 * Since all pairs meet, traffic crosses between hosts however the ranks were placed. */
void job_meet_peers(void (*meet)(int peer));

/* Stays outside MPI for a while. */
void job_nap(unsigned milliseconds);

/* Zeroed memory; never NULL. */
void *job_allocate(size_t count, size_t size);

#endif
