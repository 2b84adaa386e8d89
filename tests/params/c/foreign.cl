// OpenCL 1.2 has no partial workgroups.

kernel void count(global uint *total, ulong len) {
  if (len) __atomic_fetch_add(total, 1, __ATOMIC_RELAXED);
}

__attribute__((reqd_work_group_size(8, 4, 1))) kernel void tile(void) {}
