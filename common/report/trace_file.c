#include "common/report/trace_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/settings/options.h"

/* A process that opens Weft again, for another session, takes the next number. */
#define SERIALS_MAX 10000

static void add_string(weft_text *line, const char *key, const char *value)
{
    weft_text_add(line, ",\"%s\":\"", key);
    for (const unsigned char *at = (const unsigned char *)value; *at; at++)
        weft_text_add(line, *at < ' ' || *at > '~' || strchr("\"\\", *at) ? "\\u%04x" : "%c", *at);
    weft_text_add(line, "\"");
}

static bool write_at(int fd, const char *bytes, size_t length, size_t offset)
{
    errno = ENOSPC; /* what a short write means */
    return pwrite(fd, bytes, length, (off_t)offset) == (ssize_t)length;
}

static bool add_to_head(weft_trace_file *file, weft_text *line)
{
    weft_text_add(line, "}}\n");
    bool written = write_at(file->fd, line->string, line->length, file->size);
    file->head = file->size += line->length;
    return written;
}

/* A write past that limit would kill the process. */
static bool fits_size_limit(void)
{
    struct rlimit limit;

    errno = EFBIG;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= WEFT_TRACE_FILE_MAX;
}

static int create(const char *folder, uint64_t name)
{
    if (!fits_size_limit() || (mkdir(folder, 0777) != 0 && errno != EEXIST))
        return -1;
    for (unsigned serial = 1; serial <= SERIALS_MAX; serial++) {
        char path[PATH_MAX + 1];
        snprintf(path, sizeof path, "%s/weft-%u-rank%u-%u.jsonl", folder, (unsigned)(name >> 32),
                 (unsigned)name, serial);
        int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (fd >= 0 || errno != EEXIST)
            return fd;
    }
    return -1;
}

bool weft_trace_file_open(weft_trace_file *file, const char *folder, uint64_t name,
                          const char *host, weft_time epoch, weft_text *why)
{
    weft_text line = {0};

    weft_text_add(&line,
                  "{\"name\":\"weft:rank\",\"data\":{\"job\":%u,\"rank\":%u,"
                  "\"reference_time\":%" PRIu64 ".%03" PRIu64,
                  (unsigned)(name >> 32), (unsigned)name, epoch / WEFT_MS,
                  epoch % WEFT_MS / WEFT_US);
    add_string(&line, "host", host);
    *file = (weft_trace_file){.fd = create(folder, name)};
    if (file->fd >= 0 && add_to_head(file, &line))
        return true;

    const char *cause = strerror(errno);
    weft_text_add(why, "cannot write a trace in ");
    weft_option_quote(folder, why);
    weft_text_add(why,
                  ": %s. Set " WEFT_OPTION_PREFIX "trace to a folder that every host can make or "
                  "write in, with room for 8 MiB a rank (see ulimit -f too).",
                  cause);
    weft_trace_file_close(file);
    return false;
}

void weft_trace_file_add_device(weft_trace_file *file, unsigned id, const char *backend,
                                const char *interface)
{
    weft_text line = {0};

    weft_text_add(&line, "{\"name\":\"weft:device\",\"data\":{\"device\":%u", id);
    add_string(&line, "backend", backend);
    add_string(&line, "interface", interface);
    /* If this fails, so will the first event. */
    add_to_head(file, &line);
}

static bool drop_older_half(weft_trace_file *file)
{
    size_t length = WEFT_TRACE_FILE_MAX / 2;
    char *half = malloc(length);
    bool read = half && pread(file->fd, half, length, (off_t)(file->size - length)) == (long)length;
    const char *line_end = read ? memchr(half, '\n', length) : NULL;
    size_t kept = line_end ? length - (size_t)(line_end + 1 - half) : 0;

    file->size = file->head + kept;
    bool moved = line_end && write_at(file->fd, line_end + 1, kept, file->head);
    free(half);
    return moved && ftruncate(file->fd, (off_t)file->size) == 0;
}

bool weft_trace_file_write(weft_trace_file *file, const char *line, size_t length)
{
    if (file->head == 0)
        return true;
    if ((file->size + length <= WEFT_TRACE_FILE_MAX || drop_older_half(file)) &&
        write_at(file->fd, line, length, file->size)) {
        file->size += length;
        return true;
    }

    int error = errno;
    weft_trace_file_close(file);
    errno = error;
    return false;
}

void weft_trace_file_close(weft_trace_file *file)
{
    if (file->head > 0)
        close(file->fd);
    *file = (weft_trace_file){0};
}
