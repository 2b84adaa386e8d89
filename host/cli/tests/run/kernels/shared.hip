// A kernel in HIP, with a mangled name and dynamic LDS. It needs no headers.

namespace demo {
__attribute__((global)) void rotate(unsigned *data, unsigned count) {
  extern __attribute__((shared)) unsigned room[];
  unsigned me = __builtin_amdgcn_workitem_id_x();
  room[me] = data[me];
  __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
  __builtin_amdgcn_s_barrier();
  data[me] = room[(me + 1) % count];
}
}
