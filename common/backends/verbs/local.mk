# The verbs backend. What needs no adapter is built, and tested, even without libibverbs.

library_sources += \
    common/backends/verbs/neighbour.c \
    common/backends/verbs/neighbour.h \
    common/backends/verbs/plan.c \
    common/backends/verbs/plan.h \
    common/backends/verbs/ports.c \
    common/backends/verbs/ports.h \
    common/backends/verbs/wire.c \
    common/backends/verbs/wire.h

if HAVE_VERBS
library_sources += \
    common/backends/verbs/arrivals.c \
    common/backends/verbs/connection.c \
    common/backends/verbs/datagrams.c \
    common/backends/verbs/handshake.c \
    common/backends/verbs/hca.c \
    common/backends/verbs/hca.h \
    common/backends/verbs/internal.h \
    common/backends/verbs/library.c \
    common/backends/verbs/library.h \
    common/backends/verbs/offers.c \
    common/backends/verbs/queue.c \
    common/backends/verbs/resources.c \
    common/backends/verbs/table.c \
    common/backends/verbs/verbs.c
else
library_sources += common/backends/verbs/absent.c
endif
