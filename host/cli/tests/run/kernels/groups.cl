// Kernels in OpenCL C, which need no device library.

typedef struct {
  uint times;
  ushort plus;
} Line;

global uint spare = 5;

kernel void reverse(global uint *data, local uint *room, Line line) {
  uint me = __builtin_amdgcn_workitem_id_x(), last = __builtin_amdgcn_workgroup_size_x() - 1;
  room[me] = data[me];
  __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
  __builtin_amdgcn_s_barrier();
  data[me] = room[last - me] * line.times + line.plus;
}

kernel void count(global uint *cells, uint width, uint height) {
  uint x = __builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() +
           __builtin_amdgcn_workitem_id_x();
  uint y = __builtin_amdgcn_workgroup_id_y() * __builtin_amdgcn_workgroup_size_y() +
           __builtin_amdgcn_workitem_id_y();
  uint cell = (__builtin_amdgcn_workgroup_id_z() * height + y) * width + x;
  cells[cell] = cell;
}
