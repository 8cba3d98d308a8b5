#include "common/node/options.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/units.h"

static const char *skip_space(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

/* Reads what Open MPI's parser reads, but fails where that one would guess. */
static bool parse_number(const char *text, uint64_t *value)
{
    static const char units[] = "kmg";
    char *end;

    text = skip_space(text);
    if (!isdigit((unsigned char)*text))
        return false;
    errno = 0;
    *value = strtoull(text, &end, tolower((unsigned char)text[1]) == 'x' ? 16 : 10);
    text = skip_space(end);

    const char *unit = *text ? strchr(units, tolower((unsigned char)*text)) : NULL;
    unsigned shift = unit ? 10 * (unsigned)(unit - units + 1) : 0;
    if (errno != 0 || *value > UINT64_MAX >> shift)
        return false;
    *value <<= shift;
    if (unit)
        text +=
            strncasecmp(text + 1, "ib", 2) == 0 ? 3 : 1 + (tolower((unsigned char)text[1]) == 'b');
    return *skip_space(text) == '\0';
}

/* Finds the position of the text among some words. */
static bool parse_word(const char *text, const char *words, uint64_t *value)
{
    const char *rest = text;
    char written[16];
    char word[16];

    if (strchr(text, ',') || !weft_option_next_word(&rest, written, sizeof written))
        return false;
    for (*value = 0; weft_option_next_word(&words, word, sizeof word); ++*value)
        if (strcasecmp(written, word) == 0)
            return true;
    return false;
}

static bool parse_value(const weft_option *option, const char *text, uint64_t *value)
{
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
    return parse_number(text, value) && *value >= option->least && *value <= option->most;
}

static void add_number(const weft_option *option, uint64_t value, weft_text *text)
{
    bool size = option->type == WEFT_OPTION_SIZE && value > 0;

    if (size && value % WEFT_MIB == 0)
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
    weft_text_add(text, "%s", option->automatic ? "auto, or " : "");
    add_number(option, option->least, text);
    if (option->most >= UINT32_MAX && value <= option->most) {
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
    weft_text_add(why, WEFT_OPTION_PREFIX "%s is \"%.64s\", but must be ", option->name, value);
    if (option->type == WEFT_OPTION_SIZE)
        weft_text_add(why, "a whole number of bytes, which may end in k, m or g: ");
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

bool weft_option_next_word(const char **list, char *word, size_t size)
{
    if (!*list)
        return false;

    const char *start = *list + strspn(*list, ", \t\r\n");
    size_t length = strcspn(start, ",");
    *list = start + length;
    while (length > 0 && isspace((unsigned char)start[length - 1]))
        length--;
    length = weft_min(length, size - 1);
    memcpy(word, start, length);
    word[length] = '\0';
    return length > 0;
}
