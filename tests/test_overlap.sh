#!/bin/bash
# The search for overlap in code that is built ahead of time, which may have no runtime.
# shellcheck source=tests/support/command.sh
source "$TENON_SOURCE_DIR/tests/support/command.sh"

cat >views.tn <<'END'
kernel twice(X: i32[3, N] strides(8, 1)) -> (Y: i32[3, N] strides(8, 1)) { Y[i, j] = 2 * X[i, j] }
kernel spread(X: i32[N]) -> (Y: i32[N] strides(4)) { Y[i] = X[i] }
END
cat >main.c <<'END'
#include "views.h"
int main(void) {
    int32_t m[32] = {[3] = 5, [17] = 7};
    return twice(m, m + 11, 4) != TN_ERROR_OVERLAP || twice(m, m + 4, 4) || m[21] != 14 ||
           spread(m + 2, m, 3) != TN_ERROR_OVERLAP || spread(m + 1, m, 3) || m[8] != 5;
}
END

expect 0 "" build views.tn -o views.o --target host --threads 1
"$CC" main.c views.o -o alone
./alone || fail "the object is wrong"
expect 0 "" build views.tn -o views.so
"$CC" main.c ./views.so -o shared
./shared || fail "the shared library is wrong"

if can_emulate_aarch64; then
    expect 0 "" build views.tn -o views.o --target aarch64 --threads 1
    aarch64-linux-gnu-gcc main.c views.o -o cross
    qemu-aarch64 -L /usr/aarch64-linux-gnu ./cross || fail "the object for AArch64 is wrong"
fi
