#!/usr/bin/env bash
# Each kernel of the benchmark's networks agrees with the interpreter, on small random weights.
set -euo pipefail
cd "$TENON_SOURCE_DIR/bench/models"

"$TENON" check minilm.tn --kernel embed -D D=24 -D V=11 -D P=9 S=7
"$TENON" check minilm.tn --kernel layer -D D=24 -D A=3 -D E=8 -D F=40 S=7
"$TENON" check resnet18.tn --kernel stem -D H=3 -D C=8
"$TENON" check resnet18.tn --kernel block -D H=5 -D C=20
"$TENON" check resnet18.tn --kernel block -D H=14 -D C=3
"$TENON" check resnet18.tn --kernel shrink -D H=3 -D C=18
"$TENON" check resnet18.tn --kernel head -D H=3 -D C=20 -D N=10
