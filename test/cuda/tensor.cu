// The tensor cores' path against the host. The places of elements are those of the PTX manual.
#include "same.cuh"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <kernels/gemm_cp_async.cuh>
#include <mma.h>
#include <string>

// Small whole numbers, so that every sum is exact in every format.
BOTH int element(int matrix, int row, int column) {
    return (int)(mix(matrix << 26 | row << 13 | column) % 7) - 3;
}

int product(int row, int column, int depth) {
    int sum = 0;
    for (int k = 0; k < depth; k++)
        sum += element(0, row, k) * element(1, column, k);
    return sum;
}

// Neighbouring elements of a row, in one register.
template <class T> __device__ u32 packed(int matrix, int row, int column) {
    u32 bits = 0;
    for (int i = 0; i < 4 / sizeof(T); i++)
        bits |= as<u32>(T((float)element(matrix, row, column + i))) << 8 * sizeof(T) * i;
    return bits;
}

#define MMA_16X8(Type, Sum, name)                                                                  \
    {                                                                                              \
        constexpr int EACH = 4 / sizeof(Type), DEPTH = 8 * EACH;                                   \
        ON_DEVICE(u32 sums[4]; for (int i = 0; i < 4; i++) sums[i] =                               \
                                   as<u32>((Sum)element(2, group + i / 2 * 8, 2 * quad + i % 2));  \
                  asm volatile("mma.sync.aligned." name                                            \
                               " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"  \
                               : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])        \
                               : "r"(packed<Type>(0, group, quad * EACH)),                         \
                                 "r"(packed<Type>(0, group + 8, quad * EACH)),                     \
                                 "r"(packed<Type>(0, group, (quad + 4) * EACH)),                   \
                                 "r"(packed<Type>(0, group + 8, (quad + 4) * EACH)),               \
                                 "r"(packed<Type>(1, group, quad * EACH)),                         \
                                 "r"(packed<Type>(1, group, (quad + 4) * EACH))));                 \
        for (int i = 0; i < 4; i++)                                                                \
            SAME(int, as<Sum>(sums[i]), wanted(group + i / 2 * 8, 2 * quad + i % 2, DEPTH));       \
    }

int wanted(int row, int column, int depth) {
    return product(row, column, depth) + element(2, row, column);
}

CASE(products) {
    int group = t.lane / 4, quad = t.lane % 4;
    MMA_16X8(__half, float, "m16n8k16.row.col.f32.f16.f16.f32");
    MMA_16X8(__nv_bfloat16, float, "m16n8k16.row.col.f32.bf16.bf16.f32");
    MMA_16X8(float, float, "m16n8k8.row.col.f32.tf32.tf32.f32");
    MMA_16X8(int8_t, int, "m16n8k32.row.col.s32.s8.s8.s32");

    ON_DEVICE(
        u32 top = packed<__half>(2, group, 2 * quad),
        bottom = packed<__half>(2, group + 8, 2 * quad);
        asm volatile(
            "mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%0, %1}, {%2, %3}, {%4}, {%0, %1};"
            : "+r"(top), "+r"(bottom)
            : "r"(packed<__half>(0, group, 2 * quad)), "r"(packed<__half>(0, group + 8, 2 * quad)),
              "r"(packed<__half>(1, group, 2 * quad))));
    SAME(int, (float)as<__half2>(top).x, wanted(group, 2 * quad, 8));
    SAME(int, (float)as<__half2>(bottom).y, wanted(group + 8, 2 * quad + 1, 8));

    ON_DEVICE(double even = element(2, group, 2 * quad), odd = element(2, group, 2 * quad + 1);
              asm volatile(
                  "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                  : "+d"(even), "+d"(odd)
                  : "d"((double)element(0, group, quad)), "d"((double)element(1, group, quad))));
    SAME(int, even, wanted(group, 2 * quad, 4));
    SAME(int, odd, wanted(group, 2 * quad + 1, 4));
}

CASE(moves) {
    int group = t.lane / 4, quad = t.lane % 4;
    ON_DEVICE(__shared__ __align__(16) u16 rows[THREADS][8]; u32 plain[4], turned[4], moved;
              for (int i = 0; i < 8; i++) rows[t.id][i] = 8 * t.lane + i; __syncwarp();
              ldmatrix(plain, rows[t.id]); ldmatrix_transposed(turned, rows[t.id]);
              asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;"
                           : "=r"(moved)
                           : "r"(plain[0]));
              __syncthreads());
    for (int i = 0; i < 4; i++) {
        SAME(u32, plain[i], (64 * i + 8 * group + 2 * quad) * 0x10001 + (1 << 16));
        SAME(u32, turned[i], (64 * i + 16 * quad + group) * 0x10001 + (8 << 16));
    }
    SAME(u32, moved, (16 * quad + group) * 0x10001 + (8 << 16));

    // A copy whose source is cut short ends in zeros.
    int kept_bytes = t.lane % 3 * 8, pair = t.id / 2 * 2;
    ON_DEVICE(u64 *own = (u64 *)rows[t.id]; asm volatile(
                  "cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(own)),
                  "l"(t.inputs + 3 * pair), "r"(kept_bytes)
                  : "memory");
              cp_async_commit(); cp_async_wait<0>());
    SAME(u64, own[0], kept_bytes ? t.x_of(pair) : 0);
    SAME(u64, own[1], kept_bytes > 8 ? t.inputs[3 * pair + 1] : 0);
    ON_DEVICE(asm volatile(
        "cp.async.ca.shared.global [%0], [%1], 4;\ncp.async.wait_all;" ::"r"(shared_address(own)),
        "l"(t.inputs + 3 * t.id)
        : "memory"));
    SAME(u32, own[0], t.x);
}

constexpr int STRIDE = 48;

template <int M, int N, int K, class Operand, class Stored, class Sum, bool TURNED>
__global__ void by_wmma(const Stored *a, const Stored *b, Sum *c) {
    using namespace nvcuda::wmma;
    fragment<matrix_a, M, N, K, Operand, std::conditional_t<TURNED, col_major, row_major>> left;
    fragment<matrix_b, M, N, K, Operand, std::conditional_t<TURNED, row_major, col_major>> right;
    fragment<accumulator, M, N, K, Sum> sums;
    load_matrix_sync(left, a, STRIDE);
    load_matrix_sync(right, b, STRIDE);
    load_matrix_sync(sums, c, STRIDE, mem_row_major);
    mma_sync(sums, left, right, sums);
    for (int i = 0; i < sums.num_elements; i++)
        sums.x[i] += sums.x[i];
    store_matrix_sync(c, sums, STRIDE, TURNED ? mem_row_major : mem_col_major);
}

template <class T> T *matrix(int which, int rows, int columns, bool is_turned = false) {
    T *made = zeros<T>((size_t)rows * columns);
    for (int i = 0; i < rows * columns; i++)
        made[i] = T((float)(is_turned ? element(which, i % columns, i / columns)
                                      : element(which, i / columns, i % columns)));
    return made;
}

// Once in each of the two layouts.
template <int M, int N, int K, class Stored, class Sum, class Operand = Stored> bool wmma_agrees() {
    bool agrees = true;
    for (bool turned : {false, true}) {
        Sum *c = matrix<Sum>(2, STRIDE, STRIDE);
        auto kernel = turned ? by_wmma<M, N, K, Operand, Stored, Sum, true>
                             : by_wmma<M, N, K, Operand, Stored, Sum, false>;
        kernel<<<1, 32>>>(matrix<Stored>(0, STRIDE, STRIDE, turned),
                          matrix<Stored>(1, STRIDE, STRIDE, turned), c);
        agrees &= cudaDeviceSynchronize() == cudaSuccess;
        for (int row = 0; row < M; row++)
            for (int column = 0; column < N; column++)
                agrees &= (float)c[turned ? row * STRIDE + column : column * STRIDE + row] ==
                          2 * wanted(row, column, K);
    }
    return agrees;
}

// The harness's kernel, with the tile that its graph has by default.
void run_gemm(int m, int n, int k, bool checks) {
    constexpr int BM = 128, BN = 256, STAGES = 3, BYTES = STAGES * gemm_stage_bytes(BM, BN);
    auto *a = matrix<__nv_bfloat16>(0, m, k), *b = matrix<__nv_bfloat16>(1, n, k),
         *c = zeros<__nv_bfloat16>((size_t)m * n);
    auto kernel = gemm_cp_async<BM, BN, STAGES>;
    cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, BYTES);
    kernel<<<dim3(m / BM, n / BN), CTA_THREADS, BYTES>>>((u16 *)a, (u16 *)b, (u16 *)c, n, k);
    CHECK(cudaDeviceSynchronize() == cudaSuccess);
    int wrong = 0;
    for (int i = 0; checks && i < m * n; i++)
        wrong += (float)c[i] != (float)__nv_bfloat16((float)product(i / n, i % n, k));
    CHECK(!wrong);
}

int main(int count, char **arguments) {
    if (count == 4) {
        run_gemm(std::stoi(arguments[1]), std::stoi(arguments[2]), std::stoi(arguments[3]), false);
        return failures;
    }
    COMPARE(products);
    COMPARE(moves);
    CHECK(wmma_agrees<16, 16, 16, __half, float>());
    CHECK(wmma_agrees<16, 16, 16, __half, __half>());
    CHECK(wmma_agrees<32, 8, 16, __half, float>());
    CHECK(wmma_agrees<8, 32, 16, __nv_bfloat16, float>());
    CHECK(wmma_agrees<16, 16, 16, __nv_bfloat16, float>());
    CHECK(wmma_agrees<16, 16, 8, float, float, nvcuda::wmma::precision::tf32>());
    CHECK(wmma_agrees<16, 16, 16, signed char, int>());
    CHECK(wmma_agrees<8, 8, 4, double, double>());
    run_gemm(256, 512, 320, true);
    return finish();
}
