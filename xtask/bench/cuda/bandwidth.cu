// The twins of `add_up`, `vector_add` and `strided_add`. `bandwidth KERNEL ELEMENTS ITEMS LAUNCHES
// REPEATS` checks one's answer, and prints the seconds that each repeat took.
#include "common.cuh"

constexpr u32 BLOCK = 256;

// As in host/bandwidth/nvidia.rs.
static float element(size_t index) { return float(index % 1009) / 8 - 60; }

__device__ double warp_sum(double value) {
  for (u32 step = WARP / 2; step; step /= 2)
    value += __shfl_down_sync(~0u, value, step);
  return value;
}

// With `wide`, it loads four values in one instruction, which a slice's alignment does not allow.
template <bool wide>
__global__ __launch_bounds__(BLOCK) void add_up(const float *values, size_t len, double *total) {
  size_t first = size_t(blockIdx.x) * BLOCK + threadIdx.x, stride = size_t(gridDim.x) * BLOCK;
  double own = 0;
  for (size_t index = first; index < len / 4; index += stride) {
    const float *at = values + 4 * index;
    float4 four = wide ? *(const float4 *)at : make_float4(at[0], at[1], at[2], at[3]);
    own += (four.x + four.y) + (four.z + four.w);
  }
  if (first < len % 4)
    own += values[len / 4 * 4 + first];

  __shared__ double warps[BLOCK / WARP];
  own = warp_sum(own);
  if (threadIdx.x % WARP == 0)
    warps[threadIdx.x / WARP] = own;
  __syncthreads();
  if (threadIdx.x < WARP) {
    own = warp_sum(threadIdx.x < BLOCK / WARP ? warps[threadIdx.x] : 0);
    if (threadIdx.x == 0)
      atomicAdd(total, own);
  }
}

__global__ __launch_bounds__(BLOCK) void vector_add(const float *a, const float *b, float *sum,
                                                    size_t len) {
  size_t index = size_t(blockIdx.x) * BLOCK + threadIdx.x;
  if (index < len)
    sum[index] = a[index] + b[index];
}

__global__ __launch_bounds__(BLOCK) void strided_add(const float *a, const float *b, float *sum,
                                                     size_t len) {
  size_t first = size_t(blockIdx.x) * BLOCK + threadIdx.x, stride = size_t(gridDim.x) * BLOCK;
  for (size_t index = first; index < len; index += stride)
    sum[index] = a[index] + b[index];
}

int main(int count, char **arguments) {
  if (count != 6)
    fail("usage", "bandwidth KERNEL ELEMENTS ITEMS LAUNCHES REPEATS");
  std::string kernel = arguments[1];
  size_t len = atoll(arguments[2]), blocks = (atoll(arguments[3]) + BLOCK - 1) / BLOCK;
  int launches = atoi(arguments[4]), repeats = atoi(arguments[5]);

  std::vector<float> values(len);
  double expected = 0;
  for (size_t index = 0; index < len; index++)
    expected += values[index] = element(index);
  OnGpu<float> a(len), b(len), sum(len);
  OnGpu<double> total(1);
  for (float *to : {a.at, b.at})
    CHECK(cudaMemcpy(to, values.data(), len * sizeof(float), cudaMemcpyHostToDevice));

  for (int repeat = 0; repeat < repeats; repeat++) {
    auto start = std::chrono::steady_clock::now();
    for (int launch = 0; launch < launches; launch++) {
      if (kernel == "vector_add")
        vector_add<<<blocks, BLOCK>>>(a.at, b.at, sum.at, len);
      else if (kernel == "strided_add")
        strided_add<<<blocks, BLOCK>>>(a.at, b.at, sum.at, len);
      else if (kernel == "add_up")
        add_up<false><<<blocks, BLOCK>>>(a.at, len, total.at);
      else
        add_up<true><<<blocks, BLOCK>>>(a.at, len, total.at);
    }
    CHECK(cudaDeviceSynchronize());
    printf("%.9f\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }

  if (kernel == "vector_add" || kernel == "strided_add") {
    for (float &value : values)
      value *= 2;
    if (sum.read() != values)
      fail(kernel.c_str(), "a sum is wrong");
  } else if (total.read()[0] != expected * launches * repeats) {
    fail(kernel.c_str(), "the total is wrong");
  }
}
