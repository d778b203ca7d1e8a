// A 5 by 5 filter over a square image, whose input has a border. What is fast on a CPU is slow on a
// GPU, so the way there leads back through the plain loop.
#include "example.cuh"

constexpr int TAPS = 5, BORDER = TAPS - 1;
__constant__ float filter[TAPS][TAPS];

// 1. Tuned CPU code, with a thread in place of each core's task. A task owns a run of one row, so
// that it streams through its own cache lines, and sums into a buffer tap by tap, so that the inner
// loop takes vector instructions. Here a warp's threads are rows apart, and the buffer is local
// memory.
constexpr int RUN = 512;

__global__ void ported(const float *in, float *out, int n) {
    int y = blockIdx.x * blockDim.x + threadIdx.x, first = blockIdx.y * RUN,
        length = min(RUN, n - first);
    float sums[RUN];
    for (int x = 0; x < length; x++)
        sums[x] = 0;
    for (int i = 0; i < TAPS; i++)
        for (int j = 0; j < TAPS; j++) {
            const float *row = in + (y + i) * (n + BORDER) + first + j;
            for (int x = 0; x < length; x++)
                sums[x] += filter[i][j] * row[x];
        }
    for (int x = 0; x < length; x++)
        out[y * n + first + x] = sums[x];
}

// 2. With that tuning taken out: a thread for each pixel.
__global__ void simplified(const float *in, float *out, int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    float sum = 0;
    for (int i = 0; i < TAPS; i++)
        for (int j = 0; j < TAPS; j++)
            sum += filter[i][j] * in[(y + i) * (n + BORDER) + x + j];
    out[y * n + x] = sum;
}

// 3. Tuned again, for a GPU. A thread keeps a column of results in registers, so that each value
// that it loads serves up to five of them, and a warp's loads stay side by side.
constexpr int COLUMN = 8;

__global__ void retuned(const float *in, float *out, int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x,
        top = (blockIdx.y * blockDim.y + threadIdx.y) * COLUMN;
    float sums[COLUMN] = {};
#pragma unroll
    for (int row = 0; row < COLUMN + BORDER; row++)
        for (int j = 0; j < TAPS; j++) {
            float value = in[(top + row) * (n + BORDER) + x + j];
            for (int i = 0; i < TAPS; i++)
                if (row - i >= 0 && row - i < COLUMN)
                    sums[row - i] += filter[i][j] * value;
        }
    for (int row = 0; row < COLUMN; row++)
        out[(top + row) * n + x] = sums[row];
}

int main(int count, char **arguments) {
    Options options = read_options(count, arguments, 4096, 2048, 64);
    size_t n = options.size;
    std::vector<float> image = small_numbers((n + BORDER) * (n + BORDER), 1),
                       taps = small_numbers(TAPS * TAPS, 2);
    float *in = on_device(image), *out = on_device(std::vector<float>(n * n));
    cudaMemcpyToSymbol(filter, taps.data(), sizeof filter);
    auto wanted = [&](size_t at) {
        float sum = 0;
        for (int tap = 0; tap < TAPS * TAPS; tap++)
            sum += taps[tap] * image[(at / n + tap / TAPS) * (n + BORDER) + at % n + tap % TAPS];
        return sum;
    };
    auto run = [&](const char *name, auto kernel, dim3 blocks, dim3 threads) {
        kernel<<<blocks, threads>>>(in, out, n);
        if (options.checks)
            check(name, out, n * n, wanted);
    };
    run("ported", ported, dim3(n / 64, (n + RUN - 1) / RUN), 64);
    run("simplified", simplified, dim3(n / 32, n / 8), dim3(32, 8));
    run("retuned", retuned, dim3(n / 32, n / 8 / COLUMN), dim3(32, 8));
    return cudaDeviceSynchronize() != cudaSuccess;
}
