// Kernels whose metadata says what a launch must provide. They need no device library.

#define ID __builtin_amdgcn_workitem_id_x()

kernel void axpy(uint a, global const uint *x, global uint *y) { y[ID] += a * x[ID]; }

kernel void fill(global uint *restrict out, uint value) { out[ID] = value; }

// Reports where its two ranges of LDS lie, and whether they and its static LDS keep their marks.
kernel void two_locals(global uint *out, local uchar *bytes, local ulong2 *pairs) {
  volatile local uchar fixed[10];
  fixed[9] = 1, bytes[0] = 2, bytes[4] = 3, pairs[0] = 4, pairs[1] = 5;
  __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
  out[0] = (size_t)bytes, out[1] = (size_t)pairs;
  out[2] = fixed[9] * 10000 + bytes[0] * 1000 + bytes[4] * 100 + pairs[0].x * 10 + pairs[1].y;
}

typedef struct { uint at[1000]; } large;
kernel void take_large(large large, global uint *out) { out[ID] = large.at[999 - ID]; }

typedef struct __attribute__((aligned(256))) { uint value; } aligned;
kernel void take_aligned(uint first, aligned aligned, global uint *out) {
  out[0] = first + aligned.value, out[1] = (size_t)__builtin_amdgcn_kernarg_segment_ptr() % 256;
}

kernel void take_image(read_only image2d_t image) {}
