#include <math.h>
#include <stdint.h>

__attribute__((amdgpu_kernel, visibility("protected"))) void work(uint32_t *ids, float *f, double *d) {
  uint32_t i = __builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x();
  ids[i] = 1000 * __builtin_amdgcn_wavefrontsize() + i;
#if MATHS
  f[i] = sinf(f[i]) + sqrtf(f[i]);
  d[i] = exp(d[i]);
#else
  f[i] = sqrtf(f[i]);
#endif
}
