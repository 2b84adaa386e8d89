// What most HIP kernels use. Headers of the C++ library may come before or after HIP's.
#include <cmath>
#include <hip/hip_runtime.h>
#include <cstdint>

__device__ __forceinline__ int sum_of_wave(int value) {
  for (int by = warpSize / 2; by; by /= 2) value += __shfl_down(value, by);
  return __shfl(value, 0);
}

template <int FIELDS> __global__ void __launch_bounds__(128) block(int *out, int *totals) {
  __shared__ int reversed[128];
  extern __shared__ float4 dynamic[];
  int local = threadIdx.y * blockDim.x + threadIdx.x, group = blockIdx.y * gridDim.x + blockIdx.x;
  reversed[127 - local] = local;
  dynamic[local] = make_float4(0, 0, 0, local);
  __syncthreads();
  dim3 groups = gridDim;
  int fields[FIELDS] = {
      reversed[local] + 1000 * (int)dynamic[local ^ 64].w,
      (int)(100 * groups.x + 10 * groups.y + groups.z),
      sum_of_wave(local),
      (int)__shfl_xor((double)local, warpSize - 1),
      __shfl_up(local, 3, 8),
      (int)__popcll(__ballot(local % 4 == 0)) + 100 * __any(local == 0) + 1000 * __all(local < 64),
  };
  for (int field = 0; field < FIELDS; field++) out[(128 * group + local) * FIELDS + field] = fields[field];
  atomicAdd(&totals[0], 1);
  atomicSub(&totals[1], 2);
  atomicMax(&totals[2], max(local, group));
  if (atomicCAS(&totals[3], 0, 7) == 0) atomicAdd(&totals[4], 1);
}

template __global__ void block<6>(int *, int *);
