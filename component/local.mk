# A component is a plain shared object, so it is linked as a program and needs no libtool.

component_PROGRAMS = mca_btl_weft.so mca_coll_weft.so

component_cppflags = $(MPI_CPPFLAGS) $(WEFT_VERSION_CPPFLAGS) -DWEFT_MPI_PREFIX='"$(MPI_PREFIX)"'
component_sources = \
    component/abi/btl.h \
    component/abi/check.c \
    component/abi/check.h \
    component/abi/coll.h \
    component/abi/datatype.h \
    component/abi/launcher.h \
    component/abi/mca.h \
    component/abi/object.h \
    component/abi/osc.h \
    component/abi/pml.h \
    component/abi/process.h \
    component/abi/runtime.h \
    component/abi/series.h \
    component/absence.c \
    component/absence.h \
    component/compat.h \
    component/launcher.c \
    component/launcher.h \
    component/quirks/missing_key.c \
    component/quirks/missing_key.h

mca_btl_weft_so_SOURCES = \
    $(component_sources) \
    component/btl/btl_weft.h \
    component/btl/btl_weft_accelerator.c \
    component/btl/btl_weft_component.c \
    component/btl/btl_weft_contacts.c \
    component/btl/btl_weft_counters.c \
    component/btl/btl_weft_inherit.c \
    component/btl/btl_weft_look.c \
    component/btl/btl_weft_module.c \
    component/btl/btl_weft_names.c \
    component/btl/btl_weft_rdma.c \
    component/btl/btl_weft_requests.c \
    component/btl/btl_weft_requests.h \
    component/btl/btl_weft_send.c \
    component/btl/btl_weft_ulfm.c \
    component/btl/btl_weft_variables.c \
    component/btl/btl_weft_wanted.c \
    component/quirks/ob1.h \
    component/quirks/ob1_cancel.c \
    component/quirks/ob1_truncation.c \
    component/quirks/osc.h \
    component/quirks/osc_atomics.c \
    component/quirks/osc_attach.c \
    component/quirks/osc_backing_file.c \
    component/quirks/osc_choice.c \
    component/quirks/osc_deadlock.c \
    component/quirks/osc_posts.c \
    component/quirks/osc_rank_map.c \
    component/quirks/osc_window.c \
    component/quirks/other_traffic.c \
    component/quirks/quirks.h
mca_btl_weft_so_CPPFLAGS = $(AM_CPPFLAGS) $(component_cppflags)
mca_btl_weft_so_CFLAGS = $(COMMON_CFLAGS) $(LTO_CFLAGS)
# Open MPI loads components lazily; a missing symbol should show then, not in mid-run. It unloads
# them between MPI sessions, which we count.
mca_btl_weft_so_LDFLAGS = -shared -Wl,-z,now -Wl,-z,nodelete
# What we call is in libopen-pal and libpmix, which libmpi brings with it. Only libmpi has the same
# name in 4.1 and 5.0, so only thus does the wrong one get as far as our message. That rules out
# -z defs, whose check is in tests/jobs/test_series.py instead.
mca_btl_weft_so_LDADD = common/libweft.a $(MPI_LIBS)

mca_coll_weft_so_SOURCES = \
    $(component_sources) \
    component/coll/coll_weft.h \
    component/coll/coll_weft_alltoall.c \
    component/coll/coll_weft_blocks.c \
    component/coll/coll_weft_calls.c \
    component/coll/coll_weft_component.c \
    component/coll/coll_weft_module.c \
    component/coll/coll_weft_offer.c \
    component/coll/coll_weft_roster.c \
    component/coll/coll_weft_run.c \
    component/quirks/ob1_start.c \
    component/quirks/ob1_start.h
mca_coll_weft_so_CPPFLAGS = $(mca_btl_weft_so_CPPFLAGS)
mca_coll_weft_so_CFLAGS = $(mca_btl_weft_so_CFLAGS)
mca_coll_weft_so_LDFLAGS = $(mca_btl_weft_so_LDFLAGS)
mca_coll_weft_so_LDADD = $(mca_btl_weft_so_LDADD) -lm
