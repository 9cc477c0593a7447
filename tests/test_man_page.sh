#!/usr/bin/env bash
# The man page has an entry for every command and option that `tenon --help` prints.
set -euo pipefail

help=$("$TENON" --help)
commands=$(grep -oP '^(usage:)? +tenon \K[a-z]+' <<<"$help")
options=$(grep -oP '(?<![\w-])--?[A-Za-z][\w-]*' <<<"$help")

# An entry's heading is the line after .TP, here without roff's quotes and escapes.
headings=$(sed -n '/^\.TP/ { n; s/["\\]//g; p }' "$TENON_SOURCE_DIR/docs/tenon.1" | tr ' ' '\n')

if missing=$(printf '%s\n' "$commands" "$options" | grep -vxF "$headings"); then
    printf 'docs/tenon.1 has no entry for:\n%s\n' "$missing" >&2
    exit 1
fi
