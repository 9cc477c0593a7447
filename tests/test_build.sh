#!/bin/bash
# `tenon build`: objects, archives, shared libraries and their headers, as a C project uses them.
# shellcheck source=tests/support/command.sh
source "$TENON_SOURCE_DIR/tests/support/command.sh"

cat >a.tn <<'END'
kernel awkward(errno: f32[linux], NULL: f32, I: const f32[I], class: bf16[2], int: f16)
    -> (linux: f32[linux]) {
  T[i in linux] = errno[i] * NULL
  linux[i] = T[linux - 1 - i] + sum(I[k] for k in I)
}
schedule awkward { T.compute_root() linux.parallel(i) }
kernel ones() -> (Y: i8[3]) { Y[i] = 1 }
END
echo 'kernel twice(X: i32[N]) -> (Y: i32[N]) { Y[i] = 2 * X[i] }' >b.tn

cat >main.c <<'END'
#include <complex.h>
#include <errno.h>
#include <stdlib.h>
#include "a.h"
#include <tenon/base.h>
#include "b.h"
#include "a.h"
#define CHECK(test) if (!(test)) return __LINE__
int main(void) {
    enum { N = 50000 };
    static float x[N], y[N];
    float weights[] = {10, 20};
    uint16_t halves[2] = {0};
    x[N - 1] = 1;
    CHECK(awkward(x, 2, weights, halves, 0, y, N, 2) == TN_OK && y[0] == 32 && y[1] == 30);
    CHECK(awkward(x, 2, weights, halves, 0, y, -1, 2) == TN_ERROR_SIZE);

    int64_t bytes = 0;
    CHECK(awkward_scratch_size(&bytes, N, 2) == TN_OK && bytes >= 4 * N);
    char *scratch = (char *)malloc((size_t)bytes + 1);
    CHECK(awkward_with_scratch(scratch, 4 * N - 1, x, 3, weights, halves, 0, y, N, 2) ==
          TN_ERROR_MEMORY && y[0] == 32);
    CHECK(!awkward_with_scratch(scratch + 1, bytes, x, 3, weights, halves, 0, y, N, 2) && y[0] == 33);
    free(scratch);

    void *state = NULL;
    CHECK(awkward_prepare(&state, weights, 2) == TN_OK);
    weights[0] = 0;
    CHECK(awkward_run(state, x, 4, halves, 0, y, N) == TN_OK && y[0] == 34);
    awkward_release(state);

    int8_t three[3];
    int32_t from[4] = {1, 2, 3, 4}, to[4];
    CHECK(ones(three) == TN_OK && three[2] == 1 && twice(from, to) == TN_OK && to[3] == 8);
    return 0;
}
END
flags=(-Wall -Wextra -Werror -I"$TENON_SOURCE_DIR/include")
runtime=("$TENON_RUNTIME" -fopenmp -lm ${TENON_SANITIZE:+"-fsanitize=$TENON_SANITIZE"})
[[ ${TENON_SANITIZE:-} != thread ]] || export OMP_NUM_THREADS=1

expect 0 "" build a.tn -o a.o
expect 0 "" build b.tn -o b.a -D N=4 --threads 1 --target "$(uname -m | tr _ -)"
has a.h "const float * /* I: const f32[I] */"
has a.h "TN_ERROR_CPU = 6"
has b.h "The kernel twice, with N = 4."
"$CC" -std=gnu11 -Wstrict-prototypes "${flags[@]}" main.c a.o b.a "${runtime[@]}" -o static
./static || fail "the objects fail at line $?"
"$CXX" "${flags[@]}" -x c++ main.c -x none a.o b.a "${runtime[@]}" -o cxx
./cxx || fail "the objects fail from C++ at line $?"
nm -u b.a >undefined
lacks undefined tn_

# A shared library has the runtime inside, and any path will do.
mkdir -- "-odd \$(name); dir"
expect 0 "" build a.tn -o a.so
expect 0 "" build a.tn -o "-odd \$(name); dir/other.so"
cmp a.so ./-odd*/other.so || fail "a shared library is not reproducible"
"$CC" "${flags[@]}" main.c ./a.so b.a -o shared
./shared || fail "the shared library fails at line $?"
expect 0 "" build "$PWD/a.tn" -o again.o
if ! cmp a.o again.o || ! cmp a.h again.h; then fail "an object is not reproducible"; fi

if can_emulate_aarch64; then
    expect 0 "" build a.tn -o cross.so --target aarch64:portable
    expect 0 "" build b.tn -o cross.a --target aarch64 -D N=4 --threads 1
    aarch64-linux-gnu-gcc "${flags[@]}" main.c ./cross.so cross.a -o cross
    qemu-aarch64 -L /usr/aarch64-linux-gnu -cpu cortex-a53 ./cross || fail "AArch64 fails at line $?"
fi

# Only variants that gain something are built, and only those that a schedule can have.
expect 0 "" build b.tn -o b.o --target x86-64:portable
has b.h "Code for: x86-64-v4, x86-64-v3, x86-64."
cat b.tn - >dot.tn <<'END'
kernel dot(A: u8[4], B: i8[8, 4]) -> (C: i32[8]) { C[n] = sum(i32(A[k]) * i32(B[n, k]) for k in 4) }
schedule dot { C.tensorize(n, vpdpbusd_256) }
END
expect 0 "" build dot.tn -o dot.o --target x86-64:portable --kernel dot
has dot.h "Code for: x86-64-v3+avxvnni."
expect 1 "avxvnni" build dot.tn -o dot.o --target aarch64:portable
if [[ $(uname -m) == x86_64 && -z ${TENON_SANITIZE:-} ]] && command -v qemu-x86_64 >/dev/null; then
    expect 0 "" build dot.tn -o dot.o
    echo '#include "dot.h"
        int main(void) { uint8_t a[4] = {0}; int8_t b[32] = {0}; int32_t c[8], x = 3;
        return dot(a, b, c) != TN_ERROR_CPU || twice(&x, c, 1) || c[0] != 6; }' >old.c
    "$CC" old.c dot.o "${runtime[@]}" -o old
    qemu-x86_64 -cpu Nehalem ./old || fail "an old CPU does not get the baseline, or the error"
fi
expect 0 "" build b.tn -o text.ll --target aarch64
expect 0 "" build b.tn -o text.s --target aarch64
has text.ll "@twice_with_scratch("
has text.s "twice:"
[[ ! -e text.h ]] || fail "text came with a header"

# A failure changes nothing.
sed 's/twice/twice_scratch_size/' b.tn | cat b.tn - >clash.tn
sed 's/twice/select/' b.tn >libc.tn
mkdir blocked.h
cp a.so old.so
cp a.h old.h
before=$(find . | sort)
expect 1 "would both define the function 'twice_scratch_size'" build clash.tn -o a.so
expect 1 "the C library has a symbol 'select'" build libc.tn -o a.so
expect 1 "cannot run 'no-such-cc'" build b.tn -o a.so --cc no-such-cc
expect 1 "'false' failed" build b.tn -o a.so --cc false
expect 1 "cannot write 'blocked.h': it is not a regular file" build b.tn -o blocked.o
expect 1 "cannot write 'absent/b.o'" build b.tn -o absent/b.o
if ! cmp a.so old.so || ! cmp a.h old.h; then fail "a failed build changed old files"; fi
[[ $(find . | sort) == "$before" ]] || fail "a failed build left files behind"

if [[ -n ${TENON_CBLAS:-} ]]; then
    echo 'kernel mv(A: f32[2, 2], X: f32[2]) -> (Y: f32[2]) { Y[i] = sum(A[i, k] * X[k] for k in 2) }
        schedule mv { partition(cblas) }' >mv.tn
    expect 0 "" build mv.tn -o mv.so --link "$TENON_CBLAS" --target host --threads 1
    echo '#include "mv.h"
        int main(void) { float a[] = {1, 2, 3, 4}, y[2]; return mv(a, a, y) || y[1] != 11; }' >mv.c
    "$CC" mv.c ./mv.so -o mv ${TENON_SANITIZE:+"-fsanitize=$TENON_SANITIZE"}
    ./mv || fail "the library that calls BLAS is wrong"
fi
