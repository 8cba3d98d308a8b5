# Builds the targets with clang, whatever compiler the product was configured for. scripts/fuzz runs
# it in an empty folder, with SOURCE_DIR set.

VPATH = $(SOURCE_DIR)
CLANG = clang
# Only gcc defines this macro, which has the buffer pool poison what it holds.
CPPFLAGS = -D_GNU_SOURCE -D__SANITIZE_ADDRESS__ -I$(SOURCE_DIR)
SANITIZE = -O1 -gline-tables-only -fno-omit-frame-pointer -fsanitize=address,undefined \
    -fno-sanitize-recover=all $(COVERAGE)

sources = $(patsubst $(SOURCE_DIR)/%,%,$(wildcard $(addprefix $(SOURCE_DIR)/,$(1))))
fuzzed = $(call sources,common/engine/*.c common/engine/*/*.c common/base/*.c \
    common/memory/atomics.c common/memory/pool.c common/memory/ranges.c \
    common/memory/regions.c common/discovery/contact.c common/runtime/connect.c \
    common/discovery/pairs.c common/discovery/candidates.c \
    common/backends/ip.c common/backends/inet.c common/backends/eth/frame.c \
    common/backends/tcp/frames.c common/backends/verbs/wire.c)
# These need only link, and compile several times as fast without the sanitizers.
linked = $(filter-out $(fuzzed),$(call sources,common/memory/*.c common/settings/*.c \
    common/discovery/*.c common/report/*.c common/runtime/*.c common/status/*.c \
    common/backends/*.c common/backends/eth/*.c common/backends/udp/*.c common/backends/tcp/*.c \
    common/backends/verbs/absent.c))
shared = tests/fuzz/areas.o tests/fuzz/fuzz.o tests/fuzz/victim.o

FLAGS = $(SANITIZE) -fsanitize=fuzzer-no-link
$(linked:.c=.o): FLAGS =
# Its loop would take most of the time, and guides the search nowhere.
common/base/crc32c.o: FLAGS = $(SANITIZE)

%.o: %.c tests/fuzz/build.mk
	@mkdir -p $(@D)
	$(CLANG) -std=c11 -Wall -Wextra -Werror -MMD -MP $(CPPFLAGS) $(FLAGS) -c -o $@ $<

libweft.a: $(fuzzed:.c=.o) $(linked:.c=.o)
	rm -f $@ && ar qcs $@ $^

fuzz-%: tests/fuzz/%.o $(shared) libweft.a
	$(CLANG) $(SANITIZE) -fsanitize=fuzzer -Wl,--wrap=weft_crc32c -o $@ $^

.SECONDARY:
-include $(shell find . -name '*.d')
