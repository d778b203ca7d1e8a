// What the examples share: arrays on the device, and a check against the host.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <vector>

// Small whole numbers keep every sum exact, in any order and in half precision too.
inline std::vector<float> small_numbers(size_t count, unsigned seed) {
    std::vector<float> values(count);
    for (float &value : values) {
        seed = seed * 1664525 + 1013904223;
        value = (int)(seed >> 29) - 4;
    }
    return values;
}

template <class T = float> T *on_device(const std::vector<float> &values) {
    std::vector<T> converted(values.begin(), values.end());
    T *copy;
    cudaMalloc(&copy, values.size() * sizeof(T));
    cudaMemcpy(copy, converted.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice);
    return copy;
}

// Compares some thousands of results with `wanted(index)`, ends the program if one differs, and
// clears them for the next kernel.
template <class F> void check(const char *name, float *results, size_t count, F wanted) {
    std::vector<float> got(count);
    cudaError_t error =
        cudaMemcpy(got.data(), results, count * sizeof(float), cudaMemcpyDeviceToHost);
    size_t wrong = 0;
    for (size_t i = 0; i < count; i += count / 10000 * 2 + 1)
        wrong += got[i] != wanted(i);
    printf("%s: %s\n", name, error ? cudaGetErrorString(error) : wrong ? "WRONG" : "correct");
    if (error || wrong)
        exit(1);
    cudaMemset(results, 0, count * sizeof(float));
}

// The arguments are [SIZE [check]]. Large launches are sampled unless tilesim has --exact, and then
// their results mean nothing, so only a small size is checked unasked.
struct Options {
    int size;
    bool checks;
};

inline Options read_options(int count, char **arguments, int usual, int small, int multiple) {
    int size = count > 1 ? atoi(arguments[1]) : usual;
    if (size <= 0 || size % multiple) {
        fprintf(stderr, "usage: %s [SIZE [check]], where SIZE is a multiple of %d\n", arguments[0],
                multiple);
        exit(1);
    }
    return {size, count > 2 || size <= small};
}
