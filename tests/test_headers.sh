#!/bin/bash
# What the command and a generated header say that a kernel needs: sizes, CPUs and functions.
# shellcheck source=tests/support/command.sh
source "$TENON_SOURCE_DIR/tests/support/command.sh"

echo 'kernel head(X: i8[N]) -> (Y: i8[M]) { Y[i] = X[i] }' >head.tn
demand="requires M <= N, for the read of X"
expect 0 "head: $demand" check head.tn M=2 N=3
expect 1 "the kernel refused its arguments: $demand; here N = 3, M = 4" check head.tn M=4 N=3
expect 1 "the kernel refused its arguments: $demand; here N = 3, M = 4" bench head.tn M=4 N=3
echo 'kernel ones() -> (Y: i8[N - 2]) { Y[i] = 1 }' >ones.tn
expect 1 "requires N >= 2, for an extent of Y; here N = 1" run ones.tn N=1 Y=y.npy
expect 0 "" run ones.tn N=5 Y=x.npy
expect 1 "$demand; here N = 3, M = 4" run head.tn X=x.npy M=4 Y=y.npy

cat head.tn - >twice.tn <<'END'
intrinsic doubling(x: i8[L] strides(s)) -> (y: i8[L]) extern(my_doubling) { y[i] = 2 * x[i] }
kernel twice(X: i8[N]) -> (Y: i8[N]) { Y[i] = 2 * X[i] }
schedule twice { Y.tensorize(i, doubling) }
kernel again(X: i8[N]) -> (Y: i8[N]) { Y[i] = 2 * X[i] }
schedule again { Y.tensorize(i, doubling) }
intrinsic clearing() -> (y: u8[L]) extern(explicit_bzero) { y[i] = 0 }
kernel clear() -> (Y: u8[N]) { Y[i] = 0 }
schedule clear { Y.tensorize(i, clearing) }
END
expect 0 "" build twice.tn -o twice.o --target host --threads 1
has twice.h " * It $demand."
has twice.h "in order of first appearance: N, M."
has twice.h "calls explicit_bzero, which the C library declares"
[[ $(grep -c 'void my_doubling(' twice.h) == 1 ]] || fail "not declared once: $(cat twice.h)"
cat >main.c <<'END'
#define M 2
#define N 3
#include <string.h>
#include "twice.h"
#include "twice.h"
void my_doubling(const ELEMENT *x, int8_t *y, int64_t length, int64_t stride) {
    for (int64_t i = 0; i < length; i++)
        y[i] = (int8_t)(2 * x[i * stride]);
}
int main(void) {
    int8_t x[N] = {1, 2, 3}, y[N] = {0}, z[N];
    return tn_by_name_head(x, y, (tn_sizes_of_head){.size_M = M, .size_N = N}) || twice(y, z, N) ||
           z[1] != 4 || z[2] != 0;
}
END
"$CC" -DELEMENT=int8_t -Wall -Wextra -Wmissing-prototypes -Werror main.c twice.o -o main
./main || fail "a call by name, or the extern function, gives the wrong values"
! "$CC" -DELEMENT=uint8_t -fsyntax-only main.c 2>err || fail "a wrong type is accepted"
has err "conflicting types"
"$CC" -DELEMENT=uint8_t -DTN_NO_EXTERN_DECLARATIONS -fsyntax-only main.c

cat head.tn - >dot.tn <<'END'
kernel dot(A: i8[4], B: i8[4, 4]) -> (C: i32[4]) { C[n] = sum(i32(A[k]) * i32(B[n, k]) for k in 4) }
schedule dot { C.tensorize(n, sdot) }
END
expect 0 "" build dot.tn -o dot.o --target aarch64:portable
only="runs only on aarch64+dotprod, and returns TN_ERROR_CPU on other CPUs"
has err "warning: kernel 'dot' $only"
lacks err "'head'"
grep -A1 "The kernel dot" dot.h >comment
has comment "It $only."
grep -A1 "The kernel head" dot.h >comment
has comment "It runs on every aarch64 CPU."
expect 0 "" build dot.tn -o dot.o --target aarch64+dotprod --kernel dot
has dot.h "It $only."
lacks err warning

# A file here is not the C library, whatever its name.
: >libm.so.6
expect 0 "" build dot.tn -o dot.o --target aarch64:portable
