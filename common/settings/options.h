/* options.h: every setting, as the rows of one table. The MCA variables, their checks and
 * docs/variables.md all come from it. */
#ifndef WEFT_OPTIONS_H
#define WEFT_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

#include "common/backends/ports.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/engine/engine.h"

#define WEFT_OPTION_PREFIX "btl_weft_"

/* A setting that may be a word. Open MPI knows only its text. */
typedef struct {
    const char *text;
    size_t value;
} weft_choice;

#define WEFT_AUTO SIZE_MAX /* the value of "auto" */

enum {
    WEFT_WAIT_SPIN,
    WEFT_WAIT_SLEEP,
};

enum {
    WEFT_DETAIL_AUTO,
    WEFT_DETAIL_BRIEF,
    WEFT_DETAIL_FULL,
};

/* The btl_tcp_ variables that the user has set, where no btl_weft_ variable overrides them. */
typedef struct {
    const char *if_include;
    const char *if_exclude;
    weft_ports ports_v4;
    weft_ports ports_v6;
    size_t eager_limit; /* or 0. A program may rely on sends of that size not blocking */
    bool tcp_loaded;
    bool explain; /* warn if they keep Weft off the network */
} weft_inherited;

/* The strings belong to whoever set them, and may be NULL for empty. */
typedef struct {
    const char *backends;
    const char *if_include;
    const char *if_exclude;
    const char *rawsock;
    const char *trace;
    size_t port_min;
    size_t port_range;
    size_t traffic_class;
    size_t service_level;
    size_t envelope_size;
    size_t envelope_count;
    size_t credit_window;
    size_t transfer_budget;
    size_t coalesce;
    size_t udp_offload;
    size_t eth_max_ranks;
    size_t connect_timeout;
    size_t peer_timeout;
    size_t report;
    weft_choice report_detail;
    const char *report_json;
    weft_choice checksum;
    size_t async_progress;
    size_t preconnect;
    weft_choice wait;
    weft_choice pin_threshold;
    weft_choice rcache_max_bytes;
    size_t tcp_threshold;
    weft_choice tcp_max_connections;
    size_t tcp_idle_timeout;

    size_t eager_limit;
    size_t rndv_eager_limit;
    size_t max_send_size;
    size_t get_limit;
    size_t rdma_pipeline_frag_size;
    size_t exclusivity;
    size_t put_limit;
    size_t get_alignment;
    size_t put_alignment;
    size_t rdma_pipeline_send_length;
    weft_choice min_rdma_pipeline_size;
    size_t latency;
    size_t bandwidth;
    const char *flags;

    /* These have no rows in the table. */
    weft_inherited inherited;
    weft_logger *log; /* for the choice of interfaces and backends */
} weft_options;

typedef enum {
    WEFT_OPTION_LIST, /* words with commas between them */
    WEFT_OPTION_SIZE,
    WEFT_OPTION_NUMBER,
    WEFT_OPTION_SECONDS,
    WEFT_OPTION_SWITCH,
    WEFT_OPTION_WORD, /* one of `words`, whose position is its value */
} weft_option_type;

typedef struct {
    const char *name;
    size_t offset; /* in weft_options */
    const char *initial;
    uint64_t least;
    uint64_t most;
    const char *words;
    const char *help;
    weft_option_type type;
    int level;      /* of ompi_info, from 1 to 9 */
    bool automatic; /* a size, a number or a switch that may also be "auto" */
    bool or_zero;   /* a size that may also be 0, for no limit */
    bool standard;  /* every BTL has it, and Open MPI registers it */
} weft_option;

/* Ends with a row that has no name. */
extern const weft_option weft_option_table[];

void weft_options_init(weft_options *options);

static inline weft_checking weft_options_checking(const weft_options *options)
{
    if (options->checksum.value == WEFT_AUTO)
        return WEFT_CHECK_AUTO;
    return options->checksum.value ? WEFT_CHECK_ALL : WEFT_CHECK_NONE;
}

/* Whether the option's field begins with a `const char *`: a list's, or a weft_choice's. Otherwise
 * it is a `size_t`. */
static inline bool weft_option_is_text(const weft_option *option)
{
    return option->type == WEFT_OPTION_LIST || option->type == WEFT_OPTION_WORD ||
           option->automatic;
}

static inline void *weft_option_field(weft_options *options, const weft_option *option)
{
    return (char *)options + option->offset;
}

/* Sets an option from what the user wrote. Text is kept by pointer. On failure `why` names the
 * variable, the value and what is allowed. */
weft_status weft_option_set(weft_options *options, const weft_option *option, const char *value,
                            weft_text *why);

/* Checks the options against each other, and against a host with this many ranks and bytes of
 * memory. On failure `why` names the variables and their values. */
weft_status weft_options_check(const weft_options *options, size_t host_ranks, uint64_t memory,
                               weft_text *why);

/* The option whose name begins with `name`, or else takes the fewest edits to reach from it. `name`
 * has no prefix. */
const weft_option *weft_option_nearest(const char *name);

/* Adds what the user wrote, in quotes, with bytes that would not show spelt out. */
void weft_option_quote(const char *value, weft_text *text);

/* Adds 'btl_weft_NAME is "VALUE", RULE', and returns WEFT_ERR_INVALID. */
weft_status weft_option_reject(const char *name, const char *value, const char *rule,
                               weft_text *why);

/* Adds what the value may be, in words. Adds nothing for a list. */
void weft_option_describe_range(const weft_option *option, weft_text *text);

/* Copies the next word of a list, cut to fit, and moves `list` past it. False at the end. Open MPI
 * leaves a file's quotes, comments and carriage returns in its values, so they are dropped here. */
bool weft_option_next_word(const char **list, char *word, size_t size);

/* Whether a list holds this word; or with NULL, any word. */
bool weft_option_lists(const char *list, const char *name);

/* Whether a framework's list of components, such as "self,tcp" or "^ucx", allows this one. */
bool weft_option_selects(const char *list, const char *name);

#endif
