"""TileLang kernels whose course depends on their arguments and on integers that they compute."""

import tilelang
import tilelang.language as T

HALF, FLOAT, INT = "float16", "float32", "int32"
WIDTH = 256


def Rows():
    return T.Tensor((64, WIDTH), FLOAT)


@tilelang.jit
def copy_live_rows(rows, width, flag):
    @T.prim_func
    def kernel(X: T.Tensor((rows, width), HALF), Y: T.Tensor((rows, width), HALF), live: T.int32):
        with T.Kernel(live, threads=128) as row:
            T.copy(X[row, :], Y[row, :])

    return kernel


@tilelang.jit
def copy_segments(X, Starts, Y, extra: T.int32):
    """In the eager style, with sizes and a stride that are known only at launch."""
    rows, segments, stride = T.dynamic("rows, segments, stride")
    X: T.StridedTensor((rows, WIDTH), (stride, 1), FLOAT)
    Starts: T.Tensor((segments + 1,), INT)
    Y: T.Tensor((rows, WIDTH), FLOAT)
    with T.Kernel(segments, threads=64) as segment:
        for row in T.serial(Starts[segment], Starts[segment + 1] + extra):
            T.copy(X[row, :], Y[row, :])


@T.prim_func
def doubling(X: Rows(), Y: Rows()):
    """CTA b copies rows b + 1, 2(b + 1), 4(b + 1) and so on."""
    with T.Kernel(3, threads=64) as cta:
        row = T.alloc_var(INT, init=cta + 1)
        while row < 64:
            T.copy(X[row, :], Y[row, :])
            row *= 2


@T.prim_func
def bisection(Starts: T.Tensor((8,), INT), X: Rows(), Y: Rows()):
    """Each CTA copies the row whose number is that of its segment."""
    with T.Kernel(64, threads=64) as cta:
        low, high = T.alloc_var(INT, init=0), T.alloc_var(INT, init=8)
        while high - low > 1:
            middle = (low + high) // 2
            if Starts[middle] <= cta:
                low = middle
            else:
                high = middle
        T.copy(X[low, :], Y[cta, :])


@T.prim_func
def until_marked(Marks: T.Tensor((64,), INT), X: Rows(), Y: Rows()):
    """Copies rows up to the first mark, and then as many again."""
    with T.Kernel(1, threads=64):
        count = T.alloc_var(INT, init=0)
        for row in T.serial(32):
            if Marks[row] != 0:
                break
            T.copy(X[row, :], Y[row, :])
            count += 1
        for row in T.serial(count):
            T.copy(X[32 + row, :], Y[32 + row, :])


@T.prim_func
def compact(Marks: T.Tensor((64,), INT), X: Rows(), Y: Rows()):
    with T.Kernel(1, threads=64):
        count = T.alloc_var(INT, init=0)
        for row in T.serial(64):
            if Marks[row] == 0:
                continue
            T.copy(X[row, :], Y[count, :])
            count += 1
        T.copy(X[count, :], Y[count, :])


@T.prim_func
def until_small(X: Rows(), Y: Rows()):
    with T.Kernel(1, threads=64):
        row = T.alloc_var(INT, init=0)
        while X[row, 0] > 0.5:
            T.copy(X[row, :], Y[row, :])
            row += 1


@T.prim_func
def strided_by_threads(X: T.Tensor((1024,), FLOAT), Y: T.Tensor((1024,), FLOAT), size: T.int32):
    with T.Kernel(1, threads=128):
        at = T.alloc_var(INT, init=T.get_thread_binding())
        while at < size:
            Y[at] = X[at] * 2
            at += 128


@T.prim_func
def leaves_early(Lengths: T.Tensor((64,), INT), X: Rows(), Y: Rows()):
    with T.Kernel(64, threads=64) as row:
        if row >= 48:
            T.evaluate(T.call_intrin("void", "tirx.thread_return"))
        if Lengths[row] == 0:
            T.evaluate(T.call_intrin("void", "tirx.thread_return"))
        T.copy(X[row, :], Y[row, :])


@T.prim_func
def through_a_workspace(X: Rows(), Y: Rows()):
    between = T.alloc_global((64, WIDTH), FLOAT)
    with T.Kernel(64, threads=64) as row:
        for j in T.Parallel(WIDTH):
            between[row, j] = X[row, j] * 2
    with T.Kernel(32, threads=64) as row:
        T.copy(between[row, :], Y[row, :])


@T.prim_func
def gather_in_stages(Picks: T.Tensor((4, 8), INT), X: Rows(), Y: T.Tensor((4, 8, WIDTH), FLOAT)):
    """The indices pass through a pipeline's ring in shared memory."""
    with T.Kernel(1, threads=128):
        picks = T.alloc_shared((8,), INT)
        for step in T.Pipelined(4, num_stages=2):
            T.copy(Picks[step, :], picks)
            for i, j in T.Parallel(8, WIDTH):
                Y[step, i, j] = X[picks[i], j]


@T.prim_func
def from_pointers(Sources: T.Tensor((4,), T.ptr), Y: Rows()):
    with T.Kernel(4, 16, threads=64) as (table, row):
        source = T.make_tensor(Sources[table], (16, WIDTH), FLOAT)
        T.copy(source[row, :], Y[table * 16 + row, :])


@T.prim_func
def outside_a_window(Y: Rows(), start: T.int32, end: T.int32):
    with T.Kernel(64, threads=64) as row:
        for part in T.serial(4):
            at = part * 64 + T.get_thread_binding()
            if at < start or at >= end:
                Y[row, at] = 0


@T.prim_func
def after_a_flag(Flag: T.Tensor((1,), INT), X: Rows(), Y: Rows()):
    with T.Kernel(8, threads=64) as row:
        if T.get_thread_binding() == 0:
            seen = T.alloc_var(INT, init=T.atomic_load(Flag[0], memory_order="acquire"))
            while seen < row:
                seen = T.atomic_load(Flag[0], memory_order="acquire")
        T.sync_threads()
        T.copy(X[row, :], Y[row, :])


@T.prim_func
def advances(Places: T.Tensor((8,), INT), X: Rows(), Y: Rows()):
    with T.Kernel(8, threads=64) as cta:
        place = Places[cta]
        T.copy(X[cta, :], Y[place, :])
        Places[cta] = place + 1


@tilelang.jit
def nested_sums(levels, is_butterfly):
    """Each thread adds its own values, in loops whose bounds follow the outer ones' indices."""
    size = 1 << levels

    @T.prim_func
    def main(X: T.Tensor((128, size), FLOAT), Y: T.Tensor((128, size), FLOAT)):
        with T.Kernel(1, threads=128):
            own, thread = T.alloc_local((size,), FLOAT), T.get_thread_binding(0)
            for i in T.serial(size):
                own[i] = X[thread, i]
            if is_butterfly:
                for i in T.serial(levels):
                    for j in T.serial(size // (2 << i)):
                        for k in T.serial(1 << i):
                            own[j * (2 << i) + k] += own[j * (2 << i) + k + (1 << i)]
            else:
                for i in T.serial(size):
                    for j in T.serial(i):
                        for k in T.serial(j):
                            own[k] += own[j]
            for i in T.serial(size):
                Y[thread, i] = own[i]

    return main
