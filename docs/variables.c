/* variables.c: prints variables.md from the table that registers the variables. */
#include <stdio.h>

#include "common/node/options.h"

static const char introduction[] =
    "# Variables\n"
    "\n"
    "<!-- Generated from common/node/option_table.c by `make update-docs`. -->\n"
    "\n"
    "Each name begins with `btl_weft_`, and is set like any other MCA variable:\n"
    "\n"
    "```sh\n"
    "mpirun --mca btl self,vader,weft --mca btl_weft_if_include 10.1.0.0/16 ./app\n"
    "ompi_info --param btl weft --level 9\n"
    "```\n"
    "\n"
    "A size is in bytes and may end in `k`, `m` or `g`. A value that is not allowed ends the job "
    "in\n"
    "`MPI_Init`, with a message that names it. Ranks may have different settings.\n";

static void print_table(bool standard)
{
    puts("\n| Name | Default | Allowed | Meaning |\n|---|---|---|---|");
    for (const weft_option *option = weft_option_table; option->name; option++) {
        const char *quote = *option->initial ? "`" : "";
        weft_text range = {0};
        if (option->standard != standard)
            continue;
        weft_option_describe_range(option, &range);
        printf("| `%s` | %s%s%s | %s | %s |\n", option->name, quote, option->initial, quote,
               range.length > 0 ? range.string : "a list", option->help);
    }
}

int main(void)
{
    printf("%s\n## Weft's own\n", introduction);
    print_table(false);
    puts("\n## Those that every BTL has\n\n`ompi_info` lists a few more, which seldom matter, and "
         "which Weft does not check.");
    print_table(true);
    return 0;
}
