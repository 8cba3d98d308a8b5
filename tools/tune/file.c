#include "tools/tune/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/tune/command.h"
#include "tools/tune/process.h"

typedef struct {
    char target[PATH_MAX]; /* past any symbolic link */
    char path[PATH_MAX + 8];
    FILE *file;
} draft;

static bool fail(const char *path)
{
    if (errno == EEXIST)
        tune_complain("%s exists. Name another file with --output, or replace it with --force.",
                      path);
    else
        tune_complain("cannot write %s: %s. Name another file with --output.", path,
                      strerror(errno));
    return false;
}

static void discard(draft *d)
{
    int error = errno;

    if (d->file)
        fclose(d->file);
    unlink(d->path);
    errno = error;
}

/* Makes a file beside the target. */
static bool open_draft(draft *d, const char *path, bool replace)
{
    mode_t mask = umask(0);
    struct stat status;

    umask(mask);
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        tune_complain("%s is not a plain file. Name one with --output.", path);
        return false;
    }
    errno = EEXIST;
    if (!replace && lstat(path, &status) == 0)
        return fail(path);
    if (!realpath(path, d->target))
        snprintf(d->target, sizeof d->target, "%s", path);
    snprintf(d->path, sizeof d->path, "%s.XXXXXX", d->target);

    int fd = mkstemp(d->path);
    if (fd < 0)
        return fail(path);
    /* Some file systems have no modes, so this may fail. */
    fchmod(fd, 0666 & ~mask);
    d->file = fdopen(fd, "w");
    if (d->file)
        return true;
    discard(d);
    close(fd);
    return fail(path);
}

static bool publish(const draft *d, bool replace)
{
    if (fflush(d->file) != 0 || ferror(d->file) || fsync(fileno(d->file)) != 0)
        return false;
    if (renameat2(AT_FDCWD, d->path, AT_FDCWD, d->target, replace ? 0 : RENAME_NOREPLACE) == 0)
        return true;
    /* NFS has no such flag. */
    return errno == EINVAL && link(d->path, d->target) == 0;
}

bool tune_file_check(const char *path, bool replace)
{
    sigset_t mask;
    draft d;

    tune_hold_interruptions(&mask);
    bool possible = open_draft(&d, path, replace);
    if (possible)
        discard(&d);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    return possible;
}

bool tune_file_write(const char *path, bool replace, void (*print)(FILE *file, const void *context),
                     const void *context)
{
    bool written = false;
    sigset_t mask;
    draft d;

    tune_hold_interruptions(&mask);
    if (open_draft(&d, path, replace)) {
        print(d.file, context);
        written = publish(&d, replace) || fail(path);
        discard(&d);
    }
    sigprocmask(SIG_SETMASK, &mask, NULL);
    if (!written) {
        tune_complain("what it would have held follows on standard output.");
        print(stdout, context);
    }
    return written;
}
