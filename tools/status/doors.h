/* doors.h: finding the user's ranks on this host, and asking a job through one of them. */
#ifndef WEFT_STATUS_DOORS_H
#define WEFT_STATUS_DOORS_H

#include "common/status/door.h"
#include "tools/status/job.h"

typedef struct {
    weft_door_name *items; /* in order of job and rank. For free() */
    size_t count;
} status_doors;

/* --- doors.c --- */

status_doors status_find_doors(void);

/* What /proc says of a process: its name, and whether it is stopped. */
void status_name_program(unsigned pid, char *name, size_t size);
bool status_is_stopped(unsigned pid);

/* Returns a socket on which the rank has greeted us, or -1. */
int status_knock(const weft_door_name *door);

/* --- ask.c --- */

/* Fills in a zeroed job from the doors, which are all of one. Takes up to a few seconds. False if
 * no rank here could be asked, and none is stopped. */
bool status_ask(status_job *job, status_doors doors);

#endif
