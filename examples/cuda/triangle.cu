// The squared distance between each two of n points in a plane. Only the lower triangle is needed.
#include "example.cuh"

constexpr int COLUMNS = 32, ROWS = 8;

// A block's square of 32 by 32 pairs.
__device__ void fill_tile(const float2 *points, float *distances, int n, int tile_row,
                          int tile_column) {
    int j = tile_column * COLUMNS + threadIdx.x;
    float2 own = points[j];
    for (int pass = 0; pass < COLUMNS / ROWS; pass++) {
        int i = tile_row * COLUMNS + pass * ROWS + threadIdx.y;
        float dx = points[i].x - own.x, dy = points[i].y - own.y;
        if (j <= i)
            distances[(size_t)i * n + j] = dx * dx + dy * dy;
    }
}

// 1. A square grid, nearly half of whose blocks start only to leave.
__global__ void bounding_box(const float2 *points, float *distances, int n) {
    if (blockIdx.x <= blockIdx.y)
        fill_tile(points, distances, n, blockIdx.y, blockIdx.x);
}

// As `tilesim map triangle` prints it.
// clang-format off
__device__ inline uint2 domain_map(unsigned long long L) {
    // A floating-point root is only a guess, which integers correct.
    unsigned long long i = (unsigned long long)sqrt(2.0 * L) + 1;
    while (i * (i + 1) / 2 > L) i--;
    return make_uint2(i, L - i * (i + 1) / 2);
}
// clang-format on

// 2. Only the blocks that have work, each of which pays for a square root to find its place.
__global__ void mapped(const float2 *points, float *distances, int n) {
    uint2 tile = domain_map(blockIdx.x);
    fill_tile(points, distances, n, tile.x, tile.y);
}

int main(int count, char **arguments) {
    Options options = read_options(count, arguments, 4096, 4096, COLUMNS);
    size_t n = options.size, side = n / COLUMNS;
    std::vector<float> places = small_numbers(2 * n, 1);
    float *points = on_device(places), *distances = on_device(std::vector<float>(n * n));
    auto wanted = [&](size_t at) {
        size_t i = at / n, j = at % n;
        float dx = places[2 * i] - places[2 * j], dy = places[2 * i + 1] - places[2 * j + 1];
        return j <= i ? dx * dx + dy * dy : 0;
    };
    auto run = [&](const char *name, auto kernel, dim3 blocks) {
        kernel<<<blocks, dim3(COLUMNS, ROWS)>>>((float2 *)points, distances, n);
        if (options.checks)
            check(name, distances, n * n, wanted);
    };
    run("bounding_box", bounding_box, dim3(side, side));
    run("mapped", mapped, side * (side + 1) / 2);
    return cudaDeviceSynchronize() != cudaSuccess;
}
