#!/usr/bin/env bash
# The benchmark's generator writes kernels that Tenon schedules and loops that a C compiler takes:
# one of each kind, with fixed and with run-time sizes.
# shellcheck source=tests/support/command.sh
source "$TENON_SOURCE_DIR/tests/support/command.sh"

python3 -c 'import numpy' 2>/dev/null || exit 77

PYTHONPATH=$TENON_SOURCE_DIR/bench python3 -B - <<'PYTHON'
from drawn.catalogue import KINDS, draw_kernel
from drawn.kernel import PRELUDE

with open("drawn.tn", "w") as tn, open("drawn.c", "w") as c:
    c.write(PRELUDE)
    for number, (family, kind) in enumerate(dict.fromkeys(KINDS)):
        for is_open in (False, True):
            drawn = draw_kernel(family, kind.__name__, number, is_open)
            for twin, kernel in enumerate(drawn.kernels.values()):
                name = f"{kind.__name__}_{twin}" + "_open" * is_open
                tn.write(kernel.tn(name))
                c.write(kernel.c(name, drawn.sizes))
PYTHON

"$TENON" show drawn.tn --schedule >schedules.tn
[[ $(grep -c '^schedule' schedules.tn) -ge $(grep -c '^kernel' drawn.tn) ]]
cc -fsyntax-only -Werror=implicit-function-declaration drawn.c
