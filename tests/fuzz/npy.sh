#!/usr/bin/env bash
# Fuzzes the .npy reader with libFuzzer, ASan and UBSan: npy.sh [SECONDS]
# The corpus and any failing input are kept in build/fuzz.
set -euo pipefail
cd "$(dirname "$0")/../.."

work=build/fuzz
mkdir -p "$work/npy-corpus"
for type in '<f2' '>i4' '|u1' '|b1' '<V2'; do
    for order in True False; do
        printf '\x93NUMPY\x01\x00\x46\x00%-69s\n%*s' \
            "{'descr': '$type', 'fortran_order': $order, 'shape': (2, 3), }" $((6 * ${type:2})) x \
            >"$work/npy-corpus/seed-${type:1}-$order"
    done
done
"${CLANG:-clang-19}" -std=c11 -O1 -g -D_GNU_SOURCE -I. -Iinclude \
    -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
    tests/fuzz/npy.c tools/command/npy.c ir/{context,operator,stack}.c -o "$work/npy"
"$work/npy" -max_total_time="${1:-60}" -max_len=1024 -print_final_stats=1 \
    -artifact_prefix="$work/" "$work/npy-corpus"
