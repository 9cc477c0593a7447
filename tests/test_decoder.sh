#!/usr/bin/env bash
# The benchmark's decoder gives NumPy's logits on small made-up weights in each format, whether the
# tokens come at once or one by one, and refuses a file that is cut short or damaged.
set -euo pipefail
decoder=$TENON_BUILD_DIR/bench/bench-decoder
[[ -x $decoder ]] && python3 -c 'import numpy' 2>/dev/null || exit 77
PYTHONPATH=$TENON_SOURCE_DIR/bench exec python3 -B "$TENON_SOURCE_DIR/tests/decoder.py" "$decoder"
