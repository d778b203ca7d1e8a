// Control flow, memory spaces and what threads do together, against the host.
#include "same.cuh"

#include <cassert>
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

CASE(divergence) {
    u32 value = t.z % 1000 + 1, steps = 0;
    for (; value != 1 && steps < 100; steps++)
        if (value % 2)
            value = 3 * value + 1;
        else if ((value /= 2) % 37 == 0)
            break;
    PLAIN(u32, steps);
    SAME(u32, __activemask(), ALL);
    for (int i = 0; i < t.lane % 5; i++)
        for (int j = 0; j < (int)(t.x % 7); j++) {
            if ((t.y >> j & 3) == 0)
                continue;
            if ((t.z >> (i + j) & 15) == 0)
                goto out;
            PLAIN(int, 8 * i + j);
        }
out:
    SAME(u32, __activemask(), ALL);
    if (t.lane % 3 == 0)
        return;
    SAME(u32, __ballot_sync(0xB6DB6DB6, 1), 0xB6DB6DB6);
}

// nvcc seldom makes a table of a switch, so one is also written out.
CASE(switches) {
    u32 value = t.x, index = t.z % 3;
    for (int i = 0; i < 8; i++)
        switch (t.z >> 4 * i & 7) {
        case 0:
            value += 3;
            [[fallthrough]];
        case 1:
            value *= 5;
            break;
        case 2:
            value ^= value >> 3;
            break;
        case 3:
            PLAIN(u32, value);
            continue;
        case 4:
            value = ~value;
            break;
        case 6:
            value /= i + 1;
            break;
        default:
            value--;
        }
    PLAIN(u32, value);
    ON_DEVICE(asm("{ table: .branchtargets first, second, third; brx.idx %1, table;\n"
                  "first: mov.u32 %0, 10; bra done; second: mov.u32 %0, 20; bra done;\n"
                  "third: mov.u32 %0, 30; done: }"
                  : "=r"(value)
                  : "r"(index)));
    SAME(u32, value, 10 + 10 * index);
}

template <class F> u64 sum_over(int count, F each) {
    u64 sum = 0;
    for (int i = 0; i < count; i++)
        sum += each(i);
    return sum;
}
#define SUM(count, ...) sum_over(count, [&](int i) -> u64 { return __VA_ARGS__; })

CASE(barriers) {
    ON_DEVICE(__shared__ u64 sums[THREADS]; sums[t.id] = t.x;
              for (int half = THREADS / 2; __syncthreads(), half; half /= 2) if (t.id < half)
                  sums[t.id] += sums[t.id + half]);
    SAME(u64, sums[0], SUM(THREADS, t.x_of(i)));
    SAME(int, __syncthreads_count(t.x & 1), SUM(THREADS, t.x_of(i) & 1));
    SAME(bool, __syncthreads_and(t.id != 77), false);
    SAME(bool, __syncthreads_and(t.id < THREADS), true);
    SAME(bool, __syncthreads_or(t.id == 77), true);
    SAME(bool, __syncthreads_or(t.id == THREADS), false);
    // Warp 1 hands its values to warp 0, which comes to the barrier first.
    ON_DEVICE(if (t.id / 32 == 1) {
        sums[t.lane] = t.x;
        asm volatile("bar.arrive 1, 64;" ::: "memory");
    } else if (t.id < 32) asm volatile("bar.sync 1, 64;" ::
                                           : "memory"));
    if (t.id < 32)
        SAME(u64, sums[t.id], t.x_of(32 + t.id));
    ON_DEVICE(__syncthreads());
    // Threads that have left hold nobody up.
    if (t.id >= 70)
        return;
    ON_DEVICE(sums[t.id] = t.x; __syncthreads());
    SAME(u64, sums[69 - t.id], t.x_of(69 - t.id));
}

__constant__ int primes[8] = {2, 3, 5, 7, 11, 13, 17, 19};
__device__ short squares[8] = {0, -1, -4, -9, -16, -25, -36, -49};
__device__ const short *middle = squares + 4;

template <class T> __noinline__ BOTH T exchange(T *where, T value) {
    T old = *where;
    *where = value;
    return old;
}

CASE(spaces) {
    u32 own[16];
    for (int i = 0; i < 16; i++)
        own[i] = i * (u32)t.y;
    for (int i = 0; i < 16; i++)
        own[t.z >> 4 * i & 15] += own[t.x >> 4 * i & 15];
    PLAIN(u32, own[t.lane % 16]);
    SAME(int, primes[t.lane % 8], "\2\3\5\7\13\15\21\23"[t.lane % 8]);
    SAME(int, middle[t.lane % 8 - 4], -(t.lane % 8) * (t.lane % 8));
    SAME(u64, __ldg(&t.inputs[3 * (t.id ^ 5)]), t.x_of(t.id ^ 5));

    ON_DEVICE(__shared__) uint4 wide[THREADS];
    wide[t.id] = make_uint4(t.x, t.x >> 32, t.y, t.z);
    ON_DEVICE(__syncthreads());
    SAME(int, ((int8_t *)&wide[t.id ^ 33])[t.lane % 8],
         (int8_t)(t.x_of(t.id ^ 33) >> t.lane % 8 * 8));
    SAME(int, ((u16 *)&wide[t.id ^ 33])[t.lane % 4], (u16)(t.x_of(t.id ^ 33) >> t.lane % 4 * 16));
    ON_DEVICE(__syncthreads());

    // One instruction's lanes reach three spaces.
    u32 *global = (u32 *)&t.next[8].bits, *places[] = {&own[t.z % 16], &wide[t.id].z, global},
        *place = places[t.lane % 3];
    PLAIN(u32, exchange(place, (u32)t.x));
    PLAIN(u32, exchange(place, 0u));
    SAME(int, __isLocal(place) + 2 * __isShared(place) + 4 * __isGlobal(place), 1 << t.lane % 3);
    PLAIN(u32, exchange(&wide[t.id], uint4{}).w);
}

CASE(collectives) {
    u32 a = t.x, half = t.lane < 16 ? 0xFFFF : 0xFFFF0000;
    int lane = t.lane, other = t.z % 32;
    SAME(u64, __shfl_sync(ALL, t.x, other), t.x_of_lane(other));
    SAME(u32, __shfl_sync(ALL, a, other, 8), t.x_of_lane(lane / 8 * 8 + other % 8));
    SAME(u32, __shfl_up_sync(ALL, a, 3, 16), t.x_of_lane(lane % 16 < 3 ? lane : lane - 3));
    SAME(u32, __shfl_down_sync(ALL, a, 5), t.x_of_lane(lane > 26 ? lane : lane + 5));
    SAME(u32, __shfl_xor_sync(ALL, a, 9), t.x_of_lane(lane ^ 9));
    SAME(u32, __ballot_sync(ALL, a & 1), SUM(32, (t.x_of_lane(i) & 1) << i));
    SAME(u32, __ballot_sync(half, !(a & 1)), half & SUM(32, (~t.x_of_lane(i) & 1) << i));
    SAME(bool, __any_sync(half, lane == 20), lane >= 16);
    SAME(bool, __all_sync(half, lane != 20), lane < 16);
    SAME(bool, __uni_sync(half, lane > 20), lane < 16);
    SAME(u32, __match_any_sync(ALL, t.x >> 62 << 62),
         SUM(32, (u64)(t.x_of_lane(i) >> 62 == t.x >> 62) << i));
    ON_DEVICE(int are_alike);
    SAME(u32, __match_all_sync(half, lane / 20, &are_alike), lane < 16 ? half : 0);
    SAME(bool, are_alike, lane < 16);
    SAME(u32, __reduce_add_sync(ALL, a), SUM(32, t.x_of_lane(i)));
    SAME(int, __reduce_min_sync(half, 5 - lane), lane < 16 ? -10 : -26);
    SAME(u32, __reduce_max_sync(ALL, 5u - lane), ALL);
    SAME(u32, __reduce_or_sync(half, 1u << lane), half);
    SAME(u32, __reduce_and_sync(half, ~(1u << lane)), ~half);
    SAME(u32, __reduce_xor_sync(ALL, 3u << lane), 1);
    if (lane % 2)
        SAME(u32, __shfl_xor_sync(0xAAAAAAAA, a, 2), t.x_of_lane(lane ^ 2));
    // Two branches meet at different barriers of the warp.
    ON_DEVICE(__shared__ volatile u32 posts[THREADS]);
    if (lane < 7) {
        ON_DEVICE(posts[t.id] = a; __syncwarp());
        SAME(u32, posts[t.id + 7], ~t.x_of(t.id + 7));
    } else {
        ON_DEVICE(posts[t.id] = ~a; __syncwarp());
        SAME(u32, posts[t.id - lane], t.x_of_lane(0));
    }
}

CASE(groups) {
    u32 a = t.x;
    ON_DEVICE(namespace cg = cooperative_groups;
              auto eight = cg::tiled_partition<8>(cg::this_thread_block()));
    SAME(u64, cg::reduce(eight, t.x, cg::plus<u64>()), SUM(8, t.x_of_lane(t.lane / 8 * 8 + i)));
    SAME(u32, cg::inclusive_scan(eight, a), SUM(t.lane % 8 + 1, t.x_of_lane(t.lane - i)));
    if (a & 1) {
        ON_DEVICE(auto odd = cg::coalesced_threads());
        SAME(u32, odd.thread_rank(), SUM(t.lane, t.x_of_lane(i) & 1));
        SAME(u64, cg::reduce(odd, t.x, cg::plus<u64>()),
             SUM(32, t.x_of_lane(i) & 1 ? t.x_of_lane(i) : 0));
    }
}

struct Record {
    char tag;
    double weight;
    short parts[5];
};

__noinline__ BOTH Record turned(Record from, int8_t step) {
    from.parts[step & 3] += step;
    return {(char)(from.tag + 1), -from.weight, {from.parts[3], from.parts[2], from.parts[1]}};
}

__noinline__ BOTH u32 fibonacci(u32 n) {
    volatile u32 kept[2] = {n - 1, n - 2};
    return n < 2 ? n : fibonacci(kept[n % 2]) + fibonacci(kept[1 - n % 2]);
}

struct Shape {
    int side;
    BOTH Shape(int side) : side(side) {
    }
    virtual BOTH int area() const {
        return side * side;
    }
};
struct Triangle : Shape {
    using Shape::Shape;
    BOTH int area() const override {
        return side * (side + 1) / 2;
    }
};
__noinline__ BOTH int area_of(const Shape *shape) {
    return shape->area();
}

CASE(calls) {
    Record made = turned({(char)t.x, (double)t.y, {1, 2, 3, (short)t.z, 5}}, t.z >> 8);
    PLAIN(int, made.tag + made.parts[0] + 3 * made.parts[1] + 5 * made.parts[2]);
    PLAIN(double, made.weight);
    PLAIN(u32, fibonacci(t.z % 9));
    SAME(u32, __activemask(), ALL);
    Shape square(t.lane);
    Triangle triangle(t.id);
    PLAIN(int, area_of(t.z & 1 ? &square : &triangle));
    u64 *block = (u64 *)malloc(8 * (1 + t.lane));
    for (int i = 0; i <= t.lane; i++)
        block[i] = t.x + i;
    ON_DEVICE(__syncthreads());
    PLAIN(u64, exchange(block + t.z % (1 + t.lane), 0ull));
    free(block);
    assert(t.id < THREADS);
}

struct Totals {
    int sum, difference, least, most, swapped, swaps, locked;
    u32 up, down, all, any, odd, largest;
    u64 wide, wide_most, tickets;
    s64 wide_least;
    float single;
    double twice;
    __half2 halves;
    __nv_bfloat16 brain;
    u16 narrow;
    int lock;
};

__device__ void update(Totals *to, int i) {
    atomicAdd(&to->sum, i);
    atomicSub(&to->difference, 2);
    atomicMin(&to->least, 50 - i);
    atomicMax(&to->most, 50 - i);
    atomicMax(&to->largest, 50u - i);
    atomicAdd(&to->swaps, atomicExch(&to->swapped, i));
    atomicInc(&to->up, 99);
    atomicDec(&to->down, 99);
    atomicOr(&to->any, 1u << i % 20);
    atomicAnd(&to->all, ~(1u << i % 20));
    atomicXor(&to->odd, i * i);
    atomicAdd(&to->tickets, atomicAdd(&to->wide, 1ull << 31) >> 31);
    atomicMax(&to->wide_most, (u64)i << 40);
    atomicMin(&to->wide_least, -((s64)i << 40));
    atomicAdd(&to->single, 0.5f);
    atomicAdd(&to->twice, 0.25);
    atomicAdd(&to->halves, __half2(1.0f, -2.0f));
    if (i < 100)
        atomicAdd(&to->brain, __nv_bfloat16(1.0f));
    for (u16 seen = 0, old; (old = atomicCAS(&to->narrow, seen, seen + 3)) != seen;)
        seen = old;
    // The lanes of one warp contend for the lock too.
    while (atomicCAS(&to->lock, 0, 1))
        continue;
    __threadfence();
    *(volatile int *)&to->locked += 1;
    __threadfence();
    atomicExch(&to->lock, 0);
}

__global__ void atomics(Totals *totals) {
    __shared__ Totals own;
    if (!threadIdx.x)
        own = totals[1];
    __syncthreads();
    update(totals, blockIdx.x * THREADS + threadIdx.x);
    update(&own, threadIdx.x);
    __syncthreads();
    if (!threadIdx.x && !blockIdx.x)
        totals[2] = own;
}

void check_totals(const Totals &got, int n) {
    u32 odd = 0;
    for (int i = 0; i < n; i++)
        odd ^= i * i;
    int sum = n * (n - 1) / 2;
    CHECK(got.sum == sum && got.difference == -2 * n && got.swaps + got.swapped == sum);
    CHECK(got.least == 51 - n && got.most == 50 && got.largest == ALL);
    CHECK(got.up == n % 100 && got.down == 100 - n % 100);
    CHECK(got.any == 0xFFFFF && got.all == 0xFFF00000 && got.odd == odd);
    CHECK(got.wide == (u64)n << 31 && got.tickets == sum);
    CHECK(got.wide_most == (u64)(n - 1) << 40 && got.wide_least == -(s64)got.wide_most);
    CHECK(got.single == n / 2 && got.twice == n / 4 && (float)got.brain == 100);
    CHECK((float)got.halves.x == n && (float)got.halves.y == -2 * n);
    CHECK(got.narrow == 3 * n && got.locked == n && !got.lock);
}

void test_atomics() {
    Totals *totals = zeros<Totals>(3);
    totals[0].all = totals[1].all = ALL;
    atomics<<<CTAS, THREADS>>>(totals);
    cudaDeviceSynchronize();
    check_totals(totals[0], CTAS * THREADS);
    check_totals(totals[2], THREADS);
}

// Each round takes a value from the next CTA, which has to have run.
__global__ void rotate(int *values, int rounds) {
    cooperative_groups::grid_group grid = cooperative_groups::this_grid();
    int own = grid.thread_rank(), value = own;
    for (int round = 0; round < rounds; round++) {
        values[own] = value;
        grid.sync();
        value = values[(own + THREADS) % grid.size()];
        grid.sync();
    }
    values[own] = value;
}

void test_grid_barrier() {
    int ctas = 20, rounds = 3, *values = zeros<int>(ctas * THREADS);
    void *arguments[] = {&values, &rounds};
    CHECK(cudaLaunchCooperativeKernel((void *)rotate, ctas, THREADS, arguments) == cudaSuccess);
    cudaDeviceSynchronize();
    CHECK(SUM(ctas * THREADS, values[i] != (i + rounds * THREADS) % (ctas * THREADS)) == 0);
}

__global__ void places(u32 *to) {
    extern __shared__ u32 dynamic[];
    __shared__ u32 fixed[30];
    int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x,
        cta = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    dynamic[thread] = thread;
    fixed[thread] = 30 * cta;
    __syncthreads();
    to[30 * cta + 29 - thread] = dynamic[29 - thread] + fixed[29 - thread];
}

void test_places() {
    u32 *values = zeros<u32>(24 * 30);
    places<<<dim3(2, 3, 4), dim3(5, 3, 2), 30 * sizeof(u32)>>>(values);
    cudaDeviceSynchronize();
    CHECK(SUM(24 * 30, values[i] != i) == 0);
}

__global__ void print(int value) {
    if (threadIdx.x == 3)
        printf("printed %d|%5u|%-4x|%lld|%c|%s|%.2f|%e|%%\n", -value, value, 255, -1ll << 40, 'z',
               "text", value / 4.0f, 1e10);
}

int main() {
    COMPARE(divergence);
    COMPARE(switches);
    COMPARE(barriers);
    COMPARE(spaces);
    COMPARE(collectives);
    COMPARE(groups);
    COMPARE(calls);
    test_atomics();
    test_grid_barrier();
    test_places();
    print<<<1, 8>>>(7);
    return finish();
}
