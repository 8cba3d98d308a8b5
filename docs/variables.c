/* variables.c: prints variables.md from the table that registers the variables. */
#include <stdio.h>

#include "common/settings/options.h"

static const char introduction[] =
    "# Variables\n"
    "\n"
    "<!-- Generated from common/settings/option_table.c by `make update-docs`. -->\n"
    "\n"
    "Each name begins with `btl_weft_`, and is set like any other MCA variable:\n"
    "\n"
    "```sh\n"
    "mpirun --mca btl self,vader,weft --mca btl_weft_if_include 10.1.0.0/16 ./app\n"
    "ompi_info --param btl weft --level 9\n"
    "```\n"
    "\n"
    "Ranks may have different settings. They are checked wherever they come from: the command\n"
    "line, the environment, a parameter file or a `--tune` file.\n"
    "\n"
    "| Written | Result |\n"
    "|---|---|\n"
    "| `64k`, `64K`, `64 KiB`, `0x10000` | 65536. A size may end in `k`, `m` or `g` |\n"
    "| `300`, `300s`, `5m`, `5 min` | 300 seconds. A time may end in `s`, `m` or `h` |\n"
    "| `1`, `true`, `yes`, `on` | a switch is on |\n"
    "| `UDP, tcp` | case matters only in interfaces and files. Space round a word is dropped |\n"
    "| quotes, a trailing `# comment`, CRLF line ends | dropped |\n"
    "| `abc`, `1.5M`, `-1`, a value out of range | the job ends in `MPI_Init` |\n"
    "| an unknown backend, or only unknown interfaces | likewise, with a list of the known |\n"
    "| ports beyond 65535, envelopes beyond the host's memory | likewise |\n"
    "| an unknown `btl_weft_` name | rank 0 warns, and gives the nearest name |\n"
    "\n"
    "Open MPI reads the files itself. It complains of a byte-order mark, of a blank line or of\n"
    "`flags` in a file with CRLF line ends, and Weft's settings hold all the same. On 5.0\n"
    "a `--tune` file must say `name=value`, with no spaces.\n"
    "\n"
    "A mistake that all ranks share is reported once, by rank 0. So that `mpirun` has time to end\n"
    "the others, the first rank of each other host waits 2 s before it reports, and the rest 4 "
    "s.\n";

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
               range.length > 0 ? range.string : "text", option->help);
    }
}

int main(void)
{
    printf("%s\n## Weft's own\n", introduction);
    print_table(false);
    puts("\n## Those that every BTL has\n\n`ompi_info` also lists `atomic_flags`, which cannot be "
         "set, and some for GPU memory, which need no setting.");
    print_table(true);
    return 0;
}
