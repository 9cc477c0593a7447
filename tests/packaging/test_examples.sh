#!/usr/bin/env bash
# The examples in the README and the docs, against the installed package.
# shellcheck source=tests/packaging/common.sh
source "$TENON_SOURCE_DIR/tests/packaging/common.sh"
needs pkg-config
install_tenon

# Each block marked tn or c becomes a file that is named after its page and its line.
awk '/^```/ && file { close(file); file = ""; next }
     /^```(tn|c)$/ { file = FILENAME; sub(/.*\//, "", file); file = file "-" FNR "." substr($0, 4); next }
     file { print >file }' "$TENON_SOURCE_DIR"/{README.md,docs/*.md}

failures=()
for example in *.tn; do
    echo "== $example"
    "$prefix/bin/tenon" check "$example" || failures+=("$example")
done
for example in *.c; do
    grep -qw main "$example" || continue
    echo "== $example"
    compile "$CC" tenon -std=c11 "$example" -lm -o example && with_pkg_config ./example ||
        failures+=("$example")
done
((${#failures[@]} == 0)) || fail "these examples fail: ${failures[*]}"
