# Installed like any other program: only an administrator gives it a capability. It may then run
# with privilege, so it links nothing but the filter and libc.

bin_PROGRAMS += weft-rawsock
dist_man1_MANS += tools/rawsock/weft-rawsock.1

weft_rawsock_SOURCES = tools/rawsock/rawsock.c common/backends/eth/filter.c
weft_rawsock_CFLAGS = $(AM_CFLAGS) -fstack-protector-strong
weft_rawsock_LDFLAGS = -pie -Wl,-z,relro -Wl,-z,now
