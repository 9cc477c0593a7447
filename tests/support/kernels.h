/* Kernels that many tests use. */
#ifndef TESTS_SUPPORT_KERNELS_H
#define TESTS_SUPPORT_KERNELS_H

#define MATMUL                                                                                     \
    "kernel matmul(A: f32[M, K], B: f32[K, N]) -> (C: f32[M, N]) {\n"                              \
    "  C[i, j] = sum(A[i, k] * B[k, j] for k in K)\n"                                              \
    "}\n"

#define LINEAR                                                                                     \
    "kernel linear(X: f32[M, K], W: f32[K, N], bias: f32[N]) -> (Y: f32[M, N]) {\n"                \
    "  C[i in M, j in N] = sum(X[i, k] * W[k, j] for k in K)\n"                                    \
    "  Y[i, j] = max(C[i, j] + bias[j], 0)\n"                                                      \
    "}\n"

#define BLUR                                                                                       \
    "kernel blur(X: f32[H + 2, W + 2]) -> (Y: f32[H, W]) {\n"                                      \
    "  T[y in H + 2, x in W] = X[y, x] + X[y, x + 1] + X[y, x + 2]\n"                              \
    "  Y[y, x] = T[y, x] + T[y + 1, x] + T[y + 2, x]\n"                                            \
    "}\n"

#define CONVOLUTION                                                                                \
    "kernel convolution(X: f32[H, W, C], F: f32[3, 3, C, O]) -> (Y: f32[H, W, O]) {\n"             \
    "  Y[y, x, o] = sum(pad(X[y + r - 1, x + s - 1, c], 0) * F[r, s, c, o]\n"                      \
    "                   for r in 3, s in 3, c in C)\n"                                             \
    "}\n"

#define TRANSPOSE                                                                                  \
    "kernel transpose(A: f32[M, N]) -> (B: f32[N, M]) {\n"                                         \
    "  B[j, i] = A[i, j]\n"                                                                        \
    "}\n"

#define TOTAL                                                                                      \
    "kernel total(A: i32[N]) -> (S: i32[1]) {\n"                                                   \
    "  S[i] = sum(A[r] for r in N)\n"                                                              \
    "}\n"

#endif
