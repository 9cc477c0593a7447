#!/usr/bin/env bash
# What a released version printed still opens whole. Each file in released/ holds kernels with the
# schedules that `tenon show --schedule --target x86-64-v3` gave at that version.
set -euo pipefail

for file in "$TENON_SOURCE_DIR"/tests/released/*.tn; do
    diff <(sed -n '/^schedule/,/^}/p' "$file") \
        <("$TENON" show "$file" --schedule --target x86-64-v3 | grep .)
    "$TENON" show "$file" --asm --target x86-64-v3 | grep -c vfmadd >/dev/null
done
