/* names.c: records as names that are published through MPI. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#include "tools/info/output.h"
#include "tools/info/store.h"

/* A published value is a short string, so a record goes in pieces, in hexadecimal. Each begins with
 * the length of the whole. */
#define PIECE         480
#define LENGTH_DIGITS 8
#define NAME_SIZE     192 /* holds whatever name_piece writes */

_Static_assert(LENGTH_DIGITS + 2 * PIECE < MPI_MAX_PORT_NAME, "a piece fits a port's name");

static void open_store(unsigned rank, unsigned size)
{
    (void)rank;
    (void)size;
    /* Looking up a name that is not there yet is an error, on a communicator that differs between
     * the series. */
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
}

/* The name holds the job's, since one store may serve several jobs. */
static void name_piece(char *name, info_key key, size_t offset)
{
    const char *job = getenv("PMIX_NAMESPACE");

    snprintf(name, NAME_SIZE, "%s.%u.%u.%zu.weft-info.%.100s", key.kind, key.first, key.second,
             offset / PIECE, job ? job : "");
}

/* The first piece goes last, so that whoever finds it finds them all. */
static void publish(info_key key, weft_slice record)
{
    const uint8_t *bytes = record.data;
    char value[MPI_MAX_PORT_NAME];
    char name[NAME_SIZE];

    for (size_t left = weft_max(record.length, 1); left > 0;) {
        size_t offset = (left - 1) / PIECE * PIECE;
        char *out = value + sprintf(value, "%0*zx", LENGTH_DIGITS, record.length);
        for (size_t i = offset; i < weft_min(left, record.length); i++)
            out += sprintf(out, "%02x", bytes[i]);
        name_piece(name, key, offset);
        if (MPI_Publish_name(name, MPI_INFO_NULL, value) != MPI_SUCCESS)
            info_die("the launcher will not publish names. Check that it is alive.");
        left = offset;
    }
}

static size_t read_digits(const char *digits, size_t count)
{
    char word[LENGTH_DIGITS + 1] = "";

    return strtoul(memcpy(word, digits, count), NULL, 16);
}

static void *look_up(info_key key, size_t *length)
{
    uint8_t *record = NULL;
    char name[NAME_SIZE];

    for (size_t offset = 0; offset == 0 || offset < *length; offset += PIECE) {
        char value[MPI_MAX_PORT_NAME] = "";
        name_piece(name, key, offset);
        if (MPI_Lookup_name(name, MPI_INFO_NULL, value) != MPI_SUCCESS) {
            free(record);
            return NULL;
        }
        if (!record) {
            *length = read_digits(value, LENGTH_DIGITS);
            record = info_allocate(*length + 1, 1);
        }
        for (size_t i = 0; i < PIECE && offset + i < *length; i++)
            record[offset + i] = (uint8_t)read_digits(value + LENGTH_DIGITS + 2 * i, 2);
    }
    return record;
}

const info_store info_names = {open_store, publish, look_up, NULL};
