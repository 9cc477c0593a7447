#!/usr/bin/env bash
# Includes point one way: to a folder that comes earlier, and never round in a circle.
set -euo pipefail
cd "$TENON_SOURCE_DIR"

layers=(ir frontend schedule lower autoschedule runtime codegen driver tools providers)

# Prints "FOLDER INCLUDED_FOLDER" for each include of a project's header under the given folders.
edges() {
    grep -r --include='*.[ch]' '^#include ".*/' "$@" |
        sed -E 's|/[^/]*:#include "(.*)/[^/]*".*| \1|' | sort -u
}

# Fails, naming the fault, if the edges on standard input go upwards or form a cycle.
check() {
    local all from to order=" ${layers[*]} "
    all=$(cat)
    while read -r from to; do
        if [[ "${order%% "${from%%/*}" *} ${from%%/*} " != *" ${to%%/*} "* ]]; then
            echo "$from includes $to, which it may not use" >&2
            return 1
        fi
    done <<<"$all"
    tsort <<<"$all" >/dev/null
}

edges "${layers[@]}" | check
[[ $(edges lower) == *"lower/loops lower/bounds"* ]]
if grep -rl --include='*.[ch]' '#include <llvm' "${layers[@]}" | grep -v '^codegen/'; then
    echo "only codegen may include LLVM's headers" >&2
    exit 1
fi

# The check itself must be able to fail.
for fault in "ir schedule" "lower/loops driver" $'lower/a lower/b\nlower/b lower/a'; do
    if check <<<"$fault" 2>/dev/null; then
        echo "this was accepted: $fault" >&2
        exit 1
    fi
done
