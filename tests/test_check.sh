#!/bin/bash
# `tenon check` accepts what is right, and finds what is wrong.
# shellcheck source=tests/support/command.sh
source "$TENON_SOURCE_DIR/tests/support/command.sh"

# Results that rounding moves: by cancellation, across a step, and to another index.
cat >sensitive.tn <<'END'
kernel softmax(X: f32[M, N]) -> (Y: f32[M, N]) {
  E[i in M, j in N] = exp(X[i, j] - max(X[i, k] for k in N))
  Y[i, j] = E[i, j] / sum(E[i, k] for k in N)
}
kernel spread(X: f32[8, 300]) -> (Y: f32[8], Q: u8[8], H: f16[8], Top: i64[]) {
  Mean[i in 8] = sum(X[i, k] for k in 300) / 300
  Y[i] = sqrt(sum(X[i, k] * X[i, k] for k in 300) / 300 - Mean[i] * Mean[i])
  Q[i] = u8(i32(floor(Y[i] * 1e7)))
  H[i] = f16(select(Mean[i] > 0.01, log(Y[i]), tanh(Y[i])))
  Top[] = argmax(Y[i] for i in 8)
}
END
expect 0 "softmax: ok" check sensitive.tn
has out "spread: ok"

# Sizes that few guesses satisfy, and a schedule for each of several cases.
cat >picky.tn <<'END'
kernel picky(A: i32[N], B: i32[M] strides(s), offset: i64) -> (Y: i32[M] strides(t)) {
  Y[i] = A[i + 500 + offset] + B[i]
}
schedule picky when(M == 333) { o, v = Y.split(i, 3) }
schedule picky when(M % 64 == 0) { o, v = Y.split(i, 64) }
END
expect 0 "picky: ok" check picky.tn
has out "M=333"
lacks out "not checked"
expect 0 "schedule 1 of 3 is not checked" check picky.tn M=64
cat >arms.tn <<'END'
kernel arms(A: i32[N]) -> (Y: i32[N]) { Y[i] = A[i] + 1 }
schedule arms { when(N == 777) { o, v = Y.split(i, 3) } else when(N == 777) { } }
END
expect 0 "agrees with N=777" check arms.tn
has out "on line 2 is not checked"
expect 1 "found no sizes that the kernel accepts: requires" check picky.tn N=10
has err "for the read of A; here offset = "
expect 1 "no scalar or size named 'ofset'; did you mean 'offset'?" check picky.tn ofset=1
other=aarch64
[[ $(uname -m) != aarch64 ]] || other=x86-64
expect 1 "code for target '$other' cannot run on this CPU" bench picky.tn --target "$other"

# Whole programs. Any scalar or element may bound a loop, and a `for` may add in any order.
cat >programs.tn <<'END'
kernel csr(P: i64[M + 1], J: i32[Z], V: f32[Z], x: f32[N]) -> (y: f32[M]) {
  y[i] = sum(V[p] * x[clamp(i64(J[p]), 0, N - 1)] for p in max(P[i], 0)..min(P[i + 1], Z))
}
kernel endless(Count: i64[3], steps: i64) -> (Y: i32[3]) {
  for t in steps { Y[i] += sum(i32(k) ^ Y[i] for k in Count[i]) }
}
kernel weigh(X: f32[N], W: f32[N]) -> (Bins: f32[5], Total: f32[]) {
  for n in N { Bins[clamp(i64(X[n] * 3 + 2), 0, 4)] += W[n] }
  for n in N { Total[] += W[n] * X[n] }
}
schedule weigh {
  o, v = Total.split(n, 8); Parts = Total.rfactor(v)
  p, w = Bins.split(n, 4); Copies = Bins.rfactor(w)
}
kernel factor(A: f64[N, N]) -> (L: f64[N, N] layout(AB -> AB4b)) {
  for k in N {
    L[k, k] = sqrt(A[k, k] - sum(L[k, j] * L[k, j] for j in k))
    L[i in k + 1..N, k] = (A[i, k] - sum(L[i, j] * L[k, j] for j in k)) / L[k, k]
  }
}
kernel smooth(X: f32[N]) -> (Y: f32[N]) {
  G: f32[3] = [0.3, 0.4, 0.3]
  E[x] = X[reflect(x, N)]
  V[x] = sum(G[r + 1] * E[x + r] for r in -1..2)
  Y[x] = V[x - 1] * 0.1 + V[x + 1]
  for x in 1..N { Y[x] += 0.7 * Y[x - 1] }
}
END
expect 0 "smooth: ok" check programs.tn
grep -qE "weigh: ok.* differ as rounding allows" out || fail "no sum was reordered: $(cat out)"

cat >dots.c <<'END'
#include <stdint.h>
#define DOT(name, term, after)                                                  \
    void name(float *a, float *b, float *c, int64_t n, int64_t s) {             \
        float sum = 0;                                                          \
        for (int64_t k = n - 1; k >= 0; k--)                                    \
            sum += term;                                                        \
        *c += sum;                                                              \
        after;                                                                  \
    }
DOT(right, a[k] * b[k * s], )
DOT(dense, a[k] * b[k], )
DOT(coarse, (float)(int)(a[k] * b[k * s] * 1024) / 1024, )
DOT(forgetful, a[k] * b[k * s], *c = sum)
DOT(overrunning, a[k] * b[k * s], c[1] = 0)
DOT(scribbling, a[k] * b[k * s], a[0] = 5)
END
"$CC" -shared -fPIC dots.c -o dots.so

# with SYMBOL: a kernel whose intrinsic is that function, in dot.tn.
with() {
    cat >dot.tn <<END
intrinsic dot(a: f32[K], b: f32[K] strides(s)) -> (c: f32[]) extern($1) {
  c[] += sum(a[k] * b[k] for k in K)
}
kernel rows(A: f32[M, 40], X: const f32[40]) -> (Y: f32[M]) { Y[i] = sum(A[i, k] * X[k] for k in 40) }
schedule rows { Y.tensorize(k, dot) }
END
}
with right
expect 0 "intrinsic dot: ok" check dot.tn --link dots.so -D M=3
has out "rows: ok"
has out "differ as rounding allows"
expect 1 "the extern symbol 'right' of intrinsic 'dot' is not defined" check dot.tn
for symbol in dense coarse forgetful; do
    with "$symbol"
    expect 1 "dot.tn:1:11: error: intrinsic 'dot' does not do what its definition says: c[] is" \
        check dot.tn --link dots.so
done
with overrunning
expect 1 "memory beside the elements of 'c' was written" check dot.tn --link dots.so
with scribbling
expect 1 "the input 'a' was written" check dot.tn --link dots.so

if [[ $other == aarch64 ]]; then
    cat >pairs.tn <<'END'
intrinsic pairs(a: i16[4, 2], b: i16[4, 2]) -> (c: i32[4]) llvm("llvm.x86.sse2.pmadd.wd", a, b) {
  c[n] = sum(i32(a[n, k]) * i32(b[n, k]) for k in 2)
}
END
    expect 0 "intrinsic pairs: ok" check pairs.tn
    sed -i 's/i16/u16/g' pairs.tn
    expect 1 "intrinsic 'pairs' does not do what its definition says" check pairs.tn
fi

if [[ -n ${TENON_CBLAS:-} ]]; then
    cat >blas.tn <<'END'
kernel mm(A: f32[M, K], B: f32[N, K]) -> (C: f32[M, N]) { C[i, j] = sum(A[i, k] * B[j, k] for k in K) }
schedule mm { partition(cblas) }
END
    expect 1 "unknown provider 'cblas'" check blas.tn
    expect 0 "mm: ok" check blas.tn --link "$TENON_CBLAS" -D K=9
fi
