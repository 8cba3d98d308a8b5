# The component is a plain shared object, so it is linked as a program and needs no libtool.

component_PROGRAMS = mca_btl_weft.so

mca_btl_weft_so_SOURCES = \
    component/btl_weft.h \
    component/btl_weft_component.c \
    component/btl_weft_counters.c \
    component/btl_weft_launcher.c \
    component/btl_weft_memory.c \
    component/btl_weft_module.c \
    component/btl_weft_names.c \
    component/btl_weft_osc.c \
    component/btl_weft_rdma.c \
    component/btl_weft_send.c \
    component/btl_weft_series.c \
    component/btl_weft_variables.c \
    component/btl_weft_watch.c \
    component/compat.h
mca_btl_weft_so_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS) $(HWLOC_CFLAGS) $(WEFT_VERSION_CPPFLAGS)
mca_btl_weft_so_CFLAGS = $(COMMON_CFLAGS) $(OPAL_CFLAGS) $(LTO_CFLAGS)
# Open MPI loads components lazily; a missing symbol should show then, not in mid-run. It unloads
# them between MPI sessions, which we count.
mca_btl_weft_so_LDFLAGS = -shared -Wl,-z,now -Wl,-z,nodelete
# What we call is in libopen-pal and libpmix, which libmpi brings with it. Only libmpi has the same
# name in both series, so only thus does the wrong one get as far as our message. That rules out
# -z defs, whose check is in tests/jobs/test_series.py instead.
mca_btl_weft_so_LDADD = common/libweft.a $(MPI_LIBS) $(HWLOC_LIBS)
