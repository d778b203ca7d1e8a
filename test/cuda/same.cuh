// A case is one function, which every thread runs on the device and then on the host. Each SAME
// gives a value both ways, and the two lists must agree.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <type_traits>

// What one side of a SAME needs is idle on the other, and one template serves unsigned types too.
#pragma nv_diag_suppress 177, 186, 550

#define BOTH __host__ __device__
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = unsigned long long;
using s64 = long long;

constexpr int CTAS = 4, THREADS = 128, MOST_ENTRIES = 256;
constexpr u32 ALL = ~0u;

struct Entry {
    int line;
    bool is_real;
    u64 bits;
    double tolerance;
};

template <class To, class From> BOTH To as(From from) {
    To to{};
    memcpy((void *)&to, &from, sizeof from < sizeof to ? sizeof from : sizeof to);
    return to;
}

BOTH inline u64 mix(u64 x) {
    x = (x + 1) * 0x9E3779B97F4A7C15;
    x = (x ^ x >> 31) * 0xD6E8FEB86659FD93;
    return x ^ x >> 29;
}

struct Thread {
    Entry *next;
    const u64 *inputs; // three for each thread of the CTA
    int id, lane;
    u64 x, y, z;

    BOTH Thread(Entry *entries, const u64 *all, int cta, int id)
        : next(entries + (cta * THREADS + id) * MOST_ENTRIES), inputs(all + 3 * cta * THREADS),
          id(id), lane(id % 32), x(inputs[3 * id]), y(inputs[3 * id + 1]), z(inputs[3 * id + 2]) {
    }
    BOTH u64 x_of(int thread) const {
        return inputs[3 * thread];
    }
    BOTH u64 x_of_lane(int other) const {
        return x_of(id - lane + other);
    }
    template <class T> BOTH void put(int line, T value, double tolerance) {
        if constexpr (std::is_floating_point_v<T>)
            *next++ = {line, true, as<u64>((double)value), tolerance};
        else
            *next++ = {line, false, as<u64>(value), 0};
    }
};

#ifdef __CUDA_ARCH__
#define EITHER(device, host) (device)
#define ON_DEVICE(...) __VA_ARGS__
#else
#define EITHER(device, host) (host)
#define ON_DEVICE(...)
#endif
#define NEAR(type, device, host, tolerance) t.put<type>(__LINE__, EITHER(device, host), tolerance)
#define SAME(type, device, host) NEAR(type, device, host, 0)
#define PLAIN(type, ...) t.put<type>(__LINE__, __VA_ARGS__, 0)
#define CASE(name)                                                                                 \
    struct name {                                                                                  \
        static BOTH void run(Thread &t);                                                           \
    };                                                                                             \
    BOTH void name::run(Thread &t)

template <class Case> __global__ void on_device(Entry *entries, const u64 *inputs) {
    Thread t(entries, inputs, blockIdx.x, threadIdx.x);
    Case::run(t);
}

inline int failures;

inline void check(bool holds, const char *text, int line) {
    if (!holds && ++failures)
        printf("line %d: not so: %s\n", line, text);
}
#define CHECK(...) check(__VA_ARGS__, #__VA_ARGS__, __LINE__)

template <class T> T *zeros(size_t count) {
    T *made;
    cudaMallocManaged(&made, count * sizeof(T));
    memset((void *)made, 0, count * sizeof(T));
    return made;
}

inline bool agree(const Entry &got, const Entry &wanted) {
    double a = as<double>(got.bits), b = as<double>(wanted.bits);
    return got.line == wanted.line &&
           (got.bits == wanted.bits || (wanted.is_real && std::isnan(a) && std::isnan(b)) ||
            (wanted.is_real && std::fabs(a - b) < wanted.tolerance * std::fmax(std::fabs(b), 1)));
}

// The first CTA has every pair of these. As floats they are zeros, infinities, NaNs and subnormals.
inline u64 input(int thread, int which) {
    static const u64 edges[] = {0,
                                1,
                                32,
                                ~0ull,
                                1ull << 63,
                                ~0ull >> 1,
                                0x80008000,
                                0x7FFFFFFF,
                                0x80000000,
                                0x7FF000007F800000,
                                0xFFF00000FF800000};
    constexpr int EDGES = sizeof edges / sizeof *edges;
    return thread >= EDGES * EDGES || which == 2 ? mix(3 * thread + which)
                                                 : edges[which ? thread / EDGES : thread % EDGES];
}

template <class Case> void compare(const char *name) {
    constexpr int COUNT = CTAS * THREADS * MOST_ENTRIES;
    Entry *got = zeros<Entry>(COUNT), *wanted = zeros<Entry>(COUNT);
    u64 *inputs = zeros<u64>(3 * CTAS * THREADS);
    for (int i = 0; i < 3 * CTAS * THREADS; i++)
        inputs[i] = input(i / 3, i % 3);
    on_device<Case><<<CTAS, THREADS>>>(got, inputs);
    CHECK(cudaDeviceSynchronize() == cudaSuccess);
    for (int i = 0; i < CTAS * THREADS; i++) {
        Thread t(wanted, inputs, i / THREADS, i % THREADS);
        Case::run(t);
    }
    CHECK(wanted[0].line && !wanted[MOST_ENTRIES - 1].line);
    for (int slot = 0; slot < MOST_ENTRIES; slot++)
        for (int at = slot; at < COUNT; at += MOST_ENTRIES)
            if (!agree(got[at], wanted[at]) && ++failures) {
                const u64 *own = inputs + 3 * (at / MOST_ENTRIES);
                printf("%s, line %d: thread %d, with %llx, %llx and %llx, gave %llx, not %llx\n",
                       name, wanted[at].line, at / MOST_ENTRIES, own[0], own[1], own[2],
                       got[at].bits, wanted[at].bits);
                break;
            }
    cudaFree(got);
    cudaFree(wanted);
}
#define COMPARE(name) compare<name>(#name)

inline int finish() {
    CHECK(cudaDeviceSynchronize() == cudaSuccess);
    puts(failures ? "results differ" : "results agree");
    return failures != 0;
}
