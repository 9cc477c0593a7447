/* A matrix multiply across MPI ranks, for work that outgrows one machine. No rank ever holds a
 * whole matrix: each has some rows of A, B and C. The ranks take turns to broadcast their rows of
 * B, and all add the product with the matching columns of A to their part of C.
 *
 * Usage: mpirun -n RANKS tutorial_mpi
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <tenon/tenon.h>

enum { SIZE = 301 };

/* Each rank compiles for its own CPU. With run-time sizes, one kernel serves uneven shares. */
static const char source[] =
    "kernel add_product(A: f32[M, K] strides(lda, 1), B: f32[K, N]) -> (C: f32[M, N]) {"
    "  C[i, j] += sum(A[i, k] * B[k, j] for k in K)"
    "}";
typedef int add_product(const float *A, const float *B, float *C, int64_t M, int64_t K, int64_t lda,
                        int64_t N);

typedef float row[SIZE];

static void require(bool condition, const char *message) {
    if (!condition) {
        fprintf(stderr, "%s\n", message);
        MPI_Abort(MPI_COMM_WORLD, 1);
        exit(1);
    }
}

static float a_at(int i, int k) {
    return (float)((i + 2 * k) % 7 - 3);
}

static float b_at(int k, int j) {
    return (float)((3 * k + j) % 5 - 2);
}

static int first_row(int rank, int ranks) {
    return SIZE * rank / ranks;
}

static int count_wrong(row *C, int first, int rows) {
    int wrong = 0;
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < SIZE; j++) {
            float sum = 0;
            for (int k = 0; k < SIZE; k++)
                sum += a_at(first + i, k) * b_at(k, j);
            wrong += C[i][j] != sum;
        }
    return wrong;
}

/* Computes this rank's rows of C, and returns how many of their elements are wrong. */
static int multiply(add_product *add, int rank, int ranks) {
    int first = first_row(rank, ranks), rows = first_row(rank + 1, ranks) - first;
    size_t most_rows = (size_t)(SIZE / ranks) + 1;
    row *A = calloc(4 * most_rows, sizeof(row));
    require(A, "out of memory");
    row *B = A + most_rows, *C = B + most_rows, *received = C + most_rows;
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < SIZE; j++) {
            A[i][j] = a_at(first + i, j);
            B[i][j] = b_at(first + i, j);
        }

    for (int turn = 0; turn < ranks; turn++) {
        int k = first_row(turn, ranks), depth = first_row(turn + 1, ranks) - k;
        row *panel = turn == rank ? B : received;
        MPI_Bcast(*panel, depth * SIZE, MPI_FLOAT, turn, MPI_COMM_WORLD);
        int result = add(&A[0][k], *panel, *C, rows, depth, SIZE, SIZE);
        require(result == TN_OK, tn_result_text(result));
    }
    int wrong = count_wrong(C, first, rows);
    free(A);
    return wrong;
}

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    /* One thread suits one rank per core. With one rank per machine, leave `threads` out. */
    tn_kernel *kernel = tn_kernel_parse(source);
    tn_module *module = tn_jit(kernel, &(tn_options){.threads = 1});
    require(module, tn_error(kernel));
    tn_kernel_free(kernel);
    int wrong = multiply((add_product *)tn_module_function(module), rank, ranks);
    tn_module_free(module);

    MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%d x %d on %d ranks: %d elements are wrong\n", SIZE, SIZE, ranks, wrong);
    MPI_Finalize();
    return wrong ? 1 : 0;
}
