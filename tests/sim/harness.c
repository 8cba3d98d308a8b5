#include "tests/sim/harness.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif

/* For one seed, which takes well under a second unless the engine loops. */
#define HANG_SECONDS 300

/* Kept ready, so that it can be written from a signal handler. */
static char replay[64];
static size_t replay_length;

static void print_replay(void)
{
    if (write(STDERR_FILENO, replay, replay_length) > 0)
        replay_length = 0;
}

static void on_hang(int number)
{
    print_replay();
    _exit(128 + number);
}

void sim_fail_at(const char *file, int line, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vprint_error(format, arguments);
    va_end(arguments);
    print_error("\n");
    _fail(file, line);
    abort();
}

void *sim_allocate(size_t size)
{
    void *memory = calloc(1, size ? size : 1);

    SIM_REQUIRE(memory != NULL);
    return memory;
}

static uint64_t number_from(const char *variable)
{
    const char *text = getenv(variable);
    char *end = NULL;

    if (!text || !*text)
        return 0;

    uint64_t number = strtoull(text, &end, 10);
    if (*end || number == 0)
        SIM_FAIL("%s must be a positive number, not \"%s\"", variable, text);
    return number;
}

void sim_seeded_run(void **state)
{
    const sim_seeded *test = *state;
    uint64_t only = number_from("WEFT_SIM_SEED");
    uint64_t wanted = number_from("WEFT_SIM_SEEDS");
    uint64_t count = wanted > test->seeds ? wanted : test->seeds;

    for (uint64_t i = 0; i < (only ? 1 : count); i++) {
        uint64_t seed = only ? only : i + 1;
        replay_length = (size_t)snprintf(replay, sizeof replay,
                                         "Replay with WEFT_SIM_SEED=%" PRIu64 "\n", seed);
        alarm(HANG_SECONDS);
        test->run(test, seed);
    }
    replay_length = 0;
}

int sim_seeded_report(void **state)
{
    (void)state;
    alarm(0);
    print_replay();
    return 0;
}

int sim_main(int argc, char **argv, sim_suite *const *suites)
{
    int failed = 0;

    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_hang}, NULL);
#ifdef __SANITIZE_ADDRESS__
    __sanitizer_set_death_callback(print_replay);
#endif
    for (; *suites; suites++)
        failed |= (*suites)();
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
