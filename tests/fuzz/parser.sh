#!/usr/bin/env bash
# Fuzzes the parser with libFuzzer, ASan and UBSan: parser.sh [SECONDS]
# The corpus and any failing input are kept in build/fuzz.
set -euo pipefail
cd "$(dirname "$0")/../.."

work=build/fuzz
mkdir -p "$work/parser-corpus"
"${CLANG:-clang-19}" -std=c11 -O1 -g -D_GNU_SOURCE -I. -Iinclude \
    -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
    tests/fuzz/parser.c frontend/*/*.c ir/*.c ir/interpreter/*.c -lm -o "$work/parser"

# Each paragraph of the project's own .tn files is a seed.
git ls-files -z '*.tn' | xargs -0 awk -v RS= -v to="$work/parser-corpus/seed-" \
    '{ print > (to NR); close(to NR) }'
cp tests/fuzz/*.tn "$work/parser-corpus"
"$work/parser" -max_total_time="${1:-60}" -max_len=4096 -timeout=20 -print_final_stats=1 \
    -dict=tests/fuzz/parser.dict -artifact_prefix="$work/" "$work/parser-corpus"
