#!/usr/bin/env bash
# The Python package, on this build's libtenon. Python is not built for sanitizers.
set -euo pipefail
[[ ! $TENON_SANITIZE ]] || exit 77
python3 -c 'import numpy; numpy.ones(1).__dlpack__(max_version=(1, 0))' 2>/dev/null || exit 77
exec python3 -B "$TENON_SOURCE_DIR/tests/python_package.py"
