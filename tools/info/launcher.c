#include "tools/info/launcher.h"

#include <mpi.h>
#include <signal.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "component/compat.h"
#include "tools/info/output.h"

/* A published value is a short string, so a record goes in pieces, in hexadecimal. Each begins with
 * the length of the whole. */
#define PIECE         480
#define LENGTH_DIGITS 8
#define NAME_SIZE     192 /* holds whatever name_piece writes */

/* Starting is slow on a large or busy cluster. */
#define START_SECONDS 45

_Static_assert(LENGTH_DIGITS + 2 * PIECE < MPI_MAX_PORT_NAME, "a piece fits a port's name");

static unsigned own_rank;
static unsigned timeout_seconds;
static char alarm_message[512];
static size_t alarm_message_length;

static void on_alarm(int signal)
{
    (void)signal;
    ssize_t written = write(STDERR_FILENO, alarm_message, alarm_message_length);
    (void)written;
    _exit(EXIT_FAILURE);
}

static void set_alarm(unsigned seconds, const char *cause)
{
    char host[128] = "";

    alarm(0);
    gethostname(host, sizeof host - 1);
    snprintf(alarm_message, sizeof alarm_message,
             "weft-info: %s: %s for %u s. Check that every host is up, and the network that mpirun "
             "itself uses. To wait longer, raise --timeout.\n",
             host, cause, seconds);
    alarm_message_length = strlen(alarm_message);
    signal(SIGALRM, on_alarm);
    alarm(seconds);
}

bool info_launcher_present(void)
{
    return getenv("OMPI_COMM_WORLD_SIZE") || getenv("PMIX_RANK");
}

/* Whatever the user has chosen for jobs, this MPI_Init must touch no network. Ranks on one host
 * have to be reachable, or it fails. */
static void keep_off_the_network(void)
{
    static const char *const settings[][2] = {
        {"OMPI_MCA_pml", "ob1"},
        {"OMPI_MCA_btl", WEFT_OPEN_MPI_5 ? "self,sm" : "self,vader"},
        {"OMPI_MCA_osc", "^ucx,portals4"},
        {"OMPI_MCA_coll", "^hcoll,ucc,portals4"},
        {"OMPI_MCA_mpi_add_procs_cutoff", "0"},
        {"OMPI_MCA_mpi_preconnect_all", "0"},
    };

    unsetenv("OMPI_MCA_mpi_preconnect_mpi");
    unsetenv("OMPI_MCA_ompi_display_comm");
    for (size_t i = 0; i < WEFT_COUNT_OF(settings); i++)
        setenv(settings[i][0], settings[i][1], true);
}

info_job info_launcher_join(weft_time timeout)
{
    int rank = 0;
    int size = 1;

    timeout_seconds = (unsigned)(timeout / WEFT_S);
    keep_off_the_network();
    set_alarm(START_SECONDS + timeout_seconds, "not all ranks have started, after waiting");
    MPI_Init(NULL, NULL);
    set_alarm(timeout_seconds, "the launcher has not answered");
    /* Looking up a name that is not there yet is an error, on a communicator that differs between
     * the series. */
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    own_rank = (unsigned)rank;
    return (info_job){.rank = own_rank,
                      .size = (unsigned)size,
                      .host_ranks = (unsigned)opal_process_info.num_local_peers + 1,
                      .leads = opal_process_info.my_local_rank == 0};
}

void info_launcher_leave(bool bounded)
{
    set_alarm(bounded ? timeout_seconds : 0, "not all ranks have finished, after waiting");
    MPI_Finalize();
    alarm(0);
}

void info_launcher_stop_alarm(void)
{
    alarm(0);
}

/* The name holds the job's, since one store may serve several jobs. */
static void name_piece(char *name, info_key key, size_t offset)
{
    const char *job = getenv("PMIX_NAMESPACE");

    snprintf(name, NAME_SIZE, "%s.%u.%u.%zu.weft-info.%.100s", key.kind, key.first, key.second,
             offset / PIECE, job ? job : "");
}

/* The first piece goes last, so that whoever finds it finds them all. */
void info_launcher_publish(info_key key, weft_slice record)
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
        alarm(timeout_seconds);
        if (MPI_Publish_name(name, MPI_INFO_NULL, value) != MPI_SUCCESS)
            info_die("the launcher will not publish names. Start weft-info with mpirun.");
        left = offset;
    }
}

static size_t read_digits(const char *digits, size_t count)
{
    char word[LENGTH_DIGITS + 1] = "";

    return strtoul(memcpy(word, digits, count), NULL, 16);
}

void *info_launcher_look_up(info_key key, size_t *length)
{
    uint8_t *record = NULL;
    char name[NAME_SIZE];

    for (size_t offset = 0; offset == 0 || offset < *length; offset += PIECE) {
        char value[MPI_MAX_PORT_NAME] = "";
        name_piece(name, key, offset);
        alarm(timeout_seconds);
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

void info_launcher_heartbeat(void)
{
    static weft_time due_at;
    static unsigned count;
    weft_time now = weft_clock_now();

    alarm(timeout_seconds);
    if (now < due_at)
        return;
    due_at = now + INFO_HEARTBEAT_EVERY;
    info_launcher_publish((info_key){"heartbeat", own_rank, count++}, (weft_slice){"", 0});
}

bool info_launcher_has_heartbeat(unsigned rank, unsigned *seen)
{
    unsigned before = *seen;
    size_t length;

    for (void *found;
         (found = info_launcher_look_up((info_key){"heartbeat", rank, *seen}, &length)); ++*seen)
        free(found);
    return *seen > before;
}
