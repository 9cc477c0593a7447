/* The kernels of this folder as plain loops, which trust their indices. Each takes its kernel's
 * sizes, in order of first appearance, and then its parameters. */
#ifndef BENCH_LOOPS_PLAIN_H
#define BENCH_LOOPS_PLAIN_H

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* y += a x */
static inline void add_row(int64_t n, float a, const float *restrict x, float *restrict y) {
    for (int64_t i = 0; i < n; i++)
        y[i] += a * x[i];
}

static inline void cumsum_down(int64_t M, int64_t N, float X[M][N], float Y[restrict M][N]) {
    memcpy(Y, X, sizeof Y[0]);
    for (int64_t i = 1; i < M; i++)
        for (int64_t j = 0; j < N; j++)
            Y[i][j] = Y[i - 1][j] + X[i][j];
}

static inline void cumsum_along(int64_t M, int64_t N, float X[M][N], float Y[restrict M][N]) {
    for (int64_t i = 0; i < M; i++) {
        float total = 0;
        for (int64_t j = 0; j < N; j++)
            Y[i][j] = total += X[i][j];
    }
}

static inline void integral(int64_t H, int64_t W, uint8_t image[H][W],
                            int32_t S[restrict H + 1][W + 1]) {
    memset(S, 0, sizeof S[0]);
    for (int64_t y = 0; y < H; y++) {
        int32_t total = S[y + 1][0] = 0;
        for (int64_t x = 0; x < W; x++) {
            total += image[y][x];
            S[y + 1][x + 1] = S[y][x + 1] + total;
        }
    }
}

static inline void biquad(int64_t T, int64_t C, float X[T][C], const float *b, const float *a,
                          float Y[restrict T][C]) {
    float next[C], later[C];
    memset(next, 0, sizeof next);
    memset(later, 0, sizeof later);
    for (int64_t t = 0; t < T; t++)
        for (int64_t c = 0; c < C; c++) {
            Y[t][c] = b[0] * X[t][c] + next[c];
            next[c] = b[1] * X[t][c] + later[c] - a[1] * Y[t][c];
            later[c] = b[2] * X[t][c] - a[2] * Y[t][c];
        }
}

static inline void histogram(int64_t H, int64_t W, uint8_t image[H][W], int32_t *restrict bins) {
    memset(bins, 0, 256 * sizeof *bins);
    for (int64_t y = 0; y < H; y++)
        for (int64_t x = 0; x < W; x++)
            bins[image[y][x]]++;
}

static inline void segment_ids(int64_t N, int64_t D, int64_t S, float X[N][D], const int32_t *ids,
                               float Y[S][D]) {
    memset(Y, 0, sizeof(float[S][D]));
    for (int64_t n = 0; n < N; n++)
        add_row(D, 1, X[n], Y[ids[n]]);
}

static inline void segment_runs(int64_t N, int64_t D, int64_t S, float X[N][D],
                                const int32_t *starts, float Y[S][D]) {
    for (int64_t s = 0; s < S; s++) {
        memset(Y[s], 0, sizeof Y[s]);
        for (int64_t n = starts[s]; n < starts[s + 1]; n++)
            add_row(D, 1, X[n], Y[s]);
    }
}

static inline void csr_vector(int64_t Z, int64_t M, int64_t K, const float values[Z],
                              const int32_t columns[Z], const int32_t *starts, const float X[K],
                              float *Y) {
    for (int64_t i = 0; i < M; i++) {
        float total = 0;
        for (int64_t p = starts[i]; p < starts[i + 1]; p++)
            total += values[p] * X[columns[p]];
        Y[i] = total;
    }
}

static inline void csr_matrix(int64_t Z, int64_t M, int64_t K, int64_t N, const float values[Z],
                              const int32_t columns[Z], const int32_t *starts, float X[K][N],
                              float Y[M][N]) {
    for (int64_t i = 0; i < M; i++) {
        memset(Y[i], 0, sizeof Y[i]);
        for (int64_t p = starts[i]; p < starts[i + 1]; p++)
            add_row(N, values[p], X[columns[p]], Y[i]);
    }
}

static inline void triangle_product(int64_t M, int64_t N, float L[M][M], float B[M][N],
                                    float C[M][N]) {
    for (int64_t i = 0; i < M; i++) {
        memset(C[i], 0, sizeof C[i]);
        for (int64_t k = 0; k <= i; k++)
            add_row(N, L[i][k], B[k], C[i]);
    }
}

static inline void triangle_solve(int64_t M, int64_t N, float L[M][M], float B[M][N],
                                  float X[restrict M][N]) {
    for (int64_t i = 0; i < M; i++) {
        memcpy(X[i], B[i], sizeof X[i]);
        for (int64_t k = 0; k < i; k++)
            add_row(N, -L[i][k], X[k], X[i]);
        for (int64_t j = 0; j < N; j++)
            X[i][j] /= L[i][i];
    }
}

static inline void cholesky(int64_t N, float A[N][N], float U[restrict N][N]) {
    for (int64_t i = 0; i < N; i++) {
        for (int64_t j = 0; j < N; j++)
            U[i][j] = j < i ? 0 : A[i][j];
        for (int64_t k = 0; k < i; k++)
            add_row(N - i, -U[k][i], U[k] + i, U[i] + i);
        float root = sqrtf(U[i][i]);
        for (int64_t j = i; j < N; j++)
            U[i][j] /= root;
    }
}

/* Time steps take turns between U and a temporary, starting so that the last one stores to U. */
static inline void heat_1d(int64_t N, const float *X, int64_t steps, float *U) {
    float *other = malloc(sizeof(float[N]));
    if (!other)
        abort();
    memcpy(U, X, sizeof(float[N]));
    memcpy(other, X, sizeof(float[N]));
    for (int64_t left = steps; left > 0; left--) {
        float *from = left % 2 ? other : U, *to = left % 2 ? U : other;
        for (int64_t i = 1; i < N - 1; i++)
            to[i] = 0.5F * from[i] + 0.25F * (from[i - 1] + from[i + 1]);
    }
    free(other);
}

/* Each step keeps the old values of just two rows, and works in place. */
static inline void heat_2d(int64_t H, int64_t W, float X[H][W], int64_t steps, float U[H][W]) {
    float rows[2][W];
    memcpy(U, X, sizeof(float[H][W]));
    for (int64_t t = 0; t < steps; t++) {
        memcpy(rows[0], U[0], sizeof U[0]);
        for (int64_t y = 1; y < H - 1; y++) {
            const float *above = rows[1 - y % 2], *row = memcpy(rows[y % 2], U[y], sizeof U[y]);
            for (int64_t x = 1; x < W - 1; x++)
                U[y][x] =
                    0.5F * row[x] + 0.125F * (above[x] + U[y + 1][x] + row[x - 1] + row[x + 1]);
        }
    }
}

/* Just a copy of the new rows. */
static inline void append(int64_t H, int64_t T, int64_t D, int64_t L, uint16_t K[H][T][D],
                          int64_t at, uint16_t cache[H][L][D]) {
    for (int64_t h = 0; h < H; h++)
        memcpy(cache[h][at], K[h], sizeof K[h]);
}

#endif
