// CUB's scan, whose CTAs wait for earlier ones, and Thrust's sort.
#include "same.cuh"

#include <algorithm>
#include <cub/device/device_scan.cuh>
#include <numeric>
#include <thrust/execution_policy.h>
#include <thrust/sort.h>
#include <vector>

int main() {
    constexpr int COUNT = 100000;
    u32 *values = zeros<u32>(COUNT), *sums = zeros<u32>(COUNT);
    for (int i = 0; i < COUNT; i++)
        values[i] = mix(i);
    std::vector<u32> wanted(COUNT);

    size_t room_bytes = 0;
    cub::DeviceScan::InclusiveSum(nullptr, room_bytes, values, sums, COUNT);
    CHECK(cub::DeviceScan::InclusiveSum(zeros<char>(room_bytes), room_bytes, values, sums, COUNT) ==
          cudaSuccess);
    cudaDeviceSynchronize();
    std::partial_sum(values, values + COUNT, wanted.begin());
    CHECK(std::equal(wanted.begin(), wanted.end(), sums));

    std::partial_sort_copy(values, values + COUNT, wanted.begin(), wanted.end());
    thrust::sort(thrust::device, values, values + COUNT);
    CHECK(std::equal(wanted.begin(), wanted.end(), values));
    return finish();
}
