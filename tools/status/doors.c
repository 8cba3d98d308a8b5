#include "tools/status/doors.h"

#include <ctype.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#define RANKS_MAX (1 << 20) /* each takes 6 kB here */

#define GREETING_WAIT_MS 1000 /* a busy host may keep the rank's helper from its core */

static int compare_doors(const void *left, const void *right)
{
    const weft_door_name *a = left;
    const weft_door_name *b = right;

    if (a->job != b->job)
        return a->job < b->job ? -1 : 1;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    return (a->pid > b->pid) - (a->pid < b->pid);
}

/* Anyone may bind any name, so a door counts only if a process of ours is behind it. */
static int connect_to(const weft_door_name *door)
{
    struct sockaddr_un address;
    socklen_t length = weft_door_address(door, &address);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0)
        err(EXIT_FAILURE, "cannot open a socket");
    if (connect(fd, (struct sockaddr *)&address, length) == 0 && weft_door_is_own(fd))
        return fd;
    close(fd);
    return -1;
}

static bool is_own_process(unsigned pid)
{
    char path[32];
    struct stat about;

    snprintf(path, sizeof path, "/proc/%u", pid);
    return stat(path, &about) == 0 && about.st_uid == geteuid();
}

/* A process that is not dumpable, or is in another pid namespace, shows its owner only so. */
static bool is_ours(const weft_door_name *door)
{
    if (door->user != geteuid() || door->size > RANKS_MAX)
        return false;
    if (is_own_process(door->pid))
        return true;

    int fd = connect_to(door);
    return fd >= 0 && close(fd) == 0;
}

status_doors status_find_doors(void)
{
    FILE *table = fopen("/proc/net/unix", "re");
    status_doors doors = {0};
    char line[512];

    if (!table)
        err(EXIT_FAILURE, "cannot read /proc/net/unix");
    while (fgets(line, sizeof line, table)) {
        const char *name = strstr(line, " @" WEFT_DOOR_PREFIX);
        weft_door_name door;
        /* Connections bear the name too, but not this flag of a listener. */
        if (!name || !strstr(line, " 00010000 ") ||
            !weft_door_parse(name + strlen(" @" WEFT_DOOR_PREFIX), &door) || !is_ours(&door))
            continue;
        if (!(doors.items = reallocarray(doors.items, doors.count + 1, sizeof door)))
            errx(EXIT_FAILURE, "out of memory. Give the process more.");
        doors.items[doors.count++] = door;
    }
    fclose(table);
    if (doors.count > 0)
        qsort(doors.items, doors.count, sizeof *doors.items, compare_doors);
    return doors;
}

static void read_line(unsigned pid, const char *name, char *line, size_t size)
{
    char path[32];

    snprintf(path, sizeof path, "/proc/%u/%s", pid, name);
    FILE *file = fopen(path, "re");
    if (!file || !fgets(line, (int)size, file))
        *line = '\0';
    if (file)
        fclose(file);
}

void status_name_program(unsigned pid, char *name, size_t size)
{
    read_line(pid, "comm", name, size);
    name[strcspn(name, "\n")] = '\0';
    for (; *name; name++)
        *name = isprint((unsigned char)*name) ? *name : '?';
}

bool status_is_stopped(unsigned pid)
{
    char line[256];

    read_line(pid, "stat", line, sizeof line);
    const char *name_end = strrchr(line, ')');
    return name_end && (strncmp(name_end, ") T", 3) == 0 || strncmp(name_end, ") t", 3) == 0);
}

int status_knock(const weft_door_name *door)
{
    int fd = connect_to(door);
    weft_door_reply greeting = {0};

    if (fd < 0)
        return -1;
    if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, GREETING_WAIT_MS) != 1 ||
        recv(fd, &greeting, sizeof greeting, 0) <= 0) {
        close(fd);
        return -1;
    }
    if (greeting.kind != WEFT_DOOR_GREETING || greeting.version != WEFT_DOOR_VERSION)
        errx(EXIT_FAILURE,
             "job %u runs another version of Weft. Use the weft-status that came with it.",
             door->job);
    return fd;
}
