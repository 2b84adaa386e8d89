// Kernels that the tests give Rust signatures. They need no headers and no device library.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long u64;

#define KERNEL __attribute__((amdgpu_kernel, visibility("protected"))) void
#define ID \
  (__builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() + __builtin_amdgcn_workitem_id_x())

KERNEL axpy(u32 a, const u32 *x, u32 *y) { y[ID] += a * x[ID]; }

KERNEL add_to_each(u32 amount, u32 *data, u64 len) {
  if (ID < len) data[ID] += amount;
}

struct three { u16 at[3]; };
struct __attribute__((aligned(16))) wide { u64 at[2]; };
KERNEL copy_values(u8 byte, struct three three, u16 half, struct wide wide, u64 *out, u64 len) {
  u64 all[] = {byte, three.at[0], three.at[1], three.at[2], half, wide.at[0], wide.at[1]};
  for (u64 i = 0; i < len && i < 7; i++) out[i] = all[i];
}

KERNEL first_hidden(u64 *out, u64 len) {
  if (len) *out = *(const __attribute__((address_space(4))) u64 *)__builtin_amdgcn_implicitarg_ptr();
}

__attribute__((noinline)) static u32 descend(u32 depth) {
  volatile u32 frame[64];
  frame[depth % 64] = depth;
  return depth == 0 ? 0 : descend(depth - 1) + frame[depth % 64];
}
KERNEL recurse(u32 depth, u32 *out, u64 len) {
  if (len) *out = descend(depth);
}

struct large { u32 at[512]; };
KERNEL take_large(struct large large, u32 *out, u64 len) {
  if (len) *out = large.at[511];
}

KERNEL take_wide(u32 first, unsigned __int128 wide, u64 *out, u64 len) {
  if (len) *out = 100 * first + 10 * (u64)(wide >> 64) + (u64)wide;
}
