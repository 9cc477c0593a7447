/* The kernels of this folder as plain loops, with the contiguous index innermost where the
 * algorithm allows. Each takes its kernel's sizes, in order of first appearance, and then its
 * parameters. */
#ifndef BENCH_POLYBENCH_PLAIN_H
#define BENCH_POLYBENCH_PLAIN_H

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Zeroed memory for `count` doubles. */
static inline void *temporary(int64_t count) {
    void *memory = calloc((size_t)count, sizeof(double));
    if (!memory)
        abort();
    return memory;
}

static inline double dot(int64_t n, const double *x, const double *y) {
    double total = 0;
    for (int64_t i = 0; i < n; i++)
        total += x[i] * y[i];
    return total;
}

/* y += a x */
static inline void axpy(int64_t n, double a, const double *restrict x, double *restrict y) {
    for (int64_t i = 0; i < n; i++)
        y[i] += a * x[i];
}

/* y = a x */
static inline void scale(int64_t n, double a, const double *x, double *y) {
    for (int64_t i = 0; i < n; i++)
        y[i] = a * x[i];
}

static inline void copy(int64_t n, const void *from, void *to) {
    memcpy(to, from, (size_t)n * sizeof(double));
}

static inline void clear(int64_t n, void *x) {
    memset(x, 0, (size_t)n * sizeof(double));
}

static inline void product(int64_t M, int64_t K, int64_t N, double alpha, double A[M][K],
                           double B[K][N], double C[M][N]) {
    for (int64_t i = 0; i < M; i++) {
        clear(N, C[i]);
        for (int64_t k = 0; k < K; k++)
            axpy(N, alpha * A[i][k], B[k], C[i]);
    }
}

static inline void gemm(int64_t M, int64_t K, int64_t N, double A[M][K], double B[K][N],
                        double C[M][N], double alpha, double beta, double D[M][N]) {
    product(M, K, N, alpha, A, B, D);
    for (int64_t i = 0; i < M; i++)
        axpy(N, beta, C[i], D[i]);
}

static inline void gemver(int64_t N, double A[N][N], const double *u1, const double *v1,
                          const double *u2, const double *v2, const double *y, const double *z,
                          double alpha, double beta, double B[restrict N][N], double *x,
                          double *w) {
    copy(N, z, x);
    for (int64_t i = 0; i < N; i++) {
        for (int64_t j = 0; j < N; j++)
            B[i][j] = A[i][j] + u1[i] * v1[j] + u2[i] * v2[j];
        axpy(N, beta * y[i], B[i], x);
    }
    for (int64_t i = 0; i < N; i++)
        w[i] = alpha * dot(N, B[i], x);
}

static inline void gesummv(int64_t N, double A[N][N], double B[N][N], const double *x, double alpha,
                           double beta, double *y) {
    for (int64_t i = 0; i < N; i++)
        y[i] = alpha * dot(N, A[i], x) + beta * dot(N, B[i], x);
}

static inline void symm(int64_t M, int64_t N, double A[M][M], double B[M][N], double C[M][N],
                        double alpha, double beta, double D[M][N]) {
    for (int64_t i = 0; i < M; i++) {
        scale(N, beta, C[i], D[i]);
        for (int64_t k = 0; k < M; k++)
            axpy(N, alpha * (k < i ? A[i][k] : A[k][i]), B[k], D[i]);
    }
}

static inline void syrk(int64_t N, int64_t K, double A[N][K], double C[N][N], double alpha,
                        double beta, double D[N][N]) {
    copy(N * N, C, D);
    for (int64_t i = 0; i < N; i++)
        for (int64_t j = 0; j <= i; j++)
            D[i][j] = alpha * dot(K, A[i], A[j]) + beta * C[i][j];
}

static inline void syr2k(int64_t N, int64_t K, double A[N][K], double B[N][K], double C[N][N],
                         double alpha, double beta, double D[N][N]) {
    copy(N * N, C, D);
    for (int64_t i = 0; i < N; i++)
        for (int64_t j = 0; j <= i; j++)
            D[i][j] = alpha * (dot(K, A[i], B[j]) + dot(K, B[i], A[j])) + beta * C[i][j];
}

static inline void trmm(int64_t M, int64_t N, double A[M][M], double B[M][N], double alpha,
                        double C[M][N]) {
    for (int64_t i = 0; i < M; i++) {
        scale(N, alpha, B[i], C[i]);
        for (int64_t k = i + 1; k < M; k++)
            axpy(N, alpha * A[k][i], B[k], C[i]);
    }
}

static inline void mm2(int64_t M, int64_t K, int64_t P, int64_t N, double A[M][K], double B[K][P],
                       double C[P][N], double D[M][N], double alpha, double beta, double E[M][N]) {
    double(*AB)[P] = temporary(M * P);
    product(M, K, P, alpha, A, B, AB);
    gemm(M, P, N, AB, C, D, 1, beta, E);
    free(AB);
}

static inline void mm3(int64_t M, int64_t K, int64_t P, int64_t Q, int64_t N, double A[M][K],
                       double B[K][P], double C[P][Q], double D[Q][N], double E[M][N]) {
    double(*AB)[P] = temporary(M * P);
    double(*CD)[N] = temporary(P * N);
    product(M, K, P, 1, A, B, AB);
    product(P, Q, N, 1, C, D, CD);
    product(M, P, N, 1, AB, CD, E);
    free(AB);
    free(CD);
}

static inline void atax(int64_t M, int64_t N, double A[M][N], const double *x, double *y) {
    clear(N, y);
    for (int64_t i = 0; i < M; i++)
        axpy(N, dot(N, A[i], x), A[i], y);
}

static inline void bicg(int64_t M, int64_t N, double A[M][N], const double *p, const double *r,
                        double *q, double *s) {
    clear(N, s);
    for (int64_t i = 0; i < M; i++) {
        q[i] = dot(N, A[i], p);
        axpy(N, r[i], A[i], s);
    }
}

static inline void doitgen(int64_t M, int64_t N, int64_t P, double A[M][N][P], double C[P][P],
                           double B[M][N][P]) {
    for (int64_t i = 0; i < M; i++)
        product(N, P, P, 1, A[i], C, B[i]);
}

static inline void mvt(int64_t N, double A[N][N], const double *x1, const double *x2,
                       const double *y1, const double *y2, double *z1, double *z2) {
    copy(N, x2, z2);
    for (int64_t i = 0; i < N; i++) {
        z1[i] = x1[i] + dot(N, A[i], y1);
        axpy(N, y2[i], A[i], z2);
    }
}

static inline void cholesky(int64_t N, double A[N][N], double L[N][N]) {
    clear(N * N, L);
    for (int64_t k = 0; k < N; k++) {
        L[k][k] = sqrt(A[k][k] - dot(k, L[k], L[k]));
        for (int64_t i = k + 1; i < N; i++)
            L[i][k] = (A[i][k] - dot(k, L[i], L[k])) / L[k][k];
    }
}

static inline void durbin(int64_t N, const double *r, double *restrict y) {
    double *old = temporary(N), error = 1;
    for (int64_t k = 0; k < N; k++) {
        double total = r[k];
        for (int64_t i = 0; i < k; i++)
            total += r[k - 1 - i] * y[i];
        double reflection = -total / error;
        copy(k, y, old);
        for (int64_t i = 0; i < k; i++)
            y[i] += reflection * old[k - 1 - i];
        y[k] = reflection;
        error *= 1 - reflection * reflection;
    }
    free(old);
}

static inline void gramschmidt(int64_t M, int64_t N, double A[M][N], double Q[M][N],
                               double R[N][N]) {
    copy(M * N, A, Q);
    clear(N * N, R);
    for (int64_t k = 0; k < N; k++) {
        double squares = 0;
        for (int64_t i = 0; i < M; i++)
            squares += Q[i][k] * Q[i][k];
        R[k][k] = sqrt(squares);
        for (int64_t i = 0; i < M; i++) {
            Q[i][k] /= R[k][k];
            axpy(N - k - 1, Q[i][k], Q[i] + k + 1, R[k] + k + 1);
        }
        for (int64_t i = 0; i < M; i++)
            axpy(N - k - 1, -Q[i][k], R[k] + k + 1, Q[i] + k + 1);
    }
}

static inline void lu(int64_t N, double A[N][N], double F[N][N]) {
    copy(N * N, A, F);
    for (int64_t k = 0; k < N; k++)
        for (int64_t i = k + 1; i < N; i++) {
            F[i][k] /= F[k][k];
            axpy(N - k - 1, -F[i][k], F[k] + k + 1, F[i] + k + 1);
        }
}

static inline void ludcmp(int64_t N, double A[N][N], const double *b, double *x) {
    double(*F)[N] = temporary(N * N);
    lu(N, A, F);
    for (int64_t i = 0; i < N; i++)
        x[i] = b[i] - dot(i, F[i], x);
    for (int64_t i = N - 1; i >= 0; i--)
        x[i] = (x[i] - dot(N - i - 1, F[i] + i + 1, x + i + 1)) / F[i][i];
    free(F);
}

static inline void trisolv(int64_t N, double L[N][N], const double *b, double *x) {
    for (int64_t i = 0; i < N; i++)
        x[i] = (b[i] - dot(i, L[i], x)) / L[i][i];
}

static inline void covariance(int64_t M, int64_t N, double X[M][N], double C[N][N]) {
    double *mean = temporary(N), *centred = temporary(N);
    for (int64_t k = 0; k < M; k++)
        axpy(N, 1 / (double)M, X[k], mean);
    clear(N * N, C);
    for (int64_t k = 0; k < M; k++) {
        for (int64_t j = 0; j < N; j++)
            centred[j] = X[k][j] - mean[j];
        for (int64_t i = 0; i < N; i++)
            axpy(i + 1, centred[i], centred, C[i]);
    }
    for (int64_t i = 0; i < N; i++)
        for (int64_t j = 0; j <= i; j++)
            C[j][i] = C[i][j] = C[i][j] / (double)(M - 1);
    free(mean);
    free(centred);
}

static inline void correlation(int64_t M, int64_t N, double X[M][N], double C[N][N]) {
    double *deviation = temporary(N);
    covariance(M, N, X, C);
    for (int64_t i = 0; i < N; i++)
        deviation[i] = sqrt(C[i][i]);
    for (int64_t i = 0; i < N; i++)
        for (int64_t j = 0; j < N; j++)
            C[i][j] /= deviation[i] * deviation[j];
    free(deviation);
}

/* Filters each row in both directions, and stores it as a column. */
static inline void deriche_rows(int64_t H, int64_t W, float X[H][W], float alpha,
                                float Y[restrict W][H]) {
    float e = expf(-alpha), a0 = (1 - e) * (1 - e) / (1 + 2 * alpha * e - e * e);
    float a1 = a0 * e * (alpha - 1), a2 = a0 * e * (alpha + 1), a3 = -a0 * e * e;
    for (int64_t y = 0; y < H; y++) {
        float in1 = 0, in2 = 0, out1 = 0, out2 = 0;
        for (int64_t x = 0; x < W; x++) {
            Y[x][y] = a0 * X[y][x] + a1 * in1 - e * e * out2 + 2 * e * out1;
            in1 = X[y][x];
            out2 = out1;
            out1 = Y[x][y];
        }
        in1 = out1 = out2 = 0;
        for (int64_t x = W - 1; x >= 0; x--) {
            float out = a2 * in1 + a3 * in2 - e * e * out2 + 2 * e * out1;
            Y[x][y] += out;
            in2 = in1;
            in1 = X[y][x];
            out2 = out1;
            out1 = out;
        }
    }
}

static inline void deriche(int64_t H, int64_t W, float X[H][W], float alpha, float Y[H][W]) {
    float(*Z)[H] = temporary((H * W + 1) / 2);
    deriche_rows(H, W, X, alpha, Z);
    deriche_rows(W, H, Z, alpha, Y);
    free(Z);
}

static inline void floyd_warshall(int64_t N, int32_t edges[N][N], int32_t D[N][N]) {
    memcpy(D, edges, sizeof(int32_t[N][N]));
    for (int64_t k = 0; k < N; k++)
        for (int64_t i = 0; i < N; i++) {
            int32_t first = D[i][k];
            for (int64_t j = 0; j < N; j++)
                D[i][j] = first + D[k][j] < D[i][j] ? first + D[k][j] : D[i][j];
        }
}

static inline void nussinov(int64_t N, const uint8_t *bases, int32_t S[N][N]) {
    memset(S, 0, sizeof(int32_t[N][N]));
    for (int64_t d = 1; d < N; d++)
        for (int64_t i = 0, j = d; j < N; i++, j++) {
            int32_t best = S[i + 1][j - 1] + (d > 1 && bases[i] + bases[j] == 3);
            for (int64_t k = i; k < j; k++)
                best = S[i][k] + S[k + 1][j] > best ? S[i][k] + S[k + 1][j] : best;
            S[i][j] = best;
        }
}

static inline void adi(int64_t N, double X[N][N], double r, int64_t steps,
                       double U[restrict N][N]) {
    double *g = temporary(N);
    double(*V)[N] = temporary(N * N);
    for (int64_t i = 1; i < N; i++)
        g[i] = 1 / (1 + 2 * r - r * r * g[i - 1]);
    copy(N * N, X, U);
    copy(N * N, X, V);
    for (int64_t t = 0; t < steps; t++) {
        for (int64_t i = 1; i < N - 1; i++)
            for (int64_t j = 1; j < N - 1; j++)
                V[i][j] =
                    g[i] * ((1 - 2 * r) * U[i][j] + r * (U[i][j - 1] + U[i][j + 1] + V[i - 1][j]));
        for (int64_t i = N - 2; i > 0; i--)
            axpy(N - 2, r * g[i], V[i + 1] + 1, V[i] + 1);
        for (int64_t i = 1; i < N - 1; i++) {
            for (int64_t j = 1; j < N - 1; j++)
                U[i][j] =
                    g[j] * ((1 - 2 * r) * V[i][j] + r * (V[i - 1][j] + V[i + 1][j] + U[i][j - 1]));
            for (int64_t j = N - 2; j > 0; j--)
                U[i][j] += r * g[j] * U[i][j + 1];
        }
    }
    free(g);
    free(V);
}

static inline void fdtd_2d(int64_t H, int64_t W, int64_t T, double Ex0[H][W], double Ey0[H][W],
                           double Hz0[H][W], const double *source, double Ex[restrict H][W],
                           double Ey[restrict H][W], double Hz[restrict H][W]) {
    copy(H * W, Ex0, Ex);
    copy(H * W, Ey0, Ey);
    copy(H * W, Hz0, Hz);
    for (int64_t t = 0; t < T; t++) {
        for (int64_t i = 0; i < H; i++) {
            for (int64_t j = 0; j < W; j++)
                Ey[i][j] = i ? Ey[i][j] + 0.5 * (Hz[i - 1][j] - Hz[i][j]) : source[t];
            for (int64_t j = 1; j < W; j++)
                Ex[i][j] += 0.5 * (Hz[i][j - 1] - Hz[i][j]);
        }
        for (int64_t i = 0; i < H - 1; i++)
            for (int64_t j = 0; j < W - 1; j++)
                Hz[i][j] += 0.7 * (Ex[i][j] - Ex[i][j + 1] + Ey[i][j] - Ey[i + 1][j]);
    }
}

/* Time steps take turns between U and a temporary, starting so that the last one stores to U. */
static inline void alternate(int64_t N, int64_t count, const void *X, int64_t steps, void *U,
                             void (*step)(int64_t, void *, void *)) {
    void *grids[] = {U, temporary(count)};
    copy(count, X, grids[0]);
    copy(count, X, grids[1]);
    for (int64_t left = steps; left > 0; left--)
        step(N, grids[left % 2], grids[1 - left % 2]);
    free(grids[1]);
}

static inline void heat_3d_step(int64_t N, void *restrict from, void *restrict to) {
    double(*U)[N][N] = from, (*V)[N][N] = to;
    for (int64_t i = 1; i < N - 1; i++)
        for (int64_t j = 1; j < N - 1; j++)
            for (int64_t k = 1; k < N - 1; k++)
                V[i][j][k] =
                    0.25 * U[i][j][k] + 0.125 * (U[i - 1][j][k] + U[i + 1][j][k] + U[i][j - 1][k] +
                                                 U[i][j + 1][k] + U[i][j][k - 1] + U[i][j][k + 1]);
}

static inline void heat_3d(int64_t N, const void *X, int64_t steps, void *U) {
    alternate(N, N * N * N, X, steps, U, heat_3d_step);
}

static inline void jacobi_1d_step(int64_t N, void *restrict from, void *restrict to) {
    double *U = from, *V = to;
    for (int64_t i = 1; i < N - 1; i++)
        V[i] = (U[i - 1] + U[i] + U[i + 1]) * (1.0 / 3);
}

static inline void jacobi_1d(int64_t N, const void *X, int64_t steps, void *U) {
    alternate(N, N, X, steps, U, jacobi_1d_step);
}

static inline void jacobi_2d_step(int64_t N, void *restrict from, void *restrict to) {
    double(*U)[N] = from, (*V)[N] = to;
    for (int64_t i = 1; i < N - 1; i++)
        for (int64_t j = 1; j < N - 1; j++)
            V[i][j] = 0.2 * (U[i][j] + U[i - 1][j] + U[i + 1][j] + U[i][j - 1] + U[i][j + 1]);
}

static inline void jacobi_2d(int64_t N, const void *X, int64_t steps, void *U) {
    alternate(N, N * N, X, steps, U, jacobi_2d_step);
}

static inline void seidel_2d(int64_t N, double X[N][N], int64_t steps, double U[N][N]) {
    copy(N * N, X, U);
    for (int64_t t = 0; t < steps; t++)
        for (int64_t i = 1; i < N - 1; i++)
            for (int64_t j = 1; j < N - 1; j++) {
                double total = 0;
                for (int64_t r = -1; r < 2; r++)
                    total += U[i + r][j - 1] + U[i + r][j] + U[i + r][j + 1];
                U[i][j] = total / 9;
            }
}

#endif
