bin_PROGRAMS += weft-info
dist_man1_MANS += tools/info/weft-info.1

weft_info_SOURCES = \
    component/abi/check.c \
    component/btl/btl_weft_inherit.c \
    component/btl/btl_weft_names.c \
    component/launcher.c \
    tools/info/fences.c \
    tools/info/host.c \
    tools/info/host.h \
    tools/info/host_report.c \
    tools/info/host_report.h \
    tools/info/launcher.c \
    tools/info/launcher.h \
    tools/info/main.c \
    tools/info/map.c \
    tools/info/map.h \
    tools/info/map_report.c \
    tools/info/measure.c \
    tools/info/measure.h \
    tools/info/names.c \
    tools/info/output.c \
    tools/info/output.h \
    tools/info/partner.c \
    tools/info/partner.h \
    tools/info/prober.c \
    tools/info/prober.h \
    tools/info/settings.c \
    tools/info/settings.h \
    tools/info/slow.c \
    tools/info/slow.h \
    tools/info/store.h \
    tools/info/survey.c \
    tools/info/survey.h \
    tools/info/tunables.c \
    tools/info/tunables.h
weft_info_CPPFLAGS = $(AM_CPPFLAGS) $(component_cppflags)
# It asks libopen-pal for the user's settings, as the component does.
weft_info_LDADD = common/libweft.a $(MPI_LIBS) -lopen-pal
