// Kernels that differ in all that `aqlrt inspect` shows.

__attribute__((visibility("protected"))) global uint launches = 1;

__attribute__((noinline)) static uint triangle(uint n) {
  private volatile uint *sums = __builtin_alloca(4 * n + 4);
  sums[0] = 0;
  for (uint at = 1; at <= n; at++)
    sums[at] = sums[at - 1] + at;
  return sums[n];
}

kernel void stacked(global uint *out, uchar n) { *out = triangle(n) + launches++; }

__attribute__((reqd_work_group_size(16, 4, 1))) kernel void tile(constant float4 *in,
                                                                 global float4 *out,
                                                                 local double *spare) {
  local float4 cells[64];
  uint id = __builtin_amdgcn_workitem_id_x();
  cells[id] = in[id];
  __builtin_amdgcn_s_barrier();
  out[id] = cells[id ^ 7] + (float)spare[id];
}

kernel void nothing(void) {}
