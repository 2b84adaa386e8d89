// The twins of the kernels in src/codegen.rs, with the same arguments and the same bounds checks.

#include "hsa.h"

// Numbers the work-items of any grid, as `Each` does.
#define INDEX (((u64)ID(z) * SIZE(y) + ID(y)) * SIZE(x) + ID(x))

KERNEL scale(float by, GLOBAL float *data, u64 len) {
  u64 at = INDEX;
  if (at < len) data[at] *= by;
}

// The same, for a caller that promises a linear grid.
KERNEL scale_linear(float by, GLOBAL float *data, u64 len) {
  u32 at = ID(x);
  if (at < len) data[at] *= by;
}

KERNEL saxpy(float a, const GLOBAL float *x, u64 x_len, GLOBAL float *y, u64 y_len) {
  u64 at = INDEX;
  if (at < x_len && at < y_len) y[at] += a * x[at];
}

KERNEL outer(const GLOBAL float *across, u64 width, const GLOBAL float *down, u64 height,
             GLOBAL float *product, u64 len) {
  u64 at = INDEX;
  if (ID(x) < width && ID(y) < height && at < len) product[at] = across[ID(x)] * down[ID(y)];
}

KERNEL histogram(const GLOBAL u32 *values, u64 len, GLOBAL u32 *bins, u64 bin_count) {
  u32 at = ID(x);
  if (at < len && values[at] < bin_count) __atomic_fetch_add(&bins[values[at]], 1, __ATOMIC_RELAXED);
}

KERNEL add(GLOBAL float *sum, const GLOBAL float *a, const GLOBAL float *b, u32 len) {
  u32 at = ID(x);
  if (at < len) sum[at] = a[at] + b[at];
}

INLINE u32 lanes_below(u64 mask) {
  u32 low = __builtin_amdgcn_mbcnt_lo(mask, 0);
  return __builtin_amdgcn_wavefrontsize() == 32 ? low : __builtin_amdgcn_mbcnt_hi(mask >> 32, low);
}

INLINE u64 first_lane(u64 value) {
  return (u64)(u32)__builtin_amdgcn_readfirstlane(value >> 32) << 32 |
         (u32)__builtin_amdgcn_readfirstlane(value);
}

// Keeps the compiler from moving one lane's accesses past another's.
INLINE void sync_lanes(void) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

// A wave reserves once and rings once; if it outnumbers the slots, once for each ringful.
KERNEL enqueue_each(GLOBAL struct queue *queue, u64 done, u16 function) {
  struct packet packet = {AGENT_DISPATCH | SYSTEM_FENCES | (u32)function << 16, 0, {0, ID(x), [6] = done}};
  GLOBAL struct packet *slots = queue->ring;
  GLOBAL struct signal *doorbell = queue->doorbell;
  u64 active = __builtin_amdgcn_ballot_w64(1);
  u32 size = queue->size, rank = lanes_below(active), left = __builtin_popcountl(active);
  do {
    u32 count = left < size ? left : size;
    if (rank < count) {
      u64 first = 0;
      if (rank == 0) first = __atomic_fetch_add(&queue->write_index, count, __ATOMIC_RELAXED);
      first = first_lane(first);
      await_room(queue, size, first + count);
      publish(&slots[(first + rank) & (size - 1)], packet);
      sync_lanes();
      if (rank == 0) ring(doorbell, first + count - 1);
    }
    rank -= count, left -= count;
  } while (left);
}

// HSA's plain protocol, for a caller that promises one work-item.
KERNEL enqueue_one(GLOBAL struct queue *queue, u64 done, u64 child, u64 arguments, u32 items) {
  struct packet packet = {KERNEL_DISPATCH | SYSTEM_FENCES | 1 << 16, 64 | 1 << 16,
                          {1 | (u64)items << 32, 1 | 1ul << 32, 0, child, arguments, 0, done}};
  GLOBAL struct packet *slots = queue->ring;
  GLOBAL struct signal *doorbell = queue->doorbell;
  u32 size = queue->size;
  u64 id = __atomic_fetch_add(&queue->write_index, 1, __ATOMIC_RELAXED);
  await_room(queue, size, id + 1);
  publish(&slots[id & (size - 1)], packet);
  ring(doorbell, id);
}
