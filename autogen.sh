#!/bin/sh
# Generates ./configure in a git checkout.
set -eu
cd "$(dirname "$0")"
for tool in autoreconf automake; do
    if ! command -v "$tool" >/dev/null; then
        echo "weft: $tool is missing. On Debian: apt-get install autoconf automake" >&2
        exit 1
    fi
done
autoreconf --install
