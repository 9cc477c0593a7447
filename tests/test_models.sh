#!/usr/bin/env bash
# Each kernel of the benchmark's networks agrees with the interpreter, on small random weights.
set -euo pipefail

# check FILE KERNEL SIZE=VALUE...
check() {
    local file=$1 kernel=$2
    shift 2
    "$TENON" check "$TENON_SOURCE_DIR/bench/models/$file" --kernel "$kernel" "${@/#/-D}"
}

check minilm.tn embed S=7 D=24 V=11 P=9
check minilm.tn layer S=7 D=24 A=3 E=8 F=40
check resnet18.tn stem H=3 C=8
check resnet18.tn block H=7 C=20
check resnet18.tn shrink H=5 C=18
check resnet18.tn head H=3 C=20 N=10
