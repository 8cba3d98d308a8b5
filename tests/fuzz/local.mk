# scripts/fuzz builds these, with build.mk.

EXTRA_DIST += \
    tests/fuzz/addresses.c \
    tests/fuzz/areas.c \
    tests/fuzz/areas.h \
    tests/fuzz/build.mk \
    tests/fuzz/fuzz.c \
    tests/fuzz/fuzz.h \
    tests/fuzz/packets.c \
    tests/fuzz/streams.c \
    tests/fuzz/victim.c \
    tests/fuzz/victim.h
