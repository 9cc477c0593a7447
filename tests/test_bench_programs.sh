#!/usr/bin/env bash
# Each program of the benchmark's polybench and loops suites agrees with the interpreter, with its
# own schedule and with the automatic one.
# shellcheck source=tests/support/command.sh
source "$TENON_SOURCE_DIR/tests/support/command.sh"

values=(C=19 D=18 H=5 K=6 L=9 M=7 N=10 P=4 Q=3 S=4 T=3 W=19 Z=12 at=2 steps=3)

# check FILE: with those of the values that its signature names.
check() {
    local signature value given=()
    signature=$(sed -n '/^kernel/,/{$/p' "$1")
    for value in "${values[@]}"; do
        if [[ $signature =~ [[\ ]${value%=*}([],]|\ \+|:\ i64) ]]; then given+=("$value"); fi
    done
    "$TENON" check "$1" "${given[@]}"
}

for file in "$TENON_SOURCE_DIR"/bench/{polybench,loops}/*.tn; do
    check "$file"
    if grep -q '^schedule' "$file"; then
        sed '/^schedule/,$d' "$file" >automatic.tn
        check automatic.tn
    fi
done
