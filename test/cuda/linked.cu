// Compiled twice with -rdc=true, once with -DOTHER, so that a kernel calls into another file. Both
// files have a static function of one name.
#include "same.cuh"

extern __device__ int offset;
__device__ int scaled(int value);

#ifdef OTHER
__device__ int offset = 5;

static __noinline__ __device__ int own(int value) {
    return 3 * value;
}

__device__ int scaled(int value) {
    return own(value) + offset;
}
#else
static __noinline__ __device__ int own(int value) {
    return value - 1;
}

CASE(across_files) {
    SAME(int, scaled(own(t.id)) * offset, (3 * (t.id - 1) + 5) * 5);
}

__global__ void child() {
}

__global__ void parent() {
    child<<<1, 1>>>();
}

int main(int count, char **) {
    if (count > 1)
        parent<<<1, 1>>>();
    COMPARE(across_files);
    return finish();
}
#endif
