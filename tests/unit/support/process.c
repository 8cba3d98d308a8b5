#include "tests/unit/support/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/unit/support/unit.h"

static _Atomic size_t mapped;
static struct rlimit usual_limit;
static int usual_stderr = -1;

/* The linker sends the project's calls through these. /proc/self/maps would not do: it also shows
 * what malloc and the sanitizers keep. */
void *__real_mmap(void *address, size_t length, int protection, int flags, int fd, off_t offset);
void *__wrap_mmap(void *address, size_t length, int protection, int flags, int fd, off_t offset);
int __real_munmap(void *address, size_t length);
int __wrap_munmap(void *address, size_t length);

void *__wrap_mmap(void *address, size_t length, int protection, int flags, int fd, off_t offset)
{
    void *memory = __real_mmap(address, length, protection, flags, fd, offset);

    if (memory != MAP_FAILED)
        mapped += length;
    return memory;
}

int __wrap_munmap(void *address, size_t length)
{
    int result = __real_munmap(address, length);

    if (result == 0)
        mapped -= length;
    return result;
}

process_holdings process_holds(void)
{
    process_holdings holdings = {.mapped = mapped};
    DIR *folder = opendir("/proc/self/fd");

    require(folder);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (entry->d_name[0] == '.')
            continue;
        holdings.descriptors++;
        holdings.inheritable +=
            !(fcntl((int)strtol(entry->d_name, NULL, 10), F_GETFD) & FD_CLOEXEC);
    }
    closedir(folder);
    return holdings;
}

void process_assert_holds(process_holdings before)
{
    process_holdings now = process_holds();

    assert_int_equal(now.descriptors, before.descriptors);
    assert_int_equal(now.mapped, before.mapped);
}

void process_limit_descriptors(unsigned count)
{
    int end = 0;

    for (; count > 0 || fcntl(end, F_GETFD) >= 0; end++)
        count -= fcntl(end, F_GETFD) < 0;
    require(getrlimit(RLIMIT_NOFILE, &usual_limit) == 0);
    require(setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)end, usual_limit.rlim_max}) == 0);
}

void process_lift_limit(void)
{
    require(setrlimit(RLIMIT_NOFILE, &usual_limit) == 0);
}

void process_allow_raw_sockets(bool allow)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

    require(syscall(SYS_capget, &header, sets) == 0);
    sets[0].effective &= ~CAP_TO_MASK(CAP_NET_RAW);
    sets[0].effective |= allow ? CAP_TO_MASK(CAP_NET_RAW) : 0;
    require(syscall(SYS_capset, &header, sets) == 0);
}

size_t process_count_calls(void (*action)(void *context), void *context)
{
    pid_t child = fork();
    size_t stops = 0;
    int status = 0;

    require(child >= 0);
    if (child == 0) {
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0 && kill(getpid(), SIGSTOP) == 0)
            action(context);
        syscall(SYS_exit_group, 0);
    }
    for (; waitpid(child, &status, 0) == child && WIFSTOPPED(status); stops++)
        ptrace(PTRACE_SYSCALL, child, NULL, NULL);
    /* The child stops for its signal, twice for each call, and once on its way out. */
    require(WIFEXITED(status) && stops >= 2);
    return (stops - 2) / 2;
}

void process_begin_capture(void)
{
    int file = memfd_create("stderr", MFD_CLOEXEC);

    usual_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    require(file >= 0 && usual_stderr >= 0 && dup2(file, STDERR_FILENO) >= 0);
    close(file);
}

const char *process_end_capture(void)
{
    static char text[16 * WEFT_KIB];

    if (usual_stderr < 0)
        return "";
    ssize_t length = pread(STDERR_FILENO, text, sizeof text - 1, 0);
    dup2(usual_stderr, STDERR_FILENO);
    close(usual_stderr);
    usual_stderr = -1;
    text[length > 0 ? length : 0] = '\0';
    return text;
}
