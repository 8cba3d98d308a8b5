#include "tools/info/launcher.h"

#include <mpi.h>
#include <signal.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "component/compat.h"
#include "tools/info/store.h"

/* Starting is slow on a large or busy cluster. */
#define START_SECONDS 45

static const info_store *store;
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
             "weft-info: %s: %s for %u s. Check that every host is up, and the network that the "
             "launcher itself uses. To wait longer, raise --timeout.\n",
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
    store = getenv("OMPI_COMM_WORLD_SIZE") ? &info_names : &info_fences;
    keep_off_the_network();
    set_alarm(START_SECONDS + timeout_seconds, "not all ranks have started, after waiting");
    MPI_Init(NULL, NULL);
    set_alarm(timeout_seconds, "the launcher has not answered");
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    own_rank = (unsigned)rank;
    store->open(own_rank, (unsigned)size);
    return (info_job){.rank = own_rank,
                      .size = (unsigned)size,
                      .host_ranks = (unsigned)opal_process_info.num_local_peers + 1,
                      .leads = opal_process_info.my_local_rank == 0};
}

void info_launcher_leave(bool bounded)
{
    set_alarm(bounded ? timeout_seconds : 0, "not all ranks have finished, after waiting");
    if (store->close)
        store->close();
    MPI_Finalize();
    alarm(0);
}

void info_launcher_stop_alarm(void)
{
    alarm(0);
}

void info_launcher_publish(info_key key, weft_slice record)
{
    alarm(timeout_seconds);
    store->publish(key, record);
}

void *info_launcher_look_up(info_key key, size_t *length)
{
    alarm(timeout_seconds);
    return store->look_up(key, length);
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
