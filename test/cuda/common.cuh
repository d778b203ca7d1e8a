// What the programs that are only counted and timed have in common.
#pragma once

template <class T = float> T *zeros(size_t count) {
    T *made;
    cudaMalloc(&made, count * sizeof(T));
    cudaMemset(made, 0, count * sizeof(T));
    return made;
}

__device__ inline int place() {
    return blockIdx.x * blockDim.x + threadIdx.x;
}
