#!/bin/bash
# `tenon check` runs the code of another architecture under qemu.
# shellcheck source=tests/support/command.sh
source "$TENON_SOURCE_DIR/tests/support/command.sh"
can_emulate_aarch64 || exit 77
mkdir temporary
export TMPDIR=$PWD/temporary

cat >pairs.tn <<'END'
intrinsic pairs(a: i16[4, 2]) -> (c: i32[4]) llvm("llvm.aarch64.neon.saddlp.v4i32.v8i16", a) {
  c[n] = sum(i32(a[n, k]) for k in 2)
}
END
expect 0 "intrinsic pairs: ok" check pairs.tn --target aarch64:portable
has out "runs under qemu-aarch64"
sed 's/i16\[/u16[/' pairs.tn >unsigned.tn
expect 1 "intrinsic 'pairs' does not do what its definition says: c[" check unsigned.tn --target aarch64

cat >scale.c <<'END'
#include <stdint.h>
void right(float a, const float *x, float *y) {
    for (int i = 0; i < 4; i++)
        y[i] = a * x[i];
}
void overrunning(float a, const float *x, float *y) { right(a, x, y), y[4] = 0; }
void crashing(float a, const float *x, float *y) { __builtin_trap(); }
END
aarch64-linux-gnu-gcc -O2 -fPIC -c scale.c
aarch64-linux-gnu-gcc -shared scale.o -o scale.so

# with SYMBOL: an intrinsic that is that function, in scale.tn.
with() {
    echo "intrinsic scale(a: f32, x: f32[4]) -> (y: f32[4]) extern($1) { y[i] = a * x[i] }" >scale.tn
}
with right
expect 1 "no --link library defines 'right'" check scale.tn --target aarch64
# Its name is one of the C library's, and it has a prepared input and a run-time size.
cat >>scale.tn <<'END'
kernel read(X: const f32[N, 4] align(256), a: f32) -> (Y: f32[N, 4]) { Y[n, i] = a * X[n, i] }
schedule read { Y.parallel(n); Y.tensorize(i, scale) }
END
expect 0 "read: ok" check scale.tn --target aarch64 --link scale.so N=5
has out "intrinsic scale: ok"
with overrunning
expect 1 "memory beside the elements of 'y' was written" check scale.tn --target aarch64 --link scale.o
with crashing
expect 1 "does not do what its definition says: it crashed" check scale.tn --target aarch64 --link scale.o

"$CC" -c scale.c -o native.o
expect 1 "cannot make a program for target 'aarch64'" check scale.tn --target aarch64 --link native.o
has err native.o
mkdir tools
PATH=$PWD/tools expect 1 "cannot run 'aarch64-linux-gnu-gcc'" check pairs.tn --target aarch64
printf '#!/bin/sh\nPATH=%q exec aarch64-linux-gnu-gcc "$@"\n' "$PATH" >tools/aarch64-linux-gnu-gcc
chmod +x tools/*
PATH=$PWD/tools expect 1 "cannot run 'qemu-aarch64'" check pairs.tn --target aarch64
# shellcheck disable=SC2016 # the script takes its fifth argument, which is the program
printf '#!/bin/sh\nexec %q -cpu cortex-a53 -L /usr/aarch64-linux-gnu "$5"\n' "$(command -v qemu-aarch64)" >tools/qemu-aarch64
chmod +x tools/*
PATH=$PWD/tools expect 1 "qemu-aarch64 lacks some of its features" check pairs.tn --target aarch64+dotprod
[[ -z $(ls -A temporary) ]] || fail "files are left behind: $(ls -A temporary)"
