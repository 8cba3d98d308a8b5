#include "common/settings/options.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/units.h"

#define PADDING  " \t\r\n\"'"
#define WORD_MAX 64 /* longer than any name or number that a setting takes */

typedef struct {
    const char *spellings; /* NULL in the row after the last */
    uint64_t factor;
} unit;

static const unit binary_units[] = {
    {"k,kb,kib", WEFT_KIB}, {"m,mb,mib", WEFT_MIB}, {"g,gb,gib", 1024 * WEFT_MIB}, {0}};

/* Open MPI's parser reads "5m" as 5 Mi, which in seconds is two months. */
static const unit time_units[] = {{"s,sec", 1}, {"m,min", 60}, {"h", 3600}, {0}};

/* How much of the text comes before any comment. */
static size_t uncommented_length(const char *text)
{
    size_t length = 0;

    while (text[length] &&
           !(text[length] == '#' && length > 0 && strchr(PADDING, text[length - 1])))
        length++;
    return length;
}

/* Sets `value` to the position of `written` in the list `words`. False if it is not there. */
static bool parse_word(const char *written, const char *words, uint64_t *value)
{
    char word[16];

    for (*value = 0; weft_option_next_word(&words, word, sizeof word); ++*value)
        if (strcasecmp(written, word) == 0)
            return true;
    return false;
}

/* Reads what Open MPI's parser reads, but fails where that one would guess. */
static bool parse_number(const char *text, const unit *units, uint64_t *value)
{
    uint64_t unused;
    char *end;

    if (!isdigit((unsigned char)*text))
        return false;
    errno = 0;
    *value = strtoull(text, &end, tolower((unsigned char)text[1]) == 'x' ? 16 : 10);
    if (errno != 0 || !*end)
        return errno == 0;
    for (end += strspn(end, " \t"); units->spellings; units++)
        if (parse_word(end, units->spellings, &unused))
            return !__builtin_mul_overflow(*value, units->factor, value);
    return false;
}

static bool parse_value(const weft_option *option, const char *written, uint64_t *value)
{
    char text[WORD_MAX];

    if (memchr(written, ',', uncommented_length(written)) ||
        !weft_option_next_word(&written, text, sizeof text) || strlen(text) == sizeof text - 1)
        return false;
    if (option->type == WEFT_OPTION_WORD)
        return parse_word(text, option->words, value);
    if (option->type == WEFT_OPTION_SWITCH &&
        parse_word(text, "false,true,f,t,no,yes,n,y,off,on,disabled,enabled", value)) {
        *value %= 2;
        return true;
    }
    if (option->automatic && parse_word(text, "auto", value)) {
        *value = WEFT_AUTO;
        return true;
    }
    if (!parse_number(text, option->type == WEFT_OPTION_SECONDS ? time_units : binary_units, value))
        return false;
    return (*value >= option->least && *value <= option->most) || (*value == 0 && option->or_zero);
}

static void add_number(const weft_option *option, uint64_t value, weft_text *text)
{
    bool size = option->type == WEFT_OPTION_SIZE && value > 0;

    if (size && value % (1024 * WEFT_MIB) == 0)
        weft_text_add(text, "%" PRIu64 "g", value / (1024 * WEFT_MIB));
    else if (size && value % WEFT_MIB == 0)
        weft_text_add(text, "%" PRIu64 "m", value / WEFT_MIB);
    else if (size && value % WEFT_KIB == 0)
        weft_text_add(text, "%" PRIu64 "k", value / WEFT_KIB);
    else
        weft_text_add(text, "%" PRIu64, value);
}

/* An upper limit that is only that of a C type is left out, unless `value` is beyond it. */
static void add_range(const weft_option *option, uint64_t value, weft_text *text)
{
    if (option->type == WEFT_OPTION_WORD) {
        weft_text_add(text, "one of %s", option->words);
        return;
    }
    weft_text_add(text, "%s%s", option->automatic ? "auto, or " : "",
                  option->or_zero ? "0, or " : "");
    add_number(option, option->least, text);
    if ((option->most == UINT32_MAX || option->most == SIZE_MAX) && value <= option->most) {
        weft_text_add(text, " or more");
        return;
    }
    weft_text_add(text, option->type == WEFT_OPTION_SWITCH ? " or " : " to ");
    add_number(option, option->most, text);
}

void weft_option_describe_range(const weft_option *option, weft_text *text)
{
    if (option->type != WEFT_OPTION_LIST)
        add_range(option, 0, text);
}

void weft_option_quote(const char *value, weft_text *text)
{
    size_t length = strcspn(value, "\r\n");

    weft_text_add(text, "\"");
    for (size_t i = 0; i < weft_min(length, WORD_MAX); i++) {
        unsigned char byte = (unsigned char)value[i];
        weft_text_add(text, byte >= ' ' && byte <= '~' ? "%c" : "\\x%02x", byte);
    }
    weft_text_add(text, "%s\"", length > WORD_MAX ? "..." : "");
}

weft_status weft_option_reject(const char *name, const char *value, const char *rule,
                               weft_text *why)
{
    weft_text_add(why, WEFT_OPTION_PREFIX "%s is ", name);
    weft_option_quote(value, why);
    weft_text_add(why, ", %s", rule);
    return WEFT_ERR_INVALID;
}

weft_status weft_option_set(weft_options *options, const weft_option *option, const char *value,
                            weft_text *why)
{
    void *field = weft_option_field(options, option);
    uint64_t number = 0;

    if (option->type == WEFT_OPTION_LIST) {
        *(const char **)field = value;
        return WEFT_OK;
    }
    if (parse_value(option, value, &number)) {
        if (weft_option_is_text(option))
            *(weft_choice *)field = (weft_choice){value, number};
        else
            *(size_t *)field = number;
        return WEFT_OK;
    }
    weft_option_reject(option->name, value, "but must be ", why);
    if (option->type == WEFT_OPTION_SIZE)
        weft_text_add(why, "a whole number of bytes, which may end in k, m or g: ");
    else if (option->type == WEFT_OPTION_SECONDS)
        weft_text_add(why, "a whole number of seconds, which may end in s, m or h: ");
    else if (option->type == WEFT_OPTION_NUMBER)
        weft_text_add(why, "a whole number: ");
    add_range(option, number, why);
    weft_text_add(why, ".");
    return WEFT_ERR_INVALID;
}

void weft_options_init(weft_options *options)
{
    weft_text unused = {0};

    *options = (weft_options){0};
    for (const weft_option *option = weft_option_table; option->name; option++)
        weft_option_set(options, option, option->initial, &unused);
}

static bool ports_fit(const weft_options *options, const weft_options *defaults, weft_text *why)
{
    size_t most = UINT16_MAX + 1 - options->port_min;

    if (options->port_range == defaults->port_range ||
        (options->port_min > 0 && options->port_range <= most))
        return true;
    weft_text_add(why, "btl_weft_port_range is %zu, but ", options->port_range);
    if (options->port_min == 0)
        weft_text_add(why, "btl_weft_port_min is 0, which takes any port. Set that too.");
    else
        weft_text_add(why, "from btl_weft_port_min, %zu, there are only %zu ports. Lower either.",
                      options->port_min, most);
    return false;
}

/* The defaults are never refused, however crowded the host. */
static bool envelopes_fit(const weft_options *options, const weft_options *defaults,
                          size_t host_ranks, uint64_t memory, weft_text *why)
{
    uint64_t bytes = (uint64_t)options->envelope_count * options->envelope_size;

    if (bytes <= defaults->envelope_count * defaults->envelope_size || bytes * host_ranks <= memory)
        return true;
    weft_text_add(why,
                  "btl_weft_envelope_count is %zu and btl_weft_envelope_size is %zu, which makes "
                  "%" PRIu64 " MiB for each of %zu ranks, but this host has %" PRIu64
                  " MiB. Lower either.",
                  options->envelope_count, options->envelope_size, bytes / WEFT_MIB, host_ranks,
                  memory / WEFT_MIB);
    return false;
}

weft_status weft_options_check(const weft_options *options, size_t host_ranks, uint64_t memory,
                               weft_text *why)
{
    weft_options defaults;

    weft_options_init(&defaults);
    return ports_fit(options, &defaults, why) &&
                   envelopes_fit(options, &defaults, host_ranks, memory, why)
               ? WEFT_OK
               : WEFT_ERR_INVALID;
}

/* The Levenshtein distance, ignoring case. */
static size_t edit_distance(const char *written, const char *name)
{
    size_t length = strnlen(name, WORD_MAX - 1);
    size_t row[WORD_MAX];

    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *written; written++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + (tolower((unsigned char)*written) != name[j - 1]);
            diagonal = row[j];
            row[j] = weft_min(replaced, weft_min(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

const weft_option *weft_option_nearest(const char *name)
{
    const weft_option *nearest = weft_option_table;

    for (const weft_option *option = weft_option_table; option->name; option++) {
        if (strncasecmp(option->name, name, strlen(name)) == 0)
            return option;
        if (edit_distance(name, option->name) < edit_distance(name, nearest->name))
            nearest = option;
    }
    return nearest;
}

bool weft_option_next_word(const char **list, char *word, size_t size)
{
    if (!*list)
        return false;

    const char *start = *list + strspn(*list, "," PADDING);
    size_t length = *start == '#' ? 0 : weft_min(strcspn(start, ","), uncommented_length(start));
    *list = start + length;
    while (length > 0 && strchr(PADDING, start[length - 1]))
        length--;
    length = weft_min(length, size - 1);
    memcpy(word, start, length);
    word[length] = '\0';
    return length > 0;
}

bool weft_option_lists(const char *list, const char *name)
{
    char word[WORD_MAX];

    while (weft_option_next_word(&list, word, sizeof word))
        if (!name || strcmp(word, name) == 0)
            return true;
    return false;
}

bool weft_option_selects(const char *list, const char *name)
{
    list = list ? list + strspn(list, " ") : "";
    return !*list || weft_option_lists(list + strspn(list, "^"), name) != (*list == '^');
}
