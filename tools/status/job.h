/* job.h: what weft-status has learnt of a job, and what it makes of that. */
#ifndef WEFT_STATUS_JOB_H
#define WEFT_STATUS_JOB_H

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/status/outliers.h"

typedef enum {
    /* These did not answer. */
    STATUS_UNKNOWN, /* and nothing says why */
    STATUS_STOPPED,
    STATUS_UNREACHABLE,
    STATUS_ENDED,
    /* These did. */
    STATUS_RUNNING, /* its requests come and go, or its data is on its way */
    STATUS_OUTSIDE,
    STATUS_WAITING, /* for the same requests throughout */
    STATUS_FINALIZING,
} status_state;

typedef struct {
    char host[WEFT_HOST_MAX]; /* empty if it is not known */
    status_state state;
    bool blamed;
    bool answered;
    bool changed;            /* its requests did, or it had something in flight */
    weft_time first_look_at; /* or 0 */
    weft_snapshot first;
    weft_snapshot last;
} status_rank;

typedef enum {
    STATUS_IS_DEADLOCK,
    STATUS_IS_OUTSIDE_MPI,
    STATUS_IS_STOPPED,
    STATUS_IS_UNREACHABLE,
    STATUS_IS_SLOW_LINK,
    STATUS_IS_RUNNING,
} status_kind;

typedef struct {
    unsigned id;
    char program[32];
    size_t size;
    size_t asked_through; /* a rank of this host */
    status_rank *ranks;

    status_kind kind;
    weft_text verdict;
    double bytes_a_second; /* between hosts, as is the next */
    double messages_a_second;
} status_job;

static inline void *status_allocate(size_t count, size_t size)
{
    void *memory = calloc(count + 1, size);

    if (!memory)
        errx(EXIT_FAILURE, "out of memory. Give the process more.");
    return memory;
}

static inline weft_time status_time_outside(const status_rank *rank)
{
    return rank->last.now - weft_min(rank->last.now, rank->last.polled_at);
}

/* --- verdict.c --- */

/* Takes an answer of the rank's. They come in order. */
void status_take(status_rank *rank, const weft_snapshot *snapshot);

/* Gives a state to each rank that has answered, and finds the verdict. */
void status_judge(status_job *job);

/* --- words.c --- */

extern const char *const status_kind_names[];
extern const char *const status_state_names[];

/* Such as "ranks 1,8-63", of those for which `chosen` is true. A long list is cut short. */
weft_text status_name_ranks(const bool *chosen, size_t size);

/* The hosts of those ranks, likewise. */
weft_text status_name_hosts(const status_job *job, const bool *chosen);

/* --- screen.c and json.c --- */

void status_print_screen(FILE *out, const status_job *job);
void status_print_json(FILE *out, const status_job *job);

#endif
