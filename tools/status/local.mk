bin_PROGRAMS += weft-status
dist_man1_MANS += tools/status/weft-status.1

# It needs no Open MPI. The tests of its verdict link the part that judges.
status_judging_sources = \
    tools/status/job.h \
    tools/status/screen.c \
    tools/status/verdict.c \
    tools/status/words.c
weft_status_SOURCES = \
    $(status_judging_sources) \
    tools/status/ask.c \
    tools/status/doors.c \
    tools/status/doors.h \
    tools/status/json.c \
    tools/status/main.c
weft_status_LDADD = common/libweft.a
