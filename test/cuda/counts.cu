// Kernels whose counts have closed forms, kernels made for each finding, and faulty ones. The
// argument chooses a case. A comment in brackets names a line that run.sh expects to be told of.
#include "common.cuh"

#include <cassert>
#include <cstdio>
#include <string>

constexpr int N = 1 << 20, THREADS = 256;

__global__ void saxpy(float a, const float *x, float *y) {
    y[place()] += a * x[place()];
}

__global__ void horner(double *values, int degree) {
    int cta = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x,
        at = (cta * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    double x = values[at], sum = 1;
    for (int i = 0; i < degree; i++)
        sum = sum * x + 1;
    values[at] = sum;
}

__global__ void divide(float *values, float by) {
    if (place() < 1000)
        values[place()] /= by;
}

// A CTA's work grows with its index, so a sample has to be spread over the grid.
__global__ void ramp(float *values, int ctas_per_trip) {
    float x = values[place()], sum = 1;
    for (int i = 0; i < blockIdx.x / ctas_per_trip; i++)
        sum = sum * x + 1;
    values[place()] = sum;
}

__global__ void follow(const float *values, float *marks) {
    if (values[place()] > 0) // [steered]
        marks[place()] = 1;
}

__global__ void strided(const float *from, float *to) {
    float value = from[place() * 16]; // [uncoalesced]
    to[place()] = value;
}

template <int PITCH> __global__ void transpose(float *values) {
    __shared__ float tile[32 * PITCH];
    for (int row = threadIdx.x / 32; row < 32; row += THREADS / 32)
        tile[row * PITCH + threadIdx.x % 32] =
            values[blockIdx.x * 1024 + row * 32 + threadIdx.x % 32];
    __syncthreads();
    for (int row = threadIdx.x / 32; row < 32; row += THREADS / 32) {
        float value = tile[threadIdx.x % 32 * PITCH + row]; // [conflicts]
        values[blockIdx.x * 1024 + row * 32 + threadIdx.x % 32] = value;
    }
}

// With a run of 32, whole warps take one way.
template <int RUN> __global__ void branch(float *values) {
    float x = values[place()];
    if (threadIdx.x / RUN % 4 == 0) // [divergence]
#pragma unroll
        for (int i = 0; i < 200; i++)
            x = x * x + 1;
    values[place()] = x;
}

template <int BINS> __global__ void tally(int *bins) {
    atomicAdd(&bins[place() % BINS], threadIdx.x); // [atomics]
}

__global__ void indexed(int *values) {
    int own[32] = {}, first = values[place()];
#pragma unroll 1
    for (int i = 0; i < 64; i++)
        own[(first + i) % 32] += i; // [local_memory]
    values[place()] = own[first % 32];
}

__global__ void hoard(float *values) {
    extern __shared__ float room[];
    room[threadIdx.x] = values[place()];
    __syncthreads();
    values[place()] = room[threadIdx.x ^ 1];
}

__global__ void few(float *values) {
    for (int i = place(); i < N; i += gridDim.x * blockDim.x)
        values[i] += 1;
}

__global__ void poke(float *values, long long at) {
    if (place() == 37)
        values[at] = 1; // [store]
}

__global__ void peek(float *values, long long at) {
    if (place() == 37)
        values[0] = 1 + values[at]; // [load]
}

__global__ void poke_shared(float *values, int at) {
    __shared__ float own[32];
    own[threadIdx.x + at] = 1; // [shared]
    __syncthreads();
    values[threadIdx.x] = own[threadIdx.x];
}

__global__ void endless(volatile float *values) {
    while (values[0] == 0) // [endless]
        values[1] = 1;
}

__global__ void deadlock() {
    asm volatile("bar.sync %0, 64;" ::"r"(threadIdx.x / 32)); // [deadlock]
}

__global__ void insist(int value) {
    assert(threadIdx.x != value); // [assert]
}

__global__ void sample(cudaTextureObject_t texture, float *to) {
    *to = tex1Dfetch<float>(texture, 0);
}

// This file is compiled for sm_90a and for sm_100a.
__global__ void by_tma(float *from) {
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], 16;" ::"l"(from));
}

__global__ void by_wgmma() {
#if __CUDA_ARCH__ == 900
    asm volatile("wgmma.fence.sync.aligned;");
#endif
}

__global__ void by_tcgen05() {
#if __CUDA_ARCH__ >= 1000
    asm volatile("tcgen05.fence::before_thread_sync;");
#endif
}

void closed_forms() {
    float *x = zeros(16 * N), *y = zeros(16 * N);
    saxpy<<<16 * N / THREADS, THREADS>>>(2, x, y);
    double *values = zeros<double>(N);
    for (int i = 0; i < 3; i++)
        horner<<<dim3(5, 3, 2), dim3(16, 4)>>>(values, 21);
    divide<<<4, THREADS>>>(zeros(N), 3);
}

void sampled() {
    float *values = zeros(8 * N), first;
    ramp<<<8 * N / THREADS, THREADS>>>(values, 32);
    follow<<<4, THREADS>>>(values + 4 * N, zeros(N));
    cudaMemcpy(&first, values, sizeof first, cudaMemcpyDeviceToHost);
}

void findings() {
    float *values = zeros(16 * N);
    int *bins = zeros<int>(N), ctas = 2048;
    saxpy<<<ctas, THREADS>>>(2, values, zeros(N));
    strided<<<ctas, THREADS>>>(values, zeros(N));
    transpose<32><<<ctas, THREADS>>>(values);
    transpose<33><<<ctas, THREADS>>>(values);
    branch<1><<<ctas, THREADS>>>(values);
    branch<32><<<ctas, THREADS>>>(values);
    indexed<<<ctas, THREADS>>>(bins);
    tally<2><<<ctas, THREADS>>>(bins);
    tally<N><<<ctas, THREADS>>>(bins);
    cudaFuncSetAttribute(hoard, cudaFuncAttributeMaxDynamicSharedMemorySize, 150000);
    hoard<<<ctas, 64, 150000>>>(values);
    few<<<4, THREADS>>>(values);
}

int main(int, char **arguments) {
    std::string name = arguments[1];
    float *values = zeros(100);
    if (name == "closed_forms")
        closed_forms();
    else if (name == "sampled")
        sampled();
    else if (name == "findings")
        findings();
    else if (name == "store")
        poke<<<2, 32>>>(values, 100);
    else if (name == "wild_store")
        poke<<<2, 32>>>(values, 1ll << 50);
    else if (name == "load")
        peek<<<2, 32>>>(values, 100);
    else if (name == "wild_load")
        peek<<<2, 32>>>(nullptr, 0);
    else if (name == "misaligned")
        poke<<<2, 32>>>((float *)((char *)values + 2), 0);
    else if (name == "shared")
        poke_shared<<<1, 32>>>(values, 1);
    else if (name == "endless")
        endless<<<1, 32>>>(values);
    else if (name == "deadlock")
        deadlock<<<1, 64>>>();
    else if (name == "assert")
        insist<<<1, 32>>>(5);
    else if (name == "texture")
        sample<<<1, 1>>>(0, values);
    else if (name == "tma")
        by_tma<<<1, 1>>>(values);
    else if (name == "wgmma")
        by_wgmma<<<1, 128>>>();
    else if (name == "tcgen05")
        by_tcgen05<<<1, 32>>>();
    else
        poke<<<2, 32>>>(values, 0);
    cudaDeviceSynchronize();
    puts("the program has ended");
    return name == "failure";
}
