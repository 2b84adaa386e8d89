#include <hip/hip_runtime.h>

extern "C" __global__ void work(unsigned *ids, float *f, double *d) {
#if MATHS
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  f[i] = sinf(f[i]) + sqrt(f[i]);
  d[i] = exp(d[i]);
#else
  unsigned i = __builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x();
  f[i] = __builtin_sqrtf(f[i]);
#endif
  ids[i] = 1000 * __builtin_amdgcn_wavefrontsize() + i;
}
