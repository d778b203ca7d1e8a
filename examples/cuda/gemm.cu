// C = A * B for square matrices in row-major order, improved step by step.
#include "example.cuh"

#include <cuda_fp16.h>
#include <mma.h>

constexpr int TILE = 32;

// 1. A thread for each result. A warp's threads take 32 rows, so each reads a sector of its own.
__global__ void naive(const float *a, const float *b, float *c, int n) {
    int row = blockIdx.x * TILE + threadIdx.x, column = blockIdx.y * TILE + threadIdx.y;
    float sum = 0;
    for (int k = 0; k < n; k++)
        sum += a[row * n + k] * b[k * n + column];
    c[row * n + column] = sum;
}

// 2. They take 32 columns instead, which are neighbours in memory.
__global__ void coalesced(const float *a, const float *b, float *c, int n) {
    int row = blockIdx.y * TILE + threadIdx.y, column = blockIdx.x * TILE + threadIdx.x;
    float sum = 0;
    for (int k = 0; k < n; k++)
        sum += a[row * n + k] * b[k * n + column];
    c[row * n + column] = sum;
}

// 3. A block loads each tile once, into shared memory.
__global__ void shared_tiles(const float *a, const float *b, float *c, int n) {
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y,
        column = blockIdx.x * TILE + x;
    float sum = 0;
    for (int first = 0; first < n; first += TILE) {
        a_tile[y][x] = a[row * n + first + x];
        b_tile[y][x] = b[(first + y) * n + column];
        __syncthreads();
        for (int k = 0; k < TILE; k++)
            sum += a_tile[y][k] * b_tile[k][x];
        __syncthreads();
    }
    c[row * n + column] = sum;
}

constexpr int BLOCK = 128, THREADS = 256;

// Copies ROWS by COLUMNS elements, 16 bytes at a time.
template <int COLUMNS, class T, int ROWS, int PITCH>
__device__ void load_tile(T (&tile)[ROWS][PITCH], const T *from, int n) {
    constexpr int EACH = sizeof(uint4) / sizeof(T);
#pragma unroll
    for (int first = 0; first < ROWS * COLUMNS; first += THREADS * EACH) {
        int at = first + threadIdx.x * EACH, row = at / COLUMNS, column = at % COLUMNS;
        *(uint4 *)&tile[row][column] = *(const uint4 *)&from[row * n + column];
    }
}

// 4. A thread keeps 8 by 8 results in registers, so 16 values from shared memory feed 64 products.
// Its columns are two runs of four, which keeps a warp's loads in different banks.
__global__ void __launch_bounds__(THREADS, 2)
    register_tiles(const float *a, const float *b, float *c, int n) {
    constexpr int DEPTH = 16, OWN = 8;
    __shared__ __align__(16) float a_tile[BLOCK][DEPTH + 4], b_tile[DEPTH][BLOCK];
    int row = threadIdx.x / 16, column = threadIdx.x % 16 * 4;
    float sums[OWN][OWN] = {};
    for (int first = 0; first < n; first += DEPTH) {
        load_tile<DEPTH>(a_tile, a + blockIdx.y * BLOCK * n + first, n);
        load_tile<BLOCK>(b_tile, b + first * n + blockIdx.x * BLOCK, n);
        __syncthreads();
#pragma unroll
        for (int k = 0; k < DEPTH; k++)
            for (int i = 0; i < OWN; i++)
                for (int j = 0; j < OWN; j++)
                    sums[i][j] += a_tile[row + 16 * i][k] * b_tile[k][column + j / 4 * 64 + j % 4];
        __syncthreads();
    }
    c += (blockIdx.y * BLOCK + row) * n + blockIdx.x * BLOCK + column;
    for (int i = 0; i < OWN; i++)
        for (int j = 0; j < OWN; j += 4)
            *(float4 *)&c[16 * i * n + 16 * j] = {sums[i][j], sums[i][j + 1], sums[i][j + 2],
                                                  sums[i][j + 3]};
}

// 5. The inputs are halves, and each warp gives its 64 by 32 results to the tensor cores. Padding
// puts a fragment's rows in different banks.
__global__ void __launch_bounds__(THREADS, 2)
    tensor_cores(const half *a, const half *b, float *c, int n) {
    using namespace nvcuda::wmma;
    constexpr int DEPTH = 64, PAD = 8, SIDE = 16, ROWS = 4, COLUMNS = 2;
    __shared__ __align__(32) half a_tile[BLOCK][DEPTH + PAD], b_tile[DEPTH][BLOCK + PAD];
    int warp = threadIdx.x / 32, row = warp / 4 * ROWS * SIDE, column = warp % 4 * COLUMNS * SIDE;
    fragment<matrix_a, SIDE, SIDE, SIDE, half, row_major> left;
    fragment<matrix_b, SIDE, SIDE, SIDE, half, row_major> right[COLUMNS];
    fragment<accumulator, SIDE, SIDE, SIDE, float> sums[ROWS][COLUMNS];
    for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < COLUMNS; j++)
            fill_fragment(sums[i][j], 0);
    for (int first = 0; first < n; first += DEPTH) {
        load_tile<DEPTH>(a_tile, a + blockIdx.y * BLOCK * n + first, n);
        load_tile<BLOCK>(b_tile, b + first * n + blockIdx.x * BLOCK, n);
        __syncthreads();
#pragma unroll
        for (int k = 0; k < DEPTH; k += SIDE) {
            for (int j = 0; j < COLUMNS; j++)
                load_matrix_sync(right[j], &b_tile[k][column + j * SIDE], BLOCK + PAD);
            for (int i = 0; i < ROWS; i++) {
                load_matrix_sync(left, &a_tile[row + i * SIDE][k], DEPTH + PAD);
                for (int j = 0; j < COLUMNS; j++)
                    mma_sync(sums[i][j], left, right[j], sums[i][j]);
            }
        }
        __syncthreads();
    }
    c += (blockIdx.y * BLOCK + row) * n + blockIdx.x * BLOCK + column;
    for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < COLUMNS; j++)
            store_matrix_sync(c + (i * n + j) * SIDE, sums[i][j], n, mem_row_major);
}

int main(int count, char **arguments) {
    Options options = read_options(count, arguments, 2048, 512, BLOCK);
    size_t n = options.size;
    std::vector<float> a = small_numbers(n * n, 1), b = small_numbers(n * n, 2);
    float *left = on_device(a), *right = on_device(b), *c = on_device(std::vector<float>(n * n));
    auto wanted = [&](size_t at) {
        float sum = 0;
        for (size_t k = 0; k < n; k++)
            sum += a[at / n * n + k] * b[k * n + at % n];
        return sum;
    };
    auto run = [&](const char *name, auto kernel, int tile, dim3 threads, auto *left, auto *right) {
        kernel<<<dim3(n / tile, n / tile), threads>>>(left, right, c, n);
        if (options.checks)
            check(name, c, n * n, wanted);
    };
    run("naive", naive, TILE, dim3(TILE, TILE), left, right);
    run("coalesced", coalesced, TILE, dim3(TILE, TILE), left, right);
    run("shared_tiles", shared_tiles, TILE, dim3(TILE, TILE), left, right);
    run("register_tiles", register_tiles, BLOCK, THREADS, left, right);
    run("tensor_cores", tensor_cores, BLOCK, THREADS, on_device<half>(a), on_device<half>(b));
    return cudaDeviceSynchronize() != cudaSuccess;
}
