# The component is a plain shared object, so it is linked as a program and needs no libtool.

componentdir = $(libdir)/openmpi
component_PROGRAMS = mca_btl_weft.so

mca_btl_weft_so_SOURCES = \
    component/btl_weft.h \
    component/btl_weft_component.c \
    component/btl_weft_memory.c \
    component/btl_weft_module.c \
    component/btl_weft_rdma.c \
    component/btl_weft_send.c \
    component/btl_weft_variables.c \
    component/btl_weft_watch.c \
    component/compat.h
mca_btl_weft_so_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS) $(HWLOC_CFLAGS) $(WEFT_VERSION_CPPFLAGS)
mca_btl_weft_so_CFLAGS = $(COMMON_CFLAGS) $(OPAL_CFLAGS) $(LTO_CFLAGS)
# Open MPI loads components lazily; a missing symbol should show then, not in mid-run.
mca_btl_weft_so_LDFLAGS = -shared -Wl,-z,now -Wl,-z,defs
mca_btl_weft_so_LDADD = common/libweft.a $(OPAL_LIBS) $(HWLOC_LIBS)
