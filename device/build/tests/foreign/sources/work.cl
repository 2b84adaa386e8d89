kernel void work(global uint *ids, global float *f, global double *d) {
#if MATHS
  uint i = get_global_id(0);
  f[i] = sin(f[i]) + sqrt(f[i]);
  d[i] = exp(d[i]);
#else
  uint i = __builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x();
  f[i] = __builtin_sqrtf(f[i]);
#endif
  ids[i] = 1000 * __builtin_amdgcn_wavefrontsize() + i;
}
