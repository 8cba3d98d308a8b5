# scripts/cpus builds this.

EXTRA_DIST += tests/cpus/crc32c.c
