"""TileLang kernels for the tests, written as their users write them."""

import tilelang
import tilelang.language as T
from tilelang.carver.arch import driver

HALF, FLOAT = "float16", "float32"


@tilelang.jit
def matmul(M, N, K, BM=128, BN=128, BK=64, stages=3, threads=256, fused=False):
    """C = A * transpose(B)."""

    @T.prim_func
    def kernel(
        A: T.Tensor((M, K), HALF),
        B: T.Tensor((N, K), HALF),
        Bias: T.Tensor((N,), HALF),
        C: T.Tensor((M, N), HALF),
    ):
        with T.Kernel(T.ceildiv(M, BM), T.ceildiv(N, BN), threads=threads) as (m, n):
            a = T.alloc_shared((BM, BK), HALF)
            b = T.alloc_shared((BN, BK), HALF)
            total = T.alloc_fragment((BM, BN), FLOAT)
            T.clear(total)
            for k in T.Pipelined(T.ceildiv(K, BK), num_stages=stages):
                T.copy(A[m * BM, k * BK], a)
                T.copy(B[n * BN, k * BK], b)
                T.gemm(a, b, total, transpose_B=True)
            if fused:
                for i, j in T.Parallel(BM, BN):
                    biased = total[i, j] + Bias[n * BN + j]
                    total[i, j] = biased / (1 + T.exp(-biased))
            T.copy(total, C[m * BM, n * BN])

    return kernel


@tilelang.jit
def matmul_by_hand(M, N, K, BM=128, BN=128, BK=64, stages=2):
    """Warp specialisation with the kernel's own barriers."""
    rows, steps = T.ceildiv(M, BM), T.ceildiv(K, BK)

    @T.prim_func
    def kernel(A: T.Tensor((M, K), HALF), B: T.Tensor((N, K), HALF), C: T.Tensor((M, N), HALF)):
        with T.Kernel(rows, T.ceildiv(N, BN), threads=256) as (m, n):
            a = T.alloc_shared((stages, BM, BK), HALF)
            b = T.alloc_shared((stages, BN, BK), HALF)
            total = T.alloc_fragment((BM, BN), FLOAT)
            full = T.alloc_barrier([128] * stages)
            empty = T.alloc_barrier([128] * stages)
            with T.ws(1):
                for k in T.serial(steps):
                    T.mbarrier_wait_parity(empty[k % stages], (k // stages + 1) % 2)
                    T.tma_copy(
                        A[m * BM : (m + 1) * BM, k * BK : (k + 1) * BK],
                        a[k % stages, :, :],
                        barrier=full[k % stages],
                    )
                    T.tma_copy(
                        B[n * BN : (n + 1) * BN, k * BK : (k + 1) * BK],
                        b[k % stages, :, :],
                        barrier=full[k % stages],
                    )
                    T.mbarrier_arrive(full[k % stages])
            with T.ws(0):
                T.clear(total)
                for k in T.serial(steps):
                    T.mbarrier_wait_parity(full[k % stages], k // stages % 2)
                    T.gemm(a[k % stages, :, :], b[k % stages, :, :], total, transpose_B=True)
                    T.mbarrier_arrive(empty[k % stages])
                T.copy(total, C[m * BM, n * BN])

    return kernel


@tilelang.jit
def matmul_blackwell(M, N, K, BM=128, BN=128, BK=64, stages=3):
    """The accumulator lives in tensor memory."""

    @T.prim_func
    def kernel(A: T.Tensor((M, K), HALF), B: T.Tensor((N, K), HALF), C: T.Tensor((M, N), HALF)):
        with T.Kernel(T.ceildiv(M, BM), T.ceildiv(N, BN), threads=128) as (m, n):
            a = T.alloc_shared((BM, BK), HALF)
            b = T.alloc_shared((BN, BK), HALF)
            total = T.alloc_tmem((BM, BN), FLOAT)
            done = T.alloc_barrier(1)
            drained = T.alloc_fragment((BM, BN), FLOAT)
            staged = T.alloc_shared((BM, BN), HALF)
            for k in T.Pipelined(T.ceildiv(K, BK), num_stages=stages):
                T.copy(A[m * BM, k * BK], a)
                T.copy(B[n * BN, k * BK], b)
                T.tcgen05_gemm(a, b, total, transpose_B=True, mbar=done, clear_accum=k == 0)
                T.mbarrier_wait_parity(done, k % 2)
            T.copy(total, drained)
            T.copy(drained, staged)
            T.copy(staged, C[m * BM, n * BN])

    return kernel


@tilelang.jit
def matmul_persistent(M, N, K):
    """A CTA for each SM. B is stored by rows of N, and copied element by element."""
    ctas = driver.get_num_sms()

    @T.prim_func
    def kernel(A: T.Tensor((M, K), HALF), B: T.Tensor((K, N), HALF), C: T.Tensor((M, N), HALF)):
        with T.Kernel(ctas, threads=128) as cta:
            a = T.alloc_shared((128, 64), HALF)
            b = T.alloc_shared((64, 128), HALF)
            total = T.alloc_fragment((128, 128), FLOAT)
            for m, n in T.Persistent([T.ceildiv(M, 128), T.ceildiv(N, 128)], ctas, cta):
                T.clear(total)
                for k in T.Pipelined(T.ceildiv(K, 64), num_stages=3):
                    T.copy(A[m * 128, k * 64], a)
                    for i, j in T.Parallel(64, 128):
                        b[i, j] = B[k * 64 + i, n * 128 + j]
                    T.gemm(a, b, total)
                T.copy(total, C[m * 128, n * 128])

    return kernel


@tilelang.jit
def matmul_sparse(tiles, steps):
    """Skips the blocks that a mask leaves out, and visits its tiles in panels."""
    M, K = tiles * 128, steps * 64

    @T.prim_func
    def kernel(
        A: T.Tensor((M, K), HALF),
        B: T.Tensor((M, K), HALF),
        Kept: T.Tensor((steps,), "bool"),
        C: T.Tensor((M, M), HALF),
    ):
        with T.Kernel(tiles, tiles, threads=128) as (m, n):
            a = T.alloc_shared((128, 64), HALF)
            b = T.alloc_shared((128, 64), HALF)
            total = T.alloc_fragment((128, 128), FLOAT)
            T.use_swizzle(3)
            T.clear(total)
            for k in T.Pipelined(steps, num_stages=2):
                if Kept[k]:
                    T.copy(A[m * 128, k * 64], a)
                    T.copy(B[n * 128, k * 64], b)
                    T.gemm(a, b, total, transpose_B=True)
            T.copy(total, C[m * 128, n * 128])

    return kernel


@tilelang.jit
def gemv(K):
    """Written thread by thread, for any number of rows."""
    N = T.dynamic("N")

    @T.prim_func
    def kernel(X: T.Tensor((K,), FLOAT), W: T.Tensor((N, K), FLOAT), Y: T.Tensor((N,), FLOAT)):
        with T.Kernel(T.ceildiv(N, 4), threads=(32, 4)) as block:
            lane, row = T.get_thread_binding(0), block * 4 + T.get_thread_binding(1)
            total = T.alloc_local((1,), FLOAT)
            T.clear(total)
            for k in T.serial(K // 128):
                for v in T.serial(4):
                    total[0] += X[k * 128 + lane * 4 + v] * W[row, k * 128 + lane * 4 + v]
            T.atomic_add(Y[row], total[0])

    return kernel


@T.macro
def online_softmax(scores, shares, out, peak, before, fade, summed, weight):
    T.copy(peak, before)
    T.reduce_max(scores, peak, dim=1, clear=False)
    for i in T.Parallel(scores.shape[0]):
        fade[i] = T.exp2(before[i] - peak[i])
    for i, j in T.Parallel(*scores.shape):
        scores[i, j] = T.exp2(scores[i, j] * 0.125 - peak[i])
    T.reduce_sum(scores, summed, dim=1)
    for i in T.Parallel(scores.shape[0]):
        weight[i] = weight[i] * fade[i] + summed[i]
    T.copy(scores, shares)
    for i, j in T.Parallel(*out.shape):
        out[i, j] *= fade[i]


def row_statistics(rows):
    return [T.alloc_fragment((rows,), FLOAT) for _ in range(5)]


@tilelang.jit
def attention(H, L, D=128, BM=128, BN=64, stages=2, threads=256):
    """Causal flash attention."""
    shape, by_rows = (H, L, D), T.GemmWarpPolicy.FullRow

    @T.prim_func
    def kernel(
        Q: T.Tensor(shape, HALF),
        K: T.Tensor(shape, HALF),
        V: T.Tensor(shape, HALF),
        Out: T.Tensor(shape, HALF),
    ):
        with T.Kernel(T.ceildiv(L, BM), H, threads=threads) as (m, h):
            q = T.alloc_shared((BM, D), HALF)
            k = T.alloc_shared((BN, D), HALF)
            v = T.alloc_shared((BN, D), HALF)
            scores = T.alloc_fragment((BM, BN), FLOAT)
            shares = T.alloc_fragment((BM, BN), HALF)
            out = T.alloc_fragment((BM, D), FLOAT)
            peak, before, fade, summed, weight = row_statistics(BM)
            T.copy(Q[h, m * BM : (m + 1) * BM, :], q)
            T.clear(out)
            T.clear(weight)
            T.fill(peak, -T.infinity(FLOAT))
            for n in T.Pipelined(T.ceildiv((m + 1) * BM, BN), num_stages=stages):
                T.copy(K[h, n * BN : (n + 1) * BN, :], k)
                for i, j in T.Parallel(BM, BN):
                    scores[i, j] = T.if_then_else(m * BM + i >= n * BN + j, 0, -T.infinity(FLOAT))
                T.gemm(q, k, scores, transpose_B=True, policy=by_rows)
                online_softmax(scores, shares, out, peak, before, fade, summed, weight)
                T.copy(V[h, n * BN : (n + 1) * BN, :], v)
                T.gemm(shares, v, out, policy=by_rows)
            for i, j in T.Parallel(BM, D):
                out[i, j] /= weight[i]
            T.copy(out, Out[h, m * BM : (m + 1) * BM, :])

    return kernel


@tilelang.jit
def decode(H, L, split, G=64, D=128, BN=64, ragged=False):
    """One token's G query heads against one slice of a KV head."""
    cache, by_rows = (H, L, D), T.GemmWarpPolicy.FullRow

    @T.prim_func
    def kernel(
        Q: T.Tensor((H, G, D), HALF), K: T.Tensor(cache, HALF), V: T.Tensor(cache, HALF),
        Lengths: T.Tensor((H,), "int32"), Partial: T.Tensor((H, split, G, D), FLOAT),
    ):  # fmt: skip
        with T.Kernel(H, split, threads=128) as (h, part):
            q = T.alloc_shared((G, D), HALF)
            k = T.alloc_shared((BN, D), HALF)
            v = T.alloc_shared((BN, D), HALF)
            scores = T.alloc_fragment((G, BN), FLOAT)
            shares = T.alloc_fragment((G, BN), HALF)
            out = T.alloc_fragment((G, D), FLOAT)
            peak, before, fade, summed, weight = row_statistics(G)
            share = (Lengths[h] if ragged else L) // split
            T.copy(Q[h, :, :], q)
            T.clear(out)
            T.clear(weight)
            T.fill(peak, -T.infinity(FLOAT))
            for n in T.Pipelined(T.ceildiv(share, BN), num_stages=2):
                T.copy(K[h, part * share + n * BN : part * share + (n + 1) * BN, :], k)
                T.gemm(q, k, scores, transpose_B=True, policy=by_rows, clear_accum=True)
                online_softmax(scores, shares, out, peak, before, fade, summed, weight)
                T.copy(V[h, part * share + n * BN : part * share + (n + 1) * BN, :], v)
                T.gemm(shares, v, out, policy=by_rows)
            for i, j in T.Parallel(G, D):
                Partial[h, part, i, j] = out[i, j] / weight[i]

    return kernel


@tilelang.jit
def mla_decode(batch, L, H=128, D=512, R=64, BH=64, BN=64):
    """Every head shares one latent cache, which serves as keys and as values."""
    by_columns = T.GemmWarpPolicy.FullCol

    @T.prim_func
    def kernel(
        Q: T.Tensor((batch, H, D), HALF), QRope: T.Tensor((batch, H, R), HALF),
        KV: T.Tensor((batch, L, D), HALF), KRope: T.Tensor((batch, L, R), HALF),
        Out: T.Tensor((batch, H, D), HALF),
    ):  # fmt: skip
        with T.Kernel(H // BH, batch, threads=256) as (h, b):
            q = T.alloc_shared((BH, D), HALF)
            q_rope = T.alloc_shared((BH, R), HALF)
            kv = T.alloc_shared((BN, D), HALF)
            k_rope = T.alloc_shared((BN, R), HALF)
            shares = T.alloc_shared((BH, BN), HALF)
            scores = T.alloc_fragment((BH, BN), FLOAT)
            out = T.alloc_fragment((BH, D), FLOAT)
            peak, before, fade, summed, weight = row_statistics(BH)
            T.copy(Q[b, h * BH : (h + 1) * BH, :], q)
            T.copy(QRope[b, h * BH : (h + 1) * BH, :], q_rope)
            T.clear(out)
            T.clear(weight)
            T.fill(peak, -T.infinity(FLOAT))
            for n in T.Pipelined(T.ceildiv(L, BN), num_stages=2):
                T.copy(KV[b, n * BN : (n + 1) * BN, :], kv)
                T.copy(KRope[b, n * BN : (n + 1) * BN, :], k_rope)
                T.gemm(q, kv, scores, transpose_B=True, policy=by_columns, clear_accum=True)
                T.gemm(q_rope, k_rope, scores, transpose_B=True, policy=by_columns)
                online_softmax(scores, shares, out, peak, before, fade, summed, weight)
                T.gemm(shares, kv, out, policy=by_columns)
            for i, j in T.Parallel(BH, D):
                out[i, j] /= weight[i]
            T.copy(out, q)
            T.copy(q, Out[b, h * BH : (h + 1) * BH, :])

    return kernel


@tilelang.jit
def rmsnorm(rows, width, BM=2):
    @T.prim_func
    def kernel(
        X: T.Tensor((rows, width), HALF),
        Gain: T.Tensor((width,), HALF),
        Y: T.Tensor((rows, width), HALF),
    ):
        with T.Kernel(T.ceildiv(rows, BM), threads=128) as m:
            x = T.alloc_fragment((BM, width), FLOAT)
            squares = T.alloc_fragment((BM, width), FLOAT)
            total = T.alloc_fragment((BM,), FLOAT)
            T.copy(X[m * BM, 0], x)
            for i, j in T.Parallel(BM, width):
                squares[i, j] = x[i, j] * x[i, j]
            T.reduce_sum(squares, total, dim=1)
            for i in T.Parallel(BM):
                total[i] = T.rsqrt(total[i] / width + 1e-6)
            for i, j in T.Parallel(BM, width):
                Y[m * BM + i, j] = x[i, j] * total[i] * Gain[j]

    return kernel


@tilelang.jit
def softmax(X, BM: int = 2):
    """In the eager style, whose sizes come from its tensors."""
    rows, width = T.const("rows, width")
    X: T.Tensor((rows, width), HALF)
    Y = T.empty((rows, width), HALF)
    with T.Kernel(T.ceildiv(rows, BM), threads=128) as m:
        x = T.alloc_fragment((BM, width), FLOAT)
        row = T.alloc_fragment((BM,), FLOAT)
        T.copy(X[m * BM, 0], x)
        T.reduce_max(x, row, dim=1)
        for i, j in T.Parallel(BM, width):
            x[i, j] = T.exp(x[i, j] - row[i])
        T.reduce_sum(x, row, dim=1)
        for i, j in T.Parallel(BM, width):
            x[i, j] /= row[i]
        T.copy(x, Y[m * BM, 0])
    return Y


@tilelang.jit
def copy_by_group(groups):
    """Each CTA searches for its group. A second kernel then clears the table."""

    @T.prim_func
    def kernel(
        Starts: T.Tensor((groups,), "int32"),
        W: T.Tensor((groups, 1024), HALF),
        Y: T.Tensor((8, 1024), HALF),
    ):
        with T.Kernel(8, threads=128) as cta:
            group = T.alloc_var("int32", init=0)
            for i in T.serial(groups):
                group = T.if_then_else(Starts[i] <= cta, i, group)
            T.copy(W[group, :], Y[cta, :])
        with T.Kernel(1, threads=32):
            for i in T.Parallel(groups):
                Starts[i] = 0

    return kernel


@tilelang.jit
def with_extern(size):
    @T.prim_func
    def kernel(X: T.Tensor((size,), FLOAT)):
        with T.Kernel(1, threads=128):
            for i in T.Parallel(size):
                X[i] = T.call_extern(FLOAT, "j0f", X[i])

    return kernel


@tilelang.jit(out_idx=-1)
def requantise(width, BM=16):
    """Scales rows of fp4, as many as it is given."""
    rows, FP4 = T.dynamic("rows"), "float4_e2m1fn"

    @T.prim_func
    def kernel(
        X: T.Tensor((rows, width), FP4),
        Scales: T.Tensor((rows, width // 32), "float8_e8m0fnu"),
        Y: T.Tensor((rows, width), FP4),
    ):
        with T.Kernel(T.ceildiv(rows, BM), threads=128) as m:
            for i, j in T.Parallel(BM, width):
                scale = T.cast(Scales[m * BM + i, j // 32], FLOAT)
                Y[m * BM + i, j] = T.cast(X[m * BM + i, j], FLOAT) * scale

    return kernel


@tilelang.jit(out_idx=-1)
def convert(source, target):
    size = T.dynamic("size")

    @T.prim_func
    def kernel(X: T.Tensor((size,), source), Y: T.Tensor((size,), target)):
        with T.Kernel(T.ceildiv(size, 4096), threads=128) as part:
            for i in T.Parallel(4096):
                Y[part * 4096 + i] = X[part * 4096 + i]

    return kernel
