// Each kernel stores a number of its own.

extern "C" __global__ void plain(unsigned *out) { *out = 1; }

__global__ void plain(int *out) { *out = 2; }

__global__ void overloaded(unsigned *out) { *out = 3; }

__global__ void overloaded(const int *out) { *(int *)out = 4; }

namespace blas {
template <class T> struct Box {};

__global__ void scale(unsigned *out) { *out = 5; }

template <class T, int N> __global__ void fill(unsigned *out) { *out = N; }

template __global__ void fill<float, 6>(unsigned *);
template __global__ void fill<Box<Box<int>>, 7>(unsigned *);

enum Order { rows };
template <unsigned U, long L, Order O, bool B> __global__ void tile(unsigned *out) { *out = U; }
template __global__ void tile<9, -1, rows, true>(unsigned *);
}

extern "C" __global__ void ядро(unsigned *out) { *out = 8; }
