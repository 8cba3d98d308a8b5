# One non-recursive build; each folder lists its own targets in local.mk.

AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)
COMMON_CFLAGS = -std=c11 -pthread -fPIC -fno-plt -fvisibility=hidden $(WARNING_CFLAGS)
AM_CFLAGS = $(COMMON_CFLAGS) $(NO_LTO_CFLAGS)
ARFLAGS = cr
AM_MAKEFLAGS = --no-print-directory

bin_PROGRAMS =
dist_man1_MANS =
noinst_LIBRARIES =
noinst_PROGRAMS =
check_LIBRARIES =
check_PROGRAMS =
TESTS =
EXTRA_DIST = LICENSE NEWS.md README.md autogen.sh scripts .clang-format .clang-tidy .flake8 \
    debian/changelog debian/control debian/copyright debian/rules debian/source/format \
    debian/weft.docs packaging/conda/recipe.yaml packaging/debian-pmix.sh

include common/local.mk
include common/backends/verbs/local.mk
include component/local.mk
include tools/tune/local.mk
include tools/info/local.mk
include tools/status/local.mk
include tools/rawsock/local.mk
include benchmarks/local.mk
include benchmarks/verbs/local.mk
include docs/local.mk
include tests/mpi/local.mk
include tests/jobs/local.mk
include tests/guest/local.mk
include tests/fuzz/local.mk
include tests/cpus/local.mk

if HAVE_CMOCKA
include tests/sim/local.mk
include tests/unit/local.mk
include tests/unit/coll/local.mk
include tests/unit/engine/local.mk
include tests/unit/status/local.mk
include tests/unit/tune/local.mk
include tests/unit/verbs/local.mk
else
check-local:
	@echo "weft: the tests need cmocka. On Debian: apt-get install libcmocka-dev" >&2; exit 1
endif

# Only for Debian's own Open MPI, and only by whoever installs into its folder.
debian_pmix = test '$(DESTDIR)$(MPI_PREFIX):$(componentdir)' != '/usr:$(MPI_COMPONENT_DIR)' || \
    $(SHELL) $(top_srcdir)/packaging/debian-pmix.sh

# The advice comes last, even in a parallel make.
install-data-local: install-exec-am
install-data-hook:
	@$(debian_pmix) configure
	@$(SHELL) $(top_srcdir)/scripts/lib/installed.sh '$(componentdir)' '$(MPI_VERSION)' \
	    '$(MPI_COMPONENT_DIR)' '$(MPI_PREFIX)' '$(prefix)' '$(bindir)'

# The component's folder stays: mca-params.conf may still name it, and Open MPI searches no further
# than a folder that is missing.
uninstall-hook:
	@$(debian_pmix) remove
	@rmdir '$(DESTDIR)$(pkgdatadir)' 2>/dev/null || true

dist-hook:
	chmod -R u+w '$(distdir)'
	find '$(distdir)' -name __pycache__ -prune -exec rm -r {} +
