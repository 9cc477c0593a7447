#!/usr/bin/env bash
# The index in docs/c-api.md lists each public function and macro, and nothing that is gone.
set -euo pipefail
export LC_ALL=C
cd "$TENON_SOURCE_DIR"

# What the macros are made of starts with tn_dsl_ or TN_DSL_.
declared=$(sed -nE 's/^#define ((tn|TN)_\w+).*/\1/p; s/^TN_API [^(]*\b(tn_\w+)\(.*/\1/p
                    /^TN_API [^(]*$/ { N; s/^[^(]*\b(tn_\w+)\(.*/\1/p }' include/tenon/*.h |
    grep -viE '^(tn_dsl_.*|TN_API|TN_RESULT_DEFINED)$' | sort -u)
listed=$(sed -n '/^## Index$/,$p' docs/c-api.md | grep '^|' | grep -oE '\b(tn|TN)_\w+' | sort -u)

missing=$(comm -23 <(echo "$declared") <(echo "$listed"))
unknown=$(comm -13 <(echo "$declared") <(echo "$listed"))
[[ ! $missing ]] || printf 'Missing from the index in docs/c-api.md:\n%s\n' "$missing" >&2
[[ ! $unknown ]] || printf 'In that index, but no function or macro of a header:\n%s\n' "$unknown" >&2
[[ ! $missing && ! $unknown ]]
